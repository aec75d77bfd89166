//! The provider registry protocol.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use config::Version;
use serde::Deserialize;
use stackaddrs::ProviderSource;

use super::release::{Archive, Release};
use crate::context::Context;
use crate::error::Error;
use crate::net::{self, Document};

#[derive(Deserialize)]
struct VersionsResponse {
    versions: Vec<ListedVersion>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ListedVersion {
    version: String,
    protocols: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct DownloadResponse {
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    #[serde(default)]
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
    /// By platform. Only OpenTofu's protocol has it.
    packages: Option<BTreeMap<String, ListedPackage>>,
}

#[derive(Deserialize)]
struct ListedPackage {
    hashes: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

fn fetch_provider_document(
    context: &Context,
    source: &ProviderSource,
    path: &str,
) -> Result<Option<Document>, Error> {
    let service = context.services.resolve_service(&source.host, "providers.v1")?;
    net::ignore_not_found(
        service.fetch_document(&context.http, &format!("{}/{}/{path}", source.namespace, source.name)),
    )
}

/// Returns the versions of `source` that support plugin protocol 5 or 6.
pub(super) fn fetch_versions(context: &Context, source: &ProviderSource) -> Result<Vec<Version>, Error> {
    let Some(document) = fetch_provider_document(context, source, "versions")? else { return Ok(Vec::new()) };
    let listing: VersionsResponse = document.parse_json()?;
    for warning in listing.warnings.into_iter().flatten() {
        context.environment.report_warning(format!("{}: {warning}", source.to_short_string()));
    }
    let is_supported = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
    let is_usable = |entry: &&ListedVersion| {
        entry.protocols.as_ref().is_none_or(|all| all.is_empty() || all.iter().any(is_supported))
    };
    Ok(listing
        .versions
        .iter()
        .filter(is_usable)
        .filter_map(|entry| config::parse_version(&entry.version).ok())
        .collect())
}

/// Returns the archive of `release`, after verifying that the publisher signed its checksum.
pub(super) fn fetch_release(context: &Context, release: &Release<'_>) -> Result<Option<Archive>, Error> {
    let path = format!("{}/download/{}", release.version, release.platform.replace('_', "/"));
    let Some(document) = fetch_provider_document(context, release.source, &path)? else { return Ok(None) };
    let details: DownloadResponse = document.parse_json()?;
    let download =
        |link: &str| context.http.fetch_document(&context.http.add_login(document.resolve_link(link)?), None);
    let sums = download(&details.shasums_url)?;
    let keys = details.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
    // OpenTofu's registry lists providers whose publishers have submitted no signing keys.
    if keys.is_empty() && release.source.is_in_opentofu_registry() {
        context.environment.report_warning(format!(
            "{} is not signed: its registry has no key for it.",
            release.source.to_short_string()
        ));
    } else {
        let signature = download(&details.shasums_signature_url)?;
        let armors: Vec<_> = keys.iter().map(|key| key.ascii_armor.as_str()).collect();
        archives::verify_signature(&sums.body, &signature.body, &armors)?;
    }
    let text = String::from_utf8_lossy(&sums.body);
    let entries: Vec<(String, &str)> = text.lines().filter_map(parse_checksum_line).collect();
    let expected_hash = format!("zh:{}", details.shasum.to_lowercase());
    if !entries.iter().any(|(hash, name)| *hash == expected_hash && *name == details.filename) {
        return Err(document.build_protocol_error("the package's checksum is not among the signed ones"));
    }
    let mut signed: Vec<String> = entries.into_iter().map(|(hash, _)| hash).collect();
    // The signature covers no `h1:` checksum, so one is recorded only if it is listed beside a signed one.
    for hashes in details.packages.into_iter().flatten().filter_map(|(_, package)| package.hashes) {
        if hashes.iter().any(|hash| hash.starts_with("zh:") && signed.contains(hash)) {
            signed.extend(hashes.into_iter().filter(|hash| is_content_checksum(hash)));
        }
    }
    Ok(Some(Archive {
        url: document.resolve_link(&details.download_url)?,
        published: vec![expected_hash],
        signed,
        request: net::RequestOptions::default(),
    }))
}

/// Whether `hash` is `h1:` followed by a SHA-256 digest in base64.
fn is_content_checksum(hash: &str) -> bool {
    hash.strip_prefix("h1:")
        .is_some_and(|text| BASE64_STANDARD.decode(text).is_ok_and(|digest| digest.len() == 32))
}

/// Parses one line of `sha256sum` output into a `zh:` checksum and a file name.
fn parse_checksum_line(line: &str) -> Option<(String, &str)> {
    let (digest, name) = line.split_once(' ')?;
    let digest: [u8; 32] = hex::FromHex::from_hex(digest).ok()?;
    Some((format!("zh:{}", hex::encode(digest)), name.trim().trim_start_matches('*')))
}
