//! Connections to one database, and the tables in it.

use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use state::{BASE_FORMAT, StoreError};
use tokio_postgres::config::SslMode;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::{COMMIT_AND_CHAIN, SessionSettings};
use super::{Address, TlsOptions};
use crate::json;
use crate::runtime::{block_on, format_error_chain};

/// The timeout of one read or commit.
const TIMEOUT: Duration = Duration::from_secs(120);

/// With `row_security = off`, a row policy raises an error instead of silently filtering records. The settings are
/// transaction-local because a pooler may reuse the session for another client.
const BEGIN_READ: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL row_security = off; SET LOCAL jit = off";

/// A record's `id` is a hash of its deployment and key, which may be too long for an index. `cairn_undo` has the
/// previous body of each written key, null for a new key. A run's first commit stores its holder.
const TABLES: &str = "
    CREATE TABLE @.cairn_format (format integer NOT NULL);
    CREATE TABLE @.cairn_locks (deployment text PRIMARY KEY, holder text NOT NULL);
    CREATE TABLE @.cairn_records (id bytea PRIMARY KEY, deployment text NOT NULL, key text NOT NULL, body text NOT NULL);
    CREATE INDEX ON @.cairn_records (deployment);
    CREATE TABLE @.cairn_undo (deployment text NOT NULL, serial bigint NOT NULL, key text NOT NULL, body text);
    CREATE INDEX ON @.cairn_undo (deployment, serial);
    CREATE TABLE @.cairn_commits (
        deployment text, serial bigint, run bigint NOT NULL, lineage text NOT NULL, digest bigint NOT NULL,
        release text NOT NULL, objects bigint NOT NULL, holder text, PRIMARY KEY (deployment, serial)
    )";

pub(super) struct Server {
    pub address: Address,
    pub writer_settings: SessionSettings,
    idle: Mutex<Vec<Client>>,
}

/// The error of an operation on a connection.
pub(crate) enum QueryError {
    Postgres(tokio_postgres::Error),
    Store(StoreError),
}

impl From<tokio_postgres::Error> for QueryError {
    fn from(error: tokio_postgres::Error) -> Self {
        QueryError::Postgres(error)
    }
}

impl From<StoreError> for QueryError {
    fn from(error: StoreError) -> Self {
        QueryError::Store(error)
    }
}

impl Server {
    pub fn new(address: Address) -> Self {
        Server { writer_settings: SessionSettings::new(&address.config), address, idle: Mutex::default() }
    }

    /// Replaces each `@` in `statement` with the stack's schema.
    pub fn qualify_sql(&self, statement: &str) -> String {
        statement.replace('@', &self.address.schema)
    }

