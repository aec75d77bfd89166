//! The syntax of `inputs`: which part of the expression sets which input.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use lang::{Expr, ExprKind, FunctionCall, Items, ObjectItem, Span, Str};

use super::evaluation::Evaluation;
use super::frame::Frame;

/// Splits the expression of `inputs` into parts, each with the name of the input that it sets, if that is constant.
pub(super) fn split_inputs(expr: &Expr) -> Vec<(Option<&Str>, &Expr)> {
    match &expr.kind {
        ExprKind::Call(call) if call.name == "merge" && !call.expand_final => {
            call.args.iter().flat_map(split_inputs).collect()
        }
        ExprKind::Object(object) | ExprKind::JsonObject(object) => {
            let mut parts = Vec::new();
            for item in &object.items {
                let name = get_input_name(item);
                parts.push((name, &item.value));
                parts.extend(name.is_none().then_some((None, &item.key)));
            }
            parts
        }
        _ => vec![(None, expr)],
    }
}

/// Returns `expr` without the parts that set one of the inputs in `names`.
fn remove_inputs(expr: &Expr, names: &HashSet<&Str>) -> Expr {
    let kind = match &expr.kind {
        ExprKind::Call(call) if call.name == "merge" && !call.expand_final => {
            ExprKind::Call(Arc::new(FunctionCall {
                namespace: call.namespace.clone(),
                name: call.name.clone(),
                name_span: call.name_span.clone(),
                args: call.args.iter().map(|argument| remove_inputs(argument, names)).collect(),
                expand_final: false,
            }))
        }
        ExprKind::Object(object) | ExprKind::JsonObject(object) => {
            let is_kept = |item: &&ObjectItem| get_input_name(item).is_none_or(|name| !names.contains(&name));
            let items = object.items.iter().filter(is_kept).cloned().collect();
            ExprKind::Object(Arc::new(Items { items, constant: None }))
        }
        _ => return expr.clone(),
    };
    Expr { kind, span: expr.span.clone() }
}

fn get_input_name(item: &ObjectItem) -> Option<&Str> {
    item.key.as_constant()?.as_string()
}

impl Evaluation<'_> {
    /// Returns the `inputs` of `frame`. The unit's own omit those that the autoinclude file replaces, as they may refer
    /// to values that the stack file does not set.
    pub fn find_inputs_expr(&self, frame: &Frame) -> Option<Expr> {
        let expr = frame.file.root.find_expr("inputs")?;
        let overrides = self.autoinclude.as_ref().and_then(|other| other.file.root.find_expr("inputs"));
        let Some(overrides) = overrides.filter(|_| std::ptr::eq(frame, &self.own)) else {
            return Some(expr.clone());
        };
        Some(remove_inputs(expr, &split_inputs(overrides).into_iter().filter_map(|(name, _)| name).collect()))
    }

    /// Returns the span of the expression that sets each input.
    pub fn collect_input_spans(&self) -> HashMap<Str, Span> {
        let mut spans = HashMap::default();
        for frame in self.list_merged_frames() {
            let Some((inputs, expr)) = frame.inputs.get().zip(frame.file.root.find_expr("inputs")) else {
                continue;
            };
            spans.extend(
                inputs
                    .entries()
                    .unwrap_or_default()
                    .iter()
                    .map(|(name, _)| (name.clone(), expr.span.clone())),
            );
            for (name, value) in split_inputs(expr) {
                spans.extend(name.map(|name| (name.clone(), value.span.clone())));
            }
        }
        spans
    }
}
