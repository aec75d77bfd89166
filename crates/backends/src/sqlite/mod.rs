//! The default backend: one SQLite file per deployment.
//!
//! During a run, commits go to a write-ahead log with one `fsync` each. Between runs only the database file exists,
//! which readers open without locking or creating files.

mod catalog;
mod file_lock;
mod read;
mod write;

use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};
use state::StoreError;
use state::backend::{Backend, Contents, History, Holder, Lock, Run, files};

pub(crate) use self::catalog::SqliteCatalog;
pub use self::catalog::open_local_stores;
use self::file_lock::FileLock;

/// "Crn1" in ASCII, which distinguishes a store from other SQLite databases.
const APPLICATION_ID: i32 = 0x4372_6e31;
/// SQLite's own locks are held only during WAL recovery or a checkpoint.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// `undo` has the previous body of each written key, null for a new key, in write order.
const TABLES: &str = "
    CREATE TABLE records (key TEXT PRIMARY KEY NOT NULL, body TEXT NOT NULL);
    CREATE TABLE undo (serial INTEGER NOT NULL, key TEXT NOT NULL, body TEXT);
    CREATE TABLE commits (serial INTEGER PRIMARY KEY, run INTEGER NOT NULL, digest INTEGER NOT NULL, objects INTEGER NOT NULL);
    CREATE TABLE runs (
        first_serial INTEGER PRIMARY KEY, lineage TEXT NOT NULL, release TEXT NOT NULL,
        started TEXT NOT NULL, who TEXT NOT NULL, description TEXT NOT NULL
    );";

#[derive(Clone)]
struct SqliteBackend {
    path: PathBuf,
}

impl Backend for SqliteBackend {
    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        Ok(self.run_read_query(|connection| self.query_contents(connection, None))?.unwrap_or_default())
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        Ok(self)
    }

    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        FileLock::find_holder(&self.path.with_extension("lock"))
            .map_err(|error| self.build_unavailable_error(error))
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        let lock_result = files::create_private_dir(files::get_parent_directory(&self.path))
            .and_then(|()| FileLock::try_acquire(&self.path.with_extension("lock"), holder));
        match lock_result.map_err(|error| self.build_unavailable_error(error))? {
            Ok(lock) => Ok((
                Box::new(write::SqliteLock::new(self.clone(), holder.clone(), lock)),
                self.read_contents()?,
            )),
            Err(holder) => {
                Err(StoreError::Locked { location: self.location(), holder: holder.map(Box::new) })
            }
        }
    }
}

impl History for SqliteBackend {
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError> {
        match self.run_read_query(|connection| self.query_contents(connection, Some(serial)))? {
            Some(contents) => Ok(contents),
            None if serial == 0 => Ok(Contents::default()),
            None => Err(StoreError::NoSuchSerial { requested: serial, latest: 0 }),
        }
    }

    fn list_runs(&self) -> Result<Vec<Run>, StoreError> {
        Ok(self
            .run_read_query(|connection| {
                read::query_runs(connection).map_err(|error| self.classify_error(error))
            })?
            .unwrap_or_default())
    }
}

impl SqliteBackend {
    /// Returns the database path with `suffix` appended, such as that of the WAL file.
    fn get_path_with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    fn build_unavailable_error(&self, reason: impl Display) -> StoreError {
        StoreError::unavailable(self.location(), reason)
    }

    /// Classifies `error` as corruption (`Damaged`) or an environment failure (`Unavailable`).
    fn classify_error(&self, error: rusqlite::Error) -> StoreError {
        match error.sqlite_error_code() {
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                StoreError::damaged(self.location(), error)
            }
            Some(_) => self.build_unavailable_error(error),
        }
    }
}

/// Opens an existing database. `options` is the query part of an SQLite URI.
fn open_connection(path: &Path, options: &str) -> rusqlite::Result<Connection> {
    let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags =
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{escaped}?{options}"), flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}
