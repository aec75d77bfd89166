//! Additions to a diagnostic that make it more precise than Terraform's, and that Terraform's format omits.

use std::ops::Range;

use crate::{Diagnostic, Span};

/// What [`Diagnostic::refine`] changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refinement {
    /// The span that Terraform reports.
    pub(super) original_span: Option<Span>,
    added_labels: Range<usize>,
    added_notes: Range<usize>,
}

impl Diagnostic {
    /// Applies `edit`, which may replace the span and append labels and notes, so that
    /// [`Diagnostic::without_refinement`] can revert it.
    #[must_use]
    pub fn refine(mut self, edit: impl FnOnce(Self) -> Self) -> Self {
        let mut refinement = self.refinement.take().unwrap_or_else(|| {
            Box::new(Refinement {
                original_span: self.span.clone(),
                added_labels: self.labels.len()..self.labels.len(),
                added_notes: self.notes.len()..self.notes.len(),
            })
        });
        let mut refined = edit(self);
        refinement.added_labels.end = refined.labels.len();
        refinement.added_notes.end = refined.notes.len();
        refined.refinement = Some(refinement);
        refined
    }

    /// Refines an error about a variable's value: points at `source` if there is one, and shows `declaration`.
    #[must_use]
    pub fn at_input(self, source: Option<Span>, declaration: &Span) -> Self {
        self.refine(|error| {
            let error = Self { span: source.or(error.span), ..error };
            match error.span.as_ref() == Some(declaration) {
                true => error,
                false => error.with_label(declaration, "the variable is declared here"),
            }
        })
    }

    /// Shows the declaration of the variable that the detail suggests, if it suggests one.
    #[must_use]
    pub fn with_suggested_declaration<'a>(
        self,
        find_declaration: impl FnOnce(&str) -> Option<&'a Span>,
    ) -> Self {
        match self.correction.as_ref().and_then(|correction| find_declaration(&correction.1)) {
            Some(span) => self.refine(|error| error.with_label(span, "a similar variable is declared here")),
            None => self,
        }
    }

    /// Returns the diagnostic as it was before [`Diagnostic::refine`].
    #[must_use]
    pub fn without_refinement(mut self) -> Self {
        if let Some(refinement) = self.refinement.take() {
            self.span = refinement.original_span;
            remove_range(&mut self.labels, refinement.added_labels);
            remove_range(&mut self.notes, refinement.added_notes);
        }
        self
    }

    /// Returns the span that Terraform reports, if a refinement has moved the span outside it.
    pub(super) fn find_replaced_span(&self) -> Option<&Span> {
        let (original, span) = (self.refinement.as_ref()?.original_span.as_ref()?, self.span.as_ref()?);
        let is_inside = original.file_name() == span.file_name()
            && original.range().start <= span.range().start
            && span.range().end <= original.range().end;
        (!is_inside).then_some(original)
    }
}

fn remove_range<T>(items: &mut Vec<T>, range: Range<usize>) {
    items.drain(range.start.min(items.len())..range.end.min(items.len()));
}
