//! Atomic file and directory updates: another process sees either the old contents or the new.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::error::{Error, WithPath};

fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Atomically creates or replaces the file at `path`.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let permissions = Permissions::from_mode(0o666);
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(get_parent(path)).with_path(path)?;
    file.write_all(contents).with_path(path)?;
    file.persist(path).map(drop).with_path(path)
}

/// Atomically replaces the content of the user's existing file at `path`. It keeps its mode and, where permitted, its
/// owner. A symbolic link is followed.
pub fn rewrite_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    // A rename would replace even a read-only file.
    let metadata = File::options().write(true).open(&target)?.metadata()?;
    let mut file = tempfile::NamedTempFile::new_in(get_parent(&target))?;
    // Only root may change the owner, but any member of the group may set the group.
    let _ =
        fchown(&file, None, Some(metadata.gid())).and_then(|()| fchown(&file, Some(metadata.uid()), None));
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file_mut().write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    Ok(())
}

/// As [`rewrite_file`], and creates the file if it does not exist.
pub(crate) fn write_user_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    if path.exists() {
        rewrite_file(path, contents).with_path(path)
    } else {
        write_atomically(path, contents)
    }
}

/// Writes `metadata` as JSON, for [`read_metadata`].
pub(crate) fn write_metadata(path: &Path, metadata: &impl serde::Serialize) -> Result<(), Error> {
    write_atomically(path, &serde_json::to_vec(metadata).with_path(path)?)
}

/// Reads a JSON file that caches a result. Returns `None` if it is missing or corrupt.
pub(crate) fn read_metadata<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// An exclusive lock on one cache directory. It is released on drop or when the process exits.
pub(crate) struct DirectoryLock<'a> {
    directory: &'a Path,
    _lock: File,
}

impl<'a> DirectoryLock<'a> {
    /// Blocks until no other process or thread holds the lock on `directory`.
    pub(crate) fn acquire_lock(directory: &'a Path) -> Result<Self, Error> {
        fs::create_dir_all(get_parent(directory)).with_path(get_parent(directory))?;
        let path = directory.with_added_extension("lock");
        let lock = File::options().create(true).append(true).open(&path).with_path(&path)?;
        lock.lock().with_path(&path)?;
        Ok(Self { directory, _lock: lock })
    }

    /// Creates an empty sibling of the locked directory, and removes any that a killed process left.
    pub(crate) fn create_staging_directory(&self) -> Result<TempDir, Error> {
        let path = self.directory.with_added_extension("partial");
        fs::remove_dir_all(&path).ok();
        let name = path.file_name().unwrap_or_default();
        tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(get_parent(&path)).with_path(&path)
    }
}

/// Renames `staged`, which is inside `staging_directory`, to `directory`, replacing any existing one.
pub(crate) fn publish_directory(
    staging_directory: &TempDir,
    staged: &Path,
    directory: &Path,
) -> Result<(), Error> {
    match fs::rename(directory, staging_directory.path().join("replaced")) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).with_path(directory),
        _ => fs::rename(staged, directory).with_path(directory),
    }
}
