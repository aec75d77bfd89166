//! One deployment's objects: `journal/POSITION`, `snapshots/POSITION-SERIAL` and `markers/POSITION`.
//!
//! A marker is an empty object that records that the journal reached its position. Without markers, a journal
//! deleted by a lifecycle rule would be indistinguishable from one that was never written.

use std::time::Duration;

use bytes::Bytes;
use futures::future::try_join;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, PutMode};
use serde::de::DeserializeOwned;
use state::StoreError;
use state::backend::{Backend, Contents, History, Holder, Lock, Run};

use super::client::ObjectClient;
use super::entry::{Entry, Snapshot};
use super::lease::Lease;
use crate::json;
use crate::runtime::block_on;

const MAX_CONCURRENT_READS: usize = 16;

#[derive(Clone)]
pub(super) struct Journal {
    pub objects: ObjectClient,
    pub lease: Duration,
}

/// The starting snapshot and the last entry position of a replay.
pub(super) struct ReplayRange {
    /// The position and serial of a snapshot, or zeros for none.
    pub snapshot: (u64, u64),
    pub last: u64,
}

impl Backend for Journal {
    fn location(&self) -> String {
        self.objects.location()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        Ok(self.read_snapshot(None)?.to_contents())
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        Ok(self)
    }

    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        block_on(Lease::find_holder(self))
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        let (lease, contents) = block_on(Lease::acquire(self, holder))?;
        Ok((Box::new(lease), contents))
    }
}

impl History for Journal {
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError> {
        let snapshot = self.read_snapshot(Some(serial))?;
        if serial > snapshot.head.serial {
            return Err(StoreError::NoSuchSerial { requested: serial, latest: snapshot.head.serial });
        }
        Ok(snapshot.to_contents())
    }

    fn list_runs(&self) -> Result<Vec<Run>, StoreError> {
        Ok(self.read_snapshot(None)?.runs)
    }
}

impl Journal {
    /// Replays the journal up to `serial`, or to its end if that is `None`.
    fn read_snapshot(&self, serial: Option<u64>) -> Result<Snapshot, StoreError> {
        block_on(async { self.replay_entries(&self.find_replay_range(serial).await?, serial).await })
    }

    /// Finds the range from the latest snapshot at or before `serial` to the end of the journal.
    pub async fn find_replay_range(&self, serial: Option<u64>) -> Result<ReplayRange, StoreError> {
        let names = self.objects.create_child_client("snapshots").list_names(None).await?;
        let numbers = |name: &String| {
            let (position, serial) = name.split_once('-')?;
            position.parse().ok().zip(serial.parse().ok())
        };
        let snapshots = names
            .iter()
            .filter_map(numbers)
            .filter(|(_, snapshot_serial)| serial.is_none_or(|requested| *snapshot_serial <= requested));
        let snapshot: (u64, u64) = snapshots.max().unwrap_or_default();
        let offset = format_position(snapshot.0.saturating_sub(1));
        let find_last_position = async |prefix: &str| -> Result<Option<u64>, StoreError> {
            let names = self.objects.create_child_client(prefix).list_names(Some(&offset)).await?;
            Ok(names.iter().filter_map(|name| name.parse().ok()).max())
        };
        let (last_entry, last_marker) =
            try_join(find_last_position("journal"), find_last_position("markers")).await?;
        let last = last_entry.max(last_marker).unwrap_or_default().max(snapshot.0);
        // Read the entry, since it may have been written after the listing. If it has expired, later entries may
        // have too, so this is an error even if a snapshot covers it.
        if last > last_entry.unwrap_or_default() {
            self.read_entry(last).await?;
        }
        Ok(ReplayRange { snapshot, last })
    }

    /// Replays the entries in `range`, stopping at `serial` if it is set.
    pub async fn replay_entries(
        &self,
        range: &ReplayRange,
        serial: Option<u64>,
    ) -> Result<Snapshot, StoreError> {
        let mut snapshot = match range.snapshot {
            (0, _) => Snapshot::default(),
            numbers => {
                self.fetch_json(&self.get_snapshot_object(numbers), &format!("snapshot {}", numbers.0))
                    .await?
                    .0
            }
        };
        let positions = stream::iter(snapshot.position + 1..=range.last);
        let mut entries = positions.map(|position| self.read_entry(position)).buffered(MAX_CONCURRENT_READS);
        while serial != Some(snapshot.head.serial)
            && let Some((entry, _)) = entries.try_next().await?
        {
            snapshot.apply_entry(entry);
        }
        Ok(snapshot)
    }

    pub async fn read_entry(&self, position: u64) -> Result<(Entry<'static>, ObjectMeta), StoreError> {
        self.fetch_json(&self.get_entry_object(position), &format!("entry {position} of its journal")).await
    }

    pub fn get_entry_object(&self, position: u64) -> ObjectClient {
        self.objects.create_child_client("journal").create_child_client(&format_position(position))
    }

    pub async fn write_snapshot(&self, snapshot: &Snapshot) -> Result<(), StoreError> {
        let bytes = Bytes::from(snapshot.to_json(&self.location())?);
        self.get_snapshot_object((snapshot.position, snapshot.head.serial))
            .put_object(bytes, PutMode::Create)
            .await
            .map(drop)
    }

    pub async fn write_marker(&self, position: u64) -> Result<(), StoreError> {
        let marker =
            self.objects.create_child_client("markers").create_child_client(&format_position(position));
        marker.put_object(Bytes::new(), PutMode::Create).await.map(drop)
    }

    fn get_snapshot_object(&self, (position, serial): (u64, u64)) -> ObjectClient {
        self.objects
            .create_child_client("snapshots")
            .create_child_client(&format!("{}-{serial}", format_position(position)))
    }

    async fn fetch_json<T: DeserializeOwned>(
        &self,
        object: &ObjectClient,
        description: &str,
    ) -> Result<(T, ObjectMeta), StoreError> {
        let missing = || StoreError::damaged(self.location(), format_args!("{description} is missing"));
        let (bytes, meta) = object.get_object().await?.ok_or_else(missing)?;
        Ok((json::decode_json(&self.location(), description, &bytes)?, meta))
    }
}

/// Zero-pads `position`, so that lexicographic order equals numeric order.
fn format_position(position: u64) -> String {
    format!("{position:012}")
}
