//! Hashes, identifiers and decryption.

use md5::Md5;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{Pkcs1v15Encrypt, PrivateKey};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encoding::{decode_base64_bytes, encode_base64_bytes};
use super::error::CallResult;
use super::files::hash_file;
use super::table::{Arg, Call, Effect, FunctionTable};

const DEFAULT_BCRYPT_COST: i64 = 10;

pub(super) fn register_functions(table: &mut FunctionTable) {
    let hex: fn(&[u8]) -> String = |bytes| hex::encode(bytes);
    add_hash::<Md5>(table, "md5", "filemd5", hex);
    add_hash::<Sha1>(table, "sha1", "filesha1", hex);
    add_hash::<Sha256>(table, "sha256", "filesha256", hex);
    add_hash::<Sha512>(table, "sha512", "filesha512", hex);
    add_hash::<Sha256>(table, "base64sha256", "filebase64sha256", encode_base64_bytes);
    add_hash::<Sha512>(table, "base64sha512", "filebase64sha512", encode_base64_bytes);
    table.add_function("bcrypt", hash_bcrypt).defer_until_apply();
    table.add_function("rsadecrypt", decrypt_rsa);
    table.add_function("uuid", || Uuid::new_v4().to_string()).defer_until_apply();
    table.add_function("uuidv5", generate_uuid_v5);
}

/// Registers hash `D` as `string_function` for strings and as `file_function` for files.
fn add_hash<D: Digest>(
    table: &mut FunctionTable,
    string_function: &'static str,
    file_function: &'static str,
    encode_digest: fn(&[u8]) -> String,
) {
    table.add_function(string_function, move |text: &str| encode_digest(&D::digest(text)));
    let body =
        move |path: Arg<&str>, call: Call| hash_file::<D>(path, call).map(|digest| encode_digest(&digest));
    table.add_function(file_function, body).with_effect(Effect::ReadsFiles);
}

/// A cost below bcrypt's minimum of 4 selects `DEFAULT_BCRYPT_COST`.
fn hash_bcrypt(password: Arg<&str>, costs: Vec<Arg<i64>>) -> CallResult<String> {
    let cost = match costs[..] {
        [] => DEFAULT_BCRYPT_COST,
        [cost] if *cost < 4 => DEFAULT_BCRYPT_COST,
        [cost] if *cost <= 31 => *cost,
        [cost] => return Err(cost.build_error("the cost must be at most 31")),
        [_, extra, ..] => return Err(extra.build_error("bcrypt takes at most 2 arguments")),
    };
    if password.len() > 72 {
        return Err(password.build_error("the text must be at most 72 bytes long"));
    }
    let hash = bcrypt::hash_with_result(*password, cost as u32);
    Ok(hash
        .map_err(|error| password.build_error("hashing failed").with_detail(error))?
        .format_for_version(bcrypt::Version::TwoA))
}

/// Decrypts with PKCS #1 v1.5 padding. The key is PEM: PKCS #1, PKCS #8 or OpenSSH.
fn decrypt_rsa(ciphertext: Arg<&str>, key: Arg<&str>) -> CallResult<String> {
    let encrypted = decode_base64_bytes(ciphertext)?;
    let key = parse_private_key(&key)
        .ok_or_else(|| key.build_error("this is not an unencrypted RSA private key in PEM format"))?;
    let plaintext = key
        .decrypt(Pkcs1v15Encrypt, &encrypted)
        .map_err(|_| ciphertext.build_error("the key does not decrypt this"))?;
    String::from_utf8(plaintext).map_err(|_| ciphertext.build_error("the decrypted bytes are not UTF-8"))
}

fn parse_private_key(text: &str) -> Option<PrivateKey> {
    let block = pem::parse(text).ok()?;
    match block.tag() {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(block.contents()).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(block.contents()).ok(),
        "OPENSSH PRIVATE KEY" => {
            ssh_key::PrivateKey::from_bytes(block.contents()).ok()?.key_data().rsa()?.try_into().ok()
        }
        _ => None,
    }
}

fn generate_uuid_v5(namespace: Arg<&str>, name: &str) -> CallResult<String> {
    let namespace = match *namespace {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        text => Uuid::try_parse(&text.to_ascii_lowercase())
            .map_err(|_| namespace.build_error("the namespace must be dns, url, oid, x500 or a UUID"))?,
    };
    Ok(Uuid::new_v5(&namespace, name.as_bytes()).to_string())
}
