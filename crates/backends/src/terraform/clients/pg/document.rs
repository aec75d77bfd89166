//! One workspace's row, and the connection that holds its lock.

use std::sync::Arc;
use std::time::Duration;

use state::StoreError;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::super::remote::discard_empty;
use super::table::{Table, run_query};
use crate::postgres::QueryError;
use crate::terraform::{Document, LockInfo};

/// Every process that locks any workspace holds a creation lock briefly, so a conflict on one is retried.
const CREATION_ATTEMPTS: usize = 5;
const CREATION_RETRY_DELAY: Duration = Duration::from_millis(40);

pub(super) struct PgDocument {
    table: Arc<Table>,
    workspace: String,
    location: String,
    /// Dropped after an error, which also releases its locks.
    session: Option<Session>,
    /// Whether the caller holds the lock. A new session must then acquire it again.
    is_locked: bool,
    /// The digests that the row can have if no other process wrote it: the last one known, and failed writes'.
    expected_digests: Vec<Vec<u8>>,
}

struct Session {
    connection: Client,
    /// Whether it holds the creation locks, which block the locking of every workspace.
    holds_creation_locks: bool,
}

impl PgDocument {
    pub fn new(table: Arc<Table>, workspace: &str, location: String) -> Self {
        let workspace = workspace.into();
        PgDocument {
            table,
            workspace,
            location,
            session: None,
            is_locked: false,
            expected_digests: Vec::new(),
        }
    }

