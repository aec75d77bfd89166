//! Diagnostics and definitions in Terragrunt's files. No program runs, and no source or state is read.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use terragrunt::language::{self, Definition, FileOverlay, FileReport, Options, Tree};

use crate::document::Document;
use crate::language::has_reserved_name;
use crate::protocol::{PositionMap, PositionRange, format_uri};
use crate::workspace::Workspace;

/// The top-level items by which a file that does not have one of Terragrunt's own names is recognized.
const DISTINCTIVE_ITEMS: [&str; 9] =
    ["locals", "inputs", "include", "terraform", "remote_state", "generate", "dependency", "feature", "unit"];

impl FileOverlay for Workspace {
    fn get_text(&self, path: &Path) -> Option<String> {
        self.open_documents.get(path).map(|document| document.text().into())
    }
}

fn build_report(workspace: &Workspace, document: &Document) -> FileReport {
    let sandbox: Arc<dyn FileOverlay> = Arc::new(workspace.clone());
    let options =
        Options { directory: document.directory().into(), sandbox: Some(sandbox), ..Options::default() };
    Tree::new(options).check_file(&document.path)
}

/// Returns the errors of `document` and of the files that it reads. File names are relative to its directory.
pub(crate) fn check_document(workspace: &Workspace, document: &Document) -> lang::Diagnostics {
    let is_recognized = has_reserved_name(&document.file.name)
        || document.get_items().iter().any(|item| DISTINCTIVE_ITEMS.contains(&item.name.as_str()));
    if is_recognized { build_report(workspace, document).diagnostics } else { Vec::new() }
}

/// Returns the location of the declaration or file that the text at `offset` refers to.
pub(crate) fn find_definition(workspace: &Workspace, document: &Document, offset: usize) -> Option<Json> {
    let mut definitions = build_report(workspace, document).definitions;
    definitions.retain(|(span, _)| (span.range().start..=span.range().end).contains(&offset));
    let (path, range) = match definitions.into_iter().min_by_key(|(span, _)| span.range().len())?.1 {
        Definition::File(path) => (path, PositionRange::default()),
        Definition::Declaration(span) => {
            let path = language::normalize_path(&document.directory().join(span.file_name()));
            (path, PositionMap::new(&span.file().text).to_range(span.range()))
        }
    };
    let uri = workspace.open_documents.get(&path).map_or_else(|| format_uri(&path), |open| open.uri.clone());
    Some(json!({"uri": uri, "range": range}))
}
