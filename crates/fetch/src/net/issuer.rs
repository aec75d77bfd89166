//! The OIDC issuer that GitHub Actions and Forgejo Actions provide to a job.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::{HttpClient, parse_url};
use crate::InstallOptions;
use crate::environment::InstallEnvironment;
use crate::error::Error;

/// The endpoint from which a CI job requests identity tokens.
pub struct Issuer {
    http: HttpClient,
    url: String,
    bearer: String,
}

#[derive(Deserialize)]
struct TokenResponse {
    value: String,
}

impl Issuer {
    /// Returns the issuer that `environment` configures, if any. Relative paths are resolved against `dir`.
    pub fn from_environment(dir: PathBuf, environment: &BTreeMap<String, String>) -> Option<Self> {
        let get_variable = |name| environment.get(name).filter(|value| !value.is_empty()).cloned();
        let url = get_variable("ACTIONS_ID_TOKEN_REQUEST_URL")?;
        let bearer = get_variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?;
        let options = InstallOptions { environment: Some(environment.clone()), ..InstallOptions::default() };
        let http = HttpClient::new(Arc::new(InstallEnvironment::new(dir, options)));
        Some(Self { http, url, bearer })
    }

    /// Requests a token for `audience`, and blocks until it arrives. An error message contains no secret.
    pub fn fetch_token(self, audience: &str) -> Result<String, String> {
        self.request_token(audience).map_err(|error| match error {
            Error::Status { url, status, .. } => format!("{url} answered {status}."),
            other => other.to_string(),
        })
    }

    fn request_token(&self, audience: &str) -> Result<String, Error> {
        let mut url = parse_url(&self.url)?;
        url.query_pairs_mut().append_pair("audience", audience);
        let document = self.http.fetch_document(&url, Some(&self.bearer))?;
        // The parser's own message could quote the token.
        let response: TokenResponse =
            document.parse_json().map_err(|_| document.build_protocol_error("it holds no token"))?;
        Ok(response.value)
    }
}
