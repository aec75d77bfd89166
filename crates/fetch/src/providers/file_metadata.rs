//! Detects changes to the files of a provider, without reading them.

use std::path::Path;

use lang::FileVersion;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::{Error, WithPath};

pub(super) struct FileMetadata {
    pub name: String,
    version: Option<FileVersion>,
}

/// Returns the files below `dir`, sorted by name. Skips files and directories whose name `include` rejects.
pub(super) fn list_file_metadata(
    dir: &Path,
    include: impl Fn(&str) -> bool,
) -> Result<Vec<FileMetadata>, Error> {
    let mut files = Vec::new();
    let entries = WalkDir::new(dir).min_depth(1).into_iter();
    for entry in
        entries.filter_entry(|entry| entry.depth() == 0 || include(&entry.file_name().to_string_lossy()))
    {
        let entry = entry.map_err(config::convert_traversal_error).with_path(dir)?;
        if entry.file_type().is_dir() {
            continue;
        }
        // Unlike the entry's own metadata, this follows a symbolic link.
        let path = entry.path();
        let metadata = path.metadata().with_path(path)?;
        if !metadata.is_file() {
            return Err(Error::Unsupported(format!(
                "{}, which is not a file, in a provider",
                path.display()
            )));
        }
        files.push(FileMetadata {
            name: path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned(),
            version: FileVersion::from_metadata(&metadata),
        });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// Returns a digest of the metadata of `files`, or `None` if one of them has just changed.
pub(super) fn hash_metadata(files: &[FileMetadata]) -> Option<String> {
    let versions: Option<Vec<_>> = files.iter().map(|file| Some((&file.name, file.version?))).collect();
    Some(hex::encode(Sha256::digest(serde_json::to_vec(&versions?).ok()?)))
}
