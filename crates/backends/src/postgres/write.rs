//! Acquires a deployment's advisory lock and commits under it.

use std::collections::BTreeMap;

use state::StoreError;
use state::backend::{Backend, Contents, Head, Holder, Lock, Record, is_object, select_format};
use tokio_postgres::Statement;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::PostgresBackend;
use super::server::{QueryError, hash_scoped_name};
use super::session::{BEGIN, COMMIT_AND_CHAIN, PinnedSession};
use crate::json;

const HOLDER: &str = "SELECT holder FROM @.cairn_locks WHERE deployment = $1";
/// A condition for the holder query, whose row remains after the lock is released. `pg_locks` splits the lock ID
/// into `classid` and `objid`.
const IS_LOCKED: &str = "
    EXISTS (
        SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE datname = current_database() AND locktype = 'advisory' AND granted AND objsubid = 1
        AND ((classid::bigint << 32) | objid::bigint) = $2
    )";
const UPSERT_HOLDER: &str =
    "INSERT INTO @.cairn_locks VALUES ($1, $2) ON CONFLICT (deployment) DO UPDATE SET holder = $2";

/// A single statement, so that a commit is one round trip. The inserted serial is null, which violates a
/// constraint, unless it is the next serial and the session is the one that acquired the lock; a connection pooler
/// may have replaced it.
const COMMIT: &str = "
    WITH head AS (
        INSERT INTO @.cairn_commits VALUES ($1, (
            SELECT $2::bigint WHERE pg_backend_pid() = $3
            AND $2 = 1 + (SELECT coalesce(max(serial), 0) FROM @.cairn_commits WHERE deployment = $1)
        ), $4, $5, $6, $7, $8, $9)
    ), given AS (
        SELECT * FROM unnest($10::bytea[], $11::text[], $12::text[]) AS given (id, key, body)
    ), kept AS (
        INSERT INTO @.cairn_undo
        SELECT $1, $2, key, (SELECT body FROM @.cairn_records AS old WHERE old.id = given.id) FROM given
    ), upgraded AS (
        UPDATE @.cairn_format SET format = $13 WHERE format < $13
    ), removed AS (
        DELETE FROM @.cairn_records WHERE id = ANY (ARRAY(SELECT id FROM given WHERE body IS NULL))
    )
    INSERT INTO @.cairn_records SELECT id, $1, key, body FROM given WHERE body IS NOT NULL
    ON CONFLICT (id) DO UPDATE SET body = excluded.body";

pub(super) struct PostgresLock {
    rows: PostgresBackend,
    /// `None` after a failed commit. Dropping the session releases the lock, which is never reacquired.
    session: Option<(PinnedSession, Statement)>,
    backend_pid: i32,
    holder: String,
    /// The serial of this run's first commit.
    run: u64,
}

impl PostgresBackend {
    pub(super) async fn query_holder(
        &self,
        client: &tokio_postgres::Client,
    ) -> Result<Option<Holder>, QueryError> {
        let query = format!("{} AND {IS_LOCKED}", self.server.qualify_sql(HOLDER));
        let lock_id = self.server.compute_lock_id(&self.deployment);
        let row =
            client.query_typed_opt(&query, &[(&self.deployment, Type::TEXT), (&lock_id, Type::INT8)]).await?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(json::decode_json(&self.location(), "its lock", row.try_get::<_, &str>(0)?.as_bytes())?))
    }

    pub(super) async fn acquire_lock(&self, holder: &Holder) -> Result<(PostgresLock, Contents), QueryError> {
        let (server, location) = (&self.server, self.location());
        let client = server.acquire_connection().await?;
        client.batch_execute(&format!("{BEGIN}; {}", server.writer_settings.set)).await?;
        server.ensure_tables(&client).await?;
        let lock_query = format!(
            "SELECT pg_try_advisory_lock({}), pg_backend_pid()",
            server.compute_lock_id(&self.deployment)
        );
        let lock_row = client.query_typed_one(&lock_query, &[]).await?;
        if !lock_row.try_get::<_, bool>(0)? {
            let row = client
                .query_typed_opt(&server.qualify_sql(HOLDER), &[(&self.deployment, Type::TEXT)])
                .await?;
            let holder = row.and_then(|row| {
                json::decode_json(&location, "its lock", row.try_get::<_, &str>(0).ok()?.as_bytes()).ok()
            });
            client.batch_execute(&format!("{}; COMMIT", server.writer_settings.reset)).await?;
            server.release_connection(client);
            return Err(StoreError::Locked { location, holder }.into());
        }
        let holder = json::encode_json(&location, holder)?;
        client
            .query_typed(
                &server.qualify_sql(UPSERT_HOLDER),
                &[(&self.deployment, Type::TEXT), (&holder, Type::TEXT)],
            )
            .await?;
        client.batch_execute(COMMIT_AND_CHAIN).await?;
        let contents = self.query_contents(&client, None).await?;
        let commit = client.prepare(&server.qualify_sql(COMMIT)).await?;
        let (backend_pid, run) = (lock_row.try_get(1)?, contents.head.serial + 1);
        let session = Some((PinnedSession::new(client), commit));
        Ok((PostgresLock { rows: self.clone(), session, backend_pid, holder, run }, contents))
    }
}

impl Lock for PostgresLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        let PostgresBackend { server, deployment } = &self.rows;
        let (session, statement) =
            self.session.take().ok_or_else(|| server.build_unavailable_error("its lock was lost"))?;
        let latest_bodies: BTreeMap<&str, Option<&str>> =
            records.iter().map(|(key, body)| (&**key, body.as_deref())).collect();
        let ids: Vec<_> =
            latest_bodies.keys().map(|key| hash_scoped_name(deployment, key).to_vec()).collect();
        let (keys, bodies): (Vec<_>, Vec<_>) = latest_bodies.into_iter().unzip();
        let objects = records.iter().filter(|record| is_object(record)).count() as i64;
        let format = select_format(records.iter().map(|(key, _)| key)).cast_signed();
        let holder = (head.serial == self.run).then_some(&self.holder);
        let [serial, run, digest] = [head.serial, self.run, head.digest].map(u64::cast_signed);
        server.run_with_timeout(async {
            let values = [
                deployment as _,
                &serial as _,
                &self.backend_pid as _,
                &run as _,
                &head.lineage as _,
                &digest as _,
                &head.release as _,
                &objects as _,
                &holder as _,
                &ids as _,
                &keys as _,
                &bodies as _,
                &format as _,
            ];
            session.commit_statement(&statement, &values).await.map_err(|error| match error.code() {
                Some(&SqlState::NOT_NULL_VIOLATION | &SqlState::UNIQUE_VIOLATION) => server
                    .build_unavailable_error(
                        "its lock was lost, as the server session that held it was replaced",
                    )
                    .into(),
                _ if error.is_closed() => {
                    server.build_unavailable_error("the connection was cut, and the lock lost with it").into()
                }
                _ => QueryError::from(error),
            })
        })?;
        self.session = Some((session, statement));
        Ok(())
    }
}

impl Drop for PostgresLock {
    /// Releases the lock explicitly, since closing the connection would release it asynchronously.
    fn drop(&mut self) {
        let (server, Some((session, statement))) = (&self.rows.server, self.session.take()) else { return };
        // The statement is closed first, while the session is still this client's.
        drop(statement);
        if let Err(error) =
            server.run_with_timeout(async { Ok(session.release_locks(&server.writer_settings).await?) })
        {
            tracing::warn!("{error}");
        }
    }
}
