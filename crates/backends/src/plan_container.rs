//! Recognizes a saved plan without decoding it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use state::Plan;

use crate::{crypto, plan_archive};

/// Precedes a plan that a module's own encryption has encoded. Every plan file starts with `cairn `.
pub(crate) const ENCODED_PLAN_PREFIX: &[u8] = b"cairn encoded plan\n";
const MAX_PREFIX_BYTES: u64 = 32;

/// The outermost format of a plan file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanContainer {
    /// Cairn's format, unencrypted.
    Plaintext,
    /// Encrypted with the key of Cairn's own store.
    Encrypted,
    /// Encoded by the root module's `encryption` block.
    Encoded,
    /// A zip archive, of Cairn or of Terraform.
    Archive,
}

impl PlanContainer {
    /// Returns `None` unless `path` is a regular file that contains a plan.
    pub fn detect_format(path: &Path) -> io::Result<Option<Self>> {
        // Reading a pipe would consume it.
        if !path.is_file() {
            return Ok(None);
        }
        let mut prefix = Vec::new();
        File::open(path)?.take(MAX_PREFIX_BYTES).read_to_end(&mut prefix)?;
        Ok(if prefix.starts_with(Plan::MAGIC) {
            Some(Self::Plaintext)
        } else if crypto::is_encrypted_file(&prefix) {
            Some(Self::Encrypted)
        } else if prefix.starts_with(ENCODED_PLAN_PREFIX) {
            Some(Self::Encoded)
        } else {
            plan_archive::open_archive(path).map(|_| Self::Archive)
        })
    }
}
