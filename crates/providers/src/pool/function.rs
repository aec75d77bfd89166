//! Calls of provider functions, with the language's rules for arguments.

use lang::{Diagnostic, Diagnostics, Marks, ProviderCall, Value, convert_value};

use super::Plugin;
use crate::{FunctionRequest, FunctionSchema, ProviderDiagnostics};

impl Plugin {
    /// Calls one of the provider's functions. Arguments are converted to the parameter types, an unknown value that
    /// a parameter does not accept makes the result unknown, and the result has the arguments' marks.
    pub async fn call_function(&self, call: &ProviderCall) -> Result<Value, Diagnostics> {
        let marks = call.args.iter().fold(Marks::NONE, |marks, argument| marks | argument.deep_marks());
        let redact = |diagnostic| call.args.iter().fold(diagnostic, Diagnostic::redact_value);
        match self.call_unmarked(call).await {
            Ok(result) => Ok(result.marked(marks)),
            Err(diagnostics) => Err(diagnostics.into_iter().map(redact).collect()),
        }
    }

    async fn call_unmarked(&self, call: &ProviderCall) -> Result<Value, Diagnostics> {
        let at_call = |diagnostics: ProviderDiagnostics| -> Diagnostics {
            diagnostics.into_iter().map(|entry| entry.diagnostic.at(&call.span)).collect()
        };
        let schema = self.get_schema().await.map_err(at_call)?;
        let Some(function) = schema.get_function(&call.function) else {
            let detail =
                format!("The provider {} has no function named {:?}.", self.source(), &*call.function);
            let error = Diagnostic::error("Call to unknown function", detail).at(&call.span);
            return Err(vec![error.with_suggestion(&call.function, schema.function_names())]);
        };
        let Some(arguments) = convert_arguments(function, call)? else {
            return Ok(Value::unknown(function.returns.clone()));
        };
        let all_known = arguments.iter().all(Value::is_wholly_known);
        let request = &FunctionRequest { name: call.function.clone(), arguments };
        let reply = self
            .call_any_process(|provider| async move { provider.call_function(request.clone()).await })
            .await;
        match reply.into_result().map_err(at_call)?.0 {
            Ok(result) if all_known && !result.is_wholly_known() => Err(diagnose_call_failure(
                call,
                &format!("the provider {} returned an unknown value", self.source()),
            )),
            Ok(result) => Ok(result),
            Err(error) => Err(match error.argument {
                Some(position) => diagnose_invalid_argument(function, call, position, &error.message),
                None => diagnose_call_failure(call, &error.message),
            }),
        }
    }
}

/// The converted arguments, or `None` if one is unknown where the function does not allow that.
fn convert_arguments(
    function: &FunctionSchema,
    call: &ProviderCall,
) -> Result<Option<Vec<Value>>, Diagnostics> {
    let (expected_count, actual_count) = (function.parameters.len(), call.args.len());
    let wrong_count = |summary| {
        let at_least = if function.variadic.is_some() { "at least " } else { "" };
        let detail = format!(
            "Function {} takes {at_least}{expected_count} argument(s), not {actual_count}.",
            format_function_name(call)
        );
        vec![Diagnostic::error(summary, detail).at(&call.span)]
    };
    if actual_count < expected_count {
        return Err(wrong_count("Not enough function arguments"));
    }
    let mut callable = true;
    let mut arguments = Vec::with_capacity(actual_count);
    for (position, argument) in call.args.iter().enumerate() {
        let parameter =
            function.get_parameter(position).ok_or_else(|| wrong_count("Too many function arguments"))?;
        let invalid = |reason: &str| diagnose_invalid_argument(function, call, position, reason);
        let converted =
            convert_value(argument, &parameter.ty).map_err(|error| invalid(&error.to_string()))?;
        if converted.is_null() && !parameter.allow_null {
            return Err(invalid("argument must not be null"));
        }
        callable &= parameter.allow_unknown || converted.is_wholly_known();
        arguments.push(converted.unmarked_deep());
    }
    Ok(callable.then_some(arguments))
}

fn diagnose_invalid_argument(
    function: &FunctionSchema,
    call: &ProviderCall,
    position: usize,
    reason: &str,
) -> Diagnostics {
    let Some(parameter) = function.get_parameter(position) else {
        return diagnose_call_failure(call, reason);
    };
    let detail =
        format!("Invalid value for {:?} parameter: {}.", &*parameter.name, reason.trim_end_matches('.'));
    vec![
        Diagnostic::error("Invalid function argument", detail)
            .at(call.arg_spans.get(position).unwrap_or(&call.span)),
    ]
}

fn diagnose_call_failure(call: &ProviderCall, reason: &str) -> Diagnostics {
    let detail =
        format!("Call to function {} failed: {}.", format_function_name(call), reason.trim_end_matches('.'));
    vec![Diagnostic::error("Error in function call", detail).at(&call.span)]
}

fn format_function_name(call: &ProviderCall) -> String {
    format!("\"provider::{}::{}\"", call.provider, call.function)
}
