//! Selects one provider's version and package according to the lock file.

use std::path::Path;

use config::lock::{LockFile, LockedProvider};
use config::tree::Requirement;
use config::{Constraints, Version};
use stackaddrs::ProviderSource;

use super::cache::{self, VerifiedPackage};
use super::checksum::Package;
use super::record::InstallRecord;
use super::release::{Release, ReleaseLocation};
use super::{InstalledProvider, RequiredProvider, get_current_platform};
use super::{data_directory, mirror_export, origin};
use crate::Progress;
use crate::cli_config::Origin;
use crate::context::Context;
use crate::error::Error;

/// The inputs for selecting one required provider.
pub(super) struct Selection<'a> {
    context: &'a Context,
    record: &'a InstallRecord,
    source: &'a ProviderSource,
    constraints: &'a Constraints,
    advisory_constraints: &'a Constraints,
    locked: Option<&'a LockedProvider>,
    recorded_package: Option<&'a Package>,
}

/// A provider that is ready to run.
pub(super) struct SelectedProvider {
    pub source: ProviderSource,
    pub package: Package,
    /// Its lock file entry; `None` for a development override, which is never locked.
    pub locked: Option<LockedProvider>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(
        context: &'a Context,
        record: &'a InstallRecord,
        lock: &'a LockFile,
        required: &'a RequiredProvider,
    ) -> Self {
        let (source, requirement) = required;
        let (locked, recorded) = (lock.providers.get(source), record.packages.get(source));
        let Requirement { constraints, advisory_constraints, .. } = requirement;
        Self {
            context,
            record,
            source,
            constraints,
            advisory_constraints,
            locked,
            recorded_package: recorded,
        }
    }

    /// Returns the provider if it is locked, installed and unchanged since it was verified.
    pub(super) fn find_unchanged_provider(&self) -> Option<InstalledProvider> {
        let (locked, package) = (self.locked?, self.recorded_package?);
        let is_ready = !self.context.environment.options.upgrade
            && self.constraints.allows_version(&locked.version)
            && package.version == locked.version
            && locked.hashes.contains(&package.h1)
            && matches!(self.find_dev_override(), Ok(None))
            && package.is_unchanged(&self.context.environment);
        is_ready.then(|| package.to_installed_provider(&self.context.environment, self.source))
    }

    pub(super) fn install_provider(&self) -> Result<SelectedProvider, Error> {
        let source = self.source.clone();
        if let Some(dir) = self.find_dev_override()? {
            self.context.environment.report_warning(format!(
                "dev_overrides takes {} from {}, unchecked.",
                source.to_short_string(),
                dir.display()
            ));
            return Ok(SelectedProvider {
                package: Package::read_development_build(&self.context.environment, &source, dir)?,
                source,
                locked: None,
            });
        }
        let platform = get_current_platform();
        let mut locked = self.select_lock_entry(&platform)?;
        if !self.advisory_constraints.is_empty() && !self.advisory_constraints.allows_version(&locked.version)
        {
            let (name, version, advisory_constraints) =
                (source.to_short_string(), &locked.version, self.advisory_constraints);
            self.context.environment.report_warning(format!(
                "The stack uses {name} {version}, but its modules ask for {advisory_constraints}."
            ));
        }
        if let Some(package) = self.find_cached_package(&locked, &platform)? {
            return Ok(SelectedProvider { source, package, locked: Some(locked) });
        }
        let accepts = |hashes: &[String]| {
            locked.hashes.is_empty() || hashes.iter().any(|hash| locked.hashes.contains(hash))
        };
        let VerifiedPackage { package, hashes } = self.fetch_package(&locked, &platform, &accepts)?;
        locked.hashes.extend(hashes);
        self.context.environment.report_progress(Progress::Installed {
            name: source.to_short_string(),
            version: Some(locked.version.to_string()),
        });
        Ok(SelectedProvider { source, package, locked: Some(locked) })
    }

    /// Returns the lock file entry with the checksums for `platforms` added.
    pub(super) fn lock_platforms(&self, platforms: &[String]) -> Result<LockedProvider, Error> {
        let mut locked = self.select_lock_entry(platforms.first().map_or("", String::as_str))?;
        let recorded = locked.clone();
        let accepts = |hashes: &[String]| matches_signed_hashes(&recorded, hashes);
        for platform in platforms {
            let verified = self.fetch_package(&locked, platform, &accepts)?;
            locked.hashes.extend(verified.hashes);
        }
        Ok(locked)
    }

    /// Adds the packages for `platforms` to the directory `mirror`, and returns their version.
    pub(super) fn export_packages(&self, mirror: &Path, platforms: &[String]) -> Result<Version, Error> {
        let locked = self.select_lock_entry(platforms.first().map_or("", String::as_str))?;
        for platform in platforms {
            let release = Release { source: self.source, version: &locked.version, platform };
            mirror_export::export_release(
                self.context,
                mirror,
                &release,
                &self.find_release(&release)?,
                &locked,
            )?;
        }
        Ok(locked.version)
    }

