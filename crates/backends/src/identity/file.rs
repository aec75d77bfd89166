//! `cairn.identity`, the committed file that lists the lineage of each deployment's store.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use state::StoreError;

/// The file's name, in the stack's directory. It has no `.json` extension, which `fileset` patterns often match.
pub const IDENTITY_FILE: &str = "cairn.identity";
const COMMENT: &str = "Written by Cairn, which refuses any other state for this stack. Commit this file.";

/// The content of the file. The default value represents a missing file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    #[serde(default)]
    comment: String,
    /// The name of the store, without credentials.
    pub store: String,
    /// The lineage of each deployment, by name.
    pub lineages: BTreeMap<String, String>,
}

/// One directory's file, as read at the start or as last written by this process.
pub(crate) struct IdentityFile {
    directory: PathBuf,
    cached: Mutex<Result<Identity, StoreError>>,
    is_read_only: AtomicBool,
}

impl IdentityFile {
    /// Reads the file eagerly, before any store. An entry is written after its store's first commit, so each listed
    /// store exists.
    pub fn open(directory: &Path) -> Self {
        let cached = Mutex::new(read_identity(&directory.join(IDENTITY_FILE)));
        Self { directory: directory.into(), cached, is_read_only: AtomicBool::new(false) }
    }

    /// An empty identity that neither reads nor writes the file.
    pub fn disabled(directory: &Path) -> Self {
        let cached = Mutex::new(Ok(Identity::default()));
        Self { directory: directory.into(), cached, is_read_only: AtomicBool::new(true) }
    }

    pub fn get_path(&self) -> PathBuf {
        self.directory.join(IDENTITY_FILE)
    }

    pub fn with_identity<T>(&self, read: impl FnOnce(&Identity) -> T) -> Result<T, StoreError> {
        self.cached.lock().as_ref().map(read).map_err(Clone::clone)
    }

    /// Turns later updates into no-ops.
    pub fn set_read_only(&self) {
        self.is_read_only.store(true, Ordering::Relaxed);
    }

    /// Records that `deployment` has `lineage` in `store`, or with `None` removes its entry.
    pub fn set_lineage(
        &self,
        store: &str,
        deployment: &str,
        lineage: Option<&str>,
    ) -> Result<(), StoreError> {
        if self.with_identity(|identity| identity.lineages.get(deployment).map(String::as_str) == lineage)? {
            return Ok(());
        }
        self.update_identity(|path| {
            let mut identity = read_identity(path)?;
            match lineage {
                Some(lineage) => {
                    identity.store = store.into();
                    identity.lineages.insert(deployment.into(), lineage.into())
                }
                None => identity.lineages.remove(deployment),
            };
            Ok(identity)
        })
    }

    /// Replaces all entries, even if the existing file cannot be parsed.
    pub fn replace_lineages(
        &self,
        store: &str,
        lineages: BTreeMap<String, String>,
    ) -> Result<(), StoreError> {
        self.update_identity(|_| Ok(Identity { comment: String::new(), store: store.into(), lineages }))
    }

    fn update_identity(
        &self,
        build: impl FnOnce(&Path) -> Result<Identity, StoreError>,
    ) -> Result<(), StoreError> {
        if self.is_read_only.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (path, mut cached) = (self.get_path(), self.cached.lock());
        let to_store_error = |error| StoreError::unavailable(path.display(), error);
        // Other processes may apply other deployments from this directory. Some network file systems cannot
        // lock a directory; a concurrent update may then drop an entry, which the next apply adds again.
        let directory = File::open(&self.directory).map_err(to_store_error)?;
        if let Err(error) = directory.lock() {
            tracing::debug!("cannot lock {}: {error}", self.directory.display());
        }
        let identity = Identity { comment: COMMENT.into(), ..build(&path)? };
        write_identity(&path, &identity).map_err(to_store_error)?;
        *cached = Ok(identity);
        Ok(())
    }
}

fn read_identity(path: &Path) -> Result<Identity, StoreError> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Identity::default()),
        result => result.map_err(|error| StoreError::unavailable(path.display(), error))?,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let hint = lang::Hint::AdoptState;
        let message = format!(
            "{} is not valid at line {}. Restore it from version control, or run {hint} to write it from the store \
             that the settings name.",
            path.display(),
            error.line()
        );
        StoreError::refused_with_hints(message, [hint])
    })
}

/// Replaces the file atomically. A file with no entry is removed.
fn write_identity(path: &Path, identity: &Identity) -> io::Result<()> {
    if identity.lineages.is_empty() {
        return match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        };
    }
    let temporary = path.with_file_name(format!(".{IDENTITY_FILE}.{}", uuid::Uuid::new_v4().simple()));
    let written = fs::write(&temporary, serde_json::to_string_pretty(identity)? + "\n");
    written.and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| _ = fs::remove_file(&temporary))
}
