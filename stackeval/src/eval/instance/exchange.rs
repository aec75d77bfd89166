//! The ephemeral inputs and outputs of one component instance.

use std::sync::{Arc, Weak};

use lang::{Failed, Str, Value};
use modeval::{EphemeralExchange, RetainedRun};
use state::Values;

use super::{ComponentInstance, InstanceAction, Origin};
use crate::eval::inputs::evaluate_module_inputs;
use crate::eval::scope::Scope;
use crate::eval::{Main, Pending, PhaseContext};
use crate::tree::ComponentConfig;

struct Exchange {
    addr: stackaddrs::ComponentInstance,
    config: Arc<ComponentConfig>,
    scope: Scope,
    /// Whether references to the instance read its ephemeral outputs from the run of this phase.
    retains_runs: bool,
    /// Weak to avoid a reference cycle: `Main` owns each retained run, which owns its exchange.
    main: Weak<Main>,
}

impl ComponentInstance {
    /// Evaluates the ephemeral output `name`, and opens the ephemeral resources that it reads.
    pub async fn open_output(self: &Arc<Self>, main: &Arc<Main>, name: &Str) -> Result<Value, Failed> {
        main.compute_once(&self.retained_run, self, Self::find_or_start_run)
            .await?
            .evaluate_output(name)
            .await
    }

    /// Creates the exchange of a declared instance, if the stack has any ephemeral output.
    pub(super) fn create_exchange(&self, main: &Arc<Main>) -> Option<Arc<dyn EphemeralExchange>> {
        (main.tree.has_ephemeral_outputs && self.origin == Origin::Declared).then(|| {
            Arc::new(Exchange {
                addr: self.addr.clone(),
                config: self.config.clone(),
                scope: self.scope.clone(),
                retains_runs: self.config.has_ephemeral_outputs() && self.runs_before_readers(main),
                main: Arc::downgrade(main),
            }) as _
        })
    }

    /// Evaluates the inputs. An ephemeral one may contain placeholders, and the module opens it when it needs it.
    pub(super) async fn evaluate_declared_inputs(&self, main: &Arc<Main>) -> Result<Values, Failed> {
        let mut inputs = evaluate_module_inputs(main, &self.scope, &self.config, None).await?;
        let variables = &self.config.program.module().variables;
        for (name, value) in &mut inputs {
            // `ephemeralasnull` makes a placeholder an ordinary unknown.
            if main.may_contain_placeholder(value) && variables.get(name).is_some_and(|decl| !decl.ephemeral)
            {
                *value = open_input(main, &self.scope, &self.config, name).await?;
            }
        }
        Ok(inputs)
    }

    /// Whether this phase evaluates the module before the instances that read its outputs.
    fn runs_before_readers(&self, main: &Main) -> bool {
        match self.action {
            InstanceAction::Retain => true,
            InstanceAction::Destroy => matches!(main.phase_context, PhaseContext::Plan(_)),
            InstanceAction::Forget | InstanceAction::NoOp | InstanceAction::Skip => false,
        }
    }

    /// Returns the run of this phase, so that the instance and its readers share each ephemeral value. Without
    /// one, starts a run against the existing objects.
    async fn find_or_start_run(self: Arc<Self>, main: Arc<Main>) -> Result<RetainedRun, Failed> {
        self.get_value(&main).await?;
        if let Some(run) = main.retained_runs.find_latest_run(&self.addr) {
            return Ok(run);
        }
        let objects = match &main.phase_context {
            PhaseContext::Apply(applying) if let Ok(planned) = self.get_plan(applying) => {
                &planned.module.prior
            }
            _ => &self.get_stored_state(&main).objects,
        };
        let run = self.instantiate_module(&main).await?.0.start_stored_run(objects.clone());
        main.retained_runs.add_run(&self.addr, run.clone());
        Ok(run)
    }
}

impl EphemeralExchange for Exchange {
    fn open_input<'a>(&'a self, name: &'a Str) -> Pending<'a, Value> {
        Box::pin(async move {
            open_input(&self.main.upgrade().ok_or(Failed)?, &self.scope, &self.config, name).await
        })
    }

    fn retain_run(&self, run: RetainedRun) -> bool {
        let main = self.main.upgrade().filter(|_| self.retains_runs);
        main.map(|main| main.retained_runs.add_run(&self.addr, run)).is_some()
    }
}

async fn open_input(
    main: &Arc<Main>,
    scope: &Scope,
    config: &ComponentConfig,
    name: &Str,
) -> Result<Value, Failed> {
    evaluate_module_inputs(main, scope, config, Some(name)).await?.remove(name).ok_or(Failed)
}
