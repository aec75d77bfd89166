//! Builds the HTTP client: redirect policy, proxies and certificates.

use std::time::Duration;

use cloud::NetworkOptions;
use reqwest::blocking::Client;
use reqwest::redirect::{Action, Attempt, Policy};

use crate::environment::InstallEnvironment;

/// The timeout for a response, and for each read of its body.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

pub(super) fn build_client(environment: &InstallEnvironment) -> Result<Client, Box<dyn std::error::Error>> {
    let options = NetworkOptions::from_environment(environment.variables(), &environment.root);
    let mut builder = Client::builder()
        .user_agent(concat!("cairn/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT)
        .referer(false)
        .redirect(Policy::custom(check_redirect))
        .no_proxy();
    for proxy in options.list_proxies()? {
        builder = builder.proxy(proxy);
    }
    builder = builder.tls_certs_merge(options.read_certificates()?);
    Ok(builder.build()?)
}

fn check_redirect(attempt: Attempt<'_>) -> Action {
    let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
    if was_secure && attempt.url().scheme() != "https" {
        attempt.error("it leads from HTTPS to plain HTTP")
    } else if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("there are too many redirects")
    } else {
        attempt.follow()
    }
}
