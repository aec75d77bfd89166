//! Provider mirrors in OCI registries: a tag per version, which is an index of one manifest per platform.

use config::{OciRepository, Version};
use stackaddrs::ProviderSource;

use super::release::{Archive, Release};
use crate::cli_config::RepositoryTemplate;
use crate::context::Context;
use crate::error::Error;
use crate::net;
use crate::oci::RepositoryClient;

const RELEASE_TYPE: &str = "application/vnd.opentofu.provider";
const TARGET_TYPE: &str = "application/vnd.opentofu.provider-target";

fn create_client<'a>(
    context: &'a Context,
    template: &RepositoryTemplate,
    source: &ProviderSource,
) -> Result<RepositoryClient<'a>, Error> {
    let address = template.expand_for(source);
    Ok(RepositoryClient::new(context, OciRepository::parse(&address).ok_or(Error::Url(address))?))
}

pub(super) fn fetch_versions(
    context: &Context,
    template: &RepositoryTemplate,
    source: &ProviderSource,
) -> Result<Vec<Version>, Error> {
    let tags = net::ignore_not_found(create_client(context, template, source)?.list_tags())?;
    Ok(tags.into_iter().flatten().filter_map(|tag| tag.replace('_', "+").parse().ok()).collect())
}

pub(super) fn fetch_release(
    context: &Context,
    template: &RepositoryTemplate,
    release: &Release<'_>,
) -> Result<Option<Archive>, Error> {
    let mut client = create_client(context, template, release.source)?;
    let tag = release.version.to_string().replace('+', "_");
    let Some(index) = net::ignore_not_found(client.fetch_manifest(&tag, RELEASE_TYPE))? else {
        return Ok(None);
    };
    let Some(digest) = index.find_platform_digest(TARGET_TYPE, release.platform)? else { return Ok(None) };
    let manifest = client.fetch_manifest(digest, TARGET_TYPE)?;
    let blob = client.locate_archive(&manifest)?;
    let published = vec![format!("zh:{}", blob.sha256)];
    // The lock file records the archive's checksum too, which a registry's signed checksums can later confirm.
    Ok(Some(Archive { url: blob.url, signed: published.clone(), published, request: blob.request }))
}
