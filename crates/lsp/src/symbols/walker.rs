//! Finds the references in a block, and follows the values of calls to the outputs that are read from them.

use lang::{AccessKind, AccessStep, Expr, ExprKind, Item, ItemKind, Span, Str};

use super::index::{FileIndex, Role, find_name_range};
use super::{count_address_names, is_call_root};
use crate::items::find_child;

/// The address of the call whose instance, or collection of instances, an expression yields.
type CallValue = Option<String>;

/// One step of a traversal: its name if it is `.name`, and its source.
type NamedStep<'a> = (Option<&'a Str>, &'a Span);

/// Adds the references of one top-level block to an index.
pub(super) struct ExpressionWalker<'a> {
    pub index: &'a mut FileIndex,
    /// In a test file, the call to the configuration under test, whose names are in scope.
    subject: Option<String>,
    /// The slots of the enclosing `for` expressions.
    slots: Vec<CallValue>,
    /// `each` and the iterators of the enclosing `dynamic` blocks, each with its `value`.
    iterators: Vec<(Str, CallValue)>,
}

impl<'a> ExpressionWalker<'a> {
    pub fn new(index: &'a mut FileIndex, subject: Option<String>) -> Self {
        Self { index, subject, slots: Vec::new(), iterators: Vec::new() }
    }

    pub fn visit_top_level_block(&mut self, block: &Item) {
        self.visit_repeated_block(block, "each".into());
    }

    fn visit_repeated_block(&mut self, block: &Item, iterator: Str) {
        let for_each = find_child(block, "for_each").and_then(Item::parse_value);
        let value = for_each.and_then(|collection| self.visit_expression(&collection));
        self.iterators.push((iterator, value));
        block
            .children()
            .iter()
            .filter(|item| item.name != "for_each")
            .for_each(|item| self.visit_item(block, item));
        self.iterators.pop();
    }

    fn visit_item(&mut self, block: &Item, item: &Item) {
        if let (ItemKind::Block(..), "dynamic", [(type_name, _)]) =
            (&item.kind, item.name.as_str(), &item.labels[..])
        {
            let iterator = find_child(item, "iterator").and_then(|item| item.parse_value()?.as_keyword());
            return self.visit_repeated_block(item, iterator.unwrap_or_else(|| type_name.clone()));
        }
        item.children().iter().for_each(|child| self.visit_item(item, child));
        let Some(value) = item.parse_value() else { return };
        match (block.name.as_str(), item.name.as_str()) {
            ("moved" | "removed", "from" | "to") => self.visit_address(&value, Role::StateAddress),
            ("import", "to") => self.visit_address(&value, Role::Reference),
            (block_type, "target") if block_type.starts_with("override_") => {
                self.visit_address(&value, Role::Reference)
            }
            (_, "depends_on") => {
                value.as_list().into_iter().flatten().for_each(|entry| drop(self.visit_expression(entry)))
            }
            ("variable", "type")
            | ("lifecycle", "ignore_changes")
            | ("module", "providers")
            | (_, "provider") => {}
            _ => self.visit_whole_value(&value),
        }
    }

    /// Visits an address, in which the names after a call belong to the called module or stack.
    fn visit_address(&mut self, address: &Expr, role: Role) {
        let (source, access_steps) = match &address.kind {
            ExprKind::Access(access) => (&access.source, &access.steps[..]),
            _ => (address, &[][..]),
        };
        let ExprKind::Variable(variable) = &source.kind else { return };
        let mut steps = vec![(Some(&variable.reference.root), &source.span)];
        steps.extend(list_reference_steps(variable));
        self.collect_steps(access_steps, &mut steps);
        let names: Vec<_> = steps.into_iter().filter_map(|(name, span)| Some((name?, span))).collect();
        let (mut calls, mut rest) = (Vec::from_iter(self.subject.clone()), &names[..]);
        while let Some((root, _)) = rest.first()
            && let Some((parts @ [.., (name, span)], later)) =
                rest.split_at_checked(count_address_names(root) + 1)
        {
            let address = join_address(parts.iter().map(|(name, _)| name.as_str()));
            self.index.add_occurrence(calls.clone(), address.clone(), find_name_range(span, name), role);
            calls.push(address);
            rest = later;
        }
    }

    fn visit_whole_value(&mut self, expr: &Expr) {
        let call = self.visit_expression(expr);
        self.index.opaque_calls.extend(call);
    }

