//! Computes the dependencies of each node, across module boundaries.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use lang::{CollectSorted, Diagnostic, Diagnostics, Span};
use petgraph::graph::{DiGraph, NodeIndex};
use stackaddrs::{ConfigResource, Mode};
use state::SharedSet;

use super::links::{Link, Links};
use super::{Item, ModuleId, NodeId, Program};

/// The maximum length of an `upstream` list that is copied into those of the node's dependents.
const MAX_COPIED_UPSTREAM: usize = 16;

/// A node of the dependency graph of a module tree's managed and data blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceGraphNode {
    /// `None` for a junction, which stands for its own dependencies. N readers of M blocks then take N + M entries.
    pub addr: Option<ConfigResource>,
    /// The indices of the nearest nodes that it depends on, which are all less than its own.
    pub dependencies: Vec<usize>,
}

impl Program {
    /// Returns the dependency graph of the managed and data blocks.
    pub fn build_resource_graph(&self) -> Vec<ResourceGraphNode> {
        let (mut indices, mut graph) = (vec![0; self.nodes.len()], Vec::new());
        for &id in self.dependents_first.iter().rev() {
            let node = &self.nodes[id];
            let addr = node.as_stored_resource().map(|resource| resource.addr.clone());
            if addr.is_some() || self.is_junction(id) {
                indices[id] = graph.len();
                let dependencies = node.upstream.iter().map(|&dependency| indices[dependency]).collect();
                graph.push(ResourceGraphNode { addr, dependencies });
            }
        }
        graph
    }

    /// Returns the nearest managed and data blocks that any of `blocks` depends on.
    pub fn find_nearest_dependencies(&self, blocks: &BTreeSet<ConfigResource>) -> BTreeSet<ConfigResource> {
        let ids = blocks.iter().filter_map(|block| self.resources.get(block));
        let upstream: Vec<_> = ids.flat_map(|&id| self.nodes[id].upstream.iter().copied()).collect();
        let resources =
            self.expand_junctions(&upstream).into_iter().filter_map(|id| self.nodes[id].as_stored_resource());
        resources.map(|resource| resource.addr.clone()).collect_sorted()
    }

    /// Sets `upstream` and the properties derived from it. Returns false if there is a cycle.
    pub(super) fn trace_dependencies(&mut self, diagnostics: &mut Diagnostics) -> bool {
        let mut graph = DiGraph::<(), ()>::with_capacity(self.nodes.len(), self.nodes.len() * 2);
        self.nodes.iter().for_each(|_| _ = graph.add_node(()));
        for id in 0..self.nodes.len() {
            for (needed, _) in self.list_direct_dependencies(id) {
                graph.add_edge(NodeIndex::new(id), NodeIndex::new(needed), ());
            }
        }
        let Ok(dependents_first) = petgraph::algo::toposort(&graph, None) else {
            self.report_cycles(&graph, diagnostics);
            return false;
        };
        for node in dependents_first.iter().rev() {
            let needs: Vec<NodeId> = graph.neighbors(*node).map(NodeIndex::index).collect();
            self.derive_node_properties(node.index(), &needs);
        }
        self.dependents_first = dependents_first.into_iter().map(NodeIndex::index).collect();
        self.propagate_create_before_destroy();
        self.provider_blocks.values().for_each(|&id| self.check_provider_for_each(id, diagnostics));
        true
    }

    /// A provider's instances must be known without state, so its `for_each` cannot read resources or modules.
    fn check_provider_for_each(&self, id: NodeId, diagnostics: &mut Diagnostics) {
        let module = self.nodes[id].module;
        for (needed, span) in self.resolve_links(module, &self.get_links(id).provider_keys) {
            let node = &self.nodes[needed];
            let is_named_value = matches!(node.item, Item::Variable(_) | Item::Local(_));
            if !is_named_value || !node.upstream.is_empty() || node.opens_ephemeral {
                let detail = "A provider's for_each may use only variables and local values that are independent of \
                              resources and module outputs.";
                let error = Diagnostic::error("Dynamic value in static context", detail);
                diagnostics.push(Diagnostic { span: span.cloned(), ..error });
            }
        }
    }

