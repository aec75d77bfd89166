//! Searches a body without a schema, for its references and for the span of a value path.

use std::collections::BTreeSet;

use super::body::Form;
use super::json;
use crate::{
    Attribute, Block, Body, BodySpec, CollectSorted, Expr, Path, ProviderFunction, Reference, Span, Step, Str,
};

const DYNAMIC: BodySpec<'static> = BodySpec::new(&[], &[("dynamic", &["type"])]);
const DYNAMIC_PARTS: BodySpec<'static> =
    BodySpec::new(&["for_each", "iterator", "labels"], &[("content", &[])]);

/// Visits every expression of a body, tracking the `dynamic` iterators in scope.
struct BodyWalker<'v> {
    iterators: Vec<Str>,
    visitor: &'v mut dyn FnMut(&Expr, &[Str]),
}

impl Body {
    /// Returns the free variables of every argument at any depth, excluding the iterators of `dynamic`
    /// blocks.
    pub fn collect_references(&self) -> Vec<Reference> {
        let mut results = Vec::new();
        self.visit_exprs(&mut |expr, iterators| {
            results
                .extend(expr.as_variable_reference().filter(|item| !iterators.contains(&item.root)).cloned());
        });
        results
    }

    /// Partitions the references into those that decoding always evaluates, and those in the content of a
    /// `dynamic` block, which are evaluated only if it generates a block.
    pub fn partition_references(&self) -> (Vec<Reference>, Vec<Reference>) {
        let (mut unconditional, mut generated) = (Vec::new(), Vec::new());
        self.visit_exprs(&mut |expr, iterators| {
            let results = if iterators.is_empty() { &mut unconditional } else { &mut generated };
            results
                .extend(expr.as_variable_reference().filter(|item| !iterators.contains(&item.root)).cloned());
        });
        (unconditional, generated)
    }

    /// The provider functions called in every argument, at any depth.
    pub fn collect_provider_functions(&self) -> Vec<ProviderFunction> {
        let mut results = Vec::new();
        self.visit_exprs(&mut |expr, _| results.extend(expr.to_provider_function()));
        results
    }

    /// Returns the span of the condition of each conditional expression and `if` directive, at any depth.
    pub fn collect_branch_conditions(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        self.visit_exprs(&mut |expr, _| {
            if let crate::ExprKind::Conditional(conditional) = &expr.kind {
                spans.push(conditional.condition.span.clone());
            }
        });
        spans
    }

    /// Returns the distinct types of unlabeled blocks. A JSON body has none, as its blocks look like
    /// arguments.
    pub fn collect_block_types(&self) -> Vec<Str> {
        let blocks =
            self.layers().iter().flat_map(|layer| layer.as_parts().1).filter(|block| block.labels.is_empty());
        blocks.map(|block| block.kind.clone()).collect_sorted::<BTreeSet<_>>().into_iter().collect()
    }

    /// Calls `visitor` on every expression and subexpression in preorder, with the `dynamic` iterators in scope.
    pub fn visit_exprs(&self, visitor: &mut dyn FnMut(&Expr, &[Str])) {
        BodyWalker { iterators: Vec::new(), visitor }.visit_body(self);
    }

    /// Returns the span of the argument or block nearest to `path` in this body's decoded value.
    pub fn find_span(&self, path: &Path) -> Option<Span> {
        self.locate_steps(&path.0)
    }

    fn locate_steps(&self, steps: &[Step]) -> Option<Span> {
        let [Step::Attr(name) | Step::Key(name), rest @ ..] = steps else { return None };
        let layer = self
            .layers()
            .iter()
            .rev()
            .find(|layer| layer.iter_names().any(|candidate| candidate == &**name))?;
        let (attributes, blocks) = layer.as_parts();
        if let Some(attribute) = attributes.iter().find(|attribute| attribute.name == *name) {
            return Some(locate_in_value(&attribute.expr, rest).span.clone());
        }
        let blocks: Vec<&Block> =
            blocks.iter().filter(|block| block.get_generated_kind() == &**name).collect();
        let first = blocks.first()?;
        let (block, rest) = match rest {
            // An index identifies a block only if no `dynamic` block precedes it.
            [Step::Index(_), rest @ ..] if blocks.len() == 1 => (Some(first), rest),
            [Step::Index(index), rest @ ..] if !blocks.iter().take(*index).any(|item| item.is_dynamic()) => {
                (blocks.get(*index), rest)
            }
            [Step::Key(key), rest @ ..] => {
                (blocks.iter().find(|item| item.labels.first() == Some(key)), rest)
            }
            _ => ((blocks.len() == 1).then_some(first), rest),
        };
        let Some(block) = block else { return Some(first.span.clone()) };
        let content = block.body.as_parts().1.first().filter(|_| block.is_dynamic()).unwrap_or(block);
        content.body.locate_steps(rest).or_else(|| Some(block.span.clone()))
    }

