//! Reads a store at its latest or an earlier serial.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row};
use state::StoreError;
use state::backend::{Backend, Contents, Head, Run, check_format, files};

use super::{APPLICATION_ID, SqliteBackend, open_connection};

impl SqliteBackend {
    /// Runs `query` on a consistent snapshot. Returns `None` if the database does not exist.
    pub(super) fn run_read_query<T>(
        &self,
        query: impl Fn(&Connection) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        let Some(before) = self.read_size_and_mtime()? else { return Ok(None) };
        // Without a WAL, the database file is complete and can be read as immutable, unless a writer checkpoints
        // during the read.
        if !self.get_path_with_suffix("-wal").exists() {
            let result = self.run_in_transaction("mode=ro&immutable=1", &query);
            if !self.get_path_with_suffix("-wal").exists() && self.read_size_and_mtime()? == Some(before) {
                return result.map(Some);
            }
        }
        self.run_in_transaction("", &query).map(Some)
    }

    fn read_size_and_mtime(&self) -> Result<Option<(u64, SystemTime)>, StoreError> {
        let result = std::fs::metadata(&self.path).and_then(|file| Ok((file.len(), file.modified()?)));
        files::ignore_not_found(result).map_err(|error| self.build_unavailable_error(error))
    }

    fn run_in_transaction<T>(
        &self,
        options: &str,
        query: impl Fn(&Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let begin = || {
            let connection = open_connection(&self.path, options)?;
            connection.execute_batch("BEGIN")?;
            let application: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
            let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            Ok((connection, application, format))
        };
        let (connection, application, format) = begin().map_err(|error| self.classify_error(error))?;
        if application != APPLICATION_ID {
            return Err(StoreError::damaged(self.location(), "it is empty, or not a Cairn store"));
        }
        check_format(format).map_err(|reason| StoreError::TooNew { location: self.location(), reason })?;
        query(&connection)
    }

    pub(super) fn query_contents(
        &self,
        connection: &Connection,
        serial: Option<u64>,
    ) -> Result<Contents, StoreError> {
        let failure = |error| self.classify_error(error);
        let latest = query_head(connection, i64::MAX).map_err(failure)?;
        let records = query_records(connection).map_err(failure)?;
        match serial {
            None => Ok(Contents { head: latest, records }),
            Some(requested) if requested > latest.serial => {
                Err(StoreError::NoSuchSerial { requested, latest: latest.serial })
            }
            Some(serial) => revert_to_serial(connection, records, serial.cast_signed()).map_err(failure),
        }
    }
}

fn get_u64(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

/// Queries the last commit whose serial is at most `serial`.
fn query_head(connection: &Connection, serial: i64) -> rusqlite::Result<Head> {
    let sql = "SELECT lineage, serial, digest, release FROM commits LEFT JOIN runs ON first_serial = run
               WHERE serial <= ?1 ORDER BY serial DESC LIMIT 1";
    let result = connection.query_row(sql, [serial], |row| {
        Ok(Head {
            lineage: row.get(0)?,
            serial: get_u64(row, 1)?,
            digest: get_u64(row, 2)?,
            release: row.get(3)?,
        })
    });
    Ok(result.optional()?.unwrap_or_default())
}

fn query_records(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    connection.prepare("SELECT key, body FROM records")?.query_map([], |row| row.try_into())?.collect()
}

/// Reverts every write after `serial` in `records`, newest first.
fn revert_to_serial(
    connection: &Connection,
    records: Vec<(String, String)>,
    serial: i64,
) -> rusqlite::Result<Contents> {
    let mut records = BTreeMap::from_iter(records);
    let mut undo = connection.prepare("SELECT key, body FROM undo WHERE serial > ?1 ORDER BY rowid DESC")?;
    for replaced in undo.query_map([serial], |row| row.try_into())? {
        match replaced? {
            (key, Some(body)) => records.insert(key, body),
            (key, None) => records.remove(&key),
        };
    }
    Ok(Contents { head: query_head(connection, serial)?, records: records.into_iter().collect() })
}

pub(super) fn query_runs(connection: &Connection) -> rusqlite::Result<Vec<Run>> {
    let sql = "SELECT first_serial, max(serial), started, description, who, release, sum(objects)
               FROM commits JOIN runs ON first_serial = run GROUP BY run ORDER BY run";
    let run = |row: &Row<'_>| {
        let started = row.get::<_, String>(2)?.parse::<jiff::Timestamp>();
        Ok(Run {
            first_serial: get_u64(row, 0)?,
            serial: get_u64(row, 1)?,
            started: started
                .map_err(|error| rusqlite::Error::FromSqlConversionFailure(2, Type::Text, error.into()))?,
            description: row.get(3)?,
            user_at_host: row.get(4)?,
            release: row.get(5)?,
            changes: get_u64(row, 6)?,
        })
    };
    connection.prepare(sql)?.query_map([], run)?.collect()
}
