//! The error type of function calls.

use std::fmt::Display;

use crate::limits::LimitError;
use crate::{NumberError, PathError, Value};

/// The error of a failed function call.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// The index of the invalid argument, or the argument count if an argument is missing.
    pub argument: Option<usize>,
    /// The error message. It never quotes a sensitive or ephemeral value.
    pub message: String,
    /// Whether `try` and `can` must propagate the error, because catching it would give a result that differs from
    /// Terraform's.
    pub is_fatal: bool,
    /// The map or object whose keys are candidates for a spelling suggestion. `None` if any argument is marked.
    pub suggestion_source: Option<Value>,
    /// Text that may quote the arguments.
    detail: Option<String>,
}

/// The result type of a fallible function body.
pub(super) type CallResult<T> = Result<T, CallError>;

impl CallError {
    /// An error of the call as a whole. `message` must not quote any argument.
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            argument: None,
            message: message.into(),
            is_fatal: false,
            suggestion_source: None,
            detail: None,
        }
    }

    /// An error in one argument. `message` must not quote any argument.
    pub(super) fn from_argument(position: usize, message: impl Into<String>) -> Self {
        Self { argument: Some(position), ..Self::new(message) }
    }

    /// Adds text that may quote the arguments. It is shown only if none of them is marked.
    pub(super) fn with_detail(self, detail: impl Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    /// Sets `mapping` as the source of spelling suggestions, which are computed only if the error is reported.
    pub(super) fn with_suggestion_source(self, mapping: &Value) -> Self {
        Self { suggestion_source: Some(mapping.clone()), ..self }
    }

    /// Prevents `try` and `can` from catching the error.
    pub(super) fn into_fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    /// Adds a codec's error as the detail. If `cause` is a limit error, it replaces this error.
    pub(super) fn with_cause(self, cause: PathError) -> Self {
        let limit = [LimitError::Depth, LimitError::String]
            .into_iter()
            .find(|limit| limit.to_string() == cause.message);
        limit.map_or_else(|| self.with_detail(cause), Self::from)
    }

    /// Appends the detail to the message if no value in `args` is marked, and discards it otherwise.
    pub(super) fn resolve_detail(mut self, args: &[Value]) -> Self {
        let is_unmarked = args.iter().all(|arg| arg.deep_marks().is_empty());
        self.suggestion_source.take_if(|_| !is_unmarked);
        if let Some(detail) = self.detail.take().filter(|_| is_unmarked) {
            self.message = format!("{}: {detail}", self.message);
        }
        self
    }
}

impl From<LimitError> for CallError {
    fn from(error: LimitError) -> Self {
        Self::new(error.to_string()).into_fatal()
    }
}

impl From<NumberError> for CallError {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}
