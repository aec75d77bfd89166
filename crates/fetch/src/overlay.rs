//! Unsaved text that takes precedence over the files on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::SourceLog;

/// An editor's view of the file system. An installer that has one writes nothing in the project and downloads nothing.
#[derive(Default)]
pub struct Overlay {
    /// The text of each file, by canonical directory and file name. The file need not exist.
    pub directories: BTreeMap<PathBuf, BTreeMap<String, String>>,
    /// The log of every configuration file that is loaded.
    pub log: Arc<SourceLog>,
}

impl Overlay {
    /// Returns the unsaved files in `directory`, by name.
    pub fn find_files(&self, directory: &Path) -> Option<&BTreeMap<String, String>> {
        self.directories.get(&directory.canonicalize().ok()?)
    }
}
