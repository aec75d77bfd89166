//! One evaluation of a stack: objects whose values are computed lazily by promises.
//!
//! [`Main`] owns every stack, a stack owns its objects, and a call owns its instances. No object owns a parent or
//! sibling: objects identify their stack by [`StackId`], and only running tasks hold `Main`.

mod address;
mod call;
mod claims;
mod component;
mod cycles;
mod dependencies;
mod ephemeral;
mod for_each;
mod import;
mod inputs;
mod instance;
mod interception;
mod order;
mod ordering;
mod promise_map;
mod provider;
mod provider_deferral;
mod reference_cycles;
mod removed;
mod scope;
mod selection;
mod stack;
#[cfg(test)]
mod tests;
mod unclaimed;
mod values;
mod walk;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

use dashmap::DashMap;
use futures::future::{BoxFuture, join_all};
use lang::{Diagnostic, Failed};
use modeval::Environment;
use parking_lot::Mutex;
use promising::{Cycle, Promise};
use stackaddrs::{ComponentInstance, ProviderSource};
use state::{ComponentState, State};

pub(crate) use self::claims::Claims;
pub use self::dependencies::Outline;
use self::ephemeral::RetainedRuns;
pub(crate) use self::instance::{get_applied_dialect, may_have_legacy_paths};
pub(crate) use self::ordering::StageRunner;
pub(crate) use self::selection::Selection;
use self::stack::{Stack, StackId};
pub(crate) use self::work::{ApplyContext, Import, PhaseContext, PlanContext};
use crate::report::{Reporter, collect_results};
use crate::tree::Tree;
use crate::variables::RootVariables;

/// The maximum number of stack instances in one deployment. Nested `for_each` multiplies the count exponentially.
pub const MAX_STACK_INSTANCES: usize = 100_000;

/// A promise that reports its own diagnostics.
type Lazy<T> = Promise<Result<T, Failed>>;
/// A future for the result of a promise that has already been started.
type Pending<'a, T> = BoxFuture<'a, Result<T, Failed>>;

/// The evaluator of one phase of one deployment.
pub(crate) struct Main {
    pub phase_context: PhaseContext,
    pub tree: Arc<Tree>,
    pub environment: Arc<Environment>,
    pub reporter: Reporter,
    /// The state at the start of this phase, with the stack's `moved` blocks applied.
    pub state: Arc<State>,
    pub variables: RootVariables,
    /// The value of `terraform.applying`.
    is_applying: bool,
    /// The plan that this evaluator, or the one of which it is a view, applies.
    applied_plan: Option<Arc<state::Plan>>,
    stacks: boxcar::Vec<Arc<Stack>>,
    claims: Lazy<Arc<Claims>>,
    /// Provider instances with empty settings, which all blocks of one provider share.
    unconfigured: DashMap<ProviderSource, providers::ProviderInstance>,
    retained_runs: RetainedRuns,
    dependency_cache: dependencies::DependencyCache,
    source_cache: ordering::SourceCache,
    cycles: Mutex<BTreeSet<Cycle>>,
    #[cfg(test)]
    globals: state::Values,
}

impl Main {
    pub fn new(
        work: PhaseContext,
        tree: Arc<Tree>,
        environment: Arc<Environment>,
        reporter: Reporter,
        state: Arc<State>,
        variables: RootVariables,
    ) -> Self {
        let stacks = boxcar::Vec::new();
        stacks.push(Arc::new(Stack::new_root(tree.root.clone())));
        Self {
            is_applying: matches!(work, PhaseContext::Apply(_)),
            applied_plan: match &work {
                PhaseContext::Apply(applying) => Some(applying.plan.clone()),
                _ => None,
            },
            phase_context: work,
            tree,
            environment,
            reporter,
            state,
            variables,
            stacks,
            claims: Lazy::new(),
            unconfigured: DashMap::new(),
            retained_runs: RetainedRuns::default(),
            dependency_cache: Default::default(),
            source_cache: Default::default(),
            cycles: Mutex::default(),
            #[cfg(test)]
            globals: state::Values::new(),
        }
    }

