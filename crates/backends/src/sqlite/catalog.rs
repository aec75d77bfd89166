//! A directory of SQLite stores.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use state::backend::{Backend, Catalog, files};
use state::{STATE_DIR, StoreError, Stores};

use super::SqliteBackend;

/// Returns the unencrypted SQLite stores in `cairn.state/` under `root_dir`, ignoring the stack's settings.
pub fn open_local_stores(root_dir: impl AsRef<Path>) -> Stores {
    Stores::new(Arc::new(SqliteCatalog::new(root_dir.as_ref().join(STATE_DIR))), root_dir)
}

/// A directory with one `NAME.db` per store. The first writer creates it.
pub(crate) struct SqliteCatalog(PathBuf);

impl SqliteCatalog {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        SqliteCatalog(path.into().components().collect())
    }
}

impl Catalog for SqliteCatalog {
    fn location(&self) -> String {
        self.0.display().to_string()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        let listing = fs::read_dir(&self.0).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = files::ignore_not_found(listing)
            .map_err(|error| StoreError::unavailable(self.location(), error))?;
        let name = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".db")?.to_owned());
        Ok(entries.into_iter().flatten().filter_map(name).collect())
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(SqliteBackend { path: self.0.join(format!("{name}.db")) })
    }
}
