//! Selecting, installing and checking providers, and keeping the lock file.

mod cache;
mod checksum;
mod data_directory;
mod file_metadata;
mod mirror;
mod mirror_export;
mod oci_mirror;
mod origin;
mod record;
mod registry;
mod registry_host;
mod release;
mod selection;

use std::path::{Path, PathBuf};

use config::Version;
use config::lock::{LockFile, LockedProvider};
use config::parallel;
use config::tree::Requirement;
use lang::{Diagnostic, Diagnostics};
use stackaddrs::ProviderSource;

use crate::context::Context;
use crate::disk;
use crate::error::Error;
use record::InstallRecord;
use registry_host::{migrate_lock_entries, select_registries};
use selection::Selection;

/// A provider whose package matches the lock file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledProvider {
    pub source: ProviderSource,
    pub version: Version,
    /// An absolute path.
    pub executable: PathBuf,
    /// The package's `h1:` checksum.
    pub checksum: String,
}

type RequiredProvider = (ProviderSource, Requirement);

/// Returns the current platform in the format of registries, such as `linux_amd64`.
pub fn get_current_platform() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{os}_{arch}")
}

pub fn link_providers(context: &Context, installed: &[InstalledProvider]) -> Result<(), Diagnostics> {
    data_directory::link_packages(
        &context.environment,
        &LockFile::read(&context.environment.root)?,
        installed,
    )
    .map_err(|error| vec![error.to_diagnostic("Cannot install providers", None)])
}

pub fn install_providers(
    context: &Context,
    required: &[RequiredProvider],
) -> Result<Vec<InstalledProvider>, Diagnostics> {
    if required.is_empty() && context.environment.options.plugin_dirs.is_empty() {
        return Ok(Vec::new());
    }
    let _guard = context.lock_file_mutex.lock();
    let lock = migrate_lock_entries(context, &LockFile::read(&context.environment.root)?, required);
    let record = InstallRecord::read_and_update(&context.environment)
        .map_err(|error| vec![error.to_diagnostic("Cannot install providers", None)])?;
    let selected = select_registries(context, &record, &lock, required);
    let mut installed = install_with_lock_file(context, &record, &lock, &selected)?;
    if context.environment.options.writes_data_directory {
        link_providers(context, &installed)?;
    }
    for (provider, (source, _)) in installed.iter_mut().zip(required) {
        provider.source = source.clone();
    }
    Ok(installed)
}

fn install_with_lock_file(
    context: &Context,
    record: &InstallRecord,
    lock: &LockFile,
    required: &[RequiredProvider],
) -> Result<Vec<InstalledProvider>, Diagnostics> {
    let select = |required| Selection::new(context, record, lock, required);
    // Spawn threads only if there is something to hash or download.
    let unchanged: Option<Vec<_>> =
        required.iter().map(|required| select(required).find_unchanged_provider()).collect();
    if let Some(installed) = unchanged {
        return Ok(installed);
    }
    let selections: Vec<_> = required.iter().map(select).collect();
    let outcomes =
        parallel::map_items(&selections, parallel::MAX_CONCURRENT_DOWNLOADS, Selection::install_provider);
    let outcomes = collect_results(required, outcomes, "install")?;
    if !context.environment.options.is_read_only() {
        update_lock(
            context,
            lock,
            outcomes.iter().filter_map(|outcome| Some((&outcome.source, outcome.locked.clone()?))),
        )?;
        record.add_packages(
            &context.environment,
            outcomes.iter().map(|outcome| (&outcome.source, &outcome.package)),
        );
    }
    Ok(outcomes
        .iter()
        .map(|outcome| outcome.package.to_installed_provider(&context.environment, &outcome.source))
        .collect())
}

/// Returns `platforms`, or the current platform if there are none.
fn validate_platforms(mut platforms: Vec<String>) -> Result<Vec<String>, Diagnostics> {
    let is_word =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if let Some(invalid) = platforms
        .iter()
        .find(|platform| !platform.split_once('_').is_some_and(|(os, arch)| is_word(os) && is_word(arch)))
    {
        return Err(vec![Diagnostic::error(
            "Invalid platform",
            format!("{invalid:?} is not OS_ARCH, as in linux_amd64."),
        )]);
    }
    if platforms.is_empty() {
        platforms.push(get_current_platform());
    }
    Ok(platforms)
}