    /// Returns the direct dependencies of `id`, each with the span of its reference if it is explicit.
    pub(super) fn list_direct_dependencies(&self, id: NodeId) -> Vec<(NodeId, Option<&Span>)> {
        let node = &self.nodes[id];
        let module = &self.modules[node.module];
        let mut needs: Vec<_> = self.resolve_links(node.module, &self.get_links(id).dependencies).collect();
        let mut implied: Vec<NodeId> = module.call.into_iter().collect();
        match &node.item {
            Item::Variable(decl) => {
                if let Some(call) = module.call
                    && let Some(argument) = self.get_links(call).arguments.get(&decl.name)
                {
                    needs.extend(self.resolve_links(self.nodes[call].module, argument));
                }
            }
            Item::WholeModule => {
                implied.extend(module.nodes.clone().filter_map(|inner| match &self.nodes[inner].item {
                    Item::WholeModule | Item::Provider(_) => None,
                    Item::Call(_) => Some(self.get_whole_module_node(inner)),
                    item => (!item.is_advisory()).then_some(inner),
                }))
            }
            _ => {}
        }
        if let Some(resource) = &node.resource {
            implied.extend(self.provider_blocks.get(&resource.slot).into_iter().chain(&resource.imports));
            if let Some(call) = resource.provider_key.as_ref().and_then(|key| key.call) {
                needs
                    .extend(self.resolve_links(self.nodes[call].module, &self.get_links(call).provider_keys));
            }
        }
        needs.extend(implied.into_iter().map(|needed| (needed, None)));
        needs
    }

    fn get_links(&self, id: NodeId) -> &Links {
        let module = &self.modules[self.nodes[id].module];
        &module.outline.links[id - module.nodes.start]
    }

