//! Service discovery and authentication tokens for registries and mirrors.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use super::{Document, HttpClient, parse_url, resolve_url};
use crate::cli_config::LazyCliConfig;
use crate::environment::{InstallEnvironment, run_command};
use crate::error::Error;

/// The members of a discovery document, by service name.
type Services = serde_json::Map<String, serde_json::Value>;

/// Resolves the base URL and the token of registries and mirrors.
pub(crate) struct ServiceDiscovery {
    environment: Arc<InstallEnvironment>,
    cli_config: Arc<LazyCliConfig>,
    http: Arc<HttpClient>,
    /// By host and service name.
    cache: Mutex<HashMap<(String, &'static str), Service>>,
}

/// The base URL of a registry or mirror, with its token.
#[derive(Clone)]
pub(crate) struct Service {
    base: Url,
    token: Option<String>,
}

impl Service {
    fn new(mut base: Url, token: Option<String>) -> Self {
        if !base.path().ends_with('/') {
            base.set_path(&format!("{}/", base.path()));
        }
        Self { base, token }
    }

    /// Fetches the document at `path`, relative to the base URL.
    pub(crate) fn fetch_document(&self, http: &HttpClient, path: &str) -> Result<Document, Error> {
        // Without the dot, a leading HOST:PORT would be read as a scheme.
        http.fetch_document(&resolve_url(&self.base, &format!("./{path}"))?, self.token.as_deref())
    }
}

impl ServiceDiscovery {
    pub(crate) fn new(
        environment: Arc<InstallEnvironment>,
        cli_config: Arc<LazyCliConfig>,
        http: Arc<HttpClient>,
    ) -> Self {
        Self { environment, cli_config, http, cache: Mutex::default() }
    }

    /// Resolves the service `name`, such as `providers.v1`, of `host`.
    pub(crate) fn resolve_service(&self, host: &str, name: &'static str) -> Result<Service, Error> {
        if let Some(cached) = self.cache.lock().get(&(host.to_owned(), name)) {
            return Ok(cached.clone());
        }
        let token = self.find_token(host)?;
        let base = match self.cli_config.get()?.services.get(host) {
            Some(services) => services.get(name).map(|url| parse_url(url)).transpose()?,
            None => self.discover_url(host, name, token.as_deref())?,
        };
        let service =
            Service::new(base.ok_or_else(|| Error::NoService { host: host.into(), service: name })?, token);
        self.cache.lock().insert((host.to_owned(), name), service.clone());
        Ok(service)
    }

    /// Resolves the network mirror at `url`.
    pub(crate) fn resolve_mirror(&self, url: &str) -> Result<Service, Error> {
        let base = require_https(parse_url(url)?)?;
        let token = self.find_token(&base[url::Position::BeforeHost..url::Position::AfterPort])?;
        Ok(Service::new(base, token))
    }

    /// Returns the discovery document of `host` and its members, or `None` if the host has none.
    pub(crate) fn fetch_services(
        &self,
        host: &str,
        token: Option<&str>,
    ) -> Result<Option<(Document, Services)>, Error> {
        let url = parse_url(&format!("https://{host}/.well-known/terraform.json"))?;
        let document = super::ignore_not_found(self.http.fetch_document(&url, token))?;
        document.map(|document| document.parse_json().map(|services| (document, services))).transpose()
    }

    fn discover_url(&self, host: &str, name: &str, token: Option<&str>) -> Result<Option<Url>, Error> {
        let Some((document, services)) = self.fetch_services(host, token)? else { return Ok(None) };
        let base = services.get(name).and_then(serde_json::Value::as_str);
        base.map(|base| require_https(resolve_url(&document.url, base)?)).transpose()
    }

    /// Returns the token for `host` from `TF_TOKEN_*`, else the CLI configuration, else its credentials helper.
    fn find_token(&self, host: &str) -> Result<Option<String>, Error> {
        let matches_host = |name: &str| name.replace("__", "-").replace('_', ".").eq_ignore_ascii_case(host);
        let mut variables = self.environment.variables().iter();
        if let Some((_, token)) =
            variables.find(|(name, _)| name.strip_prefix("TF_TOKEN_").is_some_and(matches_host))
        {
            return Ok(Some(token.trim().to_owned()));
        }
        let config = self.cli_config.get()?;
        match (config.tokens.get(host), &config.helper) {
            (Some(token), _) => Ok(Some(token.to_string())),
            (None, Some((name, arguments))) => self.run_credentials_helper(name, arguments, host),
            (None, None) => Ok(None),
        }
    }

    fn run_credentials_helper(
        &self,
        name: &str,
        arguments: &[lang::Str],
        host: &str,
    ) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct HelperResponse {
            token: Option<String>,
        }
        let mut command = self.environment.build_credentials_helper(name, arguments);
        let output = run_command(command.args(["get", host]))?;
        let response: HelperResponse = serde_json::from_str(&output).map_err(|_| Error::Command {
            program: command.get_program().display().to_string(),
            reason: "it did not print a JSON object.".into(),
        })?;
        Ok(response.token)
    }
}

/// A service receives tokens and sends signing keys, so it must use HTTPS.
pub(crate) fn require_https(url: Url) -> Result<Url, Error> {
    match url.scheme() {
        "https" => Ok(url),
        _ => Err(Error::Insecure(super::redact_url(&url))),
    }
}
