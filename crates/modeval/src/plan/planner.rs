//! Plans single objects. The sibling modules implement each kind: managed, data, imported and orphaned.

use std::sync::Arc;

use lang::Value;
use parking_lot::Mutex;
use stackaddrs::Mode;
use state::Deferral;

use super::builder::PlanBuilder;
use super::import_blocks::ImportResolver;
use super::inputs::PlanInputs;
use crate::eval::Outcome;
use crate::program::NodeId;
use crate::resource::ResourceContext;

/// Plans an object from `inputs` and records the result in `builder`. The caller must have awaited the
/// dependencies of the object's block.
pub(super) struct ObjectPlanner {
    pub inputs: Arc<PlanInputs>,
    pub builder: Mutex<PlanBuilder>,
    pub imports: ImportResolver,
}

impl ObjectPlanner {
    pub fn new(inputs: PlanInputs) -> Self {
        Self {
            builder: Mutex::new(PlanBuilder {
                prior: inputs.stored.objects.clone(),
                ..PlanBuilder::default()
            }),
            imports: ImportResolver::new(&inputs),
            inputs: Arc::new(inputs),
        }
    }

    /// Plans one instance of the block `node`, and returns the value that its dependents read.
    pub async fn plan_instance(
        &self,
        resource: ResourceContext,
        node: NodeId,
        deferral: Option<Deferral>,
    ) -> Outcome<Value> {
        let addr = &resource.addr;
        if !self.inputs.selection.may_include_instance(&addr.instance) {
            return Ok(self
                .inputs
                .stored
                .objects
                .get(addr)
                .map_or_else(|| resource.ty.build_unknown(), |object| resource.decode_stored_value(object)));
        }
        let stored_provider = self.inputs.stored.objects.get(addr).map(|object| &object.provider);
        let resource = &resource.select_provider_instance(node, stored_provider).await?;
        match resource.ty.mode {
            Mode::Data => Box::pin(self.plan_data(resource, node, deferral)).await,
            _ => Box::pin(self.plan_managed(resource, node, deferral)).await,
        }
    }

    /// Moves the builder out. It references the run, which references the planner, so
    /// keeping it would leak a reference cycle.
    pub fn take_builder(&self) -> PlanBuilder {
        std::mem::take(&mut self.builder.lock())
    }
}
