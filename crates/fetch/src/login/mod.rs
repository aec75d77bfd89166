//! Obtains, stores and removes the API token of a registry or another Terraform service.

mod oauth;
mod store;

use std::path::PathBuf;

use lang::Diagnostic;
use stackaddrs::ProviderSource;

pub use oauth::Authorization;

use crate::InstallOptions;
use crate::context::Context;
use crate::error::Error;
use crate::net;
use store::CredentialStore;

/// The credentials of one host. All methods block.
pub struct Login {
    context: Context,
    host: String,
}

/// The way in which a host issues a token.
pub enum LoginMethod {
    /// The user authorizes Cairn in a browser, and [`Login::complete_authorization`] receives the token.
    OAuth(Box<Authorization>),
    /// The user creates a token on the page at this URL, and passes it to [`Login::verify_token`].
    TokenPage(String),
}

type LoginResult<T> = Result<T, Box<Diagnostic>>;

impl Login {
    /// Fails if `host` is not a host name with an optional port.
    pub fn new(dir: PathBuf, options: InstallOptions, host: &str) -> LoginResult<Self> {
        // Hosts are normalized as in provider addresses, by which tokens are looked up.
        let source = format!("{host}/any/any").parse::<ProviderSource>().map_err(|_| {
            let detail = "A host is a name with an optional port, and has no scheme or path.";
            Diagnostic::error("Invalid hostname", detail)
        })?;
        Ok(Self { context: Context::new(dir, options), host: source.host.to_string() })
    }

    /// The normalized host name.
    pub fn get_host(&self) -> &str {
        &self.host
    }

    /// Returns the file or credentials helper that stores tokens, for a message.
    pub fn describe_store(&self) -> LoginResult<String> {
        add_summary(CredentialStore::select(&self.context).map(|store| store.to_string()))
    }

    /// Asks the host how it issues tokens. An OAuth authorization starts to listen for its redirect.
    pub fn start_login(&self) -> LoginResult<LoginMethod> {
        add_summary(self.discover_method())
    }

    fn discover_method(&self) -> Result<LoginMethod, Error> {
        let unsupported = || Error::NoService { host: self.host.clone(), service: "login.v1" };
        let (document, services) =
            self.context.services.fetch_services(&self.host, None)?.ok_or_else(unsupported)?;
        match services.get("login.v1") {
            Some(service) => Ok(LoginMethod::OAuth(Box::new(Authorization::start(&document, service)?))),
            None if services.contains_key("tfe.v2") => Ok(LoginMethod::TokenPage(format!(
                "https://{}/app/settings/tokens?source=terraform-login",
                self.host
            ))),
            None => Err(unsupported()),
        }
    }

    /// Waits for the browser's redirect, and exchanges its code for a token.
    pub fn complete_authorization(&self, authorization: &Authorization) -> LoginResult<String> {
        add_summary(authorization.receive_token(&self.context.http))
    }

    /// Fails unless the host's API accepts `token`.
    pub fn verify_token(&self, token: &str) -> LoginResult<()> {
        let url = net::parse_url(&format!("https://{}/api/v2/account/details", self.host));
        add_summary(url.and_then(|url| self.context.http.fetch_document(&url, Some(token))).map(drop))
    }

    /// Stores `token` for the host, replacing any earlier one.
    pub fn store_token(&self, token: &str) -> LoginResult<()> {
        let store = CredentialStore::select(&self.context);
        add_summary(store.and_then(|store| store.update_token(&self.host, Some(token))).map(drop))
    }

    /// Removes the host's token. Returns false if none was stored.
    pub fn remove_token(&self) -> LoginResult<bool> {
        add_summary(
            CredentialStore::select(&self.context).and_then(|store| store.update_token(&self.host, None)),
        )
    }
}

fn add_summary<T>(result: Result<T, Error>) -> LoginResult<T> {
    result.map_err(|error| Box::new(error.to_diagnostic("Cannot update the credentials", None)))
}
