//! Evaluates a body to the object that a provider's schema describes.

mod blocks;
mod dynamic;

use std::collections::BTreeMap;

use crate::schema::{self, FlagSearch, NestedBlock, Nesting};
use crate::syntax::spec::ExpectedItems;
use crate::{
    Attribute, Block, Body, Diagnostic, Diagnostics, Expr, Marks, Scope, Span, Str, Value, convert_value,
    eval_expr,
};

/// Decodes `body` to an object with every attribute and block type of `schema`, reporting all its errors at once.
pub fn decode_body(body: &Body, schema: &schema::Block, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    let mut decoder =
        Decoder { attributes_as_blocks: schema.derived().is_legacy_compatible, ..Decoder::default() };
    let value = decoder.decode_block_body(body, schema, Some(scope));
    if decoder.errors.is_empty() && !decoder.evaluation_failed { Ok(value) } else { Err(decoder.errors) }
}

/// `None` inside a `dynamic` block whose `for_each` is unknown. Only the structure is checked there, since a
/// failing expression may belong to a block that is never generated.
type MaybeScope<'s> = Option<&'s dyn Scope>;

/// Continues after an error with an unknown value, so that one pass reports every error.
#[derive(Default)]
struct Decoder {
    /// The marks of the enclosing `for_each` values, which propagate to every generated argument.
    marks: Marks,
    errors: Diagnostics,
    /// A scope may fail without a diagnostic, when the cause has already been reported.
    evaluation_failed: bool,
    attributes_as_blocks: bool,
}

/// The names that one block of a schema allows.
struct SchemaNames<'a> {
    schema: &'a schema::Block,
    attributes_as_blocks: bool,
}

impl<'a> SchemaNames<'a> {
    fn find_block_type(&self, kind: &str) -> Option<(&'a Str, &'a NestedBlock)> {
        let as_block = || {
            self.schema
                .derived()
                .attributes_as_blocks
                .get_key_value(kind)
                .filter(|_| self.attributes_as_blocks)
        };
        self.schema.blocks.get_key_value(kind).or_else(as_block)
    }
}

impl ExpectedItems for SchemaNames<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.schema.attributes.contains_key(name)
    }

    fn get_block_labels(&self, kind: &str) -> Option<&[&str]> {
        match self.find_block_type(kind) {
            _ if kind == "dynamic" => Some(&["type"]),
            Some((_, nested)) if nested.nesting == Nesting::Map => Some(&["key"]),
            block_type => block_type.map(|_| &[][..]),
        }
    }

    fn list_names(&self) -> Vec<&str> {
        self.schema.attributes.keys().chain(self.schema.blocks.keys()).map(Str::as_str).collect()
    }
}

impl Decoder {
    fn report_error(&mut self, span: &Span, summary: impl Into<String>, detail: impl Into<String>) {
        self.errors.push(Diagnostic::error(summary, detail).at(span));
    }

    /// Evaluates `expr`. Returns `None` on an error or without a `scope`.
    fn eval_in_scope(&mut self, expr: &Expr, scope: MaybeScope<'_>) -> Option<Value> {
        match eval_expr(expr, scope?) {
            Ok(value) => return Some(value),
            Err(errors) => self.errors.extend(errors),
        }
        self.evaluation_failed = true;
        None
    }

    fn decode_block_body(&mut self, body: &Body, schema: &schema::Block, scope: MaybeScope<'_>) -> Value {
        let body_schema = SchemaNames { schema, attributes_as_blocks: self.attributes_as_blocks };
        let selection = body.select_items_strictly(&body_schema, &mut self.errors);
        let mut members: BTreeMap<&Str, Value> = BTreeMap::new();
        for attribute in &selection.attributes {
            members.insert(&attribute.name, self.decode_attribute(attribute, schema, scope));
        }
        for (name, (nested, blocks)) in
            self.group_by_type(selection.blocks.iter().map(|block| &**block), &body_schema)
        {
            let Some(value) = self.decode_blocks(name, nested, &blocks, scope) else { continue };
            if let (Some(attribute), Some(first)) = (schema.attributes.get(name), blocks.first()) {
                self.check_settable(name, attribute, &value, &first.span);
            }
            if let (Some(_), Some(first)) = (members.insert(name, value), blocks.first()) {
                let detail = format!("Write {name:?} either as an argument or as blocks, not both.");
                self.report_error(&first.span, "Unsupported block type", detail);
            }
        }
        for name in schema.derived().required.iter().filter(|name| !members.contains_key(name)) {
            match schema.blocks.get(name) {
                Some(nested) => self.report_too_few_blocks(name, nested, body.span()),
                None => self.errors.push(body.build_missing_argument_error(name)),
            }
        }
        build_complete_object(schema, members)
    }

    fn group_by_type<'s, 'b>(
        &mut self,
        blocks: impl Iterator<Item = &'b Block>,
        body_schema: &SchemaNames<'s>,
    ) -> BTreeMap<&'s Str, (&'s NestedBlock, Vec<&'b Block>)> {
        let mut groups = BTreeMap::new();
        for block in blocks {
            match body_schema.find_block_type(block.get_generated_kind()) {
                Some((name, nested)) => groups.entry(name).or_insert((nested, Vec::new())).1.push(block),
                None => self.errors.push(block.build_unexpected_error(body_schema)),
            }
        }
        groups
    }

    fn decode_attribute(
        &mut self,
        attribute: &Attribute,
        block: &schema::Block,
        scope: MaybeScope<'_>,
    ) -> Value {
        let Attribute { name, expr, .. } = attribute;
        let Some(schema) = block.attributes.get(name) else {
            return Value::unknown(crate::Type::Dynamic);
        };
        let expected_type = block.derived().input_types.get(name).unwrap_or(&schema.ty);
        match self.eval_in_scope(expr, scope).map(|value| convert_value(&value, expected_type)) {
            Some(Ok(value)) => {
                self.check_settable(name, schema, &value, &attribute.span);
                return value.with_marks(self.marks);
            }
            Some(Err(error)) => {
                let detail = format!("Inappropriate value for attribute {name:?}: {error}.");
                self.report_error(&expr.span, "Incorrect attribute value type", detail);
            }
            None => {}
        }
        Value::unknown(schema.ty.clone())
    }

    fn check_settable(&mut self, name: &Str, schema: &schema::Attribute, value: &Value, span: &Span) {
        let mut search = FlagSearch::new(
            |attribute| attribute.computed && !attribute.optional && !attribute.required,
            |_| &[],
        );
        search.visit_attribute(name, schema, value);
        // Only the last name is reported, since the preceding keys may be sensitive.
        let set = search.matches.iter().find(|(_, value)| !value.is_null());
        if let Some(name) = set.and_then(|(path, _)| path.0.last()?.name()) {
            let detail = format!("The provider decides the value of {name:?}, so it cannot be set here.");
            self.report_error(span, "Value for unconfigurable attribute", detail);
        }
    }
}

/// Builds the object of `members`, with the empty value for each omitted member of `schema`.
fn build_complete_object(schema: &schema::Block, members: BTreeMap<&Str, Value>) -> Value {
    let empty = &schema.derived().empty;
    if members.is_empty() {
        return empty.clone();
    }
    let mut entries = empty.entries().unwrap_or_default().to_vec();
    for (name, value) in members {
        if let Ok(index) = entries.binary_search_by(|(candidate, _)| candidate.cmp(name)) {
            entries[index].1 = value;
        }
    }
    Value::from_sorted_object(entries)
}
