//! Schedules the planning of each block, in all its frames, after its dependencies.

use std::sync::Arc;

use foldhash::HashMap;
use futures::future::BoxFuture;
use lang::Value;
use promising::Promise;
use stackaddrs::{Key, Mode};
use state::{Deferral, DeferralReason};

use super::Goal;
use super::planner::ObjectPlanner;
use crate::eval::{EvalContext, Expansion, Outcome, RepetitionData, ResourceEvaluator};
use crate::program::NodeId;
use crate::resource::ResourceContext;

/// Starts each block at most once, and passes its instances to `planner`.
pub(super) struct BlockScheduler {
    pub planner: Arc<ObjectPlanner>,
    /// One promise per block, which resolves when its instances and orphaned objects are planned in all frames.
    promises: HashMap<NodeId, Promise<Outcome<()>>>,
    /// One promise per junction, which resolves to the first deferred block upstream of it.
    junctions: HashMap<NodeId, Promise<Outcome<Option<NodeId>>>>,
}

impl BlockScheduler {
    pub fn new(planner: ObjectPlanner) -> Self {
        let promises =
            planner.inputs.program.iter_resources().map(|(node, _)| (node, Promise::default())).collect();
        let junctions =
            planner.inputs.program.iter_junctions().map(|node| (node, Promise::default())).collect();
        Self { planner: Arc::new(planner), promises, junctions }
    }

    pub fn start_block_planning(
        self: &Arc<Self>,
        cx: &EvalContext,
        node: NodeId,
    ) -> promising::Wait<'_, Outcome<()>> {
        self.promises[&node].get_or_run(|| self.clone().plan_all_instances(cx.get_root(), node))
    }

    fn plan_all_instances(
        self: Arc<Self>,
        root: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<()>> {
        Box::pin(async move {
            let deferral = self.wait_for_upstream(&root, node).await?;
            if deferral.is_some() {
                self.planner.builder.lock().deferred_blocks.insert(node);
            }
            let frames = root.expand_module(root.node(node).module).await?;
            let values: Vec<_> = frames.iter().map(|cx| cx.start_evaluation(node)).collect();
            let mut outcome = Ok(());
            for value in values {
                outcome = outcome.and(root.unwrap_promise(value.await).map(drop));
            }
            if outcome.is_err() && root.node(node).item.is_advisory() {
                return Ok(());
            }
            outcome?;
            self.planner.check_import_targets(&root, node).await?;
            self.planner.plan_block_orphans(&root, node, deferral).await
        })
    }

    /// Waits until the dependencies of `node` are planned, and returns the deferral that applies to it, if any.
    pub async fn wait_for_upstream(
        self: &Arc<Self>,
        cx: &EvalContext,
        node: NodeId,
    ) -> Outcome<Option<Deferral>> {
        let deferred = self.find_deferred_upstream(cx, node).await?;
        Ok(match (&self.planner.inputs.options.deferral, deferred) {
            (None, Some(deferred)) => {
                let blocked_by = cx.get_resource_node(deferred)?.addr.to_string();
                Some(Deferral { reason: DeferralReason::DeferredPrereq, blocked_by })
            }
            (deferral, _) => deferral.clone(),
        })
    }

    /// Waits until the nearest blocks upstream of `node` are planned, and returns the first that is deferred.
    async fn find_deferred_upstream(
        self: &Arc<Self>,
        cx: &EvalContext,
        node: NodeId,
    ) -> Outcome<Option<NodeId>> {
        let mut first = None;
        for &dependency in cx.node(node).upstream.iter() {
            let deferred = match self.junctions.get(&dependency) {
                Some(promise) => {
                    let wait =
                        promise.get_or_run(|| self.clone().wait_for_junction(cx.get_root(), dependency));
                    *cx.unwrap_promise(wait.await)?
                }
                None => {
                    cx.unwrap_promise(self.start_block_planning(cx, dependency).await)?;
                    self.planner.builder.lock().deferred_blocks.get(&dependency).copied()
                }
            };
            first = first.into_iter().chain(deferred).min();
        }
        Ok(first)
    }

    fn wait_for_junction(
        self: Arc<Self>,
        root: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Option<NodeId>>> {
        Box::pin(async move { self.find_deferred_upstream(&root, node).await })
    }

    /// Plans a block's instances in one frame.
    async fn plan_block(self: Arc<Self>, cx: EvalContext, node: NodeId) -> Outcome<Value> {
        let deferral = self.wait_for_upstream(&cx, node).await?;
        let decl = &cx.get_resource_node(node)?.decl;
        let is_placeholder = cx.frame.addr.has_unknown_key();
        if let (Mode::List, super::PlanTask::Query(query)) =
            (decl.addr.mode, &self.planner.inputs.options.task)
        {
            return Box::pin(query.evaluate_list(&cx, node)).await;
        }
        if decl.addr.mode == Mode::Ephemeral {
            let is_postponed = self.planner.inputs.goal == Goal::Change
                && self.planner.builder.lock().has_pending_dependency(&cx, node)?;
            return cx.evaluate_ephemeral(node, deferral.is_none() && !is_placeholder && !is_postponed).await;
        }
        let (ty, expansion) = (cx.resolve_node_type(node).await?, cx.get_expansion(node).await?);
        let is_unknown =
            !expansion.is_known() || (is_placeholder && expansion.iter_instances().next().is_some());
        let unknown = Expansion::Unknown(RepetitionData::unknown(&decl.repetition));
        let (expansion, deferral) = match is_unknown {
            true => (&unknown, Some(build_expansion_deferral(&cx, node))),
            false => {
                (expansion, deferral.or(self.planner.imports.get_imports(&cx, node).await?.deferral.clone()))
            }
        };
        let jobs = expansion.iter_instances().map(|(key, each)| {
            let (planner, deferral) = (self.planner.clone(), deferral.clone());
            let resource = ResourceContext::new(&cx, &ty, decl, key, each);
            move || async move { planner.plan_instance(resource, node, deferral).await }
        });
        let values = cx.run_jobs(jobs.collect()).await?;
        if self.planner.inputs.goal != Goal::Refresh || ty.mode != Mode::Managed || deferral.is_some() {
            return Ok(expansion.assemble_value(values));
        }
        let undeclared = Box::pin(self.planner.refresh_undeclared_instances(&cx, node, expansion)).await?;
        Ok(cx.assemble_existing_value(node, expansion, values, undeclared))
    }
}

impl ResourceEvaluator for BlockScheduler {
    fn evaluate_resource(
        self: Arc<Self>,
        cx: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Value>> {
        Box::pin(self.plan_block(cx, node))
    }

    fn is_refresh(&self) -> bool {
        self.planner.inputs.goal != Goal::Change
    }
}

/// Returns the deferral of a placeholder instance, naming the block or enclosing
/// module call whose expansion is unknown.
fn build_expansion_deferral(cx: &EvalContext, node: NodeId) -> Deferral {
    let steps = cx.frame.addr.steps();
    let block = match steps.iter().position(|step| step.key == Some(Key::Any)) {
        Some(depth) => format!(
            "{}module.{}",
            stackaddrs::ModuleInstance::from_steps(steps[..depth].to_vec()).as_prefix(),
            steps[depth].name
        ),
        None => format!("{}{}", cx.frame.addr.as_prefix(), cx.node(node).item.format_name()),
    };
    Deferral {
        reason: DeferralReason::InstanceCountUnknown,
        blocked_by: format!("the count or for_each of {block}"),
    }
}
