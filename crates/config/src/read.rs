//! Decodes the constant and static parts of a body, and collects diagnostics.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Display;
use std::sync::Arc;

use lang::{
    Block, Body, BodySpec, Content, Diagnostic, Diagnostics, Expr, ExprKind, ObjectItem, Reference, Span,
    Str, Type, Value,
};

use crate::File;

/// Collects diagnostics. A method that returns `None` for a required value has reported an error.
#[derive(Debug, Default)]
pub struct Reader {
    pub diagnostics: Diagnostics,
    /// The dialect of the module that is being decoded.
    pub dialect: lang::Dialect,
    /// The files that other readers have parsed.
    pub parsed_files: Option<Arc<ParsedFiles>>,
}

/// The result of parsing each file, by its name and text.
#[derive(Default)]
pub struct ParsedFiles(crate::parallel::Memo<(lang::Str, String), Result<Body, Diagnostics>>);

impl std::fmt::Debug for ParsedFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ParsedFiles").finish_non_exhaustive()
    }
}

/// A declaration whose name must be unique.
pub(crate) trait Declared {
    fn span(&self) -> &Span;
}

impl<T: Declared> Declared for Arc<T> {
    fn span(&self) -> &Span {
        T::span(self)
    }
}

/// Implements [`Declared`] for types with a `span` field.
macro_rules! declared {
    ($($ty:ty),+) => {
        $(impl $crate::read::Declared for $ty {
            fn span(&self) -> &lang::Span {
                &self.span
            }
        })+
    };
}
pub(crate) use declared;

declared!(Block);

