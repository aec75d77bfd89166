//! Evaluates expressions against state.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Failed, Host, Value};
use stackaddrs::Prefix;
use state::State;

use super::plan::parse_address;
use super::{Deployment, moves};
use crate::bindings::Inputs;
use crate::eval::{Main, PhaseContext};
use crate::report::Reporter;
use crate::variables::RootVariables;
use crate::{EventKind, Phase, Variable};

/// Evaluates expressions in one stack or component instance, against the state that was read at its creation.
pub struct Inspector {
    deployment: Deployment,
    scope_address: Option<Prefix>,
    state: Arc<State>,
    variables: RootVariables,
    /// Keeps the identity token files from being deleted.
    _inputs: Inputs,
}

impl Deployment {
    /// Creates an inspector for the stack, component or module instance at the address `scope`, or for the root if it is
    /// `None`.
    pub async fn inspect(&self, scope: Option<&str>, variables: &[Variable]) -> Result<Inspector, Failed> {
        let reporter = self.create_reporter();
        reporter.emit_event(EventKind::PhaseStarted { phase: Phase::Inspect });
        self.check_compiles(&reporter)?;
        let scope_address: Option<Prefix> = scope.map(|text| parse_address(text, &reporter)).transpose()?;
        if scope_address
            .iter()
            .flat_map(|scope_address| &scope_address.component)
            .any(|(_, target)| target.resource.is_some())
        {
            return Err(reporter.report_failure(
                "Invalid address",
                "A scope is an instance of a stack, component or module.",
            ));
        }
        let state = moves::apply_moves(
            self.project.get_tree(),
            Arc::new(self.attach_schemas(self.read_state(&reporter).await?, &reporter).await?),
            &reporter,
        )?
        .state;
        let inputs = self.evaluate_inputs(&reporter, Phase::Inspect, None, variables).await?;
        let variables = self
            .collect_assignments(&reporter, &inputs, variables)?
            .resolve_for_inspect(&state.root.variables)?;
        let inspector =
            Inspector { deployment: self.clone(), scope_address, state, variables, _inputs: inputs };
        let main = inspector.create_evaluator(&reporter);
        main.run_to_completion(main.check_scope_exists(inspector.scope_address.as_ref())).await?;
        Ok(inspector)
    }
}

impl Inspector {
    /// Evaluates `expression`. Values that have not been applied are unknown, and secrets keep their marks.
    pub async fn evaluate(&self, expression: &str) -> Result<Value, Failed> {
        let reporter = self.deployment.create_reporter();
        let expr = lang::parse_expression("<console>", expression)
            .map_err(|errors| reporter.report_errors(errors))?;
        // A promise reports its error only once, so each expression needs a new evaluator.
        let main = self.create_evaluator(&reporter);
        main.run_to_completion(main.evaluate_in_scope(self.scope_address.as_ref(), &expr)).await
    }

    fn create_evaluator(&self, reporter: &Reporter) -> Arc<Main> {
        let Deployment { project, name } = &self.deployment;
        let host = Host::new(project.0.dir.clone(), Phase::Inspect, Some(jiff::Timestamp::now()));
        let environment = project.create_environment(name.clone(), host, BTreeMap::new());
        self.deployment.create_evaluator(
            PhaseContext::Inspect,
            environment,
            reporter,
            self.state.clone(),
            self.variables.clone(),
        )
    }
}
