//! Partial configuration: the arguments that an initialization adds to the `backend` block.

use std::path::Path;

use config::module::{Backend, BackendArgument, BackendBlock};
use lang::{Diagnostics, SourceFile, Value};

use super::ArgumentType;
use super::argument::find_argument;
use super::settings::find_kind;

/// Sets the arguments of `block` from each of `overrides`: either `NAME=VALUE`, or the path of a file in `dir`.
pub fn apply_overrides(
    block: &mut BackendBlock,
    overrides: &[String],
    dir: &Path,
) -> Result<(), Diagnostics> {
    for text in overrides.iter().filter(|text| !text.is_empty()) {
        if let Some((name, text)) = text.split_once('=') {
            let value = parse_value(&block.kind, name.trim(), text)?;
            block.arguments.insert(name.trim().into(), BackendArgument { value, span: None });
        } else {
            let file =
                SourceFile::secret(text.as_str(), config::read_text(dir, text).map_err(|error| vec![error])?);
            let backend = Backend {
                kind: block.kind.clone(),
                span: block.span.clone(),
                body: lang::parse_source(&file)?,
            };
            block.arguments.extend(backend.evaluate_arguments(&mut lang::eval_constant)?.arguments);
        }
    }
    Ok(())
}

/// `text` is an expression if the argument is a collection, and otherwise the value itself.
fn parse_value(kind: &str, name: &str, text: &str) -> Result<Value, Diagnostics> {
    let argument = find_argument(find_kind(kind).map_err(|error| vec![*error])?.arguments, name);
    match argument.map(|argument| argument.ty) {
        Some(ArgumentType::StringList | ArgumentType::StringMap | ArgumentType::Object(_)) => {
            let file = SourceFile::secret(format!("<value for the backend argument {name}>"), text);
            lang::eval_constant(&lang::parse_expression_source(&file)?)
        }
        _ => Ok(Value::string(text)),
    }
}
