//! Selects the component instances that a plan with targets or exclusions covers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use lang::CollectSorted;
use modeval::DependencyGraph;
use petgraph::graph::NodeIndex;
use stackaddrs::{
    Call, Component, ComponentInstance, ConfigComponent, Key, Prefix, PrefixSet, StackInstance, Target,
};
use state::{SetVisitor, State};

use super::Outline;
use super::address::InstanceAddress;

/// The targets and the components that they transitively include. The default selects everything.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    targets: PrefixSet,
    /// Empty unless `targets` is.
    excludes: PrefixSet,
    /// The components that are transitively related to the addresses: planned in full for targets, and omitted for
    /// exclusions. Their stacks may have `[*]` keys.
    related: HashMap<ConfigComponent, HashSet<Component>>,
    /// The stored dependencies of what is excluded, which the plan must not destroy.
    protected: HashSet<Component>,
}

/// The selected part of one instance.
#[derive(PartialEq, Eq)]
pub(super) enum SelectionExtent {
    Nothing,
    Part(Vec<Target>),
    Whole,
}

impl Selection {
    /// Selects only `targets`.
    pub fn from_targets(targets: Vec<Prefix>) -> Self {
        Self { targets: PrefixSet::new(targets), ..Self::default() }
    }

    /// Selects everything except `excludes` and, unless `is_destroy` is set, the components that depend on any part
    /// of them.
    pub fn with_excludes(excludes: Vec<Prefix>, outline: &Outline, state: &State, is_destroy: bool) -> Self {
        let (mut graph, mut nodes) = (DependencyGraph::default(), HashMap::new());
        for (component, dependencies) in outline.components.iter().filter(|_| !is_destroy) {
            graph.add_dependencies(component, dependencies);
            nodes.insert(component.to_config(), graph.add_node(component));
        }
        let excludes = PrefixSet::new(excludes);
        let queue = list_matching_components(&excludes, outline);
        let mut visited = HashMap::<_, HashSet<_>>::new();
        let mut selection =
            Self { excludes, ..Self::default() }.with_transitive_closure(queue, |component| {
                let visited = visited.entry(get_narrowing_stack(component)).or_default();
                let dependents =
                    list_new_dependents(&graph, nodes.get(&component.to_config()).copied(), visited);
                dependents.into_iter().map(|dependent| narrow_to_stack(dependent, &component.stack)).collect()
            });
        selection.protected = selection.find_protected_components(state);
        selection
    }

    fn find_protected_components(&self, state: &State) -> HashSet<Component> {
        let mut dependencies = BTreeMap::<Component, Vec<_>>::new();
        let mut queue = Vec::new();
        for (addr, stored) in &state.components {
            dependencies.entry(addr.to_component()).or_default().push(&stored.record.dependencies);
            if self.is_related(addr) || !self.list_excluded_targets(addr).is_empty() {
                queue.push(&stored.record.dependencies);
            }
        }
        let (mut protected, mut visitor) = (HashSet::default(), SetVisitor::default());
        while let Some(set) = queue.pop() {
            for component in visitor.visit_members(set) {
                if protected.insert(component.clone()) {
                    queue.extend(dependencies.get(component).into_iter().flatten());
                }
            }
        }
        protected
    }

    /// Returns the excluded parts of the instance `addr`.
    pub fn list_excluded_targets(&self, addr: &ComponentInstance) -> Vec<Target> {
        self.excludes
            .find_candidates(addr)
            .into_iter()
            .filter_map(|prefix| prefix.select_target(&narrow_to_target(addr, prefix)))
            .collect()
    }

    /// The targets and every component that they depend on.
    pub fn with_dependencies(targets: Vec<Prefix>, outline: &Outline) -> Self {
        let dependencies: HashMap<_, _> =
            outline.components.iter().map(|(addr, dependencies)| (addr.to_config(), dependencies)).collect();
        let selection = Self::from_targets(targets);
        let queue = list_matching_components(&selection.targets, outline);
        let mut visitors = HashMap::<_, SetVisitor>::new();
        selection.with_transitive_closure(queue, |component| {
            let visitor = visitors.entry(get_narrowing_stack(component)).or_default();
            let dependencies =
                dependencies.get(&component.to_config()).map(|set| visitor.visit_members(*set));
            dependencies
                .into_iter()
                .flatten()
                .map(|dependency| narrow_to_stack(dependency, &component.stack))
                .collect()
        })
    }

    /// The targets, and every stored dependent of an instance that is targeted in full.
    pub fn with_dependents(targets: Vec<Prefix>, state: &State) -> Self {
        let mut graph = DependencyGraph::default();
        for (addr, stored) in &state.components {
            graph.add_dependencies(&addr.to_component(), &stored.record.dependencies);
        }
        let mut visited = HashSet::new();
        let selection = Self::from_targets(targets);
        let whole =
            state.components.keys().filter(|addr| selection.get_extent(addr) == SelectionExtent::Whole);
        let queue = whole.map(ComponentInstance::to_component).collect();
        selection.with_transitive_closure(queue, |component| {
            list_new_dependents(&graph, graph.find_node(component), &mut visited)
                .into_iter()
                .cloned()
                .collect()
        })
    }

