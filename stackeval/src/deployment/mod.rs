//! One deployment of a project: its inputs, its state and its operations.

mod address_file;
mod apply;
mod check_results;
mod file_inputs;
mod generated;
mod generated_files;
mod guards;
mod inspect;
mod invoke;
mod moves;
mod outputs;
mod plan;
mod query;
mod reinterpretation;
mod request;
mod rounds;
mod schemas;
mod split;
mod unfinished;
mod units;

use std::sync::Arc;

use lang::{Failed, Str};
use modeval::Environment;
use state::{LockOptions, State, Store, StoreError, Values, Writer};

pub use self::inspect::Inspector;
pub use self::query::QueryOptions;
pub use self::rounds::{Approver, AutoApprove, Round};
pub use self::units::format_unit_output;
use crate::bindings::{self, Inputs};
use crate::eval::{Main, PhaseContext};
use crate::report::Reporter;
use crate::variables::{RootVariables, VariableAssignments, redact_inputs_span, split_inputs};
use crate::{Phase, Project, Variable};

/// One instance of the root stack, with its own state.
#[derive(Clone)]
pub struct Deployment {
    project: Project,
    name: Str,
}

impl Deployment {
    pub(crate) fn new(project: Project, name: Str) -> Self {
        Self { project, name }
    }

    /// The label of the `deployment` block.
    pub fn name(&self) -> &Str {
        &self.name
    }

    /// Returns the name of the deployment's group: `NAME_default` if `deployment_group` is not set.
    pub fn group(&self) -> Str {
        self.find_declaration()
            .and_then(|decl| decl.group.clone())
            .unwrap_or_else(|| format!("{}_default", self.name).into())
    }

    /// Whether the `deployment` block sets `destroy = true`.
    pub fn is_destroyed(&self) -> Result<bool, Failed> {
        self.evaluate_flag(
            self.find_declaration().and_then(|decl| decl.destroy.as_ref()),
            &self.create_reporter(),
        )
    }

    /// Reads the current state without locking it.
    pub async fn state(&self) -> Result<State, Failed> {
        self.read_state(&self.create_reporter()).await
    }

    pub(crate) fn create_reporter(&self) -> Reporter {
        self.project.0.reporter.start_operation(Some(&self.name))
    }

    fn find_declaration(&self) -> Option<&config::deploy::Deployment> {
        self.project.configuration().deployments.as_ref()?.deployments.get(&self.name)
    }

    fn evaluate_flag(&self, expr: Option<&lang::Expr>, reporter: &Reporter) -> Result<bool, Failed> {
        expr.map_or(Ok(false), |expr| {
            bindings::evaluate_flag(&self.project, expr).map_err(|errors| reporter.report_errors(errors))
        })
    }

    fn open_store(&self, reporter: &Reporter) -> Result<Store, Failed> {
        self.project
            .storage()
            .open_stores()
            .and_then(|stores| stores.get_store(&self.name))
            .map_err(report_store_error(reporter))
    }

    async fn read_state(&self, reporter: &Reporter) -> Result<State, Failed> {
        let store = self.open_store(reporter)?;
        self.run_until_interrupted(store.read_state(), reporter).await?.map_err(report_store_error(reporter))
    }

    /// Acquires the state lock. The caller must release it with [`unlock_state`].
    async fn lock_state(&self, reporter: &Reporter, description: &str) -> Result<Writer, Failed> {
        let options =
            LockOptions { description: description.into(), timeout: self.project.0.options.lock_timeout };
        let store = self.open_store(reporter)?;
        let Some(locked) =
            self.project.0.options.cancel.run_until_cancelled(store.acquire_writer(options)).await
        else {
            return Err(reporter
                .report_failure("Interrupted", "The run was asked to stop before it had the state's lock."));
        };
        let writer = locked.map_err(report_store_error(reporter))?;
        reporter.check_diagnostics(self.project.storage().take_warnings())?;
        let cancel = self.project.0.options.cancel.clone();
        writer.set_interrupt_check(move || cancel.is_cancelled());
        let state = writer.read_state().await.map_err(report_store_error(reporter))?;
        let checked = store.check_no_pending_recovery(&state);
        self.run_until_interrupted(checked, reporter).await?.map_err(report_store_error(reporter))?;
        Ok(writer)
    }

