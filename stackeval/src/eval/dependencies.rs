//! Resolves references transitively to the components that they depend on.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use lang::{Failed, Str};
use stackaddrs::{Referenceable, StackReference};
use state::SharedSet;

use super::component::Component;
use super::promise_map::PromiseMap;
use super::stack::StackId;
use super::{Lazy, Main, Pending, join_results};
use crate::tree::parse_stack_references;

/// A set of components. The dependents of one stack call, provider, variable or local value share its set.
pub(super) struct Dependencies {
    /// The addresses of all members.
    pub addresses: SharedSet<stackaddrs::Component>,
    /// The direct members, each with the ID of the stack instance that declares it.
    components: BTreeMap<stackaddrs::Component, StackId>,
    subsets: Vec<Arc<Dependencies>>,
    first_incomplete: Lazy<Option<stackaddrs::Component>>,
}

/// The sets that several searches reach.
#[derive(Default)]
pub(super) struct DependencyCache {
    /// The components that each object depends on.
    by_object: PromiseMap<(StackId, Referenceable), Arc<Dependencies>>,
    /// The components that each stack call contains.
    by_call: PromiseMap<(StackId, Str), Arc<Dependencies>>,
    /// In an apply, whether a set has a component with an output that was unknown in the plan.
    pub has_unknown_outputs: parking_lot::Mutex<state::SetCache<bool>>,
}

/// The static dependency graph of a configuration. A stack with `for_each` has the key `[*]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// Every declared component, with the components that must be planned before it.
    pub components: BTreeMap<stackaddrs::Component, SharedSet<stackaddrs::Component>>,
    /// Every root output of a stack, with the components that it reads.
    pub outputs: BTreeMap<Str, SharedSet<stackaddrs::Component>>,
    /// The resource blocks of a root module.
    pub resources: Vec<modeval::ResourceGraphNode>,
}

/// A search through locals, providers, variables and stack calls that stops at each component.
///
/// It has its own visited set, because references can form a cycle where values do not: a stack call may read one
/// of its own constant outputs.
#[derive(Default)]
pub(super) struct DependencySearch {
    visited: HashSet<(StackId, Referenceable)>,
    queue: Vec<(StackId, Referenceable)>,
    /// The next object is the one whose entry in the cache this search computes.
    is_at_origin: bool,
}

impl DependencySearch {
    /// Starts from references that are written in `stack`.
    pub fn from_references(stack: StackId, references: &[StackReference]) -> Self {
        let mut search = Self::default();
        search.enqueue_references(stack, references);
        search
    }

    /// Starts from the references of `component`, the `depends_on` of every enclosing stack, and the imports into it.
    pub fn from_component(main: &Main, component: &Component) -> Self {
        let mut search = Self::from_references(component.stack, &component.config.block.references);
        for caller in main.get_stack(component.stack).iter_callers(main) {
            search.enqueue_references(caller.scope.stack, &caller.config.block.depends_on);
        }
        let groups = main.find_import_groups(component.stack, &component.addr);
        for import in groups.into_iter().flat_map(|group| &group.blocks) {
            search.enqueue_references(import.stack, &import.config.references);
        }
        search
    }

    fn enqueue_references(&mut self, stack: StackId, references: &[StackReference]) {
        for reference in references {
            if self.visited.insert((stack, reference.target.clone())) {
                self.queue.push((stack, reference.target.clone()));
            }
        }
    }

    pub async fn find_dependencies(mut self, main: &Arc<Main>) -> Result<Dependencies, Failed> {
        let (mut components, mut subsets) = (BTreeMap::new(), Vec::new());
        while let Some((id, target)) = self.queue.pop() {
            let stack = main.get_stack(id);
            let is_shared = match &target {
                Referenceable::Local(_) | Referenceable::Provider { .. } | Referenceable::StackCall(_) => {
                    true
                }
                Referenceable::Variable(_) => stack.caller.is_some(),
                _ => false,
            };
            if is_shared && !std::mem::take(&mut self.is_at_origin) && stack.has_acyclic_references(main) {
                // Every variable depends on all references of the call.
                let is_variable = matches!(target, Referenceable::Variable(_));
                let key = (id, if is_variable { Referenceable::Variable(Str::new()) } else { target });
                subsets.push(
                    main.dependency_cache.by_object.get_or_compute(main, key, search_from_object).await?,
                );
                continue;
            }
            match target {
                Referenceable::Component(name) => {
                    components
                        .extend(stack.components.get(&name).map(|component| (component.addr.clone(), id)));
                }
                Referenceable::Local(name) => {
                    let local = stack.locals.get(&name);
                    self.enqueue_references(
                        id,
                        &parse_stack_references(
                            local.iter().flat_map(|local| local.decl.expr.collect_references()),
                        ),
                    );
                }
                Referenceable::Provider { local_name, name } => {
                    if let Some(provider) = stack.providers.get(&(local_name, name)) {
                        self.enqueue_references(id, &provider.references);
                    }
                }
                Referenceable::Variable(_) => {
                    if let Some(caller) = &stack.caller {
                        self.enqueue_references(caller.scope.stack, &caller.config.block.references);
                    }
                }
                Referenceable::StackCall(name) => {
                    if let Some(call) = stack.calls.get(&name) {
                        self.enqueue_references(id, &call.config.block.references);
                        subsets.push(get_call_contents(main, id, name).await?);
                    }
                }
                Referenceable::EachKey
                | Referenceable::EachValue
                | Referenceable::Applying
                | Referenceable::TestOnlyGlobal(_) => {}
            }
        }
        Ok(Dependencies::new(components, subsets))
    }
}

