//! Finds and parses the test files of one directory or of a whole tree.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use config::FileKind;
use config::settings::Dialect;
use config::test::{TestFile, split_test_name};
use lang::{Diagnostic, Diagnostics, SourceFile};

use crate::TestOptions;

/// The selected test files of one module or stack.
pub(crate) struct SuiteFiles {
    /// The directory, relative to [`TestOptions::directory`]. Empty for that directory itself.
    pub prefix: PathBuf,
    pub files: Vec<Arc<TestFile>>,
    pub diagnostics: Diagnostics,
}

/// Returns the directories that have selected test files, and the diagnostics of the selection.
pub(crate) fn discover_suites(options: &TestOptions) -> (Vec<SuiteFiles>, Diagnostics) {
    let filters: BTreeSet<_> =
        options.filters.iter().map(|filter| normalize_path(Path::new(filter))).collect();
    let (mut suites, mut diagnostics, mut all_paths) = (Vec::new(), Vec::new(), BTreeSet::new());
    for prefix in list_directories(options) {
        let directory = options.directory.join(&prefix);
        let mut suite = SuiteFiles { prefix, files: Vec::new(), diagnostics: Vec::new() };
        for name in list_test_files(&directory, options, &mut diagnostics) {
            let path = normalize_path(&suite.prefix.join(&name));
            // A test directory that has module files is also visited as a directory of its own.
            if !all_paths.insert(path.clone()) || !(filters.is_empty() || filters.contains(&path)) {
                continue;
            }
            match config::read_text(&directory, &name) {
                Ok(text) => {
                    let (file, file_diagnostics) = TestFile::parse(&SourceFile::new(name, text), &directory);
                    suite.files.push(Arc::new(file));
                    suite.diagnostics.extend(file_diagnostics);
                }
                Err(error) => suite.diagnostics.push(error),
            }
        }
        if !suite.files.is_empty() || !suite.diagnostics.is_empty() {
            suites.push(suite);
        }
    }
    // As in Terraform, an invalid module fails although it has no test.
    if all_paths.is_empty() {
        let module = install::load_root_module(&options.directory, options.project.install.invoked_as);
        diagnostics.extend(module.err().into_iter().flatten());
    }
    let build_diagnostic =
        if options.allows_unmatched_filters { Diagnostic::warning } else { Diagnostic::error };
    diagnostics.extend(filters.difference(&all_paths).map(|filter| {
        let filter = filter.to_string_lossy();
        build_diagnostic(
            "Unknown test file",
            format!("The filter {filter:?} is not the path of a test file."),
        )
        .with_suggestion(&filter, all_paths.iter().filter_map(|path| path.to_str()))
    }));
    (suites, diagnostics)
}

/// Returns the directories to test, relative to [`TestOptions::directory`] and sorted.
pub(crate) fn list_directories(options: &TestOptions) -> Vec<PathBuf> {
    let mut directories = BTreeSet::from([PathBuf::new()]);
    if options.is_recursive {
        let is_configuration = |path: &PathBuf| {
            matches!(FileKind::from_path(&path.to_string_lossy()), Some(FileKind::Module | FileKind::Stack))
        };
        let files = walk_files(&options.directory).filter(is_configuration);
        directories.extend(
            files.filter_map(|path| Some(path.parent()?.strip_prefix(&options.directory).ok()?.into())),
        );
    }
    directories.into_iter().collect()
}

/// Iterates over the files below `directory`, except hidden ones and those of stores and package managers.
pub(crate) fn walk_files(directory: &Path) -> impl Iterator<Item = PathBuf> {
    const GENERATED_NAMES: [&str; 3] =
        [crate::state_directory::STATE_DIRECTORY, state::STATE_DIR, "node_modules"];
    let entries = config::iter_visible_entries(walkdir::WalkDir::new(directory), &GENERATED_NAMES).flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}

/// Returns the sorted paths of the test files of `directory`, relative to it.
fn list_test_files(directory: &Path, options: &TestOptions, diagnostics: &mut Diagnostics) -> Vec<String> {
    let mut paths = Vec::new();
    for subdirectory in BTreeSet::from([PathBuf::new(), normalize_path(Path::new(&options.test_directory))]) {
        match config::list_files(&directory.join(&subdirectory), |name| split_test_name(name).is_some()) {
            Ok(names) => paths.extend(names.iter().map(|name| subdirectory.join(name).display().to_string())),
            Err(error) if !directory.join(&subdirectory).is_dir() => {
                if options.test_directory != "tests" && !options.is_recursive {
                    let detail =
                        format!("The test directory {} cannot be read: {error}.", subdirectory.display());
                    diagnostics.push(Diagnostic::warning("Test directory does not exist", detail));
                }
            }
            Err(error) => {
                let detail = format!("{} cannot be listed: {error}.", directory.join(subdirectory).display());
                diagnostics.push(Diagnostic::error("Unreadable directory", detail));
            }
        }
    }
    paths.sort();
    let get_dialect = |path: &str| split_test_name(path).map(|(_, dialect)| dialect);
    if paths.iter().all(|path| get_dialect(path) == Some(Dialect::Terraform)) {
        return paths;
    }
    let invoked_as = options.project.install.invoked_as;
    let dialect = install::select_dialect(directory, invoked_as).dialect;
    let is_read = |path: &&String| match get_dialect(path) {
        own if own == Some(dialect) => true,
        Some(Dialect::OpenTofu) => {
            invoked_as.is_none() && !paths.contains(&replace_suffix(path, "tofutest", "tftest"))
        }
        _ => !paths.contains(&replace_suffix(path, "tftest", "tofutest")),
    };
    paths.iter().filter(is_read).cloned().collect()
}

fn replace_suffix(path: &str, old: &str, new: &str) -> String {
    path.rsplit_once(old)
        .map_or_else(|| path.to_owned(), |(stem, extension)| format!("{stem}{new}{extension}"))
}

/// Removes the `.` components of `path`, and each `..` that follows a name.
pub(crate) fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normalized.file_name().is_some() => _ = normalized.pop(),
            other => normalized.push(other),
        }
    }
    normalized
}
