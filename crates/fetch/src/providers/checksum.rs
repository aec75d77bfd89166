//! Unpacked provider packages and their checksums.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use config::Version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stackaddrs::ProviderSource;

use super::InstalledProvider;
use super::file_metadata::{FileMetadata, hash_metadata, list_file_metadata};
use crate::disk;
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};

/// A directory that contains a provider, with the checksum of its contents.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Package {
    pub version: Version,
    /// Relative if it is inside the root directory, so that the project can be moved.
    pub dir: PathBuf,
    pub executable: String,
    pub h1: String,
    /// A digest of the files' metadata when they were hashed; `None` if a file had changed too recently to rely on
    /// it.
    #[serde(rename = "seal")]
    metadata_hash: Option<String>,
}

const EXECUTABLE_PREFIX: &str = "terraform-provider-";

impl Package {
    /// Hashes the package in `dir`. If no file has changed, reuses the checksum in `previous` or in the shared
    /// cache.
    pub(super) fn read_directory(
        environment: &InstallEnvironment,
        source: &ProviderSource,
        version: &Version,
        dir: &Path,
        previous: Option<&Package>,
    ) -> Result<Self, Error> {
        let path = environment.root.join(dir);
        Self::from_files(environment, source, version, list_file_metadata(&path, |_| true)?, path, previous)
    }

    /// Reads a development build. `dir` may contain unrelated files, so only the executable is hashed.
    pub(super) fn read_development_build(
        environment: &InstallEnvironment,
        source: &ProviderSource,
        dir: &Path,
    ) -> Result<Self, Error> {
        let files = list_file_metadata(dir, |name| is_provider_executable(source, name))?;
        Self::from_files(environment, source, &Version::new(0, 0, 0), files, dir.to_owned(), None)
    }

    fn from_files(
        environment: &InstallEnvironment,
        source: &ProviderSource,
        version: &Version,
        files: Vec<FileMetadata>,
        path: PathBuf,
        previous: Option<&Package>,
    ) -> Result<Self, Error> {
        let Some(program) = files.iter().find(|file| is_provider_executable(source, &file.name)) else {
            return Err(Error::NoExecutable {
                dir: path,
                prefix: format!("{EXECUTABLE_PREFIX}{}", source.name),
            });
        };
        let metadata_hash = hash_metadata(&files);
        let h1 = match previous {
            Some(previous) if metadata_hash.is_some() && previous.metadata_hash == metadata_hash => {
                previous.h1.clone()
            }
            _ => get_cached_h1(environment, &path, &files, metadata_hash.as_deref())?,
        };
        Ok(Self {
            version: version.clone(),
            dir: path.strip_prefix(&environment.root).unwrap_or(&path).to_owned(),
            executable: program.name.clone(),
            h1,
            metadata_hash,
        })
    }

    /// Returns this package after its directory was renamed to `dir`.
    pub(super) fn with_directory(self, environment: &InstallEnvironment, dir: &Path) -> Self {
        Self { dir: dir.strip_prefix(&environment.root).unwrap_or(dir).to_owned(), ..self }
    }

    /// Whether the files have the same metadata as when they were hashed.
    pub(super) fn is_unchanged(&self, environment: &InstallEnvironment) -> bool {
        self.metadata_hash.is_some()
            && list_file_metadata(&environment.root.join(&self.dir), |_| true)
                .is_ok_and(|files| hash_metadata(&files) == self.metadata_hash)
    }

    pub(super) fn to_installed_provider(
        &self,
        environment: &InstallEnvironment,
        source: &ProviderSource,
    ) -> InstalledProvider {
        InstalledProvider {
            source: source.clone(),
            version: self.version.clone(),
            executable: environment.root.join(&self.dir).join(&self.executable),
            checksum: self.h1.clone(),
        }
    }
}

fn is_provider_executable(source: &ProviderSource, name: &str) -> bool {
    let rest = name.strip_prefix(EXECUTABLE_PREFIX).and_then(|rest| rest.strip_prefix(&*source.name));
    rest.is_some_and(|rest| !rest.contains('/') && (rest.is_empty() || rest.starts_with(['_', '.'])))
}

/// Returns [`compute_h1`], cached under `metadata_hash` for all projects that use these files.
fn get_cached_h1(
    environment: &InstallEnvironment,
    dir: &Path,
    files: &[FileMetadata],
    metadata_hash: Option<&str>,
) -> Result<String, Error> {
    let Some(cache_path) = metadata_hash
        .and_then(|metadata_hash| Some(environment.create_user_cache("checksums")?.join(metadata_hash)))
    else {
        return compute_h1(dir, files);
    };
    // The checksum is stored twice, to detect corruption.
    if let Some([first, second]) = disk::read_metadata::<[String; 2]>(&cache_path)
        && first == second
    {
        return Ok(first);
    }
    let checksum = compute_h1(dir, files)?;
    disk::write_metadata(&cache_path, &[&checksum; 2]).ok();
    Ok(checksum)
}

/// The `h1:` scheme: the SHA-256 of what `sha256sum` would print for the files.
fn compute_h1(dir: &Path, files: &[FileMetadata]) -> Result<String, Error> {
    let mut listing = Sha256::new();
    for FileMetadata { name, .. } in files {
        let path = dir.join(name);
        if name.contains('\n') {
            return Err(Error::Unsupported("a line break in the name of a provider's file".into()));
        }
        listing.update(format!(
            "{}  {name}\n",
            File::open(&path).and_then(|file| compute_sha256(&file)).with_path(&path)?
        ));
    }
    Ok(format!("h1:{}", base64::engine::general_purpose::STANDARD.encode(listing.finalize())))
}

/// Returns the SHA-256 digest of the remaining bytes of `file`, in hexadecimal.
pub(super) fn compute_sha256(mut file: &File) -> io::Result<String> {
    lang::functions::hash_stream::<Sha256>(&mut file).map(hex::encode)
}
