//! A unit's source in the canonical form from which Terragrunt derives the name of the working directory.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use config::{Constraints, Package, RegistryModule, Source};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha1::{Digest, Sha1};

use crate::paths::normalize_path;

/// The characters that Go escapes in a query.
const QUERY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The characters that Go escapes in a path.
#[rustfmt::skip]
const PATH_ESCAPES: &AsciiSet = &QUERY_ESCAPES
    .remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b'/').remove(b':').remove(b';').remove(b'=').remove(b'@');
const GIT_HOSTS: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];

/// A parsed `source`.
#[derive(Clone, Debug)]
pub(crate) struct SourceAddress {
    /// The URL with its getter, without the subdirectory and the query.
    url: String,
    query: String,
    subdirectory: String,
    /// The directory before `//`, if the source is local.
    pub local_directory: Option<PathBuf>,
}

/// Returns the URL-safe Base64 of the SHA-1 digest of `text`.
pub(crate) fn compute_hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha1::digest(text))
}

/// Splits `source` into its package, with the query, and its subdirectory.
pub(crate) fn split_subdirectory(source: &str) -> (String, &str) {
    let (location, query) = source.split_at(source.find('?').unwrap_or(source.len()));
    let start = location.find("://").map_or(0, |index| index + "://".len());
    match location[start..].split_once("//") {
        Some((path, subdirectory)) => (format!("{}{path}{query}", &location[..start]), subdirectory),
        None => (source.into(), ""),
    }
}

impl SourceAddress {
    /// Parses `source`, which may be relative to `base_directory`.
    pub fn parse(source: &str, base_directory: &Path) -> Result<Self, String> {
        let without_scheme = ["https://", "http://"].iter().find_map(|scheme| source.strip_prefix(scheme));
        let source = without_scheme.filter(|rest| expand_git_host(rest).is_some()).unwrap_or(source);
        let (getter, rest) = match source.split_once("::") {
            Some((getter, rest)) if getter.bytes().all(|byte| byte.is_ascii_alphanumeric()) => (getter, rest),
            _ => ("", source),
        };
        if getter == "cas" {
            return Err("This source is in Terragrunt's own store, which Cairn does not read. Run Cairn in the directory \
                        of the stack file, so that it generates the unit again.".into());
        }
        let (package, subdirectory) = split_subdirectory(rest);
        let (location, query) = package.split_once('?').unwrap_or((&package, ""));
        let mut address = Self {
            url: location.into(),
            query: query.into(),
            subdirectory: subdirectory.into(),
            local_directory: None,
        };
        let mut detected_getter = "";
        if let Some(path) = location.strip_prefix("file://") {
            address.set_local_path(Path::new(&*percent_decode_str(path).decode_utf8_lossy()));
        } else if location.contains("://") {
            detected_getter =
                if location.starts_with("https://www.googleapis.com/storage/") { "gcs" } else { "" };
        } else if let Some((url, inner)) = expand_git_host(location) {
            (detected_getter, address.url) = ("git", url);
            address.subdirectory = format!("{inner}/{subdirectory}");
        } else if let Some(detected) = expand_shorthand(location) {
            (detected_getter, address.url) = detected;
        } else {
            let target = base_directory.is_symlink().then(|| base_directory.canonicalize().ok()).flatten();
            address.set_local_path(&target.as_deref().unwrap_or(base_directory).join(location));
        }
        let getter = if getter.is_empty() { detected_getter } else { getter };
        if !getter.is_empty() {
            address.url = format!("{getter}::{}", address.url);
            address.local_directory.take_if(|_| getter != "file");
        }
        if address.subdirectory.split('/').any(|name| name == "..") {
            return Err("The part of the source after // must stay inside the part before it.".into());
        }
        Ok(address)
    }

    fn set_local_path(&mut self, path: &Path) {
        let path = normalize_path(path);
        let text = path.to_string_lossy().into_owned();
        let escaped = utf8_percent_encode(&text, PATH_ESCAPES).to_string();
        // Go keeps the original spelling of a path that is valid as it is, unless the path was split.
        let is_valid = || {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@!'()*[]".contains(&byte))
        };
        self.url =
            format!("file://{}", if self.subdirectory.is_empty() && is_valid() { &text } else { &escaped });
        self.local_directory = Some(path);
    }

    /// Returns the directory to which the part of the source before `//` is copied.
    pub fn compute_package_directory(&self, cache_directory: &Path, unit_directory: &Path) -> PathBuf {
        let unit_hash = compute_hash(&normalize_path(unit_directory).to_string_lossy());
        normalize_path(cache_directory).join(unit_hash).join(compute_hash(&self.url))
    }

    pub fn join_subdirectory(&self, package_directory: &Path) -> PathBuf {
        normalize_path(&package_directory.join(self.subdirectory.trim_start_matches('/')))
    }

    /// Sets the version constraint of a registry source.
    pub fn set_version_constraint(&mut self, constraint: &str) {
        if self.url.starts_with("tfr://") {
            self.query = format!("version={}", utf8_percent_encode(constraint, QUERY_ESCAPES));
        }
    }

