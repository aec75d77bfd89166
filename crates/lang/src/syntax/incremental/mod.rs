//! Parses an edited file by reusing the top-level blocks of an earlier version.
//!
//! A top-level block's syntax does not depend on the text around it. So if the text between two blocks parses
//! separately, the blocks before and after it are those of the earlier version, at new offsets.

mod relocation;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::body::Form;
use super::{Input, Parsed, native};
use crate::{Block, Body, SourceFile, Span, Str};
use relocation::Relocation;

/// The last valid version of each file, by name. A result that uses it equals that of parsing the whole file.
#[derive(Default)]
pub struct ParseCache(Mutex<HashMap<Str, Body>>);

/// The difference between a file and its last valid version.
pub(super) struct Edit<'a> {
    file: &'a Arc<SourceFile>,
    previous: Body,
    /// The number of equal bytes at the start of both texts.
    prefix_length: usize,
    /// The number of equal bytes at the end of both texts, after the prefix.
    suffix_length: usize,
}

impl ParseCache {
    pub(super) fn find_edit<'a>(&self, file: &'a Arc<SourceFile>) -> Option<Edit<'a>> {
        let previous = self.0.lock().get(&file.name)?.clone();
        let (old, new) = (previous.span().file().text.as_bytes(), file.text.as_bytes());
        let prefix_length = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let suffixes = old[prefix_length..].iter().rev().zip(new[prefix_length..].iter().rev());
        let suffix_length = suffixes.take_while(|(old, new)| old == new).count();
        Some(Edit { file, previous, prefix_length, suffix_length })
    }

    /// Top-level arguments must be unique in the whole file, so a `body` that has any is not stored.
    pub(super) fn store_body(&self, body: &Body) {
        if body.as_parts().0.is_empty() {
            let _replaced = self.0.lock().insert(body.span().file().name.clone(), body.clone());
        }
    }
}

impl Edit<'_> {
    /// Parses the file. Only the blocks that the edit touches are parsed, unless they are invalid without the rest.
    pub fn parse_body(&self) -> Parsed<Body> {
        let (blocks, text) = (self.previous.as_parts().1, &self.file.text);
        let (old_length, new_length) = (self.get_previous_text().len(), text.len());
        if self.prefix_length == old_length.max(new_length) {
            return self.splice_blocks(blocks, new_length..new_length, &[]);
        }
        let (before, start) = match blocks.partition_point(|block| get_start(block) <= self.prefix_length) {
            0 | 1 => (&[][..], new_length - Input::from_file(self.file).text.len()),
            count => (&blocks[..count - 1], get_start(&blocks[count - 1])),
        };
        let after =
            &blocks[blocks.partition_point(|block| get_start(block) <= old_length - self.suffix_length)..];
        if let Some(end) = after.first().map(|block| get_start(block) + new_length - old_length)
            && text[..end].trim_end_matches([' ', '\t']).ends_with('\n')
            && let Ok(body) = self.splice_blocks(before, start..end, after)
        {
            return Ok(body);
        }
        self.splice_blocks(before, start..new_length, &[])
    }

    /// Returns the block whose lines are `range`, if the edit did not touch it.
    pub fn find_unchanged_block(&self, range: Range<usize>) -> Option<Block> {
        let (old_text, new_length) = (self.get_previous_text(), self.file.text.len());
        let (start, relocation) = if range.end <= self.prefix_length {
            (range.start, Relocation::new(self.file, 0))
        } else if range.start >= new_length - self.suffix_length {
            (range.start + old_text.len() - new_length, self.get_suffix_relocation())
        } else {
            return None;
        };
        let blocks = self.previous.as_parts().1;
        let index = blocks.binary_search_by_key(&start, get_start).ok()?;
        let gap =
            old_text.get(start + range.len()..blocks.get(index + 1).map_or(old_text.len(), get_start))?;
        // Recovery may have ended the item before the block's closing brace, or inside a comment after it.
        let is_whole = !gap.contains('}') && self.file.text[range].ends_with('\n');
        is_whole.then(|| relocation.relocate_block(&blocks[index]))
    }

    /// Parses the text in `range`, and puts its items between the earlier version's blocks `before` and `after`.
    fn splice_blocks(&self, before: &[Block], range: Range<usize>, after: &[Block]) -> Parsed<Body> {
        let parsed = native::parse_body(&Input::from_span(&Span::new(self.file, range)))?;
        let (attributes, parsed_blocks) = parsed.as_parts();
        let mut blocks = Vec::with_capacity(before.len() + parsed_blocks.len() + after.len());
        blocks.extend(Relocation::new(self.file, 0).relocate_blocks(before));
        blocks.extend_from_slice(parsed_blocks);
        blocks.extend(self.get_suffix_relocation().relocate_blocks(after));
        let span = Input::from_file(self.file).to_span(0..0);
        Ok(Body::new(Form::Native { attributes: attributes.to_vec(), blocks }, span))
    }

    fn get_previous_text(&self) -> &str {
        &self.previous.span().file().text
    }

    fn get_suffix_relocation(&self) -> Relocation<'_> {
        let growth = self.file.text.len().cast_signed() - self.get_previous_text().len().cast_signed();
        Relocation::new(self.file, growth)
    }
}

fn get_start(block: &Block) -> usize {
    block.span.range().start
}
