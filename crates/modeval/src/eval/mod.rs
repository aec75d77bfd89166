//! Evaluation that every phase shares: each named value is a promise in its module instance's frame.

mod activity_report;
mod bindings;
mod check_recorder;
mod cleanup;
mod conditions;
mod configurations;
mod diagnostics;
mod enabled;
mod exchange;
mod existing;
mod expansion;
mod frame;
mod instance;
mod instance_counter;
mod interception;
mod named;
mod paths;
mod planned_outputs;
mod presence;
mod provider_instances;
mod provider_resolver;
mod scope;
mod traversal;
mod variables;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;
use futures::future::BoxFuture;
use lang::{Diagnostic, Failed, Phase, Value};
use stackaddrs::{Key, ObjectAddr};

pub(crate) use activity_report::ActivityReport;
pub(crate) use bindings::{Bindings, RepetitionData};
use check_recorder::CheckRecorder;
use cleanup::CleanupStack;
pub(crate) use conditions::ConditionKind;
pub use conditions::{convert_condition_result, convert_error_message};
pub use configurations::locate_diagnostics;
pub(crate) use configurations::redact_secrets;
use diagnostics::DiagnosticSink;
pub use enabled::convert_enabled;
pub use exchange::{EphemeralExchange, RetainedRun};
pub(crate) use expansion::Expansion;
pub use expansion::convert_for_each;
pub(crate) use frame::Frame;
pub use instance::Instance;
use instance_counter::InstanceCounter;
pub use named::build_unknown_output;
pub(crate) use presence::Presence;
use provider_resolver::ProviderResolver;

use crate::program::{ModuleId, Node, NodeId, Outline, ResourceNode};
use crate::{Activity, Environment, Event, Program};

/// `Failed` implies that a diagnostic was reported, so callers propagate it without reporting.
pub(crate) type Outcome<T> = Result<T, Failed>;

/// Computes resource values, the only part of evaluation that differs between phases.
pub(crate) trait ResourceEvaluator: Send + Sync {
    /// Returns the combined value of all instances of the block `node` in the frame of `cx`.
    fn evaluate_resource(
        self: Arc<Self>,
        cx: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Value>>;

    /// Delays a module call or an output that has `depends_on`, since it may read
    /// files that its dependencies create.
    fn wait_for_dependencies(self: Arc<Self>, _: &EvalContext, _: NodeId) -> BoxFuture<'_, ()> {
        Box::pin(std::future::ready(()))
    }

    /// Returns the value that the plan has decided for the output `name` of `module`.
    fn find_planned_output(&self, _module: &stackaddrs::ModuleInstance, _name: &str) -> Option<Value> {
        None
    }

    /// Whether resources evaluate to their existing objects, as in a refresh-only plan, a destroy plan or an
    /// inspection. A failed condition is then a warning.
    fn is_refresh(&self) -> bool {
        false
    }
}

/// The shared state of one evaluation pass over one instance of a program.
pub(crate) struct Run {
    pub instance: Instance,
    pub phase: Phase,
    evaluator: Arc<dyn ResourceEvaluator>,
    /// By the pointer to the parent frame, the call and the key, so that a lookup does not depend on the depth.
    frames: DashMap<(usize, NodeId, Option<Key>), Arc<Frame>, foldhash::fast::RandomState>,
    providers: ProviderResolver,
    diagnostics: DiagnosticSink,
    pub checks: CheckRecorder,
    pub cleanup: CleanupStack,
    /// The nodes that are evaluated only if something reads them.
    on_demand_nodes: foldhash::HashSet<NodeId>,
    instance_counter: InstanceCounter,
    was_interrupted: AtomicBool,
}

/// The context in which expressions are evaluated: one module instance of one run.
#[derive(Clone)]
pub(crate) struct EvalContext {
    pub run: Arc<Run>,
    pub frame: Arc<Frame>,
    /// True inside a `check` block, where errors are downgraded to warnings.
    pub is_advisory: bool,
}

