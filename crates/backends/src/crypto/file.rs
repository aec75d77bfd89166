//! Encrypted plans and recovery files: a header line with the key ID and salt, then one ciphertext.

use state::StoreError;

use super::Keys;
use super::keys::KeyLabel;
use crate::json;

const MAGIC: &str = "cairn encrypted ";
const PURPOSE: &str = "file";

pub(crate) fn is_encrypted_file(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

pub(crate) fn encrypt_file(keys: &Keys, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
    let name = "The file";
    let (label, cipher) = keys.create_cipher(PURPOSE, name)?;
    let header = format!("{MAGIC}{}\n", json::encode_json(name, &label)?).into_bytes();
    let ciphertext = cipher.encrypt_bytes(&header, bytes)?;
    Ok([header, ciphertext].concat())
}

pub(crate) fn decrypt_file(keys: &Keys, mut header: Vec<u8>, name: &str) -> Result<Vec<u8>, StoreError> {
    let altered = || StoreError::Refused(format!("{name} was altered or cut short after it was encrypted."));
    let ciphertext = header.split_off(header.iter().position(|byte| *byte == b'\n').ok_or_else(altered)? + 1);
    let label: KeyLabel = json::decode_json(
        name,
        "its first line",
        header.strip_prefix(MAGIC.as_bytes()).ok_or_else(altered)?,
    )?;
    keys.derive_cipher(&label, PURPOSE, name)?.decrypt_bytes(&header, ciphertext).ok_or_else(altered)
}