    fn resolve_links<'a>(
        &'a self,
        module: ModuleId,
        links: &'a [Link],
    ) -> impl Iterator<Item = (NodeId, Option<&'a Span>)> {
        links.iter().map(move |link| {
            let id = self.modules[module].nodes.start + link.item;
            let output = self.nodes[id].callee.zip(link.output.as_ref()).and_then(|(callee, name)| {
                let callee = &self.modules[callee];
                Some(callee.nodes.start + callee.outline.outputs.get(name)?)
            });
            (output.unwrap_or_else(|| self.get_whole_module_node(id)), Some(&link.span))
        })
    }

    /// Returns the node that represents the whole called module if `id` is a call, and otherwise `id`.
    fn get_whole_module_node(&self, id: NodeId) -> NodeId {
        self.nodes[id].callee.map_or(id, |callee| self.modules[callee].nodes.end - 1)
    }

    /// Derives the properties of `id` from its direct dependencies `needs`, which are already final.
    fn derive_node_properties(&mut self, id: NodeId, needs: &[NodeId]) {
        let passes_through = |needed: &&NodeId| self.nodes[**needed].as_stored_resource().is_none();
        let is_ephemeral =
            self.nodes[id].resource.as_ref().is_some_and(|node| node.mode() == Mode::Ephemeral);
        let opens = needs.iter().filter(passes_through).any(|&needed| self.nodes[needed].opens_ephemeral);
        self.nodes[id].opens_ephemeral = is_ephemeral || opens;
        self.nodes[id].upstream = self.find_nearest_resources(needs);
        if self.is_junction(id) {
            let dependencies = self.collect_dependencies(&self.nodes[id].upstream);
            self.junction_dependencies.insert(id, dependencies);
        }
        let Some(mode) = self.nodes[id].resource.as_ref().map(|node| node.mode()) else { return };
        let dependencies = self.collect_dependencies(&self.nodes[id].upstream);
        let postponed_by = match mode {
            Mode::Data | Mode::Ephemeral => self.find_postponing_resources(id, mode, &dependencies),
            Mode::Managed | Mode::Action | Mode::List => SharedSet::default(),
        };
        if let Some(resource) = &mut self.nodes[id].resource {
            resource.dependencies = dependencies;
            resource.postponed_by = postponed_by;
        }
    }

    /// Iterates over the nodes that `upstream` lists may have besides resources.
    pub(crate) fn iter_junctions(&self) -> impl Iterator<Item = NodeId> {
        self.junction_dependencies.keys().copied()
    }

    fn is_junction(&self, id: NodeId) -> bool {
        self.nodes[id].as_stored_resource().is_none() && self.nodes[id].upstream.len() > MAX_COPIED_UPSTREAM
    }

    /// Returns the `upstream` list of a node that depends on `nodes`.
    fn find_nearest_resources(&self, nodes: &[NodeId]) -> Arc<[NodeId]> {
        let mut nearest = Vec::new();
        for &id in nodes {
            if self.nodes[id].as_stored_resource().is_some() || self.is_junction(id) {
                nearest.push(id);
            } else {
                nearest.extend_from_slice(&self.nodes[id].upstream);
            }
        }
        nearest.sort_unstable();
        nearest.dedup();
        // Most nodes have the same list as one of their dependencies, so the allocation is shared.
        let shared = nodes.iter().map(|&id| &self.nodes[id].upstream).find(|list| list[..] == nearest[..]);
        shared.cloned().unwrap_or_else(|| nearest.into())
    }

    /// The nearest managed and data resources that the value of node `id` is computed from.
    pub(crate) fn find_source_resources(&self, id: NodeId) -> Vec<NodeId> {
        self.expand_junctions(&[self.get_whole_module_node(id)])
    }

    /// Returns the managed and data resources in `nodes`, and the nearest ones upstream of its other entries.
    pub(crate) fn expand_junctions(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let (mut pending, mut visited, mut resources) = (nodes.to_vec(), HashSet::default(), Vec::new());
        while let Some(id) = pending.pop() {
            match self.nodes[id].as_stored_resource() {
                _ if !visited.insert(id) => {}
                Some(_) => resources.push(id),
                None => pending.extend_from_slice(&self.nodes[id].upstream),
            }
        }
        resources
    }

    /// Returns the resources of the list `upstream`, and their transitive dependencies.
    pub(crate) fn collect_dependencies(&self, upstream: &[NodeId]) -> SharedSet<ConfigResource> {
        let (mut members, mut sets) = (Vec::new(), Vec::new());
        for id in upstream {
            match self.nodes[*id].as_stored_resource() {
                Some(resource) => {
                    members.push(resource.addr.clone());
                    sets.push(resource.dependencies.clone());
                }
                None => sets.extend(self.junction_dependencies.get(id).cloned()),
            }
        }
        SharedSet::from_parts(members, sets)
    }

    /// Returns the resources that the action triggers of `id` depend on.
    pub(crate) fn collect_trigger_dependencies(&self, id: NodeId) -> SharedSet<ConfigResource> {
        let named: Vec<NodeId> = self
            .resolve_links(self.nodes[id].module, &self.get_links(id).triggers)
            .map(|(id, _)| id)
            .collect();
        self.collect_dependencies(&self.find_nearest_resources(&named))
    }

    /// Returns the resources that `action` and the condition of the trigger at `trigger_index` of `resource` depend
    /// on, other than through a direct reference to `resource`.
    pub(crate) fn collect_invocation_dependencies(
        &self,
        resource: NodeId,
        trigger_index: usize,
        action: NodeId,
    ) -> SharedSet<ConfigResource> {
        let condition = self.get_links(resource).trigger_conditions.get(trigger_index);
        let mut needs = self.list_direct_dependencies(action);
        needs.extend(self.resolve_links(self.nodes[resource].module, condition.map_or(&[], Vec::as_slice)));
        let needs: Vec<NodeId> = needs.into_iter().map(|(id, _)| id).filter(|id| *id != resource).collect();
        self.collect_dependencies(&self.find_nearest_resources(&needs))
    }

    fn find_postponing_resources(
        &self,
        id: NodeId,
        mode: Mode,
        dependencies: &SharedSet<ConfigResource>,
    ) -> SharedSet<ConfigResource> {
        let node = &self.nodes[id];
        // An ephemeral resource often configures a provider, so only `depends_on` postpones it.
        let is_data = mode == Mode::Data;
        let direct = if is_data { &self.get_links(id).dependencies } else { &self.get_links(id).depends_on };
        let has_conditions = is_data
            && matches!(&node.item, Item::Resource(decl)
            if !decl.preconditions.is_empty() || !decl.postconditions.is_empty());
        let is_resource = |id: &NodeId| self.nodes[*id].as_stored_resource().is_some();
        let direct = self.resolve_links(node.module, direct).map(|(id, _)| id).filter(is_resource);
        // A dependency on a module covers all its resources, and the `depends_on` of an
        // enclosing call applies transitively.
        let own = self.resolve_links(node.module, &self.get_links(id).depends_on).map(|(id, _)| id);
        let enclosing = self
            .iter_enclosing_calls(node.module)
            .flat_map(|call| self.resolve_links(self.nodes[call].module, &self.get_links(call).depends_on));
        let transitive: Vec<NodeId> =
            own.filter(|id| !is_resource(id)).chain(enclosing.map(|(id, _)| id)).collect();
        let reached = self.collect_dependencies(&self.find_nearest_resources(&transitive));
        let indirect = if has_conditions { dependencies } else { &reached };
        let direct = direct.filter_map(|id| Some(self.nodes[id].resource.as_ref()?.addr.clone()));
        SharedSet::from_parts(direct.collect(), vec![indirect.clone()])
    }

    /// Dependencies inherit `create_before_destroy`; otherwise replacing both resources would be cyclic.
    fn propagate_create_before_destroy(&mut self) {
        let mut is_inherited = vec![false; self.nodes.len()];
        for &id in &self.dependents_first {
            let node = &mut self.nodes[id];
            if is_inherited[id] || node.resource.as_ref().is_some_and(|node| node.create_before_destroy) {
                node.upstream.iter().for_each(|&dependency| is_inherited[dependency] = true);
            }
            if is_inherited[id]
                && node.as_stored_resource().is_some()
                && let Some(resource) = &mut node.resource
            {
                resource.create_before_destroy = true;
            }
        }
    }
}