impl EvalContext {
    /// Starts a run and returns the context of its root module.
    pub fn start_run(instance: Instance, phase: Phase, evaluator: Arc<dyn ResourceEvaluator>) -> Self {
        let frame = Arc::new(Frame::new_detached(&instance.program, 0));
        let run = Run {
            diagnostics: DiagnosticSink::new(instance.observer.clone()),
            on_demand_nodes: instance.find_on_demand_nodes(phase),
            instance,
            phase,
            evaluator,
            frames: DashMap::with_hasher_and_shard_amount(Default::default(), 2),
            providers: ProviderResolver::new(),
            checks: CheckRecorder::default(),
            cleanup: CleanupStack::default(),
            instance_counter: InstanceCounter::default(),
            was_interrupted: AtomicBool::new(false),
        };
        Self { run: Arc::new(run), frame, is_advisory: false }
    }

    /// Closes the run's ephemeral resources, unless the stack retains the run. Returns `outcome`, or `Failed` if
    /// any error was reported.
    pub async fn finish_run<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        if outcome.is_ok() && !self.run.diagnostics.has_errors() && self.offer_run() {
            return outcome;
        }
        self.run.cleanup.stop_tasks(|error| _ = self.report_internal_error(error)).await;
        if self.run.diagnostics.has_errors() { Err(Failed) } else { outcome }
    }

    pub fn program(&self) -> &Program {
        &self.run.instance.program
    }

    pub fn environment(&self) -> &Environment {
        &self.run.instance.environment
    }

    pub fn module(&self) -> ModuleId {
        self.frame.module
    }

    pub fn outline(&self) -> &Outline {
        &self.program().modules[self.module()].outline
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.program().nodes[id]
    }

    /// Returns the node ID of the item at index `item` in this module.
    pub fn get_node_id(&self, item: usize) -> NodeId {
        self.program().modules[self.module()].nodes.start + item
    }

    pub fn get_resource_node(&self, id: NodeId) -> Outcome<&ResourceNode> {
        self.node(id)
            .resource
            .as_deref()
            .ok_or_else(|| self.report_internal_error("the node is not a resource block"))
    }

    pub fn emit_event(&self, event: Event) {
        self.run.instance.observer.handle_event(event);
    }

    /// Flattens the result of awaiting a promise. Cycles are detected before evaluation,
    /// so a promise error is an internal error.
    pub fn unwrap_promise<'a, T>(&self, awaited: Result<&'a Outcome<T>, promising::Error>) -> Outcome<&'a T> {
        awaited.map_err(|error| self.report_internal_error(error))?.as_ref().map_err(|failed| *failed)
    }

    /// Waits for every task, and fails if any did.
    pub async fn join_tasks<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = promising::Task<Outcome<T>>>,
    ) -> Outcome<Vec<T>> {
        let tasks: Vec<_> = tasks.into_iter().collect();
        let mut results = Vec::with_capacity(tasks.len());
        for task in tasks {
            results.push(task.await.unwrap_or_else(|error| Err(self.report_internal_error(error))));
        }
        results.into_iter().collect()
    }

    /// Fails if the run was cancelled or exceeded an instance limit, so that no new work starts.
    pub fn check_can_continue(&self) -> Outcome<()> {
        self.run.instance_counter.check_limits()?;
        if !self.environment().cancel.is_cancelled() {
            return Ok(());
        }
        if !self.run.was_interrupted.swap(true, Ordering::Relaxed) {
            let error = Diagnostic::error(
                "Interrupted",
                "The run was asked to stop, so no further change was started.",
            );
            self.run.diagnostics.emit_diagnostic(error);
        }
        Err(Failed)
    }

    /// Runs `work`, and emits the start and finish events of `activity` on `addr`.
    pub fn track_activity<T>(
        &self,
        addr: &ObjectAddr,
        activity: Activity,
        work: impl Future<Output = Outcome<T>>,
    ) -> impl Future<Output = Outcome<T>> {
        self.track_detailed_activity(addr, activity, crate::ActivityDetail::None, work)
    }

    /// As [`Self::track_activity`], with `detail` in both events.
    pub async fn track_detailed_activity<T>(
        &self,
        addr: &ObjectAddr,
        activity: Activity,
        detail: crate::ActivityDetail,
        work: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        let report = ActivityReport::report_start(self, addr, activity, detail);
        report.report_outcome(work.await)
    }
}
