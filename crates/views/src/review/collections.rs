//! Diffs of maps, objects, lists and sets.

use lang::{AttributeName, Kind, Quoted, Step, Str, Value};

use super::align::Pair;
use super::context::{Members, ValueContext};
use super::diff::{Diff, classify_change, is_near_change};
use super::listing::{HiddenChange, Mark, Note};

impl Diff {
    /// `known` is `pair` without its null and unknown sides.
    pub(super) fn write_collection(&mut self, context: &ValueContext<'_>, pair: Pair<'_>, known: Pair<'_>) {
        let mark = classify_change(pair);
        let is_mapping = known.iter_sides().any(|side| side.entries().is_some());
        let (open, close) = if is_mapping { ('{', '}') } else { ('[', ']') };
        let arrow = |side: Option<&Value>, other: Option<&Value>| {
            side.filter(|_| other.is_none()).map(Value::unmarked)
        };
        let from = arrow(pair.before, known.before).map(|old| format!("{old} -> ")).unwrap_or_default();
        let to = arrow(pair.after, known.after).map(|new| format!(" -> {new}")).unwrap_or_default();
        let children = known.align_children();
        let is_set = known.iter_sides().any(|side| matches!(side.kind(), Kind::Set(_)));
        let is_retyped = mark == Mark::Update
            && known.iter_sides().count() == 2
            && children.iter().all(|(_, child)| child.is_unchanged());
        let note = if is_set { context.get_value_note(mark) } else { context.get_opening_note(mark) };
        let note = Note::from_parts(note, is_retyped.then_some(HiddenChange::Type));
        self.write_nested(
            mark,
            format!("{}{from}{open}", context.label),
            note,
            format!("{close}{to}{}", context.suffix),
            |diff| match context.members {
                Some(Members { attributes, is_collection: false }) => {
                    diff.write_attributes(context, known, attributes)
                }
                _ if is_mapping => diff.write_mapping(
                    context,
                    children,
                    known.iter_sides().any(|side| matches!(side.kind(), Kind::Map(_))),
                ),
                _ => diff.write_sequence(context, children, !is_set),
            },
        );
    }

    fn write_mapping(&mut self, context: &ValueContext<'_>, children: Vec<(Step, Pair<'_>)>, is_map: bool) {
        let label =
            |name: &Str| if is_map { Quoted(name).to_string() } else { AttributeName(name).to_string() };
        let entries = children
            .iter()
            .filter_map(|(step, pair)| Some((context.build_child(step, label(step.name()?), ""), *pair)));
        self.write_entries(context, entries.collect(), if is_map { "element" } else { "attribute" });
    }

    /// If `is_ordered`, an unchanged primitive element adjacent to a change is kept as context.
    fn write_sequence(
        &mut self,
        context: &ValueContext<'_>,
        children: Vec<(Step, Pair<'_>)>,
        is_ordered: bool,
    ) {
        let folds: Vec<_> = children.iter().map(|(_, pair)| self.should_fold(*pair)).collect();
        let mut folded = 0;
        for (index, (step, pair)) in children.iter().enumerate() {
            let is_simple = pair.iter_sides().all(|side| side.length().is_none());
            if folds[index] && !(is_ordered && is_simple && is_near_change(&folds, index, 1)) {
                folded += 1;
                continue;
            }
            if is_ordered {
                self.write_folded_count(std::mem::take(&mut folded), "element");
            }
            self.write_value(
                &ValueContext { is_in_set: !is_ordered, ..context.build_child(step, String::new(), ",") },
                *pair,
            );
        }
        self.write_folded_count(folded, "element");
    }
}
