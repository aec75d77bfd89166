//! Expands `dynamic` blocks.

use super::blocks::{Instance, Instances};
use super::{Decoder, MaybeScope};
use crate::functions::TemplateKind;
use crate::schema::{NestedBlock, Nesting};
use crate::{
    Block, Body, BodySpec, Content, Diagnostics, Expr, Host, Kind, ProviderCall, Reference, Scope, Step, Str,
    Type, Value, convert_value,
};

const UNLABELLED: BodySpec<'static> =
    BodySpec::new(&["iterator"], &[("content", &[])]).with_required(&["for_each"]);
const LABELLED: BodySpec<'static> = UNLABELLED.with_required(&["for_each", "labels"]);

/// The parts of a valid `dynamic` block.
struct DynamicBlock<'a> {
    for_each: &'a Expr,
    iterator: Str,
    label: Option<&'a Expr>,
    content: &'a Body,
}

/// A scope with one more name: the iterator, an object of `key` and `value`.
struct IteratorScope<'a> {
    outer: &'a dyn Scope,
    name: &'a str,
    object: Value,
}

impl Scope for IteratorScope<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        if reference.root.as_str() == self.name {
            Ok((self.object.clone(), 0))
        } else {
            self.outer.resolve_reference(reference)
        }
    }

    fn host(&self) -> &Host {
        self.outer.host()
    }

    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        self.outer.call_provider(call)
    }

    fn checks_unreached_attributes(&self) -> bool {
        self.outer.checks_unreached_attributes()
    }

    fn template_kind(&self) -> Option<TemplateKind> {
        self.outer.template_kind()
    }
}

impl Decoder {
    /// Adds the blocks that `block` generates to `instances`.
    pub(super) fn expand_dynamic_block(
        &mut self,
        block: &Block,
        nested: &NestedBlock,
        scope: MaybeScope<'_>,
        instances: &mut Instances,
    ) {
        let spec = if nested.nesting == Nesting::Map { &LABELLED } else { &UNLABELLED };
        let parts = block.body.extract_content(spec, &mut self.errors);
        let Some(generator) = self.parse_dynamic_block(block, &parts) else {
            instances.is_count_unknown = true;
            return;
        };
        let collection = self.eval_for_each(generator.for_each, scope);
        let Some(outer) = scope.filter(|_| collection.is_known()) else {
            let value = self.decode_block_body(generator.content, &nested.block, None);
            instances.decoded.push(Instance { key: Str::new(), value, span: block.span.clone() });
            instances.is_count_unknown = true;
            return;
        };
        let outer_marks = self.marks;
        self.marks |= collection.marks();
        for object in iter_iterator_values(&collection) {
            let scope = IteratorScope { outer, name: &generator.iterator, object };
            let errors_before = self.errors.len();
            let key = generator.label.map(|label| self.eval_label(label, &scope)).unwrap_or_default();
            let value = self.decode_block_body(generator.content, &nested.block, Some(&scope));
            instances.decoded.push(Instance { key, value, span: block.span.clone() });
            // A label that failed to evaluate must not count as a duplicate.
            instances.is_count_unknown |= self.evaluation_failed && generator.label.is_some();
            // The other elements would mostly repeat the same errors.
            if self.errors.len() > errors_before {
                instances.is_count_unknown = true;
                break;
            }
        }
        self.marks = outer_marks;
    }

    fn parse_dynamic_block<'a>(&mut self, block: &Block, parts: &'a Content) -> Option<DynamicBlock<'a>> {
        let [content] = parts.blocks.as_slice() else {
            let summary = if parts.blocks.is_empty() {
                "Missing dynamic content block"
            } else {
                "Extraneous dynamic content block"
            };
            self.report_error(&block.span, summary, "A dynamic block needs exactly one content block.");
            return None;
        };
        let iterator = match parts.expr("iterator").map(|expr| (expr.as_keyword(), expr)) {
            None => block.get_generated_kind().into(),
            Some((Some(name), _)) => name,
            Some((None, expr)) => {
                self.report_error(
                    &expr.span,
                    "Invalid dynamic iterator name",
                    "The iterator must be one name, with no quotes.",
                );
                return None;
            }
        };
        let label = match parts.expr("labels").map(|expr| (expr.as_list(), expr)) {
            None => None,
            Some((Some([label]), _)) => Some(label),
            Some((_, expr)) => {
                self.report_error(
                    &expr.span,
                    "Invalid dynamic block labels",
                    "Write exactly one label, in brackets.",
                );
                return None;
            }
        };
        Some(DynamicBlock { for_each: parts.expr("for_each")?, iterator, label, content: &content.body })
    }

    /// Evaluates `for_each`. The result is unknown after an error.
    fn eval_for_each(&mut self, for_each: &Expr, scope: MaybeScope<'_>) -> Value {
        if let Some(value) = self.eval_in_scope(for_each, scope) {
            let is_collection = value.length().is_some() || (!value.is_known() && !value.ty().is_primitive());
            if is_collection {
                return value;
            }
            let actual = if value.is_null() {
                "null".to_owned()
            } else {
                format!("of type {}", value.ty().to_short_name())
            };
            let detail =
                format!("A list, set, tuple, map or object is required, but this value is {actual}.");
            self.report_error(&for_each.span, "Invalid dynamic for_each value", detail);
        }
        Value::unknown(Type::Dynamic)
    }

    fn eval_label(&mut self, label: &Expr, scope: &dyn Scope) -> Str {
        let Some(value) = self.eval_in_scope(label, Some(scope)) else { return Str::new() };
        let text = convert_value(&value, &Type::String).ok().filter(|text| text.marks().is_empty());
        text.and_then(|text| text.as_string().cloned()).unwrap_or_else(|| {
            let detail = "A label must be a string that is known, and not null, sensitive or ephemeral.";
            self.report_error(&label.span, "Invalid dynamic block label", detail);
            Str::new()
        })
    }
}

/// The iterator's value for each element of `collection`.
fn iter_iterator_values(collection: &Value) -> impl Iterator<Item = Value> {
    collection.children().map(|(step, element)| {
        let key = match step {
            _ if matches!(collection.kind(), Kind::Set(_)) => element.clone(),
            Step::Attr(name) | Step::Key(name) => Value::string(name),
            Step::Index(index) => Value::number(index),
        };
        let entries = vec![("key".into(), key), ("value".into(), element.clone())];
        Value::from_sorted_object(entries).with_marks(collection.marks())
    })
}
