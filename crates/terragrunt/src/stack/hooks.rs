//! Decides when a unit's hooks and `errors` rules run.
//!
//! Terraform's `apply` plans and applies one unit, while a round plans every unit before it applies any. A
//! `before_hook` of `apply` therefore runs after approval, unless it also lists `plan`: the plan may then need it.

use std::sync::Arc;

use futures::future::BoxFuture;
use lang::{Diagnostics, Phase};
use stackeval::{ErrorAction, UnitHooks, UnitStep};

use super::module::collect_inputs;
use super::run::Run;
use super::{Operation, run_blocking};
use crate::language::{Hook, UnknownSetting};
use crate::unit::{self, PreparedUnit};

/// The hooks of one unit in one phase.
pub(super) struct StepHooks {
    run: Arc<Run>,
    prepared: PreparedUnit,
    phase: Phase,
}

/// Whether `setting` is a hook that may run in `phase`.
pub(super) fn needs_hook(run: &Run, setting: &UnknownSetting, phase: Phase) -> bool {
    let UnknownSetting::Hook { commands } = setting else { return false };
    let is_listed =
        |command: &str| commands.as_ref().is_none_or(|commands| commands.iter().any(|name| name == command));
    is_listed(run.request.operation.get_command()) && (phase != Phase::Plan || is_listed("plan"))
}

fn precedes_planning(hook: &Hook) -> bool {
    hook.commands.iter().any(|command| command == "plan")
}

/// Runs the hooks that follow `command`, which ended with `result`. Returns that with their errors added.
pub(super) async fn run_after_hooks<T>(
    prepared: &PreparedUnit,
    command: &'static str,
    result: Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let (unit, errors) =
        (prepared.clone(), result.as_ref().err().map(|errors| stackeval::format_errors(errors)));
    match run_blocking(move || {
        unit.run_after_hooks(command, &collect_inputs(&unit.config), errors.as_deref())
    })
    .await
    {
        Ok(()) => result,
        Err(errors) => Err([result.err().unwrap_or_default(), errors].concat()),
    }
}

impl StepHooks {
    pub fn new(run: &Arc<Run>, prepared: &PreparedUnit, phase: Phase) -> Self {
        Self { run: run.clone(), prepared: prepared.clone(), phase }
    }

    fn get_command(&self) -> &'static str {
        self.run.request.operation.get_command()
    }

    fn is_finished(&self) -> bool {
        self.run.progress.lock().finished.contains(&self.prepared.config.directory)
    }

    /// Runs the `before_hook` blocks that precede a validation or plan. Returns whether there were any.
    pub async fn run_before_planning(&self) -> Result<bool, Diagnostics> {
        let filter: fn(&Hook) -> bool = match self.phase {
            Phase::Validate => |_| true,
            Phase::Plan if !self.is_finished() => precedes_planning,
            _ => return Ok(false),
        };
        match self.run_before_hooks(filter).await {
            Err(errors) => run_after_hooks(&self.prepared, self.get_command(), Err(errors)).await,
            result => result,
        }
    }

    async fn run_before_hooks(&self, filter: fn(&Hook) -> bool) -> Result<bool, Diagnostics> {
        let (unit, command) = (self.prepared.clone(), self.get_command());
        let mut hooks = unit.config.terraform.before_hooks.iter();
        if !hooks.any(|hook| hook.commands.iter().any(|name| name == command) && filter(hook)) {
            return Ok(false);
        }
        run_blocking(move || unit.run_before_hooks(command, &collect_inputs(&unit.config), &filter))
            .await
            .map(|()| true)
    }

    /// Applies the `errors` block to the text `errors`.
    async fn decide_on_errors(&self, errors: &str) -> Result<ErrorAction, Diagnostics> {
        let attempt = {
            let mut progress = self.run.progress.lock();
            let count = progress.failure_counts.entry(self.prepared.config.directory.clone()).or_default();
            *count += 1;
            *count
        };
        let is_planning = matches!(self.phase, Phase::Plan);
        // Another round plans again, which a saved plan does not allow.
        let has_rounds =
            matches!(self.run.request.operation, Operation::Apply | Operation::Destroy | Operation::Refresh);
        Ok(match self.prepared.decide_on_error(errors, attempt)? {
            unit::ErrorAction::Ignore { message } => ErrorAction::Ignore { message },
            unit::ErrorAction::Retry(delay) if is_planning => {
                self.run.loader.options().cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
                ErrorAction::Retry
            }
            unit::ErrorAction::Retry(delay) if has_rounds => {
                let mut progress = self.run.progress.lock();
                progress.retry_delay = progress.retry_delay.max(Some(delay));
                ErrorAction::Retry
            }
            unit::ErrorAction::Retry(_) | unit::ErrorAction::Fail => ErrorAction::Fail,
        })
    }
}

impl UnitHooks for StepHooks {
    fn reads_errors(&self) -> bool {
        let config = &self.prepared.config;
        !(config.retry_rules.is_empty()
            && config.ignore_rules.is_empty()
            && config.terraform.error_hooks.is_empty())
    }

    fn start_apply(&self, step: UnitStep) -> BoxFuture<'_, Result<(), Diagnostics>> {
        Box::pin(async move {
            if step.has_changes {
                self.run.progress.lock().finished.remove(&self.prepared.config.directory);
            }
            let filter: fn(&Hook) -> bool = match self.run.request.operation.plans_and_applies() {
                _ if self.is_finished() => return Ok(()),
                true if !step.follows_changes => |hook| !precedes_planning(hook),
                _ => |_| true,
            };
            self.run_before_hooks(filter).await.map(drop)
        })
    }

    fn finish_step(
        &self,
        step: UnitStep,
        errors: Option<String>,
    ) -> BoxFuture<'_, Result<ErrorAction, Diagnostics>> {
        Box::pin(async move {
            let is_applying = matches!(self.phase, Phase::Apply | Phase::Inspect);
            let continues =
                if is_applying { step.has_deferrals } else { self.run.request.operation.plans_and_applies() };
            if errors.is_none() && (continues || self.is_finished()) {
                return Ok(ErrorAction::default());
            }
            let (unit, command, text) = (self.prepared.clone(), self.get_command(), errors.clone());
            if unit.has_hooks(command) {
                run_blocking(move || {
                    unit.run_after_hooks(command, &collect_inputs(&unit.config), text.as_deref())
                })
                .await?;
            }
            match errors {
                // An interrupt has no errors of its own.
                Some(errors) if !errors.is_empty() && !step.is_final => self.decide_on_errors(&errors).await,
                Some(_) => Ok(ErrorAction::Fail),
                None => {
                    self.run
                        .progress
                        .lock()
                        .finished
                        .extend(is_applying.then(|| self.prepared.config.directory.clone()));
                    Ok(ErrorAction::default())
                }
            }
        })
    }
}