    /// Runs `query` on the session. If that was closed, as a proxy does to an idle one, it reconnects once.
    fn run_in_session<T>(
        &mut self,
        query: impl AsyncFn(&Self, &mut Session) -> Result<T, QueryError>,
    ) -> Result<T, StoreError> {
        loop {
            let previous = self.session.take();
            let is_reused = previous.is_some();
            let result = run_query(&self.location, async {
                let mut session = match previous {
                    Some(session) => session,
                    None => self.open_session().await?,
                };
                Ok((query(self, &mut session).await?, session))
            });
            match result {
                Ok((value, session)) => {
                    self.session = Some(session);
                    return Ok(value);
                }
                Err(StoreError::Unavailable { .. }) if is_reused => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn open_session(&self) -> Result<Session, QueryError> {
        let mut session = Session { connection: self.table.connect().await?, holds_creation_locks: false };
        if self.is_locked {
            // The holder may be the previous session, until the server notices that it is closed.
            if !self.try_lock(&mut session).await? {
                return Err(StoreError::unavailable(
                    &self.location,
                    "the lock was lost with the connection, and is held by another",
                )
                .into());
            }
            let digest = cloud::compute_sha256(&self.select_data(&session).await?.unwrap_or_default());
            if !self.expected_digests.is_empty() && !self.expected_digests.contains(&digest) {
                let message = format!(
                    "Another process wrote {} after the lock was lost with the connection.",
                    self.location
                );
                return Err(StoreError::Refused(message).into());
            }
        }
        Ok(session)
    }

    async fn try_lock(&self, session: &mut Session) -> Result<bool, QueryError> {
        self.table.create_if_missing(&session.connection).await?;
        let [first_key, second_key] = self.table.creation_keys;
        let sql = format!("SELECT pg_try_advisory_lock({first_key}) AND pg_try_advisory_lock({second_key})");
        for _ in 0..CREATION_ATTEMPTS {
            let is_acquired = session.connection.query_typed_one(&sql, &[]).await?.try_get(0)?;
            session.holds_creation_locks = is_acquired;
            if is_acquired && self.try_lock_row(session).await? != Some(false) {
                return Ok(true);
            }
            session.connection.batch_execute("SELECT pg_advisory_unlock_all()").await?;
            session.holds_creation_locks = false;
            if is_acquired {
                break;
            }
            tokio::time::sleep(CREATION_RETRY_DELAY).await;
        }
        Ok(false)
    }

    /// Exchanges the creation locks for the row's lock. Returns `None` if there is no row.
    async fn try_lock_row(&self, session: &mut Session) -> Result<Option<bool>, QueryError> {
        let sql = format!("SELECT pg_try_advisory_lock(id) FROM {} WHERE name = $1", self.table.name);
        let row = session.connection.query_typed_opt(&sql, &[(&self.workspace, Type::TEXT)]).await?;
        let is_acquired = row.map(|row| row.try_get(0)).transpose()?;
        if is_acquired == Some(true) {
            let [first_key, second_key] = self.table.creation_keys;
            let sql = format!("SELECT pg_advisory_unlock({first_key}), pg_advisory_unlock({second_key})");
            session.connection.batch_execute(&sql).await?;
            session.holds_creation_locks = false;
        }
        Ok(is_acquired)
    }

    /// Describes the connection that holds the row's lock or a creation lock, as the backend stores no lock info.
    async fn find_holder(&self, session: &Session) -> Result<Option<LockInfo>, QueryError> {
        let ([_, second_key], table) = (self.table.creation_keys, &self.table.name);
        let sql = format!(
            "SELECT concat(usename, '@', coalesce(host(client_addr), 'unknown')), \
                    concat('PostgreSQL process ', pid, ', application ', coalesce(nullif(application_name, ''), 'unknown')) \
             FROM pg_locks JOIN pg_stat_activity USING (pid) \
             WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database() \
               AND (classid::bigint << 32 | objid::bigint) = coalesce((SELECT id FROM {table} WHERE name = $1), {second_key}) \
             LIMIT 1"
        );
        let row = session.connection.query_typed_opt(&sql, &[(&self.workspace, Type::TEXT)]).await?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(LockInfo { who: row.try_get(0)?, info: row.try_get(1)?, ..LockInfo::default() }))
    }

    async fn select_data(&self, session: &Session) -> Result<Option<Vec<u8>>, QueryError> {
        if !self.table.check_exists(&session.connection).await? {
            return Ok(None);
        }
        let sql = format!("SELECT data FROM {} WHERE name = $1", self.table.name);
        let row = session.connection.query_typed_opt(&sql, &[(&self.workspace, Type::TEXT)]).await?;
        Ok(discard_empty(row.map(|row| row.try_get::<_, Option<String>>(0)).transpose()?.flatten()))
    }
}

impl Document for PgDocument {
    fn read_bytes(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        let bytes = self.run_in_session(async |document, session| document.select_data(session).await)?;
        self.expected_digests = vec![cloud::compute_sha256(bytes.as_deref().unwrap_or_default())];
        Ok(bytes)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        let text = std::str::from_utf8(bytes).map_err(|error| StoreError::damaged(&self.location, error))?;
        let digest = cloud::compute_sha256(bytes);
        if !self.expected_digests.is_empty() {
            self.expected_digests.push(digest.clone());
        }
        self.run_in_session(async |document, session| {
            if !document.is_locked {
                document.table.create_if_missing(&session.connection).await?;
            }
            let sql = format!(
                "INSERT INTO {} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2",
                document.table.name
            );
            session
                .connection
                .query_typed(&sql, &[(&document.workspace, Type::TEXT), (&text, Type::TEXT)])
                .await?;
            if session.holds_creation_locks {
                document.try_lock_row(session).await?;
            }
            Ok(())
        })?;
        self.expected_digests = vec![digest];
        Ok(())
    }

    fn delete_document(&mut self) -> Result<(), StoreError> {
        self.run_in_session(async |document, session| {
            let sql = format!("DELETE FROM {} WHERE name = $1", document.table.name);
            Ok(session.connection.query_typed(&sql, &[(&document.workspace, Type::TEXT)]).await.map(drop)?)
        })
    }

    fn acquire_lock(&mut self, _info: &LockInfo) -> Result<(), StoreError> {
        self.is_locked = self.run_in_session(async |document, session| document.try_lock(session).await)?;
        self.expected_digests.clear();
        if self.is_locked {
            return Ok(());
        }
        let holder = self.run_in_session(async |document, session| document.find_holder(session).await);
        let holder = holder.ok().flatten().map(Box::new);
        Err(StoreError::LockHeld { location: self.location.clone(), holder, is_released_on_exit: true })
    }

    fn release_lock(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.is_locked)
            && let Some(session) = self.session.take()
        {
            // Closing the connection releases the locks even if this fails, but only after a delay.
            let unlock =
                async { Ok(session.connection.batch_execute("SELECT pg_advisory_unlock_all()").await?) };
            let _ = run_query(&self.location, unlock);
        }
        Ok(())
    }

    fn force_unlock(&mut self, _lock_id: &str) -> Result<(), StoreError> {
        match self.acquire_lock(&LockInfo::default()) {
            Err(StoreError::LockHeld { .. }) => Err(StoreError::Refused(format!(
                "The lock of {} cannot be forced. It is released when its holder's connection closes.",
                self.location
            ))),
            result => result.and_then(|()| self.release_lock()),
        }
    }
}
