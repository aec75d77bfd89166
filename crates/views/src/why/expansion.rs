//! Explains why an object is created or removed.

use std::rc::Rc;

use foldhash::HashSet;
use lang::{Expr, Span, Step};
use stackaddrs::{ComponentInstance, Key, Mode, ModuleInstance, ResourceInstance, StackInstance};
use state::{Action, ChangeHeader, Plan, PlanMode, Reason, State};

use super::Tracer;
use super::cause::{Cause, remove_instance_keys};
use super::scope::{Scope, ScopeAddress};
use super::trace::{TraceNode, TraceResult};
use super::values::PathPattern;
use crate::review::wording;
use crate::sources;

/// An object's own block or an enclosing one, whose `count`, `for_each` or `enabled` may determine whether the object
/// exists.
struct EnclosingBlock<'a> {
    /// The scope that declares the block.
    parent: ScopeAddress,
    /// The scope of a `stack` or `module` instance, which may exist without containing an object.
    instance: Option<ScopeAddress>,
    name: String,
    key: Option<Key>,
    /// The block's span and repetition. `None` if it is no longer declared.
    declaration: Option<(&'a Span, Option<&'a Expr>)>,
}

/// The stack, component and module instances that contain an object before the plan, and after it.
#[derive(Default)]
pub(super) struct OccupiedScopes {
    before: HashSet<ScopeAddress>,
    after: HashSet<ScopeAddress>,
}

impl OccupiedScopes {
    fn new(plan: &Plan, state: &State) -> Self {
        let (mut scopes, root) = (Self::default(), ModuleInstance::root());
        state.components.keys().for_each(|component| add_scopes(&mut scopes.before, component, &root));
        for (component, planned) in &plan.components {
            let module = &planned.module;
            let stored = module.prior.keys().chain(module.drift.iter().map(|drift| &drift.header.addr));
            for addr in stored.filter(|addr| addr.instance.resource.mode == Mode::Managed) {
                add_scopes(&mut scopes.before, component, &addr.instance.module);
            }
            if !is_removal(planned.header.action) {
                add_scopes(&mut scopes.after, component, &root);
            }
            for change in module.changes.iter().filter(|change| !is_removal(change.header.action)) {
                add_scopes(&mut scopes.after, component, &change.header.addr.instance.module);
            }
        }
        scopes
    }
}

/// Adds `module` of `component` and all of its ancestors to `scopes`.
fn add_scopes(scopes: &mut HashSet<ScopeAddress>, component: &ComponentInstance, module: &ModuleInstance) {
    let mut next = Some(ScopeAddress::Module(component.clone(), module.clone()));
    while let Some(scope) = next.filter(|scope| !scopes.contains(scope)) {
        next = match &scope {
            ScopeAddress::Module(_, module) => Some(match module.parent() {
                Some(parent) => ScopeAddress::Module(component.clone(), parent),
                None => ScopeAddress::Stack(component.stack.clone()),
            }),
            ScopeAddress::Stack(stack) => stack.parent().map(ScopeAddress::Stack),
        };
        scopes.insert(scope);
    }
}

fn is_removal(action: Action) -> bool {
    matches!(action, Action::Delete | Action::Forget)
}

impl<'a> Tracer<'a> {
    pub(super) fn explain_creation(
        &mut self,
        component: &ComponentInstance,
        instance: &ResourceInstance,
    ) -> Vec<Rc<TraceNode>> {
        let is_new = !self.state.components.contains_key(component) && !self.names.root_module;
        let mut blocks = if is_new {
            self.list_stack_blocks(component)
        } else {
            self.list_module_blocks(component, instance)
        };
        self.remove_occupied_blocks(&mut blocks, |scopes| &scopes.before);
        match blocks.as_slice() {
            [EnclosingBlock { parent, name, declaration: Some((span, None)), .. }]
                if self.may_be_edited(parent) =>
            {
                let text = format!("an edit to the configuration, which now has {name}");
                let cause = Cause::Addition((*span).clone(), remove_instance_keys(name));
                vec![TraceNode::from_cause(text, Some(*span), cause)]
            }
            _ => self.trace_repetitions(&blocks),
        }
    }

    pub(super) fn explain_removal(
        &mut self,
        component: &ComponentInstance,
        header: &ChangeHeader,
    ) -> Vec<Rc<TraceNode>> {
        if self.plan.header.mode == PlanMode::Destroy {
            let scope = if self.plan.header.is_partial() { "part of the" } else { "the whole" };
            return vec![TraceNode::from_text(
                format!("{scope} deployment is being destroyed"),
                "destroy mode",
            )];
        }
        if header.addr.deposed.is_some() {
            return vec![TraceNode::from_text(wording::DEPOSED, "an unfinished replacement")];
        }
        let is_component_removed =
            self.plan.components.get(component).is_some_and(|planned| is_removal(planned.header.action));
        let mut blocks = match is_component_removed {
            true => self.list_stack_blocks(component),
            false => self.list_module_blocks(component, &header.addr.instance),
        };
        if let Some(removed) = blocks.iter().find(|block| block.declaration.is_none()) {
            return vec![TraceNode::from_described_cause(Cause::Removal(remove_instance_keys(
                &removed.name,
            )))];
        }
        match header.reason {
            _ if is_component_removed => {}
            Some(Reason::DeleteBecauseNoModule) => drop(blocks.pop()),
            Some(
                Reason::DeleteBecauseCountIndex
                | Reason::DeleteBecauseEachKey
                | Reason::DeleteBecauseWrongRepetition
                | Reason::DeleteBecauseEnabledFalse,
            ) => blocks.retain(|block| block.instance.is_none()),
            _ => {}
        }
        self.remove_occupied_blocks(&mut blocks, |scopes| &scopes.after);
        // A block that has one instance before and after the plan removes nothing.
        blocks.retain(|block| block.key.is_some() || matches!(block.declaration, Some((_, Some(_)))));
        self.trace_repetitions(&blocks)
    }

