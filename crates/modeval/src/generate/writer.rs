//! Formats values as `resource` and `import` blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::ProviderRef;
use lang::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use lang::{Marks, Str, Type, Value, codec, encode_expr, is_identifier};
use stackaddrs::Resource;

use super::mark_copied_secrets;

/// The value from which a `resource` block is generated.
pub(crate) struct ObjectConfig {
    pub schema: Arc<Block>,
    /// Has its sensitive marks.
    pub value: Value,
    /// `value` is the whole object, since the provider does not generate configurations.
    pub is_state: bool,
    /// The object was not read from state, so no configuration has added marks to those of the schema.
    pub is_new: bool,
}

/// The rules for one top-level member of a block, and all that it contains.
#[derive(Clone, Copy)]
struct Style {
    /// Omits deprecated members, and writes null for an optional empty string.
    is_filtered: bool,
    /// Writes a string that holds a JSON object or array as a call of `jsonencode`.
    decodes_json: bool,
    /// Ignores the mark of a set, and withholds only the secrets in its elements.
    splits_sets: bool,
}

impl Style {
    /// Returns the nested objects `value` with the marks that decide what is withheld.
    fn resolve_marks(self, nesting: Nesting, value: &Value) -> Value {
        match value.elements().filter(|_| self.splits_sets && nesting == Nesting::Set) {
            Some(elements) => Value::tuple(elements.iter().map(mark_copied_secrets).collect()),
            None => value.clone(),
        }
    }
}

impl ObjectConfig {
    /// Formats the block of `addr`. The top-level members in `literal_names` keep their exact values.
    pub fn format_block(
        &self,
        addr: &Resource,
        provider: Option<&ProviderRef>,
        literal_names: &[Str],
    ) -> String {
        let mut out = format!("resource \"{}\" \"{}\" {{\n", addr.type_name, addr.name);
        out.extend(provider.map(|provider| format!("provider = {provider}\n")));
        let get_style = |name: &Str| {
            let is_literal = literal_names.contains(name);
            Style {
                is_filtered: self.is_state && !is_literal,
                decodes_json: !is_literal,
                splits_sets: self.is_new,
            }
        };
        let mut value = mark_copied_secrets(&self.value);
        // The legacy SDK declares `id` as optional, though only the provider sets it.
        if self.is_state && self.schema.attributes.get("id").is_some_and(|id| id.computed) {
            let is_id = |step: &lang::Step| step.name().is_some_and(|name| &**name == "id");
            value = value.map_children(
                |step, child| if is_id(&step) { Value::null(Type::String) } else { child.clone() },
            );
        }
        write_body(&mut out, &self.schema, &value, &get_style);
        format_text(out + "}")
    }
}

/// Formats the `import` block of the object with `identity` into `addr`.
pub(crate) fn format_import_block(addr: &Resource, provider: &ProviderRef, identity: &Value) -> String {
    let mut out = format!("import {{\nto = {addr}\nprovider = {provider}\nidentity = ");
    write_value(&mut out, identity);
    format_text(out + "\n}")
}

/// Indents and aligns `text`. Invalid text is returned unchanged, and fails when it is planned.
fn format_text(text: String) -> String {
    lang::format_source("generated.tf", &text).unwrap_or(text)
}

fn write_body(out: &mut String, block: &Block, object: &Value, get_style: &dyn Fn(&Str) -> Style) {
    write_attributes(out, &block.attributes, object, get_style);
    for (name, nested) in &block.blocks {
        let style = get_style(name);
        if let Some(value) = object.get(name).filter(|_| !(style.is_filtered && nested.block.deprecated)) {
            let value = style.resolve_marks(nested.nesting, value).with_marks(object.marks());
            write_nested_blocks(out, name, nested, &value, style);
        }
    }
}

