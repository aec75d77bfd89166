//! Terraform command-line compatibility: single-dash flags, `TF_CLI_ARGS`, and advice for unsupported options.

use std::ffi::OsString;

use super::{Global, find_argument, repeats};
use crate::error::{Error, Result};

/// Converts `arguments` to the form that clap parses, and inserts `TF_CLI_ARGS`. `complete_advice` adds the global
/// options to the commands that an error recommends.
pub fn normalize_arguments(
    arguments: Vec<OsString>,
    complete_advice: impl Fn(&str) -> String,
) -> Result<Vec<OsString>> {
    let mut arguments = normalize_dashes(arguments);
    let Some(command_index) = find_command_index(&arguments) else { return Ok(resolve_switches(arguments)) };
    let command = arguments[command_index].to_string_lossy().into_owned();
    repeats::check_conflicts(&command, &arguments, "The command line")?;
    if let Some((argument, advice)) =
        arguments[command_index..].iter().find_map(|argument| get_option_advice(&command, argument.to_str()?))
    {
        return Err(Error::new(&format!("Cairn has no {command} {argument}"), complete_advice(advice)));
    }
    let has_subcommand = matches!(&*command, "state" | "providers" | "fleet" | "metadata" | "workspace");
    let subcommand_offset = find_command_index(&arguments[command_index..]).filter(|_| has_subcommand);
    let end = command_index + subcommand_offset.unwrap_or(0) + 1;
    for name in [format!("TF_CLI_ARGS_{command}"), "TF_CLI_ARGS".into()] {
        let extra = read_environment_arguments(&name)?;
        let extra = normalize_dashes(extra.into_iter().map(OsString::from).collect());
        repeats::check_conflicts(&command, &extra, &name)?;
        let defaults = repeats::remove_overridden(&command, &extra, &arguments);
        arguments.splice(end..end, defaults);
    }
    Ok(resolve_switches(arguments))
}

/// Splits the environment variable `name` into shell words, without expanding them.
pub fn read_environment_arguments(name: &str) -> Result<Vec<String>> {
    shlex::split(&std::env::var(name).unwrap_or_default())
        .ok_or_else(|| Error::new(&format!("Invalid {name}"), "A quote is not closed."))
}

/// Returns the global options that hints include, even if `arguments` do not parse.
pub fn find_global_options(arguments: &[OsString]) -> Global {
    Global {
        dir: find_option_value(arguments, "chdir").map(Into::into),
        deployment: find_option_value(arguments, "deployment").and_then(|name| name.into_string().ok()),
        ..Global::default()
    }
}

/// The last value of the option `long_name`, even if the arguments do not parse.
pub fn find_option_value(arguments: &[OsString], long_name: &str) -> Option<OsString> {
    repeats::find_last_value(
        find_command_name(arguments).unwrap_or_default(),
        &normalize_dashes(arguments.to_vec()),
        long_name,
    )
}

/// The command's name, even if the arguments do not parse.
pub fn find_command_name(arguments: &[OsString]) -> Option<&str> {
    arguments[find_command_index(arguments)?].to_str()
}

fn find_command_index(arguments: &[OsString]) -> Option<usize> {
    let takes_value = |flag: &OsString| {
        ["-C", "-chdir", "--chdir", "-d", "--deployment"].iter().any(|option| flag == option)
    };
    (1..arguments.len()).find(|&index| {
        !arguments[index].as_encoded_bytes().starts_with(b"-") && !takes_value(&arguments[index - 1])
    })
}

fn normalize_dashes(arguments: Vec<OsString>) -> Vec<OsString> {
    map_options(arguments, |argument| Some(normalize_option(argument)))
}

/// Applies `convert` to the `arguments` before `--`.
fn map_options(
    mut arguments: Vec<OsString>,
    convert: impl Fn(OsString) -> Option<OsString>,
) -> Vec<OsString> {
    let literal = arguments
        .split_off(arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len()));
    arguments.into_iter().filter_map(convert).chain(literal).collect()
}

/// Converts `-name` to `--name`.
fn normalize_option(argument: OsString) -> OsString {
    if argument == "-v" {
        return "--version".into();
    }
    let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else { return argument };
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    if name.len() < 2 || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        return argument;
    }
    format!("--{flag}").into()
}

/// Converts `--flag=true` to `--flag`, and removes `--flag=false`.
fn resolve_switches(arguments: Vec<OsString>) -> Vec<OsString> {
    let is_switch =
        |name: &str| find_argument("", name).is_some_and(|option| !option.get_action().takes_values());
    map_options(arguments, |argument| {
        match argument.to_str().and_then(|text| text.strip_prefix("--")?.split_once('=')) {
            Some((name, value @ ("true" | "false"))) if is_switch(name) => {
                (value == "true").then(|| format!("--{name}").into())
            }
            _ => Some(argument),
        }
    })
}

fn get_option_advice<'a>(command: &str, argument: &'a str) -> Option<(&'a str, &'static str)> {
    let name = argument.split('=').next()?;
    let advice = "Only Terraform's command line has this option. `cairn state import FILE` copies a state file to \
                  Cairn's own store.";
    (command != "workspace" && matches!(name, "--state" | "--state-out")).then_some((name, advice))
}
