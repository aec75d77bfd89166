//! Loads the files that `include` blocks name, and merges them in order.

use std::sync::Arc;

use lang::Diagnostic;

use super::evaluation::Evaluation;
use super::file::{ConfigFile, FileKind};
use super::frame::{Frame, Include};
use super::merge::{Strategy, merge_files};
use super::scope::{FileScope, Stage};
use super::section::Section;
use crate::paths::resolve_path;

impl Evaluation<'_> {
    /// Merges the top levels that `evaluate` returns for the files.
    pub fn merge_frames(&self, evaluate: &dyn Fn(&Frame) -> Section) -> Section {
        let mut merged = evaluate(&self.own);
        for frame in self.get_includes().iter().rev() {
            if let Some(strategy) = frame.include.as_ref().and_then(|include| include.strategy) {
                let parent = evaluate(frame);
                let child = std::mem::replace(&mut merged, parent);
                merge_files(&mut merged, child, strategy, &mut self.diagnostics.borrow_mut());
            }
        }
        if let Some(child) = self.autoinclude.as_ref().map(evaluate) {
            merge_files(&mut merged, child, Strategy::Override, &mut self.diagnostics.borrow_mut());
        }
        merged.span = self.own.file.root.span.clone();
        merged
    }

    pub fn load_includes(&self) -> Vec<Frame> {
        let scope = self.build_scope(&self.own, Stage::Include);
        let mut frames = Vec::new();
        for declaration in &self.own.file.includes {
            let section = scope.evaluate_section(declaration, &|_, _| true);
            let Some(file) = self.load_included_file(&scope, &section, FileKind::Unit) else { continue };
            let strategy = match section.get_text("merge_strategy") {
                Some("no_merge") => None,
                Some("deep") => Some(Strategy::Deep),
                _ => Some(Strategy::Shallow),
            };
            let include =
                Include { label: section.label.clone(), is_exposed: section.is_true("expose"), strategy };
            frames.push(Frame::new(&file, Some(include)));
        }
        frames
    }

    /// Loads the file that the `include` block `section` names.
    pub fn load_included_file(
        &self,
        scope: &FileScope<'_>,
        section: &Section,
        kind: FileKind,
    ) -> Option<Arc<ConfigFile>> {
        let was_incomplete = self.is_incomplete.replace(true);
        scope.require_known(section).then_some(())?;
        let path = resolve_path(self.directory(), section.get_text("path")?);
        let (name, span) = (self.request.tree.format_path(&path), section.get_span("path"));
        if !self.request.tree.is_file(&path) {
            self.report_error(
                Diagnostic::error("Included file not found", format!("There is no file {name}.")).at(span),
            );
            return None;
        }
        let file = self.load_file(&path, kind)?;
        if let Some(nested) = file.includes.first() {
            let detail =
                format!("{name} has an include block of its own. Only one level of includes is allowed.");
            self.report_error(
                Diagnostic::error("Nested include", detail)
                    .at(span)
                    .with_label(&nested.span, "the nested block"),
            );
            return None;
        }
        self.is_incomplete.set(was_incomplete);
        Some(file)
    }
}
