//! Executes one `run` block.

mod assertions;
mod explanation;
mod failures;
mod interceptor;
mod plan_value;
mod recorder;

use std::sync::Arc;
use std::time::Instant;

use config::test::{Command, Run};
use config::tree::Root;
use lang::{Diagnostic, Diagnostics, Failed, Value, has_errors};
use stackeval::{AutoApprove, Deployment, PlanMode, PlanOptions};

use self::assertions::Assertions;
use self::failures::match_failures;
pub(crate) use self::interceptor::RunInterceptor;
use crate::coverage::Hits;
use crate::file::FileRunner;
use crate::file::state::TestState;
use crate::schedule::{ScheduledRun, list_assertion_references};
use crate::scope::{Name, list_root_variables};
use crate::variables::{Input, Inputs, to_arguments};
use crate::{RunDetails, RunReport, Status};

/// The result of one run, and what it contributes to its file.
#[derive(Default)]
pub(crate) struct RunOutcome {
    pub report: Arc<RunReport>,
    /// The errors of the file's variables and providers, which caused the run to be skipped.
    pub file_errors: Diagnostics,
    pub hits: Hits,
}

/// Why a run did not reach the engine.
pub(crate) enum SetupError {
    /// A variable or provider of the file is invalid.
    File(Diagnostics),
    Run(Diagnostics),
}

/// A deployment whose store and interceptor are those of one run.
pub(crate) struct PreparedRun {
    pub deployment: Deployment,
    pub interceptor: Arc<RunInterceptor>,
    /// The warnings of validation.
    pub warnings: Diagnostics,
}

impl RunOutcome {
    pub fn skipped(run: &Run, file_errors: Diagnostics) -> Self {
        let report = RunReport { name: run.name.clone(), status: Status::Skip, ..RunReport::default() };
        Self { report: Arc::new(report), file_errors, ..Self::default() }
    }

    pub fn from_errors(run: &Run, diagnostics: Diagnostics) -> Self {
        let report =
            RunReport { name: run.name.clone(), status: Status::Error, diagnostics, ..RunReport::default() };
        Self { report: Arc::new(report), ..Self::default() }
    }
}

impl FileRunner {
    pub async fn execute_run(&self, index: usize) -> RunOutcome {
        let scheduled = &self.runs[index];
        let (timestamp, started) = (jiff::Timestamp::now(), Instant::now());
        let mut outcome = match self.try_execute_run(scheduled).await {
            Ok(outcome) => outcome,
            Err(SetupError::File(errors)) => return RunOutcome::skipped(&scheduled.run, errors),
            Err(SetupError::Run(errors)) => RunOutcome::from_errors(&scheduled.run, errors),
        };
        let report = Arc::make_mut(&mut outcome.report);
        report.diagnostics.splice(..0, scheduled.provider_warnings.iter().cloned());
        report.timing = Some((timestamp, started.elapsed()));
        outcome
    }

    async fn try_execute_run(&self, scheduled: &ScheduledRun) -> Result<RunOutcome, SetupError> {
        let run = &scheduled.run;
        for (name, span) in &scheduled.file_names {
            self.scope.get_value(name, span).map_err(SetupError::File)?;
        }
        let state = self.get_state(scheduled).map_err(SetupError::Run)?;
        let PreparedRun { deployment, interceptor, warnings } =
            self.prepare_run(scheduled, &state, false).await?;
        let inputs = self.evaluate_inputs(scheduled, &Inputs::new()).map_err(SetupError::Run)?;
        let (undeclared_values, mut diagnostics) =
            self.evaluate_undeclared_variables(scheduled).map_err(SetupError::Run)?;
        diagnostics.extend(warnings);
        let options = PlanOptions {
            mode: if run.plan_options.is_refresh_only { PlanMode::RefreshOnly } else { PlanMode::Normal },
            targets: run.plan_options.targets.clone(),
            replace: run.plan_options.replace.clone(),
            skip_refresh: run.plan_options.skips_refresh,
            variables: to_arguments(&inputs),
            ..PlanOptions::default()
        };
        let result = match run.command {
            Command::Plan => deployment.plan(&options).await.map(drop),
            Command::Apply => {
                self.record_attempt(&state, scheduled, &inputs).await.map_err(SetupError::Run)?;
                let result = deployment.converge(&options, &AutoApprove).await.map(drop);
                diagnostics
                    .extend(self.finish_attempt(&state, &interceptor).await.err().into_iter().flatten());
                result
            }
        };
        let mut records = interceptor.recorder.take_records();
        let keeps_details = self.suite.session.options.keeps_details;
        let details = match run.command {
            _ if !keeps_details => None,
            Command::Plan => records
                .plans
                .first()
                .map(|plan| RunDetails::Plan(plan.clone(), scheduled.configuration.clone())),
            Command::Apply => {
                let is_module = matches!(scheduled.configuration.root, Root::Module(_));
                deployment.state().await.ok().map(|state| RunDetails::State(Arc::new(state), is_module))
            }
        };
        let has_reason = has_errors(&records.diagnostics);
        if result == Err(Failed) && !has_reason {
            diagnostics.push(Diagnostic::error(
                "Internal error",
                "The run failed without an error. This is a bug in Cairn.",
            ));
        }
        let failures = match_failures(scheduled, &mut records, self.dialect);
        diagnostics.append(&mut records.diagnostics);
        let mut status = if has_errors(&diagnostics) { Status::Error } else { failures.status };
        diagnostics.extend(failures.missing_errors);
        let root_scope = records.take_root_scope(&scheduled.configuration.root);
        if status != Status::Error {
            let assertions =
                Assertions::new(self, scheduled, &root_scope, &records.plans, &inputs, undeclared_values);
            status = status.max(assertions.check_all(&mut diagnostics).await);
        }
        let outputs = root_scope.get("output").cloned().unwrap_or_else(|| Value::object([]));
        self.scope.run_outputs.lock().insert(run.name.clone(), outputs);
        let report = RunReport {
            name: run.name.clone(),
            expected_failures: if keeps_details { failures.expected } else { Vec::new() },
            assertion_count: run.asserts.len(),
            timing: None,
            status,
            diagnostics,
            details,
        };
        Ok(RunOutcome { report: Arc::new(report), file_errors: Vec::new(), hits: records.hits })
    }

