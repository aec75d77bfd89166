//! Reuses the index entries of the blocks that an edit did not change.

use foldhash::HashMap;
use lang::{FileStructure, Item, TokenKind};
use parking_lot::Mutex;

use super::FileIndex;

/// The entries of each top-level block of the version that was indexed last, by the block's text.
#[derive(Default)]
pub(crate) struct IndexCache(Mutex<HashMap<Box<str>, CachedBlock>>);

struct CachedBlock {
    /// The offset that the block had when it was indexed.
    start: usize,
    index: FileIndex,
}

impl IndexCache {
    /// Returns the entries of all items of `structure`. `index_item` is called for those that are not cached.
    pub(super) fn index_items(
        &self,
        structure: &FileStructure,
        index_item: impl Fn(&Item) -> FileIndex,
    ) -> FileIndex {
        let tokens = structure.tokens.iter();
        let missing_delimiter_offsets: Vec<_> = tokens
            .filter(|token| token.range.start == token.range.end && matches!(token.kind, TokenKind::Close(_)))
            .map(|token| token.range.start)
            .collect();
        let (mut blocks, mut index) = (self.0.lock(), FileIndex::default());
        let mut previous = std::mem::take(&mut *blocks);
        blocks.reserve(structure.items.len());
        for item in &structure.items {
            let (range, text) = (item.span.range(), item.span.text());
            // The structure of a block with an unclosed delimiter depends on the rest of the file.
            let next_missing = missing_delimiter_offsets.partition_point(|offset| *offset < range.start);
            if missing_delimiter_offsets.get(next_missing).is_some_and(|offset| *offset <= range.end) {
                index.append_entries(&index_item(item), 0);
                continue;
            }
            let (text, block) = previous.remove_entry(text).unwrap_or_else(|| {
                (text.into(), CachedBlock { start: range.start, index: index_item(item) })
            });
            index.append_entries(&block.index, range.start.cast_signed() - block.start.cast_signed());
            blocks.insert(text, block);
        }
        index
    }
}
