//! `encode_expr`, `encode_tfvars` and `decode_tfvars`.

use lang::{Diagnostics, Str, Type, Value, encode_expr};
use providers::{FunctionError, FunctionRequest, FunctionSchema, Parameter, ProviderSchema};

pub(super) fn declare_functions(schema: ProviderSchema) -> ProviderSchema {
    let signature = |name: &str, ty, returns| FunctionSchema {
        parameters: vec![Parameter { name: name.into(), ty, allow_null: false, allow_unknown: false }],
        variadic: None,
        returns,
    };
    schema
        .with_function("decode_tfvars", signature("src", Type::String, Type::Dynamic))
        .with_function("encode_expr", signature("value", Type::Dynamic, Type::String))
        .with_function("encode_tfvars", signature("value", Type::Dynamic, Type::String))
}

pub(super) fn call_function(request: &FunctionRequest) -> Result<Value, FunctionError> {
    let result = match (&*request.name, request.arguments.as_slice()) {
        ("decode_tfvars", [text]) => decode_tfvars(text.as_str().unwrap_or_default()),
        ("encode_expr", [value]) => Ok(Value::string(encode_expr(&value.unmarked_deep()))),
        ("encode_tfvars", [value]) => encode_tfvars(&value.unmarked_deep()).map(Value::string),
        (name, _) => {
            return Err(FunctionError { message: format!("there is no function {name}"), argument: None });
        }
    };
    result.map_err(|message| FunctionError { message, argument: Some(0) })
}

fn encode_tfvars(value: &Value) -> Result<String, String> {
    let entries = value.entries().ok_or("an object is required, whose attributes become the variables")?;
    if let Some((name, _)) = entries.iter().find(|(name, _)| !lang::is_identifier(name)) {
        return Err(format!("{name:?} is not a valid variable name"));
    }
    let encoded: Vec<(&Str, String)> =
        entries.iter().map(|(name, value)| (name, encode_expr(value))).collect();
    let mut text = String::new();
    // The equals signs of adjacent single-line values are aligned.
    for group in encoded.chunk_by(|(_, a), (_, b)| !a.contains('\n') && !b.contains('\n')) {
        let width = group.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, value) in group {
            text += &format!("{name}{} = {value}\n", " ".repeat(width - name.chars().count()));
        }
    }
    Ok(text)
}

fn decode_tfvars(text: &str) -> Result<Value, String> {
    let body = lang::parse_file("argument.tfvars", text).map_err(format_errors)?;
    let mut errors = Diagnostics::new();
    let attributes = body.extract_attributes(&mut errors);
    if lang::has_errors(&errors) {
        return Err(format_errors(errors));
    }
    let variables =
        attributes.into_iter().map(|attribute| Ok((attribute.name, lang::eval_constant(&attribute.expr)?)));
    Ok(Value::object(variables.collect::<Result<Vec<_>, _>>().map_err(format_errors)?))
}

/// Formats `errors` without their details, which may quote secrets from the file.
fn format_errors(errors: Diagnostics) -> String {
    let reasons = errors.iter().map(|error| match &error.span {
        Some(span) => format!("{} on line {}", error.summary, span.start().line),
        None => error.summary.clone(),
    });
    format!("this is not a valid .tfvars file: {}", reasons.collect::<Vec<_>>().join("; "))
}
