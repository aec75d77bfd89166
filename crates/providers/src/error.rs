//! Launch, transport and encoding errors, as distinct from the diagnostics that a provider reports.

use lang::{Diagnostic, PathError, Str};
use stackaddrs::ProviderSource;

use crate::ProviderDiagnostic;

/// Each message continues a sentence that starts with the provider's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error("could not be started: {0}")]
    Launch(String),
    #[error("has an invalid schema: {0}.")]
    Schema(String),
    #[error("has no {0} named {1:?}.")]
    NotInSchema(&'static str, Str),
    #[error("cannot be sent a value that does not fit its schema: {0}.")]
    Request(PathError),
    #[error("returned a value that does not fit its schema: {0}. This is a bug in the provider.")]
    Response(PathError),
    #[error("does not support the call {0}.")]
    Unimplemented(&'static str),
    #[error("had already stopped, so {0} was not called.")]
    NotRunning(&'static str),
    #[error("stopped during {method}: {report}")]
    Crashed { method: &'static str, report: String },
    #[error("failed to answer {method}: {reason}.")]
    NoResponse { method: &'static str, reason: String },
}

impl PluginError {
    pub(crate) fn from_launch_failure(reason: impl std::fmt::Display) -> Self {
        Self::Launch(format!("{reason}."))
    }

    pub(crate) fn to_diagnostic(&self, provider: &ProviderSource) -> ProviderDiagnostic {
        let (summary, lost) = match self {
            Self::Launch(_) => ("Failed to start provider", false),
            Self::Schema(_) => ("Invalid provider schema", false),
            Self::NotInSchema(..) | Self::Request(_) => ("Invalid provider request", false),
            Self::Unimplemented(_) => ("Unsupported provider call", false),
            Self::NotRunning(_) => ("Provider is not running", false),
            Self::Response(_) => ("Provider produced an invalid value", true),
            Self::Crashed { .. } => ("Provider crashed", true),
            Self::NoResponse { .. } => ("Provider did not answer", true),
        };
        let diagnostic = Diagnostic::error(summary, format!("The provider {provider} {self}"));
        ProviderDiagnostic { diagnostic, path: None, lost }
    }
}
