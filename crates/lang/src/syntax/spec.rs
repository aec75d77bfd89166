//! Specifications of the items expected in a body, and selection of those items.

use std::borrow::Cow;
use std::collections::HashSet;

use super::body::{Attribute, Block, Body, Form};
use super::json;
use crate::{Diagnostic, Diagnostics};

/// The arguments and block types that a body may contain.
///
/// `const OUTPUT: BodySpec = BodySpec::new(&["description"], &[("precondition", &[])]).with_required(&["value"]);`
#[derive(Clone, Copy, Debug, Default)]
pub struct BodySpec<'a> {
    /// Arguments that may be set.
    pub attributes: &'a [&'a str],
    /// Arguments that must be set. They need not be repeated in `attributes`.
    pub required: &'a [&'a str],
    /// Each block type, with the names of its labels.
    pub blocks: &'a [(&'a str, &'a [&'a str])],
}

impl<'a> BodySpec<'a> {
    /// Expects optional `attributes`, and `blocks` with the named labels.
    pub const fn new(attributes: &'a [&'a str], blocks: &'a [(&'a str, &'a [&'a str])]) -> Self {
        Self { attributes, required: &[], blocks }
    }

    /// Also expects arguments that must be set.
    #[must_use]
    pub const fn with_required(self, required: &'a [&'a str]) -> Self {
        Self { required, ..self }
    }
}

/// The items expected in a body: a [`BodySpec`] or a provider's schema.
pub(crate) trait ExpectedItems {
    fn has_attribute(&self, name: &str) -> bool;
    /// The names of the labels, if `kind` is a block type.
    fn get_block_labels(&self, kind: &str) -> Option<&[&str]>;
    /// Every name, for suggestions.
    fn list_names(&self) -> Vec<&str>;
}

impl ExpectedItems for BodySpec<'_> {
    fn has_attribute(&self, name: &str) -> bool {
        self.attributes.contains(&name) || self.required.contains(&name)
    }

    fn get_block_labels(&self, kind: &str) -> Option<&[&str]> {
        self.blocks.iter().find(|(name, _)| *name == kind).map(|(_, labels)| *labels)
    }

    fn list_names(&self) -> Vec<&str> {
        let blocks = self.blocks.iter().map(|(kind, _)| kind);
        self.attributes.iter().chain(self.required).chain(blocks).copied().collect()
    }
}

/// The expected parts of a body. No two attributes share a name, and blocks have the right labels.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub attributes: Vec<&'a Attribute>,
    pub blocks: Vec<Cow<'a, Block>>,
}

impl<'a> Selection<'a> {
    fn override_with(&mut self, overrides: Selection<'a>) {
        let names: HashSet<&str> = overrides.attributes.iter().map(|attribute| &*attribute.name).collect();
        let kinds: HashSet<&str> = overrides.blocks.iter().map(|block| block.get_generated_kind()).collect();
        self.attributes.retain(|attribute| !names.contains(&*attribute.name));
        self.blocks.retain(|block| !kinds.contains(block.get_generated_kind()));
        self.attributes.extend(overrides.attributes);
        self.blocks.extend(overrides.blocks);
    }
}

impl Block {
    /// The block's type or, for a `dynamic` block, the type that it generates.
    pub(crate) fn get_generated_kind(&self) -> &str {
        self.labels.first().filter(|_| self.is_dynamic()).unwrap_or(&self.kind)
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        &*self.kind == "dynamic"
    }

    /// The error for a block that is, or generates, a type that is not expected.
    pub(crate) fn build_unexpected_error(&self, expected: &dyn ExpectedItems) -> Diagnostic {
        let kind = if expected.get_block_labels(&self.kind).is_some() {
            self.get_generated_kind()
        } else {
            &self.kind
        };
        let detail = format!("Blocks of type {kind:?} are not expected here.");
        let error = |detail| Diagnostic::error("Unsupported block type", detail).at(&self.span);
        if expected.has_attribute(kind) {
            error(format!("{detail} To set an argument, use an equals sign: {kind} = ..."))
        } else {
            error(detail).with_suggestion(kind, expected.list_names())
        }
    }
}

