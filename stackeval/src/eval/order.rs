//! The order in which instances are destroyed or forgotten: each after all of its dependents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Failed};
use modeval::DependencyGraph;
use petgraph::graph::NodeIndex;
use state::{PlanMode, SetCache, SharedSet};

use super::component::Component;
use super::instance::{ComponentInstance, InstanceAction};
use super::{Lazy, Main, Pending, join_results};

/// The dependents of each component. Empty if no instance is removed.
#[derive(Default)]
pub(super) struct RemovalOrder {
    graph: DependencyGraph<stackaddrs::Component>,
    /// One for each node of `graph`.
    groups: Vec<Arc<Group>>,
}

/// All instances of one component, declared and removed, or a junction. Grouping avoids an edge per pair of
/// instances.
pub(super) struct Group {
    node: NodeIndex,
    instances: Vec<Arc<ComponentInstance>>,
    incomplete_dependent: Lazy<Option<stackaddrs::Component>>,
    /// Resolves to the group's component if that is incomplete. A junction forwards its incomplete dependent.
    completion: Lazy<Option<stackaddrs::Component>>,
    /// A stored instance of a dependent that the plan does not cover.
    untargeted_dependent: std::sync::OnceLock<Option<Arc<ComponentInstance>>>,
}

/// Components, each with some of its dependencies.
pub(super) type Edges = BTreeSet<(stackaddrs::Component, SharedSet<stackaddrs::Component>)>;

impl RemovalOrder {
    pub async fn new(
        main: &Arc<Main>,
        components: &[Arc<Component>],
        instances: &[Arc<ComponentInstance>],
    ) -> Result<Self, Failed> {
        if !instances.iter().any(|instance| instance.action.is_removal()) {
            return Ok(Self::default());
        }
        let mut by_component = BTreeMap::<_, Vec<_>>::new();
        for instance in instances {
            by_component.entry(instance.addr.to_component()).or_default().push(instance.clone());
        }
        let configured = collect_configured_edges(main, components).await?;
        let stored = collect_stored_edges(main, &|component| {
            by_component.get(component).is_none_or(|instances| {
                propagates_order(instances) || instances.iter().any(|instance| instance.action.is_removal())
            })
        });
        let mut graph = DependencyGraph::default();
        for (dependent, dependencies) in drop_cyclic_edges(configured, stored) {
            graph.add_dependencies(&dependent, &dependencies);
        }
        let groups = graph.graph.node_indices().map(|node| {
            let instances = graph.graph[node].as_ref().and_then(|component| by_component.remove(component));
            Arc::new(Group {
                node,
                instances: instances.unwrap_or_default(),
                incomplete_dependent: Lazy::new(),
                completion: Lazy::new(),
                untargeted_dependent: Default::default(),
            })
        });
        Ok(Self { groups: groups.collect(), graph })
    }

    /// Waits for every dependent of `component` to finish, and returns the first incomplete one.
    pub async fn wait_for_dependents(
        &self,
        main: &Arc<Main>,
        component: &stackaddrs::Component,
    ) -> Result<Option<stackaddrs::Component>, Failed> {
        match self.graph.find_node(component) {
            Some(node) => self.groups[node.index()].wait_for_dependents(main).await,
            None => Ok(None),
        }
    }

    /// Returns a stored dependent of `component` that this plan does not cover.
    pub fn find_untargeted_dependent(
        &self,
        main: &Main,
        component: &stackaddrs::Component,
    ) -> Option<&Arc<ComponentInstance>> {
        self.search_untargeted_dependents(main, &self.groups[self.graph.find_node(component)?.index()])
    }

    fn search_untargeted_dependents<'a>(
        &'a self,
        main: &Main,
        group: &'a Group,
    ) -> Option<&'a Arc<ComponentInstance>> {
        let is_untargeted = |instance: &&Arc<ComponentInstance>| {
            instance.action == InstanceAction::NoOp && main.get_stored_component(&instance.addr).is_some()
        };
        let search = || {
            let candidates =
                self.iter_dependents(group).filter_map(|dependent| match self.graph.graph[dependent.node] {
                    Some(_) => dependent.instances.iter().find(is_untargeted),
                    None => self.search_untargeted_dependents(main, dependent),
                });
            candidates.min_by_key(|&instance| &instance.addr).cloned()
        };
        group.untargeted_dependent.get_or_init(search).as_ref()
    }

    fn iter_dependents(&self, group: &Group) -> impl Iterator<Item = &Arc<Group>> + use<'_> {
        self.graph.graph.neighbors(group.node).map(|node| &self.groups[node.index()])
    }
}

