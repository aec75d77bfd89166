//! The open documents over the files on disk.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::FileVersion;
use parking_lot::Mutex;
use walkdir::WalkDir;

use crate::document::Document;
use crate::language::Language;
use crate::protocol::format_uri;

/// A snapshot of the open documents. Clones share a cache of the files on disk.
#[derive(Clone, Default)]
pub(crate) struct Workspace {
    /// The canonical workspace directories.
    pub directories: Vec<PathBuf>,
    pub open_documents: BTreeMap<PathBuf, Arc<Document>>,
    disk_cache: Arc<Mutex<HashMap<PathBuf, CachedDocument>>>,
}

/// A document with the version of its file.
type CachedDocument = (FileVersion, Arc<Document>);

impl Workspace {
    pub fn get_document(&self, path: &Path) -> Option<Arc<Document>> {
        if let Some(document) = self.open_documents.get(path) {
            return Some(document.clone());
        }
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        let version = FileVersion::from_metadata(&metadata);
        if let Some((cached_version, document)) = self.disk_cache.lock().get(path)
            && Some(*cached_version) == version
        {
            return Some(document.clone());
        }
        let text = config::read_text(Path::new(""), path.to_str()?).ok()?;
        let document = Arc::new(Document::new(path.into(), format_uri(path), None, text)?);
        self.disk_cache.lock().extend(version.map(|version| (path.into(), (version, document.clone()))));
        Some(document)
    }

    /// Returns the documents of `language` in `directory`, in name order.
    pub fn list_documents(&self, directory: &Path, language: Language) -> Vec<Arc<Document>> {
        self.list_paths(directory, language).iter().filter_map(|path| self.get_document(path)).collect()
    }

    fn list_paths(&self, directory: &Path, language: Language) -> BTreeSet<PathBuf> {
        let names = config::list_files(directory, |_| true).unwrap_or_default();
        let open_paths = self.open_documents.keys().filter(|path| path.parent() == Some(directory)).cloned();
        let paths = names.iter().map(|name| directory.join(name)).chain(open_paths);
        paths.filter(|path| Language::from_path(path) == Some(language)).collect()
    }

    /// Returns the language of the project in `directory`, if it has one. As in the engine, a stack takes precedence.
    pub fn find_project_language(&self, directory: &Path) -> Option<Language> {
        [Language::Stack, Language::Module]
            .into_iter()
            .find(|language| !self.list_paths(directory, *language).is_empty())
    }

    /// Returns the directory of the module or stack that `document` belongs to. A variable file or a test may be in
    /// a subdirectory.
    pub fn find_project_directory(&self, document: &Document) -> PathBuf {
        let own = document.directory();
        let mut candidates =
            own.ancestors().take_while(|directory| *directory == own || self.contains(directory));
        match document.language {
            Language::Variables | Language::Test => candidates
                .find(|directory| self.find_project_language(directory).is_some())
                .unwrap_or(own)
                .into(),
            _ => own.into(),
        }
    }

    /// Whether `path` is inside a workspace directory.
    pub fn contains(&self, path: &Path) -> bool {
        self.directories.iter().any(|directory| path.starts_with(directory))
    }

    /// Returns the open documents, and those in the workspace directories and beside open documents. Hidden
    /// directories, which hold installed modules, and symbolic links to directories are skipped.
    pub fn list_all_documents(&self) -> Vec<Arc<Document>> {
        let open_directories =
            self.open_documents.values().map(|document| self.find_project_directory(document));
        let mut roots: BTreeSet<_> = open_directories.filter(|directory| !self.contains(directory)).collect();
        roots.extend(self.directories.iter().cloned());
        let entries =
            roots.iter().flat_map(|root| config::iter_visible_entries(WalkDir::new(root), &["node_modules"]));
        let mut paths: BTreeSet<_> = self.open_documents.keys().cloned().collect();
        paths.extend(
            entries
                .flatten()
                .map(|entry| entry.into_path())
                .filter(|path| Language::from_path(path).is_some()),
        );
        paths.iter().filter_map(|path| self.get_document(path)).collect()
    }
}

/// Whether `path` is in a directory that installed modules are copied to.
pub(crate) fn is_installed_path(path: &Path) -> bool {
    path.components().any(|part| [".terraform", ".cairn"].iter().any(|name| part.as_os_str() == *name))
}