    /// Awaits the read-only `work` unless the run is cancelled first, because a store can take minutes to time out.
    async fn run_until_interrupted<T>(
        &self,
        work: impl Future<Output = T>,
        reporter: &Reporter,
    ) -> Result<T, Failed> {
        let result = self.project.0.options.cancel.run_until_cancelled(work).await;
        result.ok_or_else(|| {
            reporter.report_failure("Interrupted", "The run was asked to stop while it read the state.")
        })
    }

    /// Evaluates the deployment's `inputs` for `phase`. An apply passes the upstream values that its plan read.
    async fn evaluate_inputs(
        &self,
        reporter: &Reporter,
        phase: Phase,
        upstream: Option<&Values>,
        arguments: &[Variable],
    ) -> Result<Inputs, Failed> {
        let inputs = match self.find_declaration().and_then(|decl| decl.inputs.as_ref()) {
            Some(expr) => {
                bindings::evaluate_inputs(&self.project, &self.name, phase, upstream, arguments, expr)
                    .await
                    .map_err(|errors| reporter.report_errors(errors))?
            }
            None => Inputs::default(),
        };
        if phase == Phase::Plan {
            reporter.check_diagnostics(bindings::check_ignored_files(&self.project, &inputs, arguments))?;
        }
        Ok(inputs)
    }

    /// Collects the root variable assignments, from the lowest precedence to the highest.
    fn collect_assignments<'a>(
        &'a self,
        reporter: &'a Reporter,
        inputs: &Inputs,
        arguments: &[Variable],
    ) -> Result<VariableAssignments<'a>, Failed> {
        let project = &self.project.0;
        let mut given = VariableAssignments::new(&project.variables, &project.options.environment, reporter);
        if matches!(self.project.configuration().root, config::tree::Root::Module(_))
            && !self.project.is_test_run()
        {
            given.add_automatic_files(&project.dir)?;
        }
        if let Some((value, span)) = &inputs.value {
            let span = &redact_inputs_span(value, span, &project.variables);
            let sources = bindings::index_deployment_inputs(&self.project, &self.name);
            let find_key = |name: &str| Some(sources.as_ref()?.find_key(name));
            let values = split_inputs(value, span, &find_key, &project.variables, reporter)?;
            given.add_inputs(values, span, sources);
        }
        given.add_arguments(&project.dir, arguments)?;
        Ok(given)
    }

    fn create_evaluator(
        &self,
        work: PhaseContext,
        environment: Arc<Environment>,
        reporter: &Reporter,
        state: Arc<State>,
        variables: RootVariables,
    ) -> Arc<Main> {
        Arc::new(Main::new(
            work,
            self.project.get_tree().clone(),
            environment,
            reporter.clone(),
            state,
            variables,
        ))
    }

    /// Fails if the modules do not compile. Only validation reports their warnings.
    fn check_compiles(&self, reporter: &Reporter) -> Result<(), Failed> {
        reporter.check_diagnostics(
            self.project.get_tree().diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).cloned(),
        )
    }
}

/// Flushes `writer` and releases its lock, even if `result` is an error.
async fn unlock_state<T>(
    writer: Writer,
    reporter: &Reporter,
    result: Result<T, Failed>,
) -> Result<T, Failed> {
    writer.close().await.map_err(report_store_error(reporter)).and(result)
}

fn report_store_error(reporter: &Reporter) -> impl Fn(StoreError) -> Failed {
    |error| reporter.report_error(error.to_diagnostic("State error"))
}
