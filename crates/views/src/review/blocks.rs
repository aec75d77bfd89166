//! Schema-driven diffs of resources, nested blocks and their attributes.

use std::collections::BTreeMap;

use lang::schema::{Attribute, Block, NestedBlock, Nesting};
use lang::{Path, Quoted, Step, Str, Value};

use super::align::Pair;
use super::context::{Members, ValueContext};
use super::diff::{Diff, Style, classify_change, is_empty};
use super::listing::{Mark, wrap_list};

/// A new object with at least this many unknown computed attributes lists their names in one comment.
const MIN_GROUPED_UNKNOWNS: usize = 5;

impl Diff {
    /// Writes a resource between `header {` and `}`. `forcing` contains the paths that force replacement.
    pub fn write_resource(
        &mut self,
        mark: Mark,
        header: &str,
        pair: Pair<'_>,
        schema: &Block,
        forcing: &[Path],
    ) {
        let context = ValueContext {
            replace_paths: forcing.iter().map(|path| path.0.as_slice()).collect(),
            ..ValueContext::default()
        };
        let pair = pair.filter(|side| !side.is_null());
        let unknowns =
            pair.after.filter(|_| pair.before.is_none()).map(|new| list_computed_unknowns(new, schema));
        let unknowns = unknowns.filter(|names| names.len() >= MIN_GROUPED_UNKNOWNS).unwrap_or_default();
        let rest = pair.after.filter(|_| !unknowns.is_empty()).and_then(Value::entries).map(|entries| {
            Value::object(entries.iter().filter(|(name, _)| !unknowns.contains(&name.as_str())).cloned())
        });
        self.write_nested(mark, format!("{header} {{"), None, "}".into(), |diff| {
            diff.write_block_body(&context, Pair { after: rest.as_ref().or(pair.after), ..pair }, schema);
            if !unknowns.is_empty() {
                wrap_list("(known after apply):", &unknowns)
                    .iter()
                    .for_each(|line| diff.push_line(Mark::Comment, format!("# {line}"), None));
            }
        });
    }

    /// Drops the null sides of an attribute, and also empty values if the style is `NotableChanges`.
    fn drop_unset_sides<'a>(&self, pair: Pair<'a>, context: &ValueContext<'_>) -> Pair<'a> {
        let is_empty_change = self.style == Style::NotableChanges
            && context.replace_paths.is_empty()
            && pair.iter_sides().all(is_empty);
        pair.filter(|side| !is_empty_change && !side.is_null())
    }

    fn write_block_body(&mut self, context: &ValueContext<'_>, pair: Pair<'_>, schema: &Block) {
        if self.is_hidden(pair) {
            return self.push_line(
                classify_change(pair),
                "(sensitive)".into(),
                context.get_value_note(classify_change(pair)),
            );
        }
        self.write_attributes(context, pair, &schema.attributes);
        let mut folded = 0;
        for (name, nested) in &schema.blocks {
            let context = context.build_child(&Step::Attr(name.clone()), name.to_string(), "");
            folded +=
                self.write_nested_blocks(&context, pair.get(name).filter(|side| !side.is_null()), nested);
        }
        self.write_folded_count(folded, "block");
    }

    /// Returns the number of folded blocks.
    fn write_nested_blocks(
        &mut self,
        context: &ValueContext<'_>,
        pair: Pair<'_>,
        nested: &NestedBlock,
    ) -> usize {
        let is_single = matches!(nested.nesting, Nesting::Single | Nesting::Group);
        let is_whole = is_single || self.is_hidden(pair);
        if pair.iter_sides().all(|side| side.length() == Some(0)) {
            return 0;
        }
        if pair.after.is_some_and(|after| !after.is_known()) {
            let hidden = |before: &Value| before.marked(pair.iter_sides().map(Value::marks).collect());
            self.write_nested_blocks(
                context,
                Pair { before: pair.before.map(hidden).as_ref(), after: None },
                nested,
            );
            self.push_line(
                Mark::Add,
                format!("{} (known after apply)", context.label),
                context.get_value_note(Mark::Add),
            );
            return 0;
        }
        if is_whole {
            return self.write_block(context, pair, &nested.block);
        }
        // A path cannot address a set element, so every changed element gets the replacement note.
        let all_force =
            context.replace_paths.iter().any(|path| path.is_empty() || nested.nesting == Nesting::Set);
        let write_element = |(step, pair): (Step, Pair<'_>)| {
            let key = step.name().map(|key| format!(" {}", Quoted(key))).unwrap_or_default();
            let mut context = context.build_child(&step, format!("{}{key}", context.label), "");
            context.is_in_set = nested.nesting == Nesting::Set;
            context.replace_paths.extend(all_force.then_some(&[][..]));
            self.write_block(&context, pair, &nested.block)
        };
        pair.align_children().into_iter().map(write_element).sum()
    }

    fn write_block(&mut self, context: &ValueContext<'_>, pair: Pair<'_>, schema: &Block) -> usize {
        if self.should_fold(pair) {
            return 1;
        }
        let mark = classify_change(pair);
        let close =
            if pair.after.is_some_and(|after| !after.is_known()) { "} -> (known after apply)" } else { "}" };
        let open = format!("{} {{", context.label);
        self.write_nested(mark, open, context.get_opening_note(mark), close.into(), |diff| {
            diff.write_block_body(context, pair, schema)
        });
        0
    }

    pub(super) fn write_attributes(
        &mut self,
        context: &ValueContext<'_>,
        pair: Pair<'_>,
        schema: &BTreeMap<Str, Attribute>,
    ) {
        let mut set = Vec::new();
        for (name, attribute) in schema {
            let mut context = context.build_child(&Step::Attr(name.clone()), name.to_string(), "");
            context.members = attribute.nested.as_ref().map(|nested| Members {
                attributes: &nested.attributes,
                is_collection: !matches!(nested.nesting, Nesting::Single | Nesting::Group),
            });
            let pair = self.drop_unset_sides(pair.get(name), &context);
            set.extend(pair.iter_sides().next().map(|_| (context, pair)));
        }
        self.write_entries(context, set, "attribute");
    }
}

/// Returns the names of the unknown computed attributes and blocks of the new `object`.
fn list_computed_unknowns<'a>(object: &'a Value, schema: &Block) -> Vec<&'a str> {
    let entries = object.entries().filter(|_| object.marks().is_empty()).unwrap_or_default();
    let unknown =
        entries.iter().filter(|(name, value)| *name != "id" && !value.is_known() && value.marks().is_empty());
    let computed =
        unknown.filter(|(name, _)| schema.attributes.get(name).is_none_or(|attribute| attribute.computed));
    computed.map(|(name, _)| name.as_str()).collect()
}
