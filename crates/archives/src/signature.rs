//! Verifies a publisher's OpenPGP signature.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp};

/// The reason that a signature is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum SignatureError {
    #[error("it is not an OpenPGP signature")]
    Malformed,
    #[error("none of the keys that the registry lists made it")]
    UnknownKey,
    #[error("the key that made it is revoked")]
    Revoked,
    #[error("the key that made it had expired by then")]
    Expired,
    #[error("the subkey that made it is not bound to its primary key for signing")]
    Unbound,
}

/// Checks that one of the armored `keys`, or a subkey bound to it, signed `content`.
///
/// Expiry is evaluated at the signature's creation time, so that old releases remain installable, as in Terraform.
pub fn verify_signature(content: &[u8], signature: &[u8], keys: &[&str]) -> Result<(), SignatureError> {
    let (DetachedSignature { signature }, _) =
        DetachedSignature::from_reader_single(signature).map_err(|_| SignatureError::Malformed)?;
    let keyrings = keys.iter().filter_map(|armor| SignedPublicKey::from_string_many(armor).ok());
    let results: Vec<_> = keyrings
        .flat_map(|(keys, _)| keys.map_while(Result::ok))
        .filter_map(|key| check_signer(&key, &signature, content))
        .collect();
    // A registry may list several exports of one key. A revocation in any of them applies.
    let overriding =
        [Err(SignatureError::Revoked), Ok(())].into_iter().find(|result| results.contains(result));
    overriding.or(results.first().copied()).unwrap_or(Err(SignatureError::UnknownKey))
}

/// Returns `None` unless `key` or one of its subkeys made `signature`.
fn check_signer(
    key: &SignedPublicKey,
    signature: &Signature,
    content: &[u8],
) -> Option<Result<(), SignatureError>> {
    let signed_at = signature.created().unwrap_or_else(Timestamp::now);
    if signature.verify(key, content).is_ok() {
        return Some(check_primary_key(key, signed_at));
    }
    let subkey = key.public_subkeys.iter().find(|subkey| signature.verify(*subkey, content).is_ok())?;
    Some(check_primary_key(key, signed_at).and_then(|()| check_subkey(key, subkey, signed_at)))
}

fn check_primary_key(key: &SignedPublicKey, signed_at: Timestamp) -> Result<(), SignatureError> {
    let (primary_key, details) = (&key.primary_key, &key.details);
    if !details.revocation_signatures.is_empty() {
        return Err(SignatureError::Revoked);
    }
    let certifications = details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.typ() != Some(SignatureType::CertRevocation)
                && signature.verify_certification(primary_key, Tag::UserId, &user.id).is_ok()
        })
    });
    let direct_signatures =
        details.direct_signatures.iter().filter(|signature| signature.verify_key(primary_key).is_ok());
    find_newest_signature(certifications.chain(direct_signatures))
        .map_or(Ok(()), |self_signature| check_expiry(primary_key, self_signature, signed_at))
}

fn check_subkey(
    key: &SignedPublicKey,
    subkey: &SignedPublicSubKey,
    signed_at: Timestamp,
) -> Result<(), SignatureError> {
    let has_type = |signature: &Signature, expected| signature.typ() == Some(expected);
    if subkey.signatures.iter().any(|signature| has_type(signature, SignatureType::SubkeyRevocation)) {
        return Err(SignatureError::Revoked);
    }
    let bindings = subkey.signatures.iter().filter(|signature| {
        has_type(signature, SignatureType::SubkeyBinding)
            && signature.verify_subkey_binding(&key.primary_key, &subkey.key).is_ok()
    });
    let allows_signing = |binding: &&Signature| {
        let is_valid =
            |embedded: &Signature| embedded.verify_primary_key_binding(&subkey.key, &key.primary_key).is_ok();
        binding.key_flags().sign() && binding.embedded_signature().is_some_and(is_valid)
    };
    let binding = find_newest_signature(bindings).filter(allows_signing).ok_or(SignatureError::Unbound)?;
    check_expiry(&subkey.key, binding, signed_at)
}

fn find_newest_signature<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

fn check_expiry(
    key: &impl KeyDetails,
    self_signature: &Signature,
    signed_at: Timestamp,
) -> Result<(), SignatureError> {
    let lifetime_seconds = self_signature.key_expiration_time().and_then(|duration| duration.as_secs());
    let age_seconds = signed_at.as_secs().saturating_sub(key.created_at().as_secs());
    if lifetime_seconds.is_some_and(|lifetime| age_seconds >= lifetime) {
        Err(SignatureError::Expired)
    } else {
        Ok(())
    }
}
