//! The interface of a storage backend: keyed text records, atomic commits, a lock and an optional history.
//!
//! All methods block and are called from blocking threads. `Store` and `Writer` do the encoding, verification and
//! batching.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StoreError;
pub use super::committer::INTERRUPTED_TIMEOUT;
pub use super::compute_lock_retry_delay;
pub use super::document::{DocumentStore, InterruptCheck, WriteSession};
pub use super::holder::Holder;
pub use super::memory::MemoryCatalog;
pub use crate::record::{Record, is_object, select_format};
pub use crate::version::check_format;

/// File helpers for backends that store data in a local directory.
pub mod files {
    pub use crate::files::{
        create_private_dir, get_parent_directory, ignore_not_found, open_private_file, sync_path,
        write_durable_file,
    };
}

/// The stores of one stack.
pub trait Catalog: Send + Sync {
    /// The catalog's location, for messages.
    fn location(&self) -> String;

    /// Lists the name of every store that has a commit, and possibly others, in any order.
    fn list_names(&self) -> Result<Vec<String>, StoreError>;

    /// Whether `name` may name a deployment's store.
    fn is_valid_name(&self, name: &str) -> bool {
        lang::is_identifier(name)
    }

    /// Returns the backend of the store `name`, which need not exist. Performs no I/O.
    fn get_backend(&self, name: &str) -> Arc<dyn Backend>;
}

/// One deployment's records.
pub trait Backend: Send + Sync {
    /// The store's location, for messages.
    fn location(&self) -> String;

    /// Returns the store's document, if it has one instead of records. The methods for records then fail.
    fn get_document_store(&self) -> Option<&dyn DocumentStore> {
        None
    }

    /// Reads the latest records. Takes no lock and creates nothing.
    fn read_contents(&self) -> Result<Contents, StoreError>;

    /// Acquires the lock without waiting and reads the latest records, or fails with [`StoreError::Locked`].
    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError>;

    /// Returns the store's history, or fails with [`StoreError::NoHistory`] if it retains only the latest records.
    /// Performs no I/O.
    fn get_history(&self) -> Result<&dyn History, StoreError> {
        Err(StoreError::NoHistory { location: self.location() })
    }

    /// Whether the stored records are encrypted.
    fn is_encrypted(&self) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Returns the current lock holder, if the backend can determine it. Must not write or cause a writer to fail.
    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        Ok(None)
    }

    /// Encrypts the `bytes` of a recovery file if the store is encrypted.
    fn encrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        Ok(bytes)
    }

    /// Decrypts the output of [`Backend::encrypt_file`].
    fn decrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        Ok(bytes)
    }
}

/// The earlier commits of a [`Backend`] that retains them.
pub trait History {
    /// Reads the records as of `serial`, or fails with [`StoreError::NoSuchSerial`]. Takes no lock and creates
    /// nothing.
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError>;

    /// Lists the runs that have at least one commit, oldest first.
    fn list_runs(&self) -> Result<Vec<Run>, StoreError>;
}

/// An exclusive write lock, released on drop or when the process exits.
pub trait Lock: Send {
    /// Commits `records` atomically and durably. A backend with a [`History`] retains the previous bodies. Fails
    /// unless the store's serial is `head.serial - 1`.
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError>;
}

/// A store's content at one serial. The default represents a store with no commits.
#[derive(Default)]
pub struct Contents {
    /// The commit that produced `records`.
    pub head: Head,
    /// Keys and bodies, in any order.
    pub records: Vec<(String, String)>,
}

/// Identifies a store's content after one commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The UUID that the store's first commit set.
    pub lineage: String,
    /// The number of commits so far.
    pub serial: u64,
    /// A checksum of all records, which detects a changed or missing record.
    pub digest: u64,
    /// The release of Cairn that made the commit.
    pub release: String,
}

/// The commits made during one lock acquisition. Rolling back to `first_serial - 1` reverts them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The serial of its first commit.
    pub first_serial: u64,
    /// The serial of its last commit.
    pub serial: u64,
    /// The time at which the lock was acquired.
    pub started: Timestamp,
    /// The operation, from `LockOptions::description`.
    pub description: String,
    /// The lock holder, as `USER@HOST`.
    #[serde(rename = "who")]
    pub user_at_host: String,
    /// The Cairn release that made the commits.
    pub release: String,
    /// The number of objects that it wrote or removed.
    pub changes: u64,
}
