//! Passes ephemeral values between a component instance and its stack.
//!
//! An ephemeral output is in no plan or state. The stack evaluates it on demand in a [`RetainedRun`], whose
//! ephemeral resources stay open, and are renewed, until the stack closes them.

use config::module::Variable;
use foldhash::HashSet;
use futures::future::BoxFuture;
use lang::{Failed, Phase, Str, Value};

use super::cleanup::CleanupStack;
use super::{EvalContext, Instance, Outcome};
use crate::program::NodeId;

/// The stack's side of the exchange of ephemeral values with one component instance.
// Not `async_trait`, for the same reason as `ProviderSlots`.
pub trait EphemeralExchange: Send + Sync {
    /// Evaluates the ephemeral input `name`, which [`Instance::inputs`] has as not wholly known, with the ephemeral
    /// outputs that it reads. Called at most once per run, and during apply only if a step needs the input.
    fn open_input<'a>(&'a self, name: &'a Str) -> BoxFuture<'a, Result<Value, Failed>>;

    /// Offers a successful `run`. If this returns `true`, the stack must pass it to [`RetainedRun::close_runs`].
    fn retain_run(&self, run: RetainedRun) -> bool;
}

/// A finished run in which ephemeral outputs can still be evaluated.
#[derive(Clone)]
pub struct RetainedRun(pub(crate) EvalContext);

impl RetainedRun {
    /// Evaluates the root output `name`, and opens the ephemeral resources that it reads unless they are open.
    pub async fn evaluate_output(&self, name: &Str) -> Result<Value, Failed> {
        let root = &self.0;
        let item = root.outline().outputs.get(name);
        let item = item.ok_or_else(|| root.report_internal_error("an undeclared output was read"))?;
        root.get_value(root.get_node_id(*item)).await.cloned()
    }

    /// Closes the open ephemeral resources of all `runs`, the most recently opened first. Errors are reported as
    /// diagnostics.
    pub async fn close_runs(runs: &[Self]) {
        let Some(Self(first)) = runs.first() else { return };
        let stacks = runs.iter().map(|Self(root)| &root.run.cleanup);
        CleanupStack::merge_stacks(stacks).stop_tasks(|error| _ = first.report_internal_error(error)).await;
    }
}

impl Instance {
    /// Whether the value of the root variable `decl` comes from [`EphemeralExchange::open_input`].
    fn is_unopened_input(&self, decl: &Variable) -> bool {
        self.exchange.is_some()
            && decl.ephemeral
            && self.inputs.get(&decl.name).is_some_and(|value| !value.is_wholly_known())
    }

    /// Returns the nodes that a traversal in `phase` skips, because they would open another component's ephemeral
    /// resources although no step needs them.
    pub(super) fn find_on_demand_nodes(&self, phase: Phase) -> HashSet<NodeId> {
        if phase != Phase::Apply || self.exchange.is_none() {
            return HashSet::default();
        }
        let unopened = self.program.module().variables.values().filter(|decl| self.is_unopened_input(decl));
        self.program.find_variable_readers(unopened.map(|decl| &decl.name))
    }
}

impl EvalContext {
    /// Offers this run to the stack. Returns whether the stack is now responsible for closing it.
    pub fn offer_run(&self) -> bool {
        let exchange = self.run.instance.exchange.as_ref();
        exchange.is_some_and(|exchange| exchange.retain_run(RetainedRun(self.get_root())))
    }

    pub(super) fn is_unopened_input(&self, decl: &Variable) -> bool {
        self.module() == 0 && self.run.instance.is_unopened_input(decl)
    }

    pub(super) async fn open_input(&self, node: NodeId, decl: &Variable) -> Outcome<Value> {
        let exchange = self.run.instance.exchange.as_ref();
        let exchange = exchange.ok_or_else(|| self.report_internal_error("an input has no source"))?;
        let value = exchange.open_input(&decl.name).await?;
        self.check_variable(node, decl, &value, &decl.span).await?;
        Ok(value)
    }
}
