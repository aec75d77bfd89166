//! Copies, compares and hashes the files of a package.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, WithPath};

/// Lists `directory` and everything in it in a fixed order, each with its path relative to `directory`.
fn list_entries(directory: &Path) -> impl Iterator<Item = Result<(PathBuf, DirEntry), Error>> {
    WalkDir::new(directory).sort_by_file_name().into_iter().map(move |entry| {
        let entry = entry.map_err(config::convert_traversal_error).with_path(directory)?;
        Ok((entry.path().strip_prefix(directory).unwrap_or(entry.path()).to_owned(), entry))
    })
}

/// Returns the bytes of a file, the target of a symbolic link, or nothing for a directory.
fn read_content(path: &Path) -> io::Result<Vec<u8>> {
    match path.symlink_metadata()?.file_type() {
        file_type if file_type.is_symlink() => Ok(fs::read_link(path)?.into_os_string().into_vec()),
        file_type if file_type.is_file() => fs::read(path),
        _ => Ok(Vec::new()),
    }
}

/// Returns a digest of the paths and contents in `directory`, in hexadecimal.
pub(crate) fn compute_digest(directory: &Path) -> Result<String, Error> {
    let mut digest = Sha256::new();
    for entry in list_entries(directory) {
        let (relative_path, entry) = entry?;
        digest.update(Sha256::digest(relative_path.as_os_str().as_encoded_bytes()));
        digest.update(Sha256::digest(read_content(entry.path()).with_path(entry.path())?));
    }
    Ok(hex::encode(digest.finalize()))
}

/// Whether `directory` has every file of `package_directory`, unchanged. It may have other files too.
pub(super) fn contains_package(directory: &Path, package_directory: &Path) -> bool {
    list_entries(package_directory).all(|entry| {
        entry.is_ok_and(|(relative_path, entry)| {
            let [actual, expected] = [&directory.join(relative_path), entry.path()].map(read_content);
            actual.is_ok_and(|actual| expected.is_ok_and(|expected| actual == expected))
        })
    })
}

/// Creates `destination` as a copy of `source`. Hard links would let one call overwrite the files of another.
pub fn copy_directory(source: &Path, destination: &Path) -> Result<(), Error> {
    for entry in list_entries(source) {
        let (relative_path, entry) = entry?;
        let path = destination.join(relative_path);
        let result = match entry.file_type() {
            file_type if file_type.is_dir() => fs::create_dir_all(&path),
            file_type if file_type.is_symlink() => {
                fs::read_link(entry.path()).and_then(|target| std::os::unix::fs::symlink(target, &path))
            }
            _ => fs::copy(entry.path(), &path).map(drop),
        };
        result.with_path(&path)?;
    }
    Ok(())
}
