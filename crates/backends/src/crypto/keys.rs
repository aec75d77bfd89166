//! The user's master keys, loaded lazily.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use base64::prelude::*;
use config::environment::build_command;
use lang::Str;
use serde::{Deserialize, Serialize};
use state::StoreError;

use super::cipher::{Cipher, derive_key};
use crate::{Environment, KEY_VARIABLE};

const MIN_KEY_BYTES: usize = 32;

/// The key sources in priority order. The first key is the primary, which encrypts new data; any key can decrypt.
#[derive(Clone, Default)]
pub(crate) struct Keys(Vec<KeySource>);

type LoadResult = Result<Vec<Key>, StoreError>;

/// A source of keys that is evaluated at most once.
#[derive(Clone)]
pub(crate) struct KeySource(Arc<LazyLock<LoadResult, Box<dyn FnOnce() -> LoadResult + Send>>>);

struct Key {
    id: String,
    bytes: Vec<u8>,
}

/// The plaintext parameters stored with a ciphertext, from which its cipher is derived.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KeyLabel {
    /// The key ID, which distinguishes a wrong key from a modified ciphertext.
    key: String,
    pub salt: String,
}

impl Keys {
    pub fn with_source(mut self, source: Option<KeySource>) -> Self {
        self.0.extend(source);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Derives a cipher from the primary key and a new random salt.
    pub(super) fn create_cipher(
        &self,
        purpose: &str,
        location: &str,
    ) -> Result<(KeyLabel, Cipher), StoreError> {
        let label = KeyLabel {
            key: self.get_primary_key(location)?.id.clone(),
            salt: uuid::Uuid::new_v4().simple().to_string(),
        };
        let cipher = self.derive_cipher(&label, purpose, location)?;
        Ok((label, cipher))
    }

    /// Derives the cipher for the key ID and salt in `label`.
    pub(super) fn derive_cipher(
        &self,
        label: &KeyLabel,
        purpose: &str,
        location: &str,
    ) -> Result<Cipher, StoreError> {
        let mut available_ids = Vec::new();
        for source in &self.0 {
            for key in source.load_keys()? {
                if key.id == label.key {
                    return Cipher::new(derive_key(&key.bytes, &format!("{purpose}\n{}", label.salt)));
                }
                available_ids.push(key.id.as_str());
            }
        }
        let problem = match available_ids.as_slice() {
            [] => format!("no key is set. Put it in {KEY_VARIABLE}, or set key_command in cairn.hcl"),
            ids => format!(
                "the key given is wrong (id {}). Several keys may be given, with spaces between",
                ids.join(", ")
            ),
        };
        Err(StoreError::Refused(format!(
            "{location} is encrypted with the key whose id is {:?}, but {problem}.",
            label.key
        )))
    }

    pub(super) fn is_primary(&self, label: &KeyLabel, location: &str) -> Result<bool, StoreError> {
        Ok(self.get_primary_key(location)?.id == label.key)
    }

    /// Fails unless there is a key to encrypt with.
    pub(super) fn require_primary_key(&self, location: &str) -> Result<(), StoreError> {
        self.get_primary_key(location).map(drop)
    }

    fn get_primary_key(&self, location: &str) -> Result<&Key, StoreError> {
        let keys = self.0.first().map(KeySource::load_keys).transpose()?;
        keys.and_then(<[Key]>::first).ok_or_else(|| {
            StoreError::Refused(format!(
                "{location} must be encrypted, but no key is set. Put the key in {KEY_VARIABLE}, or set key_command in \
                 the state block of cairn.hcl. A store that has state needs the key that it was encrypted with. A \
                 new store takes any {MIN_KEY_BYTES} random bytes in base64, or encrypt = false in that block."
            ))
        })
    }
}

impl KeySource {
    pub fn from_text(text: &str) -> Self {
        let text = text.to_owned();
        Self(Arc::new(LazyLock::new(Box::new(move || parse_keys(&text, KEY_VARIABLE)))))
    }

    /// A source that fails with `error` if the sources before it lack the key.
    pub fn from_error(error: StoreError) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(move || Err(error)))))
    }

    /// A source that runs `words` in `dir` and parses its standard output. Standard error is inherited, for
    /// prompts.
    pub fn from_command(words: &[Str], dir: &Path, environment: &Environment) -> Self {
        let program = words.first().map_or("", |program| &**program).to_owned();
        let mut command = build_command(
            if program.contains('/') { dir.join(&program) } else { (&program).into() },
            environment,
        );
        command.args(words.iter().skip(1).map(|word| &**word)).current_dir(dir);
        Self(Arc::new(LazyLock::new(Box::new(move || {
            let name = format!("The key_command {program:?}");
            let failed = |reason: String| StoreError::Refused(format!("{name} {reason}."));
            let output = command
                .stderr(Stdio::inherit())
                .output()
                .map_err(|error| failed(format!("cannot be run: {error}")))?;
            if !output.status.success() {
                return Err(failed(format!("failed ({})", output.status)));
            }
            let keys = parse_keys(&String::from_utf8_lossy(&output.stdout), &name)?;
            if keys.is_empty() { Err(failed("printed no key".into())) } else { Ok(keys) }
        }))))
    }

    fn load_keys(&self) -> Result<&[Key], StoreError> {
        LazyLock::force(&self.0).as_deref().map_err(Clone::clone)
    }
}

/// Parses whitespace-separated base64 keys. Passphrases are rejected because they allow offline brute-force
/// attacks.
fn parse_keys(text: &str, source: &str) -> LoadResult {
    text.split_whitespace().for_each(lang::secrets::register_credential);
    let key = |word: &str| match BASE64_STANDARD.decode(word) {
        Ok(bytes) if bytes.len() >= MIN_KEY_BYTES => {
            Ok(Key { id: hex::encode(&derive_key(&bytes, "id")[..4]), bytes })
        }
        _ => Err(StoreError::Refused(format!(
            "{source} gives an invalid key. A key is at least {MIN_KEY_BYTES} random bytes in base64."
        ))),
    };
    text.trim_start_matches('\u{feff}').split_whitespace().map(key).collect()
}
