//! The `login.v1` protocol: an OAuth 2.0 authorization code grant with PKCE, redirected to a loopback port.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;
use uuid::Uuid;

use crate::error::Error;
use crate::net::{self, Document, HttpClient, RequestOptions};

/// Browsers open connections on which they send nothing.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REQUEST_BYTES: u64 = 1 << 16;

/// The `login.v1` member of a discovery document.
#[derive(Deserialize)]
struct Service {
    client: String,
    grant_types: Option<Vec<String>>,
    authz: String,
    token: String,
    /// The inclusive range of ports that the host accepts in a redirect URI.
    ports: Option<(u16, u16)>,
    #[serde(default)]
    scopes: Vec<String>,
}

/// An authorization request that awaits the user's consent.
pub struct Authorization {
    url: Url,
    token_url: Url,
    client: String,
    listener: TcpListener,
    redirect_uri: String,
    state: String,
    verifier: String,
}

impl Authorization {
    pub(super) fn start(document: &Document, service: &serde_json::Value) -> Result<Self, Error> {
        let service = Service::deserialize(service)
            .map_err(|error| document.build_protocol_error(format!("in login.v1, {error}")))?;
        if service.grant_types.is_some_and(|types| !types.iter().any(|name| name == "authz_code")) {
            return Err(Error::Unsupported("a login without the grant type authz_code".into()));
        }
        let (first_port, last_port) = service.ports.unwrap_or_default();
        let bind = |port| {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            Some((listener.local_addr().ok()?.port(), listener))
        };
        let (port, listener) = (first_port..=last_port).find_map(bind).ok_or_else(|| {
            Error::Login(format!("no local port from {first_port} to {last_port} is free for the redirect"))
        })?;
        let redirect_uri = format!("http://localhost:{port}/login");
        let state = Uuid::new_v4().to_string();
        let verifier = format!("{}.{}", Uuid::new_v4(), Uuid::new_v4());
        let mut url = net::require_https(document.resolve_link(&service.authz)?)?;
        url.query_pairs_mut()
            .append_pair("client_id", &service.client)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .append_pair("code_challenge_method", "S256")
            .append_pair("redirect_uri", &redirect_uri)
            .append_pair("response_type", "code")
            .extend_pairs((!service.scopes.is_empty()).then(|| ("scope", service.scopes.join(" "))))
            .append_pair("state", &state);
        let token_url = net::require_https(document.resolve_link(&service.token)?)?;
        Ok(Self { url, token_url, client: service.client, listener, redirect_uri, state, verifier })
    }

    /// The page on which the user gives consent.
    pub fn get_url(&self) -> &str {
        self.url.as_str()
    }

    pub(super) fn receive_token(&self, http: &HttpClient) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct TokenResponse {
            access_token: String,
        }
        let mut parameters = loop {
            let (stream, _) = self.listener.accept().map_err(|error| Error::Login(error.to_string()))?;
            if let Some(parameters) = self.handle_request(&stream) {
                break parameters;
            }
        };
        let code = parameters.remove("code").ok_or_else(|| {
            let reason = parameters.get("error").map_or("no code", String::as_str);
            Error::Login(format!("the host answered with {reason}"))
        })?;
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.client),
            ("code", &code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect_uri),
        ];
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let options = RequestOptions { form: Some(form), ..RequestOptions::default() };
        Ok(http.fetch_with_options(&self.token_url, &options)?.parse_json::<TokenResponse>()?.access_token)
    }

    /// Answers one request, and returns its query parameters if it is this authorization's redirect.
    fn handle_request(&self, mut stream: &TcpStream) -> Option<HashMap<String, String>> {
        stream.set_read_timeout(Some(READ_TIMEOUT)).ok()?;
        let lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let query = head.first()?.split(' ').nth(1)?.split_once('?').map_or("", |(_, query)| query);
        let parameters: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_redirect = parameters.get("state") == Some(&self.state);
        let (status, body) = match is_redirect {
            true => ("200 OK", "Return to the terminal to see the result of the login."),
            false => ("400 Bad Request", "This request does not belong to the login."),
        };
        let headers =
            format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", body.len());
        write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").ok();
        is_redirect.then_some(parameters)
    }
}
