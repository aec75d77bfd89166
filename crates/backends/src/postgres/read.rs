//! Reads a deployment's rows at the latest or an earlier serial. Needs only the `SELECT` privilege.

use std::collections::BTreeMap;

use state::backend::{Backend, Contents, Head, Holder, Run};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use super::PostgresBackend;
use super::server::{QueryError, Server};
use crate::json;

const HEAD: &str = "SELECT lineage, serial, digest, release FROM @.cairn_commits
                    WHERE deployment = $1 AND serial <= $2 ORDER BY serial DESC LIMIT 1";
const RECORDS: &str = "SELECT key, body FROM @.cairn_records WHERE deployment = $1";
const UNDO: &str = "SELECT DISTINCT ON (key) key, body FROM @.cairn_undo WHERE deployment = $1 AND serial > $2 ORDER BY key, serial";
const RUNS: &str =
    "SELECT run, max(serial), sum(objects)::bigint, max(release), max(holder) FROM @.cairn_commits
                    WHERE deployment = $1 GROUP BY run ORDER BY run";

pub(super) async fn query_names(server: &Server, client: &Client) -> Result<Vec<String>, QueryError> {
    let rows = client
        .query_typed(&server.qualify_sql("SELECT deployment FROM @.cairn_commits WHERE serial = 1"), &[])
        .await?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

impl PostgresBackend {
    /// Queries the records as of `serial`, or the latest if it is `None`.
    pub(super) async fn query_contents(
        &self,
        client: &Client,
        serial: Option<u64>,
    ) -> Result<Contents, QueryError> {
        let limit = serial.and_then(|serial| i64::try_from(serial).ok()).unwrap_or(i64::MAX);
        let parameters = [(&self.deployment as _, Type::TEXT), (&limit as _, Type::INT8)];
        let head = match client.query_typed_opt(&self.server.qualify_sql(HEAD), &parameters).await? {
            Some(row) => Head {
                lineage: row.try_get(0)?,
                serial: get_u64(&row, 1)?,
                digest: get_u64(&row, 2)?,
                release: row.try_get(3)?,
            },
            None => Head::default(),
        };
        let mut bodies: BTreeMap<String, Option<String>> = BTreeMap::new();
        let mut rows = client.query_typed(&self.server.qualify_sql(RECORDS), &parameters[..1]).await?;
        if serial.is_some() {
            rows.extend(client.query_typed(&self.server.qualify_sql(UNDO), &parameters).await?);
        }
        for row in rows {
            bodies.insert(row.try_get(0)?, row.try_get(1)?);
        }
        Ok(Contents {
            head,
            records: bodies.into_iter().filter_map(|(key, body)| Some((key, body?))).collect(),
        })
    }

    pub(super) async fn query_runs(&self, client: &Client) -> Result<Vec<Run>, QueryError> {
        let run = |row: &Row| {
            let holder: Holder =
                json::decode_json(&self.location(), "its history", row.try_get::<_, &str>(4)?.as_bytes())?;
            Ok(Run {
                first_serial: get_u64(row, 0)?,
                serial: get_u64(row, 1)?,
                changes: get_u64(row, 2)?,
                release: row.try_get(3)?,
                started: holder.acquired_at,
                description: holder.description,
                user_at_host: holder.user_at_host,
            })
        };
        client
            .query_typed(&self.server.qualify_sql(RUNS), &[(&self.deployment, Type::TEXT)])
            .await?
            .iter()
            .map(run)
            .collect()
    }
}

fn get_u64(row: &Row, column: usize) -> Result<u64, tokio_postgres::Error> {
    row.try_get(column).map(i64::cast_unsigned)
}
