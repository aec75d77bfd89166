//! Shows the type, value and documentation of the name under the cursor.

use std::ops::Range;

use lang::secrets::{OutputKind, redact_text};
use lang::{Delimiter, Item, TokenKind, Type, Value};
use serde_json::{Value as Json, json};

use super::body::{SchemaBlock, list_members};
use super::signature::format_signature;
use crate::analysis::CursorScope;
use crate::analysis::Resolver;
use crate::cursor::Cursor;
use crate::items::{find_child, read_string_argument};
use crate::symbols::Symbol;

/// Longer types and values are truncated.
const MAX_CODE_BYTES: usize = 2000;

/// The parts of a hover.
struct Description {
    range: Range<usize>,
    code: String,
    documentation: Option<String>,
}

pub(crate) fn describe_at_cursor(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Json> {
    let Description { range, code, documentation } = describe_symbol(resolver, cursor)
        .or_else(|| describe_expression(resolver, cursor))
        .or_else(|| describe_item(resolver, cursor))?;
    let code = redact_text(&code, OutputKind::Message);
    let end = code.floor_char_boundary(MAX_CODE_BYTES);
    let ellipsis = if end < code.len() { "…" } else { "" };
    // The fence is longer than any run of backticks in the code.
    let fence = "`".repeat(code.split(|character| character != '`').map(str::len).fold(2, usize::max) + 1);
    let markdown = format!(
        "{fence}terraform\n{}{ellipsis}\n{fence}\n{}",
        &code[..end],
        documentation.unwrap_or_default()
    );
    Some(
        json!({"contents": {"kind": "markdown", "value": markdown}, "range": cursor.document.to_range(range)}),
    )
}

fn describe_symbol(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Description> {
    let occurrence = cursor.document.get_index().find_occurrence(cursor.offset)?;
    let symbol = resolver.resolve_occurrence(cursor.document, occurrence)?;
    let declaration = resolver.find_declaration(&symbol)?;
    let item = declaration.get_item();
    let value = resolver.find_analysis(&symbol.namespace)?.get_value(&symbol.namespace, &symbol.address);
    let mut code = format_value(&symbol.address, &value.clone().unwrap_or(Value::unknown(Type::Dynamic)));
    if symbol.root() == "var"
        && value.is_some_and(|value| value.marks().is_empty())
        && let Some(default) = find_child(item, "default")
    {
        code = format!("{code}\n{}", default.span.text());
    }
    let documentation = match SchemaBlock::from_blocks(resolver, &declaration.document, &[item]) {
        Some(schema) => schema.find_documentation(&[]),
        None => read_string_argument(item, "description").map(|text| escape_markdown(&text)),
    };
    Some(Description { range: occurrence.range.clone(), code, documentation })
}

fn describe_expression(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Description> {
    let index = cursor.find_name_token().filter(|_| cursor.get_value_tokens().is_some())?;
    let range = cursor.structure.tokens[index].range.clone();
    if cursor.get_kind(index + 1) == Some(TokenKind::Open(Delimiter::Paren)) {
        return Some(Description {
            range,
            code: format_signature(resolver, cursor, index)?.label,
            documentation: None,
        });
    }
    let (scope, traversal) = (CursorScope::new(resolver, cursor), cursor.find_traversal(index)?);
    let value = Some(scope.evaluate_range(traversal.clone())).filter(|value| !value.is_untyped())?;
    let text = &cursor.document.text()[traversal];
    let documentation = find_attribute_documentation(resolver, &scope, text);
    Some(Description { range, code: format_value(text, &value), documentation })
}

/// Returns the provider's description of the resource attribute that `traversal` reads.
fn find_attribute_documentation(
    resolver: &Resolver<'_>,
    scope: &CursorScope<'_>,
    traversal: &str,
) -> Option<String> {
    let names: Vec<_> = traversal.split('.').map(|step| step.split('[').next().unwrap_or(step)).collect();
    let (address, path) = names.split_at_checked(crate::symbols::count_address_names(names.first()?) + 1)?;
    let symbol: Symbol = scope.to_symbol(&address.join("."));
    let declaration = resolver.find_declaration(&symbol)?;
    SchemaBlock::from_blocks(resolver, &declaration.document, &[declaration.get_item()])?
        .find_documentation(path)
}

/// Describes the name of an argument or block, or the type label of a resource.
fn describe_item(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Description> {
    let Cursor { document, blocks, offset, .. } = cursor;
    let item: &Item = cursor.item?;
    if let Some((label, range)) =
        item.labels.first().filter(|(_, range)| (range.start..=range.end).contains(offset))
    {
        let documentation = SchemaBlock::from_blocks(resolver, document, &[item])?.find_documentation(&[]);
        return Some(Description {
            range: range.clone(),
            code: format!("{} {label}", item.name),
            documentation,
        });
    }
    let range = Some(item.name_range()).filter(|range| *offset <= range.end)?;
    let member =
        list_members(resolver, document, blocks).into_iter().find(|member| member.name == item.name)?;
    let presence = if member.is_required { "required" } else { "optional" };
    let documentation =
        SchemaBlock::from_blocks(resolver, document, blocks)?.find_documentation(&[&item.name]);
    let ty = if member.labels.is_some() { "block".into() } else { member.ty.to_string() };
    Some(Description { range, code: format!("{}: {ty} ({presence})", item.name), documentation })
}

/// Formats `value` with its type. A marked value is never shown.
fn format_value(name: &str, value: &Value) -> String {
    match value.is_wholly_known() || !value.marks().is_empty() {
        true => format!("{name}: {} = {value}", value.ty()),
        false => format!("{name}: {}", value.ty()),
    }
}

/// Escapes the characters that would make a user's description a link, an image or markup.
fn escape_markdown(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace('<', "\\<")
}
