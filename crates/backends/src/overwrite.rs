//! Files that an output path must never replace.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use state::{STATE_DIR, StoreError};

use crate::IDENTITY_FILE;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
/// The extensions of a store's database, write-ahead log, shared memory and lock.
const STORE_EXTENSIONS: [&str; 4] = ["db", "db-wal", "db-shm", "lock"];
const CONFIGURATION_SUFFIXES: [&str; 7] =
    [".tf", ".tf.json", ".tofu", ".tofu.json", ".tfvars", ".tfvars.json", ".hcl"];
/// The number of bytes read to detect a file's type, including any byte order mark and leading whitespace.
const PREFIX_BYTES: u64 = 256;

/// Fails if `path` names state, of Cairn or of Terraform, or a configuration file. Follows symbolic links.
pub fn check_overwritable(path: &Path) -> Result<(), StoreError> {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.into());
    describe_protected_file(&resolved).map_or(Ok(()), |description| {
        Err(StoreError::Refused(format!(
            "{} is {description}, and was left untouched. Choose another path, or move that file away.",
            path.display()
        )))
    })
}

fn describe_protected_file(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let is_in_store = path.parent().is_some_and(|parent| parent.ends_with(STATE_DIR))
        || is_database(&path.with_extension("db"));
    if is_in_store && STORE_EXTENSIONS.contains(&&*extension) {
        return Some("part of a store");
    }
    let prefix = read_prefix(path).filter(|prefix| !prefix.is_empty())?;
    if prefix.starts_with(SQLITE_HEADER) {
        Some("a database")
    } else if name.contains(".recovery-") && extension == "json" {
        Some("a recovery file")
    } else if name == IDENTITY_FILE
        || config::FileKind::from_path(&name).is_some()
        || CONFIGURATION_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    {
        Some("a configuration file")
    } else {
        // A damaged state file does not parse, and may still be repaired.
        let has_state_name = extension == "tfstate" || name.ends_with(".tfstate.backup");
        (has_state_name || has_state_fields(path, &prefix)).then_some("a state file")
    }
}

fn is_database(path: &Path) -> bool {
    read_prefix(path).is_some_and(|prefix| prefix.starts_with(SQLITE_HEADER))
}

/// Returns `None` for anything but a regular file: reading a pipe would block or consume it.
fn read_prefix(path: &Path) -> Option<Vec<u8>> {
    let mut prefix = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(PREFIX_BYTES).read_to_end(&mut prefix).ok()?;
    Some(prefix)
}

fn has_state_fields(path: &Path, prefix: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Fields {
        lineage: Option<IgnoredAny>,
        encrypted_data: Option<IgnoredAny>,
    }

    let is_json =
        String::from_utf8_lossy(prefix).trim_start_matches('\u{feff}').trim_start().starts_with('{');
    let parse_fields = || {
        let bytes = File::open(path).and_then(state::read_bounded_file).ok()?;
        serde_json::from_slice::<Fields>(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).ok()
    };
    is_json
        && parse_fields().is_some_and(|fields| fields.lineage.is_some() || fields.encrypted_data.is_some())
}
