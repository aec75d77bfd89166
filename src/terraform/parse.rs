//! Parses the whole of Terraform's command line: global flags, the command, and `TF_CLI_ARGS`.

use std::ffi::OsString;

use clap::Parser;
use config::environment::parse_bool;
use config::settings::Dialect;

use super::flags::{ParsedFlags, split_flag};
use super::spec::Spec;
use super::{commands, help};
use crate::args::{self, Arguments, Channel, Global, Invocation, UsageError};
use crate::error::Exit;
use crate::error::{Error, Result};

const VERSION_FLAGS: [&str; 3] = ["-v", "-version", "--version"];
const HELP_FLAGS: [&str; 3] = ["-h", "-help", "--help"];

/// Parses `raw_arguments`, the first of which is the program. Exits after it prints help.
pub fn parse_invocation(
    dialect: Dialect,
    raw_arguments: &[OsString],
) -> std::result::Result<Invocation, UsageError> {
    let mut words = Vec::new();
    let parsed = parse_words(dialect, raw_arguments, &mut words);
    parsed.map_err(|error| {
        let has_flag = |name: &str| words.iter().any(|word| split_flag(word) == Some((name, None)));
        let channel = match words.first().filter(|_| has_flag("json")) {
            Some(command) => args::get_json_channel(command),
            None => Channel::Quiet,
        };
        UsageError { channel, global: Global { no_color: has_flag("no-color"), ..Global::default() }, error }
    })
}

/// Leaves the command and its arguments, with those from the environment, in `words`.
fn parse_words(dialect: Dialect, raw_arguments: &[OsString], words: &mut Vec<String>) -> Result<Invocation> {
    for argument in raw_arguments.iter().skip(1) {
        let invalid = || Error::new("Invalid arguments", "An argument is not valid UTF-8.");
        words.push(argument.to_str().ok_or_else(invalid)?.to_owned());
    }
    let directory = take_directory(words)?;
    if words.iter().any(|word| VERSION_FLAGS.contains(&word.as_str())) {
        words.retain(|word| split_flag(word) == Some(("json", None)));
        words.insert(0, "version".into());
    }
    let spec = select_command(dialect, words)?;
    let name_length = spec.name.split(' ').count();
    let specific_variable = format!("TF_CLI_ARGS_{}", spec.name.replace([' ', '-'], "_"));
    for name in ["TF_CLI_ARGS", &specific_variable] {
        words.splice(name_length..name_length, args::spelling::read_environment_arguments(name)?);
    }
    let flags = ParsedFlags::parse(spec, dialect, &words[name_length..])?;
    let mut translated: Vec<_> = ["cairn".to_owned()].into_iter().chain(directory).collect();
    translated.extend(spec.cairn_name.split(' ').map(str::to_owned));
    translated.extend(flags.to_cairn_arguments()?);
    let mut arguments = Arguments::try_parse_from(&translated).map_err(convert_clap_error)?;
    flags.update_global_options(&mut arguments.global)?;
    arguments.global.state.skips_lock = flags.find_value("lock") == Some("false");
    let is_input_disabled = std::env::var("TF_INPUT").is_ok_and(|text| parse_bool(&text) == Some(false));
    arguments.global.input = Some(!is_input_disabled && flags.find_value("input") != Some("false"));
    Ok(Invocation { command_name: spec.name.into(), arguments })
}

/// Removes `-chdir` from the flags before the command, and returns it as Cairn's option.
fn take_directory(words: &mut Vec<String>) -> Result<Option<String>> {
    let mut global_flags = words.iter().map_while(|word| split_flag(word)).enumerate();
    let Some((index, (_, directory))) = global_flags.find(|(_, (name, _))| *name == "chdir") else {
        return Ok(None);
    };
    let detail = "It must include an equals sign followed by a directory path, like -chdir=example.";
    let directory = directory.filter(|directory| !directory.is_empty());
    let option = format!("--chdir={}", directory.ok_or_else(|| Error::new("Invalid -chdir option", detail))?);
    words.remove(index);
    Ok(Some(option))
}

fn select_command(dialect: Dialect, words: &[String]) -> Result<&'static Spec> {
    let is_help_flag = |word: &String| HELP_FLAGS.contains(&word.as_str());
    let requests_help = words.iter().take_while(|word| *word != "--").any(is_help_flag);
    let names: Vec<_> = words.iter().filter(|word| !is_help_flag(word)).map(String::as_str).take(2).collect();
    let Some(&first) = names.first() else {
        help::exit_with_text(
            &help::format_overview(dialect),
            if requests_help { Exit::Success } else { Exit::NoCommand },
        )
    };
    if first.starts_with('-') {
        let detail = "Only -chdir, -help and -version may precede the command. Put other flags after it.";
        return Err(Error::new("Invalid flags before the subcommand", detail));
    }
    if dialect == Dialect::Terraform && matches!(first, "stacks" | "rpcapi") {
        let detail = "This command belongs to HCP Terraform. Run `cairn` to plan and apply a stack locally.";
        return Err(Error::new(&format!("Cairn does not support `terraform {first}`"), detail));
    }
    let spec =
        commands::find_command(dialect, &names.join(" ")).or_else(|| commands::find_command(dialect, first));
    match (spec, help::format_group(dialect, first)) {
        (Some(spec), _) if requests_help => {
            help::exit_with_text(&help::format_command(dialect, spec), Exit::Success)
        }
        (Some(spec), _) => Ok(spec),
        (None, Some(text)) => {
            help::exit_with_text(&text, if requests_help { Exit::Success } else { Exit::Failure })
        }
        (None, None) => help::exit_with_text(&help::format_unknown_command(dialect, first), Exit::Failure),
    }
}

/// Keeps clap's message, with Terraform's spelling of the flags and without Cairn's usage.
fn convert_clap_error(mut error: clap::Error) -> Error {
    args::redaction::redact_arguments(&mut error, &[]);
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Error::new("Invalid arguments", message.replace("--", "-").trim_end())
}
