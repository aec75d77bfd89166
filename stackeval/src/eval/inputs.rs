//! Converts a block's `inputs` to the values of the variables that it sets.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::InputSources;
use lang::{CollectSorted, Diagnostic, Failed, Span, Step, Str, Value};
use state::Values;

use super::ephemeral::select_reads;
use super::scope::Scope;
use super::stack::Caller;
use super::values::contains_provider_config;
use super::{Main, PhaseContext};
use crate::report::collect_results;
use crate::tree::{Block, ComponentConfig};
use crate::variables::{
    VariableDeclaration, VariableError, convert_stack_variable, locate_inputs, redact_inputs_span,
    split_inputs,
};

/// Evaluates the variables of an embedded or removed stack. Opens the ephemeral outputs that the variable
/// `opened_name` reads.
pub(super) async fn evaluate_stack_inputs(
    main: &Arc<Main>,
    caller: &Caller,
    opened_name: Option<&Str>,
) -> Result<Values, Failed> {
    let block = &caller.config.block;
    let variables = &caller.config.stack.decl.variables;
    let mut assigned = evaluate_inputs(main, &caller.scope, block, variables, opened_name).await?;
    collect_results(variables.iter().map(|(name, decl)| {
        let assigned = assigned.remove(name);
        let is_assigned = assigned.is_some();
        let value = convert_stack_variable(decl, assigned).map_err(|error| {
            let span =
                if matches!(error, VariableError::Ephemeral) { &block.span } else { block.inputs_span() };
            let source = match index_inputs(main, &caller.scope, block, variables).filter(|_| is_assigned) {
                Some(sources) => sources.find_value(name, error.get_path(decl)),
                None => block.span.clone(),
            };
            main.reporter.report_error(error.to_diagnostic(name).at(span).at_input(Some(source), &decl.span))
        })?;
        Ok((name.clone(), value))
    }))
}

/// Evaluates the root variables of a component's module. Opens the ephemeral outputs that the variable
/// `opened_name` reads.
pub(super) async fn evaluate_module_inputs(
    main: &Arc<Main>,
    scope: &Scope,
    config: &ComponentConfig,
    opened_name: Option<&Str>,
) -> Result<Values, Failed> {
    let span = config.block.inputs_span();
    let variables = &config.program.module().variables;
    let mut assigned = evaluate_inputs(main, scope, &config.block, variables, opened_name).await?;
    collect_results(variables.iter().map(|(name, decl)| {
        // Unlike a module call, a component uses the default if the input is null.
        let assigned = assigned.remove(name).filter(|value| !value.is_null() || decl.default.is_none());
        let locate =
            |path: &[Step]| Some(index_inputs(main, scope, &config.block, variables)?.find_value(name, path));
        let value = match assigned {
            None if decl.default.is_none() => {
                let error = VariableError::Missing.to_diagnostic(name).at(span);
                Err(error.at_input(Some(config.block.span.clone()), &decl.span))
            }
            Some(value) if contains_provider_config(&value.ty()) => {
                let detail = format!(
                    "The input {:?} holds a provider configuration. Assign it in `providers` instead.",
                    &**name
                );
                Err(Diagnostic::error("Invalid inputs for component", detail)
                    .at(span)
                    .at_input(locate(&[]), &decl.span))
            }
            Some(value) if value.is_null() && !decl.nullable => Err(VariableError::Missing
                .to_diagnostic(name)
                .at(&decl.span)
                .at_input(locate(&[]), &decl.span)),
            assigned => config::module::prepare_located_value(decl, assigned, Some(span), &locate),
        };
        Ok((name.clone(), value.map_err(|error| main.reporter.report_error(error))?))
    }))
}

/// Indexes the source text of the inputs of `block`, which is evaluated in `scope`.
pub(super) fn index_inputs<'a, D: VariableDeclaration>(
    main: &'a Main,
    scope: &Scope,
    block: &'a Block,
    variables: &BTreeMap<Str, Arc<D>>,
) -> Option<InputSources<'a>> {
    Some(locate_inputs(block.inputs.as_ref()?, &main.get_stack(scope.stack).config.decl.locals, variables))
}

async fn evaluate_inputs<D: VariableDeclaration>(
    main: &Arc<Main>,
    scope: &Scope,
    block: &Block,
    variables: &BTreeMap<Str, Arc<D>>,
    opened_name: Option<&Str>,
) -> Result<Values, Failed> {
    let Some(expr) = &block.inputs else { return Ok(Values::new()) };
    let reads = opened_name.map(|name| select_reads(main, scope.stack, block, name)).unwrap_or_default();
    let mut inputs = scope.open_reads_of_expression(main, expr, reads).await?;
    let span = redact_inputs_span(&inputs, &expr.span, variables);
    let find_key = |name: &str| Some(index_inputs(main, scope, block, variables)?.find_key(name));
    if !matches!(main.phase_context, PhaseContext::Validate { ask_providers: true, .. }) {
        inputs = drop_undeclared_inputs(main, inputs, &span, &find_key, variables);
    }
    split_inputs(&inputs, &span, &find_key, variables, &main.reporter)
}

/// Drops undeclared inputs with a warning, because Terraform accepts them. Keeps them, which causes an error, if
/// the type or name of one matches a variable that `inputs` leaves unset.
fn drop_undeclared_inputs<D: VariableDeclaration>(
    main: &Main,
    inputs: Value,
    span: &Span,
    find_key: &dyn Fn(&str) -> Option<Span>,
    variables: &BTreeMap<Str, Arc<D>>,
) -> Value {
    let members: Values = match inputs.entries() {
        Some(entries) if entries.iter().all(|(name, _)| variables.contains_key(name)) => return inputs,
        Some(entries) => entries.iter().cloned().collect_sorted(),
        None if inputs.is_null() => return inputs,
        None => {
            let ty = inputs.ty();
            let attributes = ty.attributes().unwrap_or_default().iter();
            attributes.map(|(name, ty)| (name.clone(), Value::unknown(ty.clone()))).collect_sorted()
        }
    };
    let (declared, undeclared): (Values, Values) =
        members.into_iter().partition(|(name, _)| variables.contains_key(name));
    let unset = variables.iter().filter(|(name, _)| !declared.contains_key(*name));
    let matches_unset_variable = |(name, value): (&Str, &Value)| {
        unset.clone().any(|(_, decl)| decl.convert_value(Some(value.unmarked_deep()), None).is_ok())
            || lang::suggest_name(name, unset.clone().map(|(name, _)| &**name)).is_some()
    };
    if undeclared.is_empty() || undeclared.iter().any(matches_unset_variable) {
        return inputs;
    }
    for name in undeclared.keys() {
        let detail = format!("There is no variable named {name:?}, so this input is ignored.");
        let warning = Diagnostic::warning("Undeclared input", detail);
        main.reporter.report_diagnostic(warning.at(find_key(name).as_ref().unwrap_or(span)));
    }
    Value::object(declared).with_marks(inputs.marks())
}
