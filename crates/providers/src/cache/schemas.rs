//! Provider schemas on disk, one file for each binary and environment.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::{Buf, Bytes};
use prost::Message;

use super::{EnvironmentKey, EnvironmentScope};
use crate::protocol::proto::Description;

/// Increment the suffix whenever a field is added to `Description`.
const DIRECTORY: &str = "schemas-2";

const DIGEST_BYTES: usize = 16;

/// The maximum number of cached schemas per binary, one for each environment.
const MAX_FILES_PER_BINARY: usize = 8;

/// A file containing a CRC-32 and a `Description`, in which each resource type is still encoded.
pub(crate) struct SchemaCache {
    path: PathBuf,
    /// The file name prefix shared by all entries for this binary.
    name_prefix: String,
}

impl SchemaCache {
    pub(crate) fn new(cache_dir: &Path, checksum: &str, environment: &EnvironmentKey) -> Self {
        let [name_prefix, name_suffix] =
            [checksum.as_bytes(), &environment.encode_variables(EnvironmentScope::NamesAndFlags)]
                .map(hash_name_part);
        Self { path: cache_dir.join(DIRECTORY).join(format!("{name_prefix}-{name_suffix}")), name_prefix }
    }

    /// Verifies the checksum of the whole file, because lazy decoding cannot recover from corruption.
    pub(crate) fn load_description(&self) -> Option<Description> {
        let mut content = Bytes::from(std::fs::read(&self.path).ok()?);
        let is_intact = content.try_get_u32_le().ok()? == crc32fast::hash(&content);
        is_intact.then(|| Description::decode(content).ok())?
    }

    pub(crate) fn store_description(&self, description: &Description) {
        let content = description.encode_to_vec();
        super::write_atomically(&self.path, &[&crc32fast::hash(&content).to_le_bytes(), &content]);
        self.remove_oldest_files();
    }

    fn remove_oldest_files(&self) {
        let entries =
            self.path.parent().and_then(|directory| directory.read_dir().ok()).into_iter().flatten();
        let mut files: Vec<_> = entries
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&self.name_prefix))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        files.sort();
        for (_, path) in files.iter().rev().skip(MAX_FILES_PER_BINARY) {
            std::fs::remove_file(path).ok();
        }
    }
}

/// Whether `cache_dir` has a schema of the package with `checksum`, which shows that the user has run it.
pub fn has_cached_schema(cache_dir: &Path, checksum: &str) -> bool {
    let name_prefix = hash_name_part(checksum.as_bytes());
    let mut entries = cache_dir.join(DIRECTORY).read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with(&name_prefix))
}

fn hash_name_part(bytes: &[u8]) -> String {
    super::format_file_name(digest(&SHA256, bytes).as_ref(), DIGEST_BYTES)
}
