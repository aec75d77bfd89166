//! The server session that holds a lock.
//!
//! A pooler in transaction mode gives a session to another client as soon as it is outside a transaction,
//! and its advisory locks with it. So this session is always inside one: `COMMIT AND CHAIN` ends each
//! transaction by starting the next. If the client disconnects, the pooler must close the session too.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join;
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Error, Statement};

pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
pub(super) const COMMIT_AND_CHAIN: &str = "COMMIT AND CHAIN";

/// Proxies and poolers close an idle connection, regardless of TCP keepalives.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// With `row_security = off`, a row policy raises an error instead of silently filtering records. The commit
/// statement is planned once, possibly on empty tables, so sequential scans are disabled.
const SETTINGS: [(&str, &str); 7] = [
    ("idle_in_transaction_session_timeout", "'0'"),
    ("transaction_timeout", "'0'"),
    ("row_security", "'off'"),
    ("jit", "'off'"),
    ("synchronous_commit", "replace(current_setting('synchronous_commit'), 'off', 'on')"),
    ("plan_cache_mode", "'force_generic_plan'"),
    ("enable_seqscan", "'off'"),
];

/// The statements that change a session's settings for a writer, and that restore them.
pub(super) struct SessionSettings {
    pub set: String,
    pub reset: String,
}

impl SessionSettings {
    pub fn new(config: &Config) -> Self {
        let is_in_options = |name: &str| config.get_options().is_some_and(|options| options.contains(name));
        let keepalives = get_keepalive_settings(config).into_iter().filter(|(name, _)| !is_in_options(name));
        let rows: Vec<_> = keepalives
            .map(|(name, value)| format!("('{name}', '{value}')"))
            .chain(SETTINGS.map(|(name, value)| format!("('{name}', {value})")))
            .collect();
        // Older servers lack some of the settings.
        let source = format!(
            "FROM (VALUES {}) AS settings (name, value) WHERE current_setting(name, true) IS NOT NULL",
            rows.join(", ")
        );
        Self {
            set: format!("SELECT set_config(name, value, false) {source}"),
            reset: format!("SELECT set_config(name, NULL, false) {source}"),
        }
    }
}

/// Mirrors the client's TCP keepalive settings on the server, so that it releases the lock of a dead client.
fn get_keepalive_settings(config: &Config) -> Vec<(&'static str, u128)> {
    if !config.get_keepalives() {
        return Vec::new();
    }
    let idle = config.get_keepalives_idle();
    // Zero selects the system's default.
    let interval = config.get_keepalives_interval().unwrap_or_default();
    let count = config.get_keepalives_retries().unwrap_or_default();
    let probing = interval.saturating_mul(count);
    let derived_timeout = if probing.is_zero() { probing } else { idle.saturating_add(probing) };
    vec![
        ("tcp_keepalives_idle", idle.as_secs().into()),
        ("tcp_keepalives_interval", interval.as_secs().into()),
        ("tcp_keepalives_count", count.into()),
        ("tcp_user_timeout", config.get_tcp_user_timeout().unwrap_or(&derived_timeout).as_millis()),
    ]
}

/// A connection inside a transaction, with a heartbeat. Dropping it closes the connection.
pub(super) struct PinnedSession {
    /// The mutex keeps a heartbeat from committing a statement whose own commit would then report success.
    client: Arc<Mutex<Client>>,
    heartbeat: AbortHandle,
}

impl PinnedSession {
    pub fn new(client: Client) -> Self {
        let client = Arc::new(Mutex::new(client));
        Self { heartbeat: tokio::spawn(send_heartbeats(client.clone())).abort_handle(), client }
    }

    /// Executes and commits `statement` in one round trip.
    pub async fn commit_statement(
        &self,
        statement: &Statement,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<(), Error> {
        let client = self.client.lock().await;
        let (executed, committed) =
            join(client.execute(statement, parameters), client.batch_execute(COMMIT_AND_CHAIN)).await;
        executed.and(committed)
    }

    /// Releases the advisory locks, resets `settings` and commits, so that a pooler can reuse the session.
    pub async fn release_locks(&self, settings: &SessionSettings) -> Result<(), Error> {
        let client = self.client.lock().await;
        self.heartbeat.abort();
        client.batch_execute(&format!("SELECT pg_advisory_unlock_all(); {}; COMMIT", settings.reset)).await
    }
}

impl Drop for PinnedSession {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}

/// Sends heartbeats until one fails. The next commit then fails too if the lock is lost.
async fn send_heartbeats(client: Arc<Mutex<Client>>) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        if client.lock().await.batch_execute(COMMIT_AND_CHAIN).await.is_err() {
            return;
        }
    }
}
