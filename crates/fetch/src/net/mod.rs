//! HTTP requests, with retries and size limits.

mod client;
mod issuer;
mod netrc;
mod services;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cloud::format_error_chain;
use reqwest::blocking::{Client, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, WWW_AUTHENTICATE};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use url::Url;

pub use issuer::Issuer;
pub(crate) use services::{ServiceDiscovery, require_https};

use crate::Progress;
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};

/// The maximum size of a downloaded archive.
pub const MAX_DOWNLOAD_BYTES: u64 = 2 << 30;

/// The maximum size of any other response from a registry or mirror.
pub const MAX_DOCUMENT_BYTES: u64 = 32 << 20;

/// The delay before each retry.
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// Fetches documents and archives. The underlying client is built for the first request.
pub(crate) struct HttpClient {
    environment: Arc<InstallEnvironment>,
    client: OnceLock<Result<Client, String>>,
}

/// The additions to a plain `GET` request.
#[derive(Clone, Default)]
pub(crate) struct RequestOptions {
    pub accept: Option<&'static str>,
    /// It is not sent after a redirect to another host.
    pub authorization: Option<Authorization>,
    /// A URL-encoded form, which makes the request a `POST`.
    pub form: Option<String>,
}

/// The credentials in an `Authorization` header.
#[derive(Clone)]
pub(crate) enum Authorization {
    Bearer(String),
    Basic { username: String, password: String },
}

/// A successful response with its complete body.
pub(crate) struct Document {
    /// The final URL, after redirects.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// A download in an unnamed temporary file, which is deleted on drop.
pub(crate) struct Download {
    pub file: File,
    /// In hexadecimal.
    pub sha256: String,
}

/// Formats `url` without its credentials, for a message.
pub(crate) fn redact_url(url: &Url) -> String {
    config::strip_url_credentials(url.as_str())
}

pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    text.parse().map_err(|_| Error::Url(config::strip_url_credentials(text)))
}

/// Resolves `reference`, which may be relative, against `base`.
fn resolve_url(base: &Url, reference: &str) -> Result<Url, Error> {
    base.join(reference).map_err(|_| Error::Url(config::strip_url_credentials(reference)))
}

/// Maps a "404 Not Found" error to `None`.
pub(crate) fn ignore_not_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Status { status: reqwest::StatusCode::NOT_FOUND, .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl Document {
    pub(crate) fn parse_json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| self.build_protocol_error(error.to_string()))
    }

    /// Resolves a URL in this document. Only HTTP and HTTPS are allowed, so it cannot name a local file.
    pub(crate) fn resolve_link(&self, reference: &str) -> Result<Url, Error> {
        let url = resolve_url(&self.url, reference)?;
        matches!(url.scheme(), "https" | "http")
            .then_some(url)
            .ok_or_else(|| self.build_protocol_error("a link is not HTTP"))
    }

    pub(crate) fn build_protocol_error(&self, reason: impl Into<String>) -> Error {
        Error::Protocol { url: redact_url(&self.url), reason: reason.into() }
    }
}

impl HttpClient {
    pub(crate) fn new(environment: Arc<InstallEnvironment>) -> Self {
        Self { environment, client: OnceLock::new() }
    }

    /// Fetches a document into memory. `token` is not sent after a redirect to another host.
    pub(crate) fn fetch_document(&self, url: &Url, token: Option<&str>) -> Result<Document, Error> {
        let authorization = token.map(|token| Authorization::Bearer(token.into()));
        self.fetch_with_options(url, &RequestOptions { authorization, ..RequestOptions::default() })
    }

    /// Sends a request with `options`, and reads the response into memory.
    pub(crate) fn fetch_with_options(&self, url: &Url, options: &RequestOptions) -> Result<Document, Error> {
        self.run_with_retries(|| {
            let response = self.send_request(url, options)?;
            let mut document = Document {
                url: response.url().clone(),
                headers: response.headers().clone(),
                body: Vec::new(),
            };
            read_body(url, response, MAX_DOCUMENT_BYTES, |chunk| {
                document.body.extend_from_slice(chunk);
                Ok(())
            })?;
            Ok(document)
        })
    }