    fn visit_expression(&mut self, expr: &Expr) -> CallValue {
        let operands: Vec<&Expr> = match &expr.kind {
            ExprKind::Variable(variable) => return self.visit_variable(variable),
            ExprKind::Bound { slot, .. } => return self.slots.get(*slot).cloned().flatten(),
            ExprKind::Group(inner) => return self.visit_expression(inner),
            ExprKind::Access(access) => {
                let (call, mut steps) = (self.visit_expression(&access.source), Vec::new());
                self.collect_steps(&access.steps, &mut steps);
                return self.read_output(call?, steps);
            }
            ExprKind::Call(call)
                if let ("values" | "one", [collection]) = (call.name.as_str(), &call.args[..]) =>
            {
                return self.visit_expression(collection);
            }
            ExprKind::For(for_expr) => {
                let element = self.visit_expression(&for_expr.collection);
                self.slots.extend([None, element]);
                let parts = for_expr.key.iter().chain([&for_expr.value]).chain(&for_expr.condition);
                parts.for_each(|part| self.visit_whole_value(part));
                self.slots.truncate(self.slots.len() - 2);
                return None;
            }
            ExprKind::Call(call) => call.args.iter().collect(),
            ExprKind::Tuple(tuple) => tuple.items.iter().collect(),
            ExprKind::Object(object) => {
                object.items.iter().flat_map(|item| [&item.key, &item.value]).collect()
            }
            ExprKind::Unary(_, inner) | ExprKind::Join(inner) => vec![inner],
            ExprKind::Binary(binary) => vec![&binary.left, &binary.right],
            ExprKind::Conditional(choice) => vec![&choice.condition, &choice.then, &choice.otherwise],
            ExprKind::Template(parts) => parts.iter().collect(),
            _ => Vec::new(),
        };
        operands.into_iter().for_each(|operand| self.visit_whole_value(operand));
        None
    }

    fn visit_variable(&mut self, variable: &lang::Variable) -> CallValue {
        let (root, steps) = (variable.reference.root.as_str(), list_reference_steps(variable));
        if let Some((_, element)) = self.iterators.iter().rfind(|(iterator, _)| *iterator == root) {
            let call = element
                .clone()
                .filter(|_| variable.reference.get_attr(0).is_some_and(|name| *name == "value"));
            return self.read_output(call?, steps.into_iter().skip(1));
        }
        if matches!(root, "count" | "path" | "self" | "terraform" | "tofu") {
            return None;
        }
        let (address_steps, rest) = steps.split_at_checked(count_address_names(root))?;
        let names: Vec<_> =
            address_steps.iter().map(|(name, _)| Some((*name)?.as_str())).collect::<Option<_>>()?;
        let address = join_address([root].into_iter().chain(names.iter().copied()));
        let range = find_name_range(address_steps.last()?.1, names.last()?);
        let calls = self.subject.iter().filter(|_| root != "run").cloned().collect::<Vec<_>>();
        self.index.add_occurrence(calls, address.clone(), range, Role::Reference);
        is_call_root(root).then(|| self.read_output(address, rest.iter().copied()))?
    }

    /// Records the first attribute in `steps` as an output of `call`. Without one, the value is still the call's.
    fn read_output<'s>(&mut self, call: String, steps: impl IntoIterator<Item = NamedStep<'s>>) -> CallValue {
        let Some((name, span)) = steps.into_iter().find_map(|(name, span)| Some((name?, span))) else {
            return Some(call);
        };
        let subject = self.subject.clone().filter(|_| !call.starts_with("run."));
        let calls = subject.into_iter().chain([call]).collect();
        self.index.add_occurrence(
            calls,
            format!("output.{name}"),
            find_name_range(span, name),
            Role::Reference,
        );
        None
    }

    /// Flattens the splats of `access_steps` into `steps`, and visits the index expressions.
    fn collect_steps<'s>(&mut self, access_steps: &'s [AccessStep], steps: &mut Vec<NamedStep<'s>>) {
        for step in access_steps {
            match &step.kind {
                AccessKind::Attr(name) => steps.push((Some(name), &step.span)),
                AccessKind::Index(key) => self.visit_whole_value(key),
                AccessKind::Splat(inner) => self.collect_steps(inner, steps),
            }
        }
    }
}

fn list_reference_steps(variable: &lang::Variable) -> Vec<NamedStep<'_>> {
    variable
        .step_spans
        .iter()
        .enumerate()
        .map(|(index, span)| (variable.reference.get_attr(index), span))
        .collect()
}

/// Joins `names`, without the optional `resource` keyword.
fn join_address<'s>(names: impl Iterator<Item = &'s str>) -> String {
    let address = names.collect::<Vec<_>>().join(".");
    address.strip_prefix("resource.").map(String::from).unwrap_or(address)
}
