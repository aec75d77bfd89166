//! Finds the parts of referenced objects that an expression reads, so that no other ephemeral output is opened.

use std::collections::HashSet;

use lang::{AccessKind, Body, Expr, ExprKind, Kind, Reference, Str, Value};
use stackaddrs::Referenceable;

use crate::eval::Main;
use crate::eval::scope::{ResolvedValues, Scope};

/// The names and keys that select a part of a value. `None` may select any child.
pub(super) type ReadPath = Vec<Option<Str>>;

/// A reference and the steps with computed keys that follow it, as in `component.a[each.key].token`.
pub(in crate::eval) struct Read {
    pub reference: Reference,
    computed_steps: Vec<ReadStep>,
    /// Whether the ephemeral outputs that it selects are opened.
    pub opens_outputs: bool,
}

enum ReadStep {
    Name(Str),
    Key(Expr),
}

impl Read {
    /// Returns a read for each reference in `expr`.
    pub fn collect_from_expression(expr: &Expr) -> Vec<Self> {
        let mut reads = Vec::new();
        expr.visit_preorder(&mut |inner| add_read(&mut reads, inner));
        reads
    }

    /// Returns a read for each reference in `body`.
    pub fn collect_from_body(body: &Body) -> Vec<Self> {
        let (mut reads, references) = (Vec::new(), HashSet::<_>::from_iter(body.collect_references()));
        body.visit_exprs(&mut |inner, _| add_read(&mut reads, inner));
        // This drops the iterators of `dynamic` blocks.
        reads.retain(|read| references.contains(&read.reference));
        reads
    }

    /// Narrows the read to the part at `path`, as far as its steps are known.
    pub(super) fn append_path(&mut self, path: impl IntoIterator<Item = Option<Str>>) {
        self.computed_steps.extend(path.into_iter().map_while(|name| name.map(ReadStep::Name)));
    }

    /// Returns the path that is read within `target`. Keys are evaluated with the values in `bound`.
    pub(super) async fn evaluate_path(
        &self,
        main: &Main,
        scope: &Scope,
        bound: &ResolvedValues,
        target: &Referenceable,
    ) -> ReadPath {
        let steps = self.reference.steps.iter().skip(target.step_count());
        let mut path: ReadPath = steps.map(|step| step.name().cloned()).collect();
        for step in &self.computed_steps {
            path.push(match step {
                ReadStep::Name(name) => Some(name.clone()),
                ReadStep::Key(key) if has_loop_variable(key) => None,
                ReadStep::Key(key) => {
                    let value = scope.try_evaluate(main, bound, |scope| lang::eval_expr(key, scope)).await;
                    value.ok().and_then(|value| value.as_string().cloned())
                }
            });
        }
        path
    }
}

/// Adds the read that starts at `expr`, if any. Must be called in preorder, so that an access precedes its source.
fn add_read(reads: &mut Vec<Read>, expr: &Expr) {
    let (source, steps) = match &expr.kind {
        ExprKind::Access(access) => (&access.source, &access.steps[..]),
        _ => (expr, &[][..]),
    };
    let ExprKind::Variable(variable) = &source.kind else { return };
    if reads.last().is_some_and(|last| last.reference == variable.reference) {
        return;
    }
    let steps = steps.iter().map_while(|step| match &step.kind {
        AccessKind::Attr(name) => Some(ReadStep::Name(name.clone())),
        AccessKind::Index(key) => Some(ReadStep::Key(key.clone())),
        AccessKind::Splat(_) => None,
    });
    reads.push(Read {
        reference: variable.reference.clone(),
        computed_steps: steps.collect(),
        opens_outputs: true,
    });
}

fn has_loop_variable(expr: &Expr) -> bool {
    let mut has_variable = false;
    expr.visit_preorder(&mut |inner| has_variable |= matches!(inner.kind, ExprKind::Bound { .. }));
    has_variable
}

/// Whether every part of `value` that `path` may select is wholly known.
pub(super) fn is_known_at(value: &Value, path: &[Option<Str>]) -> bool {
    match path.split_first() {
        _ if value.is_wholly_known() => true,
        Some((Some(name), rest)) if value.is_known() => {
            value.get(name).is_some_and(|child| is_known_at(child, rest))
        }
        Some((None, rest)) if value.is_known() => value.children().all(|(_, child)| is_known_at(child, rest)),
        _ => false,
    }
}

/// Returns the map or object `value` with only the entries at which `paths` start. Returns `None` if one of them may
/// select any entry, or selects a missing one.
pub(super) fn select_read_entries<'a>(
    value: &Value,
    paths: impl Iterator<Item = &'a ReadPath>,
) -> Option<Value> {
    let find_entry = |path: &ReadPath| {
        let name = path.first()?.as_ref()?;
        Some((name.clone(), value.get(name)?.clone()))
    };
    let entries: Vec<_> = paths.map(find_entry).collect::<Option<_>>()?;
    let selected = match value.kind() {
        Kind::Map(all) => Value::map(all.element_type().clone(), entries),
        _ => Value::object(entries),
    };
    Some(selected.with_marks(value.marks()))
}

/// Whether `path` may select the child at `names`, or a part of it.
pub(super) fn may_select<'a>(path: &[Option<Str>], names: impl IntoIterator<Item = &'a Str>) -> bool {
    path.iter().zip(names).all(|(step, name)| step.as_ref().is_none_or(|step| step == name))
}
