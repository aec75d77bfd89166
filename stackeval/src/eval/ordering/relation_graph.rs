//! A graph of the dependencies between resource blocks of different components, and searches over it.

use std::collections::{BTreeSet, HashMap};

use lang::{CollectSorted, Str};
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use stackaddrs::{Component, ConfigResource};
use state::{InputLinks, LinkSources, SetId, SharedSet};

use super::BlockAddress;
use super::links::DEPENDS_ON_INPUT;

/// An edge leads from a dependent to its dependency. Input nodes connect readers to sources, which avoids an edge
/// per pair of blocks.
#[derive(Default)]
pub(super) struct RelationGraph {
    graph: DiGraph<Node, Edge>,
    indices: HashMap<Node, NodeIndex>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Block(BlockAddress),
    Input(Component, Str),
    /// A component's blocks and inputs, except its `depends_on`.
    Contents(Component),
    /// A large set of a component's blocks, with edges to its parts (`Outgoing`) or from them.
    Blocks(Component, SetId, Direction),
    /// A large set of sources, and whether the input is `depends_on`. If the configuration no longer has the set, this
    /// also holds the configured dependencies, which determine its stale edges.
    Sources(SetId, bool, Option<SharedSet<Component>>),
}

#[derive(Clone, Copy)]
struct Edge {
    /// The configuration no longer has this dependency, so the component order does not enforce it.
    is_stale: bool,
}

/// The data that a [`RelationGraph`] needs about one component instance, besides its links.
pub(super) struct LinkContext<'a> {
    pub component: &'a Component,
    /// The blocks that a search can start at or must report. Other blocks appear only where a link names them.
    pub active_blocks: &'a BTreeSet<ConfigResource>,
    /// The components that it depends on in the configuration.
    pub configured_dependencies: &'a SharedSet<Component>,
    /// Its links in the configuration, all of whose sources are in `configured_dependencies`.
    pub configured_links: &'a InputLinks,
    /// The new addresses of the blocks that this plan moves, in all components.
    pub moves: &'a HashMap<BlockAddress, BTreeSet<ConfigResource>>,
}

impl RelationGraph {
    pub fn add_instance(&mut self, context: &LinkContext<'_>, links: &InputLinks) {
        let component = context.component;
        let contents = self.add_node(Node::Contents(component.clone()));
        for block in context.active_blocks {
            let block = self.add_node(Node::Block((component.clone(), block.clone())));
            self.graph.add_edge(contents, block, Edge { is_stale: false });
        }
        for (name, link) in links {
            let input = self.add_node(Node::Input(component.clone(), name.clone()));
            let readers = match &link.readers {
                Some(readers) => self.add_blocks(context, component, readers, Direction::Incoming),
                None => self.add_block_nodes(context, component, context.active_blocks.iter().collect()),
            };
            for reader in readers.into_iter().chain((name != DEPENDS_ON_INPUT).then_some(contents)) {
                self.graph.add_edge(reader, input, Edge { is_stale: false });
            }
            let configured = context.configured_links.get(name).map(|link| &link.sources);
            self.add_sources(context, input, &link.sources, configured, name == DEPENDS_ON_INPUT);
        }
    }

    /// Adds a path from `reader` to each of `sources`. `configured` is a set of which no source is stale.
    fn add_sources(
        &mut self,
        context: &LinkContext<'_>,
        mut reader: NodeIndex,
        sources: &LinkSources,
        configured: Option<&LinkSources>,
        is_depends_on: bool,
    ) {
        let is_configured = configured.is_some_and(|all| all == sources || all.subsets().contains(sources));
        if let Some(id) = sources.id() {
            let dependencies = (!is_configured).then(|| context.configured_dependencies.clone());
            let node = Node::Sources(id, is_depends_on, dependencies);
            let is_new = !self.indices.contains_key(&node);
            let junction = self.add_node(node);
            self.graph.add_edge(std::mem::replace(&mut reader, junction), junction, Edge { is_stale: false });
            if !is_new {
                return;
            }
        }
        for subset in sources.subsets() {
            self.add_sources(
                context,
                reader,
                subset,
                if is_configured { Some(subset) } else { configured },
                is_depends_on,
            );
        }
        for (upstream, source) in sources.direct_members() {
            let mut targets = self.add_blocks(context, upstream, &source.blocks, Direction::Outgoing);
            let mut inputs: Vec<_> = source.inputs.iter().cloned().collect();
            if source.is_whole {
                targets.push(self.add_node(Node::Contents(upstream.clone())));
                // A chain of `depends_on` relates objects only through components that change.
                inputs.extend((!is_depends_on).then(|| Str::from(DEPENDS_ON_INPUT)));
            }
            targets.extend(inputs.into_iter().map(|name| self.add_node(Node::Input(upstream.clone(), name))));
            let edge =
                Edge { is_stale: !is_configured && !context.configured_dependencies.contains(upstream) };
            targets.into_iter().for_each(|target| _ = self.graph.add_edge(reader, target, edge));
        }
    }

