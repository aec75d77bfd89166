//! Parses one command's flags in Go's syntax, and translates them to Cairn's arguments.

use config::environment::parse_bool;
use config::settings::Dialect;
use lang::secrets::{OutputKind, redact_text};

use super::spec::{Flag, FlagKind, FlagTarget, Spec};
use crate::args::Global;
use crate::error::{Error, Result};

/// Terraform accepts these after positional arguments too.
const TRAILING_FLAGS: [&str; 2] = ["-no-color", "-compact-warnings"];

/// The flags of one command, in order and without overridden occurrences, and its positional arguments.
pub struct ParsedFlags {
    /// The value of a boolean is `true` or `false`.
    flags: Vec<(&'static Flag, String)>,
    operands: Vec<String>,
}

/// Returns the name and the inline value of the flag in `word`, or `None` if `word` is a positional argument.
pub fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-')).filter(|flag| !flag.is_empty())?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

fn build_syntax_error(detail: String) -> Error {
    Error::new("Failed to parse command-line flags", redact_text(&detail, OutputKind::Message))
}

impl ParsedFlags {
    pub fn parse(spec: &Spec, dialect: Dialect, words: &[String]) -> Result<Self> {
        let (trailing_flags, words): (Vec<_>, Vec<_>) =
            words.iter().map(String::as_str).partition(|word| TRAILING_FLAGS.contains(word));
        let mut words = trailing_flags.into_iter().chain(words).peekable();
        let mut flags: Vec<(&'static Flag, String)> = Vec::new();
        while let Some((name, inline_value)) = words.peek().copied().and_then(split_flag) {
            words.next();
            let flag = spec.iter_flags(dialect).find(|flag| flag.name == name);
            let flag =
                flag.ok_or_else(|| build_syntax_error(format!("flag provided but not defined: -{name}")))?;
            let value = match flag.kind {
                FlagKind::Switch | FlagKind::Boolean => {
                    let text = inline_value.unwrap_or("true");
                    let detail = || format!("invalid boolean value {text:?} for -{name}: parse error");
                    parse_bool(text).ok_or_else(|| build_syntax_error(detail()))?.to_string()
                }
                FlagKind::Value | FlagKind::List => inline_value
                    .or_else(|| words.next())
                    .ok_or_else(|| build_syntax_error(format!("flag needs an argument: -{name}")))?
                    .to_owned(),
            };
            if flag.kind != FlagKind::List {
                flags.retain(|(earlier, _)| earlier.name != name);
            }
            let is_default = match flag.kind {
                FlagKind::Switch => value == "false",
                FlagKind::Value => value.is_empty(),
                FlagKind::Boolean | FlagKind::List => false,
            };
            flags.extend((!is_default).then_some((flag, value)));
        }
        words.next_if_eq(&"--");
        let operands: Vec<_> = words.map(str::to_owned).collect();
        check_operand_count(spec, operands.len())?;
        flags.retain(|(flag, _)| operands.is_empty() || !flag.is_ignored_with_operand);
        Ok(Self { flags, operands })
    }

    pub fn find_value(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|(flag, _)| flag.name == name).map(|(_, value)| value.as_str())
    }

    /// Returns the options and positional arguments of Cairn's command.
    pub fn to_cairn_arguments(&self) -> Result<Vec<String>> {
        let (mut arguments, mut operands) = (Vec::new(), self.operands.clone());
        for (flag, value) in &self.flags {
            match flag.target {
                FlagTarget::Option(name) if flag.kind == FlagKind::Switch => {
                    arguments.push(format!("--{name}"))
                }
                FlagTarget::Option(name) => arguments.push(format!("--{name}={value}")),
                FlagTarget::Operand => operands.push(value.clone()),
                FlagTarget::Global(_) | FlagTarget::Ignored => {}
                FlagTarget::Unsupported => {
                    return Err(Error::new(&format!("Cairn does not support -{}", flag.name), flag.help));
                }
            }
        }
        arguments.extend((!operands.is_empty()).then(|| "--".to_owned()));
        arguments.extend(operands);
        Ok(arguments)
    }

    /// Stores the flags for which Cairn's command has no option.
    pub fn update_global_options(&self, global: &mut Global) -> Result {
        self.flags.iter().try_for_each(|(flag, value)| match flag.target {
            // The value is not quoted: it may be a secret without its name.
            FlagTarget::Global(setter) => setter(global, value)
                .ok_or_else(|| build_syntax_error(format!("-{} takes {}", flag.name, flag.value_name))),
            _ => Ok(()),
        })
    }
}

fn check_operand_count(spec: &Spec, count: usize) -> Result {
    let Spec { name, operand_usage, operand_count, .. } = spec;
    let summary = match count {
        _ if count > *operand_count.end() => "Too many command line arguments",
        _ if count < *operand_count.start() => "Required argument missing",
        _ => return Ok(()),
    };
    let detail = match *operand_usage {
        "" => format!(
            "The {name} command takes no positional arguments. To select a directory, use the global -chdir flag."
        ),
        _ => format!("The {name} command takes {operand_usage}, after all of its flags."),
    };
    Err(Error::new(summary, detail))
}
