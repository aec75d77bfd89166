//! Quick fixes: correct a misspelt name, declare a missing variable, and add required inputs.

use std::ops::Range;

use lang::{ExprKind, Item, ItemKind, Type};
use serde_json::{Value as Json, json};

use super::body::{BodyMember, list_attributes, list_members};
use crate::analysis::Resolver;
use crate::cursor::Cursor;
use crate::document::Document;
use crate::items::find_child;
use crate::language::Language;
use crate::protocol::PositionRange;

/// Returns the fixes for `selection`. `diagnostics` are those that were published for `document`.
pub(crate) fn list_fixes(
    resolver: &Resolver<'_>,
    document: &Document,
    selection: PositionRange,
    diagnostics: Vec<Json>,
) -> Json {
    let selection = to_offsets(document, selection);
    let mut fixes: Vec<_> =
        diagnostics.iter().filter_map(|diagnostic| correct_name(document, &selection, diagnostic)).collect();
    fixes.extend(declare_variables(resolver, document, &selection));
    fixes.extend(add_required_arguments(resolver, document, selection.start));
    fixes.into()
}

fn correct_name(document: &Document, selection: &Range<usize>, diagnostic: &Json) -> Option<Json> {
    let (misspelt, correction): (String, String) =
        serde_json::from_value(diagnostic["data"]["correction"].clone()).ok()?;
    let range = to_offsets(document, serde_json::from_value(diagnostic["range"].clone()).ok()?);
    let is_misspelt = |token: &&lang::Token| {
        range.contains(&token.range.start) && document.get_token_text(token) == misspelt
    };
    let token =
        document.get_structure().tokens.iter().rfind(is_misspelt).filter(|_| overlaps(&range, selection))?;
    let mut fix = build_fix(
        format!("Change to {correction}"),
        document,
        document.build_edit(token.range.clone(), &correction),
    );
    fix["diagnostics"] = json!([diagnostic]);
    fix["isPreferred"] = true.into();
    Some(fix)
}

fn declare_variables(resolver: &Resolver<'_>, document: &Document, selection: &Range<usize>) -> Vec<Json> {
    let occurrences = document.get_index().occurrences.iter().filter(|occurrence| {
        // The selection may also be on `var.`.
        let start = occurrence.range.start.saturating_sub("var.".len());
        occurrence.address.starts_with("var.") && overlaps(&(start..occurrence.range.end), selection)
    });
    let symbols = occurrences.filter_map(|occurrence| resolver.resolve_occurrence(document, occurrence));
    let undeclared = symbols.filter(|symbol| resolver.find_declaration(symbol).is_none());
    let declare_variable = |symbol: crate::symbols::Symbol| {
        let mut documents = resolver.list_documents(&symbol.namespace);
        documents
            .retain(|target| target.has_structure() && !crate::workspace::is_installed_path(&target.path));
        let target = documents.iter().min_by_key(|target| {
            (!target.file.name.starts_with("variables."), target.path != document.path)
        })?;
        // A stack's variables must have a type.
        let ty = if symbol.namespace.language == Language::Stack { "string" } else { "any" };
        let edit =
            target.build_append_edit(&format!("variable \"{}\" {{\n  type = {ty}\n}}\n", symbol.name()));
        Some(build_fix(format!("Declare variable {}", symbol.name()), target, edit))
    };
    undeclared.filter_map(declare_variable).collect()
}

fn add_required_arguments(resolver: &Resolver<'_>, document: &Document, offset: usize) -> Option<Json> {
    let Cursor { mut blocks, item, .. } = Cursor::new(document, offset);
    blocks.extend(item.filter(|item| matches!(item.kind, ItemKind::Block(..))));
    let block = *blocks.last()?;
    let ItemKind::Block(body, _) = &block.kind else { return None };
    let mut members = list_members(resolver, document, &blocks);
    let has_inputs = matches!(block.name.as_str(), "component" | "stack" | "deployment");
    let inputs = members
        .iter()
        .find(|member| has_inputs && member.name == "inputs")
        .map(|member| list_attributes(&member.ty));
    let (end, lines) = match (inputs, find_child(block, "inputs").and_then(Item::parse_value)) {
        (Some(mut inputs), Some(value)) => {
            let ExprKind::Object(object) = &value.kind else { return None };
            let keys: Vec<_> =
                object.items.iter().filter_map(|item| item.key.as_constant()?.as_str()).collect();
            inputs.retain(|input| !keys.contains(&input.name.as_str()));
            (value.span.range().end - 1, format_required_members(&inputs, blocks.len() + 1)?)
        }
        (Some(inputs), None) => {
            (body.end, format!("  inputs = {{\n{}  }}\n", format_required_members(&inputs, 2)?))
        }
        (None, _) => {
            let is_set = |member: &BodyMember| {
                block.children().iter().any(|child| {
                    child.name == member.name
                        || child.labels.first().is_some_and(|(label, _)| *label == member.name)
                })
            };
            members.retain(|member| !is_set(member));
            (body.end, format_required_members(&members, blocks.len())?)
        }
    };
    Some(build_fix(
        "Add required arguments".into(),
        document,
        insert_before_brace(document, block, end, &lines),
    ))
}

/// Returns the edit that inserts `lines` before the closing brace at `brace` in `block`.
fn insert_before_brace(document: &Document, block: &Item, brace: usize, lines: &str) -> Json {
    let line_start = document.text()[..brace].rfind('\n').map_or(0, |newline| newline + 1);
    let line = &document.text()[line_start..brace];
    if line.trim().is_empty() {
        return document.build_edit(line_start..line_start, lines);
    }
    let indent = &line[..line.len() - line.trim_start().len()];
    // A block on one line may hold only one argument, so that moves to a line of its own.
    let ItemKind::Block(body, _) = &block.kind else { return Json::Null };
    let start = if body.end == brace && body.start >= line_start {
        body.start
    } else {
        line_start + line.trim_end().len()
    };
    let moved = document.text()[start..brace].trim();
    let moved = if moved.is_empty() { String::new() } else { format!("{indent}  {moved}\n") };
    document.build_edit(start..brace, &format!("\n{moved}{lines}{indent}"))
}

/// Returns a line for each required member, or `None` if there is none.
fn format_required_members(members: &[BodyMember], depth: usize) -> Option<String> {
    let format_member = |member: &BodyMember| {
        let rest = match (&member.labels, &member.ty) {
            (Some(_), _) => "{}",
            (_, Type::String) => "= \"\"",
            (_, Type::Number) => "= 0",
            (_, Type::Bool) => "= false",
            (_, ty) if ty.is_sequence() => "= []",
            (_, ty) if ty.is_mapping() => "= {}",
            _ => "= null",
        };
        format!("{}{} {rest}\n", "  ".repeat(depth), member.name)
    };
    Some(members.iter().filter(|member| member.is_required).map(format_member).collect::<String>())
        .filter(|lines| !lines.is_empty())
}

fn build_fix(title: String, document: &Document, edit: Json) -> Json {
    json!({"title": title, "kind": "quickfix", "edit": {"changes": {&document.uri: [edit]}}})
}

fn to_offsets(document: &Document, range: PositionRange) -> Range<usize> {
    document.to_offset(range.start)..document.to_offset(range.end)
}

fn overlaps(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start <= second.end && second.start <= first.end
}
