//! The `source` of a module, component or embedded stack.

use std::fmt;

use lang::Span;
use stackaddrs::ProviderSource;

use crate::Constraints;

/// A `source` argument with its `version`; `span` is the source expression.
#[derive(Clone, Debug)]
pub struct SourceRef {
    pub source: Source,
    /// Empty unless the source is in a registry.
    pub version: Constraints,
    pub span: Span,
}

/// The location of a configuration directory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A path with `/`: absolute, or relative to the declaring directory.
    Local(String),
    /// A subdirectory of `package`, which may be a `*` pattern. An empty `subdir` is the package's root.
    Remote { package: Package, subdir: String },
}

/// A unit of download. `Display` omits credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Package {
    Registry(RegistryModule),
    Git(GitRepository),
    Oci(crate::OciArtifact),
    /// An archive, or a page that names another source.
    Http(String),
    /// The URL of an archive or a prefix in S3.
    S3(String),
    /// The URL of an archive or a prefix in Google Cloud Storage.
    Gcs(String),
}

/// `HOST/NAMESPACE/NAME/SYSTEM`
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct RegistryModule {
    pub host: String,
    /// `NAMESPACE/NAME/SYSTEM`
    pub path: String,
}

/// A Git remote with the options from its query string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct GitRepository {
    pub url: String,
    /// `ref`: a branch, tag or commit.
    pub reference: Option<String>,

    /// `sshkey`: a private key in base64.
    pub ssh_key: Option<String>,
}

/// An error in a source address.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error(
        "This is not a registry address, a Git repository or a URL. A local directory must start with ./ or ../."
    )]
    Unrecognised,
    #[error(
        "Cairn cannot install from {0} sources. Use a registry, Git, an HTTP archive, S3, GCS or a local directory."
    )]
    Unsupported(String),
    #[error("An OCI source is oci://HOST/REPOSITORY, optionally with ?tag=TAG or ?digest=sha256:DIGEST.")]
    OciAddress,
    #[error("The part after // must stay inside the package.")]
    Escapes,
    #[error("A Git source needs an https, http, ssh, git or file URL, or the form USER@HOST:PATH.")]
    GitUrl,
    #[error("The Git option {0:?} is unknown or has a bad value. The options are ref, depth and sshkey.")]
    GitOption(String),
}

const GIT_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];

impl std::str::FromStr for Source {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        let path = text.replace('\\', "/");
        if matches!(path.split('/').next(), Some("." | "..")) || path.starts_with('/') {
            return Ok(Source::Local(path));
        }
        let (getter, rest) = match text.split_once("::") {
            Some((getter, rest)) if getter.chars().all(|c| c.is_ascii_alphanumeric()) => (getter, rest),
            _ => ("", text),
        };
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (location, subdir) = split_subdir(location);
        if subdir.split(['/', '\\']).any(|part| part == "..") {
            return Err(SourceError::Escapes);
        }
        let scheme = location.split_once("://").map_or("", |(scheme, _)| scheme);
        let package = match (getter, scheme) {
            ("" | "file", "file") => {
                return Ok(Source::Local(format!("{}/{subdir}", &location["file://".len()..])));
            }
            ("" | "git", "") if let Some((url, inner)) = expand_shorthand(location) => {
                let package = Package::Git(GitRepository::new(&url, query)?);
                return Ok(Source::Remote {
                    package,
                    subdir: normalize_subdir(&format!("{inner}/{subdir}")),
                });
            }
            ("", "oci") => {
                Package::Oci(crate::OciArtifact::parse(location, query).ok_or(SourceError::OciAddress)?)
            }
            ("git", _) | ("", "git") => Package::Git(GitRepository::new(location, query)?),
            ("", "") if is_scp(location) => Package::Git(GitRepository::new(location, query)?),
            ("", "")
                if query.is_empty()
                    && let Ok(module) = RegistryModule::parse(location) =>
            {
                Package::Registry(module)
            }
            ("s3", "" | "http" | "https") | ("" | "s3", "s3") => {
                Package::S3(format_bucket_url(location, query))
            }
            ("gcs", "" | "http" | "https") | ("" | "gcs", "gcs") => {
                Package::Gcs(format_bucket_url(location, query))
            }
            ("", "") if has_domain(location, ".amazonaws.com") => {
                Package::S3(format_bucket_url(location, query))
            }
            ("", "") if has_domain(location, ".googleapis.com") => {
                Package::Gcs(format_bucket_url(location, query))
            }
            ("", "") => return Err(SourceError::Unrecognised),
            ("" | "http" | "https", "http" | "https") if query.is_empty() => Package::Http(location.into()),
            ("" | "http" | "https", "http" | "https") => Package::Http(format!("{location}?{query}")),
            ("", kind) | (kind, _) => return Err(SourceError::Unsupported(kind.into())),
        };
        Ok(Source::Remote { package, subdir: normalize_subdir(subdir) })
    }
}