    /// Downloads an archive to a temporary file in `dir`, and reports progress under `name`.
    pub(crate) fn download_archive(&self, url: &Url, name: &str, dir: &Path) -> Result<Download, Error> {
        self.download_with_options(url, &RequestOptions::default(), name, dir)
    }

    /// Like [`Self::download_archive`], with `options`.
    pub(crate) fn download_with_options(
        &self,
        url: &Url,
        options: &RequestOptions,
        name: &str,
        dir: &Path,
    ) -> Result<Download, Error> {
        self.run_with_retries(|| {
            let response = self.send_request(url, options)?;
            let total = response.content_length();
            let report = |bytes| {
                self.environment.report_progress(Progress::Downloading { name: name.into(), bytes, total })
            };
            let mut file = tempfile::tempfile_in(dir).with_path(dir)?;
            let (mut digest, mut bytes, mut reported_at) = (Sha256::new(), 0, Instant::now());
            report(0);
            read_body(url, response, MAX_DOWNLOAD_BYTES, |chunk| {
                digest.update(chunk);
                bytes += chunk.len() as u64;
                if reported_at.elapsed() >= Duration::from_secs(1) {
                    reported_at = Instant::now();
                    report(bytes);
                }
                file.write_all(chunk).with_path(dir)
            })?;
            Ok(Download { file, sha256: hex::encode(digest.finalize()) })
        })
    }

    fn run_with_retries<T>(&self, attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        for delay in RETRY_DELAYS {
            match attempt() {
                Err(error) if error.is_retryable() => {
                    self.environment.report_progress(Progress::Retrying { reason: error.to_string() })
                }
                result => return result,
            }
            std::thread::sleep(delay);
        }
        attempt()
    }

    fn send_request(&self, url: &Url, options: &RequestOptions) -> Result<Response, Error> {
        let client = self.client.get_or_init(|| {
            client::build_client(&self.environment).map_err(|error| format_error_chain(&*error))
        });
        let client = client.as_ref().map_err(|reason| Error::Client(reason.clone()))?;
        let mut request = match &options.form {
            Some(form) => client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form.clone()),
            None => client.get(url.clone()),
        };
        request = match &options.authorization {
            Some(Authorization::Bearer(token)) => request.bearer_auth(token),
            Some(Authorization::Basic { username, password }) => request.basic_auth(username, Some(password)),
            None => request,
        };
        if let Some(accept) = options.accept {
            request = request.header(ACCEPT, accept);
        }
        let response = request.send().map_err(|error| match error.is_builder() || error.is_redirect() {
            true => {
                Error::Protocol { url: redact_url(url), reason: format_error_chain(&error.without_url()) }
            }
            false => {
                Error::Transport { url: redact_url(url), reason: format_error_chain(&error.without_url()) }
            }
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => {
                // After a redirect, the challenge is another server's, which must not receive credentials.
                let header = response
                    .headers()
                    .get(WWW_AUTHENTICATE)
                    .filter(|_| response.url().origin() == url.origin());
                let challenge = header.and_then(|value| value.to_str().ok()).map(str::to_owned);
                Err(Error::Status { url: redact_url(url), status, challenge })
            }
        }
    }
}

fn read_body(
    url: &Url,
    mut response: Response,
    limit: u64,
    mut consume: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let content_length = response.content_length().unwrap_or(0);
    let mut buffer = vec![0; 1 << 16];
    let mut total = 0;
    while content_length.max(total) <= limit {
        let byte_count = response.read(&mut buffer).map_err(|error| Error::Transport {
            url: redact_url(url),
            reason: format!("the transfer broke off ({})", error.kind()),
        })?;
        if byte_count == 0 {
            return Ok(());
        }
        total += byte_count as u64;
        consume(&buffer[..byte_count])?;
    }
    Err(Error::TooLarge { resource: redact_url(url), limit })
}
