//! Reads and parses each directory once, and records a snapshot.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use config::module::Module;
use config::parallel::Memo;
use config::stack::Stack;
use config::tree::{DialectSelection, FileConflict, Snapshot};
use config::{File, FileKind};
use fetch::Context;
use fetch::paths::join_path;
use lang::{Diagnostic, Diagnostics, SourceFile};
use parking_lot::Mutex;

use super::location::{self, LocationCache};

/// The directories of one load, shared between threads.
pub(super) struct DirectoryLoader<'a> {
    pub origin: Origin<'a>,
    /// `None` if downloads are not possible.
    pub context: Option<&'a Context>,
    pub snapshot: Mutex<Snapshot>,
    pub location_cache: LocationCache,
    pub dialect: DialectSelection,
    /// The conflict with the lowest path.
    pub file_conflict: Mutex<Option<FileConflict>>,
    diagnostics: Mutex<Diagnostics>,
    modules: Memo<String, Parsed<Module>>,
    stacks: Memo<String, Parsed<Stack>>,
}

/// The source of the configuration files.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Disk(&'a Path),
    Saved(&'a Snapshot),
}

/// A directory's declarations, or the error message if it cannot be listed.
pub(super) type Parsed<T> = Result<Arc<T>, String>;

/// One directory's files of one kind.
pub(super) struct Files {
    pub files: Vec<File>,
    /// Whether a file could not be read. The error has been reported.
    incomplete: bool,
}

impl<'a> DirectoryLoader<'a> {
    pub(super) fn new(origin: Origin<'a>, context: Option<&'a Context>, dialect: DialectSelection) -> Self {
        Self {
            origin,
            context,
            snapshot: Mutex::new(Snapshot { dialect: dialect.dialect, ..Snapshot::default() }),
            location_cache: LocationCache::default(),
            dialect,
            file_conflict: Mutex::default(),
            diagnostics: Mutex::default(),
            modules: Memo::default(),
            stacks: Memo::default(),
        }
    }

    pub(super) fn report_diagnostics(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.diagnostics.lock().extend(diagnostics);
    }

    pub(super) fn into_results(self) -> (Snapshot, Diagnostics) {
        (self.snapshot.into_inner(), self.diagnostics.into_inner())
    }

    pub(super) fn load_module(&self, dir: &str) -> Parsed<Module> {
        let parse = |files: &[File]| {
            let shared = self.context.and_then(|context| context.environment.options.shared_sources.as_ref());
            let parsed_files = shared.map(|shared| shared.parsed_files.clone());
            let reader = config::Reader { dialect: self.dialect.dialect, parsed_files, ..Default::default() };
            Module::parse_with_reader(&[files, &self.read_query_files(dir)].concat(), reader)
        };
        self.modules.get_or_compute(dir.into(), || {
            self.parse_directory(dir, FileKind::Module, parse, |parsed| &mut parsed.incomplete)
        })
    }

    /// Returns the query files in `dir` if it is the root directory and the options include them.
    fn read_query_files(&self, dir: &str) -> Vec<File> {
        let is_included =
            self.context.is_some_and(|context| context.environment.options.includes_query_files);
        let files = (is_included && dir == fetch::paths::ROOT).then(|| self.read_files(dir, FileKind::Query));
        files.and_then(Result::ok).map(|file_set| file_set.files).unwrap_or_default()
    }

    pub(super) fn load_stack(&self, dir: &str) -> Parsed<Stack> {
        self.stacks.get_or_compute(dir.into(), || {
            self.parse_directory(dir, FileKind::Stack, Stack::parse, |parsed| &mut parsed.incomplete)
        })
    }

    /// Whether the module that was read from `dir` has any file.
    pub(super) fn has_module_files(&self, dir: &str) -> bool {
        self.snapshot
            .lock()
            .list_files(dir)
            .any(|(name, _)| FileKind::from_path(name) == Some(FileKind::Module))
    }

    fn parse_directory<T>(
        &self,
        dir: &str,
        kind: FileKind,
        parse: impl FnOnce(&[File]) -> (T, Diagnostics),
        incomplete: fn(&mut T) -> &mut bool,
    ) -> Parsed<T> {
        let file_set =
            self.read_files(dir, kind).map_err(|error| location::format_read_error(dir, &error))?;
        let (mut declarations, diagnostics) = parse(&file_set.files);
        *incomplete(&mut declarations) |= file_set.incomplete;
        self.report_diagnostics(diagnostics);
        Ok(Arc::new(declarations))
    }

    fn get_overlay(&self) -> Option<&'a crate::Overlay> {
        self.context?.environment.options.overlay.as_deref()
    }

    fn find_unsaved_files(&self, dir: &str) -> Option<&'a BTreeMap<String, String>> {
        self.get_overlay()?.find_files(&self.context?.environment.root.join(dir))
    }

    pub(super) fn list_file_names(&self, dir: &str, kind: FileKind) -> io::Result<Vec<String>> {
        let has_kind = |name: &str| FileKind::from_path(name) == Some(kind);
        match self.origin {
            Origin::Disk(root) => {
                let mut names = config::list_files(&root.join(dir), has_kind)?;
                if let Some(unsaved) = self.find_unsaved_files(dir) {
                    names.extend(unsaved.keys().filter(|name| has_kind(name)).cloned());
                    names.sort();
                    names.dedup();
                }
                Ok(names)
            }
            Origin::Saved(snapshot) => {
                let files = snapshot.directories.get(dir).ok_or(io::ErrorKind::NotFound)?;
                Ok(files.keys().filter(|name| has_kind(name)).cloned().collect())
            }
        }
    }

    fn select_display_name(&self, path: String) -> String {
        let options = self.context.map(|context| &context.environment.options);
        let name = match self.origin {
            Origin::Saved(snapshot) => snapshot.display_names.get(&path).cloned(),
            Origin::Disk(_) => options.and_then(|options| Some(options.display_name.as_ref()?(&path))),
        };
        let Some(name) = name else { return path };
        self.snapshot.lock().display_names.insert(path, name.clone());
        name
    }

    pub(super) fn read_files(&self, dir: &str, kind: FileKind) -> io::Result<Files> {
        let mut file_set = Files { files: Vec::new(), incomplete: false };
        let (mut texts, unsaved) = (Vec::new(), self.find_unsaved_files(dir));
        for name in self.select_files(dir, self.list_file_names(dir, kind)?) {
            let path = join_path(dir, &name);
            let text = match self.origin {
                _ if let Some(text) = unsaved.and_then(|files| files.get(&name)) => Ok(text.clone()),
                Origin::Disk(root) => config::read_text(root, &path),
                Origin::Saved(snapshot) => Ok(snapshot.directories[dir][&name].clone()),
            };
            match text {
                Ok(text) => {
                    file_set.files.push(match self.get_overlay() {
                        Some(overlay) => SourceFile::logged(path, text.clone(), &overlay.log),
                        None => SourceFile::new(self.select_display_name(path), text.clone()),
                    });
                    texts.push((name, text));
                }
                Err(error) => {
                    file_set.incomplete = true;
                    self.report_diagnostics([error]);
                }
            }
        }
        self.snapshot.lock().directories.entry(dir.into()).or_default().extend(texts);
        Ok(file_set)
    }
}
