//! The source text around a span, for front ends that quote it in their own format.

use std::ops::Range;
use std::sync::Arc;

use super::render::MAX_QUOTED_LINE_LENGTH;
use super::snippet::may_contain_secret;
use crate::{FileStructure, Item, ItemKind, SourceFile, Span};

/// The maximum number of lines that are quoted for one span.
const MAX_QUOTED_LINES: usize = 200;

impl Span {
    /// Returns the byte range of the whole lines that this span touches, without the last line break. Returns `None`
    /// if one of them is too long to quote or may contain a secret.
    pub fn find_quotable_lines(&self) -> Option<Range<usize>> {
        let (file, range) = (self.file(), self.range());
        let mut lines = vec![file.find_line(range.start).1];
        while let Some(last) =
            lines.last().filter(|last| last.end + 1 < range.end && lines.len() < MAX_QUOTED_LINES)
        {
            lines.push(file.find_line(last.end + 1).1);
        }
        let is_quotable = |line: &Range<usize>| {
            line.len() <= MAX_QUOTED_LINE_LENGTH && !may_contain_secret(file, line.clone())
        };
        let whole = lines.first()?.start..lines.last()?.end;
        (!file.text.is_empty() && lines.iter().all(is_quotable)).then_some(whole)
    }

    /// Returns the header of the top-level block that contains this span, such as `resource "a" "b"`.
    pub fn find_block_header(&self) -> Option<&str> {
        let items = self.file().top_level_items.get_or_init(|| list_top_level_items(self.file()));
        let index = items.partition_point(|(start, _)| *start <= self.range().start).checked_sub(1)?;
        items[index].1.as_deref()
    }
}

/// Returns the offset of each item of `file`, with its header if it is a block. The file may have syntax errors.
fn list_top_level_items(file: &Arc<SourceFile>) -> Vec<(usize, Option<String>)> {
    if file.name.ends_with(".json") {
        return Vec::new();
    }
    let format_header = |item: &Item| {
        item.labels.iter().fold(item.name.to_string(), |header, (label, _)| format!("{header} \"{label}\""))
    };
    let items = FileStructure::new(file).items;
    let describe = |item: &Item| {
        (item.span.range().start, matches!(item.kind, ItemKind::Block(..)).then(|| format_header(item)))
    };
    items.iter().map(describe).collect()
}
