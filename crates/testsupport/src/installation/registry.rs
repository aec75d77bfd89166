//! A registry of modules and providers, and a network mirror, on one [`Server`].

use std::ops::Deref;

use pgp::composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp::types::Password;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Map, Value, json};

use super::{Reply, Server, packing};

/// Its providers are `HOST/acme/NAME`, and its modules `HOST/acme/NAME/any`.
pub struct Registry(Server);

/// A key that signs checksums.
pub struct Publisher(SignedSecretKey);

/// A platform that tests never run on.
pub const OTHER_PLATFORM: &str = "windows_arm64";

impl Publisher {
    pub fn new(seed: u64) -> Self {
        let mut key = SecretKeyParamsBuilder::default();
        key.key_type(KeyType::Ed25519Legacy).can_certify(true).can_sign(true).primary_user_id("acme".into());
        Self(key.build().unwrap().generate(&mut StdRng::seed_from_u64(seed)).unwrap())
    }

    fn export_public_key(&self) -> String {
        SignedPublicKey::from(self.0.clone()).to_armored_string(Default::default()).unwrap()
    }

    pub fn sign_text(&self, text: &str) -> Vec<u8> {
        let (rng, key) = (&mut StdRng::seed_from_u64(0), &self.0.primary_key);
        let signature = DetachedSignature::sign_binary_data(
            rng,
            key,
            &Password::empty(),
            HashAlgorithm::Sha256,
            text.as_bytes(),
        );
        signature.unwrap().to_bytes().unwrap()
    }
}

/// One provider's release for one platform. Its executable is text that identifies the release.
pub struct Release {
    pub platform: String,
    pub file_name: String,
    pub program: String,
    pub archive: Vec<u8>,
}

impl Release {
    /// Returns the releases for the current platform and for [`OTHER_PLATFORM`].
    pub fn build_for_both_platforms(name: &str, version: &str) -> [Self; 2] {
        [install::get_current_platform(), OTHER_PLATFORM.into()]
            .map(|platform| Self::new(name, version, platform, ""))
    }

    pub fn new(name: &str, version: &str, platform: String, build: &str) -> Self {
        let program = format!("{name} {version} {platform}{build}");
        let archive = packing::build_zip(&[
            (&format!("terraform-provider-{name}_v{version}"), &program),
            ("LICENSE", ""),
        ]);
        Self {
            file_name: format!("terraform-provider-{name}_{version}_{platform}.zip"),
            platform,
            program,
            archive,
        }
    }

    pub fn format_url_path(&self) -> String {
        format!("/files/{}", self.file_name)
    }

    pub fn compute_zh(&self) -> String {
        format!("zh:{}", packing::compute_sha256(&self.archive))
    }
}

impl Registry {
    pub fn start_server() -> Self {
        let server = Server::start_listener();
        let services =
            json!({"modules.v1": "/v1/modules/", "providers.v1": server.format_url("/v1/providers/")});
        server.serve_path("/.well-known/terraform.json", Reply::json(services));
        Self(server)
    }

    /// Publishes a module's versions, each with its download location, and returns the module's source.
    pub fn publish_module(&self, name: &str, versions: &[(&str, &str)]) -> String {
        let listing: Vec<_> = versions.iter().map(|(version, _)| json!({"version": version})).collect();
        let base = format!("/v1/modules/acme/{name}/any");
        self.serve_path(
            &format!("{base}/versions"),
            Reply::json(json!({"modules": [{"versions": listing}]})),
        );
        for (version, source) in versions {
            self.serve_path(
                &format!("{base}/{version}/download"),
                Reply::status(204).with_header("X-Terraform-Get", source),
            );
        }
        format!("{}/acme/{name}/any", self.host)
    }

    /// Publishes a provider's versions, signed, and returns its source.
    pub fn publish_provider(&self, name: &str, versions: &[&str]) -> String {
        let publisher = Publisher::new(1);
        self.publish_signed_provider(name, versions, &publisher.export_public_key(), |sums| {
            publisher.sign_text(sums)
        })
    }

    pub fn publish_signed_provider(
        &self,
        name: &str,
        versions: &[&str],
        key: &str,
        sign: impl Fn(&str) -> Vec<u8>,
    ) -> String {
        let base = format!("/v1/providers/acme/{name}");
        let mut listing = Vec::new();
        for version in versions {
            let releases = Release::build_for_both_platforms(name, version);
            let format_line = |release: &Release| {
                format!("{}  {}\n", packing::compute_sha256(&release.archive), release.file_name)
            };
            let sums: String = releases.iter().map(format_line).collect();
            let sums_path = format!("/files/{name}_{version}_SHA256SUMS");
            let signature_url = self.serve_path(&format!("{sums_path}.sig"), Reply::ok(sign(&sums)));
            let sums_url = self.serve_path(&sums_path, Reply::ok(sums));
            let mut platforms = Vec::new();
            for release in releases {
                let (os, arch) = release.platform.split_once('_').unwrap();
                platforms.push(json!({"os": os, "arch": arch}));
                let details = json!({
                    "protocols": ["5.0"], "os": os, "arch": arch,
                    "filename": release.file_name,
                    "shasum": packing::compute_sha256(&release.archive),
                    "download_url": self.serve_path(&release.format_url_path(), Reply::ok(release.archive.clone())),
                    "shasums_url": sums_url,
                    "shasums_signature_url": signature_url,
                    "signing_keys": {"gpg_public_keys": [{"ascii_armor": key}]},
                });
                self.serve_path(&format!("{base}/{version}/download/{os}/{arch}"), Reply::json(details));
            }
            listing.push(json!({"version": version, "protocols": ["5.0"], "platforms": platforms}));
        }
        self.serve_path(&format!("{base}/versions"), Reply::json(json!({"versions": listing})));
        format!("{}/acme/{name}", self.host)
    }

    /// Publishes one release of `source` in the network mirror, and returns a CLI configuration that uses it.
    pub fn publish_in_mirror(
        &self,
        source: &str,
        version: &str,
        release: &Release,
        hashes: &[&str],
    ) -> String {
        let base = format!("/mirror/{source}");
        self.serve_path(&format!("{base}/index.json"), Reply::json(json!({"versions": {version: {}}})));
        let listing = json!({"url": release.file_name, "hashes": hashes});
        let archives = Value::Object(Map::from_iter([(release.platform.clone(), listing)]));
        self.serve_path(&format!("{base}/{version}.json"), Reply::json(json!({"archives": archives})));
        self.serve_path(&format!("{base}/{}", release.file_name), Reply::ok(release.archive.clone()));
        format!(
            "provider_installation {{\n  network_mirror {{\n    url = {:?}\n  }}\n}}\n",
            self.format_url("/mirror/")
        )
    }
}

impl Deref for Registry {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}
