//! Closes the ephemeral resources behind ephemeral outputs.
//!
//! An apply closes those of a component once the instances that may read them have finished, and before that
//! component is destroyed. Whatever is still open is closed at the end of the phase.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use lang::Failed;
use modeval::RetainedRun;
use parking_lot::Mutex;

use crate::eval::component::Component;
use crate::eval::dependencies::DependencySearch;
use crate::eval::instance::{ComponentInstance, InstanceAction};
use crate::eval::{Lazy, Main, Pending, PhaseContext};

/// The instances of one block.
type Instances = Arc<[Arc<ComponentInstance>]>;
/// For each component that has ephemeral outputs, the instances that may read them.
type Readers = BTreeMap<stackaddrs::Component, Vec<Instances>>;

/// The module runs that one evaluator keeps open.
#[derive(Default)]
pub(in crate::eval) struct RetainedRuns {
    /// The runs of each instance, in the order in which they finished.
    runs: Mutex<BTreeMap<stackaddrs::ComponentInstance, Vec<RetainedRun>>>,
    views: Mutex<Vec<Arc<Main>>>,
    readers: Lazy<Arc<Readers>>,
}

impl RetainedRuns {
    pub fn add_run(&self, addr: &stackaddrs::ComponentInstance, run: RetainedRun) {
        self.runs.lock().entry(addr.clone()).or_default().push(run);
    }

    pub fn find_latest_run(&self, addr: &stackaddrs::ComponentInstance) -> Option<RetainedRun> {
        self.runs.lock().get(addr)?.last().cloned()
    }

    /// Registers `view`, whose runs are then closed with these.
    pub fn add_view(&self, view: &Arc<Main>) {
        self.views.lock().push(view.clone());
    }

    /// Closes every run, including those of the views.
    pub async fn close_all_runs(&self) {
        self.close_view_runs().await;
        RetainedRun::close_runs(&self.list_runs()).await;
    }

    pub async fn close_view_runs(&self) {
        let runs: Vec<_> = self.views.lock().iter().flat_map(|view| view.retained_runs.list_runs()).collect();
        RetainedRun::close_runs(&runs).await;
    }

    fn list_runs(&self) -> Vec<RetainedRun> {
        self.runs.lock().values().flatten().cloned().collect()
    }
}

impl Component {
    /// In an apply, waits for the readers of this component's ephemeral outputs, and then closes its ephemeral
    /// resources. A reader's failure does not fail this.
    pub fn close_ephemeral_outputs<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, ()> {
        if !matches!(main.phase_context, PhaseContext::Apply(_)) || !self.config.has_ephemeral_outputs() {
            return Box::pin(std::future::ready(Ok(())));
        }
        main.compute_once(&self.closed, self, Self::close_after_readers)
    }

    async fn close_after_readers(self: Arc<Self>, main: Arc<Main>) -> Result<(), Failed> {
        let instances = self.get_instances(&main).await?;
        let readers =
            main.compute_once(&main.retained_runs.readers, &main, |_, main| find_readers(main)).await?;
        let readers = readers.get(&self.addr).into_iter().flatten().flat_map(|instances| instances.iter());
        let waits: Vec<_> = readers.map(|reader| wait_for_reader(&main, reader)).collect();
        join_all(waits).await;
        let applied: Vec<_> =
            instances.iter().filter(|instance| instance.action == InstanceAction::Retain).cloned().collect();
        _ = ComponentInstance::wait_for_all(&applied, &main).await;
        let runs: Vec<_> = instances
            .iter()
            .filter_map(|instance| main.retained_runs.find_latest_run(&instance.addr))
            .collect();
        RetainedRun::close_runs(&runs).await;
        Ok(())
    }
}

/// Waits for every stage of `reader` and, as it may pass a value on, for the readers of its own ephemeral outputs.
async fn wait_for_reader(main: &Arc<Main>, reader: &Arc<ComponentInstance>) {
    _ = ComponentInstance::wait_for_all(std::slice::from_ref(reader), main).await;
    _ = main.wait_for_late_stage(&reader.addr).await;
    if let Some(component) = reader.find_component(main) {
        _ = component.close_ephemeral_outputs(main).await;
    }
}

async fn find_readers(main: Arc<Main>) -> Result<Arc<Readers>, Failed> {
    let mut instances_by_block = HashMap::<_, Vec<_>>::new();
    for instance in main.get_claims().await?.instances.values() {
        let block_id = (instance.get_stack_id(), Arc::as_ptr(&instance.config).addr());
        instances_by_block.entry(block_id).or_default().push(instance.clone());
    }
    let mut readers = Readers::new();
    for ((stack_id, _), instances) in instances_by_block {
        let instances = Instances::from(instances);
        let Some(config) = instances.first().map(|instance| &instance.config) else { continue };
        let search = DependencySearch::from_references(stack_id, &config.block.references);
        let dependencies = search.find_dependencies(&main).await?;
        for issuer in dependencies.list_components(&main) {
            if issuer.config.has_ephemeral_outputs() {
                readers.entry(issuer.addr.clone()).or_default().push(instances.clone());
            }
        }
    }
    Ok(Arc::new(readers))
}
