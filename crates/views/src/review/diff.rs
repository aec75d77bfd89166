//! Attribute diffs in Terraform's notation. The diff of a value with itself, without folding, is a listing of the
//! value.

use lang::{Str, Value};

use super::align::Pair;
use super::context::ValueContext;
use super::listing::{HiddenChange, Line, Mark, Note, compute_column_width, format_count};
use crate::secrets::Secrets;

/// Attributes that identify an object, and so are never folded.
pub(super) const IDENTIFYING_ATTRIBUTES: [&str; 2] = ["id", "name"];

/// Builds the lines of a diff or of a value listing.
pub struct Diff {
    /// The lines written so far.
    pub lines: Vec<Line>,
    pub(super) depth: usize,
    pub(super) secrets: Secrets,
    pub(super) style: Style,
}

/// Which unchanged values a diff omits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Folds unchanged values.
    Changes,
    /// Also treats empty values as null, because many providers do not distinguish them.
    NotableChanges,
    /// Folds nothing, and writes strings in a form that round-trips.
    FullListing,
}

impl Diff {
    /// Creates an empty diff.
    pub fn new(style: Style, secrets: Secrets) -> Self {
        Self { lines: Vec::new(), depth: 0, secrets, style }
    }

    /// Writes each of `pairs` as `name = value`, with the `=` aligned.
    pub fn write_assignments(&mut self, pairs: &[(&Str, Pair<'_>)]) {
        let width = compute_column_width(pairs.iter().map(|(name, _)| name.as_str()));
        for (name, pair) in pairs {
            self.write_labelled_value(format!("{name:width$} = "), *pair);
        }
    }

    /// Writes `pair` with the prefix `label`.
    pub fn write_labelled_value(&mut self, label: String, pair: Pair<'_>) {
        self.write_value(&ValueContext { label, ..ValueContext::default() }, pair);
    }

    pub(super) fn push_line(&mut self, mark: Mark, text: String, note: Option<Note>) {
        self.lines.push(Line { note, ..Line::new(self.depth, mark, text) });
    }

    pub(super) fn write_nested(
        &mut self,
        mark: Mark,
        open: String,
        note: Option<Note>,
        close: String,
        inner: impl FnOnce(&mut Self),
    ) {
        self.push_line(mark, open, note);
        let length = self.lines.len();
        self.depth += 1;
        inner(self);
        self.depth -= 1;
        match self.lines.get_mut(length - 1..) {
            Some([opening]) => opening.text.push_str(&close),
            _ => self.push_line(Mark::Keep, close, None),
        }
    }

    pub(super) fn write_folded_count(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.push_line(
                Mark::Comment,
                format!("# ({} hidden)", format_count(count, &format!("unchanged {noun}"))),
                None,
            );
        }
    }

    pub(super) fn should_fold(&self, pair: Pair<'_>) -> bool {
        self.style != Style::FullListing && pair.is_unchanged()
    }

    pub(super) fn is_hidden(&self, pair: Pair<'_>) -> bool {
        pair.iter_sides().any(|side| self.secrets.is_hidden(side))
    }

    /// Writes `entries` as aligned assignments. Their labels must not include ` = `.
    pub(super) fn write_entries(
        &mut self,
        parent: &ValueContext<'_>,
        mut entries: Vec<(ValueContext<'_>, Pair<'_>)>,
        noun: &str,
    ) {
        let total_count = entries.len();
        entries.retain(|(context, pair)| {
            !self.should_fold(*pair)
                || (parent.is_in_set && !pair.iter_sides().all(is_empty))
                || (IDENTIFYING_ATTRIBUTES.contains(&&*context.label)
                    && pair.iter_sides().all(|side| side.as_str().is_some()))
        });
        let folded = total_count - entries.len();
        let width = compute_column_width(entries.iter().map(|(context, _)| &context.label));
        for (mut context, pair) in entries {
            let padding = width.saturating_sub(context.label.chars().count());
            context.label.extend(std::iter::repeat_n(' ', padding).chain(" = ".chars()));
            let style = if self.should_fold(pair) { Style::FullListing } else { self.style };
            let outer = std::mem::replace(&mut self.style, style);
            self.write_value(&context, pair);
            self.style = outer;
        }
        self.write_folded_count(folded, noun);
    }

    pub(super) fn write_value(&mut self, context: &ValueContext<'_>, pair: Pair<'_>) {
        let mark = classify_change(pair);
        let ValueContext { label, suffix: end, .. } = context;
        if self.is_hidden(pair) {
            let is_same =
                mark == Mark::Update && pair.before.zip(pair.after).is_some_and(|(a, b)| a.eq_unmarked(b));
            let note =
                Note::from_parts(context.get_value_note(mark), is_same.then_some(HiddenChange::Sensitivity));
            return self.push_line(mark, format!("{label}(sensitive){end}"), note);
        }
        if self.write_structured_string(context, pair) {
            return;
        }
        let known = pair.filter(|side| side.is_known() && !side.is_null());
        let all_sides = |predicate: fn(&Value) -> bool| {
            known.iter_sides().next().is_some() && known.iter_sides().all(predicate)
        };
        if all_sides(|side| side.entries().is_some()) || all_sides(|side| side.elements().is_some()) {
            return self.write_collection(context, pair, known);
        }
        match (pair.before, pair.after) {
            (Some(before), Some(after)) if mark == Mark::Update => {
                self.write_replacement(context, before, after)
            }
            (_, Some(only)) | (Some(only), _) => {
                self.push_line(
                    mark,
                    format!("{label}{}{end}", only.unmarked()),
                    context.get_value_note(mark),
                );
            }
            (None, None) => {}
        }
    }

    /// Writes a change between two values that have no common structure.
    fn write_replacement(&mut self, context: &ValueContext<'_>, before: &Value, after: &Value) {
        let ValueContext { label, suffix: end, .. } = context;
        if before.length().or(after.length()).is_some() {
            // The elements cannot be aligned, so a secret in one value might occur anywhere in the other.
            let marks = before.deep_marks() | after.deep_marks();
            self.write_value(context, Pair { before: Some(&before.marked(marks)), after: None });
            return self.write_value(context, Pair { before: None, after: Some(&after.marked(marks)) });
        }
        let hidden_change = before.eq_unmarked(after).then_some(HiddenChange::Sensitivity);
        let note = Note::from_parts(context.get_value_note(Mark::Update), hidden_change);
        self.push_line(
            Mark::Update,
            format!("{label}{} -> {}{end}", before.unmarked(), after.unmarked()),
            note,
        );
    }
}

pub(crate) fn is_empty(value: &Value) -> bool {
    value.is_null() || value.length() == Some(0) || value.as_str() == Some("")
}

pub(super) fn is_near_change(unchanged: &[bool], index: usize, distance: usize) -> bool {
    unchanged[index.saturating_sub(distance)..]
        .iter()
        .take(index.min(distance) + distance + 1)
        .any(|same| !same)
}

pub(super) fn classify_change(pair: Pair<'_>) -> Mark {
    match (pair.before, pair.after) {
        _ if pair.is_unchanged() => Mark::Keep,
        (None, _) => Mark::Add,
        (_, None) => Mark::Remove,
        _ => Mark::Update,
    }
}
