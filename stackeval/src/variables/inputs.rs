//! The `inputs` argument of a component, stack, `removed` or `deployment` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::{InputSources, Locals};
use lang::{CollectSorted, Diagnostic, Expr, Failed, Span, Str, Type, Value};
use state::Values;

use super::VariableDeclaration;
use crate::report::Reporter;

/// Splits `inputs` into a value for each of `variables` that it sets. Each value inherits the marks of `inputs`.
///
/// An undeclared input is an error: otherwise a renamed variable would silently use its default.
pub(crate) fn split_inputs<D: VariableDeclaration + ?Sized>(
    inputs: &Value,
    span: &Span,
    find_key: &dyn Fn(&str) -> Option<Span>,
    variables: &BTreeMap<Str, Arc<D>>,
    reporter: &Reporter,
) -> Result<Values, Failed> {
    let span = &redact_inputs_span(inputs, span, variables);
    let Some(assigned) = list_attributes(inputs, variables.keys()) else {
        let detail = format!("`inputs` must be an object or a map, not {}.", inputs.ty().to_short_name());
        return Err(reporter.report_error(Diagnostic::error("Invalid inputs", detail).at(span)));
    };
    let (assigned, undeclared): (Values, Values) =
        assigned.into_iter().partition(|(name, _)| variables.contains_key(name));
    reporter.check_diagnostics(undeclared.keys().map(|name| {
        let unset = variables.keys().filter(|variable| !assigned.contains_key(*variable));
        Diagnostic::error("Undeclared input", format!("There is no variable named {name:?}."))
            .at(span)
            .with_suggestion(name, unset.map(|variable| &**variable))
            .refine(|error| error.at(find_key(name).as_ref().unwrap_or(span)))
            .with_suggested_declaration(|name| Some(variables.get(name)?.span()))
    }))?;
    Ok(assigned.into_iter().map(|(name, value)| (name, value.with_marks(inputs.marks()))).collect_sorted())
}

/// Returns `span`, with its source text redacted if it may contain the value of a sensitive or ephemeral variable.
pub(crate) fn redact_inputs_span<D: VariableDeclaration + ?Sized>(
    inputs: &Value,
    span: &Span,
    variables: &BTreeMap<Str, Arc<D>>,
) -> Span {
    let is_unmarked_secret = |(name, value): &(Str, Value)| {
        value.marks().is_empty()
            && value.is_known()
            && variables.get(name).is_some_and(|decl| !decl.marks().is_empty())
    };
    if !inputs.entries().unwrap_or_default().iter().any(is_unmarked_secret) {
        return span.clone();
    }
    span.to_secret()
}

/// Indexes the source text of `inputs`, which sets `variables` and can refer to `locals`.
pub(crate) fn locate_inputs<'a, D: VariableDeclaration + ?Sized>(
    inputs: &'a Expr,
    locals: &'a Locals,
    variables: &BTreeMap<Str, Arc<D>>,
) -> InputSources<'a> {
    let secrets = variables.iter().filter(|(_, decl)| !decl.marks().is_empty());
    InputSources::new(inputs, locals, &secrets.map(|(name, _)| &**name).collect::<Vec<_>>())
}

/// Returns the attributes of `inputs`, or `None` if its type has no attributes.
fn list_attributes<'a>(
    inputs: &Value,
    variables: impl Iterator<Item = &'a Str>,
) -> Option<Vec<(Str, Value)>> {
    if let Some(entries) = inputs.entries() {
        return Some(entries.to_vec());
    }
    let unknown = |name: &Str, ty: &Type| (name.clone(), Value::unknown(ty.clone()));
    match inputs.ty() {
        Type::Object(_) | Type::Map(_) | Type::Dynamic if inputs.is_null() => Some(Vec::new()),
        Type::Object(object) => {
            Some(object.attributes().iter().map(|(name, ty)| unknown(name, ty)).collect())
        }
        // An unknown map may omit any variable, so its element type does not constrain the variables.
        Type::Map(_) | Type::Dynamic => Some(variables.map(|name| unknown(name, &Type::Dynamic)).collect()),
        _ => None,
    }
}
