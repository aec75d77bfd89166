//! Answers an OCI registry's `WWW-Authenticate` challenge.

use config::OciRepository;
use serde::Deserialize;
use url::form_urlencoded;

use super::credentials::find_credentials;
use crate::cli_config::OciCredentials;
use crate::context::Context;
use crate::error::Error;
use crate::net::{self, Authorization, RequestOptions};

#[derive(Deserialize)]
struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

/// Returns the authorization that `challenge` requests for reading `repository`.
pub(super) fn answer_challenge(
    context: &Context,
    repository: &OciRepository,
    challenge: &str,
) -> Result<Authorization, Error> {
    let (scheme, parameters) = challenge.trim().split_once(' ').unwrap_or((challenge, ""));
    let OciCredentials { login, access_token, refresh_token, .. } = find_credentials(context, repository)?;
    let login = login.map(|(username, password)| Authorization::Basic { username, password });
    let build_refusal = || Error::OciAccess(repository.to_string());
    if !scheme.eq_ignore_ascii_case("bearer") {
        return login.ok_or_else(build_refusal);
    }
    if let Some(token) = access_token {
        return Ok(Authorization::Bearer(token));
    }
    let mut url = net::parse_url(find_parameter(parameters, "realm").ok_or_else(build_refusal)?)?;
    if url.scheme() != "https" {
        return Err(Error::Insecure(net::redact_url(&url)));
    }
    let default_scope = format!("repository:{}:pull", repository.path);
    let mut arguments = vec![("scope", find_parameter(parameters, "scope").unwrap_or(&default_scope))];
    arguments.extend(find_parameter(parameters, "service").map(|service| ("service", service)));
    let request = match &refresh_token {
        Some(token) => {
            arguments.extend([
                ("grant_type", "refresh_token"),
                ("refresh_token", token),
                ("client_id", "cairn"),
            ]);
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
            RequestOptions { form: Some(form), ..RequestOptions::default() }
        }
        None => {
            url.query_pairs_mut().extend_pairs(arguments);
            RequestOptions { authorization: login, ..RequestOptions::default() }
        }
    };
    let document = context.http.fetch_with_options(&url, &request)?;
    // The parser's own message could quote the token.
    let response = document.parse_json::<TokenResponse>().ok();
    let tokens = response.into_iter().flat_map(|response| [response.access_token, response.token]);
    let token = tokens.flatten().find(|token| !token.is_empty());
    token.map(Authorization::Bearer).ok_or_else(|| document.build_protocol_error("it has no token"))
}

/// Returns the value of `name` in a list such as `realm="https://a/b",scope="c:pull,push"`.
fn find_parameter<'a>(mut parameters: &'a str, name: &str) -> Option<&'a str> {
    loop {
        let (key, rest) = parameters.split_once('=')?;
        let (value, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if key.trim_matches([',', ' ']).eq_ignore_ascii_case(name) {
            return Some(value.trim());
        }
        parameters = rest;
    }
}
