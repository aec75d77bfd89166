//! The error type and the exit codes of commands.

use std::any::Any;
use std::fmt::Display;
use std::io;

use lang::{Diagnostic, Diagnostics, Failed, Hint, HintedError};
use state::{PlanFileError, StoreError};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The exit code of the process.
#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Changes = 2,
    /// Terraform's code for `fmt -check`.
    Unformatted = 3,
    /// Terraform's code for a missing command.
    NoCommand = 127,
}

impl Exit {
    /// Terraform's code for an error in `fmt`.
    pub const FORMAT_ERROR: Self = Self::Changes;
}

pub enum Error {
    /// Diagnostics not yet reported. Empty if the library already reported them.
    Diagnostics(Diagnostics),
    /// Standard output could not be written.
    Output(io::Error),
}

impl Error {
    pub fn new(summary: &str, detail: impl Display) -> Self {
        Diagnostic::error(summary, detail.to_string()).into()
    }
}

/// Converts an error to a diagnostic, with `summary` as its summary and the error as its detail. Hints are kept.
pub trait WithSummary<T> {
    fn with_summary(self, summary: &str) -> Result<T>;
}

impl<T, E: Display + Any> WithSummary<T> for std::result::Result<T, E> {
    fn with_summary(self, summary: &str) -> Result<T> {
        self.map_err(|error| match (&error as &dyn Any).downcast_ref::<StoreError>() {
            Some(error) => error.to_diagnostic(summary).into(),
            None => Diagnostic::error(summary, error.to_string()).with_hints(list_error_hints(&error)).into(),
        })
    }
}

impl From<Failed> for Error {
    fn from(_: Failed) -> Self {
        Self::Diagnostics(Vec::new())
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Diagnostics(vec![diagnostic])
    }
}

impl From<Box<Diagnostic>> for Error {
    fn from(diagnostic: Box<Diagnostic>) -> Self {
        (*diagnostic).into()
    }
}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Diagnostics(diagnostics)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// Treats `BrokenPipe` as success, because a reader such as `head` may close the pipe early.
pub fn ignore_broken_pipe(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Returns the hints of `error` if its type is one of the library's that have any.
fn list_error_hints(error: &dyn Any) -> Vec<Hint> {
    let hints = error.downcast_ref().map(StoreError::list_hints);
    let hints = hints.or_else(|| error.downcast_ref().map(PlanFileError::list_hints));
    #[cfg(feature = "fleet")]
    let hints = hints.or_else(|| error.downcast_ref().map(fleet::Error::list_hints));
    hints.unwrap_or_default()
}