/// Splits at the first `//` that is not part of `://`.
fn split_subdir(location: &str) -> (&str, &str) {
    let after_scheme = location.split_once("://").map_or(location, |(_, rest)| rest);
    match after_scheme.split_once("//") {
        Some((_, subdir)) => (&location[..location.len() - subdir.len() - 2], subdir),
        None => (location, ""),
    }
}

fn normalize_subdir(subdir: &str) -> String {
    subdir.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

/// Expands `github.com/OWNER/REPOSITORY[/DIRECTORY]` to a URL and a subdirectory.
fn expand_shorthand(location: &str) -> Option<(String, &str)> {
    let mut parts = location.splitn(4, '/');
    let host = parts.next().filter(|host| GIT_HOSTS.contains(host))?;
    let (owner, name) = (parts.next()?, parts.next()?);
    let name = name.strip_suffix(".git").unwrap_or(name);
    Some((format!("https://{host}/{owner}/{name}.git"), parts.next().unwrap_or("")))
}

/// Whether `location`, which has no scheme, starts with a host that ends with `domain`.
fn has_domain(location: &str, domain: &str) -> bool {
    location.split_once('/').is_some_and(|(host, _)| host.ends_with(domain))
}

/// Joins `location` and `query`. Any scheme other than `http` means HTTPS.
fn format_bucket_url(location: &str, query: &str) -> String {
    let (scheme, rest) = location.split_once("://").unwrap_or(("", location));
    let separator = if query.is_empty() { "" } else { "?" };
    format!("{}://{rest}{separator}{query}", if scheme == "http" { scheme } else { "https" })
}

/// Whether `location` has the form `USER@HOST:PATH`.
fn is_scp(location: &str) -> bool {
    let Some((login, _)) = location.split_once(':') else { return false };
    let is_word = |part: &str| part.starts_with(char::is_alphanumeric) && !part.contains('/');
    login.split_once('@').is_some_and(|(user, host)| is_word(user) && is_word(host))
}

impl GitRepository {
    fn new(url: &str, query: &str) -> Result<Self, SourceError> {
        // Git executes other transports, such as `ext::`, as commands.
        let known = ["https://", "http://", "ssh://", "git://", "file://", "/"];
        if !known.iter().any(|prefix| url.starts_with(prefix)) && !is_scp(url) {
            return Err(SourceError::GitUrl);
        }
        let mut repository = GitRepository { url: url.to_owned(), ..Self::default() };
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "ref" if !value.starts_with('-') && !value.contains(':') => {
                    repository.reference = Some(value.into_owned()).filter(|name| !name.is_empty());
                }
                // Git history is discarded, so `depth` does not affect the files.
                "depth" if value.parse::<u32>().is_ok() => {}
                "sshkey" => repository.ssh_key = Some(value.replace(' ', "+")),
                _ => return Err(SourceError::GitOption(name.into_owned())),
            }
        }
        Ok(repository)
    }
}

impl RegistryModule {
    fn parse(location: &str) -> Result<Self, SourceError> {
        let parts: Vec<&str> = location.split('/').collect();
        let (host, path) = match parts.as_slice() {
            [host, path @ ..] if path.len() == 3 && host.contains('.') => (format!("{host}/"), path),
            path if path.len() == 3 => (String::new(), path),
            _ => return Err(SourceError::Unrecognised),
        };
        let is_name = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        // Modules and providers share one rule for host names, and one default host.
        match format!("{host}any/any").parse::<ProviderSource>() {
            Ok(provider) if path.iter().all(is_name) => {
                Ok(RegistryModule { host: provider.host.to_string(), path: path.join("/") })
            }
            _ => Err(SourceError::Unrecognised),
        }
    }
}

impl Source {
    /// Whether this is a registry source, the only kind that accepts a `version` argument.
    pub fn is_registry(&self) -> bool {
        matches!(self, Source::Remote { package: Package::Registry(_), .. })
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Package::Oci(artifact) => artifact.fmt(f),
            Package::Registry(module) => write!(f, "{}/{}", module.host, module.path),
            Package::Http(url) => f.write_str(&strip_url_credentials(url)),
            Package::S3(url) => write!(f, "s3::{}", strip_url_credentials(url)),
            Package::Gcs(url) => write!(f, "gcs::{}", strip_url_credentials(url)),
            Package::Git(GitRepository { url, reference, .. }) => {
                write!(f, "git::{}", strip_url_credentials(url))?;
                reference.as_ref().map_or(Ok(()), |reference| write!(f, "?ref={reference}"))
            }
        }
    }
}

/// Returns `url` without its user, password and query, any of which may contain a token.
pub fn strip_url_credentials(url: &str) -> String {
    let url = url.split_once('?').map_or(url, |(location, _)| location);
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    format!("{scheme}://{}{path}", authority.rsplit_once('@').map_or(authority, |(_, host)| host))
}
