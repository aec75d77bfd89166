//! Which keys may sign a provider's checksums.

use std::num::NonZero;

use pgp::composed::{KeyType, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey, SubkeyParamsBuilder};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{KeyFlags, Signature, SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, Password, SigningKey, Tag, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::{Project, Registry, assert_error_contains};

const CREATED_AT: u32 = 1_500_000_000;
const LIFETIME_SECONDS: u32 = 1_000;

/// Generates a key with one signing subkey.
fn generate_key() -> SignedSecretKey {
    let created_at = Timestamp::from_secs(CREATED_AT);
    let mut subkey = SubkeyParamsBuilder::default();
    subkey.key_type(KeyType::Ed25519Legacy).can_sign(true).created_at(created_at);
    let mut key = SecretKeyParamsBuilder::default();
    key.key_type(KeyType::Ed25519Legacy).can_certify(true).can_sign(true).created_at(created_at);
    key.primary_user_id("acme".into()).subkeys(vec![subkey.build().unwrap()]);
    key.build().unwrap().generate(&mut StdRng::seed_from_u64(1)).unwrap()
}

fn configure_signature(
    signer: &impl KeyDetails,
    signature_type: SignatureType,
    key_age_seconds: u32,
    mut subpackets: Vec<SubpacketData>,
) -> SignatureConfig {
    subpackets.push(SubpacketData::SignatureCreationTime(Timestamp::from_secs(CREATED_AT + key_age_seconds)));
    subpackets.push(SubpacketData::IssuerFingerprint(signer.fingerprint()));
    let mut config = SignatureConfig::v4(signature_type, signer.algorithm(), HashAlgorithm::Sha256);
    config.hashed_subpackets = subpackets.into_iter().map(|data| Subpacket::regular(data).unwrap()).collect();
    config
}

fn sign_subkey(
    key: &SignedSecretKey,
    signature_type: SignatureType,
    subpackets: Vec<SubpacketData>,
) -> Signature {
    let (primary_key, subkey) = (&key.primary_key, key.secret_subkeys[0].key.public_key());
    configure_signature(primary_key, signature_type, 0, subpackets)
        .sign_subkey_binding(primary_key, primary_key.public_key(), &Password::empty(), subkey)
        .unwrap()
}

fn build_expiry() -> SubpacketData {
    SubpacketData::KeyExpirationTime(ExpirationDuration::from_secs(NonZero::new(LIFETIME_SECONDS).unwrap()))
}

fn build_signing_flags() -> SubpacketData {
    let mut flags = KeyFlags::default();
    flags.set_sign(true);
    SubpacketData::KeyFlags(flags)
}

/// Installs a provider whose checksums `signer` signed, from a registry that lists `listed_key`.
fn install_signed_provider(
    listed_key: &SignedPublicKey,
    signer: &impl SigningKey,
    key_age_seconds: u32,
) -> Result<String, String> {
    let sign = |sums: &str| {
        let config = configure_signature(signer, SignatureType::Binary, key_age_seconds, Vec::new());
        let signature = config.sign(signer, &Password::empty(), sums.as_bytes()).unwrap();
        pgp::composed::DetachedSignature::new(signature).to_bytes().unwrap()
    };
    let armor = listed_key.to_armored_string(Default::default()).unwrap();
    let registry = Registry::start_server();
    Project::with_required_provider(
        &registry.publish_signed_provider("sample", &["1.0.0"], &armor, sign),
        "1.0.0",
    )
    .install_and_read_executable()
}

#[test]
fn rejects_revoked_subkey() {
    let key = generate_key();
    let (mut public_key, subkey) = (SignedPublicKey::from(key.clone()), &key.secret_subkeys[0].key);
    install_signed_provider(&public_key, subkey, 1).unwrap();

    public_key.public_subkeys[0].signatures.push(sign_subkey(
        &key,
        SignatureType::SubkeyRevocation,
        Vec::new(),
    ));
    assert_error_contains(install_signed_provider(&public_key, subkey, 1), "is revoked");
    install_signed_provider(&public_key, &key.primary_key, 1).unwrap();
}

#[test]
fn rejects_revoked_primary_key_and_its_subkeys() {
    let key = generate_key();
    let (mut public_key, primary_key) = (SignedPublicKey::from(key.clone()), &key.primary_key);
    let config = configure_signature(primary_key, SignatureType::KeyRevocation, 0, Vec::new());
    let revocation = config.sign_key(primary_key, &Password::empty(), primary_key.public_key());
    public_key.details.revocation_signatures.push(revocation.unwrap());
    assert_error_contains(install_signed_provider(&public_key, primary_key, 1), "is revoked");
    assert_error_contains(install_signed_provider(&public_key, &key.secret_subkeys[0].key, 1), "is revoked");
}

#[test]
fn rejects_subkey_that_is_not_bound_for_signing() {
    let key = generate_key();
    let mut public_key = SignedPublicKey::from(key.clone());
    // Neither binding has the subkey's own signature on the primary key.
    for subpackets in [Vec::new(), vec![build_signing_flags()]] {
        public_key.public_subkeys[0].signatures =
            vec![sign_subkey(&key, SignatureType::SubkeyBinding, subpackets)];
        assert_error_contains(
            install_signed_provider(&public_key, &key.secret_subkeys[0].key, 1),
            "is not bound",
        );
    }
}

#[test]
fn accepts_expired_subkey_only_for_earlier_signatures() {
    let key = generate_key();
    let (mut public_key, subkey) = (SignedPublicKey::from(key.clone()), &key.secret_subkeys[0].key);
    let embedded = public_key.public_subkeys[0].signatures[0].embedded_signature().unwrap().clone();
    let subpackets =
        vec![build_signing_flags(), build_expiry(), SubpacketData::EmbeddedSignature(embedded.into())];
    public_key.public_subkeys[0].signatures =
        vec![sign_subkey(&key, SignatureType::SubkeyBinding, subpackets)];
    install_signed_provider(&public_key, subkey, LIFETIME_SECONDS - 1).unwrap();
    assert_error_contains(install_signed_provider(&public_key, subkey, LIFETIME_SECONDS), "had expired");
}

#[test]
fn accepts_expired_primary_key_only_for_earlier_signatures() {
    let key = generate_key();
    let (mut public_key, primary_key) = (SignedPublicKey::from(key.clone()), &key.primary_key);
    let user = &mut public_key.details.users[0];
    let certification =
        configure_signature(primary_key, SignatureType::CertPositive, 0, vec![build_expiry()])
            .sign_certification(
                primary_key,
                primary_key.public_key(),
                &Password::empty(),
                Tag::UserId,
                &user.id,
            );
    user.signatures = vec![certification.unwrap()];
    install_signed_provider(&public_key, primary_key, LIFETIME_SECONDS - 1).unwrap();
    assert_error_contains(install_signed_provider(&public_key, primary_key, LIFETIME_SECONDS), "had expired");
}