/// Whether a component with `instances` retains none, and so must order its dependencies after its dependents even
/// if it has no changes.
fn propagates_order(instances: &[Arc<ComponentInstance>]) -> bool {
    instances.iter().all(|instance| !matches!(instance.action, InstanceAction::Retain | InstanceAction::Skip))
}

impl Group {
    fn wait_for_dependents<'a>(
        self: &'a Arc<Self>,
        main: &'a Arc<Main>,
    ) -> Pending<'a, Option<stackaddrs::Component>> {
        main.compute_once(&self.incomplete_dependent, self, |this, main| async move {
            let claims = main.get_claims().await?;
            let waits: Vec<_> =
                claims.order.iter_dependents(&this).map(|group| group.wait_for_instances(&main)).collect();
            let incomplete: Vec<_> = join_results(waits).await?;
            Ok(incomplete.into_iter().flatten().min())
        })
    }

    fn wait_for_instances<'a>(
        self: &'a Arc<Self>,
        main: &'a Arc<Main>,
    ) -> Pending<'a, Option<stackaddrs::Component>> {
        main.compute_once(&self.completion, self, |this, main| async move {
            let Some(component) = main.get_claims().await?.order.graph.graph[this.node].clone() else {
                return this.wait_for_dependents(&main).await;
            };
            let complete = ComponentInstance::wait_for_all(&this.instances, &main).await?;
            let is_blocked =
                propagates_order(&this.instances) && this.wait_for_dependents(&main).await?.is_some();
            Ok((!complete || is_blocked).then_some(component))
        })
    }
}

/// In a destroy, the edges of declared components come from the configuration, which may be newer than state.
async fn collect_configured_edges(main: &Arc<Main>, components: &[Arc<Component>]) -> Result<Edges, Failed> {
    let mut edges = Edges::new();
    // A unit's state records no dependencies.
    let uses_stored_edges = main.phase_context.has_targets() && main.tree.units.is_none();
    if main.phase_context.mode() == PlanMode::Destroy && !uses_stored_edges {
        for component in components
            .iter()
            .filter(|component| main.get_stack(component.stack).get_inherited_status().removal.is_none())
        {
            edges.insert((component.addr.clone(), component.get_dependencies(main).await?.addresses.clone()));
        }
    }
    Ok(edges)
}

/// Collects the stored dependencies on the components for which `must_wait` holds.
fn collect_stored_edges(main: &Main, must_wait: &dyn Fn(&stackaddrs::Component) -> bool) -> Edges {
    let stored = main.state.components.iter();
    let edges: Edges = stored
        .map(|(addr, stored)| (addr.to_component(), stored.record.dependencies.clone()))
        .collect_sorted();
    let mut cache = SetCache::default();
    edges.into_iter().map(|(dependent, set)| (dependent, cache.filter(&set, must_wait))).collect_sorted()
}

/// Returns the union of both sets without the `optional` edges that are on a cycle. Stored dependencies can
/// conflict with the configuration or, after a failed apply, with each other, and that must not prevent a destroy.
pub(super) fn drop_cyclic_edges(required: Edges, optional: Edges) -> Edges {
    let mut graph = DependencyGraph::default();
    for (dependent, dependencies) in required.iter().chain(&optional) {
        graph.add_dependencies(dependent, dependencies);
    }
    let cycles = graph.find_cyclic_items();
    let acyclic = optional.into_iter().map(|(dependent, dependencies)| match cycles.get(&dependent) {
        Some(cycle) => {
            let kept =
                dependencies.list_members().into_iter().filter(|other| cycles.get(*other) != Some(cycle));
            (dependent, kept.cloned().collect())
        }
        None => (dependent, dependencies),
    });
    acyclic.chain(required).collect_sorted()
}
