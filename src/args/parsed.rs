//! The result of parsing either command line.

use super::{Arguments, Global};
use crate::error::Error;

/// A parsed command line.
pub struct Invocation {
    pub command_name: String,
    pub arguments: Arguments,
}

/// An invalid command line, with the output options that could be recognized in it.
pub struct UsageError {
    pub channel: Channel,
    pub global: Global,
    pub error: Error,
}

/// The format of a command's standard output while it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// Human-readable progress.
    Text,
    /// One JSON event per line, including diagnostics.
    Events,
    /// One JSON document with all diagnostics, written when the command ends.
    ValidationResult,
    /// No progress output: the command prints its own document.
    Quiet,
    /// As `Quiet`, for a document that programs parse, so no diagnostic may be written to standard output.
    Silent,
}

/// Returns the channel that `--json` selects for the command `name`, for arguments that do not parse.
pub fn get_json_channel(name: &str) -> Channel {
    match name {
        "validate" => Channel::ValidationResult,
        "init" | "plan" | "apply" | "destroy" | "refresh" => Channel::Events,
        _ => Channel::Quiet,
    }
}
