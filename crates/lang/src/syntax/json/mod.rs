//! The JSON syntax. A file is parsed to an expression, and its objects are converted to bodies on demand,
//! since only the caller's spec determines which properties are blocks.

mod parser;
mod string;

use std::borrow::Cow;
use std::collections::HashMap;

pub(super) use string::parse_as_expression as string_as_expression;

use super::body::Form;
use super::spec::{ExpectedItems, Selection};
use super::{Input, Parsed};
use crate::{Attribute, Block, Body, Diagnostic, Diagnostics, Expr, ExprKind, ObjectItem, Span, Str, Value};

pub(super) fn parse_body(input: &Input<'_>) -> Parsed<Body> {
    let root = parser::parse_json(input)?;
    if root.as_map().is_none() && root.as_list().is_none() {
        let detail = "The file must hold an object, or an array of objects.";
        return Err(Box::new(Diagnostic::error("Root value must be object", detail).at(&root.span)));
    }
    build_body(&root, input.to_span(0..0))
}

fn build_body(value: &Expr, span: Span) -> Parsed<Body> {
    let mut properties = collect_properties(value, "arguments and blocks")?;
    properties.retain(|property| &*property.name != "//");
    Ok(Body::new(Form::Json(properties), span))
}

/// The properties of an object, or of each object in an array. Null has none.
pub(super) fn collect_properties(value: &Expr, description: &str) -> Parsed<Vec<Attribute>> {
    let mut properties = Vec::new();
    if !is_null(value) {
        for object in as_element_slice(value) {
            let items = object.as_map().ok_or_else(|| build_non_object_error(object, description))?;
            properties.extend(items.iter().filter_map(to_property));
        }
    }
    Ok(properties)
}

fn as_element_slice(value: &Expr) -> &[Expr] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

fn is_null(value: &Expr) -> bool {
    value.as_constant().is_some_and(Value::is_null)
}

fn build_non_object_error(value: &Expr, description: &str) -> Box<Diagnostic> {
    let detail = format!("An object, or an array of objects, is required here to give {description}.");
    Box::new(Diagnostic::error("Incorrect JSON value type", detail).at(&value.span))
}

pub(super) fn to_property(item: &ObjectItem) -> Option<Attribute> {
    let ExprKind::JsonString(key) = &item.key.kind else { return None };
    let (name_span, expr) = (item.key.span.clone(), item.value.clone());
    Some(Attribute {
        name: key.text.as_str()?.into(),
        span: name_span.extend_to(&expr.span),
        name_span,
        expr,
    })
}

pub(super) fn is_expected(property: &Attribute, expected: &dyn ExpectedItems) -> bool {
    expected.has_attribute(&property.name) || expected.get_block_labels(&property.name).is_some()
}

pub(super) fn select_items<'a>(
    properties: &'a [Attribute],
    expected: &dyn ExpectedItems,
    diagnostics: &mut Diagnostics,
) -> Selection<'a> {
    let mut selection = Selection::default();
    let mut seen: HashMap<&str, &Span> = HashMap::new();
    for property in properties {
        if !expected.has_attribute(&property.name) {
            let Some(names) = expected.get_block_labels(&property.name) else { continue };
            let mut reader =
                BlockReader { kind: &property.name, labels: Vec::new(), blocks: &mut selection.blocks };
            diagnostics.extend(reader.read_blocks(property, names).err().map(|error| *error));
        } else if let Some(earlier) = seen.insert(&property.name, &property.name_span) {
            let detail = format!("The argument {:?} may be set only once.", &*property.name);
            let error = Diagnostic::error("Duplicate argument", detail).at(&property.name_span);
            diagnostics.push(error.with_label(earlier, "also set here"));
        } else {
            selection.attributes.push(property);
        }
    }
    selection
}

/// Reads the blocks of one type: a level of objects for each label, and then the bodies.
struct BlockReader<'r, 'a> {
    kind: &'r Str,
    labels: Vec<(Str, Span)>,
    blocks: &'r mut Vec<Cow<'a, Block>>,
}

impl BlockReader<'_, '_> {
    fn read_blocks(&mut self, property: &Attribute, label_names: &[&str]) -> Parsed<()> {
        let Some((name, remaining_names)) = label_names.split_first() else {
            return self.read_bodies(property);
        };
        let labelled = collect_properties(&property.expr, &format!("each {} block's {name}", self.kind))?;
        if labelled.is_empty() {
            let detail = format!(
                "At least one property is required here, whose name is a {} block's {name}.",
                self.kind
            );
            return Err(Box::new(Diagnostic::error("Missing block label", detail).at(&property.expr.span)));
        }
        for inner in &labelled {
            self.labels.push((inner.name.clone(), inner.name_span.clone()));
            self.read_blocks(inner, remaining_names)?;
            self.labels.pop();
        }
        Ok(())
    }

    fn read_bodies(&mut self, property: &Attribute) -> Parsed<()> {
        if is_null(&property.expr) {
            return Ok(());
        }
        let values = as_element_slice(&property.expr);
        for value in values {
            // Blocks in one array are distinguished by the spans of their opening braces.
            let start = value.span.range().start;
            let span = if values.len() == 1 {
                property.name_span.clone()
            } else {
                Span::new(value.span.file(), start..start + 1)
            };
            let (labels, label_spans) = self.labels.iter().cloned().unzip();
            let body = build_body(value, span.clone())?;
            self.blocks.push(Cow::Owned(Block { kind: self.kind.clone(), labels, label_spans, body, span }));
        }
        Ok(())
    }
}
