//! Converts the engine's diagnostics to the protocol's, and adds the checks that only an editor makes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use lang::{Diagnostic, Diagnostics, Hint, Span};
use serde_json::{Value as Json, json};

use super::Resolver;
use crate::document::Document;
use crate::language::Language;
use crate::protocol::{PositionMap, PositionRange, format_uri, normalize_path};
use crate::symbols::{PROJECT_CALL, Role, get_root};

const SEVERITY_HINT: u8 = 4;
const TAG_UNNECESSARY: u8 = 1;

/// Protocol diagnostics, by file.
pub(super) type FileDiagnostics = BTreeMap<PathBuf, Vec<Json>>;

/// Collects the diagnostics of one project.
pub(super) struct DiagnosticCollector<'a> {
    resolver: &'a Resolver<'a>,
    format_hint: fn(&Hint) -> String,
    /// The path and the positions of each file that a span has named, by directory and file name.
    files: HashMap<PathBuf, (PathBuf, PositionMap)>,
    pub diagnostics: FileDiagnostics,
}

impl<'a> DiagnosticCollector<'a> {
    pub fn new(resolver: &'a Resolver<'a>, format_hint: fn(&Hint) -> String) -> Self {
        Self { resolver, format_hint, files: HashMap::new(), diagnostics: BTreeMap::new() }
    }

    /// Adds `diagnostics`, whose file names are relative to `directory`. One that has no location is shown at the
    /// start of `fallback`.
    pub fn add_diagnostics(&mut self, directory: &Path, diagnostics: Diagnostics, fallback: Option<&Path>) {
        for diagnostic in diagnostics {
            let span = diagnostic.span.as_ref().filter(|span| !span.file().text.is_empty());
            let location = span.map(|span| self.locate_span(directory, span));
            let fallback = || Some((fallback?.to_owned(), PositionRange::default()));
            if let Some((path, range)) = location.or_else(fallback) {
                let converted = self.convert_diagnostic(directory, &diagnostic, range);
                self.diagnostics.entry(path).or_default().push(converted);
            }
        }
    }

    /// Adds the checks of the open `document` that validating its project does not make.
    pub fn check_document(&mut self, document: &Document) {
        self.diagnostics.entry(document.path.clone()).or_default();
        if document.language.is_configuration() {
            return self.mark_unused_declarations(document);
        }
        let project_directory = self.resolver.workspace.find_project_directory(document);
        let mut diagnostics = match document.language {
            Language::Terragrunt => {
                crate::terragrunt_files::check_document(self.resolver.workspace, document)
            }
            language => language.decode_file(&document.file, &project_directory),
        };
        if document.language == Language::Variables {
            diagnostics.extend(self.check_variable_file(document).unwrap_or_default());
        }
        self.add_diagnostics(document.directory(), diagnostics, Some(&document.path));
    }

    fn check_variable_file(&self, document: &Document) -> Option<Diagnostics> {
        let project = self.resolver.resolve_call(&self.resolver.get_namespace(document), PROJECT_CALL)?;
        let inputs = self.resolver.find_analysis(&project)?.get_input_type(&project)?;
        let names: Vec<_> = inputs.attributes()?.iter().map(|(name, _)| name.as_str()).collect();
        let check_assignment = |item: &lang::Item| {
            let value = item.parse_value()?;
            let Some(ty) = inputs.attribute(&item.name) else {
                let detail = format!("No variable is named {:?}.", item.name);
                let warning = Diagnostic::warning("Value for undeclared variable", detail);
                let span = Span::new(&document.file, item.name_range());
                return Some(warning.at(&span).with_suggestion(&item.name, names.iter().copied()));
            };
            // The conversion error could quote a secret.
            lang::convert_value(&lang::eval_constant(&value).ok()?, ty).err()?;
            let detail = format!("The variable {} has the type {ty}.", item.name);
            Some(Diagnostic::error("Invalid value for input variable", detail).at(&value.span))
        };
        Some(document.get_items().iter().filter_map(check_assignment).collect())
    }

    fn mark_unused_declarations(&mut self, document: &Document) {
        let siblings = self.resolver.list_documents(&self.resolver.get_namespace(document));
        if siblings.iter().any(|sibling| !sibling.has_structure()) {
            return;
        }
        let occurrences = siblings.iter().flat_map(|sibling| &sibling.get_index().occurrences);
        let references = occurrences
            .filter(|occurrence| occurrence.role == Role::Reference && occurrence.calls.is_empty());
        let used: HashSet<_> = references.map(|occurrence| &occurrence.address).collect();
        let unused = document.get_index().occurrences.iter().filter(|occurrence| {
            occurrence.role == Role::Declaration
                && matches!(get_root(&occurrence.address), "var" | "local" | "data" | "provider")
                && !used.contains(&occurrence.address)
        });
        self.diagnostics.entry(document.path.clone()).or_default().extend(unused.map(|occurrence| {
            json!({
                "range": document.to_range(occurrence.range.clone()),
                "severity": SEVERITY_HINT,
                "tags": [TAG_UNNECESSARY],
                "source": "cairn",
                "message": format!("{} is declared but not used", occurrence.address),
            })
        }));
    }

    fn convert_diagnostic(
        &mut self,
        directory: &Path,
        diagnostic: &Diagnostic,
        range: PositionRange,
    ) -> Json {
        let mut diagnostic = diagnostic.to_redacted();
        diagnostic.resolve_hints(self.format_hint);
        let lines = [&diagnostic.summary, &diagnostic.detail].into_iter().chain(&diagnostic.notes);
        let message = lines.filter(|line| !line.is_empty()).cloned().collect::<Vec<_>>().join("\n");
        let related = diagnostic.labels.iter().map(|(span, message)| {
            let (path, range) = self.locate_span(directory, span);
            json!({"location": {"uri": format_uri(&path), "range": range}, "message": message})
        });
        json!({
            "range": range,
            "severity": if diagnostic.is_error() { 1 } else { 2 },
            "source": "cairn",
            "message": message,
            "relatedInformation": related.collect::<Vec<_>>(),
            "data": {"correction": diagnostic.correction},
        })
    }

    fn locate_span(&mut self, directory: &Path, span: &Span) -> (PathBuf, PositionRange) {
        let entry = self.files.entry(directory.join(span.file_name()));
        let (path, positions) =
            entry.or_insert_with_key(|path| (normalize_path(path), PositionMap::new(&span.file().text)));
        (path.clone(), positions.to_range(span.range()))
    }
}
