//! Remote packages of modules and stacks, kept in `.cairn/modules/`.

mod bucket;
mod git;
mod http;
mod registry;

use std::path::Path;

use config::{Constraints, Package, Source};
use sha2::{Digest, Sha256};

use crate::Progress;
use crate::calls::{TerraformManifest, compute_digest, copy_directory};
use crate::context::Context;
use crate::disk::{self, DirectoryLock};
use crate::environment::WORK_DIR;
use crate::error::{Error, WithPath};
use crate::net::Document;
use crate::package_metadata::PackageMetadata;

const METADATA_FILE: &str = "origin.json";
const CONTENT_DIRECTORY: &str = "package";

/// The maximum length of a chain of pages that each refer to another source.
const MAX_INDIRECTIONS: usize = 5;

/// Returns the name of a package's directory. It is the same on every machine, because saved plans contain it.
pub fn compute_directory_name(package: &Package, version: &Constraints) -> String {
    let identity = serde_json::json!([package, version.to_string()]).to_string();
    hex::encode(&Sha256::digest(identity)[..8])
}

/// Returns the directory of the files of the package `name`, relative to the root directory.
pub fn format_content_directory(name: &str) -> String {
    format!("{WORK_DIR}/modules/{name}/{CONTENT_DIRECTORY}")
}

/// Returns the metadata and the directory of a copy of `package` that Cairn or Terraform has installed.
pub fn find_installed(
    context: &Context,
    package: &Package,
    version: &Constraints,
) -> Option<(PackageMetadata, lang::Str)> {
    let directory = format_content_directory(&compute_directory_name(package, version));
    let metadata_path = context.environment.root.join(&directory).with_file_name(METADATA_FILE);
    disk::read_metadata(&metadata_path).map(|metadata| (metadata, directory.into())).or_else(|| {
        TerraformManifest::read_file(&context.environment).find_directory(
            &context.environment,
            package,
            version,
        )
    })
}

/// Installs `package` if it is not on disk. If `pin` is given, the installed version or commit must equal it.
pub fn ensure_installed(
    context: &Context,
    package: &Package,
    version: &Constraints,
    pin: Option<&String>,
) -> Result<PackageMetadata, Error> {
    let mut directory =
        context.environment.root.join(format_content_directory(&compute_directory_name(package, version)));
    directory.pop();
    let read_installed = || {
        let is_expected = |installed: &PackageMetadata| {
            pin.map_or(!context.environment.options.upgrade, |pin| installed.pin.as_ref() == Some(pin))
        };
        disk::read_metadata(&directory.join(METADATA_FILE))
            .filter(is_expected)
            .filter(|_| directory.join(CONTENT_DIRECTORY).is_dir())
    };
    // If `terraform init` ran more recently, use its versions, so that its directories are not replaced.
    let follows_terraform = || {
        pin.is_none()
            && !context.environment.options.upgrade
            && TerraformManifest::is_newer_than(&context.environment, &directory.join(METADATA_FILE))
    };
    if let Some(installed) =
        read_installed().filter(|installed| !installed.digest.is_empty() && !follows_terraform())
    {
        return Ok(installed);
    }
    context.environment.create_work_directory()?;
    let lock = DirectoryLock::acquire_lock(&directory)?;
    let terraform_pin = follows_terraform()
        .then(|| {
            TerraformManifest::read_file(&context.environment).find_pin(
                &context.environment,
                package,
                version,
            )
        })
        .flatten();
    if let Some(mut installed) =
        read_installed().filter(|installed| terraform_pin.is_none() || installed.pin == terraform_pin)
    {
        if installed.digest.is_empty() {
            installed.digest = compute_digest(&directory.join(CONTENT_DIRECTORY))?;
        }
        disk::write_metadata(&directory.join(METADATA_FILE), &installed)?;
        return Ok(installed);
    }
    let install = |pin: Option<&String>| {
        let staging_directory = lock.create_staging_directory()?;
        let staged = staging_directory.path().join("finished");
        std::fs::create_dir(&staged).with_path(&staged)?;
        let (environment, content) = (&context.environment, staged.join(CONTENT_DIRECTORY));
        let copy =
            || TerraformManifest::read_file(environment).copy_package(environment, package, pin, &content);
        let shared = environment.options.shared_sources.as_ref();
        let slot =
            shared.map(|shared| shared.get_package_slot(compute_directory_name(package, version), pin));
        let mut first_copy = slot.as_ref().map(|slot| slot.lock());
        let original = first_copy.as_deref().cloned().flatten();
        let copied = (!environment.options.upgrade).then(copy).flatten();
        let is_downloaded = copied.is_none() && original.is_none();
        let mut fetched = match (copied, &original) {
            (Some(copied), _) => copied,
            (None, Some((metadata, path))) => copy_directory(path, &content).map(|()| metadata.clone())?,
            (None, None) => download_package(context, package, version, pin.map(String::as_str), &content)?,
        };
        fetched.digest = compute_digest(&content)?;
        disk::write_metadata(&staged.join(METADATA_FILE), &fetched)?;
        disk::publish_directory(&staging_directory, &staged, &directory)?;
        if let Some(first_copy) = first_copy.as_deref_mut().filter(|_| is_downloaded) {
            *first_copy = Some((fetched.clone(), directory.join(CONTENT_DIRECTORY)));
        }
        if original.is_none() {
            environment.report_progress(Progress::Installed {
                name: package.to_string(),
                version: fetched.pin.clone(),
            });
        }
        Ok(fetched)
    };
    match &terraform_pin {
        // The origin may no longer have that version.
        Some(terraform_pin) => install(Some(terraform_pin)).or_else(|_| install(None)),
        None => install(pin),
    }
}