    fn with_transitive_closure(
        mut self,
        mut queue: Vec<Component>,
        mut next: impl FnMut(&Component) -> Vec<Component>,
    ) -> Self {
        while let Some(component) = queue.pop() {
            let is_new = |candidate: &Component| {
                self.related.entry(candidate.to_config()).or_default().insert(candidate.clone())
            };
            queue.extend(next(&component).into_iter().filter(is_new));
        }
        self
    }

    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    /// Whether `target` selects any part of `addr`, or may once its keys are known.
    pub fn overlaps_instance(target: &Prefix, addr: &ComponentInstance) -> bool {
        target.select_target(&narrow_to_target(addr, target)).is_some()
    }

    pub(super) fn get_extent(&self, addr: &ComponentInstance) -> SelectionExtent {
        if !self.excludes.is_empty() {
            let is_omitted =
                self.is_related(addr) || self.list_excluded_targets(addr).contains(&Target::default());
            return if is_omitted { SelectionExtent::Nothing } else { SelectionExtent::Whole };
        }
        if self.targets.is_empty() || self.is_related(addr) {
            return SelectionExtent::Whole;
        }
        let parts: BTreeSet<_> = self
            .targets
            .find_candidates(addr)
            .into_iter()
            .filter_map(|target| target.select_target(&narrow_to_target(addr, target)))
            .collect_sorted();
        match parts.len() {
            0 => SelectionExtent::Nothing,
            _ if parts.contains(&Target::default()) => SelectionExtent::Whole,
            _ => SelectionExtent::Part(parts.into_iter().collect()),
        }
    }

    /// Whether an excluded instance depends on `addr` according to state.
    pub(super) fn is_protected(&self, addr: &ComponentInstance) -> bool {
        !self.protected.is_empty() && self.protected.contains(&addr.to_component())
    }

    fn is_related(&self, addr: &ComponentInstance) -> bool {
        self.related.get(&addr.to_component().to_config()).into_iter().flatten().any(|related| {
            let instance =
                ComponentInstance { stack: fill_unknown_keys(&addr.stack, &related.stack), ..addr.clone() };
            InstanceAddress::Stack(related.stack.clone()).match_instance(&instance).is_some()
        })
    }
}

/// Returns the declared components of which `prefixes` select any part, with the stack keys that those name.
fn list_matching_components(prefixes: &PrefixSet, outline: &Outline) -> Vec<Component> {
    let mut components = Vec::new();
    for component in outline.components.keys() {
        for prefix in prefixes.find_candidates(&component.to_instance(Some(Key::Any))) {
            let instance = narrow_to_target(&component.to_instance(Some(Key::Any)), prefix);
            components.extend(prefix.select_target(&instance).map(|_| instance.to_component()));
        }
    }
    components
}

/// Lists the direct dependents of `start` that are not reached through the nodes in `visited`.
fn list_new_dependents<'a>(
    graph: &'a DependencyGraph<Component>,
    start: Option<NodeIndex>,
    visited: &mut HashSet<NodeIndex>,
) -> Vec<&'a Component> {
    let (mut dependents, mut pending) = (Vec::new(), Vec::from_iter(start));
    while let Some(node) = pending.pop() {
        for next in graph.graph.neighbors(node).filter(|next| visited.insert(*next)) {
            match &graph.graph[next] {
                Some(dependent) => dependents.push(dependent),
                None => pending.push(next),
            }
        }
    }
    dependents
}

/// Returns the stack of `component` if [`narrow_to_stack`] can take a key from it. All other components narrow alike.
fn get_narrowing_stack(component: &Component) -> Option<StackInstance> {
    let has_key = component.stack.steps().iter().any(|step| !matches!(step.key, None | Some(Key::Any)));
    has_key.then(|| component.stack.clone())
}

/// Returns `component` with the unknown keys of its stack replaced by those of `stack`.
fn narrow_to_stack(component: &Component, stack: &StackInstance) -> Component {
    Component { stack: fill_unknown_keys(&component.stack, stack), name: component.name.clone() }
}

/// Returns `addr` with its unknown keys replaced by those of `target`.
fn narrow_to_target(addr: &ComponentInstance, target: &Prefix) -> ComponentInstance {
    let key = match (&addr.key, &target.component) {
        (Some(Key::Any), Some((call, _))) => &call.key,
        (key, _) => key,
    };
    ComponentInstance {
        stack: fill_unknown_keys(&addr.stack, &target.stack),
        name: addr.name.clone(),
        key: key.clone(),
    }
}

/// Returns `stack` with its unknown keys replaced by those of `template`, along the common prefix of their paths.
fn fill_unknown_keys(stack: &StackInstance, template: &StackInstance) -> StackInstance {
    let mut steps: Vec<Call> = stack.steps().to_vec();
    for (step, template) in
        steps.iter_mut().zip(template.steps()).take_while(|(step, template)| step.name == template.name)
    {
        if step.key == Some(Key::Any) && template.key.is_some() {
            step.key.clone_from(&template.key);
        }
    }
    StackInstance::from_steps(steps)
}
