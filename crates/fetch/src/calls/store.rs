//! Keeps the directories in `.terraform/modules/` equal to their packages.
//!
//! A directory is replaced only if its package has changed, because it may hold files that a plan generated for
//! its apply, or that Terraform installed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use config::tree::CallSource;
use serde::{Deserialize, Serialize};

use super::TerraformManifest;
use super::copy::{contains_package, copy_directory};
use crate::disk::{self, DirectoryLock};
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};

/// The leading dot prevents a collision with the directory of a call.
const FILE_STEM: &str = ".cairn";
const MANIFEST_NAME: &str = ".cairn.json";

/// The last verified contents of each directory.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// The package's digest, by the directory's name.
    digests: BTreeMap<String, String>,
    /// `terraform init` rewrites its own manifest, and may have replaced any directory.
    terraform_modified_at: Option<SystemTime>,
}

impl Manifest {
    fn read_file(modules_directory: &Path) -> Self {
        disk::read_metadata(&modules_directory.join(MANIFEST_NAME)).unwrap_or_default()
    }

    fn is_newer_than_terraform_init(&self, modules_directory: &Path) -> bool {
        self.terraform_modified_at == TerraformManifest::get_modification_time(modules_directory)
    }

    fn has_entry(&self, modules_directory: &Path, name: &str, source: &CallSource) -> bool {
        let directory = modules_directory.join(name);
        match source {
            CallSource::Package(package) => {
                self.digests.get(name) == Some(&package.digest) && directory.is_dir()
            }
            CallSource::Link(target) => directory.is_symlink() && is_same_directory(&directory, target),
        }
    }
}

fn is_same_directory(link: &Path, target: &str) -> bool {
    link.canonicalize().is_ok_and(|resolved| resolved == Path::new(target))
}

/// Updates each directory in `sources` from its source. If none has changed, this reads one file.
pub(super) fn synchronize_directories(
    environment: &InstallEnvironment,
    modules_directory: &Path,
    sources: &BTreeMap<String, CallSource>,
) -> Result<(), Error> {
    let is_current = |manifest: Manifest| {
        manifest.is_newer_than_terraform_init(modules_directory)
            && sources.iter().all(|(name, source)| manifest.has_entry(modules_directory, name, source))
    };
    if sources.is_empty() || is_current(Manifest::read_file(modules_directory)) {
        return Ok(());
    }
    if !modules_directory.exists() {
        fs::create_dir_all(modules_directory).with_path(modules_directory)?;
        disk::write_atomically(&modules_directory.join(".gitignore"), b"*\n")?;
    }
    let lock_path = modules_directory.join(FILE_STEM);
    let lock = DirectoryLock::acquire_lock(&lock_path)?;
    let mut manifest = Manifest::read_file(modules_directory);
    let is_trusted = manifest.is_newer_than_terraform_init(modules_directory);
    let mut terraform_manifest = TerraformManifest::read_file(environment);
    for (name, source) in sources {
        let is_listed = manifest.has_entry(modules_directory, name, source);
        let directory = modules_directory.join(name);
        let is_usable = match source {
            CallSource::Link(_) => is_listed,
            CallSource::Package(_) if is_listed && is_trusted => true,
            CallSource::Package(package) => {
                let is_outdated = manifest.digests.get(name).is_some_and(|digest| *digest != package.digest);
                terraform_manifest.has_installed(environment, name, package).unwrap_or_else(|| {
                    !is_outdated && contains_package(&directory, &environment.root.join(&*package.directory))
                }) && directory.is_dir()
            }
        };
        if !is_usable {
            terraform_manifest.remove_call(name)?;
            // If this process ends before the final write, the old digest must not describe the new contents.
            if let Some(digest) = manifest.digests.get_mut(name) {
                digest.clear();
                disk::write_metadata(&modules_directory.join(MANIFEST_NAME), &manifest)?;
            }
            replace_directory(environment, &lock, &directory, source)?;
        }
    }
    // After `terraform init`, only the directories that this call checked have known contents.
    manifest.digests.retain(|name, _| is_trusted && !sources.contains_key(name));
    for (name, source) in sources {
        if let CallSource::Package(package) = source {
            manifest.digests.insert(name.clone(), package.digest.clone());
        }
    }
    manifest.terraform_modified_at = TerraformManifest::get_modification_time(modules_directory);
    disk::write_metadata(&modules_directory.join(MANIFEST_NAME), &manifest)
}

fn replace_directory(
    environment: &InstallEnvironment,
    lock: &DirectoryLock<'_>,
    directory: &Path,
    source: &CallSource,
) -> Result<(), Error> {
    let staging_directory = lock.create_staging_directory()?;
    let staged = staging_directory.path().join("finished");
    match source {
        CallSource::Package(package) => copy_directory(&environment.root.join(&*package.directory), &staged)?,
        CallSource::Link(target) => std::os::unix::fs::symlink(&**target, &staged).with_path(directory)?,
    }
    disk::publish_directory(&staging_directory, &staged, directory)
}
