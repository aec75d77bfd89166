//! Runs the steps of an execution graph, each as a promise that awaits the steps before it.

use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use futures::future::BoxFuture;
use lang::{Diagnostic, Type, Value};
use parking_lot::Mutex;
use promising::{Promise, Wait};
use stackaddrs::{
    ComponentInstance, ConfigResource, DeposedKey, Mode, ModuleInstance, ObjectAddr, ResourceInstance,
};
use state::{Action, ApplyStage, ModulePlan, Operation, Plan, PlanMode, ResourceChange};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::actions::{InlineInvocations, find_inline_invocations};
use super::state_writer::ObjectStateWriter;
use super::{ApplyProgress, ApplyRequest};
use crate::Instance;
use crate::eval::{EvalContext, Outcome, ResourceEvaluator};
use crate::program::NodeId;
use crate::resource::{MAX_CONCURRENT_INSTANCES, ResourceContext};

const DEFAULT_PARALLELISM: usize = 10;

pub(super) struct Applier {
    plan: Arc<Plan>,
    component: ComponentInstance,
    pub stage: ApplyStage,
    pub state_writer: ObjectStateWriter,
    /// One promise per step. A step that produces an instance resolves to its value.
    steps: Box<[Promise<Outcome<Option<Value>>>]>,
    /// For each change, the index of the step that produces its instance's value.
    producers: Vec<Option<usize>>,
    /// For each block, the steps that create, update, read or check its instances.
    steps_by_block: HashMap<ConfigResource, BlockSteps>,
    /// One promise per junction, which resolves when the steps of the blocks upstream of it have finished.
    junctions: HashMap<NodeId, Promise<()>>,
    pub inline_invocations: InlineInvocations,
    /// Blocks whose instances were not known when planning.
    unexpanded: HashSet<ConfigResource>,
    /// The deposed key of the old object of each create-before-destroy replacement.
    pub deposed: Mutex<HashMap<ResourceInstance, DeposedKey>>,
    /// Limits the steps that keep values in memory. Acquired only after a step
    /// has awaited all its dependencies.
    instance_permits: Semaphore,
    /// Limits concurrent changes, and therefore the number of objects that a crash can leave in doubt.
    change_permits: Semaphore,
}

#[derive(Default)]
struct BlockSteps {
    steps: Vec<usize>,
    finished: Promise<()>,
}

impl Applier {
    pub fn new(instance: &Instance, request: ApplyRequest) -> Self {
        let ApplyRequest { component, plan, writer, stage, progress, .. } = request;
        let module = get_module_plan(&plan, &component);
        let ApplyProgress { objects, deposed } = progress
            .unwrap_or_else(|| ApplyProgress { objects: module.prior.clone(), deposed: HashMap::default() });
        let mut producers = vec![None; module.changes.len()];
        for (step, planned) in module.summary.graph.steps.iter().enumerate() {
            if let Operation::Create(change)
            | Operation::Update(change)
            | Operation::Read(change)
            | Operation::Check(change) = planned.operation
                && let Some(producer) = producers.get_mut(change as usize)
            {
                *producer = Some(step);
            }
        }
        let mut steps_of: HashMap<_, BlockSteps> = HashMap::default();
        for (change, step) in module.changes.iter().zip(&producers) {
            steps_of.entry(change.header.addr.instance.to_config()).or_default().steps.extend(step);
        }
        let deferred = module.deferred.iter().map(|entry| &entry.change.header.addr.instance);
        let parallelism = instance
            .environment
            .parallelism
            .map_or(DEFAULT_PARALLELISM, |limit| limit.get().min(u32::MAX as usize));
        Self {
            state_writer: ObjectStateWriter::new(component.clone(), writer, objects),
            stage,
            steps: module.summary.graph.steps.iter().map(|_| Promise::new()).collect(),
            producers,
            inline_invocations: find_inline_invocations(module),
            steps_by_block: steps_of,
            junctions: instance.program.iter_junctions().map(|node| (node, Promise::new())).collect(),
            unexpanded: deferred
                .filter(|addr| addr.has_unknown_key())
                .map(ResourceInstance::to_config)
                .collect(),
            deposed: Mutex::new(deposed),
            instance_permits: Semaphore::new(MAX_CONCURRENT_INSTANCES + parallelism),
            change_permits: Semaphore::new(parallelism),
            plan,
            component,
        }
    }

