//! Explains why the arguments of an object change.

use std::rc::Rc;

use lang::{BodySpec, ExprKind, Path, Step, Str};
use state::ResourceChange;

use super::Tracer;
use super::cause::Cause;
use super::object::{DeclaredObject, apply_fallback_reason, find_argument_span};
use super::trace::{LabelKind, TraceNode, TraceResult};
use super::values::{Difference, PathPattern, find_differences};
use crate::review::align::Pair;

impl<'a> Tracer<'a> {
    /// Traces the changed arguments. For a replacement, traces only those that force it, if any does.
    pub(super) fn trace_attributes(
        &mut self,
        change: &ResourceChange,
        declared: &DeclaredObject<'a>,
    ) -> Vec<Rc<TraceNode>> {
        let forcing = &change.header.replace_paths;
        let mut nodes = self.trace_selected_attributes(change, declared, forcing);
        if nodes.is_empty() && !forcing.is_empty() {
            nodes = self.trace_selected_attributes(change, declared, &[]);
        }
        apply_fallback_reason(nodes, "its provider plans it, though no argument changes")
    }

    /// Traces the attributes at which `paths` start, or all if it is empty. Omits those that the provider changes.
    fn trace_selected_attributes(
        &mut self,
        change: &ResourceChange,
        declared: &DeclaredObject<'a>,
        paths: &[Path],
    ) -> Vec<Rc<TraceNode>> {
        let [before, after] =
            [&change.before, &change.after].map(|side| self.secrets.mark_object(&declared.block.addr, side));
        let mut nodes = Vec::new();
        for (step, pair) in Pair::new(&before, &after).align_children() {
            let Some(name) = step.name() else { continue };
            let starts_at_name = |path: &Path| path.0.first().and_then(Step::name) == Some(name);
            if pair.is_unchanged() || !(paths.is_empty() || paths.iter().any(starts_at_name)) {
                continue;
            }
            let is_set = find_argument_span(declared.block, name).is_some();
            let is_computed = change.schema.attributes.get(name).is_some_and(|attribute| attribute.computed)
                || pair.after.is_some_and(|after| !after.is_wholly_known());
            if is_computed && !is_set {
                continue;
            }
            for difference in find_differences(pair, &PathPattern::default()) {
                let node = self.trace_argument(declared, name, name, &difference);
                let is_from_provider = (difference.is_unknown() && node.is_unexplained())
                    || (!is_set && difference.is_between_empty_values());
                nodes.extend((!is_from_provider).then_some(node));
            }
        }
        nodes
    }

    pub(super) fn trace_argument(
        &mut self,
        declared: &DeclaredObject<'a>,
        label: &str,
        name: &Str,
        difference: &Difference,
    ) -> Rc<TraceNode> {
        let DeclaredObject { block, scope, .. } = declared;
        let span = find_argument_span(block, name);
        let label = difference.build_label(label, false, self.secrets);
        let qualified_name = format!("{}.{name}", block.addr);
        let (content, _) = block.body.extract_partial_content(&BodySpec::new(&[name], &[]), &mut Vec::new());
        let mut trace = match content.expr(name) {
            Some(expr) => self.trace_expression(scope, &qualified_name, expr, &difference.path),
            None => self.trace_nested_blocks(declared, name),
        };
        // A conditional or an index yields one of several values, and an equal change identifies which.
        let selects_value = content.expr(name).is_some_and(|expr| {
            let (expr, _) = self.items.narrow_expression(expr, &difference.path);
            matches!(expr.kind, ExprKind::Access(_) | ExprKind::Conditional(_))
        });
        let is_equal_change = |node: &Rc<TraceNode>| node.label.change == label.change;
        if selects_value && label.kind == LabelKind::Plain && trace.nodes.iter().any(is_equal_change) {
            trace.nodes.retain(is_equal_change);
        }
        let (mut reasons, is_reverted) = self.trace_drift(declared, name, &difference.path);
        reasons.extend(match &span {
            _ if is_reverted => Vec::new(),
            // Only a reference makes an argument unknown, so without one it is a computed attribute.
            _ if difference.is_unknown() => {
                apply_fallback_reason(trace.nodes, "its provider computes it again")
            }
            None if self.may_be_edited(&scope.address) => vec![TraceNode::from_cause(
                format!("{name} is no longer set, or its provider's default differs"),
                Some(&block.span),
                Cause::from_edit(&qualified_name, &block.span),
            )],
            _ => trace.into_reasons(),
        });
        TraceNode::new(label, span.as_ref(), reasons)
    }

    fn trace_nested_blocks(
        &mut self,
        DeclaredObject { block, scope, .. }: &DeclaredObject<'a>,
        name: &Str,
    ) -> TraceResult {
        // The schema determines whether the blocks have a label, so both forms are tried.
        let mut blocks = Vec::new();
        for kind in [(name.as_str(), &[][..]), (name.as_str(), &["key"][..]), ("dynamic", &["type"][..])] {
            let (content, _) =
                block.body.extract_partial_content(&BodySpec::new(&[], &[kind]), &mut Vec::new());
            let has_name =
                |nested: &&lang::Block| nested.kind == *name || nested.labels.first() == Some(name);
            blocks.append(&mut content.blocks.iter().filter(has_name).cloned().collect());
        }
        let mut trace: TraceResult =
            blocks.iter().map(|nested: &lang::Block| self.trace_body(scope, &nested.body)).collect();
        if self.may_be_edited(&scope.address) {
            let label = format!("the {name} block of {}", block.addr);
            blocks.iter().for_each(|nested| trace.add_edit_candidate(label.clone(), &nested.span));
        }
        trace
    }

    /// Returns the drift at `path` in the attribute `name`, and whether the plan only reverts it.
    fn trace_drift(
        &self,
        declared: &DeclaredObject<'a>,
        name: &Str,
        path: &PathPattern,
    ) -> (Vec<Rc<TraceNode>>, bool) {
        let Some((drift, change)) = declared.drift.zip(declared.change) else { return (Vec::new(), false) };
        let [stored, refreshed, planned] = [&drift.before, &drift.after, &change.after]
            .map(|side| self.secrets.mark_object(&declared.block.addr, side));
        let list_differences = |other| {
            let mut differences = find_differences(Pair::new(&stored, other).get(name), path);
            differences.retain(|difference| !difference.is_between_empty_values());
            differences
        };
        let build_node = |difference: Difference| {
            let text = difference.build_label(format_args!("outside Cairn, {name}"), false, self.secrets);
            TraceNode::from_cause(text, None, Cause::Drift(declared.name.clone()))
        };
        let nodes: Vec<_> = list_differences(&refreshed).into_iter().map(build_node).collect();
        let is_reverted = !nodes.is_empty() && list_differences(&planned).is_empty();
        (nodes, is_reverted)
    }
}