    /// Returns the arguments and blocks of one layer. Every JSON property counts as an argument.
    pub(super) fn as_parts(&self) -> (&[Attribute], &[Block]) {
        match self.form() {
            Form::Native { attributes, blocks } => (attributes, blocks),
            Form::Json(properties) => (properties, &[]),
            Form::Merged(_) => (&[], &[]),
        }
    }

    /// The names of one layer's arguments, and the types of its blocks.
    fn iter_names(&self) -> impl Iterator<Item = &str> {
        let (attributes, blocks) = self.as_parts();
        attributes
            .iter()
            .map(|attribute| &*attribute.name)
            .chain(blocks.iter().map(Block::get_generated_kind))
    }

    /// Returns the `dynamic` blocks of one layer. Their errors are reported when the body is decoded.
    fn collect_dynamic_blocks(&self) -> Vec<Block> {
        self.select_expected_items(&DYNAMIC, &mut Vec::new())
            .blocks
            .into_iter()
            .map(|block| block.into_owned())
            .collect()
    }
}

fn locate_in_value<'a>(expr: &'a Expr, steps: &[Step]) -> &'a Expr {
    let inner = match steps.first() {
        Some(Step::Index(index)) => expr.as_list().and_then(|items| items.get(*index)),
        Some(Step::Attr(name) | Step::Key(name)) => {
            let named = |key: &Expr| key.as_constant().and_then(|key| key.as_str()) == Some(name);
            expr.as_map()
                .and_then(|items| items.iter().rfind(|item| named(&item.key)))
                .map(|item| &item.value)
        }
        None => None,
    };
    inner.map_or(expr, |inner| locate_in_value(inner, &steps[1..]))
}

impl BodyWalker<'_> {
    fn visit_body(&mut self, body: &Body) {
        let mut overridden: Vec<Str> = Vec::new();
        for (index, layer) in body.layers().iter().enumerate().rev() {
            let is_effective = |name: &str| !overridden.iter().any(|later| &**later == name);
            let (attributes, blocks) = layer.as_parts();
            let dynamic_blocks = layer.collect_dynamic_blocks();
            for attribute in attributes.iter().filter(|attribute| is_effective(&attribute.name)) {
                match layer.form() {
                    Form::Json(_) if &*attribute.name == "dynamic" && is_dynamic(&attribute.expr) => {}
                    Form::Json(_) => self.visit_json_value(&attribute.expr),
                    _ => self.visit_expr(&attribute.expr),
                }
            }
            for block in blocks.iter().filter(|block| !block.is_dynamic() && is_effective(&block.kind)) {
                self.visit_body(&block.body);
            }
            for block in dynamic_blocks.iter().filter(|block| is_effective(block.get_generated_kind())) {
                self.visit_dynamic_block(block);
            }
            if index > 0 {
                overridden.extend(
                    layer
                        .iter_names()
                        .chain(dynamic_blocks.iter().map(Block::get_generated_kind))
                        .map(Str::from),
                );
            }
        }
    }

    fn visit_dynamic_block(&mut self, block: &Block) {
        let (parts, _) = block.body.extract_partial_content(&DYNAMIC_PARTS, &mut Vec::new());
        parts.expr("for_each").into_iter().for_each(|for_each| self.visit_expr(for_each));
        let iterator = parts.expr("iterator").and_then(Expr::as_keyword);
        self.iterators.push(iterator.unwrap_or_else(|| block.get_generated_kind().into()));
        parts.expr("labels").into_iter().for_each(|labels| self.visit_expr(labels));
        parts.blocks.iter().for_each(|content| self.visit_body(&content.body));
        self.iterators.pop();
    }

    /// Visits a JSON `value`, which is an argument's value or nested blocks that may include `dynamic`
    /// blocks.
    fn visit_json_value(&mut self, value: &Expr) {
        if let Some(elements) = value.as_list() {
            elements.iter().for_each(|element| self.visit_json_value(element));
        } else if let Some(items) = value.as_map() {
            for item in items {
                match item.key.as_constant().and_then(|key| key.as_str()) {
                    Some("dynamic") if is_dynamic(&item.value) => {
                        let body = Body::new(
                            Form::Json(json::to_property(item).into_iter().collect()),
                            value.span.clone(),
                        );
                        self.visit_body(&body);
                    }
                    _ => {
                        self.visit_expr(&item.key);
                        self.visit_json_value(&item.value);
                    }
                }
            }
        } else {
            self.visit_expr(value);
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        expr.visit_preorder(&mut |inner| (self.visitor)(inner, &self.iterators));
    }
}

/// Whether the JSON value of a property named `dynamic` has the structure of `dynamic` blocks.
fn is_dynamic(value: &Expr) -> bool {
    let get_properties = |value: &Expr| json::collect_properties(value, "").unwrap_or_default();
    let generates = |by_type: &Attribute| {
        let parts = get_properties(&by_type.expr);
        ["for_each", "content"].iter().all(|name| parts.iter().any(|part| &*part.name == *name))
    };
    get_properties(value).iter().any(generates)
}
