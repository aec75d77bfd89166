//! The structure of a file, found from its tokens alone.

use std::ops::Range;
use std::sync::Arc;

use crate::syntax::token::{Delimiter, Token, TokenKind};
use crate::syntax::{Input, Parsed, native};
use crate::{Body, Expr, SourceFile, Span, Str};

/// The tokens and items of a file in the native syntax. Every text has one.
pub struct FileStructure {
    /// All tokens, with ranges in the file. Every opening delimiter has a closing one, which is empty if the text
    /// lacks it.
    pub tokens: Vec<Token>,
    /// The top-level arguments and blocks.
    pub items: Vec<Item>,
    /// For each delimiter, the index of its counterpart; for other tokens, their own index.
    counterparts: Vec<usize>,
}

/// An argument, a block, or a line that is neither.
pub struct Item {
    /// The argument's name or the block's type. Empty if the item does not start with a name.
    pub name: Str,
    /// The text and range of each label. The range of a quoted label excludes its quotes.
    pub labels: Vec<(Str, Range<usize>)>,
    /// From the first token to the last.
    pub span: Span,
    /// What follows the name and the labels.
    pub kind: ItemKind,
    /// The end of the line break after the item, which a heredoc requires.
    line_end: usize,
}

/// The forms of [`Item`].
pub enum ItemKind {
    /// `name = value`, with the indexes of the value's tokens.
    Argument(Range<usize>),
    /// A block, with the byte range between its braces.
    Block(Range<usize>, Vec<Item>),
    /// An incomplete or invalid line.
    Other,
}

impl FileStructure {
    /// Splits `file` into tokens and items.
    pub fn new(file: &Arc<SourceFile>) -> Self {
        let tokens = super::tokens::scan_tokens(&Input::from_file(file));
        let (mut counterparts, mut openers) = ((0..tokens.len()).collect::<Vec<_>>(), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            match token.kind {
                TokenKind::Open(_) => openers.push(index),
                TokenKind::Close(_) if let Some(opener) = openers.pop() => counterparts.swap(opener, index),
                _ => {}
            }
        }
        let mut structure = Self { tokens, items: Vec::new(), counterparts };
        structure.items = structure.split_items(file, 0..structure.tokens.len());
        structure
    }

    /// Returns the index of the token that closes or opens the delimiter at `index`, or `index` for other tokens.
    pub fn get_counterpart(&self, index: usize) -> usize {
        self.counterparts[index]
    }

    /// Iterates over the indexes of the tokens in `range`, without comments and without the contents and closing
    /// tokens of nested delimiters.
    pub fn iter_siblings(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let is_inside = move |index: &usize| *index < range.end;
        let get_next = move |index: &usize| Some(self.counterparts[*index].max(*index) + 1).filter(is_inside);
        std::iter::successors(Some(range.start).filter(is_inside), get_next).filter(|index| {
            !matches!(self.tokens[*index].kind, TokenKind::LineComment | TokenKind::BlockComment)
        })
    }

    fn split_items(&self, file: &Arc<SourceFile>, range: Range<usize>) -> Vec<Item> {
        let siblings: Vec<_> = self.iter_siblings(range).collect();
        let lines = siblings.split_inclusive(|index| self.tokens[*index].kind == TokenKind::Newline);
        lines.filter_map(|line| self.build_item(file, line)).collect()
    }

    fn build_item(&self, file: &Arc<SourceFile>, line: &[usize]) -> Option<Item> {
        let get_kind = |index: &usize| self.tokens[*index].kind;
        let get_end = |index: &usize| self.tokens[self.counterparts[*index]].range.end;
        let line_end = get_end(line.last()?);
        let tokens = &line[..line.len() - usize::from(get_kind(line.last()?) == TokenKind::Newline)];
        let (first, rest) = tokens.split_first()?;
        let span = Span::new(file, self.tokens[*first].range.start..get_end(tokens.last()?));
        let mut item = Item { name: Str::new(), labels: Vec::new(), span, kind: ItemKind::Other, line_end };
        if get_kind(first) != TokenKind::Name {
            return Some(item);
        }
        item.name = file.text[self.tokens[*first].range.clone()].into();
        for index in rest {
            let closer = self.counterparts[*index];
            let get_inside = || self.tokens[*index].range.end..self.tokens[closer].range.start;
            let label = match get_kind(index) {
                TokenKind::Name => self.tokens[*index].range.clone(),
                TokenKind::Open(Delimiter::Quote) => get_inside(),
                TokenKind::Open(Delimiter::Brace) => {
                    item.kind = ItemKind::Block(get_inside(), self.split_items(file, index + 1..closer));
                    break;
                }
                TokenKind::Equal if item.labels.is_empty() => {
                    item.kind = ItemKind::Argument(index + 1..self.counterparts[*tokens.last()?] + 1);
                    break;
                }
                _ => break,
            };
            item.labels.push((file.text[label.clone()].into(), label));
        }
        Some(item)
    }
}

impl Item {
    /// The range of [`Item::name`].
    pub fn name_range(&self) -> Range<usize> {
        self.span.range().start..self.span.range().start + self.name.len()
    }

    /// The items of a block.
    pub fn children(&self) -> &[Item] {
        match &self.kind {
            ItemKind::Block(_, items) => items,
            _ => &[],
        }
    }

    /// Parses the value, if this is a valid argument.
    pub fn parse_value(&self) -> Option<Expr> {
        let ItemKind::Argument(_) = self.kind else { return None };
        Some(self.parse_body().ok()?.as_parts().0.first()?.expr.clone())
    }

    /// Parses the item as if it were a whole file.
    pub(super) fn parse_body(&self) -> Parsed<Body> {
        native::parse_body(&Input::from_span(&Span::new(self.span.file(), self.get_line_range())))
    }

    /// Returns the range of the item and of the line break after it.
    pub(super) fn get_line_range(&self) -> Range<usize> {
        self.span.range().start..self.line_end
    }
}
