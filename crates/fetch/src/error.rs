//! Installation errors.

use std::io;
use std::path::{Path, PathBuf};

use config::{Constraints, Version};
use lang::{Diagnostic, Diagnostics, Hint, HintedError, Span};

/// Each message is a complete sentence, for the detail of a diagnostic. URLs in it are redacted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}.", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{url} could not be fetched: {reason}.")]
    Transport { url: String, reason: String },
    #[error("{url} answered {status}.{}", get_status_hint(*status))]
    Status { url: String, status: reqwest::StatusCode, challenge: Option<String> },
    #[error("{url} returned an invalid response: {reason}.")]
    Protocol { url: String, reason: String },
    #[error(
        "The OCI registry refused access to {0}. Its credentials go in an oci_credentials block of the CLI \
         configuration, or in a Docker configuration file."
    )]
    OciAccess(String),
    #[error("{} is not a valid Docker configuration file.", .0.display())]
    DockerConfig(PathBuf),
    #[error("The HTTP client cannot be set up: {0}")]
    Client(String),
    #[error("A registry or mirror must use HTTPS, and {0} does not.")]
    Insecure(String),
    #[error("{0} is not a URL that can be fetched.")]
    Url(String),
    #[error("{resource} is larger than the limit of {} MiB.", limit >> 20)]
    TooLarge { resource: String, limit: u64 },
    #[error("Cairn does not support {0}.")]
    Unsupported(String),
    #[error("The archive cannot be unpacked: {0}.")]
    Archive(io::Error),
    #[error("{program} failed: {reason}")]
    Command { program: String, reason: String },
    #[error("The login failed: {0}.")]
    Login(String),
    #[error("The CLI configuration is invalid: {}", join_diagnostics(.0))]
    CliConfig(Diagnostics),
    #[error("{host} does not offer the service {service}.")]
    NoService { host: String, service: &'static str },
    #[error(
        "No version that matches \"{constraints}\" was found in {searched}. The newest there is {newest}."
    )]
    NoMatch { constraints: String, searched: String, newest: Version },
    #[error("No version was found in {0}.")]
    NoVersion(String),
    #[error("it is not installed; run {}", Hint::InstallProviders)]
    NotInstalled,
    #[error("No package of version {version} for {platform} was found in {searched}.")]
    NoPackage { version: Version, platform: String, searched: String },
    #[error("{} contains no executable named {prefix}.", dir.display())]
    NoExecutable { dir: PathBuf, prefix: String },
    #[error(
        "The lock file selects version {locked}, but the configuration needs {constraints}. Run {} to select again.",
        Hint::UpgradeProviders
    )]
    LockConflict { locked: Version, constraints: String },
    #[error(
        "The package of version {0} matches none of the checksums in .terraform.lock.hcl, so it will not be run. \
         If those were recorded for other platforms only, add this one with {hint}.",
        hint = Hint::LockProviders
    )]
    NotLocked(Version),
    #[error("The download from {0} does not match its published checksum.")]
    Checksum(String),
    #[error("The signature on the package's checksums cannot be trusted: {0}.")]
    Signature(#[from] archives::SignatureError),
}

fn get_status_hint(status: reqwest::StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => {
            " A registry's token goes in TF_TOKEN_<host> or a credentials block of the CLI configuration."
        }
        _ => "",
    }
}

fn join_diagnostics(diagnostics: &Diagnostics) -> String {
    diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("; ")
}

impl Error {
    /// Builds the error for `constraints` that match none of the `available` versions.
    pub(crate) fn from_unmatched_constraints<'a>(
        constraints: &Constraints,
        available: impl Iterator<Item = &'a Version>,
        searched: String,
    ) -> Self {
        match available.max() {
            Some(newest) => {
                Self::NoMatch { constraints: constraints.to_string(), searched, newest: newest.clone() }
            }
            None => Self::NoVersion(searched),
        }
    }

    /// Whether a retry of the request may succeed.
    pub(crate) fn is_retryable(&self) -> bool {
        match self {
            Self::Transport { .. } => true,
            Self::Status { status, .. } => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            _ => false,
        }
    }

    /// Builds an error diagnostic whose detail is this error.
    pub fn to_diagnostic(&self, summary: impl Into<String>, span: Option<&Span>) -> Diagnostic {
        Diagnostic { span: span.cloned(), ..Diagnostic::from_error(summary, self) }
    }
}

impl HintedError for Error {
    fn list_hints(&self) -> Vec<Hint> {
        match self {
            Self::LockConflict { .. } => vec![Hint::UpgradeProviders],
            Self::NotLocked(_) => vec![Hint::LockProviders],
            Self::NotInstalled => vec![Hint::InstallProviders],
            _ => Vec::new(),
        }
    }
}

/// Adds a path to an I/O error.
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> WithPath<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}