    fn find_dev_override(&self) -> Result<Option<&Path>, Error> {
        Ok(self.context.cli_config.get()?.dev_overrides.get(self.source).map(|dir| &**dir))
    }

    fn list_origins(&self) -> Result<Vec<Origin>, Error> {
        let mut origins = origin::select_origins(self.context, &self.record.plugin_dirs, self.source)?;
        if self.context.environment.options.is_read_only() {
            origins.retain(|origin| matches!(origin, Origin::Directory(_)));
            if origins.is_empty() {
                return Err(Error::NotInstalled);
            }
        }
        Ok(origins)
    }

    /// Returns the existing lock file entry, or one for the newest allowed version. An unchanged version keeps its
    /// checksums.
    fn select_lock_entry(&self, platform: &str) -> Result<LockedProvider, Error> {
        if let Some(locked) = self.locked.filter(|_| !self.context.environment.options.upgrade) {
            return match self.constraints.is_empty() || self.constraints.allows_version(&locked.version) {
                true => Ok(locked.clone()),
                false => Err(Error::LockConflict {
                    locked: locked.version.clone(),
                    constraints: self.constraints.to_string(),
                }),
            };
        }
        let origins = self.list_origins()?;
        let mut versions = Vec::new();
        for origin in &origins {
            versions.extend(origin.list_versions(self.context, self.source, platform)?);
        }
        let preferred = self.constraints.find_newest_version(
            versions.iter().filter(|version| self.advisory_constraints.allows_version(version)),
        );
        let Some(version) = preferred.or_else(|| self.constraints.find_newest_version(&versions)) else {
            return Err(Error::from_unmatched_constraints(
                self.constraints,
                versions.iter(),
                origin::describe_origins(&origins, self.source),
            ));
        };
        let hashes =
            self.locked.filter(|locked| locked.version == *version).map(|locked| locked.hashes.clone());
        Ok(LockedProvider {
            version: version.clone(),
            constraints: self.constraints.clone(),
            hashes: hashes.unwrap_or_default(),
        })
    }

    fn read_package(&self, version: &Version, dir: &Path) -> Result<Package, Error> {
        Package::read_directory(&self.context.environment, self.source, version, dir, self.recorded_package)
    }

    /// Finds a package with a checksum in `locked`, in the recorded directory, Terraform's or the cache.
    fn find_cached_package(&self, locked: &LockedProvider, platform: &str) -> Result<Option<Package>, Error> {
        if locked.hashes.is_empty() {
            return Ok(None);
        }
        let read_if_locked = |dir: &Path| {
            self.read_package(&locked.version, dir).ok().filter(|package| locked.hashes.contains(&package.h1))
        };
        let recorded = self.recorded_package.filter(|package| package.version == locked.version);
        match recorded.and_then(|package| read_if_locked(&package.dir)) {
            None if self.record.plugin_dirs.is_empty() => {
                let release = Release { source: self.source, version: &locked.version, platform };
                let installed_by_terraform =
                    data_directory::get_release_directory(&self.context.environment, &release);
                match installed_by_terraform.canonicalize().ok().and_then(|dir| read_if_locked(&dir)) {
                    None => Ok(read_if_locked(&cache::get_release_directory(self.context, &release)?)),
                    package => Ok(package),
                }
            }
            package => Ok(package),
        }
    }

    /// Gets the package from the first origin that has it. `accepts` validates the package's checksums.
    fn fetch_package(
        &self,
        locked: &LockedProvider,
        platform: &str,
        accepts: &dyn Fn(&[String]) -> bool,
    ) -> Result<VerifiedPackage, Error> {
        let release = Release { source: self.source, version: &locked.version, platform };
        match self.find_release(&release)? {
            ReleaseLocation::Archive(archive) => {
                cache::install_archive(self.context, &release, &archive, accepts)
            }
            ReleaseLocation::Directory(dir) => {
                let package = self.read_package(&locked.version, &dir)?;
                let hashes = vec![package.h1.clone()];
                match accepts(&hashes) {
                    true => Ok(VerifiedPackage { package, hashes }),
                    false => Err(Error::NotLocked(locked.version.clone())),
                }
            }
        }
    }

    fn find_release(&self, release: &Release<'_>) -> Result<ReleaseLocation, Error> {
        let origins = self.list_origins()?;
        for origin in &origins {
            if let Some(location) = origin.find_release(self.context, release)? {
                return Ok(location);
            }
        }
        let searched = origin::describe_origins(&origins, self.source);
        Err(Error::NoPackage {
            version: release.version.clone(),
            platform: release.platform.into(),
            searched,
        })
    }
}

/// Whether the archive checksums in `hashes` are in `locked`, if that has any. Signed archive checksums cover every
/// platform, so recorded ones apply to new platforms too.
pub(super) fn matches_signed_hashes(locked: &LockedProvider, hashes: &[String]) -> bool {
    let is_archive_hash = |hash: &&String| hash.starts_with("zh:");
    !locked.hashes.iter().any(|hash| is_archive_hash(&hash))
        || hashes.iter().filter(is_archive_hash).all(|hash| locked.hashes.contains(hash))
}
