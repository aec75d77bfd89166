//! The arguments that `extra_arguments` and `TF_CLI_ARGS` add to a command.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use config::early::VariableSource;
use config::environment::parse_bool;
use lang::{Diagnostics, Span};

use super::{Environment, PreparedUnit, build_error};
use crate::language::ExtraArguments;

/// The flags that take a value, which may be the next argument.
const VALUE_FLAGS: [&str; 7] =
    ["var", "var-file", "backend-config", "lock-timeout", "parallelism", "lockfile", "plugin-dir"];
/// The flags that affect only Terraform's own prompts and output.
const DISPLAY_FLAGS: [&str; 7] = [
    "input",
    "auto-approve",
    "no-color",
    "compact-warnings",
    "concise",
    "consolidate-warnings",
    "consolidate-errors",
];

/// The arguments of a unit that concern the engine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EngineArguments {
    /// `-refresh=false`.
    pub skip_refresh: bool,
    /// `-parallelism`.
    pub parallelism: Option<NonZeroUsize>,
    /// `-lock-timeout`.
    pub lock_timeout: Option<Duration>,
    /// `-lock=false`.
    pub skips_lock: bool,
    /// `-upgrade` of `init`.
    pub upgrades_providers: bool,
    /// `-lockfile=readonly` of `init`.
    pub is_lock_file_read_only: bool,
    /// Each `-plugin-dir` of `init`, which may be relative to the working directory.
    pub plugin_dirs: Vec<PathBuf>,
}

/// The parsed arguments of one command.
#[derive(Default)]
pub(super) struct CommandArguments {
    pub engine: EngineArguments,
    /// Each `-var` and `-var-file`, in increasing order of precedence.
    pub variables: Vec<(VariableSource, Span)>,
    /// The value of each `-backend-config`.
    pub backend_overrides: Vec<String>,
    /// `-reconfigure`, with which a change of the backend is intended.
    pub reconfigures: bool,
}

impl PreparedUnit {
    pub(super) fn list_argument_blocks(&self, command: &str) -> Vec<&ExtraArguments> {
        let blocks = self.config.terraform.extra_arguments.iter();
        blocks.filter(|block| block.commands.iter().any(|name| name == command)).collect()
    }

    /// Parses the arguments of `command`, which runs with `environment`.
    pub(super) fn parse_arguments(
        &self,
        command: &str,
        environment: &Environment,
    ) -> Result<CommandArguments, Diagnostics> {
        let (mut parsed, span) = (CommandArguments::default(), &self.config.span);
        for name in [format!("TF_CLI_ARGS_{command}"), "TF_CLI_ARGS".into()] {
            let Some(text) = environment.get(&name) else { continue };
            let invalid = || build_error("Invalid argument", format!("{name} has an unclosed quote."), span);
            parsed.add_arguments(&shlex::split(text).ok_or_else(invalid)?, &name, span)?;
        }
        for block in self.list_argument_blocks(command) {
            parsed.add_arguments(
                &block.arguments,
                &format!("The extra_arguments block {:?}", block.name.as_str()),
                &block.span,
            )?;
            // Terragrunt looks for an optional file in the directory in which it runs.
            let optional_files =
                block.optional_var_files.iter().filter(|path| self.run.root.join(path).exists());
            let files = block.required_var_files.iter().chain(optional_files);
            parsed
                .variables
                .extend(files.map(|path| (VariableSource::File(path.clone()), block.span.clone())));
        }
        Ok(parsed)
    }
}

impl CommandArguments {
    /// `origin` names the setting at `span` that has the `arguments`. Errors do not quote values, which may be secret.
    pub fn add_arguments(
        &mut self,
        arguments: &[String],
        origin: &str,
        span: &Span,
    ) -> Result<(), Diagnostics> {
        let mut remaining = arguments.iter().map(String::as_str).filter(|argument| !argument.is_empty());
        while let Some(argument) = remaining.next() {
            let Some(flag) = argument.strip_prefix("--").or(argument.strip_prefix('-')) else {
                let detail =
                    format!("{origin} has an argument that is not a flag, which Cairn does not support.");
                return Err(build_error("Unsupported argument", detail, span));
            };
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, value),
                None if VALUE_FLAGS.contains(&flag) => (flag, remaining.next().unwrap_or_default()),
                None => (flag, "true"),
            };
            match self.add_flag(name, value, span) {
                Some(true) => {}
                Some(false) => {
                    let detail = format!(
                        "{origin} has -{name}, which Cairn does not support for a single unit of a tree."
                    );
                    return Err(build_error("Unsupported argument", detail, span));
                }
                None => {
                    return Err(build_error(
                        "Invalid argument",
                        format!("{origin} has an invalid value for -{name}."),
                        span,
                    ));
                }
            }
        }
        Ok(())
    }

    /// Returns whether the flag is supported, or `None` if its `value` is not valid.
    fn add_flag(&mut self, name: &str, value: &str, span: &Span) -> Option<bool> {
        match name {
            "var" => {
                let (name, text) = value.split_once('=')?;
                self.variables
                    .push((VariableSource::Text { name: name.into(), text: text.into() }, span.clone()));
            }
            "var-file" | "plugin-dir" if value.is_empty() => return None,
            "plugin-dir" => self.engine.plugin_dirs.push(value.into()),
            "var-file" => self.variables.push((VariableSource::File(value.into()), span.clone())),
            "backend-config" => self.backend_overrides.push(value.into()),
            "reconfigure" => self.reconfigures = parse_bool(value)?,
            "refresh" => self.engine.skip_refresh = !parse_bool(value)?,
            "lock" => self.engine.skips_lock = !parse_bool(value)?,
            "lock-timeout" => self.engine.lock_timeout = Some(humantime::parse_duration(value).ok()?),
            "parallelism" => self.engine.parallelism = Some(value.parse().ok()?),
            "upgrade" => self.engine.upgrades_providers = parse_bool(value)?,
            "lockfile" => self.engine.is_lock_file_read_only = (value == "readonly").then_some(true)?,
            "backend" | "get" => return parse_bool(value),
            // Opening the state fails if there is one to migrate.
            "migrate-state" | "force-copy" => {}
            _ => return Some(DISPLAY_FLAGS.contains(&name)),
        }
        Some(true)
    }
}
