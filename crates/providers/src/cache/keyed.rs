//! Digests of secrets.

use std::path::PathBuf;
use std::sync::OnceLock;

use aws_lc_rs::hmac;

const KEY_BYTES: usize = 32;

/// An HMAC with a random key stored in one file, so that a digest alone does not allow guessing its input.
pub struct KeyedHash {
    key_file: PathBuf,
    key: OnceLock<Option<hmac::Key>>,
}

impl KeyedHash {
    /// `key_file` is read, or created, on first use.
    pub fn new(key_file: PathBuf) -> Self {
        Self { key_file, key: OnceLock::new() }
    }

    /// Returns the digest of the concatenated `parts`, or `None` if no key can be generated.
    pub fn compute_digest(&self, parts: &[&[u8]]) -> Option<Vec<u8>> {
        let mut hash = hmac::Context::with_key(self.key.get_or_init(|| self.load_key()).as_ref()?);
        parts.iter().for_each(|part| hash.update(part));
        Some(hash.sign().as_ref().to_vec())
    }

    /// If concurrent runs both create the key, only the cache entries under the overwritten key are lost.
    fn load_key(&self) -> Option<hmac::Key> {
        let mut key = std::fs::read(&self.key_file).unwrap_or_default();
        if key.len() != KEY_BYTES {
            key = vec![0; KEY_BYTES];
            getrandom::fill(&mut key).ok()?;
            super::write_atomically(&self.key_file, &[&key]);
        }
        Some(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }
}
