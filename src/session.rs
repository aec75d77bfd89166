//! The context of a command: global options, the reporter, and library options derived from them.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::{Path, PathBuf};

use backends::{PlanContainer, StateOptions, Storage};
use config::tree::Root;
use install::InstallOptions;
use lang::Diagnostic;
use stackeval::{Deployment, Options, Project};
use state::{Plan, PlanMode};
use views::render::text::TextWriter;
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use crate::args::{Global, Locking, Planning, Reveal};
use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary, ignore_broken_pipe};
use crate::frontend::Frontend;
use crate::report::Reporter;
use crate::report::hints::{Hints, format_stored_hint};

/// The worker stack size, sufficient for the parser's and evaluator's nesting limits. Unused pages are not resident.
const WORKER_STACK_BYTES: usize = 16 << 20;

pub type Stdout = BufWriter<StdoutLock<'static>>;

pub struct Session<'a> {
    pub frontend: Frontend,
    pub global: &'a Global,
    pub reporter: &'a Reporter,
    /// The process's directory before `-C` took effect.
    pub working_directory: Option<PathBuf>,
    pub variables: &'a [stackeval::Variable],
    /// Set if the working directory is a Terragrunt tree or unit.
    pub tree: Option<crate::tree::TreeRun>,
}

impl Session<'_> {
    pub fn block_on<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(WORKER_STACK_BYTES)
            .enable_all()
            .build();
        // The process exits after the command, so the runtime needs no orderly shutdown.
        std::mem::ManuallyDrop::new(runtime.with_summary("Cannot start")?).block_on(operation)
    }

    /// Writes to buffered standard output. A broken pipe is ignored, so that the command completes and sets its own
    /// exit code.
    pub fn write_stdout(&self, write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> Result {
        self.reporter.flush();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        Ok(ignore_broken_pipe(write(&mut out).and_then(|()| out.flush()))?)
    }

    pub fn print_text(&self, write: impl FnOnce(&mut TextWriter<'_, Stdout>) -> io::Result<()>) -> Result {
        let palette = self.reporter.palette();
        self.write_stdout(|out| write(&mut TextWriter { out, palette }))
    }

    pub fn print_json(&self, document: &impl serde::Serialize) -> Result {
        self.write_stdout(|out| views::json::write_line(out, document))
    }

    /// Returns the suggested `command` with the program's name and this run's global options.
    pub fn format_command(&self, command: &str) -> String {
        Hints::new(self.global).format_command(command, None)
    }

    /// Terraform's JSON documents contain sensitive values, and the programs that read them rely on that.
    pub fn select_secrets(&self, reveal: &Reveal, is_json: bool) -> Secrets {
        if is_json && self.frontend.is_terraform() { Secrets::Show } else { reveal.to_secrets_policy() }
    }

    pub fn report_warning(&self, summary: &str, detail: impl Into<String>) {
        self.reporter.report_diagnostic(None, Diagnostic::warning(summary, detail));
    }

    /// Returns the library options for operations that SIGINT may terminate immediately.
    pub fn build_options(&self) -> Options {
        Options { events: self.reporter.create_event_sink(), ..self.build_options_without_events() }
    }

    pub fn build_options_without_events(&self) -> Options {
        Options {
            provider_logs: crate::logging::is_provider_logging_enabled(),
            constants: self.variables.to_vec(),
            working_directory: self.working_directory.clone(),
            install: InstallOptions { invoked_as: self.frontend.get_dialect(), ..InstallOptions::default() },
            format_hint: format_stored_hint,
            find_causes: (!self.frontend.is_terraform()).then_some(views::why::find_causes),
            state: self.build_state_options(),
            ..Options::default()
        }
    }

    fn build_state_options(&self) -> StateOptions {
        StateOptions {
            is_terraform_command_line: self.frontend.is_terraform(),
            workspace: self.global.deployment.clone(),
            ..self.global.state.clone()
        }
    }

    /// Opens the state storage of the working directory.
    pub fn open_storage(&self) -> Result<Storage> {
        Ok(stackeval::open_storage(&get_working_directory()?, &self.build_options_without_events())?)
    }

    pub fn load_plan(&self, path: &Path) -> Result<Plan> {
        let is_encoded = || matches!(PlanContainer::detect_format(path), Ok(Some(PlanContainer::Encoded)));
        let storage = match &self.tree {
            // Only a plan that a unit's `encryption` block has encrypted needs the units to be opened.
            Some(tree) if is_encoded() => self.block_on(tree.open_storage(self.build_options()))?,
            Some(tree) => Storage::in_memory(&tree.directory, self.build_options().environment),
            None => self.open_storage()?,
        };
        storage.load_plan(path).with_summary("Cannot read the plan")
    }

    /// Returns options with graceful cancellation, for operations that call providers or change state.
    pub fn build_cancellable_options(&self, locking: &Locking) -> Result<Options> {
        let cancel = crate::signals::watch_stop_signals(self.reporter)?;
        Ok(Options { cancel, lock_timeout: locking.lock_timeout, ..self.build_options() })
    }

    pub fn build_planning_options(&self, planning: &Planning) -> Result<Options> {
        planning.check_invocations()?;
        if planning.concise {
            self.reporter.hide_progress();
        }
        if let Some(path) = &planning.json_into {
            self.reporter.copy_events(path).with_summary(&format!("Cannot create {}", path.display()))?;
        }
        let mut options = self.build_cancellable_options(&planning.locking)?;
        options.install.deprecations = planning.deprecation.unwrap_or_default();
        Ok(Options {
            parallelism: planning.parallelism,
            suppress_forget_errors: planning.suppress_forget_errors,
            ..options
        })
    }

    pub fn warn_if_unlocked(&self, locking: &Locking) {
        if locking.lock == Some(false)
            && self.tree.is_none()
            && self.open_storage().is_ok_and(|storage| !storage.is_in_place())
        {
            self.report_warning(
                "--lock=false has no effect",
                "Cairn always locks the state while it changes it.",
            );
        }
    }

    /// Loads the working directory, or the snapshot in `saved`, calls `operation`, and then stops the providers.
    pub fn with_project<T>(
        &self,
        options: Options,
        saved: Option<&Plan>,
        operation: impl AsyncFnOnce(&Project) -> Result<T>,
    ) -> Result<T> {
        // Running the installed provider instead would test other code than the user intends.
        if options.environment.get("TF_REATTACH_PROVIDERS").is_some_and(|providers| !providers.is_empty()) {
            let detail =
                "Cairn starts every provider itself. Unset it, and name your build in dev_overrides.";
            return Err(Error::new("Cairn does not support TF_REATTACH_PROVIDERS", detail));
        }
        self.block_on(async {
            let (directory, cancel) = (get_working_directory()?, options.cancel.clone());
            let loading = async {
                match (&self.tree, saved) {
                    (Some(tree), _) => tree.load_project(options, saved).await,
                    (None, Some(plan)) => Ok(Project::for_plan(directory, plan, options).await?),
                    (None, None) => Ok(Project::load(directory, options).await?),
                }
            };
            let interrupted =
                || Error::new("Interrupted", "The run was asked to stop while it loaded the configuration.");
            let project = cancel.run_until_cancelled(loading).await.ok_or_else(interrupted)??;
            self.reporter.set_address_format(build_address_formatter(&project), false);
            let result = operation(&project).await;
            project.close().await;
            std::mem::forget(project);
            result
        })
    }

    /// Returns `-d`, or else `TF_WORKSPACE`. Warns if `TF_WORKSPACE` is overridden or selects a non-default
    /// deployment.
    pub fn resolve_deployment_name(&self) -> Option<String> {
        match (self.global.deployment.clone(), read_workspace_variable()) {
            // Either selects the workspace of each unit.
            _ if self.tree.is_some() => None,
            (Some(name), Some(workspace)) if name != workspace => {
                self.report_warning(
                    "TF_WORKSPACE is overridden",
                    format!("It names {workspace:?}, but -d selects {name:?}."),
                );
                Some(name)
            }
            (None, Some(workspace))
                if workspace != config::DEFAULT_DEPLOYMENT
                    && !self.open_storage().is_ok_and(|storage| storage.is_in_place()) =>
            {
                let detail = format!(
                    "Deployments take the place of workspaces, so Cairn reads it as -d {workspace}. \
                     Each is a deployment block in a .tfdeploy.hcl file."
                );
                self.report_warning("TF_WORKSPACE selects a deployment", detail);
                Some(workspace)
            }
            (name, workspace) => name.or(workspace),
        }
    }

    pub fn select_deployment(&self, project: &Project) -> Result<Deployment> {
        Ok(project.deployment(self.resolve_deployment_name().as_deref())?)
    }

    /// Refuses to plan a directory without files. Terraform's command line can still refresh or destroy its state.
    pub fn check_has_files(&self, project: &Project, mode: PlanMode) -> Result {
        let needs_files = self.tree.is_none() && (mode == PlanMode::Normal || !self.frontend.is_terraform());
        if needs_files && project.configuration().snapshot.list_files(".").next().is_none() {
            let detail =
                "This directory has no .tfcomponent.hcl file and no .tf file. -C DIR selects another.";
            return Err(match self.frontend {
                Frontend::Cairn => Error::new("No configuration", detail),
                Frontend::Terraform(_) => {
                    Error::new("No configuration files", "This directory has no .tf file.")
                }
            });
        }
        Ok(())
    }

    /// Returns the deployments that the flags select. Without a flag, selects all if `all_by_default` is set.
    pub fn select_deployments(
        &self,
        project: &Project,
        planning: &Planning,
        mode: PlanMode,
        all_by_default: bool,
    ) -> Result<Vec<Deployment>> {
        self.check_has_files(project, mode)?;
        if self.frontend.is_terraform() && !build_address_formatter(project).root_module {
            let detail =
                "This directory is a stack, which Terraform's formats cannot describe. Run `cairn` instead.";
            return Err(Error::new("Not a root module", detail));
        }
        let is_named = self.global.deployment.is_some() || read_workspace_variable().is_some();
        if is_named && (planning.all || planning.group.is_some()) {
            if self.global.deployment.is_some() {
                return Err(Error::new("Invalid arguments", "-d cannot be used with --group or --all."));
            }
            self.report_warning("TF_WORKSPACE is overridden", "--group or --all selects the deployments.");
        }
        let selected = match &planning.group {
            Some(group) => project.find_group_deployments(group)?,
            None if planning.all || (all_by_default && !is_named) => project.deployments(),
            None if !is_named && project.deployments().len() > 1 => {
                let names: Vec<_> =
                    project.deployments().iter().map(|deployment| deployment.name().clone()).collect();
                let detail = format!(
                    "Select one of {} with -d NAME. Without --out, --group NAME or --all selects several.",
                    names.join(", ")
                );
                return Err(Error::new("Which deployment?", detail));
            }
            None => vec![self.select_deployment(project)?],
        };
        self.reporter.set_address_format(build_address_formatter(project), selected.len() > 1);
        Ok(selected)
    }
}

fn read_workspace_variable() -> Option<String> {
    std::env::var("TF_WORKSPACE").ok().filter(|name| !name.is_empty())
}

pub fn build_address_formatter(project: &Project) -> AddressFormatter {
    AddressFormatter { root_module: matches!(project.configuration().root, Root::Module(_)) }
}
