//! Diffs of structured strings: JSON documents and multi-line text.

use lang::Value;

use super::align::{Pair, align_sequences};
use super::context::ValueContext;
use super::diff::{Diff, Style, classify_change, is_near_change};
use super::listing::{HiddenChange, Mark, Note};

/// Unchanged lines kept on each side of a changed one.
const CONTEXT_LINES: usize = 3;

impl Diff {
    /// Returns false, and writes nothing, unless `pair` contains JSON or multi-line strings.
    pub(super) fn write_structured_string(&mut self, context: &ValueContext<'_>, pair: Pair<'_>) -> bool {
        let known = pair.filter(Value::is_known);
        let [before, after] = [known.before, known.after].map(|side| side.and_then(Value::as_str));
        let texts = || before.into_iter().chain(after);
        if texts().count() == 0 || texts().count() != known.iter_sides().count() {
            return false;
        }
        let mark = classify_change(pair);
        let unknown_suffix =
            if pair.after.is_some() && after.is_none() { " -> (known after apply)" } else { "" };
        let (label, end) = (&context.label, context.suffix);
        if self.style != Style::FullListing
            && let (Some(old), Some(new)) = (parse_json_document(before), parse_json_document(after))
        {
            let documents = Pair { before: old.as_ref(), after: new.as_ref() };
            let is_reformatted = mark == Mark::Update && documents.is_unchanged();
            let note = Note::from_parts(
                context.get_value_note(mark),
                is_reformatted.then_some(HiddenChange::Formatting),
            );
            let (open, close) = (format!("{label}jsonencode("), format!("){unknown_suffix}{end}"));
            self.write_nested(mark, open, note, close, |diff| {
                diff.write_value(&ValueContext::default(), documents)
            });
            return true;
        }
        if !texts().any(|text| self.is_multi_line(text)) {
            return false;
        }
        let newline_change = match [before, after].map(|text| Some(text?.ends_with('\n'))) {
            [Some(false), Some(true)] => Some(HiddenChange::FinalNewlineAdded),
            [Some(true), Some(false)] => Some(HiddenChange::FinalNewlineRemoved),
            _ => None,
        };
        let note = Note::from_parts(context.get_value_note(mark), newline_change);
        let (open, close) = (format!("{label}<<-EOT"), format!("EOT{unknown_suffix}{end}"));
        self.write_nested(mark, open, note, close, |diff| diff.write_text_lines(before, after));
        true
    }

    fn is_multi_line(&self, text: &str) -> bool {
        let round_trips = || text.ends_with('\n') && !text.starts_with(char::is_whitespace);
        text.trim_end_matches('\n').contains('\n') && (self.style != Style::FullListing || round_trips())
    }

    fn write_text_lines(&mut self, before: Option<&str>, after: Option<&str>) {
        let [old, new] =
            [before, after].map(|text| text.unwrap_or_default().split_terminator('\n').collect::<Vec<_>>());
        let indices = align_sequences(&old, &new, |_, _, _| false);
        let unchanged: Vec<_> = indices.iter().map(|(old, new)| old.is_some() && new.is_some()).collect();
        let mut folded = 0;
        for (index, pair) in indices.into_iter().enumerate() {
            if self.style != Style::FullListing && !is_near_change(&unchanged, index, CONTEXT_LINES) {
                folded += 1;
                continue;
            }
            self.write_folded_count(std::mem::take(&mut folded), "line");
            let (mark, text) = match pair {
                (Some(_), Some(index)) => (Mark::Keep, new[index]),
                (_, Some(index)) => (Mark::Add, new[index]),
                (index, None) => (Mark::Remove, index.map_or("", |index| old[index])),
            };
            self.push_line(mark, text.into(), None);
        }
        self.write_folded_count(folded, "line");
    }
}

/// Parses `side` as a JSON object or array. Returns `None` if it is present and contains anything else.
fn parse_json_document(side: Option<&str>) -> Option<Option<Value>> {
    let Some(text) = side else { return Some(None) };
    text.trim_start().starts_with(['{', '[']).then(|| lang::codec::json::decode_untyped(text).ok())?.map(Some)
}
