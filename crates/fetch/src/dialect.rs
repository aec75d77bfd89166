//! Selects the dialect, which determines the behavior where Terraform and OpenTofu differ.

use std::path::Path;

use config::lock::LockFile;
use config::settings::{Dialect, Settings};
use config::tree::DialectSelection;
use stackaddrs::ProviderSource;

/// Selects the dialect of the configuration in `root` from the first that applies: `cairn.hcl`, `invoked_as`, the
/// registry in the lock file or in the local state file, and `.tofu` files in `root`.
///
/// An invalid `cairn.hcl`, lock file or state file is reported by the code that needs the rest of it.
pub fn select_dialect(root: &Path, invoked_as: Option<Dialect>) -> DialectSelection {
    let configured = Settings::read(root).ok().and_then(|settings| settings.dialect);
    let dialect = configured
        .or(invoked_as)
        .or_else(|| infer_from_lock_file(&LockFile::read(root).ok()?))
        .or_else(|| infer_from_state(&std::fs::read_to_string(root.join("terraform.tfstate")).ok()?))
        .unwrap_or_else(|| infer_from_files(root));
    DialectSelection { dialect, is_configured: configured.is_some(), is_invoked: invoked_as.is_some() }
}

/// Returns `None` if `lock` has no entry for either registry, or has OpenTofu's entries for both.
fn infer_from_lock_file(lock: &LockFile) -> Option<Dialect> {
    let translated: Vec<_> = lock.providers.keys().filter_map(ProviderSource::to_opentofu_registry).collect();
    let mut opentofu_sources =
        lock.providers.keys().filter(|source| source.is_in_opentofu_registry()).peekable();
    if opentofu_sources.peek().is_none() {
        return (!translated.is_empty()).then_some(Dialect::Terraform);
    }
    opentofu_sources.any(|source| !translated.contains(source)).then_some(Dialect::OpenTofu)
}

/// Returns the dialect of the first registry that a provider address in the state file `text` names.
fn infer_from_state(text: &str) -> Option<Dialect> {
    text.split(r#"provider[\""#).skip(1).find_map(|rest| {
        let source: ProviderSource = rest.split_once('\\')?.0.parse().ok()?;
        let terraform = source.to_opentofu_registry().map(|_| Dialect::Terraform);
        terraform.or(source.is_in_opentofu_registry().then_some(Dialect::OpenTofu))
    })
}

fn infer_from_files(root: &Path) -> Dialect {
    match config::list_files(root, is_tofu_file) {
        Ok(names) if !names.is_empty() => Dialect::OpenTofu,
        _ => Dialect::Terraform,
    }
}

/// Whether `path` names a `.tofu` or `.tofu.json` file of a module.
pub fn is_tofu_file(path: &str) -> bool {
    get_terraform_file_name(path).is_some() && config::FileKind::from_path(path).is_some()
}

/// Returns the name of the file that `tofu_name` replaces in OpenTofu.
pub fn get_terraform_file_name(tofu_name: &str) -> Option<String> {
    [(".tofu", ".tf"), (".tofu.json", ".tf.json")]
        .into_iter()
        .find_map(|(suffix, replaced)| Some(format!("{}{replaced}", tofu_name.strip_suffix(suffix)?)))
}
