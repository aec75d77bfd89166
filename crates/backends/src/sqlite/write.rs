//! Creating a store and committing to it.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use rusqlite::{Connection, TransactionBehavior, params};
use state::backend::{Head, Holder, Lock, Record, files, is_object, select_format};
use state::{BASE_FORMAT, StoreError};

use super::file_lock::FileLock;
use super::{APPLICATION_ID, SqliteBackend, TABLES, open_connection};

/// On macOS, only `fullfsync` flushes to the physical disk. Temporary tables contain secrets, so they stay in
/// memory.
const SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
                        PRAGMA cache_size = -32768";

pub(super) struct SqliteLock {
    store: SqliteBackend,
    holder: Holder,
    /// Opened by the first commit. Declared before `_lock`, so that it is closed before the lock is released.
    write_connection: Option<WriteConnection>,
    _lock: FileLock,
}

struct WriteConnection {
    connection: Connection,
    inode: u64,
    /// The serial of this run's first commit.
    run: i64,
}

impl SqliteLock {
    pub fn new(store: SqliteBackend, holder: Holder, lock: FileLock) -> Self {
        SqliteLock { store, holder, write_connection: None, _lock: lock }
    }
}

impl Lock for SqliteLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        let store = &self.store;
        let open = match &mut self.write_connection {
            Some(open) => open,
            closed => closed.insert(store.open_write_connection(head.serial)?),
        };
        match open.commit_records(&self.holder, head, records) {
            Ok(true) => {}
            Ok(false) => {
                return Err(
                    store.build_unavailable_error("it was changed by a process that did not hold its lock")
                );
            }
            Err(error) => return Err(store.classify_error(error)),
        }
        // Writes to a deleted file succeed, and are lost.
        if store.read_inode().ok() != Some(open.inode) {
            return Err(store.build_unavailable_error("it was moved or deleted during the run"));
        }
        Ok(())
    }
}

impl SqliteBackend {
    fn read_inode(&self) -> io::Result<u64> {
        fs::metadata(&self.path).map(|file| file.ino())
    }

    fn open_write_connection(&self, serial: u64) -> Result<WriteConnection, StoreError> {
        if serial == 1 && !self.path.exists() {
            self.create_database().map_err(|error| self.build_unavailable_error(error))?;
        }
        let inode = self.read_inode().map_err(|error| self.build_unavailable_error(error))?;
        let connection = open_connection(&self.path, "").map_err(|error| self.classify_error(error))?;
        connection.execute_batch(SETTINGS).map_err(|error| self.classify_error(error))?;
        Ok(WriteConnection { connection, inode, run: serial.cast_signed() })
    }

    /// Creates the database under a temporary name and renames it, so that missing tables always indicate
    /// corruption.
    fn create_database(&self) -> io::Result<()> {
        let temp_path = self.get_path_with_suffix(".new");
        // A stale WAL file from a deleted store must not be replayed into the new database.
        for stale in [&temp_path, &self.get_path_with_suffix("-wal"), &self.get_path_with_suffix("-shm")] {
            files::ignore_not_found(fs::remove_file(stale))?;
        }
        let file = files::open_private_file(&temp_path)?;
        let script = format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {BASE_FORMAT}; {TABLES}
             COMMIT; PRAGMA journal_mode = WAL"
        );
        open_connection(&temp_path, "")
            .and_then(|connection| connection.execute_batch(&script))
            .map_err(io::Error::other)?;
        file.sync_all()?;
        fs::rename(&temp_path, &self.path)?;
        // SQLite flushes the store's directory with its first commit, but that directory may be new too.
        files::sync_path(files::get_parent_directory(files::get_parent_directory(&self.path)))
    }
}

impl WriteConnection {
    /// Returns false and writes nothing unless the store's serial is `head.serial - 1`.
    fn commit_records(&mut self, holder: &Holder, head: &Head, records: &[Record]) -> rusqlite::Result<bool> {
        let serial = head.serial.cast_signed();
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let objects = records.iter().filter(|record| is_object(record)).count() as i64;
        let insert_commit = "INSERT INTO commits SELECT ?1, ?2, ?3, ?4 WHERE ?1 = 1 + (SELECT coalesce(max(serial), 0) FROM commits)";
        if transaction.prepare_cached(insert_commit)?.execute([
            serial,
            self.run,
            head.digest.cast_signed(),
            objects,
        ])? == 0
        {
            return Ok(false);
        }
        if serial == self.run {
            let started = holder.acquired_at.to_string();
            let run =
                params![serial, head.lineage, head.release, started, holder.user_at_host, holder.description];
            transaction.execute("INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6)", run)?;
        }
        let format = select_format(records.iter().map(|(key, _)| key));
        if format > BASE_FORMAT {
            transaction.pragma_update(None, "user_version", format)?;
        }
        write_records(&transaction, serial, records)?;
        transaction.commit().map(|()| true)
    }
}

fn write_records(connection: &Connection, serial: i64, records: &[Record]) -> rusqlite::Result<()> {
    let mut insert_undo = connection
        .prepare_cached("INSERT INTO undo VALUES (?1, ?2, (SELECT body FROM records WHERE key = ?2))")?;
    let mut upsert = connection
        .prepare_cached("INSERT INTO records VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2")?;
    let mut remove = connection.prepare_cached("DELETE FROM records WHERE key = ?1")?;
    for (key, body) in records {
        insert_undo.execute(params![serial, key])?;
        match body {
            Some(body) => upsert.execute([key, body])?,
            None => remove.execute([key])?,
        };
    }
    Ok(())
}