    /// Removes the `blocks` whose instance exists both before and after the plan, since it contains other objects.
    fn remove_occupied_blocks(
        &mut self,
        blocks: &mut Vec<EnclosingBlock<'a>>,
        select_side: fn(&OccupiedScopes) -> &HashSet<ScopeAddress>,
    ) {
        let (plan, state) = (self.plan, self.state);
        if blocks.iter().any(|block| block.instance.is_some()) {
            let occupied =
                select_side(self.occupied_scopes.get_or_insert_with(|| OccupiedScopes::new(plan, state)));
            blocks
                .retain(|block| block.instance.as_ref().is_none_or(|instance| !occupied.contains(instance)));
        }
    }

    /// Returns the reasons of the outermost of `blocks` whose instances depend on a changed value, or else an edit.
    fn trace_repetitions(&mut self, blocks: &[EnclosingBlock<'a>]) -> Vec<Rc<TraceNode>> {
        let mut trace = TraceResult::default();
        for (index, EnclosingBlock { parent, name, key, declaration, .. }) in blocks.iter().enumerate() {
            match *declaration {
                Some((_, Some(repetition))) => {
                    let element = key.iter().filter_map(Key::as_str).map(|key| Some(Step::Key(key.into())));
                    let (scope, path) = (Scope::new(parent.clone()), PathPattern(element.collect()));
                    let label = format!("the instances of {name}");
                    let inner = self.trace_expression(&scope, &label, repetition, &path);
                    trace.merge(inner.wrap_in_node(label, &repetition.span));
                }
                Some((span, None)) if index == 0 && self.may_be_edited(parent) => {
                    trace.add_edit_candidate(name.clone(), span);
                }
                _ => {}
            }
            if !trace.nodes.is_empty() {
                break;
            }
        }
        trace.into_reasons()
    }

    /// Returns the `stack` blocks that enclose `component`, followed by its own block.
    fn list_stack_blocks(&self, component: &ComponentInstance) -> Vec<EnclosingBlock<'a>> {
        let (mut blocks, mut stack) = (Vec::new(), StackInstance::root());
        let declared =
            |stack: &StackInstance| Some(&sources::find_stack(self.configuration, stack.steps())?.stack);
        for call in component.stack.steps() {
            let block = declared(&stack).and_then(|parent| parent.stacks.get(&call.name));
            let child = stack.with_step(call.clone());
            blocks.push(EnclosingBlock {
                name: format!("{}stack.{}", stack.as_prefix(), call.name),
                parent: ScopeAddress::Stack(stack),
                instance: Some(ScopeAddress::Stack(child.clone())),
                key: call.key.clone(),
                declaration: block
                    .map(|block| (&block.span, block.for_each.as_ref().or(block.enabled.as_ref()))),
            });
            stack = child;
        }
        let block = declared(&stack).and_then(|parent| parent.components.get(&component.name));
        blocks.push(EnclosingBlock {
            parent: ScopeAddress::Stack(stack),
            instance: None,
            name: component.to_component().to_string(),
            key: component.key.clone(),
            declaration: block.map(|block| (&block.span, block.for_each.as_ref().or(block.enabled.as_ref()))),
        });
        blocks
    }

    /// Returns the `module` blocks that enclose `instance`, followed by its own block.
    fn list_module_blocks(
        &self,
        component: &ComponentInstance,
        instance: &ResourceInstance,
    ) -> Vec<EnclosingBlock<'a>> {
        let (mut blocks, mut module) = (Vec::new(), ModuleInstance::root());
        let declared = |module: &ModuleInstance| Some(&self.find_module_tree(component, module)?.module);
        for call in instance.module.steps() {
            let block = declared(&module).and_then(|parent| parent.calls.get(&call.name));
            let child = module.with_step(call.clone());
            blocks.push(EnclosingBlock {
                name: format!("{}module.{}", module.as_prefix(), call.name),
                parent: ScopeAddress::Module(component.clone(), module),
                instance: Some(ScopeAddress::Module(component.clone(), child.clone())),
                key: call.key.clone(),
                declaration: block.map(|block| (&block.span, block.repetition.expr())),
            });
            module = child;
        }
        let block = declared(&module).and_then(|parent| parent.resources.get(&instance.resource));
        blocks.push(EnclosingBlock {
            parent: ScopeAddress::Module(component.clone(), module),
            instance: None,
            name: instance.to_abs_resource().to_string(),
            key: instance.key.clone(),
            declaration: block.map(|block| (&block.span, block.repetition.expr())),
        });
        blocks
    }
}
