//! Traces each input of a component to the resource blocks of other components that it derives from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use config::tree::SETTINGS_INPUT;
use lang::{CollectSorted, Expr, Failed, Reference, Step, Str};
use modeval::ModuleInput;
use stackaddrs::{ConfigResource, ProviderSlot, Referenceable, StackReference};
use state::{InputLink, InputLinks, LinkSource, LinkSources, SetCache, SharedSet};

use crate::eval::component::Component;
use crate::eval::promise_map::PromiseMap;
use crate::eval::stack::StackId;
use crate::eval::{Main, Pending};
use crate::tree::Block;

/// The `for_each` or `enabled` of the component and of its enclosing stacks. Every block depends on it.
const FOR_EACH_INPUT: &str = "for_each";
/// The `depends_on` of the component and of its enclosing stacks. Every block depends on it.
pub(super) const DEPENDS_ON_INPUT: &str = "depends_on";

/// The inputs of `component` that derive from other components.
pub(in crate::eval) async fn trace_links(
    main: &Arc<Main>,
    component: &Arc<Component>,
) -> Result<InputLinks, Failed> {
    let (config, program, stack_id) = (&component.config, component.get_program(), component.stack);
    let (mut for_each, mut depends_on) = (Tracer::new(main), Tracer::new(main));
    let callers =
        main.get_stack(stack_id).iter_callers(main).map(|caller| (caller.scope.stack, &caller.config.block));
    for (stack_id, block) in callers.chain([(stack_id, &config.block)]) {
        for_each.add_expression(stack_id, block.get_expansion());
        // A unit that is not read only orders the apply, and must not inherit `create_before_destroy`.
        match main.tree.units {
            Some(_) => for_each.add_input(stack_id, block, &SETTINGS_INPUT.into()),
            None => depends_on.add_depends_on(stack_id, block),
        }
    }
    let mut links = InputLinks::new();
    let flagged_blocks: LazyLock<BTreeSet<_>, _> =
        LazyLock::new(|| program.list_create_before_destroy_blocks().collect_sorted());
    let mut has_flagged_block = SetCache::default();
    let mut build_link = |readers: Option<SharedSet<ConfigResource>>, sources| {
        let create_before_destroy = match &readers {
            Some(readers) => {
                !flagged_blocks.is_empty()
                    && has_flagged_block.contains_any(readers, &|reader| flagged_blocks.contains(reader))
            }
            None => !flagged_blocks.is_empty(),
        };
        InputLink { readers, sources, create_before_destroy }
    };
    for (name, tracer) in [(FOR_EACH_INPUT, for_each), (DEPENDS_ON_INPUT, depends_on)] {
        let sources = tracer.find_sources().await?;
        links.extend((!sources.is_empty()).then(|| (name.into(), build_link(None, sources))));
    }
    if component.get_dependencies(main).await?.addresses.is_empty() {
        return Ok(links);
    }

    let mut tracers = Vec::new();
    for name in program.module().variables.keys() {
        let mut tracer = Tracer::new(main);
        tracer.add_input(stack_id, &config.block, name);
        tracers.push((ModuleInput::Variable(name.clone()), tracer));
    }
    for (name, expr) in &config.providers {
        let mut tracer = Tracer::new(main);
        tracer.add_expression(stack_id, Some(expr));
        let slot = ProviderSlot::root(program.get_provider_source(&name.local_name), name.alias.clone());
        tracers.push((ModuleInput::Provider(slot), tracer));
    }
    for (input, tracer) in tracers {
        let sources = tracer.find_sources().await?;
        if !sources.is_empty() {
            let readers = Some(program.find_readers(&input));
            links.insert(input.to_string().into(), build_link(readers, sources));
        }
    }
    Ok(links)
}

/// A referenced object and, for a component or a stack, the one output that is read.
type Target = (StackId, Referenceable, Option<Str>);

/// The sources of local values, providers, variables and stack calls, which their readers share.
pub(in crate::eval) type SourceCache = PromiseMap<Target, LinkSources>;

/// A search through locals, providers, variables and stack outputs that stops at each component.
struct Tracer<'a> {
    main: &'a Arc<Main>,
    visited: HashSet<Target>,
    pending: Vec<Target>,
    /// The next target is the one whose entry in the cache this search computes.
    is_at_origin: bool,
}

impl<'a> Tracer<'a> {
    fn new(main: &'a Arc<Main>) -> Self {
        Self { main, visited: HashSet::new(), pending: Vec::new(), is_at_origin: false }
    }

    fn add_target(&mut self, target: Target) {
        if self.visited.insert(target.clone()) {
            self.pending.push(target);
        }
    }