    pub fn plan(&self) -> &ModulePlan {
        get_module_plan(&self.plan, &self.component)
    }

    /// Runs the steps of this stage. A failed step skips its dependents; all other steps run to completion.
    pub async fn run_steps(self: &Arc<Self>, root: &EvalContext) -> Outcome<()> {
        let planned = self.plan().summary.graph.steps.iter().enumerate();
        // `Barrier` and `Configure` steps are shared by all stages, and run when a
        // step of this stage awaits them.
        let own = planned.filter(|(index, step)| {
            !is_shared(&step.operation) && self.plan().get_stage(*index) == self.stage
        });
        let started: Vec<_> = own.map(|(index, planned)| (self.start_step(root, index), planned)).collect();
        let mut outcome = Ok(());
        for (step, planned) in started {
            let result = root.unwrap_promise(step.await).map(drop);
            if !self.is_advisory(root, &planned.operation) {
                outcome = outcome.and(result);
            }
        }
        outcome
    }

    fn is_advisory(&self, root: &EvalContext, operation: &Operation) -> bool {
        let Operation::Read(change) = operation else { return false };
        let block =
            self.plan().changes.get(*change as usize).map(|change| change.header.addr.instance.to_config());
        block
            .and_then(|block| root.program().find_resource(&block))
            .is_some_and(|(_, block)| block.decl.check.is_some())
    }

    fn start_step(self: &Arc<Self>, cx: &EvalContext, step: usize) -> Wait<'_, Outcome<Option<Value>>> {
        self.steps[step].get_or_run(|| self.clone().run_step(cx.get_root(), step))
    }

    /// All step futures are allocated up front, so large operations are boxed to keep a waiting step small.
    fn run_step(
        self: Arc<Self>,
        root: EvalContext,
        step_index: usize,
    ) -> BoxFuture<'static, Outcome<Option<Value>>> {
        Box::pin(async move {
            let step = &self.plan().summary.graph.steps[step_index];
            if !is_shared(&step.operation) && self.plan().get_stage(step_index) != self.stage {
                return Ok(None);
            }
            for &earlier in &step.after {
                if earlier as usize >= step_index {
                    return Err(root.report_internal_error("the plan's steps are out of order"));
                }
                root.unwrap_promise(self.start_step(&root, earlier as usize).await)?;
            }
            let change = |index: &u32| {
                self.plan()
                    .changes
                    .get(*index as usize)
                    .ok_or_else(|| root.report_internal_error("a step has no change"))
            };
            match &step.operation {
                Operation::Barrier => Ok(None),
                Operation::Configure(slot) => {
                    root.check_can_continue()?;
                    Box::pin(root.connect_provider(slot)).await.map(|_| None)
                }
                Operation::Create(index) | Operation::Update(index) => {
                    self.create_or_update(&root, change(index)?).await.map(Some)
                }
                Operation::Delete(index) => self.apply_delete(&root, change(index)?).await.map(|()| None),
                Operation::Forget(index) => {
                    Box::pin(self.forget_object(&root, change(index)?)).await.map(|()| None)
                }
                Operation::Read(index) => {
                    Box::pin(self.read_data_source(&root, change(index)?)).await.map(Some)
                }
                Operation::Check(index) => {
                    Box::pin(self.check_conditions(&root, change(index)?)).await.map(Some)
                }
                Operation::Invoke(index) => Box::pin(self.invoke_action(&root, *index)).await.map(|()| None),
            }
        })
    }

    pub async fn acquire_instance_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.instance_permits.acquire().await.ok()
    }

    /// Acquires a permit for one change. Fails if the run was cancelled while waiting.
    pub async fn acquire_change_permit(&self, cx: &EvalContext) -> Outcome<Option<SemaphorePermit<'_>>> {
        let permit = self.change_permits.acquire().await.ok();
        cx.check_can_continue().map(|()| permit)
    }

    /// Resolves `addr` to its configured instance, with the apply-time values of `count` or `each`.
    pub async fn resolve_instance(
        &self,
        root: &EvalContext,
        addr: &ResourceInstance,
    ) -> Outcome<(ResourceContext, NodeId)> {
        let report_missing = || {
            let detail = "It was planned, but count or for_each no longer produces it. Plan again.";
            root.report_error(
                Diagnostic::error("Planned instance no longer exists", detail).with_address(addr),
            )
        };
        let (node, block) = root.program().find_resource(&addr.to_config()).ok_or_else(report_missing)?;
        let cx =
            root.resolve_frame(&addr.module).await?.into_option().ok_or_else(report_missing)?.with_node(node);
        let each = cx
            .get_expansion(node)
            .await?
            .find_instance(&addr.key)
            .into_option()
            .ok_or_else(report_missing)?;
        let ty = cx.resolve_node_type(node).await?;
        let resource = ResourceContext::new(&cx, &ty, &block.decl, addr.key.clone(), each);
        Ok((resource.select_provider_instance(node, None).await?, node))
    }

    pub async fn get_instance_value(self: &Arc<Self>, cx: &EvalContext, addr: &ObjectAddr) -> Outcome<Value> {
        let plan = self.plan();
        // During a destroy, providers are configured from the prior objects.
        if plan.summary.mode == PlanMode::Destroy {
            return cx.decode_stored_value(&plan.prior, addr);
        }
        if let Ok(index) = plan.changes.binary_search_by(|change| change.header.addr.cmp(addr)) {
            let produced = match self.producers[index] {
                Some(step) => cx.unwrap_promise(self.start_step(cx, step).await)?.clone(),
                None => get_unchanged_value(&plan.changes[index]),
            };
            return Ok(produced.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
        }
        match plan.deferred.binary_search_by(|entry| entry.change.header.addr.cmp(addr)) {
            Ok(index) => Ok(plan.deferred[index].change.after.clone()),
            Err(_) => cx.decode_stored_value(&plan.prior, addr),
        }
    }
}

