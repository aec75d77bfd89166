//! Collects the blocks of one type into a value, by the type's nesting.

use std::collections::HashSet;

use super::{Decoder, MaybeScope};
use crate::schema::{NestedBlock, Nesting};
use crate::{Block, Span, Str, Value};

/// The decoded blocks of one type, literal and generated, in source order.
#[derive(Default)]
pub(super) struct Instances {
    pub decoded: Vec<Instance>,
    /// Whether the number of blocks is unknown.
    pub is_count_unknown: bool,
}

pub(super) struct Instance {
    /// The label of a block that is nested as a map; otherwise empty.
    pub key: Str,
    pub value: Value,
    pub span: Span,
}

impl Decoder {
    /// Decodes all `blocks` of the type `name`. Returns `None` if they expand to no blocks.
    pub(super) fn decode_blocks(
        &mut self,
        name: &str,
        nested: &NestedBlock,
        blocks: &[&Block],
        scope: MaybeScope<'_>,
    ) -> Option<Value> {
        let mut instances = Instances::default();
        for block in blocks {
            if block.is_dynamic() {
                self.expand_dynamic_block(block, nested, scope, &mut instances);
            } else {
                let value = self.decode_block_body(&block.body, &nested.block, scope);
                let key = block.labels.first().cloned().unwrap_or_default();
                instances.decoded.push(Instance { key, value, span: block.span.clone() });
            }
        }
        if instances.is_count_unknown || scope.is_none() {
            // Providers expect a single block to be present, with unknown arguments.
            let single = instances.decoded.pop().filter(|_| nested.nesting.is_single());
            return Some(single.map_or_else(|| Value::unknown(nested.to_type()), |instance| instance.value));
        }
        self.check_block_count(name, nested, &instances.decoded);
        collect_blocks(nested, instances.decoded)
    }

    fn check_block_count(&mut self, name: &str, nested: &NestedBlock, instances: &[Instance]) {
        match (nested.nesting, instances) {
            (Nesting::Single | Nesting::Group, [_, second, ..]) => {
                self.report_error(
                    &second.span,
                    format!("Duplicate {name} block"),
                    format!("Only one {name:?} block is allowed."),
                );
            }
            (Nesting::Map, _) => {
                let mut keys = HashSet::new();
                for duplicate in instances.iter().filter(|instance| !keys.insert(&instance.key)) {
                    let detail =
                        format!("There is already a {name:?} block with the label {:?}.", duplicate.key);
                    self.report_error(&duplicate.span, format!("Duplicate {name} block"), detail);
                }
            }
            (Nesting::List | Nesting::Set, [first, ..]) if instances.len() < nested.min_items => {
                self.report_too_few_blocks(name, nested, &first.span);
            }
            (Nesting::List | Nesting::Set, _) if nested.max_items > 0 => {
                if let Some(extra) = instances.get(nested.max_items) {
                    let detail =
                        format!("No more than {} allowed.", format_block_count(nested.max_items, name));
                    self.report_error(&extra.span, format!("Too many {name} blocks"), detail);
                }
            }
            _ => {}
        }
    }

    pub(super) fn report_too_few_blocks(&mut self, name: &str, nested: &NestedBlock, span: &Span) {
        match nested.nesting {
            Nesting::Single => self.report_error(
                span,
                format!("Missing {name} block"),
                format!("A {name:?} block is required."),
            ),
            Nesting::List | Nesting::Set => {
                let detail = format!("At least {} required.", format_block_count(nested.min_items, name));
                self.report_error(span, format!("Insufficient {name} blocks"), detail);
            }
            Nesting::Group | Nesting::Map => {}
        }
    }
}

fn format_block_count(blocks: usize, name: &str) -> String {
    format!("{blocks} {name:?} {}", if blocks == 1 { "block is" } else { "blocks are" })
}

fn collect_blocks(nested: &NestedBlock, instances: Vec<Instance>) -> Option<Value> {
    let (keys, values): (Vec<Str>, Vec<Value>) =
        instances.into_iter().map(|instance| (instance.key, instance.value)).unzip();
    let (first, element) = (values.first()?, nested.block.ty().clone());
    Some(match nested.nesting {
        Nesting::Single | Nesting::Group => first.clone(),
        Nesting::List if nested.is_structural() => Value::tuple(values),
        Nesting::List => Value::list(element, values),
        Nesting::Set => Value::set(element, values),
        Nesting::Map if nested.is_structural() => Value::object(keys.into_iter().zip(values)),
        Nesting::Map => Value::map(element, keys.into_iter().zip(values)),
    })
}
