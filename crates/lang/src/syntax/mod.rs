//! Parsing the native and JSON syntaxes into one tree.

mod body;
mod expr;
mod format;
mod incremental;
mod input;
mod json;
mod lexer;
mod line_endings;
mod native;
mod readers;
mod recovery;
mod reference;
mod search;
pub(crate) mod spec;
mod token;

use std::sync::Arc;

pub use body::{Attribute, Block, Body, Content};
pub use expr::{
    Access, AccessKind, AccessStep, Binary, BinaryOp, Conditional, Expr, ExprKind, For, FunctionCall, Items,
    JsonString, ObjectItem, UnaryOp, Variable,
};
pub use format::{format_source, format_whitespace};
pub use incremental::ParseCache;
pub use line_endings::check_line_endings;
pub use recovery::{FileStructure, Item, ItemKind, MAX_RECOVERED_BYTES, MAX_SYNTAX_ERRORS};
pub use reference::{ProviderFunction, Reference};
pub use spec::BodySpec;
pub use token::{Delimiter, Token, TokenKind, is_identifier};

use crate::{Diagnostic, Diagnostics, SourceFile, Span};
use input::Input;

/// The maximum size of a source file.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// The maximum nesting depth of blocks, brackets, templates and conditionals, as fixed by `hcl::edit`.
pub const MAX_NESTING: usize = 64;

/// The maximum number of chained binary operators, as fixed by `hcl::edit`.
pub const MAX_OPERATOR_CHAIN: usize = 128;

/// The maximum nesting depth of arrays and objects in a JSON file.
pub const MAX_JSON_NESTING: usize = 128;

/// The maximum depth of an expression tree. Each operator of a chain is one level.
pub const MAX_EXPRESSION_DEPTH: usize = 256;

/// A parsed `T`, or the first syntax error.
type Parsed<T> = Result<T, Box<Diagnostic>>;

/// Parses a file: as JSON if `name` ends in `.json`, otherwise in the native syntax.
pub fn parse_file(name: &str, text: &str) -> Result<Body, Diagnostics> {
    parse_source(&SourceFile::new(name, text))
}

/// Like [`parse_file`], for a file that may be [secret](SourceFile::secret).
pub fn parse_source(file: &Arc<SourceFile>) -> Result<Body, Diagnostics> {
    if is_json(file) {
        return run_parser(file, json::parse_body);
    }
    let log = file.get_log();
    let cache = log.as_ref().map(|log| &log.parse_cache);
    let edit = cache.and_then(|cache| cache.find_edit(file));
    let parsed = run_parser(file, |input| match &edit {
        Some(edit) => edit.parse_body(),
        None => native::parse_body(input),
    });
    if let (Some(cache), Ok(body)) = (cache, &parsed) {
        cache.store_body(body);
    }
    let first_error = match parsed {
        Err(errors) if errors.iter().any(|error| error.summary == input::NESTING_SUMMARY) => {
            return Err(errors);
        }
        Err(errors) if file.text.len() <= MAX_RECOVERED_BYTES => errors,
        result => return result,
    };
    let (body, errors) = recovery::recover_file(file, edit.as_ref());
    match log {
        Some(log) if log.tolerates_syntax_errors => Ok(body),
        // The message for a single error is more exact when the parser has seen the whole file.
        _ if errors.len() <= 1 => Err(first_error),
        _ => Err(errors.into_iter().map(|error| hide_deployment_source(file, error)).collect()),
    }
}

/// Parses one expression in the native syntax. Line breaks do not end it.
pub fn parse_expression(name: &str, text: &str) -> Result<Expr, Diagnostics> {
    parse_expression_source(&SourceFile::new(name, text))
}

/// Like [`parse_expression`], for text that may be [secret](SourceFile::secret).
pub fn parse_expression_source(file: &Arc<SourceFile>) -> Result<Expr, Diagnostics> {
    run_parser(file, native::parse_expression)
}

/// Whether `text` ends inside a bracket, interpolation or heredoc, so that further lines may complete it.
pub fn is_incomplete_expression(text: &str) -> bool {
    let file = SourceFile::new("", text);
    lexer::Lexer::new(&Input::from_file(&file), false).ends_inside_delimiter()
}

/// Parses an unquoted template, such as a template file.
pub fn parse_template(name: &str, text: &str) -> Result<Expr, Diagnostics> {
    parse_template_source(&SourceFile::new(name, text))
}

/// Like [`parse_template`], for text that may be [secret](SourceFile::secret).
pub fn parse_template_source(file: &Arc<SourceFile>) -> Result<Expr, Diagnostics> {
    run_parser(file, |input| native::parse_template(input, 0))
}

fn run_parser<T>(
    file: &Arc<SourceFile>,
    parser: impl FnOnce(&Input<'_>) -> Parsed<T>,
) -> Result<T, Diagnostics> {
    if file.text.len() > MAX_SOURCE_BYTES {
        let detail = format!("A source file may hold at most {} MiB.", MAX_SOURCE_BYTES >> 20);
        return Err(vec![
            Diagnostic::error("File too large", detail).at(&Span::from_name(file.name.clone())),
        ]);
    }
    parser(&Input::from_file(file)).map_err(|error| vec![hide_deployment_source(file, *error)])
}

/// After a syntax error, the sensitive inputs of a deployment file cannot be identified.
fn hide_deployment_source(file: &SourceFile, mut error: Diagnostic) -> Diagnostic {
    if file.name.ends_with(".tfdeploy.hcl") || file.name.ends_with(".tfdeploy.json") {
        let spans = error.span.iter_mut().chain(error.labels.iter_mut().map(|(span, _)| span));
        spans.for_each(|span| *span = span.to_secret());
    }
    error
}

fn is_json(file: &SourceFile) -> bool {
    file.name.ends_with(".json")
}
