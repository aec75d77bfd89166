//! Completes blocks, arguments, labels, references, attributes and functions.

use std::collections::BTreeMap;
use std::ops::Range;

use lang::{Delimiter, Item, TokenKind, Type};
use serde_json::{Value as Json, json};

use super::body::{BodyMember, SchemaBlock, list_attributes, list_members, parse_mode};
use super::signature::format_built_in_signature;
use crate::analysis::CursorScope;
use crate::analysis::Resolver;
use crate::cursor::Cursor;
use crate::language::Language;

/// The protocol's `CompletionItemKind`.
#[derive(Clone, Copy)]
enum Kind {
    Function = 3,
    Field = 5,
    Variable = 6,
    Class = 7,
    Property = 10,
    Keyword = 14,
}

/// The candidates for one request. The client filters them by the text in `range`.
struct Completer<'a> {
    resolver: &'a Resolver<'a>,
    cursor: &'a Cursor<'a>,
    supports_snippets: bool,
    range: Range<usize>,
    /// By label.
    items: BTreeMap<String, Json>,
}

/// Returns `None` if a newer analysis might have candidates.
pub(crate) fn complete_at_cursor(
    resolver: &Resolver<'_>,
    cursor: &Cursor<'_>,
    supports_snippets: bool,
) -> Option<Json> {
    let name = cursor.find_name_token();
    let range =
        name.map_or(cursor.offset..cursor.offset, |index| cursor.structure.tokens[index].range.clone());
    let mut completer = Completer { resolver, cursor, supports_snippets, range, items: BTreeMap::new() };
    let innermost = cursor.list_openers().pop().and_then(|opener| cursor.get_kind(opener));
    match cursor.item {
        _ if cursor.is_in_comment() || !cursor.document.has_structure() => return Some(json!([])),
        _ if matches!(innermost, Some(TokenKind::Open(Delimiter::Quote | Delimiter::Heredoc))) => {
            return Some(json!([]));
        }
        _ if cursor.get_value_tokens().is_some() => {
            completer.complete_value(name.unwrap_or(cursor.count_earlier_tokens()))
        }
        Some(item) if cursor.offset > item.name_range().end => completer.complete_label(item),
        _ => completer.complete_body(),
    }
    let is_complete = !completer.items.is_empty() && !resolver.analyses.is_empty();
    is_complete.then(|| completer.items.into_values().collect())
}

