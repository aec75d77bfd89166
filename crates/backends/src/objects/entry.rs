//! The stored formats of journal entries and snapshots.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use state::backend::{Contents, Head, Holder, Record, Run, is_object, select_format};
use state::{BASE_FORMAT, StoreError};

use crate::json;

/// One journal entry. The last entry alone determines the lock holder.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    #[serde(rename = "tenant")]
    pub owner: LeaseOwner,
    pub step: Step<'a>,
}

/// The owner of one lock acquisition.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LeaseOwner {
    /// A random ID by which a writer recognizes its own entry after a lost response.
    pub token: String,
    pub holder: Holder,
    /// The time after an entry at which the lock may be taken over.
    pub lease: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step<'a> {
    Lock,
    Renew,
    Commit(Cow<'a, Head>, Cow<'a, [Record]>),
    Unlock,
}

/// The result of replaying the journal up to `position`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// The position of the last applied entry. Positions start at 1.
    pub position: u64,
    pub head: Head,
    pub runs: Vec<Run>,
    /// Whether the last of `runs` belongs to the latest holder of the lock.
    run_is_open: bool,
    records: BTreeMap<String, String>,
}

impl Entry<'_> {
    /// Serializes the entry for the store at `location`.
    pub fn to_json(&self, location: &str) -> Result<String, StoreError> {
        let format = match &self.step {
            Step::Commit(_, records) => select_format(records.iter().map(|(key, _)| key)),
            Step::Lock | Step::Renew | Step::Unlock => BASE_FORMAT,
        };
        json::encode_json_with_format(location, format, self)
    }
}

impl Snapshot {
    /// Serializes the snapshot for the store at `location`.
    pub fn to_json(&self, location: &str) -> Result<String, StoreError> {
        json::encode_json_with_format(location, select_format(self.records.keys()), self)
    }

    /// Adds the next entry.
    pub fn apply_entry(&mut self, Entry { owner, step }: Entry<'_>) {
        self.position += 1;
        match step {
            Step::Lock => self.run_is_open = false,
            Step::Renew | Step::Unlock => {}
            Step::Commit(head, records) => {
                self.head = head.into_owned();
                self.record_run(owner.holder, &records);
                for (key, body) in records.into_owned() {
                    match body {
                        Some(body) => self.records.insert(key, body),
                        None => self.records.remove(&key),
                    };
                }
            }
        }
    }

    fn record_run(
        &mut self,
        Holder { user_at_host, description, acquired_at: since, .. }: Holder,
        records: &[Record],
    ) {
        let (serial, changes) =
            (self.head.serial, records.iter().filter(|record| is_object(record)).count() as u64);
        match self.runs.last_mut().filter(|_| self.run_is_open) {
            Some(run) => (run.serial, run.changes) = (serial, run.changes + changes),
            None => {
                let release = self.head.release.clone();
                self.runs.push(Run {
                    first_serial: serial,
                    serial,
                    started: since,
                    description,
                    user_at_host,
                    release,
                    changes,
                });
            }
        }
        self.run_is_open = true;
    }

    pub fn to_contents(&self) -> Contents {
        Contents { head: self.head.clone(), records: self.records.clone().into_iter().collect() }
    }
}