fn search_from_object(
    object: Arc<(StackId, Referenceable)>,
    main: Arc<Main>,
) -> Pending<'static, Arc<Dependencies>> {
    let search =
        DependencySearch { queue: vec![(*object).clone()], is_at_origin: true, ..Default::default() };
    Box::pin(async move { search.find_dependencies(&main).await.map(Arc::new) })
}

/// Returns every component in the instances of the call `name` in `stack`, at any depth.
fn get_call_contents(main: &Arc<Main>, stack: StackId, name: Str) -> Pending<'_, Arc<Dependencies>> {
    Box::pin(main.dependency_cache.by_call.get_or_compute(main, (stack, name), |key, main| {
        Box::pin(async move {
            let (stack, name) = &*key;
            let call = main.get_stack(*stack).calls.get(name).ok_or(Failed)?;
            let instances = call.get_instances(&main).await?;
            collect_nested_components(&main, &instances).await.map(Arc::new)
        })
    }))
}

/// Returns every component in `stacks`, at any depth.
async fn collect_nested_components(main: &Arc<Main>, stacks: &[StackId]) -> Result<Dependencies, Failed> {
    let (mut components, mut subsets) = (BTreeMap::new(), Vec::new());
    for &id in stacks {
        let stack = main.get_stack(id);
        components.extend(stack.components.values().map(|component| (component.addr.clone(), id)));
        for name in stack.calls.keys() {
            subsets.push(get_call_contents(main, id, name.clone()).await?);
        }
    }
    Ok(Dependencies::new(components, subsets))
}

impl Dependencies {
    fn new(mut components: BTreeMap<stackaddrs::Component, StackId>, mut subsets: Vec<Arc<Self>>) -> Self {
        // A small set has no subsets, and waiting for it through a promise would save nothing.
        for small in subsets.extract_if(.., |subset| subset.addresses.id().is_none()) {
            components.extend(small.components.iter().map(|(addr, stack)| (addr.clone(), *stack)));
        }
        let sets = subsets.iter().map(|subset| subset.addresses.clone()).collect();
        let addresses = SharedSet::from_parts(components.keys().cloned().collect(), sets);
        Self { addresses, components, subsets, first_incomplete: Lazy::new() }
    }

    /// Lists the component objects of all members, in the order of their addresses.
    pub fn list_components<'a>(&'a self, main: &'a Main) -> Vec<&'a Arc<Component>> {
        let (mut components, mut pending) = (BTreeMap::new(), vec![self]);
        let mut visited = HashSet::default();
        while let Some(set) = pending.pop() {
            components.extend(set.iter_direct_members(main).map(|component| (&component.addr, component)));
            pending.extend(
                set.subsets
                    .iter()
                    .filter(|subset| visited.insert(Arc::as_ptr(subset)))
                    .map(|subset| &**subset),
            );
        }
        components.into_values().collect()
    }

    /// Waits for every member to finish, and returns the first incomplete one.
    pub async fn wait_for_members(&self, main: &Arc<Main>) -> Result<Option<stackaddrs::Component>, Failed> {
        let mut waits: Vec<_> = self.subsets.iter().map(|subset| subset.wait_once(main)).collect();
        for component in self.iter_direct_members(main) {
            let completion = component.wait_for_instances(main);
            waits.push(Box::pin(async move { Ok((!completion.await?).then(|| component.addr.clone())) }));
        }
        let incomplete: Vec<_> = join_results(waits).await?;
        Ok(incomplete.into_iter().flatten().min())
    }

    fn wait_once<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Option<stackaddrs::Component>> {
        main.compute_once(&self.first_incomplete, self, |this, main| async move {
            this.wait_for_members(&main).await
        })
    }

    fn iter_direct_members<'a>(&'a self, main: &'a Main) -> impl Iterator<Item = &'a Arc<Component>> {
        self.components.iter().filter_map(|(addr, stack)| main.get_stack(*stack).components.get(&addr.name))
    }
}

impl Main {
    /// Builds the static dependency graph. Requires the validate phase, in which every call has one instance.
    pub async fn build_outline(self: &Arc<Self>) -> Result<Outline, Failed> {
        let mut outline = Outline::default();
        let declared = collect_nested_components(self, &[StackId::ROOT]).await?;
        for component in declared.list_components(self) {
            let mut search = DependencySearch::from_component(self, component);
            for caller in self.get_stack(component.stack).iter_callers(self) {
                let for_each = caller
                    .config
                    .block
                    .get_expansion()
                    .into_iter()
                    .flat_map(|expr| expr.collect_references());
                search.enqueue_references(caller.scope.stack, &parse_stack_references(for_each));
            }
            outline
                .components
                .insert(component.addr.clone(), search.find_dependencies(self).await?.addresses);
        }
        for (name, output) in &self.get_root_stack().outputs {
            let search = DependencySearch::from_references(
                StackId::ROOT,
                &parse_stack_references(output.decl.expr.collect_references()),
            );
            outline.outputs.insert(name.clone(), search.find_dependencies(self).await?.addresses);
        }
        outline
            .resources
            .extend(self.tree.root_module.iter().flat_map(|root| root.program.build_resource_graph()));
        Ok(outline)
    }
}
