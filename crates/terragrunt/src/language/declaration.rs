//! A block that has been checked against its schema, but not evaluated.

use foldhash::HashMap;
use lang::{Attribute, Block, Body, BodySpec, Diagnostic, Diagnostics, Expr, Span, Str};

use super::schema::Schema;

/// Block types of which two with one label are valid in a file.
const REPEATABLE_BLOCKS: [&str; 8] = [
    "dependency",
    "feature",
    "extra_arguments",
    "before_hook",
    "after_hook",
    "error_hook",
    "retry",
    "ignore",
];

/// A block, or the top level of a file.
pub(super) struct Declaration {
    pub schema: &'static Schema,
    /// Empty if the block has no label.
    pub label: Str,
    pub span: Span,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Declaration>,
}

impl Declaration {
    pub fn from_block(block: &Block, schema: &'static Schema, diagnostics: &mut Diagnostics) -> Self {
        let label = block.labels.first().cloned().unwrap_or_default();
        Self { label, span: block.span.clone(), ..Self::from_body(&block.body, schema, diagnostics) }
    }

    pub fn from_body(body: &Body, schema: &'static Schema, diagnostics: &mut Diagnostics) -> Self {
        let arguments: Vec<&str> = schema.arguments.iter().map(|(name, _)| *name).collect();
        let get_labels =
            |schema: &Schema| -> &'static [&'static str] { if schema.is_labeled { &["name"] } else { &[] } };
        let block_types: Vec<_> = schema.blocks.iter().map(|block| (block.name, get_labels(block))).collect();
        let spec = BodySpec::new(&arguments, &block_types).with_required(schema.required);
        let content = body.extract_content(&spec, diagnostics);
        let mut blocks = Vec::new();
        for block in &content.blocks {
            if let Some(schema) = schema.blocks.iter().find(|schema| block.kind == schema.name) {
                blocks.push(Self::from_block(block, schema, diagnostics));
            }
        }
        check_duplicates(&blocks, diagnostics);
        let attributes = content.attributes.into_values().collect();
        Self { schema, label: Str::new(), span: body.span().clone(), attributes, blocks }
    }

    pub fn find_expr(&self, name: &str) -> Option<&Expr> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.expr)
    }

    pub fn find_block(&self, name: &str) -> Option<&Declaration> {
        self.blocks.iter().find(|block| block.schema.name == name)
    }

    pub fn iter_blocks<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Declaration> {
        self.blocks.iter().filter(move |block| block.schema.name == name)
    }

    /// Calls `visitor` on each argument at any depth.
    pub fn visit_attributes<'a>(&'a self, visitor: &mut dyn FnMut(&'a Attribute)) {
        for attribute in &self.attributes {
            visitor(attribute);
        }
        for block in &self.blocks {
            block.visit_attributes(visitor);
        }
    }
}

pub(super) fn check_duplicates(blocks: &[Declaration], diagnostics: &mut Diagnostics) {
    let mut spans = HashMap::default();
    for block in blocks.iter().filter(|block| !REPEATABLE_BLOCKS.contains(&block.schema.name)) {
        if let Some(first) = spans.insert((block.schema.name, &block.label), &block.span) {
            diagnostics.push(build_duplicate_error(block.schema.name, &block.label, &block.span, first));
        }
    }
}

pub(super) fn build_duplicate_error(kind: &str, label: &str, span: &Span, first: &Span) -> Diagnostic {
    let detail = match label {
        "" => format!("Only one {kind} block is allowed here."),
        _ => format!("Another {kind} block has the label {label:?}."),
    };
    Diagnostic::error(format!("Duplicate {kind} block"), detail).at(span).with_label(first, "the other block")
}
