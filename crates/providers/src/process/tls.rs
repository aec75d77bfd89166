//! Mutual TLS in which each side trusts only the certificate that the other sent at launch.
//!
//! `SystemRandom` and `X25519` replace the rustls defaults so that randomness comes from the operating system:
//! aws-lc's generator gathers CPU jitter entropy on first use, which would delay every command, and disabling that
//! needs a build variable that every embedder would have to set. The key is Ed25519 because it signs without
//! randomness.

use std::sync::Arc;

use aws_lc_rs::agreement::{self, PrivateKey, PublicKey, UnparsedPublicKey};
use aws_lc_rs::signature::Ed25519KeyPair;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    self, ActiveKeyExchange, CryptoProvider, GetRandomFailed, SecureRandom, SharedSecret, SupportedKxGroup,
    WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, NamedGroup, PeerMisbehaved, SignatureScheme,
};

/// A self-signed certificate for `localhost` and its key.
pub struct Identity {
    certificate: rcgen::Certificate,
    key: rcgen::KeyPair,
}

impl Identity {
    /// Generates a new key and certificate.
    pub fn generate() -> Result<Self, Error> {
        let key = Ed25519KeyPair::from_seed_unchecked(&generate_key()?).map_err(to_tls_error)?;
        let key = rcgen::KeyPair::try_from(key.to_pkcs8v1().map_err(to_tls_error)?.as_ref())
            .map_err(to_tls_error)?;
        let mut params = rcgen::CertificateParams::new(["localhost".to_owned()]).map_err(to_tls_error)?;
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.extended_key_usages =
            vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth, rcgen::ExtendedKeyUsagePurpose::ServerAuth];
        Ok(Self { certificate: params.self_signed(&key).map_err(to_tls_error)?, key })
    }

    /// The certificate in DER.
    pub fn certificate(&self) -> &CertificateDer<'static> {
        self.certificate.der()
    }

    /// The key in DER.
    pub fn to_private_key_der(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::Pkcs8(self.key.serialize_der().into())
    }

    /// The certificate as a plugin expects it in its environment.
    pub fn to_pem(&self) -> String {
        self.certificate.pem()
    }

    /// Builds a client configuration that trusts only the certificate `server`.
    pub fn build_client_config(&self, server: CertificateDer<'static>) -> Result<ClientConfig, Error> {
        let mut config = ClientConfig::builder_with_provider(build_crypto_provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(PinnedCertificateVerifier::new(server)))
            .with_client_auth_cert(vec![self.certificate().clone()], self.to_private_key_der())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

fn to_tls_error(error: impl std::fmt::Display) -> Error {
    Error::General(error.to_string())
}

/// Returns the aws-lc crypto provider, which supports the P-521 signatures of plugins, with the system's random
/// generator.
pub fn build_crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        secure_random: &SystemRandom,
        kx_groups: vec![&X25519, crypto::aws_lc_rs::kx_group::SECP256R1],
        ..crypto::aws_lc_rs::default_provider()
    })
}

/// Trusts exactly one certificate. The default verifier rejects a provider's certificate, which has the CA flag
/// set.
#[derive(Debug)]
pub struct PinnedCertificateVerifier {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl PinnedCertificateVerifier {
    /// Trusts the peer that proves it holds the key of `certificate`.
    pub fn new(certificate: CertificateDer<'static>) -> Self {
        Self { certificate, algorithms: build_crypto_provider().signature_verification_algorithms }
    }

    /// Fails unless `presented` is the trusted certificate.
    pub fn check_certificate(&self, presented: &CertificateDer<'_>) -> Result<(), Error> {
        if *presented == self.certificate { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

impl ServerCertVerifier for PinnedCertificateVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_certificate(presented).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[derive(Debug)]
struct SystemRandom;

impl SecureRandom for SystemRandom {
    fn fill(&self, buffer: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(buffer).map_err(|_| GetRandomFailed)
    }
}

fn generate_key() -> Result<[u8; 32], GetRandomFailed> {
    let mut key = [0; 32];
    SystemRandom.fill(&mut key)?;
    Ok(key)
}

#[derive(Debug)]
struct X25519;

impl SupportedKxGroup for X25519 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private =
            PrivateKey::from_private_key(&agreement::X25519, &generate_key()?).map_err(to_tls_error)?;
        Ok(Box::new(X25519KeyExchange {
            public: private.compute_public_key().map_err(to_tls_error)?,
            private,
        }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}

struct X25519KeyExchange {
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for X25519KeyExchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = UnparsedPublicKey::new(&agreement::X25519, peer);
        agreement::agree(&self.private, peer, PeerMisbehaved::InvalidKeyShare.into(), |secret| {
            Ok(secret.into())
        })
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519
    }
}
