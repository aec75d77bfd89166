//! Planning: computes the changes that make the stored objects match the configuration.

mod actions;
mod builder;
mod data;
mod dependents;
mod destroy;
mod exclusion;
mod generated;
mod graph;
mod import_arguments;
mod import_blocks;
mod imports;
mod inputs;
mod invoke;
mod managed;
mod moves;
mod orphans;
mod outputs;
mod partial;
mod pass;
mod pending;
mod planner;
mod prior;
mod removal;
mod scheduler;
mod selection;
mod task;

use foldhash::{HashMap, HashMapExt};
use lang::Failed;
use stackaddrs::{ResourceInstance, Target};
use state::{ComponentState, Deferral, ModulePlan};

pub use destroy::{Refreshed, plan_forget};
pub use graph::{build_execution_graph, find_late_deletes};
pub use import_arguments::{StackImport, convert_import_for_each, convert_instance_key, get_imported_block};
use pass::{plan_changes, plan_selection, plan_state_changes, start_pass};
pub use task::{InvokeRequest, PlanTask};

use crate::Instance;

/// Planning options other than the mode.
#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    /// Uses the stored objects without refreshing them.
    pub skip_refresh: bool,
    /// Skips the refresh of remote objects only. Local providers such as `time` report expiry during a refresh.
    pub skip_remote_refresh: bool,
    /// Refreshes an object only if planning against its stored state yields a change.
    pub minimal_refresh: bool,
    /// What the plan does besides computing changes.
    pub task: PlanTask,
    /// Restricts the plan to these targets and their dependencies, or their dependents when
    /// destroying. An empty list plans nothing.
    pub targets: Option<Vec<Target>>,
    /// Omits these objects and their dependents from the plan, or their dependencies when destroying. Ignored if
    /// `targets` is set.
    pub excludes: Vec<Target>,
    /// The instances to replace even if they are unchanged.
    pub replace: Vec<ResourceInstance>,
    /// The stack's imports into this instance.
    pub imports: Vec<StackImport>,
    /// Defers every resource.
    pub deferral: Option<Deferral>,
}

/// The purpose of a planning pass.
#[derive(Clone, PartialEq)]
enum Goal {
    Change,
    Refresh,
    /// Imports one object by ID, and plans no other change.
    Import(ResourceInstance, String),
    /// Refreshes existing objects and plans missing ones, so that references still evaluate.
    BeforeDestroy,
}

impl Instance {
    /// Plans the changes that the configuration requires.
    pub async fn plan(self, stored: &ComponentState, options: PlanOptions) -> Result<ModulePlan, Failed> {
        // Actions are planned last. A deferred action defers its triggering
        // resource, which requires another pass.
        let mut deferred_objects = HashMap::new();
        loop {
            let (scheduler, root) =
                start_pass(self.clone(), stored, Goal::Change, options.clone(), deferred_objects.clone())?;
            let planned = Box::pin(plan_changes(&scheduler, &root)).await;
            Box::pin(root.record_scope()).await;
            match root.finish_run(planned).await? {
                Ok(mut plan) => {
                    plan.summary.called_module_outputs = root.collect_known_outputs();
                    return Ok(plan);
                }
                Err(newly_deferred) => deferred_objects.extend(newly_deferred),
            }
        }
    }

    /// Builds a refresh-only plan: refreshes objects and recomputes outputs.
    pub async fn plan_refresh(
        self,
        stored: &ComponentState,
        mut options: PlanOptions,
    ) -> Result<ModulePlan, Failed> {
        match &options.task {
            PlanTask::Invoke(request) => options.targets = Some(request.list_targets(&self.program)),
            PlanTask::Query(_) => options.targets = Some(crate::Query::list_targets(&self.program)),
            PlanTask::Changes | PlanTask::GenerateConfig(_) => {}
        }
        self.plan_state_only(stored, Goal::Refresh, options).await
    }

    /// Plans only the import of the object `id` into `addr`.
    pub async fn plan_import(
        self,
        stored: &ComponentState,
        addr: ResourceInstance,
        id: String,
    ) -> Result<ModulePlan, Failed> {
        let options = PlanOptions {
            skip_refresh: true,
            targets: Some(vec![addr.clone().into()]),
            ..PlanOptions::default()
        };
        self.plan_state_only(stored, Goal::Import(addr, id), options).await
    }

    async fn plan_state_only(
        self,
        stored: &ComponentState,
        goal: Goal,
        options: PlanOptions,
    ) -> Result<ModulePlan, Failed> {
        let (scheduler, root) = start_pass(self, stored, goal, options, HashMap::new())?;
        let plan = Box::pin(plan_state_changes(&scheduler, &root)).await;
        Box::pin(root.record_scope()).await;
        root.finish_run(plan).await
    }

    /// Refreshes all objects, as the first step of planning a destroy. Failed conditions are warnings.
    pub async fn refresh_for_destroy(
        self,
        stored: &ComponentState,
        options: PlanOptions,
    ) -> Result<Refreshed, Failed> {
        let (scheduler, root) = start_pass(self, stored, Goal::BeforeDestroy, options, HashMap::new())?;
        let visited = Box::pin(plan_selection(&scheduler, &root)).await;
        let builder = scheduler.planner.take_builder();
        match visited {
            Ok(outputs) => {
                // The run ends with the destroy plan, but dependents read its ephemeral outputs before that.
                root.offer_run();
                Ok(Refreshed::new(scheduler, root, builder, outputs))
            }
            Err(failed) => root.finish_run(Err(failed)).await,
        }
    }
}
