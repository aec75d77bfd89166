//! The module registry protocol.

use std::collections::BTreeMap;

use config::{Constraints, Package, RegistryModule, Version};
use serde::Deserialize;

use crate::context::Context;
use crate::error::Error;
use crate::net::Document;

#[derive(Deserialize)]
struct VersionsResponse {
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    versions: Vec<ListedVersion>,
}

#[derive(Deserialize)]
struct ListedVersion {
    version: String,
}

/// The response of OpenTofu's registry to a download request. Terraform's uses a header.
#[derive(Deserialize)]
struct DownloadResponse {
    location: String,
}

fn fetch_module_document(context: &Context, module: &RegistryModule, path: &str) -> Result<Document, Error> {
    context
        .services
        .resolve_service(&module.host, "modules.v1")?
        .fetch_document(&context.http, &format!("{}/{path}", module.path))
}

/// Returns `pin`, or else the newest version that `constraints` allow, as the registry formats it.
pub(super) fn select_version(
    context: &Context,
    module: &RegistryModule,
    constraints: &Constraints,
    pin: Option<&str>,
) -> Result<String, Error> {
    if let Some(pin) = pin {
        return Ok(pin.to_owned());
    }
    let listing: VersionsResponse = fetch_module_document(context, module, "versions")?.parse_json()?;
    let entries = listing.modules.into_iter().take(1).flat_map(|module| module.versions);
    let versions: BTreeMap<Version, String> = entries
        .filter_map(|entry| Some((config::parse_version(&entry.version).ok()?, entry.version)))
        .collect();
    let newest = constraints.find_newest_version(versions.keys()).and_then(|version| versions.get(version));
    newest.cloned().ok_or_else(|| {
        Error::from_unmatched_constraints(
            constraints,
            versions.keys(),
            format!("{}/{}", module.host, module.path),
        )
    })
}

/// Returns the package and subdirectory that contain `version`.
pub(super) fn fetch_location(
    context: &Context,
    module: &RegistryModule,
    version: &str,
) -> Result<(Package, String), Error> {
    let document = fetch_module_document(context, module, &format!("{version}/download"))?;
    match super::find_header_location(&document) {
        Some(location) => super::parse_location(&document, location),
        None => super::parse_location(&document, &document.parse_json::<DownloadResponse>()?.location),
    }
}
