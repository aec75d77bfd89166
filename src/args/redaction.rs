//! Redacts secrets from argument parsing errors.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use lang::secrets::{OutputKind, PLACEHOLDER, redact_text};

/// Redacts the argument that `error` quotes. An unexpected argument after `--var` may be part of an unquoted secret.
pub fn redact_arguments(error: &mut clap::Error, arguments: &[OsString]) {
    let sets_variable = arguments
        .iter()
        .any(|argument| argument == "--var" || argument.as_encoded_bytes().starts_with(b"--var="));
    let is_unexpected = error.kind() == ErrorKind::UnknownArgument;
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
        let Some(ContextValue::String(argument)) = error.get(kind) else { continue };
        let is_positional = is_unexpected && !argument.starts_with('-');
        let redacted = match argument.split_once('=') {
            _ if is_positional && sets_variable => PLACEHOLDER.into(),
            Some((name, _)) if is_positional && !name.contains(':') => format!("{name}={PLACEHOLDER}"),
            _ => redact_text(argument, OutputKind::Message).into_owned(),
        };
        error.insert(kind, ContextValue::String(redacted));
    }
}
