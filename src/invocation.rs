//! Parses the arguments of either command line.

use std::ffi::OsString;

use clap::Parser;

use crate::args::{
    Arguments, Channel, Invocation, UsageError, get_json_channel, redaction, spelling, suggestions,
};
use crate::error::{Error, Result, ignore_broken_pipe};
use crate::frontend::Frontend;
use crate::plan_output;
use crate::report::hints::Hints;

/// Parses this process's arguments. Exits after it prints help.
pub fn parse_invocation() -> std::result::Result<Invocation, UsageError> {
    let raw_arguments = Frontend::list_arguments();
    if let Frontend::Terraform(dialect) = Frontend::get_current() {
        return crate::terraform::parse_invocation(dialect, &raw_arguments)
            .inspect_err(|_| plan_output::discard_after_invalid_arguments(&raw_arguments));
    }
    let command_name = spelling::find_command_name(&raw_arguments).unwrap_or_default().to_owned();
    let has_json = raw_arguments.iter().any(|argument| argument == "--json" || argument == "-json");
    let channel = if has_json { get_json_channel(&command_name) } else { Channel::Quiet };
    match parse_arguments(&raw_arguments, channel) {
        Ok(arguments) => Ok(Invocation { command_name, arguments }),
        Err(error) => {
            Err(UsageError { channel, global: spelling::find_global_options(&raw_arguments), error })
        }
    }
}

fn parse_arguments(raw_arguments: &[OsString], channel: Channel) -> Result<Arguments> {
    let complete_advice =
        |advice: &str| Hints::new(&spelling::find_global_options(raw_arguments)).complete_commands(advice);
    let normalized = spelling::normalize_arguments(raw_arguments.to_vec(), complete_advice);
    let normalized =
        normalized.inspect_err(|_| plan_output::discard_after_invalid_arguments(raw_arguments))?;
    let mut error = match Arguments::try_parse_from(&normalized) {
        Ok(mut arguments) => {
            let lock = spelling::find_option_value(&normalized, "lock");
            arguments.global.state.skips_lock = lock.is_some_and(|value| value == "false");
            return Ok(arguments);
        }
        Err(error) => error,
    };
    suggestions::remove_unsafe_suggestions(&mut error);
    redaction::redact_arguments(&mut error, &normalized);
    if error.use_stderr() {
        plan_output::discard_after_invalid_arguments(&normalized);
    }
    if error.use_stderr() && channel != Channel::Quiet {
        return Err(Error::new(
            "Invalid arguments",
            error.to_string().trim_start_matches("error: ").trim_end(),
        ));
    }
    // Clap would exit with 2, which here means that a plan has changes.
    let failed = ignore_broken_pipe(error.print()).is_err() || error.use_stderr();
    std::process::exit(i32::from(failed));
}
