//! The keys of one store or file.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use state::StoreError;

pub(super) struct Cipher {
    /// The secret from which the `contents` and `names` keys are derived.
    pub secret: Vec<u8>,
    contents: RandomizedNonceKey,
    names: hmac::Key,
}

impl Cipher {
    pub fn new(secret: Vec<u8>) -> Result<Self, StoreError> {
        let contents = RandomizedNonceKey::new(&AES_256_GCM, &derive_key(&secret, "contents"))
            .map_err(build_cipher_error)?;
        let names = hmac::Key::new(hmac::HMAC_SHA256, &derive_key(&secret, "names"));
        Ok(Cipher { secret, contents, names })
    }

    /// Encrypts `bytes` with `context` as associated data. Returns the ciphertext, the tag and a random nonce.
    pub fn encrypt_bytes(&self, context: &[u8], mut bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let nonce = self
            .contents
            .seal_in_place_append_tag(Aad::from(context), &mut bytes)
            .map_err(build_cipher_error)?;
        let nonce: &[u8; NONCE_LEN] = nonce.as_ref();
        bytes.extend(nonce);
        Ok(bytes)
    }

    /// Decrypts `bytes`. Returns `None` if authentication fails.
    pub fn decrypt_bytes(&self, context: &[u8], mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let (ciphertext, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let length = self.contents.open_in_place(nonce, Aad::from(context), ciphertext).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }

    /// Returns the HMAC of `name`, truncated to 128 bits, in hexadecimal.
    pub fn hash_name(&self, name: &str) -> String {
        hex::encode(&hmac::sign(&self.names, name.as_bytes()).as_ref()[..16])
    }
}

/// Derives a 32-byte key as HMAC-SHA256 of `purpose` under `key`.
pub(super) fn derive_key(key: &[u8], purpose: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), purpose.as_bytes()).as_ref().to_vec()
}

fn build_cipher_error(error: aws_lc_rs::error::Unspecified) -> StoreError {
    StoreError::unavailable("the cipher", error)
}
