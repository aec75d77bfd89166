//! Graphs as Graphviz or Mermaid source. An edge points from a dependency to its dependent.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use lang::CollectSorted;
use stackaddrs::{Component, ComponentInstance};
use stackeval::Outline;
use state::{Action, ApplyStage, ModulePlan, Operation, Plan, SetCache, SharedSet};

use super::reduction::reduce_transitively;

/// A directed graph with labelled nodes.
#[derive(Default)]
pub struct Graph {
    pub(super) labels: Vec<String>,
    pub(super) edges: BTreeSet<(usize, usize)>,
}

impl Graph {
    /// Builds the dependency graph of a stack's components and outputs, or of a root module's resources.
    pub fn from_outline(outline: &Outline) -> Self {
        if !outline.resources.is_empty() {
            return Self::from_dependencies(list_direct_dependencies(outline).into_iter());
        }
        let components = outline.components.iter().map(|(addr, sets)| (addr.to_string(), sets));
        let outputs = outline.outputs.iter().map(|(name, sets)| (format!("output.{name}"), sets));
        let all: Vec<_> = components.chain(outputs).collect();
        let list_small_set = |set: &SharedSet<Component>| -> Vec<String> {
            set.direct_members().iter().filter(|_| set.id().is_none()).map(ToString::to_string).collect()
        };
        let mut graph =
            Self::from_dependencies(all.iter().map(|(name, set)| (name.clone(), list_small_set(set))));
        let nodes: BTreeMap<String, usize> = graph.labels.iter().cloned().zip(0..).collect_sorted();
        let find_node = |name: &str| nodes.get(&*lang::replace_control_characters(name)).copied();
        let mut barriers = SetCache::default();
        for (name, set) in all.iter().filter(|(_, set)| set.id().is_some()) {
            let get_node = |dependency: &Component| find_node(&dependency.to_string());
            let ends = graph.add_junctions(set, &mut barriers, &get_node, |barrier, end| (end, barrier));
            graph.edges.extend(ends.into_iter().filter_map(|end| Some((end, find_node(name)?))));
        }
        graph
    }

    fn from_dependencies(dependencies: impl Iterator<Item = (String, Vec<String>)>) -> Self {
        let (mut graph, mut nodes) = (Self::default(), BTreeMap::new());
        for (name, requirements) in dependencies {
            let mut node =
                |name| *nodes.entry(name).or_insert_with_key(|name: &String| graph.add_node(name.clone()));
            let dependent = node(name);
            let edges: Vec<_> =
                requirements.into_iter().map(|requirement| (node(requirement), dependent)).collect();
            graph.edges.extend(edges);
        }
        graph
    }

    /// Builds the execution graph of `plan`. A component's steps lie between its start and finish nodes. Destroyed
    /// instances, early destroys and late destroys each have their own pair.
    pub fn from_plan(plan: &Plan) -> Self {
        let mut graph = Self::default();
        let mut spans = BTreeMap::<(Component, bool), (usize, usize)>::new();
        let is_destroyed = |action| matches!(action, Action::Delete | Action::Forget);
        for (addr, instance) in &plan.components {
            let key = (addr.to_component(), is_destroyed(instance.header.action));
            let span = *spans.entry(key).or_insert_with_key(|(component, destroyed)| {
                let prefix = if *destroyed { "destroying " } else { "" };
                (
                    graph.add_node(format!("start {prefix}{component}")),
                    graph.add_node(format!("finish {prefix}{component}")),
                )
            });
            graph.add_steps(addr, &instance.module, ApplyStage::Main, span);
        }
        let (mut finished, mut destroying) = (SetCache::default(), SetCache::default());
        for (addr, instance) in &plan.components {
            let destroyed = is_destroyed(instance.header.action);
            let (start, end) = spans[&(addr.to_component(), destroyed)];
            let dependencies = &instance.header.dependencies;
            let get_span =
                |dependency: &Component, destroyed| spans.get(&(dependency.clone(), destroyed)).copied();
            if !destroyed {
                let get_end = |dependency: &Component| Some(get_span(dependency, false)?.1);
                let earlier =
                    graph.add_junctions(dependencies, &mut finished, &get_end, |barrier, end| (end, barrier));
                graph.edges.extend(earlier.into_iter().map(|earlier| (earlier, start)));
            }
            let get_start = |dependency: &Component| Some(get_span(dependency, true)?.0);
            let later = graph
                .add_junctions(dependencies, &mut destroying, &get_start, |barrier, start| (barrier, start));
            graph.edges.extend(later.into_iter().map(|later| (end, later)));
        }
        graph.add_stages(plan, |addr| {
            spans[&(addr.to_component(), is_destroyed(plan.components[addr].header.action))]
        });
        graph
    }

    /// Returns the nodes that stand for `components`. A large set gets a barrier, which `to_edge` connects to each of
    /// its parts.
    fn add_junctions(
        &mut self,
        components: &SharedSet<Component>,
        cache: &mut SetCache<Vec<usize>>,
        get_node: &dyn Fn(&Component) -> Option<usize>,
        to_edge: fn(usize, usize) -> (usize, usize),
    ) -> Vec<usize> {
        cache.fold(components, &mut |set, results| {
            let mut parts = results.concat();
            parts.extend(set.direct_members().iter().filter_map(get_node));
            if set.id().is_none() || parts.len() < 2 {
                return parts;
            }
            let barrier = self.add_node("barrier".into());
            self.edges.extend(parts.into_iter().map(|part| to_edge(barrier, part)));
            vec![barrier]
        })
    }

