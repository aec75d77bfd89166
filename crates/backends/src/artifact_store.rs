//! Content-addressed storage for plans and reports that are exchanged between machines.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::{fs, io};

use object_store::PutMode;
use sha2::{Digest, Sha256};
use state::StoreError;

use crate::Storage;
use crate::location::is_url;
use crate::objects::{Bucket, ObjectClient};
use crate::runtime::block_on;

/// A directory or bucket prefix in which each file is named by the SHA-256 of its bytes, so a reader can verify its
/// integrity. All methods block.
pub struct ArtifactStore<'s> {
    storage: &'s Storage,
    location: ArtifactLocation,
}

enum ArtifactLocation {
    Directory(PathBuf),
    Bucket(ObjectClient),
}

impl<'s> ArtifactStore<'s> {
    /// Opens the artifact store at `url_or_directory`. Artifacts are encrypted if the state in `storage` is.
    pub fn open(url_or_directory: &str, storage: &'s Storage) -> Result<Self, StoreError> {
        let location = if is_url(url_or_directory) {
            ArtifactLocation::Bucket(Bucket::from_url(url_or_directory, storage.environment())?.objects)
        } else {
            ArtifactLocation::Directory(storage.dir().join(url_or_directory))
        };
        Ok(ArtifactStore { storage, location })
    }

    /// Stores `bytes` and returns the artifact's name.
    pub fn write_artifact(&self, bytes: Vec<u8>) -> Result<String, StoreError> {
        let bytes = self.storage.encrypt_file(bytes)?;
        let name = hash_content(&bytes);
        match &self.location {
            ArtifactLocation::Directory(dir) => {
                let create_result = fs::DirBuilder::new().recursive(true).mode(0o700).create(dir);
                create_result
                    .and_then(|()| state::write_private_file(&dir.join(&name), &bytes))
                    .map_err(|error| self.build_error(error))?;
            }
            ArtifactLocation::Bucket(objects) => {
                _ = block_on(objects.create_child_client(&name).put_object(bytes.into(), PutMode::Create))?
            }
        }
        Ok(name)
    }

    /// Reads the artifact `name` and verifies its hash.
    pub fn read_artifact(&self, name: &str) -> Result<Vec<u8>, StoreError> {
        let bytes = match &self.location {
            ArtifactLocation::Directory(dir) => fs::read(dir.join(validate_name(name)?))
                .map_err(|error| self.build_error(format_args!("{name}: {error}")))?,
            ArtifactLocation::Bucket(objects) => {
                let object = block_on(objects.create_child_client(validate_name(name)?).get_object())?;
                object.ok_or_else(|| self.build_error(format_args!("it has no {name}")))?.0.into()
            }
        };
        if hash_content(&bytes) != name {
            return Err(self.build_error(format_args!("{name} was altered")));
        }
        self.storage.decrypt_file(bytes, name)
    }

    /// Removes the artifact `name` if it exists.
    pub fn remove_artifact(&self, name: &str) -> Result<(), StoreError> {
        match &self.location {
            ArtifactLocation::Directory(dir) => match fs::remove_file(dir.join(validate_name(name)?)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.build_error(error)),
                _ => Ok(()),
            },
            ArtifactLocation::Bucket(objects) => {
                block_on(objects.create_child_client(validate_name(name)?).delete_object())
            }
        }
    }

    fn build_error(&self, reason: impl std::fmt::Display) -> StoreError {
        match &self.location {
            ArtifactLocation::Directory(dir) => StoreError::unavailable(dir.display(), reason),
            ArtifactLocation::Bucket(objects) => StoreError::unavailable(objects.location(), reason),
        }
    }
}

fn hash_content(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Requires `name` to be hexadecimal. It comes from another machine and must not allow path traversal.
fn validate_name(name: &str) -> Result<&str, StoreError> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(StoreError::Refused(format!("{name:?} does not name a plan or a report.")));
    }
    Ok(name)
}
