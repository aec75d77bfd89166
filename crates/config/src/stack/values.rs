//! A stack's `variable` and `output` blocks.

use lang::{Block, BodySpec, Constraint, Content, Diagnostic, Type, Value};

use super::{Output, Stack, Variable, build_provider_config_type};
use crate::Reader;

const VARIABLE: BodySpec =
    BodySpec::new(&["default", "description", "sensitive", "ephemeral"], &[("validation", &[])])
        .with_required(&["type"]);
const OUTPUT: BodySpec =
    BodySpec::new(&["description", "sensitive", "ephemeral"], &[]).with_required(&["type", "value"]);

/// Decodes the body of `block`, and explains a missing `type`, which the same block may omit in a module.
fn decode_typed_body(reader: &mut Reader, block: &Block, spec: &BodySpec<'_>) -> Content {
    let earlier_count = reader.diagnostics.len();
    let content = reader.decode_body(&block.body, spec);
    let is_about_type = |error: &&mut Diagnostic| {
        content.expr("type").is_none() && error.detail.contains("argument \"type\"")
    };
    if let Some(error) = reader.diagnostics[earlier_count..].iter_mut().find(is_about_type) {
        error.notes.push("unlike a module, a stack declares every type, as in `type = string`".into());
    }
    content
}

/// Decodes the `type` argument. After an error it is `any`, so that references to the block still resolve.
fn decode_constraint(reader: &mut Reader, content: &Content, stack: &Stack) -> Constraint {
    let provider = |name: &str| {
        stack.required_providers.get(name).map(|required| build_provider_config_type(&required.source))
    };
    let parsed = content
        .expr("type")
        .and_then(|expr| reader.record_errors(Constraint::parse_for_stack(expr, &provider)));
    parsed.unwrap_or_else(|| Type::Dynamic.into())
}

pub(super) fn decode_variable(reader: &mut Reader, block: &Block, stack: &Stack) -> Option<Variable> {
    let content = decode_typed_body(reader, block, &VARIABLE);
    let constraint = decode_constraint(reader, &content, stack);
    let default = content.expr("default").map(|expr| {
        reader
            .decode_default_value(&constraint, expr, &block.span)
            .unwrap_or_else(|| Value::unknown(Type::Dynamic))
    });
    Some(Variable {
        name: reader.decode_label(block, 0)?,
        constraint,
        default,
        description: reader.decode_string_argument(&content, "description"),
        sensitive: reader.decode_bool_argument(&content, "sensitive", false),
        ephemeral: reader.decode_bool_argument(&content, "ephemeral", false),
        validations: reader.decode_conditions(&content, "validation"),
        span: block.span.clone(),
    })
}

pub(super) fn decode_output(reader: &mut Reader, block: &Block, stack: &Stack) -> Option<Output> {
    let content = decode_typed_body(reader, block, &OUTPUT);
    Some(Output {
        name: reader.decode_label(block, 0)?,
        constraint: decode_constraint(reader, &content, stack),
        description: reader.decode_string_argument(&content, "description"),
        sensitive: reader.decode_bool_argument(&content, "sensitive", false),
        ephemeral: reader.decode_bool_argument(&content, "ephemeral", false),
        expr: content.expr("value")?.clone(),
        span: block.span.clone(),
    })
}
