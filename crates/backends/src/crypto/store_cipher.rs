//! Encryption of one store's records, and the `seal` record that authenticates them.
//!
//! A record's key is hashed except for its kind, since an instance key in an address may be a secret. The `seal`
//! record contains the encrypted checksum of the plaintext records, so a deleted or replayed record is detected
//! like a modified one.

use std::collections::BTreeMap;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use state::StoreError;
use state::backend::{Contents, Head, Record};

use super::Keys;
use super::cipher::Cipher;
use super::keys::KeyLabel;
use crate::json;

/// Part of the stored format: the header record's key, and the prefix of its associated data.
const HEADER_KEY: &str = "seal";

/// Encrypts and decrypts one store's records between two key rotations.
pub(super) struct StoreCipher {
    pub label: KeyLabel,
    cipher: Cipher,
    /// The derived secrets of previous keys by salt, so that history stays readable without those keys.
    previous_secrets: Secrets,
    location: String,
}

pub(super) type Secrets = BTreeMap<String, String>;

/// The body of the `seal` record.
#[derive(Serialize, Deserialize)]
struct HeaderRecord {
    label: KeyLabel,
    #[serde(rename = "sealed")]
    ciphertext: String,
}

#[derive(Serialize, Deserialize)]
struct AuthenticatedHeader {
    digest: u64,
    #[serde(rename = "earlier")]
    previous_secrets: Secrets,
}

pub(super) fn has_encryption_header(contents: &Contents) -> bool {
    contents.records.iter().any(|(key, _)| key == HEADER_KEY)
}

impl StoreCipher {
    /// Creates a cipher for the store `name` from the primary key.
    pub fn new(
        keys: &Keys,
        name: &str,
        location: String,
        previous_secrets: Secrets,
    ) -> Result<Self, StoreError> {
        let (label, cipher) = keys.create_cipher(&format_key_purpose(name), &location)?;
        Ok(StoreCipher { label, cipher, previous_secrets, location })
    }

    /// Authenticates the `seal` record in `stored`. Returns the cipher and the head with its decrypted digest.
    /// `known_secrets` are tried before `keys`.
    pub fn from_stored(
        stored: &Contents,
        keys: &Keys,
        known_secrets: &Secrets,
        name: &str,
        location: String,
    ) -> Result<(Self, Head), StoreError> {
        let body = stored.records.iter().find(|(key, _)| key == HEADER_KEY).map_or("", |(_, body)| body);
        let HeaderRecord { label, ciphertext } = json::decode_json(&location, "its seal", body.as_bytes())?;
        let cipher = match known_secrets.get(&label.salt).and_then(|secret| hex::decode(secret).ok()) {
            Some(secret) => Cipher::new(secret)?,
            None => keys.derive_cipher(&label, &format_key_purpose(name), &location)?,
        };
        let store_cipher = StoreCipher { label, cipher, previous_secrets: Secrets::new(), location };
        let text = store_cipher.decrypt_text(&format_associated_data(&stored.head), &ciphertext)?;
        let AuthenticatedHeader { digest, previous_secrets } =
            json::decode_json(&store_cipher.location, "its seal", text.as_bytes())?;
        Ok((StoreCipher { previous_secrets, ..store_cipher }, Head { digest, ..stored.head.clone() }))
    }

    /// Returns this cipher's secret and all previous ones, by salt.
    pub fn collect_secrets(&self) -> Secrets {
        let current = (self.label.salt.clone(), hex::encode(&self.cipher.secret));
        self.previous_secrets.clone().into_iter().chain([current]).collect()
    }

    pub fn decrypt_records(&self, stored: &[(String, String)]) -> Result<Vec<(String, String)>, StoreError> {
        let record = |(name, ciphertext): &(String, String)| {
            let text = self.decrypt_text(name, ciphertext)?;
            let (key, body) = text.split_once('\0').ok_or_else(|| self.build_integrity_error())?;
            Ok((key.to_owned(), body.to_owned()))
        };
        stored.iter().filter(|(name, _)| name != HEADER_KEY).map(record).collect()
    }

    /// Encrypts a commit and appends the updated `seal` record.
    pub fn encrypt_commit(&self, head: &Head, records: &[Record]) -> Result<(Head, Vec<Record>), StoreError> {
        let mut stored = Vec::with_capacity(records.len() + 1);
        for (key, body) in records {
            let name = self.hash_record_key(key);
            let ciphertext =
                body.as_ref().map(|body| self.encrypt_text(&name, format!("{key}\0{body}"))).transpose()?;
            stored.push((name, ciphertext));
        }
        let header = json::encode_json(
            &self.location,
            &AuthenticatedHeader { digest: head.digest, previous_secrets: self.previous_secrets.clone() },
        )?;
        let header_record = HeaderRecord {
            label: self.label.clone(),
            ciphertext: self.encrypt_text(&format_associated_data(head), header)?,
        };
        stored.push((HEADER_KEY.into(), Some(json::encode_json(&self.location, &header_record)?)));
        Ok((Head { digest: 0, ..head.clone() }, stored))
    }

    pub fn hash_record_key(&self, key: &str) -> String {
        format!("{} {}", key.split_once(' ').map_or(key, |(kind, _)| kind), self.cipher.hash_name(key))
    }

    fn encrypt_text(&self, context: &str, text: String) -> Result<String, StoreError> {
        Ok(BASE64_STANDARD.encode(self.cipher.encrypt_bytes(context.as_bytes(), text.into_bytes())?))
    }

    fn decrypt_text(&self, context: &str, ciphertext: &str) -> Result<String, StoreError> {
        let bytes = BASE64_STANDARD
            .decode(ciphertext)
            .ok()
            .and_then(|bytes| self.cipher.decrypt_bytes(context.as_bytes(), bytes));
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| self.build_integrity_error())
    }

    fn build_integrity_error(&self) -> StoreError {
        StoreError::damaged(
            &self.location,
            "the key is right, but its bytes were altered after they were encrypted",
        )
    }
}

/// Includes `name`, so that one deployment's store cannot be substituted for another's.
fn format_key_purpose(name: &str) -> String {
    format!("store {name}")
}

fn format_associated_data(head: &Head) -> String {
    format!("{HEADER_KEY} {} {} {}", head.lineage, head.serial, head.release)
}
