//! Values for root variables: `.tfvars` files, `--var` and `TF_VAR_*`. Diagnostics never quote them.

use std::collections::BTreeMap;
use std::path::Path;

use lang::{Diagnostic, Diagnostics, Expr, SourceFile, Span, Str, Type, Value};

use crate::{Reader, list_files, read_text};

/// One `name = value` of a file; `span` is the value.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub value: Value,
    pub span: Span,
    pub expr: Expr,
}

/// Reads the file `name`, which is relative to `root` or absolute.
pub fn read_file(root: &Path, name: &str) -> Result<BTreeMap<Str, Assignment>, Diagnostics> {
    parse_file(name, &read_text(root, name).map_err(|error| vec![error])?)
}

/// Reads the text of a variable file: as JSON if `name` ends in `.json`.
pub fn parse_file(name: &str, text: &str) -> Result<BTreeMap<Str, Assignment>, Diagnostics> {
    let body = lang::parse_source(&SourceFile::secret(name, text))?;
    let mut reader = Reader::default();
    let mut assignments = BTreeMap::new();
    for attribute in body.extract_attributes(&mut reader.diagnostics) {
        if let Some(value) = reader.evaluate_constant(&attribute.expr) {
            let span = attribute.expr.span.clone();
            assignments.insert(attribute.name, Assignment { value, span, expr: attribute.expr });
        }
    }
    reader.into_result(assignments)
}

/// Lists the variable files in `root` that are loaded automatically, in increasing order of precedence.
pub fn list_automatic_files(root: &Path) -> Result<Vec<String>, Diagnostics> {
    let is_default = |name: &str| matches!(name, "terraform.tfvars" | "terraform.tfvars.json");
    let is_automatic = |name: &str| {
        is_default(name) || name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json")
    };
    let mut names = list_files(root, is_automatic).map_err(|error| {
        vec![Diagnostic::error(
            "Unreadable directory",
            format!("{} could not be listed: {error}.", root.display()),
        )]
    })?;
    names.sort_by_key(|name| !is_default(name));
    Ok(names)
}

/// Reads the text given for the variable `name` on the command line or in the environment.
///
/// It is a plain string if the variable has a primitive type or none (`typed` is false), and an
/// expression otherwise.
pub fn parse_argument(name: &str, text: &str, ty: &Type, typed: bool) -> Result<Value, Diagnostics> {
    if !typed || matches!(ty, Type::String | Type::Number | Type::Bool) {
        return Ok(Value::string(text));
    }
    let expr = lang::parse_expression_source(&SourceFile::secret(format!("<value for var.{name}>"), text))?;
    let mut reader = Reader::default();
    reader.evaluate_constant(&expr).ok_or(reader.diagnostics)
}
