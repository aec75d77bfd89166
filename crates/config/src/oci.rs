//! Addresses in OCI registries.

use std::fmt;

/// `HOST/PATH`: one repository of an OCI registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct OciRepository {
    /// The registry's host name in lower case, with its port if it has one.
    pub host: String,
    pub path: String,
}

/// One manifest in an OCI repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct OciArtifact {
    pub repository: OciRepository,
    /// A tag, or a digest such as `sha256:HEX`.
    pub reference: String,
}

impl OciRepository {
    /// Parses `HOST/PATH`. The characters are restricted, because both parts become part of a URL.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, path) = text.split_once('/')?;
        let is_name = |name: &str, punctuation: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        let is_valid = is_name(host, ".-:")
            && path.split('/').all(|segment| is_name(segment, "._-"))
            && !path.contains(|c: char| c.is_ascii_uppercase());
        is_valid.then(|| Self { host: host.to_lowercase(), path: path.into() })
    }
}

impl OciArtifact {
    /// Parses the `location` and `query` of `oci://HOST/PATH?tag=TAG` or `oci://HOST/PATH?digest=DIGEST`.
    pub(crate) fn parse(location: &str, query: &str) -> Option<Self> {
        let repository = location.strip_prefix("oci://").and_then(OciRepository::parse);
        let arguments: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        let reference = match &arguments[..] {
            [] => Some("latest".into()),
            [(name, tag)] if name == "tag" && is_tag(tag) => Some(tag.to_string()),
            [(name, digest)] if name == "digest" && is_oci_digest(digest) => Some(digest.to_string()),
            _ => None,
        };
        Some(Self { repository: repository?, reference: reference? })
    }
}

fn is_tag(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Whether `text` is `sha256:` followed by 64 lower-case hexadecimal digits.
pub fn is_oci_digest(text: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|digits| digits.len() == 64 && digits.bytes().all(is_digit))
}

impl fmt::Display for OciRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

impl fmt::Display for OciArtifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let argument = if is_oci_digest(&self.reference) { "digest" } else { "tag" };
        write!(f, "oci://{}?{argument}={}", self.repository, self.reference)
    }
}
