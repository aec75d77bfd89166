//! The cache of unpacked providers, which concurrent runs share. Its layout is Terraform's.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use archives::Format;
use serde::{Deserialize, Serialize};

use super::checksum::{self, Package};
use super::release::{Archive, Release};
use crate::context::Context;
use crate::disk::{self, DirectoryLock};
use crate::error::{Error, WithPath};
use crate::net::{self, Download};

/// A verified package, with the checksums to record in the lock file.
pub(super) struct VerifiedPackage {
    pub package: Package,
    pub hashes: Vec<String>,
}

/// The checksums of a cached directory's archive (`zh`) and of its contents (`h1`).
#[derive(Serialize, Deserialize)]
struct Provenance {
    zh: String,
    h1: String,
}

/// Returns the cache directory of `release`, which may not exist.
pub(super) fn get_release_directory(context: &Context, release: &Release<'_>) -> Result<PathBuf, Error> {
    let configured = context.environment.get_path_variable("TF_PLUGIN_CACHE_DIR").or(context
        .cli_config
        .get()?
        .plugin_cache_dir
        .clone());
    let cache = match configured.or_else(|| context.environment.create_user_cache("providers")) {
        Some(cache) => cache,
        None => context.environment.create_work_directory()?.join("providers"),
    };
    Ok(cache.join(format!("{}/{}/{}", release.source, release.version, release.platform)))
}

/// Unpacks `archive` into the cache. A package that fails verification is not published.
pub(super) fn install_archive(
    context: &Context,
    release: &Release<'_>,
    archive: &Archive,
    accepts: &dyn Fn(&[String]) -> bool,
) -> Result<VerifiedPackage, Error> {
    let directory = get_release_directory(context, release)?;
    let provenance_path = directory.with_added_extension("json");
    let read_package = |dir: &Path| {
        Package::read_directory(&context.environment, release.source, release.version, dir, None)
    };
    let verify = |package, zh: &str| verify_package(release, archive, package, zh, accepts);
    let lock = DirectoryLock::acquire_lock(&directory)?;
    let cached = read_package(&directory).ok();
    let provenance: Option<Provenance> = disk::read_metadata(&provenance_path);
    if let (Some(cached), Some(Provenance { zh, h1 })) = (&cached, &provenance)
        && cached.h1 == *h1
        && (archive.published.contains(zh) || archive.published.contains(h1))
    {
        return verify(cached.clone(), zh);
    }
    let staging_directory = lock.create_staging_directory()?;
    let (file, zh) = download_archive(context, release, archive, staging_directory.path())?;
    let unpacked = unpack_download(file, staging_directory.path())?;
    let mut verified = verify(read_package(&unpacked)?, &zh)?;
    let h1 = verified.package.h1.clone();
    // Another process may be about to execute a different build of this release, so that is not replaced.
    let is_other_build = |cached: &Package| {
        cached.h1 != h1 && provenance.as_ref().is_none_or(|provenance| provenance.h1 == cached.h1)
    };
    let (destination, existing) = match cached {
        Some(cached) if is_other_build(&cached) => {
            let sibling = directory.with_added_extension(zh.trim_start_matches("zh:"));
            (sibling.clone(), read_package(&sibling).ok())
        }
        cached => (directory.clone(), cached),
    };
    verified.package = match existing.filter(|existing| existing.h1 == h1) {
        Some(existing) => existing,
        None => {
            make_executable(&unpacked.join(&verified.package.executable))?;
            disk::publish_directory(&staging_directory, &unpacked, &destination)?;
            verified.package.with_directory(&context.environment, &destination)
        }
    };
    if destination == directory {
        disk::write_metadata(&provenance_path, &Provenance { zh, h1 })?;
    }
    Ok(verified)
}

/// Checks `package`, whose archive has the checksum `zh`, against the published checksums and with `accepts`.
pub(super) fn verify_package(
    release: &Release<'_>,
    archive: &Archive,
    package: Package,
    zh: &str,
    accepts: &dyn Fn(&[String]) -> bool,
) -> Result<VerifiedPackage, Error> {
    let actual_hashes = [package.h1.clone(), zh.to_owned()];
    if !archive.published.is_empty() && !actual_hashes.iter().any(|hash| archive.published.contains(hash)) {
        return Err(Error::Checksum(net::redact_url(&archive.url)));
    }
    let hashes = archive.signed.iter().cloned().chain([package.h1.clone()]).collect();
    accepts(&actual_hashes)
        .then_some(VerifiedPackage { package, hashes })
        .ok_or_else(|| Error::NotLocked(release.version.clone()))
}

/// Opens `archive`, or downloads it to `staging_directory`. Returns the file and its checksum.
pub(super) fn download_archive(
    context: &Context,
    release: &Release<'_>,
    archive: &Archive,
    staging_directory: &Path,
) -> Result<(File, String), Error> {
    let download = match archive.url.to_file_path().ok().filter(|_| archive.url.scheme() == "file") {
        Some(path) => File::open(&path)
            .and_then(|file| Ok(Download { sha256: checksum::compute_sha256(&file)?, file }))
            .with_path(&path)?,
        None => context.http.download_with_options(
            &context.http.add_login(archive.url.clone()),
            &archive.request,
            &format!("{} {}", release.source.to_short_string(), release.version),
            staging_directory,
        )?,
    };
    let zh = format!("zh:{}", download.sha256);
    let has_only_archive_hashes = archive.published.iter().all(|hash| hash.starts_with("zh:"));
    if has_only_archive_hashes && !archive.published.is_empty() && !archive.published.contains(&zh) {
        return Err(Error::Checksum(net::redact_url(&archive.url)));
    }
    Ok((download.file, zh))
}

/// Unpacks the archive in `file` below `staging_directory`, and returns the package's directory.
pub(super) fn unpack_download(file: File, staging_directory: &Path) -> Result<PathBuf, Error> {
    let unpacked = staging_directory.join("finished");
    archives::unpack_archive(Format::Zip, file, &unpacked).map_err(Error::Archive)?;
    Ok(unpacked)
}

/// Some archives have no file modes. An unnecessary `chmod` would invalidate the cached checksum.
fn make_executable(path: &Path) -> Result<(), Error> {
    match path.metadata().with_path(path)?.permissions().mode() & 0o100 {
        0 => std::fs::set_permissions(path, Permissions::from_mode(0o755)).with_path(path),
        _ => Ok(()),
    }
}