    /// Starts the providers of `scheduled`, and validates its configuration unless another run has.
    pub async fn prepare_run(
        &self,
        scheduled: &ScheduledRun,
        state: &TestState,
        is_cleanup: bool,
    ) -> Result<PreparedRun, SetupError> {
        let interceptor =
            Arc::new(RunInterceptor::start_providers(self, scheduled, state, is_cleanup).await?);
        let variant = self.suite.get_variant(&scheduled.run, &scheduled.assignments).await;
        let project = variant.project.as_ref().ok_or_else(|| SetupError::Run(variant.diagnostics.clone()))?;
        let events = interceptor.recorder.create_event_handler();
        let project = project.create_test_run(events, state.storage.clone(), interceptor.clone());
        let deployment = project.deployment(scheduled.state_key.deployment.as_deref()).map_err(|Failed| {
            let span = scheduled.run.deployment.as_ref().map_or(&scheduled.run.span, |(_, span)| span);
            let errors = interceptor.recorder.take_records().diagnostics;
            SetupError::Run(errors.into_iter().map(|error| error.at(span)).collect())
        })?;
        Ok(PreparedRun { deployment, interceptor, warnings: variant.diagnostics.clone() })
    }

    /// Returns the value of each root variable that the test sets. Those in `saved` are not evaluated again.
    pub fn evaluate_inputs(&self, scheduled: &ScheduledRun, saved: &Inputs) -> Result<Inputs, Diagnostics> {
        let (mut inputs, mut errors) = (Inputs::new(), Vec::new());
        for name in list_root_variables(&scheduled.configuration.root).into_keys() {
            let (result, span) =
                match (saved.get(name), scheduled.run.variables.get(name), self.scope.find_variable(name)) {
                    (None, Some(attribute), _) => {
                        (lang::eval_expr(&attribute.expr, &self.scope), &attribute.expr.span)
                    }
                    (None, None, Some(span)) => {
                        (self.scope.get_value(&Name::Variable(name.clone()), span), span)
                    }
                    (saved, ..) => {
                        // A deployment's inputs take precedence over the environment, which the engine reads itself.
                        let reads_environment = scheduled.state_key.deployment.is_none();
                        let input =
                            (saved.cloned().or_else(|| self.scope.find_argument(name))).or_else(|| {
                                self.scope.find_environment_value(name).filter(|_| reads_environment)
                            });
                        inputs.extend(input.map(|input| (name.clone(), input)));
                        continue;
                    }
                };
            match result {
                Ok(value) if value.is_wholly_known() => _ = inputs.insert(name.clone(), Input::Value(value)),
                Ok(_) => {
                    let detail =
                        "It reads an output of a run with `command = plan` that is not known until apply.";
                    errors.push(Diagnostic::error("Reference to unknown value", detail).at(span));
                }
                Err(diagnostics) => errors.extend(diagnostics),
            }
        }
        if errors.is_empty() { Ok(inputs) } else { Err(errors) }
    }

    /// Evaluates the run's variables that its configuration does not declare, and warns of those that no
    /// assertion reads either.
    fn evaluate_undeclared_variables(
        &self,
        scheduled: &ScheduledRun,
    ) -> Result<(state::Values, Diagnostics), Diagnostics> {
        let declared = list_root_variables(&scheduled.configuration.root);
        let asserted = Name::from_references(list_assertion_references(&scheduled.run));
        let (mut values, mut warnings) = (state::Values::new(), Vec::new());
        for (name, attribute) in
            scheduled.run.variables.iter().filter(|(name, _)| !declared.contains_key(name))
        {
            if asserted.iter().any(|(read, _)| *read == Name::Variable(name.clone())) {
                values.insert(name.clone(), lang::eval_expr(&attribute.expr, &self.scope)?);
                continue;
            }
            let detail =
                format!("The configuration declares no variable named {name:?}, and no assertion reads it.");
            let warning =
                Diagnostic::warning("Value for undeclared variable", detail).at(&attribute.name_span);
            warnings.push(warning.with_suggestion(name, declared.keys().map(|known| &***known)));
        }
        Ok((values, warnings))
    }
}
