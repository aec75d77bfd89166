//! Filesystem mirrors, packed or unpacked, and the network mirror protocol.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use config::Version;
use serde::Deserialize;
use serde::de::IgnoredAny;
use stackaddrs::ProviderSource;
use url::Url;

use super::release::{Archive, Release, ReleaseLocation};
use crate::context::Context;
use crate::error::{Error, WithPath};
use crate::net;

pub(super) fn list_directory_versions(
    mirror: &Path,
    source: &ProviderSource,
    platform: &str,
) -> Result<Vec<Version>, Error> {
    let dir = mirror.join(source.to_string());
    let entries = match dir.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_path(&dir)?,
    };
    let version = |name: String| {
        // An archive is named terraform-provider-NAME_VERSION_OS_ARCH.zip, and a directory VERSION.
        let version = name.split('_').nth(1).unwrap_or(&name).parse().ok()?;
        find_directory_release(mirror, &Release { source, version: &version, platform })
            .map(|_| version.clone())
    };
    Ok(entries.flatten().flat_map(|entry| entry.file_name().into_string()).filter_map(version).collect())
}

pub(super) fn find_directory_release(mirror: &Path, release: &Release<'_>) -> Option<ReleaseLocation> {
    let Release { source, version, platform } = release;
    let unpacked = mirror.join(format!("{source}/{version}/{platform}"));
    if unpacked.is_dir() {
        return Some(ReleaseLocation::Directory(unpacked));
    }
    let packed = mirror.join(format!("{source}/terraform-provider-{}_{version}_{platform}.zip", source.name));
    let url = Url::from_file_path(&packed).ok().filter(|_| packed.is_file())?;
    Some(ReleaseLocation::Archive(Archive {
        url,
        published: Vec::new(),
        signed: Vec::new(),
        request: Default::default(),
    }))
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Archives {
    archives: BTreeMap<String, ListedArchive>,
}

#[derive(Deserialize)]
struct ListedArchive {
    url: String,
    hashes: Option<Vec<String>>,
}

pub(super) fn fetch_network_versions(
    context: &Context,
    url: &str,
    source: &ProviderSource,
) -> Result<Vec<Version>, Error> {
    let Some(document) = net::ignore_not_found(
        context.services.resolve_mirror(url)?.fetch_document(&context.http, &format!("{source}/index.json")),
    )?
    else {
        return Ok(Vec::new());
    };
    Ok(document.parse_json::<Index>()?.versions.keys().filter_map(|version| version.parse().ok()).collect())
}

pub(super) fn fetch_network_release(
    context: &Context,
    url: &str,
    release: &Release<'_>,
) -> Result<Option<Archive>, Error> {
    let path = format!("{}/{}.json", release.source, release.version);
    let Some(document) =
        net::ignore_not_found(context.services.resolve_mirror(url)?.fetch_document(&context.http, &path))?
    else {
        return Ok(None);
    };
    let Some(entry) = document.parse_json::<Archives>()?.archives.remove(release.platform) else {
        return Ok(None);
    };
    let url = document.resolve_link(&entry.url)?;
    Ok(Some(Archive {
        url,
        published: entry.hashes.unwrap_or_default(),
        signed: Vec::new(),
        request: Default::default(),
    }))
}
