//! Terragrunt's lists of the files that it has copied, from which either tool removes stale files.
//!
//! A manifest is a stream in Go's `gob` encoding of `struct { Path string; IsDir bool }`. An entry for a directory
//! refers to the manifest in it.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// The name of the manifest of a local source.
pub(crate) const SOURCE_MANIFEST: &str = ".terragrunt-source-manifest";
/// The name of the manifest of the unit's own files.
pub(crate) const UNIT_MANIFEST: &str = ".terragrunt-module-manifest";

/// The message that defines the entry type, with its length.
const TYPE_MESSAGE: &[u8] =
    b"\x31\x7f\x03\x01\x01\x11fileManifestEntry\x01\xff\x80\x00\x01\x02\x01\x04Path\x01\x0c\x00\x01\x05IsDir\x01\x02\x00\x00\x00";
/// The type's ID, then the number of the field `Path`.
const ENTRY_PREFIX: &[u8] = b"\xff\x80\x01";

/// The manifest of one directory, with those that it refers to.
pub(crate) struct Manifest {
    path: PathBuf,
    nested_paths: Vec<PathBuf>,
    /// The absolute paths of the copied files.
    pub files: BTreeSet<PathBuf>,
}

impl Manifest {
    /// Reads the manifest `name` in `directory`. A missing or damaged one lists nothing.
    pub fn read_file(directory: &Path, name: &str) -> Self {
        let mut manifest =
            Self { path: directory.join(name), nested_paths: Vec::new(), files: BTreeSet::new() };
        let mut pending = vec![directory.to_owned()];
        while let Some(parent) = pending.pop() {
            for (path, is_directory) in read_entries(&parent.join(name)) {
                // Listed files are deleted, so none may be outside of the directory.
                if path == parent
                    || !path.starts_with(&parent)
                    || path.components().any(|part| part == Component::ParentDir)
                {
                    continue;
                }
                if is_directory {
                    manifest.nested_paths.push(path.join(name));
                    pending.push(path);
                } else {
                    manifest.files.insert(path);
                }
            }
        }
        manifest
    }

    /// Replaces the manifest and its nested ones with one that lists `files`.
    pub fn replace_files(&self, files: &BTreeSet<PathBuf>) -> io::Result<()> {
        let mut bytes = TYPE_MESSAGE.to_vec();
        for path in files {
            let mut message = ENTRY_PREFIX.to_vec();
            append_with_length(&mut message, path.as_os_str().as_encoded_bytes());
            message.push(0);
            append_with_length(&mut bytes, &message);
        }
        fs::write(&self.path, bytes)?;
        // A remaining one only makes Terragrunt copy its files again.
        self.nested_paths.iter().for_each(|path| drop(fs::remove_file(path)));
        Ok(())
    }
}

/// Returns each path in the manifest at `path`, and whether it is a directory.
pub(crate) fn read_entries(path: &Path) -> Vec<(PathBuf, bool)> {
    let bytes = fs::read(path).unwrap_or_default();
    let mut remaining = bytes.as_slice();
    let messages = std::iter::from_fn(|| take_with_length(&mut remaining));
    messages.filter_map(decode_entry).collect()
}

fn decode_entry(mut message: &[u8]) -> Option<(PathBuf, bool)> {
    // An odd ID is a negative one, which starts the definition of a type.
    take_integer(&mut message).filter(|type_id| type_id.is_multiple_of(2))?;
    take_integer(&mut message).filter(|field| *field == 1)?;
    let path = str::from_utf8(take_with_length(&mut message)?).ok()?;
    Some((path.into(), message.starts_with(&[1, 1])))
}

/// An integer below 128 is one byte. A larger one is its negated byte count, then its big-endian bytes.
fn take_integer(bytes: &mut &[u8]) -> Option<usize> {
    match *bytes.split_off_first()? {
        first @ ..0x80 => Some(first.into()),
        first => {
            let digits = bytes.split_off(..usize::from(first.wrapping_neg()))?;
            digits.iter().try_fold(0usize, |value, digit| Some(value.checked_mul(256)? + usize::from(*digit)))
        }
    }
}

fn take_with_length<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_integer(bytes)?;
    bytes.split_off(..length)
}

fn append_with_length(out: &mut Vec<u8>, bytes: &[u8]) {
    let digits = Vec::from_iter(bytes.len().to_be_bytes().into_iter().skip_while(|digit| *digit == 0));
    if !(1..0x80).contains(&bytes.len()) {
        out.push((digits.len() as u8).wrapping_neg());
    }
    out.extend(digits);
    out.extend(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn manifest_round_trips_without_paths_outside_its_directory() {
        let directory = tempfile::tempdir().unwrap();
        let inside = BTreeSet::from(
            ["a".into(), "é/".repeat(100) + "b"].map(|name: String| directory.path().join(name)),
        );
        let outside = [PathBuf::from("/other"), directory.path().join("../other")];
        let files = inside.iter().cloned().chain(outside).collect();
        Manifest::read_file(directory.path(), UNIT_MANIFEST).replace_files(&files).unwrap();
        assert_eq!(Manifest::read_file(directory.path(), UNIT_MANIFEST).files, inside);
    }
}