impl Reader {
    /// Reports an error at `span`.
    pub fn report_error(&mut self, span: &Span, summary: impl Into<String>, detail: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(summary, detail).at(span));
    }

    /// Reports an error at `span`, and returns `None`.
    pub fn fail_with_error<T>(
        &mut self,
        span: &Span,
        summary: impl Into<String>,
        detail: impl Into<String>,
    ) -> Option<T> {
        self.report_error(span, summary, detail);
        None
    }

    pub(crate) fn report_warning(
        &mut self,
        span: &Span,
        summary: impl Into<String>,
        detail: impl Into<String>,
    ) {
        self.diagnostics.push(Diagnostic::warning(summary, detail).at(span));
    }

    /// Returns the value of `result`, or records its diagnostics.
    pub fn record_errors<T>(&mut self, result: Result<T, Diagnostics>) -> Option<T> {
        result.map_err(|diagnostics| self.diagnostics.extend(diagnostics)).ok()
    }

    /// Returns `value`, or the diagnostics if any is an error.
    pub fn into_result<T>(self, value: T) -> Result<T, Diagnostics> {
        if lang::has_errors(&self.diagnostics) { Err(self.diagnostics) } else { Ok(value) }
    }

    /// Parses `file`, and decodes its top level with `spec`.
    pub(crate) fn parse_file(&mut self, file: &File, spec: &BodySpec<'_>) -> Content {
        self.diagnostics.extend(lang::check_line_endings(file));
        let parse = || lang::parse_source(file);
        let parsed = match &self.parsed_files {
            Some(files) => files.0.get_or_compute((file.name.clone(), file.text.clone()), parse),
            None => parse(),
        };
        self.record_errors(parsed).map(|body| self.decode_body(&body, spec)).unwrap_or_default()
    }

    /// Decodes `body` with `spec`. Any other argument or block is an error.
    pub fn decode_body(&mut self, body: &Body, spec: &BodySpec<'_>) -> Content {
        body.extract_content(spec, &mut self.diagnostics)
    }

    /// Decodes the parts of `body` that `spec` lists, and returns the remaining body too.
    pub fn decode_partial_body(&mut self, body: &Body, spec: &BodySpec<'_>) -> (Content, Body) {
        body.extract_partial_content(spec, &mut self.diagnostics)
    }

    /// Evaluates `expr`, which may use no variables or functions.
    pub fn evaluate_constant(&mut self, expr: &Expr) -> Option<Value> {
        self.record_errors(lang::eval_constant(expr))
    }

    /// Evaluates `expr` as a non-null constant of type `ty`.
    fn evaluate_typed_constant(&mut self, expr: &Expr, ty: &Type) -> Option<Value> {
        match lang::convert_value(&self.evaluate_constant(expr)?, ty) {
            Ok(value) if !value.is_null() => Some(value),
            _ => self.fail_with_error(&expr.span, "Unsuitable value type", format!("This must be a {ty}.")),
        }
    }

    /// Evaluates `expr` as a constant string.
    pub fn decode_string(&mut self, expr: &Expr) -> Option<Str> {
        self.evaluate_typed_constant(expr, &Type::String)?.as_str().map(Str::from)
    }

    /// Evaluates the argument `name` as a constant string, if it is set.
    pub fn decode_string_argument(&mut self, content: &Content, name: &str) -> Option<Str> {
        self.decode_string(content.expr(name)?)
    }

    /// Evaluates the argument `name` as a list of constant strings, if it is set.
    pub fn decode_string_list_argument(&mut self, content: &Content, name: &str) -> Option<Vec<Str>> {
        let items = self.decode_list(content.expr(name)?);
        Some(items.iter().filter_map(|item| self.decode_string(item)).collect())
    }

    /// Evaluates the argument `name` as a constant bool. Returns `default` if it is unset or invalid.
    pub fn decode_bool_argument(&mut self, content: &Content, name: &str, default: bool) -> bool {
        content
            .expr(name)
            .and_then(|expr| self.evaluate_typed_constant(expr, &Type::Bool)?.as_bool())
            .unwrap_or(default)
    }

    /// Returns the elements of `expr`, which must be a list literal.
    pub(crate) fn decode_list<'a>(&mut self, expr: &'a Expr) -> &'a [Expr] {
        let detail = "A list must be written out here, in square brackets.";
        expr.as_list()
            .or_else(|| self.fail_with_error(&expr.span, "Invalid expression", detail))
            .unwrap_or_default()
    }

    /// Decodes each element of the optional list argument `name` with `read`.
    pub(crate) fn decode_list_argument<T>(
        &mut self,
        content: &Content,
        name: &str,
        mut read: impl FnMut(&mut Self, &Expr) -> Option<T>,
    ) -> Vec<T> {
        let items = content.expr(name).map(|expr| self.decode_list(expr)).unwrap_or_default();
        items.iter().filter_map(|item| read(self, item)).collect()
    }

    /// Returns the items of `expr`, which must be a map literal.
    pub fn decode_map<'a>(&mut self, expr: &'a Expr) -> &'a [ObjectItem] {
        let detail = "A map must be written out here, in braces.";
        expr.as_map()
            .or_else(|| self.fail_with_error(&expr.span, "Invalid expression", detail))
            .unwrap_or_default()
    }

    /// Returns the attributes of the object literal `expr`. A name not in `allowed` is an error.
    pub(crate) fn decode_fields<'a>(&mut self, expr: &'a Expr, allowed: &[&str]) -> BTreeMap<Str, &'a Expr> {
        let mut fields = BTreeMap::new();
        for item in self.decode_map(expr) {
            let Some(name) = self.decode_string(&item.key) else { continue };
            if allowed.contains(&&*name) {
                fields.insert(name, &item.value);
            } else {
                let detail = format!("Only these attributes may be set here: {}.", allowed.join(", "));
                self.report_error(&item.key.span, "Unsupported attribute", detail);
            }
        }
        fields
    }

    /// Decodes a static reference. The quoted form of Terraform 0.11 produces a warning.
    pub(crate) fn decode_reference(&mut self, expr: &Expr) -> Option<Reference> {
        if let Some(reference) = expr.as_reference() {
            return Some(reference);
        }
        let Some(reference) = parse_quoted_reference(expr) else {
            let detail = "A name is required here, with attributes and constant indexes only.";
            return self.fail_with_error(&expr.span, "Invalid expression", detail);
        };
        self.report_warning(
            &expr.span,
            "Quoted references are deprecated",
            "Remove the quotes around this name.",
        );
        Some(reference)
    }

    /// Returns the entry of `choices` for the keyword in `expr`.
    pub(crate) fn decode_keyword<T: Copy>(&mut self, expr: &Expr, choices: &[(&str, T)]) -> Option<T> {
        let word = self.decode_reference(expr)?.to_string();
        self.match_choice(&word, &expr.span, choices)
    }

    /// Returns the entry of `choices` for `word`.
    pub(crate) fn match_choice<T: Copy>(
        &mut self,
        word: &str,
        span: &Span,
        choices: &[(&str, T)],
    ) -> Option<T> {
        choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.fail_with_error(
                span,
                format!("Invalid value {word:?}"),
                format!("The choices are: {}.", names.join(", ")),
            )
        })
    }

    /// Returns `name` if it is a valid identifier.
    pub(crate) fn validate_identifier(&mut self, name: &Str, span: &Span, description: &str) -> Option<Str> {
        if lang::is_identifier(name) {
            return Some(name.clone());
        }
        let detail = "A name starts with a letter or underscore, and holds only letters, digits, underscores \
                      and dashes.";
        self.fail_with_error(span, format!("Invalid {description} name"), detail)
    }

    /// Returns the label at `index` if it is a valid identifier.
    pub(crate) fn decode_label(&mut self, block: &Block, index: usize) -> Option<Str> {
        self.validate_identifier(block.labels.get(index)?, block.label_spans.get(index)?, &block.kind)
    }

    /// Returns the block of type `kind`. A second one is an error.
    pub fn find_single_block<'a>(&mut self, content: &'a Content, kind: &'a str) -> Option<&'a Block> {
        self.take_first_block(content.iter_blocks(kind), kind)
    }

    /// Returns the first of `blocks`, and reports the others as duplicates.
    pub(crate) fn take_first_block<'a>(
        &mut self,
        blocks: impl IntoIterator<Item = &'a Block>,
        description: &str,
    ) -> Option<&'a Block> {
        let mut blocks = blocks.into_iter();
        let first = blocks.next()?;
        for extra in blocks {
            self.report_duplicate(&extra.span, &first.span, format_args!("{description} block"));
        }
        Some(first)
    }

    /// Inserts `value` into `map`, or reports a duplicate if `key` exists.
    pub(crate) fn add_declaration<K: Ord, V: Declared>(
        &mut self,
        map: &mut BTreeMap<K, V>,
        key: K,
        value: V,
        description: &str,
    ) {
        match map.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(value)),
            Entry::Occupied(first) => self.report_duplicate(value.span(), first.get().span(), description),
        }
    }

    pub(crate) fn report_duplicate(&mut self, span: &Span, first: &Span, description: impl Display) {
        let error = Diagnostic::error(
            format!("Duplicate {description}"),
            format!("It is already declared at {first}."),
        );
        self.diagnostics.push(error.at(span).with_label(first, "first declared here"));
    }
}

fn parse_quoted_reference(expr: &Expr) -> Option<Reference> {
    let ExprKind::Literal(value) = &expr.kind else { return None };
    let reference = lang::parse_expression(expr.span.file_name(), value.as_str()?).ok()?.as_reference()?;
    Some(Reference { span: expr.span.clone(), ..reference })
}