    /// Creates a separate evaluator of the same stack within this phase, with its own objects and provider
    /// instances.
    fn create_view(&self, work: PhaseContext, reporter: Reporter, state: Arc<State>) -> Arc<Self> {
        let view = Self::new(
            work,
            self.tree.clone(),
            self.environment.clone(),
            reporter,
            state,
            self.variables.clone(),
        );
        let view =
            Arc::new(Self { is_applying: self.is_applying, applied_plan: self.applied_plan.clone(), ..view });
        if self.tree.has_ephemeral_outputs {
            self.retained_runs.add_view(&view);
        }
        view
    }

    /// Runs `work` and every task that it spawns to completion, then reports any cycles. Fails if any task reported
    /// an error, even one that `work` does not depend on.
    pub async fn run_to_completion<T>(
        &self,
        work: impl Future<Output = Result<T, Failed>>,
    ) -> Result<T, Failed> {
        let initial_error_count = self.reporter.error_count();
        let mut running = std::pin::pin!(promising::run(work));
        let result = tokio::select! {
            result = &mut running => result,
            // An in-flight change is never dropped, because the provider's response is the only record of its
            // result.
            () = self.environment.cancel.cancelled() => tokio::join!(running, self.environment.plugins.request_stop()).0,
        };
        self.retained_runs.close_all_runs().await;
        cycles::report_cycles(self);
        if result.is_err() && self.reporter.error_count() == initial_error_count {
            self.check_not_cancelled()?;
        }
        if self.reporter.error_count() == initial_error_count { result } else { Err(Failed) }
    }

    /// Starts `work` on `owner` unless `promise` has already started, and returns a future for its result.
    fn compute_once<'a, O, T, F>(
        self: &'a Arc<Self>,
        promise: &'a Lazy<T>,
        owner: &Arc<O>,
        work: fn(Arc<O>, Arc<Self>) -> F,
    ) -> Pending<'a, T>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, Failed>> + Send + 'static,
    {
        let future = promise.get_or_run(|| work(owner.clone(), self.clone()));
        Box::pin(async move { future.await.map_err(|error| self.handle_promise_error(error))?.clone() })
    }

    fn handle_promise_error(&self, error: promising::Error) -> Failed {
        match error {
            // Promises have no names, so the cycle is reported after the run.
            promising::Error::SelfDependent(cycle) => {
                self.cycles.lock().insert(cycle);
                Failed
            }
            promising::Error::Unresolved => self.reporter.report_error(Diagnostic::error(
                "Internal error",
                "Part of the evaluation ended without a result. This is a bug in Cairn.",
            )),
        }
    }

    /// Fails if the run has been cancelled.
    fn check_not_cancelled(&self) -> Result<(), Failed> {
        if !self.environment.cancel.is_cancelled() {
            return Ok(());
        }
        let detail = "The run was asked to stop. Every started change is recorded or listed as in doubt.";
        Err(self.reporter.report_error(Diagnostic::error("Interrupted", detail)))
    }

    fn get_stack(&self, id: StackId) -> &Arc<Stack> {
        &self.stacks[id.0]
    }

    fn get_root_stack(&self) -> &Arc<Stack> {
        self.get_stack(StackId::ROOT)
    }

    fn get_stored_component(&self, addr: &ComponentInstance) -> Option<&ComponentState> {
        self.state.components.get(addr)
    }

    fn is_validating(&self) -> bool {
        matches!(self.phase_context, PhaseContext::Validate { .. })
    }
}

/// Awaits all `futures`, even after one has failed.
async fn join_results<T, C: FromIterator<T>>(
    futures: impl IntoIterator<Item = impl Future<Output = Result<T, Failed>>>,
) -> Result<C, Failed> {
    collect_results(join_all(futures).await)
}
