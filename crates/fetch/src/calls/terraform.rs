//! `.terraform/modules/modules.json`, in which `terraform init` and `tofu init` list what they installed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use config::tree::InstalledPackage;
use config::{Constraints, Package, Source};
use serde::{Deserialize, Serialize};

use super::copy::copy_directory;
use crate::disk;
use crate::environment::{InstallEnvironment, run_command};
use crate::error::{Error, WithPath};
use crate::package_metadata::PackageMetadata;

pub(super) const FILE_NAME: &str = "modules.json";

/// The module calls that Terraform has installed. It is empty if Terraform has not run in the root directory.
pub(crate) struct TerraformManifest {
    modules_directory: PathBuf,
    document: Document,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Document {
    pub modules: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Record {
    pub key: String,
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(default)]
    dir: String,
    #[serde(flatten)]
    other_fields: serde_json::Map<String, serde_json::Value>,
}

impl TerraformManifest {
    pub(crate) fn read_file(environment: &InstallEnvironment) -> Self {
        let modules_directory = environment.root.join(super::get_modules_directory(environment));
        let document = disk::read_metadata(&modules_directory.join(FILE_NAME)).unwrap_or_default();
        Self { modules_directory, document }
    }

    pub(super) fn get_modification_time(modules_directory: &Path) -> Option<SystemTime> {
        modules_directory.join(FILE_NAME).metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// Whether Terraform's manifest exists, and the file at `path` is older or missing.
    pub(crate) fn is_newer_than(environment: &InstallEnvironment, path: &Path) -> bool {
        let modified_at =
            Self::get_modification_time(&environment.root.join(super::get_modules_directory(environment)));
        modified_at.is_some() && modified_at > path.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// Returns the version or commit at which Terraform installed `package`, if `constraints` allow it.
    pub(crate) fn find_pin(
        &self,
        environment: &InstallEnvironment,
        package: &Package,
        constraints: &Constraints,
    ) -> Option<String> {
        let is_allowed = |pin: &String| allows_pin(constraints, pin);
        let records = self.document.modules.iter().filter(|record| record.has_source(package));
        // Terraform keeps the records of calls that no longer exist, and those have the older versions.
        let pins = records.filter_map(|record| self.get_pin(environment, record, package)).filter(is_allowed);
        pins.max_by_key(|pin| config::parse_version(pin).ok())
    }

    /// Copies the files that Terraform downloaded for `package` at `pin` to `destination`, so that no network access
    /// is needed. Returns `None`, and creates nothing, if there are none.
    pub(crate) fn copy_package(
        &self,
        environment: &InstallEnvironment,
        package: &Package,
        pin: Option<&String>,
        destination: &Path,
    ) -> Option<PackageMetadata> {
        // An archive has no version, whereas the other kinds must not be taken at an unknown one.
        if pin.is_none() && matches!(package, Package::Registry(_) | Package::Git(_)) {
            return None;
        }
        let record = self.document.modules.iter().find(|record| {
            record.has_source(package) && self.get_pin(environment, record, package).as_ref() == pin
        })?;
        let subdir = self.find_package_subdir(environment, record)?;
        if copy_directory(&self.modules_directory.join(&record.key), destination).is_err() {
            std::fs::remove_dir_all(destination).ok();
            return None;
        }
        std::fs::remove_dir_all(destination.join(".git")).ok();
        Some(PackageMetadata { subdir, pin: pin.cloned(), digest: String::new() })
    }

    /// Returns the subdirectory that a registry or web page named for `record`, or `None` if its files are missing.
    fn find_package_subdir(&self, environment: &InstallEnvironment, record: &Record) -> Option<String> {
        let Ok(Source::Remote { subdir: source_subdir, .. }) = record.source.parse() else { return None };
        let module_directory =
            Some(environment.root.join(&record.dir)).filter(|directory| directory.is_dir())?;
        let relative_path = module_directory.strip_prefix(self.modules_directory.join(&record.key)).ok()?;
        Some(relative_path.to_str()?.strip_suffix(&source_subdir)?.into())
    }

    /// Whether the manifest describes each of `records`. A remote source may be written differently.
    pub(super) fn has_equivalent_records(&self, records: &[Record]) -> bool {
        let by_key: HashMap<_, _> =
            self.document.modules.iter().map(|record| (&record.key, record)).collect();
        let format_source = |record: &Record| match record.source.parse() {
            Ok(Source::Remote { package, .. }) => package.to_string(),
            _ => record.source.clone(),
        };
        records.iter().all(|record| {
            by_key.get(&record.key).is_some_and(|existing| {
                (&existing.version, &existing.dir) == (&record.version, &record.dir)
                    && format_source(existing) == format_source(record)
            })
        })
    }

    /// Returns the metadata and a directory in which Terraform installed `package` at a version that `constraints` allow.
    pub(crate) fn find_directory(
        &self,
        environment: &InstallEnvironment,
        package: &Package,
        constraints: &Constraints,
    ) -> Option<(PackageMetadata, lang::Str)> {
        let record = self.document.modules.iter().find(|record| {
            record.has_source(package) && record.version.iter().all(|pin| allows_pin(constraints, pin))
        })?;
        let subdir = self.find_package_subdir(environment, record)?;
        let directory = format!("{}/{}", super::get_modules_directory(environment), record.key);
        Some((
            PackageMetadata { subdir, pin: record.version.clone(), digest: String::new() },
            directory.into(),
        ))
    }

    /// Whether Terraform installed `package` for the call `key`, or `None` if its manifest does not record that.
    pub(super) fn has_installed(
        &self,
        environment: &InstallEnvironment,
        key: &str,
        package: &InstalledPackage,
    ) -> Option<bool> {
        let record = self.document.modules.iter().find(|record| record.key == key)?;
        if !record.has_source(&package.source) {
            // The two programs may normalize one source differently.
            return None;
        }
        Some(self.get_pin(environment, record, &package.source)? == *package.pin.as_ref()?)
    }

    /// Removes the records of the call `key` and of the calls below it. Terraform then asks for `terraform init`,
    /// instead of running files that its manifest does not describe.
    pub(super) fn remove_call(&mut self, key: &str) -> Result<(), Error> {
        let record_count = self.document.modules.len();
        let is_below = |rest: &str| rest.is_empty() || rest.starts_with('.');
        self.document.modules.retain(|record| !record.key.strip_prefix(key).is_some_and(is_below));
        if self.document.modules.len() == record_count {
            return Ok(());
        }
        // The modification time remains that of the last `terraform init`.
        let modified_at =
            Self::get_modification_time(&self.modules_directory).unwrap_or_else(SystemTime::now);
        let path = self.modules_directory.join(FILE_NAME);
        disk::write_metadata(&path, &self.document)?;
        std::fs::File::open(&path).and_then(|file| file.set_modified(modified_at)).with_path(&path)
    }

    fn get_pin(
        &self,
        environment: &InstallEnvironment,
        record: &Record,
        package: &Package,
    ) -> Option<String> {
        match package {
            Package::Registry(_) => record.version.clone(),
            Package::Git(_) => {
                let git_directory = self.modules_directory.join(&record.key).join(".git");
                let mut command = environment.build_command("git");
                command.arg("--git-dir").arg(git_directory).args(["rev-parse", "HEAD"]);
                run_command(&mut command).ok().map(|commit| commit.trim().to_owned())
            }
            Package::Http(_) | Package::Oci(_) | Package::S3(_) | Package::Gcs(_) => None,
        }
    }
}

fn allows_pin(constraints: &Constraints, pin: &str) -> bool {
    constraints.is_empty()
        || config::parse_version(pin).is_ok_and(|version| constraints.allows_version(&version))
}

impl Record {
    pub(super) fn new(key: &str, source: String, version: Option<String>, dir: &str) -> Self {
        Self { key: key.into(), source, version, dir: dir.into(), other_fields: serde_json::Map::new() }
    }

    fn has_source(&self, expected: &Package) -> bool {
        // OpenTofu completes an address that has no host with its own registry.
        let without_host = self.source.strip_prefix("registry.opentofu.org/");
        [self.source.as_str()].into_iter().chain(without_host).any(
            |source| matches!(source.parse(), Ok(Source::Remote { package, .. }) if package == *expected),
        )
    }
}
