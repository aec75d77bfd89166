//! Proxies and TLS settings of an HTTP client.

use std::path::{Path, PathBuf};

use reqwest::{Certificate, Client, Identity, NoProxy, Proxy};

use crate::{Environment, Error, format_error_chain};

/// Loopback and metadata addresses. Through a proxy they would reach the proxy's machine, and use its identity.
const DIRECT_HOSTS: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/64,metadata.google.internal";

/// How an HTTP client connects.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct NetworkOptions {
    /// The proxy for `http://` URLs.
    pub http_proxy: Option<String>,
    /// The proxy for `https://` URLs.
    pub https_proxy: Option<String>,
    /// Comma-separated hosts that are reached without a proxy, or `*`.
    pub no_proxy: Option<String>,
    /// PEM files of certificate authorities to trust in addition to the system's.
    pub ca_files: Vec<PathBuf>,
    /// Certificate authorities in PEM to trust instead of the system's.
    pub exclusive_ca_pem: Option<String>,
    /// A client certificate and its private key, in PEM.
    pub identity_pem: Option<String>,
    /// Accepts any server certificate.
    pub is_insecure: bool,
}

impl NetworkOptions {
    /// Reads the proxy variables and `SSL_CERT_FILE`, which is relative to `directory`.
    pub fn from_environment(environment: &Environment, directory: &Path) -> Self {
        let get_variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().find_map(|name| environment.get(name).filter(|value| !value.is_empty())).cloned()
        };
        NetworkOptions {
            http_proxy: get_variable("HTTP_PROXY"),
            https_proxy: get_variable("HTTPS_PROXY"),
            no_proxy: get_variable("NO_PROXY"),
            ca_files: get_variable("SSL_CERT_FILE").map(|path| directory.join(path)).into_iter().collect(),
            ..Self::default()
        }
    }

    /// Returns the proxies to add to a client.
    pub fn list_proxies(&self) -> Result<Vec<Proxy>, Error> {
        let hosts = self.no_proxy.as_deref().unwrap_or_default();
        if hosts == "*" {
            return Ok(Vec::new());
        }
        let no_proxy = NoProxy::from_string(&format!("{DIRECT_HOSTS},{hosts}"));
        let proxies =
            [self.https_proxy.as_ref().map(Proxy::https), self.http_proxy.as_ref().map(Proxy::http)];
        let add_exceptions = |proxy: reqwest::Result<Proxy>| match proxy {
            Ok(proxy) => Ok(proxy.no_proxy(no_proxy.clone())),
            Err(error) => Err(build_error("invalid proxy URL", error)),
        };
        proxies.into_iter().flatten().map(add_exceptions).collect()
    }

    /// Reads the certificates in `ca_files`.
    pub fn read_certificates(&self) -> Result<Vec<Certificate>, Error> {
        let mut certificates = Vec::new();
        for path in &self.ca_files {
            let context = format!("cannot read {}", path.display());
            let pem = std::fs::read(path).map_err(|error| Error::Settings(format!("{context}: {error}")))?;
            certificates
                .extend(Certificate::from_pem_bundle(&pem).map_err(|error| build_error(&context, error))?);
        }
        Ok(certificates)
    }

    /// Builds a client that follows no redirects. Without `supports_tls`, it skips loading root certificates.
    pub(crate) fn build_client(&self, supports_tls: bool) -> Result<Client, Error> {
        let builder = Client::builder()
            .user_agent(concat!("cairn/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(std::time::Duration::from_secs(15))
            .redirect(reqwest::redirect::Policy::none())
            .tls_danger_accept_invalid_certs(self.is_insecure)
            .no_proxy();
        let mut builder = self.list_proxies()?.into_iter().fold(builder, reqwest::ClientBuilder::proxy);
        builder = match &self.exclusive_ca_pem {
            Some(pem) => match Certificate::from_pem_bundle(pem.as_bytes()) {
                Ok(certificates) if !certificates.is_empty() => builder.tls_certs_only(certificates),
                _ => return Err(Error::Settings("the CA certificate is not valid PEM".into())),
            },
            None if supports_tls || self.http_proxy.is_some() => {
                builder.tls_certs_merge(self.read_certificates()?)
            }
            None => builder.tls_certs_only([]),
        };
        if let Some(pem) = &self.identity_pem {
            let identity = Identity::from_pem(pem.as_bytes());
            builder =
                builder.identity(identity.map_err(|error| build_error("invalid client certificate", error))?);
        }
        builder.build().map_err(|error| build_error("cannot create the HTTP client", error))
    }
}

fn build_error(context: &str, error: reqwest::Error) -> Error {
    Error::Settings(format!("{context}: {}", format_error_chain(&error.without_url())))
}