impl Completer<'_> {
    fn complete_body(&mut self) {
        let Cursor { document, blocks, item, .. } = self.cursor;
        let siblings = blocks.last().map_or(document.get_items(), |block| block.children());
        let is_set = |name: &str| {
            siblings
                .iter()
                .any(|sibling| sibling.name == name && item.is_none_or(|item| !std::ptr::eq(item, sibling)))
        };
        let members = list_members(self.resolver, document, blocks);
        // An item that continues after its name needs no template.
        let is_bare = item.is_none_or(|item| item.span.range() == item.name_range());
        for member in members.iter().filter(|member| member.labels.is_some() || !is_set(&member.name)) {
            self.add_member(member, is_bare);
        }
    }

    fn complete_label(&mut self, item: &Item) {
        let Cursor { document, blocks, offset, .. } = self.cursor;
        let Some((_, range)) =
            item.labels.first().filter(|(_, range)| (range.start..=range.end).contains(offset))
        else {
            return;
        };
        self.range = range.clone();
        if item.name == "dynamic" {
            let schema = SchemaBlock::from_blocks(self.resolver, document, blocks);
            let names =
                schema.iter().filter_map(SchemaBlock::get_block).flat_map(|block| block.blocks.keys());
            return names.for_each(|name| self.add_item(name, Kind::Class, "block", None));
        }
        let analysis = self.resolver.find_analysis(&self.resolver.get_namespace(document));
        for (source, schema) in analysis.iter().flat_map(|analysis| analysis.iter_providers()) {
            let detail = source.to_short_string();
            let names = parse_mode(&item.name).into_iter().flat_map(|mode| schema.type_names(mode));
            let provider_name = detail.rsplit('/').next().filter(|_| item.name == "provider");
            names.chain(provider_name).for_each(|name| self.add_item(name, Kind::Class, &detail, None));
        }
    }

    /// Completes the name that is, or would be, the token at `index`.
    fn complete_value(&mut self, index: usize) {
        let cursor = self.cursor;
        if let Some(object_type) = self.find_object_type(index) {
            return list_attributes(&object_type)
                .iter()
                .for_each(|member| self.add_member(member, cursor.get_text(index + 1) != "="));
        }
        let scope = CursorScope::new(self.resolver, cursor);
        let receiver = index.checked_sub(2).and_then(|last| cursor.find_traversal(last));
        match (cursor.get_kind(index - 1), receiver) {
            (Some(TokenKind::Dot), Some(receiver)) => self.complete_attribute(&scope, receiver),
            (Some(TokenKind::DoubleColon), Some(receiver)) => {
                self.complete_provider_function(&scope, receiver)
            }
            _ if cursor
                .blocks
                .last()
                .is_some_and(|block| matches!(block.name.as_str(), "variable" | "output"))
                && cursor.item.is_some_and(|item| item.name == "type") =>
            {
                let keywords =
                    ["any", "bool", "list", "map", "number", "object", "optional", "set", "string", "tuple"];
                keywords.into_iter().for_each(|keyword| self.add_item(keyword, Kind::Keyword, "type", None));
            }
            _ => self.complete_root(&scope),
        }
    }

    /// Returns the expected type of the object constructor in which the token at `index` starts a key.
    fn find_object_type(&self, index: usize) -> Option<Type> {
        let cursor = self.cursor;
        let starts_key = matches!(
            cursor.get_kind(index - 1)?,
            TokenKind::Open(Delimiter::Brace) | TokenKind::Comma | TokenKind::Newline
        );
        let (item, openers) = (cursor.item.filter(|_| starts_key)?, cursor.list_openers());
        let member = list_members(self.resolver, cursor.document, &cursor.blocks)
            .into_iter()
            .find(|member| member.name == item.name);
        let mut ty = member?.ty;
        for [outer, inner] in openers.array_windows() {
            ty = match (cursor.get_kind(*outer)?, &ty) {
                (TokenKind::Open(Delimiter::Brace), Type::Object(object)) => {
                    object.get(cursor.get_text(inner.checked_sub(2)?))?
                }
                (TokenKind::Open(Delimiter::Brace | Delimiter::Bracket), _) => ty.element()?,
                (TokenKind::Open(Delimiter::Paren), _) if cursor.get_text(outer - 1) == "merge" => &ty,
                _ => return None,
            }
            .clone();
        }
        (cursor.get_kind(*openers.last()?)? == TokenKind::Open(Delimiter::Brace) && ty.attributes().is_some())
            .then_some(ty)
    }

    fn complete_attribute(&mut self, scope: &CursorScope<'_>, receiver: Range<usize>) {
        let text = &self.cursor.document.text()[receiver.clone()];
        if scope.bindings.iter().all(|(name, _)| *name != text) {
            for address in scope.list_addresses() {
                let Some(rest) = address.strip_prefix(text).and_then(|rest| rest.strip_prefix('.')) else {
                    continue;
                };
                let ty = scope.get_value(&address).ty();
                let detail = if rest.contains('.') || ty == Type::Dynamic {
                    String::new()
                } else {
                    ty.to_short_name()
                };
                self.add_item(rest.split('.').next().unwrap_or(rest), Kind::Variable, &detail, None);
            }
        }
        let value = scope.evaluate_range(receiver);
        let ty = value.ty();
        let is_splat = text.contains("[*]") || text.contains(".*");
        let ty = ty.element().filter(|_| is_splat).unwrap_or(&ty);
        for (name, ty) in ty.attributes().unwrap_or_default() {
            self.add_item(name, Kind::Field, &ty.to_short_name(), None);
        }
        let keys = value.entries().filter(|_| value.marks().is_empty()).unwrap_or_default();
        for (key, element) in keys.iter().filter(|(key, _)| lang::is_identifier(key)) {
            self.add_item(key, Kind::Field, &element.ty().to_short_name(), None);
        }
    }

    fn complete_provider_function(&mut self, scope: &CursorScope<'_>, receiver: Range<usize>) {
        let Some(analysis) = self.resolver.find_analysis(&scope.namespace) else { return };
        let local_name = self.cursor.document.text()[receiver].strip_prefix("provider::");
        let provider = local_name.and_then(|local_name| analysis.find_provider(&scope.namespace, local_name));
        for name in provider.iter().flat_map(|provider| provider.function_names()) {
            self.add_item(name, Kind::Function, "provider function", Some(format!("{name}($0)")));
        }
    }

    fn complete_root(&mut self, scope: &CursorScope<'_>) {
        ["true", "false", "null"]
            .into_iter()
            .for_each(|keyword| self.add_item(keyword, Kind::Keyword, "", None));
        if matches!(self.cursor.document.language, Language::Variables | Language::Settings) {
            return;
        }
        for (name, value) in &scope.bindings {
            self.add_item(name, Kind::Variable, &value.ty().to_short_name(), None);
        }
        for address in scope.list_addresses() {
            self.add_item(&address, Kind::Variable, "", None);
        }
        for name in lang::functions::list_names() {
            let signature =
                format_built_in_signature(name).map(|signature| signature.label).unwrap_or_default();
            self.add_item(name, Kind::Function, &signature, Some(format!("{name}($0)")));
        }
    }

    fn add_member(&mut self, member: &BodyMember, has_template: bool) {
        let BodyMember { name, labels, ty, is_required } = member;
        let (kind, description, snippet) = match labels {
            None if *ty == Type::Dynamic => (Kind::Property, "argument".into(), format!("{name} = $0")),
            None => (Kind::Property, ty.to_short_name(), format!("{name} = $0")),
            Some(labels) => {
                let labels =
                    labels.iter().zip(1..).map(|(label, position)| format!(" \"${{{position}:{label}}}\""));
                (Kind::Class, "block".into(), format!("{name}{} {{\n\t$0\n}}", labels.collect::<String>()))
            }
        };
        let detail = if *is_required { format!("required, {description}") } else { description };
        self.add_item(name, kind, &detail, has_template.then_some(snippet));
        if let Some(item) = self.items.get_mut(name.as_str()) {
            item["sortText"] = format!("{}{name}", u8::from(!is_required)).into();
        }
    }

    fn add_item(&mut self, label: &str, kind: Kind, detail: &str, snippet: Option<String>) {
        let snippet = snippet.filter(|_| self.supports_snippets && lang::is_identifier(label));
        let item = json!({
            "label": label,
            "kind": kind as u8,
            "detail": detail,
            "insertTextFormat": if snippet.is_some() { 2 } else { 1 },
            "textEdit": {"range": self.cursor.document.to_range(self.range.clone()), "newText": snippet.as_deref().unwrap_or(label)},
        });
        self.items.insert(label.into(), item);
    }
}