    /// Adds the early and late stages, and their edges to the main stages at `get_main_span`.
    fn add_stages(&mut self, plan: &Plan, get_main_span: impl Fn(&ComponentInstance) -> (usize, usize)) {
        let mut ends = Vec::new();
        for step in &plan.header.order.steps {
            let planned = step
                .stage
                .as_ref()
                .and_then(|(addr, stage)| Some((addr, *stage, plan.components.get(addr)?)));
            let (start, end) = match planned {
                None => (self.add_node("barrier".into()), self.labels.len() - 1),
                Some((addr, ApplyStage::Main, _)) => get_main_span(addr),
                Some((addr, stage, instance)) => {
                    let timing = if stage == ApplyStage::Early { "early" } else { "late" };
                    let span = ["start", "finish"]
                        .map(|verb| self.add_node(format!("{verb} {timing} destroys of {addr}")));
                    self.add_steps(addr, &instance.module, stage, span.into());
                    span.into()
                }
            };
            self.edges
                .extend(step.after.iter().filter_map(|index| Some((*ends.get(*index as usize)?, start))));
            ends.push(end);
        }
    }

    fn add_steps(
        &mut self,
        addr: &ComponentInstance,
        module: &ModulePlan,
        stage: ApplyStage,
        (start, end): (usize, usize),
    ) {
        let steps = module.summary.graph.steps.iter().enumerate();
        let mut nodes = BTreeMap::new();
        let instance = addr.key.as_ref().map(|key| format!("{key} ")).unwrap_or_default();
        let mut last_steps = BTreeSet::from([start]);
        let is_drawn = select_steps(module, stage);
        for (index, step) in steps.filter(|(index, _)| is_drawn[*index]) {
            let node = self.add_node(format!("{instance}{}", step.operation.format_label(module)));
            nodes.insert(index, node);
            let earlier: Vec<_> =
                step.after.iter().filter_map(|index| nodes.get(&(*index as usize))).copied().collect();
            for earlier in if earlier.is_empty() { vec![start] } else { earlier } {
                self.edges.insert((earlier, node));
                last_steps.remove(&earlier);
            }
            last_steps.insert(node);
        }
        self.edges.extend(last_steps.into_iter().map(|step| (step, end)));
    }

    fn add_node(&mut self, label: String) -> usize {
        self.labels.push(lang::replace_control_characters(&label).into_owned());
        self.labels.len() - 1
    }

    /// Writes the graph in the Graphviz DOT language.
    pub fn write_dot(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "digraph {{\n  rankdir = LR\n  node [shape = box]")?;
        for (node, label) in self.labels.iter().enumerate() {
            let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
            writeln!(out, "  n{node} [label = \"{label}\"]")?;
        }
        self.edges.iter().try_for_each(|(from, to)| writeln!(out, "  n{from} -> n{to}"))?;
        writeln!(out, "}}")
    }

    /// Writes the graph as a Mermaid flowchart.
    pub fn write_mermaid(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "flowchart LR")?;
        for (node, label) in self.labels.iter().enumerate() {
            let is_plain = |c: char| c.is_alphanumeric() || " ._-[]/".contains(c);
            let escaped = label
                .chars()
                .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) });
            writeln!(out, "  n{node}[\"{}\"]", escaped.collect::<String>())?;
        }
        self.edges.iter().try_for_each(|(from, to)| writeln!(out, "  n{from} --> n{to}"))
    }
}

/// Returns whether each step of `module` is in `stage`, or is a barrier between two steps that are. Barriers belong to
/// the main stage, but order the steps of every stage.
fn select_steps(module: &ModulePlan, stage: ApplyStage) -> Vec<bool> {
    let steps = &module.summary.graph.steps;
    let is_own = |index: usize| module.get_stage(index) == stage;
    let is_barrier = |index: usize| steps[index].operation == Operation::Barrier;
    let list_earlier = |index: usize| {
        steps[index].after.iter().map(|earlier| *earlier as usize).filter(move |earlier| *earlier < index)
    };
    let mut follows_own: Vec<bool> = Vec::with_capacity(steps.len());
    for index in 0..steps.len() {
        let follows =
            is_own(index) || (is_barrier(index) && list_earlier(index).any(|earlier| follows_own[earlier]));
        follows_own.push(follows);
    }
    let mut is_selected: Vec<bool> = (0..steps.len()).map(is_own).collect();
    for index in (0..steps.len()).rev() {
        if is_selected[index] {
            list_earlier(index).for_each(|earlier| is_selected[earlier] |= follows_own[earlier]);
        }
    }
    is_selected
}

/// Returns each resource block in address order, with the dependencies that are not implied by its others.
fn list_direct_dependencies(outline: &Outline) -> Vec<(String, Vec<String>)> {
    let nodes = &outline.resources;
    let mut dependencies: Vec<_> = nodes.iter().map(|node| node.dependencies.clone()).collect();
    reduce_transitively(&mut dependencies, |index| nodes[index].addr.is_none());
    let format_addresses = |direct: &[usize]| {
        let addresses: BTreeSet<_> = direct.iter().flat_map(|&index| &nodes[index].addr).collect();
        addresses.into_iter().map(ToString::to_string).collect()
    };
    let blocks =
        nodes.iter().zip(&dependencies).filter_map(|(node, direct)| Some((node.addr.as_ref()?, direct)));
    let blocks: BTreeMap<_, _> = blocks.collect_sorted();
    blocks.into_iter().map(|(addr, direct)| (addr.to_string(), format_addresses(direct))).collect()
}
