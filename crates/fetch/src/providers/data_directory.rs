//! `.terraform/providers/`, in which Terraform keeps providers and for which its wrappers check.

use std::fs;
use std::path::PathBuf;

use config::lock::LockFile;

use super::release::Release;
use super::{InstalledProvider, get_current_platform};
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};

/// Returns the directory in which `terraform init` installs `release`, which may not exist.
pub(super) fn get_release_directory(environment: &InstallEnvironment, release: &Release<'_>) -> PathBuf {
    let Release { source, version, platform } = release;
    environment
        .root
        .join(environment.get_data_directory())
        .join(format!("providers/{source}/{version}/{platform}"))
}

/// Links each of the `installed` packages from its directory. A provider that is not in `lock` is a development
/// override, which Terraform does not install either.
pub(super) fn link_packages(
    environment: &InstallEnvironment,
    lock: &LockFile,
    installed: &[InstalledProvider],
) -> Result<(), Error> {
    let platform = get_current_platform();
    for InstalledProvider { source, version, executable, .. } in installed {
        // The lock file may name the same provider in OpenTofu's registry.
        let translated = source.to_opentofu_registry().filter(|_| !lock.providers.contains_key(source));
        let source = translated.as_ref().unwrap_or(source);
        let is_locked = lock.providers.get(source).is_some_and(|locked| locked.version == *version);
        let Some(package) = executable.parent().filter(|_| is_locked) else { continue };
        let link = get_release_directory(environment, &Release { source, version, platform: &platform });
        let target = package.canonicalize().with_path(package)?;
        if link.canonicalize().is_ok_and(|resolved| resolved == target) {
            continue;
        }
        // The existing package does not match the lock file, or it would have been selected.
        fs::remove_dir_all(&link).ok();
        link.parent().map_or(Ok(()), fs::create_dir_all).with_path(&link)?;
        std::os::unix::fs::symlink(target, &link).with_path(&link)?;
    }
    Ok(())
}