    fn add_reference(&mut self, stack_id: StackId, reference: &Reference) {
        let Ok(StackReference { target, .. }) = StackReference::from_reference(reference) else { return };
        let stack = self.main.get_stack(stack_id);
        let block = match &target {
            Referenceable::Component(name) => stack.components.get(name).map(|callee| &callee.config.block),
            Referenceable::StackCall(name) => stack.calls.get(name).map(|callee| &callee.config.block),
            _ => None,
        };
        // The output's name follows the block's name and, with `for_each`, the instance key.
        let step = block.and_then(|block| reference.steps.get(1 + usize::from(block.for_each.is_some())));
        let output = match step {
            Some(Step::Attr(name) | Step::Key(name)) => Some(name.clone()),
            Some(Step::Index(_)) | None => None,
        };
        self.add_target((stack_id, target, output));
    }

    fn add_expression(&mut self, stack_id: StackId, expr: Option<&Expr>) {
        for reference in expr.into_iter().flat_map(Expr::collect_references) {
            self.add_reference(stack_id, &reference);
        }
    }

    fn add_input(&mut self, stack_id: StackId, block: &Block, name: &Str) {
        let references = block.get_input_references(&self.main.get_stack(stack_id).config.decl);
        references.get(name).for_each(|reference| self.add_reference(stack_id, reference));
    }

    fn add_depends_on(&mut self, stack_id: StackId, block: &Block) {
        block.depends_on.iter().for_each(|entry| self.add_target((stack_id, entry.target.clone(), None)));
    }

    async fn find_sources(mut self) -> Result<LinkSources, Failed> {
        let mut shared = Vec::new();
        let mut sources = BTreeMap::<_, LinkSource>::new();
        while let Some((stack_id, target, output)) = self.pending.pop() {
            let stack = self.main.get_stack(stack_id);
            let is_shared = match &target {
                _ if std::mem::take(&mut self.is_at_origin) => false,
                Referenceable::Local(_) | Referenceable::Provider { .. } | Referenceable::StackCall(_) => {
                    true
                }
                Referenceable::Variable(_) => stack.caller.is_some(),
                _ => false,
            };
            match target {
                Referenceable::Component(name) if let Some(component) = stack.components.get(&name) => {
                    add_component(sources.entry(component.addr.clone()).or_default(), component, output);
                }
                _ if is_shared && stack.has_acyclic_references(self.main) => {
                    let key = (stack_id, target, output);
                    shared.push(self.main.source_cache.get_or_compute(self.main, key, trace_target).await?);
                }
                Referenceable::Local(name) => {
                    self.add_expression(stack_id, stack.locals.get(&name).map(|local| &local.decl.expr));
                }
                Referenceable::Provider { local_name, name } => {
                    let Some(provider) = stack.providers.get(&(local_name, name)) else { continue };
                    self.add_expression(stack_id, provider.decl.for_each.as_ref());
                    for reference in provider.decl.config.collect_references() {
                        self.add_reference(stack_id, &reference);
                    }
                }
                Referenceable::Variable(name) if let Some(caller) = &stack.caller => {
                    self.add_input(caller.scope.stack, &caller.config.block, &name);
                }
                Referenceable::StackCall(name) if let Some(call) = stack.calls.get(&name) => {
                    self.add_expression(stack_id, call.config.block.get_expansion());
                    self.add_depends_on(stack_id, &call.config.block);
                    for &embedded_id in call.get_instances(self.main).await?.iter() {
                        self.add_embedded_stack(embedded_id, output.as_ref());
                    }
                }
                _ => {}
            }
        }
        Ok(SharedSet::from_parts(sources.into_iter().collect(), shared).merge_duplicates())
    }

    fn add_embedded_stack(&mut self, stack_id: StackId, output: Option<&Str>) {
        let stack = self.main.get_stack(stack_id);
        if let Some(name) = output {
            return self.add_expression(stack_id, stack.outputs.get(name).map(|output| &output.decl.expr));
        }
        let components = stack.components.keys().cloned().map(Referenceable::Component);
        let calls = stack.calls.keys().cloned().map(Referenceable::StackCall);
        let variables = stack.variables.keys().cloned().map(Referenceable::Variable);
        components.chain(calls).chain(variables).for_each(|target| self.add_target((stack_id, target, None)));
    }
}

fn trace_target(target: Arc<Target>, main: Arc<Main>) -> Pending<'static, LinkSources> {
    Box::pin(async move {
        let mut tracer = Tracer { is_at_origin: true, ..Tracer::new(&main) };
        tracer.add_target((*target).clone());
        tracer.find_sources().await
    })
}

fn add_component(source: &mut LinkSource, component: &Component, output: Option<Str>) {
    let Some(name) = output else {
        source.is_whole = true;
        return;
    };
    let traced = component.get_program().trace_output(&name);
    source.blocks = source.blocks.union(&traced.blocks);
    source.inputs.extend(traced.inputs.iter().map(|input| Str::from(input.to_string())));
    source.inputs.extend([FOR_EACH_INPUT, DEPENDS_ON_INPUT].map(Str::from));
}
