//! Parses a store URL into a catalog.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use state::backend::{Catalog, MemoryCatalog};
use state::{STATE_DIR, StoreError};

use crate::Environment;
use crate::objects::Bucket;
use crate::postgres::Database;
use crate::settings::build_url_error;
use crate::sqlite::SqliteCatalog;

/// The location of one stack's stores, with a catalog that accesses them without encryption.
pub(crate) struct StateLocation {
    pub catalog: Arc<dyn Catalog>,
    pub kind: LocationKind,
    /// The name in plans and in the identity file. It is the same in every checkout and has no credentials.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LocationKind {
    /// A directory of SQLite files on this machine.
    Directory,
    /// A database or bucket that other machines can access.
    Shared,
    /// The memory of this process.
    Memory,
}

impl StateLocation {
    /// Parses `url` without connecting. A `sqlite:` path is relative to `dir`.
    pub fn from_url(url: &str, dir: &Path, environment: &Environment) -> Result<Self, StoreError> {
        let shared = |catalog: Arc<dyn Catalog>| StateLocation {
            name: catalog.location(),
            catalog,
            kind: LocationKind::Shared,
        };
        match url.split_once(':') {
            Some(("sqlite", path)) if !path.is_empty() => Ok(StateLocation::from_sqlite_path(dir, path)),
            Some(("postgres" | "postgresql", _)) => {
                Ok(shared(Arc::new(Database::from_url(url, dir, environment)?)))
            }
            Some(("s3" | "gs" | "az", _)) => Ok(shared(Arc::new(Bucket::from_url(url, environment)?))),
            _ => Err(build_url_error("it must start with postgres://, s3://, gs://, az:// or sqlite:")),
        }
    }

    /// `cairn.state/` in `dir`.
    pub fn from_stack_directory(dir: &Path) -> Self {
        Self::from_sqlite_path(dir, STATE_DIR)
    }

    /// A new, empty in-memory catalog.
    pub fn in_memory() -> Self {
        let catalog = Arc::new(MemoryCatalog::default());
        StateLocation { name: catalog.location(), catalog, kind: LocationKind::Memory }
    }

    pub fn is_shared(&self) -> bool {
        self.kind == LocationKind::Shared
    }

    pub fn is_in_memory(&self) -> bool {
        self.kind == LocationKind::Memory
    }

    fn from_sqlite_path(dir: &Path, path: &str) -> Self {
        let normalized: PathBuf =
            Path::new(path).components().filter(|part| *part != Component::CurDir).collect();
        let name = if normalized == Path::new(STATE_DIR) {
            STATE_DIR.into()
        } else {
            format!("sqlite:{}", normalized.display())
        };
        StateLocation {
            catalog: Arc::new(SqliteCatalog::new(dir.join(path))),
            kind: LocationKind::Directory,
            name,
        }
    }

    /// The location, with symbolic links and `..` resolved if it is a path.
    pub fn resolve_location(&self) -> String {
        let location = self.catalog.location();
        match self.kind {
            LocationKind::Directory => resolve_path(Path::new(&location)).display().to_string(),
            LocationKind::Shared | LocationKind::Memory => location,
        }
    }

    pub fn is_inside(&self, directory: &Path) -> bool {
        self.kind == LocationKind::Directory
            && Path::new(&self.resolve_location()).starts_with(resolve_path(directory))
    }
}

/// The canonical form of a path whose last components may not exist yet.
pub(crate) fn resolve_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolve_path(parent).join(name),
        None => path.into(),
    })
}

/// Whether `url` differs from `configured_url` at most in host, credentials and options.
pub(crate) fn is_same_store(configured_url: &str, url: &str, dir: &Path) -> bool {
    let [configured, actual] = [configured_url, url].map(|url| url.split_once(':').unwrap_or_default());
    match (configured.0, actual.0) {
        ("sqlite", "sqlite") => resolve_path(&dir.join(configured.1)) == resolve_path(&dir.join(actual.1)),
        ("postgres" | "postgresql", "postgres" | "postgresql") => {
            let [(configured_database, configured_schema), (database, schema)] =
                [configured.1, actual.1].map(parse_database_and_schema);
            configured_schema == schema && (configured_database.is_empty() || configured_database == database)
        }
        _ => split_query(configured_url).0.trim_end_matches('/') == split_query(url).0.trim_end_matches('/'),
    }
}

/// `rest` is a PostgreSQL URL after its scheme. It need not have a host, which the environment may supply.
fn parse_database_and_schema(rest: &str) -> (&str, String) {
    let (base, query) = split_query(rest);
    let host_and_path = base.rsplit('@').next().unwrap_or_default();
    let host_and_path = host_and_path.strip_prefix("//").unwrap_or(host_and_path);
    let schema = url::form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name == "schema").last();
    let database = host_and_path.split_once('/').unwrap_or_default().1;
    (database, schema.map_or_else(|| "cairn".into(), |(_, schema)| schema.into()))
}

fn split_query(url: &str) -> (&str, &str) {
    url.split_once('?').unwrap_or((url, ""))
}

/// Whether `text` is a store URL rather than the path of a stack's directory.
pub(crate) fn is_url(text: &str) -> bool {
    text.contains("://") || text.starts_with("sqlite:")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_differ_only_in_host_credentials_and_options() {
        for (configured_url, url, expected) in [
            (
                "postgres://db/infra?schema=a",
                "postgresql://me:p/w@localhost:1/infra?sslmode=disable&schema=a",
                true,
            ),
            ("postgres:///infra", "postgres://db/infra?schema=cairn", true),
            ("postgres://db?schema=a", "postgres://db/infra?schema=a", true),
            ("postgres://db/infra?schema=a", "postgres://db/infra", false),
            ("postgres://db/infra", "postgres://db/other", false),
            ("s3://bucket/a", "s3://bucket/a/?region=eu-west-1", true),
            ("s3://bucket/a", "s3://bucket/b", false),
            ("s3://bucket/a", "gs://bucket/a", false),
            ("sqlite:store", "sqlite:/absent/./store", true),
            ("sqlite:store", "sqlite:other", false),
            ("postgres://db/infra", "sqlite:store", false),
        ] {
            assert_eq!(
                is_same_store(configured_url, url, Path::new("/absent")),
                expected,
                "{configured_url} {url}"
            );
        }
    }
}
