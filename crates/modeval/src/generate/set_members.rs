//! Separates the secrets in a set from its other members.
//!
//! A sensitive attribute of one element marks the whole set, which registers all of its strings as secrets. They
//! would then be withheld wherever they occur in the generated configuration.

use std::collections::BTreeMap;

use lang::schema::{Attribute, Block, NestedBlock, Nesting};
use lang::secrets::{OutputKind, contains_secret, declassify_text, register_value};
use lang::{Marks, Str, Value};

/// The members of a block, or of an attribute with a nested type.
#[derive(Clone, Copy)]
struct Members<'a> {
    attributes: &'a BTreeMap<Str, Attribute>,
    blocks: Option<&'a BTreeMap<Str, NestedBlock>>,
}

/// Exempts from redaction the values of `object` that are sensitive only because they share a set with a sensitive
/// attribute. Call it before `schema` marks `object`.
pub(crate) fn declassify_set_members(schema: &Block, object: &Value) {
    let mut values = Vec::new();
    Members::from_block(schema).register_secrets(object, false, &mut values);
    values.into_iter().for_each(declassify_value);
}

fn declassify_value(value: &Value) {
    let text = value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string));
    match text {
        Some(_) if contains_secret(value, OutputKind::External) => {}
        Some(text) => declassify_text(&text),
        None => value.children().for_each(|(_, child)| declassify_value(child)),
    }
}

impl<'a> Members<'a> {
    fn from_block(block: &'a Block) -> Self {
        Self { attributes: &block.attributes, blocks: Some(&block.blocks) }
    }

    fn list_nested(self) -> Vec<(&'a Str, Nesting, Self)> {
        let attributes = self.attributes.iter().filter_map(|(name, attribute)| {
            let nested = attribute.nested.as_ref().filter(|_| !attribute.sensitive)?;
            Some((name, nested.nesting, Self { attributes: &nested.attributes, blocks: None }))
        });
        let blocks = self.blocks.into_iter().flatten();
        attributes
            .chain(blocks.map(|(name, nested)| (name, nested.nesting, Self::from_block(&nested.block))))
            .collect()
    }

    fn has_sensitive_attribute(self) -> bool {
        self.attributes.values().any(|attribute| attribute.sensitive)
            || self.list_nested().into_iter().any(|(.., members)| members.has_sensitive_attribute())
    }

    /// Registers the sensitive attributes of `object`, and adds the other ones of marked sets to `others`.
    fn register_secrets<'v>(self, object: &'v Value, is_in_marked_set: bool, others: &mut Vec<&'v Value>) {
        for (name, attribute) in self.attributes {
            match object.get(name) {
                Some(value) if attribute.sensitive => register_value(&value.marked(Marks::SENSITIVE)),
                Some(value) if is_in_marked_set && attribute.nested.is_none() => others.push(value),
                _ => {}
            }
        }
        for (name, nesting, members) in self.list_nested() {
            let is_marked =
                is_in_marked_set || (nesting == Nesting::Set && members.has_sensitive_attribute());
            match object.get(name) {
                Some(value) if nesting.is_single() => members.register_secrets(value, is_marked, others),
                Some(value) => {
                    value
                        .children()
                        .for_each(|(_, child)| members.register_secrets(child, is_marked, others));
                }
                None => {}
            }
        }
    }
}