    /// Returns nodes that stand for `blocks`. A junction's edges to its parts have `direction`.
    fn add_blocks(
        &mut self,
        context: &LinkContext<'_>,
        component: &Component,
        blocks: &SharedSet<ConfigResource>,
        direction: Direction,
    ) -> Vec<NodeIndex> {
        let to_node =
            |set: &SharedSet<ConfigResource>| Some(Node::Blocks(component.clone(), set.id()?, direction));
        let mut is_new =
            |set: &SharedSet<_>| to_node(set).is_some_and(|node| !self.indices.contains_key(&node));
        for set in blocks.list_large_sets(&mut is_new) {
            let Some(junction) = to_node(set).map(|node| self.add_node(node)) else { continue };
            let mut parts = self.add_block_nodes(context, component, set.direct_members().iter().collect());
            parts.extend(set.subsets().iter().filter_map(to_node).map(|node| self.add_node(node)));
            for part in parts {
                let (from, to) =
                    if direction == Direction::Outgoing { (junction, part) } else { (part, junction) };
                self.graph.add_edge(from, to, Edge { is_stale: false });
            }
        }
        match to_node(blocks) {
            Some(node) => vec![self.add_node(node)],
            None => self.add_block_nodes(context, component, blocks.direct_members().iter().collect()),
        }
    }

    /// Returns the nodes of `blocks`, and of the blocks to which this plan moves them.
    fn add_block_nodes(
        &mut self,
        context: &LinkContext<'_>,
        component: &Component,
        blocks: Vec<&ConfigResource>,
    ) -> Vec<NodeIndex> {
        let blocks = blocks.into_iter().flat_map(|block| {
            context.moves.get(&(component.clone(), block.clone())).into_iter().flatten().chain([block])
        });
        blocks.map(|block| self.add_node(Node::Block((component.clone(), block.clone())))).collect()
    }

    fn add_node(&mut self, node: Node) -> NodeIndex {
        *self.indices.entry(node).or_insert_with_key(|node| self.graph.add_node(node.clone()))
    }
}

/// A search that reports each block once per graph, even if it is reachable from several start blocks.
pub(super) struct BlockSearch<'a> {
    /// Each graph with, per node, whether it was visited before and after crossing a stale edge.
    graphs: Vec<(&'a RelationGraph, Vec<[bool; 2]>)>,
    direction: Direction,
    requires_stale_edge: bool,
}

impl<'a> BlockSearch<'a> {
    /// A search for the blocks that the start blocks depend on.
    pub fn new_upstream(graphs: impl IntoIterator<Item = &'a RelationGraph>) -> Self {
        let graphs = graphs.into_iter().map(|graph| (graph, vec![[false; 2]; graph.graph.node_count()]));
        Self { graphs: graphs.collect(), direction: Direction::Outgoing, requires_stale_edge: false }
    }

    /// A search for the blocks that depend on the start blocks.
    pub fn new_downstream(graphs: impl IntoIterator<Item = &'a RelationGraph>) -> Self {
        Self { direction: Direction::Incoming, ..Self::new_upstream(graphs) }
    }

    /// Reports only blocks that are reached through a dependency that the configuration no longer has.
    pub fn require_stale_edge(self) -> Self {
        Self { requires_stale_edge: true, ..self }
    }

    /// The blocks of other components that `start` reaches, and that no earlier call has reported.
    pub fn visit_from(&mut self, start: &BlockAddress) -> Vec<BlockAddress> {
        self.visit_from_node(&Node::Block(start.clone()))
    }

    /// Like [`Self::visit_from`], but starts at the input `name` of `component`.
    pub fn visit_from_input(&mut self, component: Component, name: Str) -> Vec<BlockAddress> {
        self.visit_from_node(&Node::Input(component, name))
    }

    fn visit_from_node(&mut self, start: &Node) -> Vec<BlockAddress> {
        let mut reached = Vec::new();
        for (RelationGraph { graph, indices }, visited) in &mut self.graphs {
            let start = indices.get(start);
            let mut pending = Vec::from_iter(start.map(|start| (*start, !self.requires_stale_edge)));
            while let Some((node, qualifies)) = pending.pop() {
                for edge in graph.edges_directed(node, self.direction) {
                    let next =
                        if self.direction == Direction::Outgoing { edge.target() } else { edge.source() };
                    let qualifies = qualifies || edge.weight().is_stale;
                    if std::mem::replace(&mut visited[next.index()][usize::from(qualifies)], true) {
                        continue;
                    }
                    pending.push((next, qualifies));
                    if qualifies && let Node::Block(block) = &graph[next] {
                        reached.push(block.clone());
                    }
                }
            }
        }
        reached
    }

    /// The blocks that any of `starts` reaches.
    pub fn visit_all<'b>(
        &mut self,
        starts: impl IntoIterator<Item = &'b BlockAddress>,
    ) -> BTreeSet<BlockAddress> {
        starts.into_iter().flat_map(|start| self.visit_from(start)).collect_sorted()
    }

    /// Whether the search has visited the input `name` of `component`.
    pub fn has_visited_input(&self, component: Component, name: Str) -> bool {
        let input = Node::Input(component, name);
        self.graphs.iter().any(|(graph, visited)| {
            graph.indices.get(&input).is_some_and(|index| visited[index.index()].contains(&true))
        })
    }
}
