//! Collects the dependencies between blocks across a whole stack, from state and from the configuration.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lang::{CollectSorted, Failed, Str};
use stackaddrs::{Component, ConfigResource};
use state::{
    ComponentPlan, ComponentRecord, InputLink, InputLinks, LinkSource, ModulePlan, SetCache, SharedSet,
};

use super::BlockAddress;
use super::relation_graph::{LinkContext, RelationGraph};
use crate::eval::Main;
use crate::eval::instance::ComponentInstance;
use crate::eval::order::{Edges, drop_cyclic_edges};

/// The synthetic input that represents the dependencies of a record without links.
const ASSUMED_INPUT: &str = "assumed";

/// The stored and the configured dependencies; an object may have either. They are separate graphs, because a path
/// that mixes their edges is not a real dependency.
#[derive(Default)]
pub(super) struct Relations {
    pub stored: RelationGraph,
    pub configured: RelationGraph,
    /// Blocks that are create-before-destroy in the configuration.
    pub configured_create_before_destroy: BTreeSet<BlockAddress>,
    /// Blocks with an object that is stored as create-before-destroy.
    pub stored_create_before_destroy: BTreeSet<BlockAddress>,
    /// Inputs that had a create-before-destroy reader at the last apply.
    pub stored_create_before_destroy_inputs: BTreeSet<(Component, Str)>,
    /// Blocks that have neither stored links nor a configuration. They are assumed to depend on everything in
    /// their component's dependencies, which must not change how anything there is replaced.
    pub assumed_blocks: BTreeSet<BlockAddress>,
    /// The dependencies between components, without cycles.
    pub component_edges: Edges,
}

impl Relations {
    pub async fn collect_from_instances(
        main: &Arc<Main>,
        instances: &BTreeMap<stackaddrs::ComponentInstance, Arc<ComponentInstance>>,
        plans: &BTreeMap<stackaddrs::ComponentInstance, ComponentPlan>,
    ) -> Result<Self, Failed> {
        let mut relations = Self::default();
        let (mut stored_edges, mut configured_edges) = (BTreeSet::new(), BTreeSet::new());
        let (moves, no_moves, no_record) = (collect_moves(plans), HashMap::new(), ComponentRecord::default());
        let (mut source_components, mut assumed_sources) = (SetCache::default(), SetCache::default());
        for (addr, instance) in instances {
            let (component, program) = (&addr.to_component(), instance.get_program());
            let qualify = |block: &ConfigResource| (component.clone(), block.clone());
            let record = main.get_stored_component(addr).map_or(&no_record, |stored| &stored.record);
            let declaration = instance.find_component(main).filter(|_| instance.status.removal.is_none());
            let (configured_links, dependencies) = match declaration {
                Some(declared) => (
                    declared.get_input_links(main).await?,
                    declared.get_dependencies(main).await?.addresses.clone(),
                ),
                None => (Arc::default(), SharedSet::default()),
            };
            let dependencies =
                add_source_components(&dependencies, &configured_links, &mut source_components);

            let changed = plans.get(addr).map(|plan| list_changed_blocks(&plan.module)).unwrap_or_default();
            let objects = main.get_stored_component(addr).into_iter().flat_map(|stored| &stored.objects);
            let flagged = objects.filter(|(_, object)| object.create_before_destroy);
            let mut active_blocks: BTreeSet<_> =
                flagged.map(|(addr, _)| addr.instance.to_config()).collect_sorted();
            relations.stored_create_before_destroy.extend(active_blocks.iter().map(qualify));
            for block in program.list_create_before_destroy_blocks().filter(|_| declaration.is_some()) {
                relations.configured_create_before_destroy.insert(qualify(block));
                active_blocks.insert(block.clone());
            }
            active_blocks.extend(changed);

            let stored_links = record.links.clone().unwrap_or_else(|| {
                let is_undeclared = |block: &&_| declaration.is_none() || !program.declares_block(block);
                let readers: BTreeSet<_> =
                    active_blocks.iter().filter(is_undeclared).cloned().collect_sorted();
                relations.assumed_blocks.extend(readers.iter().map(qualify));
                Arc::new(build_assumed_links(
                    &configured_links,
                    readers,
                    // A unit's state records no dependencies.
                    if instance.is_unit() { &dependencies } else { &record.dependencies },
                    &mut assumed_sources,
                ))
            });
            let flagged_inputs = stored_links.iter().filter(|(_, link)| link.create_before_destroy);
            relations
                .stored_create_before_destroy_inputs
                .extend(flagged_inputs.map(|(name, _)| (component.clone(), name.clone())));
            let (active_blocks, configured_dependencies) = (&active_blocks, &dependencies);
            let context = LinkContext {
                component,
                active_blocks,
                configured_dependencies,
                configured_links: &configured_links,
                moves: &moves,
            };
            relations.stored.add_instance(&context, &stored_links);
            relations
                .configured
                .add_instance(&LinkContext { moves: &no_moves, ..context }, &configured_links);

            let stored = add_source_components(&record.dependencies, &stored_links, &mut source_components);
            stored_edges.insert((component.clone(), stored));
            configured_edges.insert((component.clone(), dependencies));
        }
        // If a dependency between two components was reversed, the stored edge applies until their objects change.
        relations.component_edges =
            drop_cyclic_edges(drop_cyclic_edges(BTreeSet::new(), stored_edges), configured_edges);
        Ok(relations)
    }

    /// Returns the `stored` and `configured` graphs, for a search that must cover both kinds of dependency.
    pub fn get_graphs(&self) -> [&RelationGraph; 2] {
        [&self.stored, &self.configured]
    }
}

/// Returns `dependencies` and the components that `links` name.
fn add_source_components(
    dependencies: &SharedSet<Component>,
    links: &InputLinks,
    cache: &mut SetCache<SharedSet<Component>>,
) -> SharedSet<Component> {
    let sources = links
        .values()
        .map(|link| cache.flat_map(&link.sources, &|(component, _)| [component.clone()].into()));
    SharedSet::from_parts(Vec::new(), sources.chain([dependencies.clone()]).collect())
}

fn list_changed_blocks(plan: &ModulePlan) -> BTreeSet<ConfigResource> {
    let changes = plan.changes.iter().chain(plan.deferred.iter().map(|deferred| &deferred.change));
    changes
        .filter(|change| change.is_change())
        .map(|change| change.header.addr.instance.to_config())
        .collect_sorted()
}

fn collect_moves(
    plans: &BTreeMap<stackaddrs::ComponentInstance, ComponentPlan>,
) -> HashMap<BlockAddress, BTreeSet<ConfigResource>> {
    let mut moves = HashMap::<_, BTreeSet<_>>::new();
    for (addr, plan) in plans {
        for (from, to) in &plan.module.summary.moves {
            moves.entry((addr.to_component(), from.to_config())).or_default().insert(to.to_config());
        }
    }
    moves
}

/// Builds conservative links for a record that was stored or imported without links.
fn build_assumed_links(
    configured: &InputLinks,
    readers: BTreeSet<ConfigResource>,
    dependencies: &SharedSet<Component>,
    cache: &mut SetCache<state::LinkSources>,
) -> InputLinks {
    let mut links = configured.clone();
    if !readers.is_empty() {
        let whole = LinkSource { is_whole: true, ..LinkSource::default() };
        let sources = cache.flat_map(dependencies, &|component| [(component.clone(), whole.clone())].into());
        links.insert(
            ASSUMED_INPUT.into(),
            InputLink { readers: Some(readers.into_iter().collect()), sources, create_before_destroy: false },
        );
    }
    links
}
