//! Renames a symbol in every file, and records the move of anything that has state.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::module::RESERVED_NAMES;
use lang::{Item, TokenKind};
use serde_json::{Value as Json, json};

use super::navigation::{Mention, find_symbol, list_mentions};
use crate::analysis::{Declaration, Resolver};
use crate::cursor::Cursor;
use crate::document::Document;
use crate::items::find_child;
use crate::language::Language;
use crate::symbols::{Role, Symbol};
use crate::workspace::is_installed_path;

/// A rename that would be incomplete or unsafe.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RenameError {
    #[error("There is no declared name here that can be renamed.")]
    NoSymbol,
    #[error("Names in Terragrunt's files cannot be renamed, because any other file may read them.")]
    Terragrunt,
    #[error("{0} is declared in an installed module.")]
    Installed(String),
    #[error("{0} cannot be renamed safely, because state refers to it by name.")]
    NamedInState(String),
    #[error("{0:?} is not a valid name.")]
    InvalidName(String),
    #[error("{0} is already declared, or is the source of a moved or removed block.")]
    NameInUse(String),
    #[error("{0} may use this name, but has syntax errors, is JSON or is too large.")]
    UnreadableFile(String),
    #[error(
        "{0} may use this name through a value that holds all inputs or outputs. Name them explicitly there first."
    )]
    IndirectUse(String),
}

pub(crate) fn prepare_rename(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Result<Json, RenameError> {
    let occurrence =
        cursor.document.get_index().find_occurrence(cursor.offset).ok_or(RenameError::NoSymbol)?;
    let (symbol, _) = find_renamable(resolver, cursor)?;
    Ok(json!({"range": cursor.document.to_range(occurrence.range.clone()), "placeholder": symbol.name()}))
}

pub(crate) fn rename_symbol(
    resolver: &Resolver<'_>,
    cursor: &Cursor<'_>,
    new_name: &str,
) -> Result<Json, RenameError> {
    let (symbol, declaration) = find_renamable(resolver, cursor)?;
    let is_module_variable = symbol.root() == "var" && symbol.namespace.language == Language::Module;
    if !lang::is_identifier(new_name) || (is_module_variable && RESERVED_NAMES.contains(&new_name)) {
        return Err(RenameError::InvalidName(new_name.into()));
    }
    let prefix = &symbol.address[..symbol.address.len() - symbol.name().len()];
    let renamed = Symbol { address: format!("{prefix}{new_name}"), ..symbol.clone() };
    if resolver.find_declaration(&renamed).is_some() {
        return Err(RenameError::NameInUse(renamed.address));
    }
    let documents = resolver.workspace.list_all_documents();
    let mentions = list_mentions(resolver, &documents, &symbol);
    check_completeness(resolver, &documents, &symbol)?;
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for Mention { document, range, .. } in
        mentions.into_iter().filter(|mention| mention.role != Role::StateAddress)
    {
        changes.entry(document.uri.clone()).or_default().push(document.build_edit(range, new_name));
    }
    if matches!(declaration.get_item().name.as_str(), "resource" | "module" | "component" | "stack") {
        let (document, edit) = build_move(resolver, &declaration, &symbol, &renamed)?;
        changes.entry(document.uri.clone()).or_default().push(edit);
    }
    Ok(json!({"changes": changes}))
}

fn find_renamable(
    resolver: &Resolver<'_>,
    cursor: &Cursor<'_>,
) -> Result<(Symbol, Declaration), RenameError> {
    let symbol = find_symbol(resolver, cursor).ok_or(RenameError::NoSymbol)?;
    let declaration = resolver.find_declaration(&symbol).ok_or(RenameError::NoSymbol)?;
    if is_installed_path(&declaration.document.path) {
        return Err(RenameError::Installed(symbol.address));
    }
    match (symbol.namespace.language, symbol.root()) {
        (Language::Deployment, "deployment" | "publish_output") | (Language::Stack, "provider") => {
            Err(RenameError::NamedInState(symbol.address))
        }
        _ => Ok((symbol, declaration)),
    }
}

/// Fails if a file that can refer to `symbol` contains its name in a form that the index does not cover.
fn check_completeness(
    resolver: &Resolver<'_>,
    documents: &[Arc<Document>],
    symbol: &Symbol,
) -> Result<(), RenameError> {
    let is_interface = matches!(symbol.root(), "var" | "output");
    for document in documents.iter().filter(|document| document.text().contains(symbol.name())) {
        let namespace = resolver.get_namespace(document);
        let is_call =
            |call: &String| resolver.resolve_call(&namespace, call).as_ref() == Some(&symbol.namespace);
        let is_related = resolver.workspace.find_project_directory(document) == symbol.namespace.path
            || (is_interface && resolver.get_declarations(&namespace).keys().any(is_call));
        let name = document.path.display().to_string();
        if is_related && (!document.has_structure() || lang::parse_source(&document.file).is_err()) {
            return Err(RenameError::UnreadableFile(name));
        }
        let siblings =
            if is_related && is_interface { resolver.list_documents(&namespace) } else { Vec::new() };
        if siblings.iter().flat_map(|sibling| &sibling.get_index().opaque_calls).any(is_call)
            && has_unresolved_name(document, symbol.name())
        {
            return Err(RenameError::IndirectUse(name));
        }
    }
    Ok(())
}

/// Whether `name` occurs in `document` as an attribute, key or string that is no known symbol.
fn has_unresolved_name(document: &Document, name: &str) -> bool {
    document.get_structure().tokens.iter().any(|token| {
        matches!(token.kind, TokenKind::Name | TokenKind::Text)
            && document.get_token_text(token) == name
            && document.get_index().find_occurrence(token.range.start).is_none()
    })
}

/// Returns the edit that adds a `moved` block after `declaration`. Earlier moves to the old address stay, as a chain.
/// One from the new address is reversed instead, because two opposite moves would be a cycle.
fn build_move(
    resolver: &Resolver<'_>,
    declaration: &Declaration,
    from: &Symbol,
    to: &Symbol,
) -> Result<(Arc<Document>, Json), RenameError> {
    let block = format!("moved {{\n  from = {}\n  to   = {}\n}}", from.address, to.address);
    let has_address = |item: &Item, argument, symbol: &Symbol| {
        find_child(item, argument)
            .and_then(Item::parse_value)
            .is_some_and(|value| value.span.text() == symbol.address)
    };
    for document in resolver.list_documents(&from.namespace) {
        if let Some(earlier) = document.get_items().iter().find(|item| has_address(item, "from", to)) {
            return match has_address(earlier, "to", from) {
                true => Ok((document.clone(), document.build_edit(earlier.span.range(), &block))),
                false => Err(RenameError::NameInUse(to.address.clone())),
            };
        }
    }
    let end = declaration.get_item().span.range().end;
    Ok((declaration.document.clone(), declaration.document.build_edit(end..end, &format!("\n\n{block}"))))
}