impl Body {
    /// Selects the `expected` items, and reports all others.
    pub(crate) fn select_items_strictly(
        &self,
        expected: &dyn ExpectedItems,
        diagnostics: &mut Diagnostics,
    ) -> Selection<'_> {
        for layer in self.layers() {
            layer.report_unexpected_items(expected, diagnostics);
        }
        self.select_expected_items(expected, diagnostics)
    }

    pub(super) fn select_expected_items(
        &self,
        expected: &dyn ExpectedItems,
        diagnostics: &mut Diagnostics,
    ) -> Selection<'_> {
        match self.form() {
            Form::Native { attributes, blocks } => {
                let is_selected = |block: &&Block| {
                    let Some(labels) = expected.get_block_labels(&block.kind) else { return false };
                    diagnostics.extend(check_label_count(block, labels));
                    block.labels.len() == labels.len()
                };
                Selection {
                    attributes: attributes.iter().filter(|item| expected.has_attribute(&item.name)).collect(),
                    blocks: blocks.iter().filter(is_selected).map(Cow::Borrowed).collect(),
                }
            }
            Form::Json(properties) => json::select_items(properties, expected, diagnostics),
            Form::Merged(layers) => layers.iter().fold(Selection::default(), |mut merged, layer| {
                merged.override_with(layer.select_expected_items(expected, diagnostics));
                merged
            }),
        }
    }

    fn report_unexpected_items(&self, expected: &dyn ExpectedItems, diagnostics: &mut Diagnostics) {
        match self.form() {
            Form::Native { attributes, blocks } => {
                let attributes = attributes.iter().filter(|item| !expected.has_attribute(&item.name));
                diagnostics.extend(attributes.map(|item| build_unexpected_attribute_error(item, expected)));
                let blocks = blocks.iter().filter(|item| expected.get_block_labels(&item.kind).is_none());
                diagnostics.extend(blocks.map(|item| item.build_unexpected_error(expected)));
            }
            Form::Json(properties) => {
                let extra = properties.iter().filter(|item| !json::is_expected(item, expected));
                diagnostics.extend(extra.map(|item| {
                    let detail = format!("No argument or block type is named {:?}.", &*item.name);
                    Diagnostic::error("Extraneous JSON object property", detail)
                        .at(&item.name_span)
                        .with_suggestion(&item.name, expected.list_names())
                }));
            }
            Form::Merged(_) => {}
        }
    }
}

fn build_unexpected_attribute_error(attribute: &Attribute, expected: &dyn ExpectedItems) -> Diagnostic {
    let name = &*attribute.name;
    let detail = format!("An argument named {name:?} is not expected here.");
    let error = |detail| Diagnostic::error("Unsupported argument", detail).at(&attribute.name_span);
    match expected.get_block_labels(name) {
        Some(_) => {
            error(format!("{detail} It is a block type: write {name} {{ ... }}, with no equals sign."))
        }
        None => error(detail).with_suggestion(name, expected.list_names()),
    }
}

fn check_label_count(block: &Block, names: &[&str]) -> Option<Diagnostic> {
    let kind = &block.kind;
    let detail = || match names {
        [] => format!("A {kind} block has no labels."),
        [name] => format!("A {kind} block has one label: its {name}."),
        _ => format!("A {kind} block has {} labels: {}.", names.len(), names.join(", ")),
    };
    if let Some(missing) = names.get(block.labels.len()) {
        return Some(Diagnostic::error(format!("Missing {missing} for {kind}"), detail()).at(&block.span));
    }
    let extra = block.label_spans.get(names.len())?;
    Some(Diagnostic::error(format!("Extraneous label for {kind}"), detail()).at(extra))
}