    /// Returns the content of the file by which Terragrunt knows that a remote source is up to date.
    pub fn compute_version(&self) -> String {
        let mut parameters = Vec::from_iter(form_urlencoded::parse(self.query.as_bytes()));
        parameters.sort_by(|(a, _), (b, _)| a.cmp(b));
        let escape = |text: &str| utf8_percent_encode(text, QUERY_ESCAPES).to_string().replace("%20", "+");
        let pairs = parameters.iter().map(|(name, value)| format!("{}={}", escape(name), escape(value)));
        compute_hash(&Vec::from_iter(pairs).join("&"))
    }

    /// Converts a remote source to what the installer fetches.
    pub fn to_package(&self, default_registry: &str) -> Result<(Package, Constraints), String> {
        if let Some(rest) = self.url.strip_prefix("tfr://") {
            let (host, path) = rest.trim_end_matches('/').split_once('/').unwrap_or((rest, ""));
            if path.split('/').count() != 3 {
                return Err("A registry source is tfr://[HOST]/NAMESPACE/NAME/SYSTEM?version=VERSION.".into());
            }
            let version = form_urlencoded::parse(self.query.as_bytes()).find(|(name, _)| name == "version");
            let constraints =
                version.map(|(_, text)| Constraints::parse_for_module(text.trim_start_matches('v')));
            let constraints = constraints.transpose().map_err(|error| error.to_string())?.unwrap_or_default();
            let host = if host.is_empty() { default_registry } else { host };
            return Ok((
                Package::Registry(RegistryModule { host: host.into(), path: path.into() }),
                constraints,
            ));
        }
        let separator = if self.query.is_empty() { "" } else { "?" };
        let source = format!("{}{separator}{}", self.url, self.query).parse::<Source>();
        match source.map_err(|error| error.to_string())? {
            Source::Remote { package, .. } => Ok((package, Constraints::default())),
            Source::Local(_) => Err("This is not a remote source.".into()),
        }
    }
}

/// Expands `github.com/OWNER/REPOSITORY[/DIRECTORY]` to a URL and a subdirectory.
fn expand_git_host(location: &str) -> Option<(String, &str)> {
    let mut parts = location.splitn(4, '/');
    let host = parts.next().filter(|host| GIT_HOSTS.contains(host))?;
    let (owner, name) = (parts.next()?, parts.next()?);
    Some((
        format!("https://{host}/{owner}/{}.git", name.trim_end_matches(".git")),
        parts.next().unwrap_or_default(),
    ))
}

/// Expands `git@HOST:PATH` and the address of a bucket to a getter and a URL.
fn expand_shorthand(location: &str) -> Option<(&'static str, String)> {
    if let Some((host, path)) = location.strip_prefix("git@").and_then(|rest| rest.split_once(':')) {
        return Some(("git", format!("ssh://git@{host}/{}", path.trim_start_matches('/'))));
    }
    let (host, path) = location.split_once('/')?;
    if host.ends_with(".googleapis.com") {
        return Some(("gcs", format!("https://www.googleapis.com/{path}")));
    }
    let url = match Vec::from_iter(host.strip_suffix(".amazonaws.com")?.split('.'))[..] {
        [bucket, service] => format!("https://{service}.amazonaws.com/{bucket}/{path}"),
        [bucket, "s3", region] => format!("https://s3.{region}.amazonaws.com/{bucket}/{path}"),
        _ => format!("https://{location}"),
    };
    Some(("s3", url))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pair was compared with `get_working_dir()` of Terragrunt 1.0.6.
    #[test]
    fn sources_have_terragrunts_canonical_form() {
        for (source, expected_url, expected_subdirectory) in [
            (".", "file:///live/app", ""),
            ("../../m é+(x)//s", "file:///m%20%C3%A9+%28x%29", "s"),
            ("../../m///s/", "file:///m", "s"),
            ("git::git@host:o/r.git//a/b?ref=v1", "git::ssh://git@host/o/r.git", "a/b"),
            ("https://github.com/o/r//a", "git::https://github.com/o/r.git", "a"),
            ("git::https://github.com/o/r//a", "git::https://github.com/o/r", "a"),
            ("gitlab.com/o/r//a", "git::https://gitlab.com/o/r.git", "a"),
            ("tfr:///o/n/aws//m?version=1.0.0", "tfr:///o/n/aws", "m"),
            ("b.s3.amazonaws.com/k/x.zip", "s3::https://s3.amazonaws.com/b/k/x.zip", ""),
            ("git::../r//a?ref=v1", "git::file:///live/r", "a"),
        ] {
            let address = SourceAddress::parse(source, Path::new("/live/app")).unwrap();
            assert_eq!(address.url, expected_url);
            assert_eq!(
                address.join_subdirectory(Path::new("/c")),
                Path::new("/c").join(expected_subdirectory)
            );
        }
        assert_eq!(compute_hash("tfr:///o/n/aws"), "uPXisnGm30zJZiihVVwerLt49W0");
    }
}
