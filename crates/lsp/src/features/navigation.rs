//! Definitions, references and highlights.

use std::ops::Range;
use std::sync::Arc;

use lang::TokenKind;
use serde_json::{Value as Json, json};

use crate::analysis::Resolver;
use crate::cursor::Cursor;
use crate::document::Document;
use crate::symbols::{Role, Symbol, get_block_address};

/// One mention of a symbol in a document.
pub(super) struct Mention {
    pub document: Arc<Document>,
    pub range: Range<usize>,
    pub role: Role,
}

pub(crate) fn find_definition(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Json> {
    find_loop_variable(cursor).or_else(|| find_source(resolver, cursor)).or_else(|| {
        let declaration = resolver.find_declaration(&find_symbol(resolver, cursor)?)?;
        Some(declaration.document.to_location(declaration.get_name_range()))
    })
}

pub(crate) fn find_references(
    resolver: &Resolver<'_>,
    cursor: &Cursor<'_>,
    includes_declaration: bool,
) -> Option<Json> {
    let mentions =
        list_mentions(resolver, &resolver.workspace.list_all_documents(), &find_symbol(resolver, cursor)?);
    let mentions =
        mentions.into_iter().filter(|mention| includes_declaration || mention.role != Role::Declaration);
    Some(mentions.map(|mention| mention.document.to_location(mention.range)).collect())
}

pub(crate) fn find_highlights(cursor: &Cursor<'_>) -> Option<Json> {
    let index = cursor.document.get_index();
    let selected = index.find_occurrence(cursor.offset)?;
    let matches = index
        .occurrences
        .iter()
        .filter(|other| (&other.address, &other.calls) == (&selected.address, &selected.calls));
    Some(
        matches
            .map(|occurrence| json!({"range": cursor.document.to_range(occurrence.range.clone())}))
            .collect(),
    )
}

/// Returns the symbol under the cursor. On the keyword or the type in an address, it is that of the whole address.
pub(super) fn find_symbol(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Symbol> {
    let index = cursor.document.get_index();
    let find_in_later_step = || {
        let later_names = (cursor.find_name_token()?..)
            .step_by(2)
            .take_while(|name| cursor.get_kind(name + 1) == Some(TokenKind::Dot));
        later_names
            .take(2)
            .find_map(|name| index.find_occurrence(cursor.structure.tokens[name + 1].range.end))
    };
    resolver.resolve_occurrence(
        cursor.document,
        index.find_occurrence(cursor.offset).or_else(find_in_later_step)?,
    )
}

/// Returns the mentions of `symbol` in `documents`.
pub(super) fn list_mentions(
    resolver: &Resolver<'_>,
    documents: &[Arc<Document>],
    symbol: &Symbol,
) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for document in documents.iter().filter(|document| document.text().contains(symbol.name())) {
        let occurrences = document.get_index().occurrences.iter().filter(|occurrence| {
            occurrence.address == symbol.address
                && resolver.resolve_occurrence(document, occurrence).as_ref() == Some(symbol)
        });
        mentions.extend(occurrences.map(|occurrence| Mention {
            document: document.clone(),
            range: occurrence.range.clone(),
            role: occurrence.role,
        }));
    }
    mentions
}

fn find_loop_variable(cursor: &Cursor<'_>) -> Option<Json> {
    let index = cursor
        .find_name_token()
        .filter(|index| *index > 0 && cursor.get_kind(index - 1) != Some(TokenKind::Dot))?;
    let variable =
        cursor.list_loop_variables().into_iter().rfind(|variable| variable.name == cursor.get_text(index))?;
    Some(cursor.document.to_location(variable.name_range))
}

/// Returns the main file of the module or stack whose `source` argument the cursor is in.
fn find_source(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Json> {
    cursor.item.filter(|item| item.name == "source")?;
    let call = get_block_address(cursor.blocks.first()?, cursor.document.language)?;
    let documents =
        resolver.list_documents(&resolver.resolve_call(&resolver.get_namespace(cursor.document), &call)?);
    let main = documents.iter().find(|document| document.file.name.starts_with("main."));
    Some(main.or(documents.first())?.to_location(0..0))
}
