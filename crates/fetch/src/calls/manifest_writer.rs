//! Lists a root module's calls in `.terraform/modules/modules.json`, as `terraform init` does.

use std::fs;

use config::settings::Dialect;
use config::tree::{CallDirectories, CallKey, Root};
use config::{Package, Source};

use super::TerraformManifest;
use super::terraform::{Document, FILE_NAME, Record};
use crate::disk;
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};
use crate::paths::ROOT;

/// Writes the manifest if `root` has calls that it does not describe yet.
pub(super) fn write_manifest(
    environment: &InstallEnvironment,
    root: &Root,
    directories: &CallDirectories,
) -> Result<(), Error> {
    let existing = TerraformManifest::read_file(environment);
    let mut records = vec![Record::new("", String::new(), None, ROOT)];
    let mut pending = vec![(CallKey::default(), root.clone())];
    while let Some((key, caller)) = pending.pop() {
        for call in caller.list_calls(&key) {
            let Root::Module(callee) = &call.callee else { continue };
            let mut source = call.format_source();
            if let Source::Remote { package: Package::Registry(_), .. } = &call.source.source
                && environment.options.invoked_as == Some(Dialect::OpenTofu)
                && let Some(path) = source.strip_prefix("registry.terraform.io/")
            {
                source = format!("registry.opentofu.org/{path}");
            }
            let directory = directories.get_directory(call.key.clone(), callee);
            records.push(Record::new(call.key.as_str(), source, call.version, directory));
            pending.push((call.key, call.callee));
        }
    }
    records.sort_by(|a, b| a.key.cmp(&b.key));
    if records.len() == 1 || existing.has_equivalent_records(&records) {
        return Ok(());
    }
    let directory = environment.root.join(super::get_modules_directory(environment));
    fs::create_dir_all(&directory).with_path(&directory)?;
    disk::write_metadata(&directory.join(FILE_NAME), &Document { modules: records })
}