/// Follows registries and pages to an archive or repository, and downloads that into `destination`.
fn download_package(
    context: &Context,
    package: &Package,
    version: &Constraints,
    mut pin: Option<&str>,
    destination: &Path,
) -> Result<PackageMetadata, Error> {
    let name = package.to_string();
    let mut fetched = PackageMetadata { subdir: String::new(), pin: None, digest: String::new() };
    let mut package = package.clone();
    for _ in 0..=MAX_INDIRECTIONS {
        let (next, subdir) = match &package {
            Package::Registry(module) => {
                let selected = registry::select_version(context, module, version, pin.take())?;
                fetched.pin = Some(selected.clone());
                registry::fetch_location(context, module, &selected)?
            }
            Package::Http(url) => match http::fetch_url(&context.http, url, &name, destination)? {
                Some(next) => next,
                None => return Ok(fetched),
            },
            Package::S3(url) | Package::Gcs(url) => {
                let service = if matches!(package, Package::S3(_)) {
                    bucket::Service::S3
                } else {
                    bucket::Service::Gcs
                };
                context.environment.report_progress(Progress::Downloading { name, bytes: 0, total: None });
                return bucket::fetch_objects(&context.environment, service, url, destination)
                    .map(|()| fetched);
            }
            Package::Oci(artifact) => {
                let digest = crate::oci::download_module(context, artifact, pin, destination)?;
                return Ok(PackageMetadata { pin: fetched.pin.or(Some(digest)), ..fetched });
            }
            Package::Git(repository) => {
                context.environment.report_progress(Progress::Downloading { name, bytes: 0, total: None });
                let commit = git::clone_repository(&context.environment, repository, pin, destination)?;
                return Ok(PackageMetadata { pin: fetched.pin.or(Some(commit)), ..fetched });
            }
        };
        fetched.subdir = format!("{subdir}/{}", fetched.subdir);
        package = next;
    }
    Err(Error::Protocol { url: name, reason: "its pages point from one to another without end".into() })
}

/// Parses `location`, from `document`, into a package and subdirectory. Local paths are rejected.
fn parse_location(document: &Document, location: &str) -> Result<(Package, String), Error> {
    let location = match ["/", "./", "../"].iter().any(|prefix| location.starts_with(prefix)) {
        true => document.resolve_link(location)?.into(),
        false => location.to_owned(),
    };
    match location
        .parse::<Source>()
        .map_err(|error| document.build_protocol_error(error.to_string().trim_end_matches('.')))?
    {
        Source::Remote {
            package: package @ (Package::Http(_) | Package::Oci(_) | Package::S3(_) | Package::Gcs(_)),
            subdir,
        } => Ok((package, subdir)),
        Source::Remote { package: Package::Git(repository), subdir }
            if !repository.url.starts_with('/') && !repository.url.starts_with("file:") =>
        {
            Ok((Package::Git(repository), subdir))
        }
        _ => Err(document.build_protocol_error("it names neither a remote Git repository nor an archive")),
    }
}

/// Returns the source in the `X-Terraform-Get` header.
fn find_header_location(document: &Document) -> Option<&str> {
    document.headers.get("x-terraform-get")?.to_str().ok()
}