impl ResourceEvaluator for Applier {
    fn find_planned_output(&self, module: &ModuleInstance, name: &str) -> Option<Value> {
        self.plan().summary.called_module_outputs.get(module)?.get(name).cloned()
    }

    /// Ignores step failures: a failed step skips dependent steps, but not a value
    /// that does not read its result.
    fn wait_for_dependencies(self: Arc<Self>, cx: &EvalContext, node: NodeId) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            for &dependency in cx.node(node).upstream.iter() {
                if let Some(junction) = self.junctions.get(&dependency) {
                    let (applier, cx) = (self.clone(), cx.clone());
                    _ = junction
                        .get_or_run(|| async move { applier.wait_for_dependencies(&cx, dependency).await })
                        .await;
                    continue;
                }
                let block = cx.node(dependency).resource.as_ref();
                let Some(BlockSteps { steps, finished: ended }) =
                    block.and_then(|block| self.steps_by_block.get(&block.addr))
                else {
                    continue;
                };
                let completion = ended.get_or_run(|| {
                    let (applier, cx, steps) = (self.clone(), cx.clone(), steps.clone());
                    async move {
                        for step in steps {
                            _ = applier.start_step(&cx, step).await;
                        }
                    }
                });
                _ = completion.await;
            }
        })
    }

    fn evaluate_resource(
        self: Arc<Self>,
        cx: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Value>> {
        Box::pin(async move {
            let block = cx.get_resource_node(node)?;
            if block.mode() == Mode::Ephemeral {
                return cx.evaluate_ephemeral(node, !cx.frame.addr.has_unknown_key()).await;
            }
            if self.unexpanded.contains(&block.addr) {
                return Ok(Value::unknown(Type::Dynamic));
            }
            let mut values = Vec::new();
            for addr in cx.list_instance_addrs(node).await? {
                values.push(self.get_instance_value(&cx, &addr).await?);
            }
            Ok(cx.get_expansion(node).await?.assemble_value(values))
        })
    }
}

fn is_shared(operation: &Operation) -> bool {
    matches!(operation, Operation::Barrier | Operation::Configure(_))
}

fn get_unchanged_value(change: &ResourceChange) -> Option<Value> {
    (change.header.action == Action::NoOp).then(|| change.after.clone())
}

fn get_module_plan<'a>(plan: &'a Plan, component: &ComponentInstance) -> &'a ModulePlan {
    static EMPTY_PLAN: LazyLock<ModulePlan> = LazyLock::new(ModulePlan::default);
    plan.components.get(component).map_or(&EMPTY_PLAN, |planned| &planned.module)
}
