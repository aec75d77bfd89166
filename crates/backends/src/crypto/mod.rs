//! Encryption of stores and files, with AES-256-GCM.
//!
//! A master key never encrypts data directly. Each store and each file has a random salt, from which HMAC-SHA256
//! derives its own keys.

mod cipher;
mod file;
mod keys;
mod store;
mod store_cipher;

pub(crate) use file::{decrypt_file, encrypt_file, is_encrypted_file};
pub(crate) use keys::{KeySource, Keys};
pub(crate) use store::{EncryptingCatalog, EncryptionPolicy, detect_encryption};
