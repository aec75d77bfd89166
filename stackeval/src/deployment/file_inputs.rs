//! Rejects a plan whose file inputs have changed since it was created.

use std::collections::BTreeSet;
use std::path::Path;

use lang::functions::FileInput;
use lang::{CollectSorted, Diagnostic, Failed};
use state::Plan;

use super::Deployment;
use crate::report::Reporter;

/// The maximum number of changed files that the error lists.
const MAX_LISTED_FILES: usize = 10;

impl Deployment {
    /// Fails if a file that `plan` read has changed. The apply would detect this too, but only after making some
    /// changes.
    pub(super) fn check_file_inputs(&self, plan: &Plan, reporter: &Reporter) -> Result<(), Failed> {
        let (generated_diagnostic, generated_paths) = self.diagnose_generated_files(plan);
        let normalize = |path: &str| Path::new(path.trim_start_matches("./")).to_owned();
        // The error about a generated file is the more specific one.
        let is_reported = |input: &FileInput| {
            generated_diagnostic.as_ref().is_some_and(Diagnostic::is_error)
                && generated_paths.iter().any(|path| normalize(path) == normalize(&input.path))
        };
        let inputs = plan
            .header
            .file_inputs
            .iter()
            .filter(|input| plan.header.applyable && !is_token_file(&input.path));
        let mut changed: BTreeSet<_> = inputs
            .filter(|input| !is_reported(input) && input.has_changed(&self.project.0.dir))
            .map(|input| describe_input(input, &self.project.0.dir))
            .collect_sorted();
        for (unit, reads) in plan.header.unit_reads.iter().filter(|_| plan.header.applyable) {
            let directory = self.project.0.dir.join(&reads.directory);
            let inputs = reads.file_inputs.iter().filter(|input| input.has_changed(&directory));
            changed.extend(inputs.map(|input| format!("{unit}: {}", describe_input(input, &directory))));
        }
        let error = (!changed.is_empty()).then(|| {
            let detail = "Files that it read have changed, appeared or disappeared since it was made. Nothing was \
                          changed. Restore them, or plan again.";
            let notes = list_with_limit(changed.into_iter().collect());
            Diagnostic { notes, ..Diagnostic::error("Cannot apply this plan", detail) }
        });
        reporter.check_diagnostics(generated_diagnostic.into_iter().chain(error))
    }
}

/// Replaces the notes beyond [`MAX_LISTED_FILES`] with their count.
pub(super) fn list_with_limit(mut notes: Vec<String>) -> Vec<String> {
    let unlisted_count = notes.len().saturating_sub(MAX_LISTED_FILES);
    notes.truncate(MAX_LISTED_FILES);
    notes.extend((unlisted_count > 0).then(|| format!("and {unlisted_count} more")));
    notes
}

/// The file of an identity token exists only while a phase runs.
pub(super) fn is_token_file(path: &str) -> bool {
    let path = Path::new(path);
    path.extension().is_some_and(|extension| extension == "jwt") && path.iter().any(|name| name == ".cairn")
}

fn describe_input(input: &FileInput, directory: &Path) -> String {
    match &input.pattern {
        _ if input.is_sensitive => "a file read by an expression that uses a sensitive value".into(),
        Some(pattern) => format!("the files in {:?} that match {pattern:?}", input.path),
        None if !input.path.starts_with('~') && !directory.join(&*input.path).exists() => {
            format!("{:?} is missing", input.path)
        }
        None => format!("{:?}", input.path),
    }
}
