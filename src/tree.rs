//! Detects a Terragrunt tree, and maps commands to it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backends::Storage;
use config::FileKind;
use stackaddrs::ComponentInstance;
use stackeval::{Options, Project};
use state::{Plan, PlanMode};
use terragrunt::language::{STACK_FILE, find_unit_file, get_relative_path, is_tree};
use terragrunt::stack::{self, Operation, Request, Settings};
use terragrunt::unit::HookOutput;

use crate::args::{Command, Global, Planning, StateCommand, Units};
use crate::directory::{find_logical_directory, get_working_directory};
use crate::error::{Error, Result};
use crate::report::Reporter;

/// A command in a tree or in one of its units.
pub struct TreeRun {
    pub directory: PathBuf,
    request: Request,
}

/// What a command does in a tree.
enum Support<'a> {
    Plans(Operation, &'a Planning),
    Runs(Operation, Option<&'a Units>),
    /// The command reads no project.
    Independent,
    Unsupported,
}

fn classify_command(command: &Command) -> Support<'_> {
    match command {
        Command::Plan(args) => Support::Plans(Operation::Plan, &args.planning),
        Command::Drift(args) => Support::Plans(Operation::Plan, &args.planning),
        Command::Apply(args) => Support::Plans(Operation::Apply, &args.rounds.planning),
        Command::Destroy(args) => Support::Plans(Operation::Destroy, &args.planning),
        Command::Refresh(planning) => Support::Plans(Operation::Refresh, planning),
        Command::Init(args) => Support::Runs(Operation::Init, Some(&args.units)),
        Command::Validate(args) => Support::Runs(Operation::Validate, Some(&args.units)),
        Command::Graph(args) => Support::Runs(Operation::Graph, Some(&args.units)),
        Command::Why(args) => Support::Runs(Operation::Plan, Some(&args.units)),
        Command::Import(args) => Support::Runs(Operation::Import, Some(&args.units)),
        Command::Output(args) => Support::Runs(Operation::Output, Some(&args.units)),
        Command::State {
            command: StateCommand::List(_) | StateCommand::Rm(_) | StateCommand::Dismiss(_),
        } => Support::Runs(Operation::Output, None),
        Command::ForceUnlock(_) => Support::Runs(Operation::Output, None),
        Command::Show(args) if args.plan.is_some() && !args.config => Support::Runs(Operation::Output, None),
        Command::Fmt(_)
        | Command::Render(_)
        | Command::Test(_)
        | Command::Lsp { .. }
        | Command::Metadata { .. }
        | Command::Login(_)
        | Command::Logout(_)
        | Command::Terraform { .. }
        | Command::Completions { .. }
        | Command::ManPages { .. }
        | Command::Version(_) => Support::Independent,
        Command::Show(_)
        | Command::State { .. }
        | Command::Taint(_)
        | Command::Untaint(_)
        | Command::Query(_)
        | Command::Console(_)
        | Command::Workspace { .. }
        | Command::Deployments(_)
        | Command::Fleet { .. }
        | Command::Providers { .. }
        | Command::Modules(_)
        | Command::Get(_) => Support::Unsupported,
    }
}

/// Terraform's files take precedence over the units below them. So does a store that Cairn has already used, and
/// the copy of a unit's file in its working directory is not a unit.
fn is_tree_directory(directory: &Path) -> bool {
    let is_project_file =
        |name: &str| matches!(FileKind::from_path(name), Some(FileKind::Module | FileKind::Stack));
    let has_own_file = find_unit_file(directory).is_some() || directory.join(STACK_FILE).is_file();
    let may_be_tree =
        has_own_file || config::list_files(directory, is_project_file).is_ok_and(|names| names.is_empty());
    may_be_tree
        && !directory.join(state::STATE_DIR).exists()
        && !directory.iter().any(|name| name == ".terragrunt-cache")
        && (has_own_file || is_tree(directory))
}

impl TreeRun {
    /// Returns `None` unless `command` concerns a tree in the working directory. `name` is the command's name.
    pub fn detect(
        command: &Command,
        name: &str,
        global: &Global,
        reporter: &Reporter,
    ) -> Result<Option<Self>> {
        let support = classify_command(command);
        if reporter.get_settings().frontend.is_terraform() || matches!(support, Support::Independent) {
            return Ok(None);
        }
        let mut settings = match support {
            Support::Plans(_, Planning { units, .. }) | Support::Runs(_, Some(units)) => units.to_settings(),
            _ => Settings::default(),
        };
        let has_options = settings != Settings::default();
        if !is_tree_directory(&get_working_directory()?) {
            let detail = "This directory is not a Terragrunt tree, so Terragrunt's options do not apply.";
            return if has_options { Err(Error::new("Invalid arguments", detail)) } else { Ok(None) };
        }
        let (Support::Plans(operation, _) | Support::Runs(operation, _)) = support else {
            let detail = format!(
                "`{name}` does not support this use in a Terragrunt tree. Each unit's state is Terraform's, so run the \
                 command with Terragrunt instead."
            );
            return Err(Error::new("Not supported in a Terragrunt tree", detail));
        };
        let has_saved_plan = match command {
            Command::Apply(args) => args.plan.is_some(),
            Command::Why(args) => args.plan.is_some(),
            _ => false,
        };
        if has_saved_plan && (Settings { updates_sources: false, ..settings.clone() }) != Settings::default()
        {
            return Err(Error::new(
                "Invalid arguments",
                "A saved plan has its own filters, features and sources.",
            ));
        }
        settings.is_recursive = matches!(support, Support::Plans(_, planning) if planning.all);
        let is_destroy = match command {
            Command::Plan(args) => args.mode.to_plan_mode() == PlanMode::Destroy,
            Command::Apply(args) => args.mode.to_plan_mode() == PlanMode::Destroy,
            _ => operation == Operation::Destroy,
        };
        let (directory, reporter) = (find_logical_directory(global)?, reporter.clone());
        let root = directory.clone();
        let on_output = move |output: &HookOutput<'_>| print_hook_output(&reporter, &root, output);
        let variables = command.variables().to_vec();
        let request =
            Request { operation, is_destroy, settings, variables, on_output: Some(Arc::new(on_output)) };
        Ok(Some(Self { directory, request }))
    }

    /// Loads the tree, and checks that it is the one that `saved` was made from.
    pub async fn load_project(&self, options: Options, saved: Option<&Plan>) -> Result<Project> {
        let request = self.request.clone();
        Ok(match saved {
            Some(plan) => stack::load_planned_project(&self.directory, options, request, plan).await?,
            None => stack::load_project(&self.directory, options, request).await?,
        })
    }

    /// Opens the states of the selected units, without loading their modules.
    pub async fn open_storage(&self, options: Options) -> Result<Storage> {
        Ok(stack::open_storage(&self.directory, options, self.request.clone()).await?)
    }
}

fn print_hook_output(reporter: &Reporter, root: &Path, output: &HookOutput<'_>) {
    let unit = ComponentInstance::from_unit_path(&get_relative_path(root, output.unit_directory));
    let line = format!("{unit} ({}): {}", output.hook, output.line);
    let line = lang::replace_control_characters(&line);
    match reporter.is_text() && !output.is_stderr {
        true => reporter.write_text(|text| writeln!(text.out, "{line}")),
        false => reporter.print_notice(&line),
    }
}
