//! Options that are given more than once.
//!
//! clap retains only the last value, so conflicting values are detected before parsing.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use clap::ArgAction;

use super::find_argument;
use crate::error::{Error, Result};

/// One occurrence of an option in the arguments. No value starts with a dash unless it follows `=`.
struct Occurrence<'a> {
    command: &'a str,
    long_name: &'a str,
    index: usize,
    inline_value: Option<&'a OsStr>,
}

impl Occurrence<'_> {
    /// Returns the option's index range in `arguments`, and its value. `None` for an unknown or multi-valued option.
    fn resolve_value<'a>(&'a self, arguments: &'a [OsString]) -> Option<(Range<usize>, &'a OsStr)> {
        let action = find_argument(self.command, self.long_name)?.get_action();
        let index = self.index;
        match self.inline_value {
            _ if matches!(action, ArgAction::Append) => None,
            Some(value) => Some((index..index + 1, value)),
            None if action.takes_values() => Some((index..index + 2, arguments.get(index + 1)?)),
            None => Some((index..index + 1, OsStr::new("true"))),
        }
    }
}

fn list_options<'a>(command: &'a str, arguments: &'a [OsString]) -> Vec<Occurrence<'a>> {
    let options = arguments.iter().take_while(|argument| *argument != "--").enumerate();
    options.filter_map(|(index, argument)| parse_option(command, index, argument)).collect()
}

fn parse_option<'a>(command: &'a str, index: usize, argument: &'a OsStr) -> Option<Occurrence<'a>> {
    let (long_name, rest) = match argument.as_bytes() {
        [b'-', b'-', rest @ ..] => {
            let (name, rest) =
                rest.split_at(rest.iter().position(|byte| *byte == b'=').unwrap_or(rest.len()));
            (str::from_utf8(name).ok()?, rest)
        }
        [b'-', b'C', rest @ ..] => ("chdir", rest),
        [b'-', b'd', rest @ ..] => ("deployment", rest),
        _ => return None,
    };
    let inline_value = (!rest.is_empty()).then(|| OsStr::from_bytes(rest.strip_prefix(b"=").unwrap_or(rest)));
    Some(Occurrence { command, long_name, index, inline_value })
}

/// Fails if `arguments` give a single-valued option two different values. `source` names them in the error.
pub(super) fn check_conflicts(command: &str, arguments: &[OsString], source: &str) -> Result {
    let mut options = list_options(command, arguments);
    options.sort_by_key(|option| option.long_name);
    for [first, second] in options.array_windows() {
        let name = first.long_name;
        if name == second.long_name
            && let (Some((_, first)), Some((_, second))) =
                (first.resolve_value(arguments), second.resolve_value(arguments))
            && first != second
        {
            // The values are not quoted: a URL may contain a password.
            let advice = match name {
                "deployment" => " --group NAME and --all select several deployments.",
                _ => "",
            };
            let detail = format!("{source} gives --{name} different values, but it takes one.{advice}");
            return Err(Error::new("Conflicting options", detail));
        }
    }
    Ok(())
}

/// Returns `defaults` without the single-valued options that `arguments` set too.
pub(super) fn remove_overridden(
    command: &str,
    defaults: &[OsString],
    arguments: &[OsString],
) -> Vec<OsString> {
    let given = list_options(command, arguments);
    let overridden: Vec<_> = list_options(command, defaults)
        .iter()
        .filter(|option| given.iter().any(|other| other.long_name == option.long_name))
        .filter_map(|option| Some(option.resolve_value(defaults)?.0))
        .flatten()
        .collect();
    let kept = defaults.iter().enumerate().filter(|(index, _)| !overridden.contains(index));
    kept.map(|(_, argument)| argument.clone()).collect()
}

pub(super) fn find_last_value(command: &str, arguments: &[OsString], long_name: &str) -> Option<OsString> {
    let option =
        list_options(command, arguments).into_iter().rfind(|option| option.long_name == long_name)?;
    Some(option.resolve_value(arguments)?.1.to_owned())
}
