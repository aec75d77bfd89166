//! OpenTofu's files: which of `a.tf` and `a.tofu` is read.

use config::settings::{Dialect, Settings};
use config::tree::FileConflict;
use config::{File, Reader};
use fetch::dialect;
use fetch::paths::join_path;
use lang::{BodySpec, Diagnostic, SourceFile};

use super::directories::{DirectoryLoader, Origin};

impl DirectoryLoader<'_> {
    /// Of each pair such as `a.tf` and `a.tofu` in `names`, removes the one that the dialect does not read.
    pub(super) fn select_files(&self, directory: &str, mut names: Vec<String>) -> Vec<String> {
        let find_pair = |tofu_name: &String| {
            let terraform_name = dialect::get_terraform_file_name(tofu_name)?;
            names.binary_search(&terraform_name).ok().map(|_| (terraform_name, tofu_name.clone()))
        };
        let pairs: Vec<_> = names.iter().filter_map(find_pair).collect();
        for (terraform_name, tofu_name) in pairs {
            let selection = self.dialect;
            let (read_name, skipped_name) = match selection.dialect {
                Dialect::Terraform => (terraform_name, tofu_name),
                Dialect::OpenTofu => (tofu_name, terraform_name),
            };
            names.retain(|name| *name != skipped_name);
            let [read_path, skipped_path] = [read_name, skipped_name].map(|name| join_path(directory, &name));
            self.record_conflict(FileConflict { selection, read_path, skipped_path });
        }
        names
    }

    /// Many published modules have a `versions.tofu` beside `versions.tf`. Such a pair affects no object.
    fn record_conflict(&self, conflict: FileConflict) {
        let Origin::Disk(root) = self.origin else { return };
        let [read_file, skipped_file] = [&conflict.read_path, &conflict.skipped_path]
            .map(|path| SourceFile::new(path.as_str(), config::read_text(root, path).unwrap_or_default()));
        if read_file.text == skipped_file.text || [read_file, skipped_file].into_iter().all(has_only_settings)
        {
            return;
        }
        let mut first_conflict = self.file_conflict.lock();
        if first_conflict.as_ref().is_none_or(|first| conflict.read_path < first.read_path) {
            *first_conflict = Some(conflict);
        }
    }
}

/// A `.tofu` file is skipped without a warning only if `cairn.hcl` selects Terraform's dialect.
pub(super) fn build_conflict_warning(conflict: &FileConflict) -> Option<Diagnostic> {
    let FileConflict { selection, read_path, skipped_path } = conflict;
    (selection.dialect == Dialect::Terraform && !selection.is_configured).then(|| {
        let detail = format!(
            "The dialect is Terraform's, so {read_path} is read instead of {skipped_path}. Set `dialect` to \
             \"terraform\" or \"opentofu\" in {}.",
            Settings::FILE_NAME
        );
        Diagnostic::warning("OpenTofu file is not read", detail)
    })
}

fn has_only_settings(file: File) -> bool {
    let spec = BodySpec::new(&[], &[("terraform", &[])]);
    let mut reader = Reader::default();
    let is_parsed = lang::parse_source(&file).map(|body| reader.decode_body(&body, &spec)).is_ok();
    is_parsed && reader.diagnostics.is_empty()
}
