//! The directory of one state that may have real objects.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use lang::{Diagnostic, Diagnostics, Hint};
use stackeval::Storage;

/// The directory, in a module's or stack's own, that exists while tests have real objects.
pub const STATE_DIRECTORY: &str = "cairn.test-state";

const LOCK_FILE: &str = "lock";
const IGNORE_FILE: &str = ".gitignore";

/// A subdirectory of [`STATE_DIRECTORY`], which no other process uses while this value exists.
pub(crate) struct StateDirectory {
    path: PathBuf,
    _lock: File,
}

impl StateDirectory {
    /// Creates an empty state directory for the module or stack in `directory`.
    pub fn create_in(directory: &Path) -> Result<Self, Diagnostic> {
        let parent = directory.join(STATE_DIRECTORY);
        let path = parent.join(uuid::Uuid::new_v4().to_string());
        let create = || -> io::Result<File> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            fs::write(parent.join(IGNORE_FILE), "*\n")?;
            // The lock is held before another process can find the file.
            let lock = File::create_new(path.join(".lock"))?;
            lock.lock()?;
            fs::rename(path.join(".lock"), path.join(LOCK_FILE))?;
            Ok(lock)
        };
        match create() {
            Ok(lock) => Ok(Self { path, _lock: lock }),
            Err(error) => {
                let detail =
                    format!("A test with real providers keeps its state in {}: {error}.", parent.display());
                Err(Diagnostic::error("Cannot create the state directory", detail))
            }
        }
    }

    /// Locks the state directory at `path`. Returns `None` if a running test uses it.
    pub fn try_lock(path: PathBuf) -> Option<Self> {
        let lock = File::open(path.join(LOCK_FILE)).ok()?;
        lock.try_lock().ok().map(|()| Self { path, _lock: lock })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Deletes the directory, and its parent if no other state remains. A failure leaves only an empty store.
    pub fn remove_files(&self) {
        _ = fs::remove_dir_all(&self.path);
        if let Some(parent) = self.path.parent().filter(|parent| list_subdirectories(parent).is_empty()) {
            _ = fs::remove_file(parent.join(IGNORE_FILE));
            _ = fs::remove_dir(parent);
        }
    }
}

/// Returns the sorted paths of the state directories of the module or stack in `directory`.
pub(crate) fn list_state_directories(directory: &Path) -> Vec<PathBuf> {
    list_subdirectories(&directory.join(STATE_DIRECTORY))
}

fn list_subdirectories(parent: &Path) -> Vec<PathBuf> {
    let paths = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_dir()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Opens the store in the state directory at `path`, whichever store the environment selects for deployments.
pub(crate) fn open_storage(
    path: &Path,
    environment: &BTreeMap<String, String>,
) -> Result<Storage, Diagnostics> {
    let mut environment = environment.clone();
    environment.remove("CAIRN_STATE_URL");
    Storage::open(path, environment)
}

/// Returns a warning if `directory` has a state that no running test uses.
pub(crate) fn warn_of_remaining_objects(directory: &Path) -> Option<Diagnostic> {
    list_state_directories(directory).into_iter().find_map(StateDirectory::try_lock)?;
    let hint = Hint::CleanUpTests;
    let detail = format!("{STATE_DIRECTORY} may have real objects. Destroy them with {hint}.");
    Some(Diagnostic::warning("An earlier test was not cleaned up", detail).with_hints([hint]))
}