fn write_nested_blocks(out: &mut String, name: &str, nested: &NestedBlock, value: &Value, style: Style) {
    let mut write_block = |label: Option<&Str>, object: &Value| {
        let label = label.map(|label| format!(" {}", encode_expr(&Value::string(label.clone()))));
        out.extend([name, &label.unwrap_or_default(), " {\n"]);
        write_body(out, &nested.block, &object.marked(value.marks()), &|_| style);
        out.push_str("}\n");
    };
    match nested.nesting {
        _ if value.is_null() || value.eq_unmarked(&nested.to_empty_value()) => {}
        Nesting::Single | Nesting::Group => write_block(None, value),
        Nesting::List | Nesting::Set => value.children().for_each(|(_, object)| write_block(None, object)),
        Nesting::Map => value
            .entries()
            .unwrap_or_default()
            .iter()
            .for_each(|(label, object)| write_block(Some(label), object)),
    }
}

fn write_attributes(
    out: &mut String,
    attributes: &BTreeMap<Str, Attribute>,
    object: &Value,
    get_style: &dyn Fn(&Str) -> Style,
) {
    for (name, attribute) in
        attributes.iter().filter(|(_, attribute)| attribute.required || attribute.optional)
    {
        let (style, Some(value)) = (get_style(name), object.get(name)) else { continue };
        let is_unset = value.is_null()
            || (style.is_filtered
                && attribute.optional
                && (attribute.deprecated || value.as_str() == Some("")));
        if is_unset && (attribute.computed || attribute.deprecated) {
            continue;
        }
        let resolved = attribute.nested.as_ref().map(|nested| style.resolve_marks(nested.nesting, value));
        let value = resolved.as_ref().unwrap_or(value);
        let marks = if attribute.nested.is_some() { value.marks() } else { value.deep_marks() };
        out.extend([name, " = "]);
        match (
            &attribute.nested,
            value.as_str().filter(|_| style.decodes_json).and_then(decode_json_document),
        ) {
            _ if attribute.sensitive || (marks | object.marks()).intersects(Marks::ALL) => {
                out.push_str("null # sensitive")
            }
            _ if is_unset => out.push_str("null"),
            (Some(nested), _) => write_nested_attribute(out, nested, value, style),
            (None, Some(document)) => {
                out.push_str("jsonencode(");
                write_value(out, &document);
                out.push(')');
            }
            (None, None) => write_value(out, value),
        }
        out.push('\n');
    }
}

fn decode_json_document(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| codec::json::decode_untyped(text).ok())?
}

fn write_nested_attribute(out: &mut String, nested: &NestedType, value: &Value, style: Style) {
    let write_object = |out: &mut String, object: &Value| {
        if object.is_null() {
            return out.push_str("null");
        }
        out.push_str("{\n");
        write_attributes(out, &nested.attributes, object, &|_| style);
        out.push('}');
    };
    if nested.nesting.is_single() {
        write_object(out, value)
    } else {
        write_collection(out, value, &write_object)
    }
}

fn write_value(out: &mut String, value: &Value) {
    match value.length() {
        Some(_) => write_collection(out, value, &write_value),
        None => out.push_str(&encode_expr(value)),
    }
}

fn write_collection(out: &mut String, collection: &Value, write_element: &dyn Fn(&mut String, &Value)) {
    let Some(entries) = collection.entries() else {
        out.push('[');
        for (index, element) in collection.elements().unwrap_or_default().iter().enumerate() {
            out.push_str(if index == 0 { "" } else { ", " });
            write_element(out, element);
        }
        return out.push(']');
    };
    out.push_str(if entries.is_empty() { "{" } else { "{\n" });
    for (key, element) in entries {
        // An unquoted `for` would start a `for` expression.
        match is_identifier(key) && &**key != "for" {
            true => out.push_str(key),
            false => out.push_str(&encode_expr(&Value::string(key.clone()))),
        }
        out.push_str(" = ");
        write_element(out, element);
        out.push('\n');
    }
    out.push('}');
}
