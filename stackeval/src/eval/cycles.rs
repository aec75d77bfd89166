//! Reports promise cycles after a run, by mapping each promise ID to the object that owns it.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use lang::{Diagnostic, Span};
use promising::{Cycle, PromiseId};
use stackaddrs::{Referenceable, StackReference};

use super::Main;
use super::stack::Stack;
use crate::tree::parse_stack_references;

/// The maximum number of a cycle's edges that are shown with source text. All are listed with file and line.
const MAX_QUOTED_LINKS: usize = 10;

/// An object's address and source location, for diagnostics.
struct CycleNode {
    address: String,
    /// The reference to the object within its own stack.
    target: Option<Referenceable>,
    span: Span,
    references: Vec<StackReference>,
}

#[derive(Default)]
struct PromiseOwners(HashMap<PromiseId, Rc<CycleNode>>);

/// Reports one error for each cycle that the run detected.
pub(super) fn report_cycles(main: &Main) {
    let cycles = std::mem::take(&mut *main.cycles.lock());
    if cycles.is_empty() {
        return;
    }
    let mut names = PromiseOwners::default();
    main.stacks.iter().for_each(|(_, stack)| names.add_stack(stack));
    let mut cycles: Vec<_> = cycles.iter().map(|cycle| names.resolve_cycle(cycle)).collect();
    let addresses = |links: &[&CycleNode]| links.iter().map(|name| name.address.clone()).collect::<Vec<_>>();
    cycles.sort_by_cached_key(|links| addresses(links));
    let mut seen = BTreeSet::new();
    cycles.retain(|links| seen.insert(addresses(links)));
    cycles.iter().for_each(|links| main.reporter.report_diagnostic(build_cycle_error(links)));
}

impl PromiseOwners {
    fn add_stack(&mut self, stack: &Stack) {
        // Omit the placeholder keys of validation from the message.
        let prefix = stack.addr.as_prefix().to_string().replace("[*]", "");
        let name = |target: Referenceable, span: &Span, references| CycleNode {
            address: format!("{prefix}{target}"),
            target: Some(target),
            span: span.clone(),
            references,
        };
        for (key, variable) in &stack.variables {
            let inputs = stack.caller.iter().flat_map(|caller| &caller.config.block.inputs);
            let references = parse_stack_references(inputs.flat_map(|inputs| inputs.collect_references()));
            self.add_node(
                name(Referenceable::Variable(key.clone()), &variable.decl.span, references),
                [variable.value.id()],
            );
        }
        for (key, local) in &stack.locals {
            let references = parse_stack_references(local.decl.expr.collect_references());
            self.add_node(
                name(Referenceable::Local(key.clone()), &local.decl.span, references),
                [local.value.id()],
            );
        }
        for (key, output) in &stack.outputs {
            let references = parse_stack_references(output.decl.expr.collect_references());
            let name = CycleNode {
                address: format!("{prefix}output.{key}"),
                target: None,
                span: output.decl.span.clone(),
                references,
            };
            self.add_node(name, [output.value.id()]);
        }
        for ((local_name, key), provider) in &stack.providers {
            let target = Referenceable::Provider { local_name: local_name.clone(), name: key.clone() };
            let promise_ids = [provider.for_each.keys.id(), provider.instances.id(), provider.value.id()];
            let instances =
                list_created_instances(provider.instances.peek()).map(|instance| instance.settings.id());
            self.add_node(
                name(target, &provider.decl.span, provider.references.clone()),
                promise_ids.into_iter().chain(instances),
            );
        }
        for (key, component) in &stack.components {
            let (block, this) = (&component.config.block, component);
            let expansion = [this.for_each.keys.id(), this.instances.id(), this.value.id()];
            let order = [this.dependencies.id(), this.ready.id(), this.completion.id()];
            let instances =
                list_created_instances(this.instances.peek()).flat_map(|instance| instance.get_promise_ids());
            let name = name(Referenceable::Component(key.clone()), &block.span, block.references.clone());
            self.add_node(name, expansion.into_iter().chain(order).chain(instances));
        }
        for (key, call) in &stack.calls {
            let block = &call.config.block;
            let promise_ids = [call.for_each.keys.id(), call.instances.id(), call.value.id()];
            self.add_node(
                name(Referenceable::StackCall(key.clone()), &block.span, block.references.clone()),
                promise_ids,
            );
        }
    }

    fn add_node(&mut self, name: CycleNode, promises: impl IntoIterator<Item = Option<PromiseId>>) {
        let name = Rc::new(name);
        self.0.extend(promises.into_iter().flatten().map(|id| (id, name.clone())));
    }

    /// Returns the distinct objects on `cycle`, starting with the lowest address.
    fn resolve_cycle(&self, cycle: &Cycle) -> Vec<&CycleNode> {
        let mut links: Vec<&CycleNode> =
            cycle.promises().iter().filter_map(|id| self.0.get(id)).map(|name| &**name).collect();
        links.dedup_by_key(|name| &name.address);
        if links.len() > 1
            && links.first().map(|name| &name.address) == links.last().map(|name| &name.address)
        {
            links.pop();
        }
        let first =
            links.iter().enumerate().min_by_key(|(_, name)| &name.address).map_or(0, |(index, _)| index);
        links.rotate_left(first);
        links
    }
}

fn list_created_instances<T>(
    instances: Option<&Result<std::sync::Arc<[T]>, lang::Failed>>,
) -> impl Iterator<Item = &T> {
    instances.into_iter().flatten().flat_map(|instances| instances.iter())
}

fn build_cycle_error(links: &[&CycleNode]) -> Diagnostic {
    let path: Vec<_> = links.iter().chain(links.first()).map(|name| name.address.as_str()).collect();
    let detail =
        format!("Each of these needs the next, so none can be evaluated first: {}.", path.join(" → "));
    let mut error = Diagnostic::error("Dependency cycle", detail);
    for (index, (from, to)) in links.iter().zip(links.iter().cycle().skip(1)).enumerate() {
        let reference =
            from.references.iter().find(|reference| Some(&reference.target) == to.target.as_ref());
        // A reference to a stack reads all of its outputs, so the output block is the more precise location.
        let is_output = to.target.is_none();
        let span =
            reference.map_or(if is_output { &to.span } else { &from.span }, |reference| &reference.span);
        let link = format!("{} → {}", from.address, to.address);
        error = error.with_note(format!("{link} ({}:{})", span.file_name(), span.start().line));
        match index {
            0 => error = error.at(span),
            1..MAX_QUOTED_LINKS => error = error.with_label(span, link),
            _ => {}
        }
    }
    error
}
