//! Arguments of the commands that evaluate a configuration.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use install::DeprecationFilter;
use stackeval::{PlanOptions, Variable};
use state::PlanMode;

use super::{Json, Reveal};

#[derive(Args)]
pub struct Plan {
    /// Save the plan, so that exactly this can be applied later
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Write a resource block for each undeclared import target to this new file
    #[arg(long, value_name = "FILE")]
    pub generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub struct Apply {
    /// A saved plan, which is applied in one round without asking
    #[arg(conflicts_with_all = ["destroy", "refresh_only", "target", "target_file", "exclude", "exclude_file", "replace", "refresh", "minimal_refresh", "invoke", "changed", "group", "all"])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub rounds: Destroy,
}

#[derive(Args)]
pub struct Destroy {
    /// Apply without asking
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub struct Mode {
    /// Plan to destroy everything
    #[arg(long, conflicts_with_all = ["refresh_only", "replace"])]
    destroy: bool,
    /// Only record in state what has changed outside Cairn
    #[arg(long, conflicts_with_all = ["replace"])]
    refresh_only: bool,
}

impl Mode {
    pub fn to_plan_mode(&self) -> PlanMode {
        match self {
            Self { destroy: true, .. } => PlanMode::Destroy,
            Self { refresh_only: true, .. } => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        }
    }
}

#[derive(Args)]
pub struct Planning {
    /// Every deployment of a group
    #[arg(long, value_name = "NAME", conflicts_with_all = ["all", "deployment"])]
    pub group: Option<String>,
    /// Every deployment; in a Terragrunt unit, also the units below it
    #[arg(long, conflicts_with = "deployment")]
    pub all: bool,
    /// Only this stack, component, module or resource, and what it needs
    #[arg(long, value_name = "ADDR")]
    target: Vec<String>,
    /// Read more --target addresses from FILE, one on each line
    #[arg(long, value_name = "FILE")]
    target_file: Vec<String>,
    /// Everything except this address, and what depends on it
    #[arg(long, value_name = "ADDR")]
    exclude: Vec<String>,
    /// Read more --exclude addresses from FILE, one on each line
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<String>,
    /// Warn of deprecations in module:all, module:local or module:none [default: module:all]
    #[arg(long, value_name = "MODULES", value_parser = parse_deprecation_filter)]
    pub deprecation: Option<DeprecationFilter>,
    /// Print no progress: only plans, diagnostics and results
    #[arg(long)]
    pub concise: bool,
    /// Also write the JSON events to FILE
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    pub json_into: Option<PathBuf>,
    /// Replace this resource instance even if it has not changed
    #[arg(long, value_name = "ADDR")]
    replace: Vec<String>,
    /// Whether to read each object from its provider first [default: true]
    #[arg(long, value_name = "BOOL")]
    refresh: Option<bool>,
    /// Read an object from its provider only if it would otherwise change
    #[arg(long)]
    minimal_refresh: bool,
    /// Invoke this action, and change no resource
    #[arg(long, value_name = "ADDR")]
    pub invoke: Vec<String>,
    /// In OpenTofu's dialect, let a destroy succeed although it forgets objects
    #[arg(long)]
    pub suppress_forget_errors: bool,
    /// Skip components whose sources, inputs and provider settings are as at their last apply
    #[arg(long)]
    changed: bool,
    #[command(flatten)]
    pub variables: Variables,
    /// The most provider calls and provisioners at once
    #[arg(long, value_name = "N")]
    pub parallelism: Option<NonZeroUsize>,
    /// The most deployments at once
    #[arg(long, value_name = "N", default_value_t = stackeval::DEFAULT_CONCURRENCY)]
    pub deployments_at_once: NonZeroUsize,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub format: Json,
    #[command(flatten)]
    pub reveal: Reveal,
    #[command(flatten)]
    pub units: super::Units,
}

impl Planning {
    pub fn check_invocations(&self) -> crate::error::Result {
        match self.invoke.len() {
            0 | 1 => Ok(()),
            _ => Err(crate::error::Error::new(
                "Invalid arguments",
                "Only one action can be invoked at a time.",
            )),
        }
    }

    pub fn to_plan_options(&self, mode: PlanMode) -> PlanOptions {
        PlanOptions {
            mode,
            targets: self.target.clone(),
            excludes: self.exclude.clone(),
            target_files: self.target_file.clone(),
            exclude_files: self.exclude_file.clone(),
            replace: self.replace.clone(),
            skip_refresh: self.refresh == Some(false),
            minimal_refresh: self.minimal_refresh,
            invoke: self.invoke.first().cloned(),
            generate_config_out: None,
            changed_only: self.changed,
            variables: self.variables.0.clone(),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub struct Locking {
    /// How long to wait for another run's lock on the state, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "0s")]
    pub lock_timeout: Duration,
    /// Whether to lock Terraform's state; Cairn's own store is always locked [default: true]
    #[arg(long, value_name = "BOOL")]
    pub lock: Option<bool>,
}

#[derive(Args)]
pub struct Import {
    /// The resource instance that will manage the object
    #[arg(value_name = "ADDR")]
    pub address: String,
    /// The object's id, in the form that its provider documents
    pub id: String,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub units: super::Units,
}

#[derive(Args)]
pub struct Console {
    /// Evaluate inside this stack or component instance
    #[arg(long, value_name = "ADDR")]
    pub scope: Option<String>,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub reveal: Reveal,
}

#[derive(Args)]
pub struct Why {
    /// A stack, component, module, resource or instance; without one, all changes are grouped by root cause
    #[arg(value_name = "ADDR")]
    pub address: Option<String>,
    /// Explain this saved plan, and do not plan again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["var", "var-file"])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub reveal: Reveal,
    #[command(flatten)]
    pub units: super::Units,
}

/// `--var` and `--var-file` in command-line order, since later values take precedence.
#[derive(Default)]
pub struct Variables(pub Vec<Variable>);

/// Parses `NAME=VALUE`.
pub fn parse_variable(assignment: &str) -> Option<Variable> {
    let (name, text) = assignment.split_once('=')?;
    Some(Variable::Text { name: name.trim().into(), text: text.into() })
}

impl Args for Variables {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated =
            |name, value_name| Arg::new(name).long(name).value_name(value_name).action(ArgAction::Append);
        command
            .arg(repeated("var", "NAME=VALUE").help("Set a root variable"))
            .arg(repeated("var-file", "FILE").help("Set root variables from a .tfvars or .tfvars.json file"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut all: Vec<_> =
            given("var-file").map(|(index, file)| (index, Variable::File(file.clone()))).collect();
        for (index, assignment) in given("var") {
            // The argument is not repeated in the message: it may be a secret without its name.
            let malformed =
                || clap::Error::raw(clap::error::ErrorKind::ValueValidation, "--var takes NAME=VALUE");
            all.push((index, parse_variable(assignment).ok_or_else(malformed)?));
        }
        all.sort_by_key(|(index, _)| *index);
        Ok(Self(all.into_iter().map(|(_, variable)| variable).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn parse_deprecation_filter(text: &str) -> std::result::Result<DeprecationFilter, &'static str> {
    match text {
        "module:all" => Ok(DeprecationFilter::All),
        "module:local" => Ok(DeprecationFilter::Local),
        "module:none" => Ok(DeprecationFilter::None),
        _ => Err("expected module:all, module:local or module:none"),
    }
}
