//! Redacts secrets from diagnostics.

use std::borrow::Cow;

use crate::secrets::{self, OutputKind, SecretSet};
use crate::{Diagnostic, Value};

impl Diagnostic {
    /// Redacts the marked parts of `value`, however short, and every registered secret, from a diagnostic of
    /// another program that received `value`. Source lines that contain a marked part are not quoted.
    #[must_use]
    pub fn redact_value(mut self, value: &Value) -> Self {
        let value_secrets = SecretSet::from_value(value);
        // Apply the registry first: it may contain a longer secret of which `value` has only a part.
        self.replace_texts(|text| {
            value_secrets.redact_text(&secrets::redact_text(text, OutputKind::External))
        });
        for span in self.span.iter_mut().chain(self.labels.iter_mut().map(|(span, _)| span)) {
            let (_, line) = span.file().find_line(span.range().start);
            if !span.file().is_secret() && value_secrets.matches_text(&span.file().text[line]) {
                *span = span.to_secret();
            }
        }
        self
    }

    /// Returns the diagnostic with each [registered secret](crate::secrets) redacted. Every output format
    /// calls this.
    #[must_use]
    pub fn to_redacted(&self) -> Self {
        let mut redacted = self.clone();
        redacted.replace_texts(|text| Cow::into_owned(secrets::redact_text(text, OutputKind::Message)));
        redacted
    }

    fn replace_texts(&mut self, replace: impl Fn(&str) -> String) {
        let captions = self.labels.iter_mut().map(|(_, caption)| caption);
        for text in [&mut self.summary, &mut self.detail].into_iter().chain(&mut self.notes).chain(captions) {
            *text = replace(text);
        }
    }
}
