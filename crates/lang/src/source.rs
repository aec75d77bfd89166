//! Source files and positions in them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use crate::diagnostic::SecretRegions;
use crate::{SourceLog, Str, SuggestionBudget};

/// A byte range of a source file. It keeps the file alive, so a diagnostic needs no source map.
#[derive(Clone)]
pub struct Span {
    file: Arc<SourceFile>,
    start: u32,
    end: u32,
}

/// The name and text of one file.
pub struct SourceFile {
    /// The path relative to the root directory, or a description such as `<console>`.
    pub name: Str,
    /// The whole text.
    pub text: String,
    secret: bool,
    line_starts: OnceLock<Vec<usize>>,
    /// The offset of each top-level item, and its header if it is a block.
    pub(crate) top_level_items: OnceLock<Vec<(usize, Option<String>)>>,
    pub(crate) secret_regions: OnceLock<SecretRegions>,
    pub(crate) suggestion_budget: SuggestionBudget,
    secret_copy: OnceLock<Arc<SourceFile>>,
    is_ascii: OnceLock<bool>,
    /// Weak, because logged values can refer to the file.
    log: Weak<SourceLog>,
}

/// A line and column in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Position {
    /// The line number, starting at 1.
    pub line: usize,
    /// The column in grapheme clusters, starting at 1.
    pub column: usize,
}

impl SourceFile {
    /// A file whose lines diagnostics may quote.
    pub fn new(name: impl Into<Str>, text: impl Into<String>) -> Arc<Self> {
        Self::from_parts(name.into(), text.into(), false, Weak::new())
    }

    /// A file that may contain secrets, such as a variable file. Diagnostics never quote its lines.
    pub fn secret(name: impl Into<Str>, text: impl Into<String>) -> Arc<Self> {
        Self::from_parts(name.into(), text.into(), true, Weak::new())
    }

    /// A file whose decoding and evaluation are recorded in `log`.
    pub fn logged(name: impl Into<Str>, text: impl Into<String>, log: &Arc<SourceLog>) -> Arc<Self> {
        Self::from_parts(name.into(), text.into(), false, Arc::downgrade(log))
    }

    fn from_parts(name: Str, text: String, secret: bool, log: Weak<SourceLog>) -> Arc<Self> {
        let (line_starts, top_level_items, secret_regions, suggestion_budget, secret_copy, is_ascii) =
            Default::default();
        Arc::new(Self {
            name,
            text,
            secret,
            line_starts,
            top_level_items,
            secret_regions,
            suggestion_budget,
            secret_copy,
            is_ascii,
            log,
        })
    }

    pub(crate) fn get_log(&self) -> Option<Arc<SourceLog>> {
        self.log.upgrade()
    }

    /// Whether diagnostics must not quote the text.
    pub fn is_secret(&self) -> bool {
        self.secret
    }

    /// Returns the number (from 1) and byte range of the line that contains `offset`, without its line feed.
    pub(crate) fn find_line(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(index, _)| index + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        let end = starts.get(line).map_or(self.text.len(), |next| next - 1);
        (line, starts[line - 1]..end)
    }

    fn compute_position(&self, offset: usize) -> Position {
        let (line, bytes) = self.find_line(offset);
        let before = self.text[bytes.start..offset].trim_start_matches('\u{feff}');
        let is_ascii = *self.is_ascii.get_or_init(|| self.text.is_ascii()) || before.is_ascii();
        let width = if is_ascii { before.len() } else { before.graphemes(true).count() };
        Position { line, column: width + 1 }
    }
}

impl Span {
    /// The byte `range` of `file`, clamped to its length and to character boundaries.
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Self {
        let clamp_offset =
            |offset: usize| file.text.floor_char_boundary(offset.min(u32::MAX as usize)) as u32;
        Self {
            file: Arc::clone(file),
            start: clamp_offset(range.start),
            end: clamp_offset(range.end.max(range.start)),
        }
    }

    /// An empty span for a source that has a `name` but no text, such as a directory or a flag.
    pub fn from_name(name: impl Into<Str>) -> Self {
        Self::new(&SourceFile::new(name, ""), 0..0)
    }

    /// The file that contains this span.
    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    /// The file's path relative to the root directory.
    pub fn file_name(&self) -> &str {
        &self.file.name
    }

    /// The byte offsets in the file.
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The position of the first character.
    pub fn start(&self) -> Position {
        self.file.compute_position(self.start as usize)
    }

    /// The position just after the span.
    pub fn end(&self) -> Position {
        self.file.compute_position(self.end as usize)
    }

    /// The source text covered.
    pub fn text(&self) -> &str {
        &self.file.text[self.range()]
    }

    /// Returns the smallest span that covers this span and `other`, which must be in the same file.
    pub fn extend_to(&self, other: &Span) -> Span {
        Self::new(&self.file, self.start.min(other.start) as usize..self.end.max(other.end) as usize)
    }

    /// The same bytes of a copy of the file whose lines diagnostics do not quote.
    pub fn to_secret(&self) -> Span {
        if self.file.secret {
            return self.clone();
        }
        let copy_file = || SourceFile::secret(self.file.name.clone(), self.file.text.clone());
        Self::new(self.file.secret_copy.get_or_init(copy_file), self.range())
    }

    fn as_sort_key(&self) -> (&str, u32, u32) {
        (&self.file.name, self.start, self.end)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.as_sort_key() == other.as_sort_key()
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_sort_key().hash(state);
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// Spans sort by file name, then by offset.
impl Ord for Span {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.as_sort_key().cmp(&other.as_sort_key())
    }
}

/// Prints `file:line`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.file.find_line(self.start as usize).0)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.start().column)
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceFile").field("name", &&*self.name).finish_non_exhaustive()
    }
}
