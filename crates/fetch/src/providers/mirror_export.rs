//! Writes provider archives and their indexes to a directory that serves as a filesystem or network mirror.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use config::lock::LockedProvider;
use serde_json::{Value as Json, json};

use super::cache;
use super::file_metadata::list_file_metadata;
use super::release::{Release, ReleaseLocation};
use crate::context::Context;
use crate::disk;
use crate::error::{Error, WithPath};

/// Verifies the package at `location` against `locked`, and adds it to `mirror`.
pub(super) fn export_release(
    context: &Context,
    mirror: &Path,
    release: &Release<'_>,
    location: &ReleaseLocation,
    locked: &LockedProvider,
) -> Result<(), Error> {
    let Release { source, version, platform } = release;
    let directory = mirror.join(source.to_string());
    fs::create_dir_all(&directory).with_path(&directory)?;
    let staging_directory = tempfile::tempdir_in(&directory).with_path(&directory)?;
    let file_name = format!("terraform-provider-{}_{version}_{platform}.zip", source.name);
    let staged = staging_directory.path().join(&file_name);
    let (unpacked, zh) = match location {
        ReleaseLocation::Directory(unpacked) => {
            pack_directory(unpacked, &staged)?;
            (unpacked.clone(), None)
        }
        ReleaseLocation::Archive(archive) => {
            let (mut file, zh) =
                cache::download_archive(context, release, archive, staging_directory.path())?;
            let copy = |mut copy: File| file.rewind().and_then(|()| io::copy(&mut file, &mut copy));
            File::create(&staged).and_then(copy).with_path(&staged)?;
            (cache::unpack_download(file, staging_directory.path())?, Some(zh))
        }
    };
    let package =
        super::checksum::Package::read_directory(&context.environment, source, version, &unpacked, None)?;
    let h1 = package.h1.clone();
    let accepts = |hashes: &[String]| super::selection::matches_signed_hashes(locked, hashes);
    if let (ReleaseLocation::Archive(archive), Some(zh)) = (location, zh) {
        cache::verify_package(release, archive, package, &zh, &accepts)?;
    }
    fs::rename(&staged, directory.join(&file_name)).with_path(&directory)?;
    let archive = json!({"url": file_name, "hashes": [h1]});
    add_index_entry(&directory.join(format!("{version}.json")), "archives", platform, archive)?;
    add_index_entry(&directory.join("index.json"), "versions", &version.to_string(), json!({}))
}

/// Sets `key` in the object `member` of the JSON file at `path`, and keeps its other entries.
fn add_index_entry(path: &Path, member: &str, key: &str, entry: Json) -> Result<(), Error> {
    let existing =
        disk::read_metadata::<Json>(path).and_then(|index| index.get(member)?.as_object().cloned());
    let mut entries = existing.unwrap_or_default();
    entries.insert(key.into(), entry);
    disk::write_atomically(path, &serde_json::to_vec_pretty(&json!({member: entries})).with_path(path)?)
}

fn pack_directory(directory: &Path, destination: &Path) -> Result<(), Error> {
    let files = list_file_metadata(directory, |_| true)?;
    let names: Vec<_> = files.into_iter().map(|file| file.name).collect();
    archives::pack_zip(directory, &names, destination)
        .map_err(|archives::PackError { path, source }| Error::Io { path, source })
}
