//! Selects between Terraform's and OpenTofu's registry for a provider on the default host.
//!
//! Configuration and state always name Terraform's host, so that a change of dialect moves no object.

use config::lock::LockFile;
use config::settings::{Dialect, Settings};
use stackaddrs::ProviderSource;

use super::RequiredProvider;
use super::origin::{contains_provider, select_origins};
use super::record::InstallRecord;
use crate::cli_config::Origin;
use crate::context::Context;

/// Returns `required` with the address that each provider is installed and locked under, in the same order.
///
/// A provider that is locked for one registry is installed from it. Otherwise the dialect selects one, unless the
/// address has an explicit host.
pub(super) fn select_registries(
    context: &Context,
    record: &InstallRecord,
    lock: &LockFile,
    required: &[RequiredProvider],
) -> Vec<RequiredProvider> {
    let selection = context.environment.get_dialect();
    let select_opentofu_source = |source: &ProviderSource, has_explicit_host: bool| {
        let opentofu_source = source.to_opentofu_registry()?;
        let uses_opentofu = match (lock.providers.get(source), lock.providers.get(&opentofu_source)) {
            (Some(_), None) => false,
            (None, Some(_)) => true,
            _ if has_explicit_host => false,
            (None, None) if selection.dialect == Dialect::Terraform => false,
            // A module that supports both tools has `.tofu` files, so an inferred dialect must not bypass a
            // Terraform user's mirror.
            (None, None) => {
                selection.is_explicit()
                    || is_in_filesystem_mirror(context, record, &opentofu_source)
                    || !is_in_filesystem_mirror(context, record, source)
            }
            (Some(terraform_entry), Some(opentofu_entry)) => {
                if terraform_entry.version != opentofu_entry.version && !selection.is_configured {
                    context.environment.report_warning(format!(
                        "The lock file selects {} {} for Terraform and {} for OpenTofu. The dialect is {:?}; set \
                         `dialect` in {} to choose.",
                        source.to_short_string(),
                        terraform_entry.version,
                        opentofu_entry.version,
                        selection.dialect.as_str(),
                        Settings::FILE_NAME,
                    ));
                }
                selection.dialect == Dialect::OpenTofu
            }
        };
        let is_overridden =
            || context.cli_config.get().is_ok_and(|config| config.dev_overrides.contains_key(source));
        (uses_opentofu && !is_overridden()).then_some(opentofu_source)
    };
    let translate = |(source, requirement): &RequiredProvider| {
        (
            select_opentofu_source(source, requirement.has_explicit_host).unwrap_or_else(|| source.clone()),
            requirement.clone(),
        )
    };
    required.iter().map(translate).collect()
}

/// Returns `lock` with the entries of `required` moved from Terraform's registry to OpenTofu's, if the user selected
/// OpenTofu's dialect. The versions are kept and the checksums are dropped, because the two registries' builds differ.
pub(super) fn migrate_lock_entries(
    context: &Context,
    lock: &LockFile,
    required: &[RequiredProvider],
) -> LockFile {
    let (environment, mut migrated) = (&context.environment, lock.clone());
    let selection = environment.get_dialect();
    if selection.dialect != Dialect::OpenTofu || !selection.is_explicit() {
        return migrated;
    }
    for (source, _) in required.iter().filter(|(_, requirement)| !requirement.has_explicit_host) {
        if let Some(opentofu_source) = source.to_opentofu_registry()
            && !lock.providers.contains_key(&opentofu_source)
            && let Some(mut entry) = migrated.providers.remove(source)
        {
            environment.report_warning(format!(
                "The lock file's entry for {source} becomes {opentofu_source} {}, with new checksums.",
                entry.version
            ));
            entry.hashes.clear();
            migrated.providers.insert(opentofu_source, entry);
        }
    }
    migrated
}

/// An invalid CLI configuration is reported when the provider is installed.
fn is_in_filesystem_mirror(context: &Context, record: &InstallRecord, source: &ProviderSource) -> bool {
    select_origins(context, &record.plugin_dirs, source).unwrap_or_default().iter().any(|origin| {
        matches!(origin, Origin::Directory(dir) if contains_provider(&context.environment.root.join(dir), source))
    })
}
