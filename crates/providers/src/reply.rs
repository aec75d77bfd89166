//! The reply to a provider call: an optional value and diagnostics.

use lang::{Diagnostic, Path, Value};

/// Lowercase phrases with which Go's standard library, gRPC and the plugin SDKs report a request that got no
/// response. The plugin protocol has no error codes, so only the text can be matched.
const UNANSWERED_REQUEST_PHRASES: [&str; 15] = [
    "context canceled",
    "request canceled",
    "deadline exceeded",
    "client.timeout exceeded",
    "timeout awaiting response headers",
    "timeout while waiting for",
    "i/o timeout",
    "connection timed out",
    "gateway timeout",
    "connection reset by peer",
    "connection lost",
    "transport connection broken",
    "broken pipe",
    "unexpected eof",
    ": eof",
];

/// Errors from before a request is sent, which may also contain one of [`UNANSWERED_REQUEST_PHRASES`].
const CONNECT_FAILURE_PHRASES: [&str; 2] = ["dial tcp", "dial unix"];

/// The reply to one call. It may have both a value and errors; if `value` is `None`, it has at least one error.
#[derive(Clone)]
#[must_use]
pub struct Reply<T> {
    /// The result of the call.
    pub value: Option<T>,
    /// The errors and warnings of the call.
    pub diagnostics: ProviderDiagnostics,
}

impl<T> Reply<T> {
    /// A reply with `value` and no diagnostics.
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), diagnostics: Vec::new() }
    }

    /// A reply with `error` and no value.
    pub fn error(error: impl Into<ProviderDiagnostic>) -> Self {
        Self::failed(vec![error.into()])
    }

    /// A reply with `diagnostics` and no value.
    pub fn failed(diagnostics: ProviderDiagnostics) -> Self {
        Self { value: None, diagnostics }
    }

    pub(crate) fn unsupported(feature: &str) -> Self {
        Self::error(Diagnostic::error(
            "Unsupported provider call",
            format!("This provider does not support {feature}."),
        ))
    }

    /// Redacts the sensitive and ephemeral strings of `secrets` from the diagnostics.
    pub fn redact_secrets(self, secrets: &Value) -> Self {
        let redact = |entry: ProviderDiagnostic| ProviderDiagnostic {
            diagnostic: entry.diagnostic.redact_value(secrets),
            ..entry
        };
        Self { diagnostics: self.diagnostics.into_iter().map(redact).collect(), ..self }
    }

    /// Whether any diagnostic is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|entry| entry.diagnostic.is_error())
    }

    /// Whether the call may have taken effect although no valid response was received.
    pub fn is_lost(&self) -> bool {
        self.diagnostics.iter().any(|entry| entry.lost)
    }

    /// Marks as lost each error of a change that does not prove that the change was not made: any error if the
    /// provider `was_stopped`, and otherwise one that reports an unanswered request to the provider's service.
    pub(crate) fn mark_unconfirmed_errors(mut self, was_stopped: bool) -> Self {
        for entry in self.diagnostics.iter_mut().filter(|entry| entry.diagnostic.is_error()) {
            entry.lost |= was_stopped || reports_unanswered_request(&entry.diagnostic);
        }
        self
    }

    /// The value and its warnings, or all the diagnostics if one is an error.
    pub fn into_result(self) -> Result<(T, ProviderDiagnostics), ProviderDiagnostics> {
        let failed = self.has_errors();
        match self.value {
            Some(value) if !failed => Ok((value, self.diagnostics)),
            _ => Err(self.diagnostics),
        }
    }
}

/// A diagnostic with no source position yet. Its text may echo secrets: redact it before showing it.
#[derive(Clone, Debug)]
pub struct ProviderDiagnostic {
    /// The severity, summary and detail.
    pub diagnostic: Diagnostic,
    /// The path of the attribute that the diagnostic refers to.
    pub path: Option<Path>,
    /// The request was sent but no valid response was received, so its outcome is unknown.
    pub lost: bool,
}

/// The diagnostics of one call.
pub type ProviderDiagnostics = Vec<ProviderDiagnostic>;

impl From<Diagnostic> for ProviderDiagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, path: None, lost: false }
    }
}

fn reports_unanswered_request(diagnostic: &Diagnostic) -> bool {
    let text = format!("{}: {}", diagnostic.summary, diagnostic.detail).to_lowercase();
    let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    contains_any(&UNANSWERED_REQUEST_PHRASES) && !contains_any(&CONNECT_FAILURE_PHRASES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_leaves_the_outcome_unknown_is_lost() {
        for (detail, was_stopped, expected) in [
            ("operation error EC2: CreateVpc, request canceled, context canceled", false, true),
            (r#"Post "https://example.test/v1": context deadline exceeded"#, false, true),
            (r#"Post "https://example.test/v1": EOF"#, false, true),
            ("read tcp 127.0.0.1:1->127.0.0.1:2: read: connection reset by peer", false, true),
            ("dial tcp 127.0.0.1:1: i/o timeout", false, false),
            ("InvalidParameter: timeout must be at most 900", false, false),
            ("AccessDenied", false, false),
            ("AccessDenied", true, true),
        ] {
            let reply = Reply::<()>::error(Diagnostic::error("Cannot create", detail));
            assert_eq!(reply.mark_unconfirmed_errors(was_stopped).is_lost(), expected, "{detail}");
        }
        let warning = Reply::<()>::error(Diagnostic::warning("Retried", "i/o timeout"));
        assert!(!warning.mark_unconfirmed_errors(true).is_lost());
    }
}
