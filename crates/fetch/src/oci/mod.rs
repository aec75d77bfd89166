//! A client of the OCI Distribution protocol, for module packages and provider mirrors.

mod authentication;
mod credentials;

use std::path::Path;

use archives::Format;
use config::{OciArtifact, OciRepository, is_oci_digest};
use reqwest::StatusCode;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use crate::context::Context;
use crate::error::Error;
use crate::net::{self, Authorization, Document, RequestOptions};

const MANIFEST_MEDIA_TYPES: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";
const MODULE_TYPE: &str = "application/vnd.opentofu.modulepkg";

/// The maximum number of pages in a list of tags.
const MAX_PAGES: usize = 1000;

/// Reads one repository, and authenticates when the registry requests it.
pub(crate) struct RepositoryClient<'a> {
    context: &'a Context,
    repository: OciRepository,
    authorization: Option<Authorization>,
}

/// An image manifest or an index, whose digest has been verified if it was requested by digest.
pub(crate) struct Manifest {
    document: Document,
    digest: String,
    content: ManifestContent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManifestContent {
    artifact_type: Option<String>,
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: Option<String>,
    digest: String,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct TagList {
    tags: Option<Vec<String>>,
}

/// The request for a blob, and its expected checksum in hexadecimal.
pub(crate) struct Blob {
    pub url: Url,
    pub request: RequestOptions,
    pub sha256: String,
}

/// Unpacks the module package `artifact`, or the manifest `pin` of its repository, into `destination`. Returns the
/// manifest's digest.
pub(crate) fn download_module(
    context: &Context,
    artifact: &OciArtifact,
    pin: Option<&str>,
    destination: &Path,
) -> Result<String, Error> {
    let mut client = RepositoryClient::new(context, artifact.repository.clone());
    let manifest = client.fetch_manifest(pin.unwrap_or(&artifact.reference), MODULE_TYPE)?;
    let blob = client.locate_archive(&manifest)?;
    let directory = destination.parent().unwrap_or(destination);
    let download =
        context.http.download_with_options(&blob.url, &blob.request, &artifact.to_string(), directory)?;
    if download.sha256 != blob.sha256 {
        return Err(Error::Checksum(net::redact_url(&blob.url)));
    }
    archives::unpack_archive(Format::Zip, download.file, destination).map_err(Error::Archive)?;
    Ok(manifest.digest)
}

impl<'a> RepositoryClient<'a> {
    pub(crate) fn new(context: &'a Context, repository: OciRepository) -> Self {
        Self { context, repository, authorization: None }
    }

    pub(crate) fn list_tags(&mut self) -> Result<Vec<String>, Error> {
        let (mut tags, mut url) = (Vec::new(), self.build_url("tags/list")?);
        for _ in 0..MAX_PAGES {
            let page = self.fetch_document(&url, "application/json")?;
            tags.extend(page.parse_json::<TagList>()?.tags.into_iter().flatten());
            let Some(link) = find_next_link(&page) else { return Ok(tags) };
            let next = page.resolve_link(link)?;
            if next.origin() != url.origin() {
                return Err(page.build_protocol_error("its next page is on another host"));
            }
            url = next;
        }
        Err(Error::Protocol {
            url: net::redact_url(&url),
            reason: format!("it has more than {MAX_PAGES} pages"),
        })
    }

    /// Fetches the manifest `reference`, a tag or a digest, which must have `artifact_type`.
    pub(crate) fn fetch_manifest(&mut self, reference: &str, artifact_type: &str) -> Result<Manifest, Error> {
        let url = self.build_url(&format!("manifests/{reference}"))?;
        let document = self.fetch_document(&url, MANIFEST_MEDIA_TYPES)?;
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&document.body)));
        if is_oci_digest(reference) && reference != digest {
            return Err(Error::Checksum(net::redact_url(&url)));
        }
        let content: ManifestContent = document.parse_json()?;
        if content.artifact_type.as_deref() != Some(artifact_type) {
            return Err(document.build_protocol_error(format!("its artifactType is not {artifact_type}")));
        }
        Ok(Manifest { document, digest, content })
    }

    /// Returns the only `archive/zip` layer of `manifest`.
    pub(crate) fn locate_archive(&self, manifest: &Manifest) -> Result<Blob, Error> {
        let layers =
            manifest.content.layers.iter().flatten().filter(|layer| layer.media_type == "archive/zip");
        let digest = manifest.select_digest(layers, "archive/zip layer")?;
        let digest =
            digest.ok_or_else(|| manifest.document.build_protocol_error("it has no archive/zip layer"))?;
        Ok(Blob {
            url: self.build_url(&format!("blobs/{digest}"))?,
            request: RequestOptions {
                authorization: self.authorization.clone(),
                ..RequestOptions::default()
            },
            sha256: digest.trim_start_matches("sha256:").into(),
        })
    }

    fn build_url(&self, path: &str) -> Result<Url, Error> {
        net::parse_url(&format!("https://{}/v2/{}/{path}", self.repository.host, self.repository.path))
    }

    /// Fetches `url`. If the registry responds with a challenge, authenticates and repeats the request once.
    fn fetch_document(&mut self, url: &Url, accept: &'static str) -> Result<Document, Error> {
        let context = self.context;
        let fetch = |authorization| {
            context
                .http
                .fetch_with_options(url, &RequestOptions { accept: Some(accept), authorization, form: None })
        };
        let result = match fetch(self.authorization.clone()) {
            Err(Error::Status { status: StatusCode::UNAUTHORIZED, challenge: Some(challenge), .. }) => {
                authentication::answer_challenge(context, &self.repository, &challenge).and_then(
                    |authorization| {
                        self.authorization = Some(authorization);
                        fetch(self.authorization.clone())
                    },
                )
            }
            result => result,
        };
        result.map_err(|error| match error {
            Error::Status { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. } => {
                Error::OciAccess(self.repository.to_string())
            }
            other => other,
        })
    }
}

impl Manifest {
    /// Returns the digest of this index's manifest with `artifact_type` for `platform`, such as `linux_amd64`.
    pub(crate) fn find_platform_digest(
        &self,
        artifact_type: &str,
        platform: &str,
    ) -> Result<Option<&str>, Error> {
        let candidates = self.content.manifests.iter().flatten().filter(|entry| {
            entry.artifact_type.as_deref() == Some(artifact_type)
                && entry
                    .platform
                    .as_ref()
                    .is_some_and(|own| format!("{}_{}", own.os, own.architecture) == platform)
        });
        self.select_digest(candidates, &format!("manifest for {platform}"))
    }

    /// Returns the digest of the only one of `candidates`, which `description` names in an error.
    fn select_digest<'m>(
        &self,
        mut candidates: impl Iterator<Item = &'m Descriptor>,
        description: &str,
    ) -> Result<Option<&'m str>, Error> {
        let reason = match (candidates.next(), candidates.next()) {
            (None, _) => return Ok(None),
            (Some(only), None) if is_oci_digest(&only.digest) => return Ok(Some(&only.digest)),
            (Some(_), None) => format!("its {description} has no SHA-256 digest"),
            (Some(_), Some(_)) => format!("it has more than one {description}"),
        };
        Err(self.document.build_protocol_error(reason))
    }
}

/// Returns the target of the header `Link: <TARGET>; rel="next"`.
fn find_next_link(page: &Document) -> Option<&str> {
    let mut links =
        page.headers.get("link")?.to_str().ok()?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("next")).map(|(target, _)| target)
}