pub fn export_mirror(
    context: &Context,
    required: &[RequiredProvider],
    mirror: &Path,
    platforms: Vec<String>,
    uses_lock_file: bool,
) -> Result<Vec<(ProviderSource, Version)>, Diagnostics> {
    let (platforms, mirror) = (validate_platforms(platforms)?, context.environment.root.join(mirror));
    let lock = if uses_lock_file { LockFile::read(&context.environment.root)? } else { LockFile::default() };
    let record = InstallRecord::read_and_update(&context.environment)
        .map_err(|error| vec![error.to_diagnostic("Cannot mirror providers", None)])?;
    let required = &select_registries(context, &record, &lock, required);
    let versions = parallel::map_items(required, parallel::MAX_CONCURRENT_DOWNLOADS, |required| {
        Selection::new(context, &record, &lock, required).export_packages(&mirror, &platforms)
    });
    let sources = required.iter().map(|(source, _)| source.clone());
    Ok(sources.zip(collect_results(required, versions, "mirror")?).collect())
}

pub fn lock_platforms(
    context: &Context,
    required: &[RequiredProvider],
    platforms: Vec<String>,
) -> Result<(), Diagnostics> {
    let platforms = validate_platforms(platforms)?;
    let _guard = context.lock_file_mutex.lock();
    let lock = migrate_lock_entries(context, &LockFile::read(&context.environment.root)?, required);
    let record = InstallRecord::read_and_update(&context.environment)
        .map_err(|error| vec![error.to_diagnostic("Cannot lock providers", None)])?;
    let required = &select_registries(context, &record, &lock, required);
    let selections: Vec<_> =
        required.iter().map(|required| Selection::new(context, &record, &lock, required)).collect();
    let entries = parallel::map_items(&selections, parallel::MAX_CONCURRENT_DOWNLOADS, |selection| {
        selection.lock_platforms(&platforms)
    });
    update_lock(
        context,
        &lock,
        required.iter().map(|(source, _)| source).zip(collect_results(required, entries, "lock")?),
    )
}

fn collect_results<T>(
    required: &[RequiredProvider],
    results: Vec<Result<T, Error>>,
    verb: &str,
) -> Result<Vec<T>, Diagnostics> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for ((source, requirement), result) in required.iter().zip(results) {
        let summary = || format!("Cannot {verb} provider {}", source.to_short_string());
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error.to_diagnostic(summary(), requirement.span.as_ref())),
        }
    }
    if errors.is_empty() { Ok(values) } else { Err(errors) }
}

/// Unused entries are kept, because another deployment's state may still need them.
fn update_lock<'a>(
    context: &Context,
    existing: &LockFile,
    entries: impl Iterator<Item = (&'a ProviderSource, LockedProvider)>,
) -> Result<(), Diagnostics> {
    let mut lock = existing.clone();
    lock.providers.extend(entries.map(|(source, entry)| (source.clone(), entry)));
    if lock == *existing {
        return Ok(());
    }
    if context.environment.options.is_lock_file_read_only {
        return check_same_selections(context, existing, &lock);
    }
    disk::write_user_file(&context.environment.root.join(LockFile::FILE_NAME), lock.to_string().as_bytes())
        .map_err(|error| vec![error.to_diagnostic("Cannot write the lock file", None)])
}

/// Fails if `updated` selects a provider or version that `existing` does not.
fn check_same_selections(
    context: &Context,
    existing: &LockFile,
    updated: &LockFile,
) -> Result<(), Diagnostics> {
    let is_changed = |(source, entry): &(&ProviderSource, &LockedProvider)| {
        existing.providers.get(*source).is_none_or(|existing| existing.version != entry.version)
    };
    let changed: Vec<_> =
        updated.providers.iter().filter(is_changed).map(|(source, _)| source.to_short_string()).collect();
    if changed.is_empty() {
        context
            .environment
            .report_warning("The lock file is read-only, so new checksums are not recorded.".into());
        return Ok(());
    }
    let detail = format!("The lock file is read-only, and has no matching entry for {}.", changed.join(", "));
    Err(vec![Diagnostic::error("Provider dependency changes detected", detail)])
}
