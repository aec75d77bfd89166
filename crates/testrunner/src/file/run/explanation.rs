//! Explains a failed assertion: the values that it read, and the differences between unequal values.

use std::collections::HashSet;

use lang::secrets::{OutputKind, mark_secrets};
use lang::{AttributeName, BinaryOp, Expr, ExprKind, Marks, Value};
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

/// The maximum number of characters of a value or an expression on one line.
const MAX_INLINE_CHARS: usize = 160;

/// The number of unchanged lines around each difference.
const CONTEXT_LINE_COUNT: usize = 3;

/// The maximum number of lines of a diff.
const MAX_DIFF_LINES: usize = 200;

/// Returns the distinct references of `condition`, each with the steps that follow it. One whose steps read the
/// variable of a `for` expression cannot be evaluated alone, and is returned without them.
pub(super) fn list_read_values(condition: &Expr) -> Vec<&Expr> {
    let (mut exprs, mut covered_starts, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    condition.visit_preorder(&mut |expr| {
        let is_reference = match &expr.kind {
            ExprKind::Variable(_) => true,
            ExprKind::Access(access) => {
                matches!(access.source.kind, ExprKind::Variable(_)) && !reads_loop_variable(expr)
            }
            _ => false,
        };
        if is_reference && covered_starts.insert(expr.span.range().start) && seen.insert(expr.span.text()) {
            exprs.push(expr);
        }
    });
    exprs
}

fn reads_loop_variable(expr: &Expr) -> bool {
    let mut is_bound = false;
    expr.visit_preorder(&mut |inner| is_bound |= matches!(inner.kind, ExprKind::Bound { .. }));
    is_bound
}

/// Returns the operands of `condition` if it is an `==`, or of each `==` that it combines with `&&` and `||`.
pub(super) fn list_compared_operands(condition: &Expr) -> Vec<(&Expr, &Expr)> {
    match &condition.kind {
        ExprKind::Group(inner) => list_compared_operands(inner),
        ExprKind::JsonString(string) => list_compared_operands(&string.template),
        ExprKind::Binary(binary) => match binary.op {
            BinaryOp::Equal => vec![(&binary.left, &binary.right)],
            BinaryOp::And | BinaryOp::Or => {
                [&binary.left, &binary.right].into_iter().flat_map(list_compared_operands).collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Returns the note for `value`, the result of `expr`.
pub(super) fn describe_value(expr: &Expr, value: &Value) -> String {
    format!("{} is {}", format_source(expr), truncate_text(hide_secrets(value).to_string()))
}

/// Returns the notes that explain why two operands of `==` differ.
pub(super) fn describe_inequality(left: (&Expr, &Value), right: (&Expr, &Value)) -> Vec<String> {
    if left.1.try_eq(right.1) != Some(false) {
        return Vec::new();
    }
    let [left_value, right_value] = [left.1, right.1].map(hide_secrets);
    let [left_lines, right_lines] = [&left_value, &right_value].map(format_lines);
    let is_secret = |value: &Value| !value.deep_marks().is_empty();
    if left_lines.len() == 1
        && right_lines.len() == 1
        && (left_lines != right_lines || is_secret(&left_value))
    {
        let is_computed =
            |(expr, _): &(&Expr, &Value)| matches!(expr.kind, ExprKind::Call(_) | ExprKind::Template(_));
        return [left, right]
            .into_iter()
            .filter(is_computed)
            .map(|(expr, value)| describe_value(expr, value))
            .collect();
    }
    if left_lines == right_lines {
        return vec![match is_secret(&left_value) || is_secret(&right_value) {
            true => "the values differ in a secret or in their types".into(),
            false => format!(
                "the values differ only in their types: {} and {}",
                truncate_text(left_value.ty().to_string()),
                truncate_text(right_value.ty().to_string()),
            ),
        }];
    }
    if !(left_value.marks().is_empty() && right_value.marks().is_empty()) {
        return Vec::new();
    }
    let mut lines = vec![format!("--- {}", format_source(left.0)), format!("+++ {}", format_source(right.0))];
    let operations = capture_diff_slices(Algorithm::Myers, &left_lines, &right_lines);
    for (index, group) in group_diff_ops(operations, CONTEXT_LINE_COUNT).iter().enumerate() {
        lines.extend((index > 0).then(|| "  ...".to_owned()));
        for change in group.iter().flat_map(|operation| operation.iter_changes(&left_lines, &right_lines)) {
            let symbol = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.push(format!("{symbol} {}", change.value()));
        }
    }
    if lines.len() > MAX_DIFF_LINES {
        let omitted_count = lines.split_off(MAX_DIFF_LINES).len();
        lines.push(format!("  ... and {omitted_count} more lines"));
    }
    vec![format!("the values differ:\n{}", lines.join("\n"))]
}

/// Marks the unmarked copies of secrets, before truncation or line breaks could prevent their redaction.
fn hide_secrets(value: &Value) -> Value {
    let marked = mark_secrets(value, OutputKind::Message);
    if marked.deep_marks().contains(Marks::EPHEMERAL) { marked.marked(Marks::EPHEMERAL) } else { marked }
}

/// Formats `value` with one line for each element, and for each line of a string.
fn format_lines(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match value.as_str().filter(|text| value.marks().is_empty() && text.contains('\n')) {
        Some(text) => lines.extend(text.split('\n').map(str::to_owned)),
        None => push_lines(&mut lines, 0, "", value),
    }
    lines
}

fn push_lines(lines: &mut Vec<String>, depth: usize, label: &str, value: &Value) {
    let indent = "  ".repeat(depth);
    match (value.entries(), value.elements()) {
        _ if !value.marks().is_empty() || value.length().is_none_or(|length| length == 0) => {
            lines.push(format!("{indent}{label}{value}"));
        }
        (Some(entries), _) => {
            lines.push(format!("{indent}{label}{{"));
            for (name, member) in entries {
                push_lines(lines, depth + 1, &format!("{} = ", AttributeName(name)), member);
            }
            lines.push(format!("{indent}}}"));
        }
        (None, elements) => {
            lines.push(format!("{indent}{label}["));
            elements.into_iter().flatten().for_each(|element| push_lines(lines, depth + 1, "", element));
            lines.push(format!("{indent}]"));
        }
    }
}

fn format_source(expr: &Expr) -> String {
    // A literal in the source may equal a secret.
    let text = lang::secrets::redact_text(expr.span.text(), OutputKind::Message);
    truncate_text(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn truncate_text(text: String) -> String {
    match text.char_indices().nth(MAX_INLINE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
