//! Classifies configuration files by name, and reads them from disk.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use lang::{Diagnostic, MAX_SOURCE_BYTES, SourceFile, Span};

/// One file's text, named by its path from the root directory.
pub type File = Arc<SourceFile>;

/// The language that a file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    Module,
    Stack,
    Deployment,
    Query,
}

const SUFFIXES: [(&str, FileKind); 12] = [
    (".tf", FileKind::Module),
    (".tf.json", FileKind::Module),
    (".tofu", FileKind::Module),
    (".tofu.json", FileKind::Module),
    (".tfcomponent.hcl", FileKind::Stack),
    (".tfcomponent.json", FileKind::Stack),
    (".tfstack.hcl", FileKind::Stack),
    (".tfstack.json", FileKind::Stack),
    (".tfdeploy.hcl", FileKind::Deployment),
    (".tfdeploy.json", FileKind::Deployment),
    (".tfquery.hcl", FileKind::Query),
    (".tfquery.json", FileKind::Query),
];

impl FileKind {
    /// Returns the kind of the file at `path`, or `None` for hidden files and editor backups.
    pub fn from_path(path: &str) -> Option<FileKind> {
        split_name(path).map(|(_, kind)| kind)
    }
}

/// Whether the file at `path` is part of a module.
pub fn is_module_file(path: &str) -> bool {
    FileKind::from_path(path) == Some(FileKind::Module)
}

/// Returns the stem and the kind of the file at `path`.
pub(crate) fn split_name(path: &str) -> Option<(&str, FileKind)> {
    let name = path.rsplit('/').next().filter(|name| !name.starts_with('.'))?;
    SUFFIXES.iter().find_map(|(suffix, kind)| Some((name.strip_suffix(suffix)?, *kind)))
}

/// Returns the sorted names of the files in `directory` that match `predicate`.
pub fn list_files(directory: &Path, predicate: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if predicate(&name) && !entry.file_type()?.is_dir() {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// Reads the file `name`, which is relative to `root` or absolute.
pub fn read_text(root: &Path, name: &str) -> Result<String, Diagnostic> {
    read_with_size_limit(&root.join(name)).map_err(|error| build_read_error(name, &error))
}

/// Like [`read_text`], for a file that need not exist.
pub fn read_optional_text(root: &Path, name: &str) -> Result<Option<String>, Diagnostic> {
    match read_with_size_limit(&root.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(|error| build_read_error(name, &error)),
    }
}

fn read_with_size_limit(path: &Path) -> io::Result<String> {
    let file = std::fs::File::open(path)?;
    let limit = MAX_SOURCE_BYTES as u64;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
    if file.take(limit + 1).read_to_end(&mut bytes)? > MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

fn build_read_error(name: &str, error: &io::Error) -> Diagnostic {
    let detail = format!("{name} could not be read: {error}.");
    Diagnostic::error("Unreadable file", detail).at(&Span::from_name(name))
}