    pub fn run_with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, QueryError>>,
    ) -> Result<T, StoreError> {
        block_on(async {
            match tokio::time::timeout(TIMEOUT, work).await {
                Ok(Ok(result)) => Ok(result),
                Ok(Err(QueryError::Store(error))) => Err(error),
                // The server's details may quote a row.
                Ok(Err(QueryError::Postgres(error))) => Err(self.build_unavailable_error(
                    error
                        .as_db_error()
                        .map_or_else(|| format_error_chain(&error), |error| error.message().into()),
                )),
                Err(_) => Err(self.build_unavailable_error(format_args!(
                    "it did not answer in {} seconds",
                    TIMEOUT.as_secs()
                ))),
            }
        })
    }

    /// Runs `query` in a repeatable-read transaction. Returns `T::default()` if the tables do not exist.
    pub fn run_read_query<T: Default>(
        &self,
        query: impl AsyncFnOnce(&Client) -> Result<T, QueryError>,
    ) -> Result<T, StoreError> {
        self.run_with_timeout(async {
            let client = self.acquire_connection().await?;
            let mut result = T::default();
            if self.has_tables(&client).await? {
                client.batch_execute(BEGIN_READ).await?;
                result = query(&client).await?;
                client.batch_execute("COMMIT").await?;
            }
            self.release_connection(client);
            Ok(result)
        })
    }

    pub async fn acquire_connection(&self) -> Result<Client, QueryError> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|client| !client.is_closed());
        if let Some(client) = idle {
            return Ok(client);
        }
        open_connection(&self.address.config, &self.address.tls, &self.address.location).await
    }

    /// Returns `client` to the idle pool. It must hold no lock and be outside a transaction.
    pub fn release_connection(&self, client: Client) {
        self.idle.lock().push(client);
    }

    /// Whether the tables exist. A schema that the role cannot access is an error, not an empty store.
    async fn has_tables(&self, client: &Client) -> Result<bool, QueryError> {
        if !has_database_object(client, "to_regclass", &self.qualify_sql("@.cairn_format")).await? {
            return Ok(false);
        }
        let row = client.query_typed_one(&self.qualify_sql("SELECT format FROM @.cairn_format"), &[]).await?;
        json::check_format(&self.address.location, row.try_get::<_, i32>(0)?.cast_unsigned())?;
        Ok(true)
    }

    /// Creates the schema and tables if they are missing. `client` must be in a transaction, and remains in one.
    pub async fn ensure_tables(&self, client: &Client) -> Result<(), QueryError> {
        if self.has_tables(client).await? {
            return Ok(());
        }
        // A session-level lock, since a transaction that began before the wait may not see tables created during
        // it.
        let lock = self.compute_lock_id("");
        client.batch_execute(&format!("SELECT pg_advisory_lock({lock}); {COMMIT_AND_CHAIN}")).await?;
        if !self.has_tables(client).await? {
            // IF NOT EXISTS would require the CREATE privilege even if the schema exists.
            let schema = if has_database_object(client, "to_regnamespace", &self.address.schema).await? {
                ""
            } else {
                "CREATE SCHEMA @;"
            };
            client
                .batch_execute(&self.qualify_sql(&format!(
                    "{schema} {TABLES}; INSERT INTO @.cairn_format VALUES ({BASE_FORMAT})"
                )))
                .await?;
        }
        Ok(client.batch_execute(&format!("{COMMIT_AND_CHAIN}; SELECT pg_advisory_unlock({lock})")).await?)
    }

    /// Computes the advisory lock ID. IDs are shared by the whole database, so the hash includes the schema.
    pub fn compute_lock_id(&self, deployment: &str) -> i64 {
        let [a, b, c, d, e, f, g, h, ..] = hash_scoped_name(&self.address.schema, deployment);
        i64::from_be_bytes([a & 0x7f, b, c, d, e, f, g, h])
    }

    pub fn build_unavailable_error(&self, reason: impl std::fmt::Display) -> StoreError {
        StoreError::unavailable(&self.address.location, reason)
    }
}

/// Connects to the server. `location` names it in errors.
pub(crate) async fn open_connection(
    config: &Config,
    tls: &TlsOptions,
    location: &str,
) -> Result<Client, QueryError> {
    if config.get_ssl_mode() == SslMode::Disable {
        return Ok(spawn_connection(config.connect(NoTls).await?));
    }
    let tls = tls.build_client_config().map_err(|error| StoreError::unavailable(location, error))?;
    Ok(spawn_connection(config.connect(MakeRustlsConnect::new(tls)).await?))
}

/// Spawns the `connection` task, which ends when `client` is dropped.
fn spawn_connection((client, connection): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(connection);
    client
}

async fn has_database_object(
    client: &Client,
    lookup: &str,
    name: &str,
) -> Result<bool, tokio_postgres::Error> {
    client
        .query_typed_one(&format!("SELECT {lookup}($1) IS NOT NULL"), &[(&name, Type::TEXT)])
        .await?
        .try_get(0)
}

pub(super) fn hash_scoped_name(scope: &str, name: &str) -> [u8; 32] {
    Sha256::new().chain_update(scope).chain_update([0]).chain_update(name).finalize().into()
}
