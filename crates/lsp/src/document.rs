//! One version of a file, with its lazily computed structure and symbols.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use config::File;
use lang::{FileStructure, Item, SourceFile, Token};
use serde_json::{Value as Json, json};

use crate::language::Language;
use crate::protocol::{ContentChange, Position, PositionMap, PositionRange};
use crate::symbols::{FileIndex, IndexCache};

/// An immutable version of an open file or of a file on disk.
pub(crate) struct Document {
    pub path: PathBuf,
    /// As the client spelt it, for an open file.
    pub uri: String,
    /// `None` for a file on disk.
    pub version: Option<i64>,
    pub language: Language,
    pub file: File,
    positions: OnceLock<PositionMap>,
    structure: OnceLock<FileStructure>,
    index: OnceLock<FileIndex>,
    /// Shared by all versions of an open file.
    index_cache: Arc<IndexCache>,
}

impl Document {
    /// Returns `None` for a file that Cairn does not read.
    pub fn new(path: PathBuf, uri: String, version: Option<i64>, text: String) -> Option<Self> {
        Some(Self {
            language: Language::from_path(&path)?,
            file: SourceFile::new(path.file_name()?.to_str()?, text),
            path,
            uri,
            version,
            positions: OnceLock::new(),
            structure: OnceLock::new(),
            index: OnceLock::new(),
            index_cache: Arc::default(),
        })
    }

    /// Returns the next version. Each of `changes` applies to the result of the previous one.
    pub fn apply_changes(&self, changes: Vec<ContentChange>, version: Option<i64>) -> Option<Self> {
        let mut text = self.file.text.clone();
        for change in changes {
            let Some(PositionRange { start, end }) = change.range else {
                text = change.text;
                continue;
            };
            let positions = PositionMap::new(&text);
            let [start, end] = [start, end].map(|position| positions.to_offset(&text, position));
            text.replace_range(start..end.max(start), &change.text);
        }
        let document = Self::new(self.path.clone(), self.uri.clone(), version, text)?;
        Some(Self { index_cache: self.index_cache.clone(), ..document })
    }

    pub fn text(&self) -> &str {
        &self.file.text
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn is_json(&self) -> bool {
        self.file.name.ends_with(".json")
    }

    /// Whether the file has tokens and items. JSON files and very large files get diagnostics only.
    pub fn has_structure(&self) -> bool {
        !self.is_json() && self.text().len() <= lang::MAX_RECOVERED_BYTES
    }

    pub fn get_structure(&self) -> &FileStructure {
        self.structure.get_or_init(|| match self.has_structure() {
            true => FileStructure::new(&self.file),
            false => FileStructure::new(&SourceFile::new("", "")),
        })
    }

    pub fn get_items(&self) -> &[Item] {
        &self.get_structure().items
    }

    pub fn get_token_text(&self, token: &Token) -> &str {
        &self.text()[token.range.clone()]
    }

    pub fn get_index(&self) -> &FileIndex {
        self.index.get_or_init(|| FileIndex::new(self.get_structure(), self.language, &self.index_cache))
    }

    pub fn get_positions(&self) -> &PositionMap {
        self.positions.get_or_init(|| PositionMap::new(self.text()))
    }

    pub fn to_offset(&self, position: Position) -> usize {
        self.get_positions().to_offset(self.text(), position)
    }

    pub fn to_range(&self, range: Range<usize>) -> PositionRange {
        self.get_positions().to_range(range)
    }

    pub fn to_location(&self, range: Range<usize>) -> Json {
        json!({"uri": self.uri, "range": self.to_range(range)})
    }

    /// Returns the edit that replaces `range` with `text`, whose line breaks become those of the file.
    pub fn build_edit(&self, range: Range<usize>, text: &str) -> Json {
        let has_crlf = self.text().split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
        let text = if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.into() };
        json!({"range": self.to_range(range), "newText": text})
    }

    /// Returns the edit that appends the top-level `block`, after an empty line.
    pub fn build_append_edit(&self, block: &str) -> Json {
        let separator = match self.text() {
            "" => "",
            text if text.ends_with('\n') => "\n",
            _ => "\n\n",
        };
        self.build_edit(self.text().len()..self.text().len(), &format!("{separator}{block}"))
    }
}
