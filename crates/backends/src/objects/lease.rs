//! The lease that grants exclusive append access to a journal.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use object_store::PutMode;
use state::StoreError;
use state::backend::{Backend, Contents, Head, Holder, Lock, Record};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::entry::{Entry, LeaseOwner, Snapshot, Step};
use super::journal::Journal;
use crate::json;
use crate::runtime::block_on;

/// Releasing the lease writes a snapshot if at least this many entries follow the latest one.
const SNAPSHOT_THRESHOLD: u64 = 32;
/// The resolution of object timestamps.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(1);
/// The client does not retry a conditional put after a lost response. Retrying is safe here, as `append_entry`
/// deduplicates.
const PUT_ATTEMPTS: usize = 2;

pub(super) struct Lease {
    appender: Arc<Mutex<Appender>>,
    renewal: AbortHandle,
}

struct Appender {
    journal: Journal,
    owner: LeaseOwner,
    /// The result of replaying the whole journal.
    snapshot: Snapshot,
    /// The position of the latest stored snapshot.
    snapshot_position: u64,
    renew_at: Instant,
}

impl Lease {
    /// Returns the holder of a lease that is unexpired by the local clock. Reading the store's clock would need a
    /// write.
    pub async fn find_holder(journal: &Journal) -> Result<Option<Holder>, StoreError> {
        let position = journal.find_replay_range(None).await?.last;
        if position == 0 {
            return Ok(None);
        }
        let (Entry { owner, step }, meta) = journal.read_entry(position).await?;
        let age = SystemTime::from(meta.last_modified).elapsed().unwrap_or_default();
        let is_held = !matches!(step, Step::Unlock) && age <= owner.lease.saturating_add(CLOCK_RESOLUTION);
        Ok(is_held.then(|| describe_holder(owner, meta.last_modified.into())))
    }

    pub async fn acquire(journal: &Journal, holder: &Holder) -> Result<(Self, Contents), StoreError> {
        let locked =
            |holder: Holder| StoreError::Locked { location: journal.location(), holder: Some(holder.into()) };
        let range = journal.find_replay_range(None).await?;
        if let Some(holder) = find_unexpired_holder(journal, range.last).await? {
            return Err(locked(holder));
        }
        let mut appender = Appender {
            journal: journal.clone(),
            owner: LeaseOwner {
                token: uuid::Uuid::new_v4().to_string(),
                holder: holder.clone(),
                lease: journal.lease,
            },
            snapshot: journal.replay_entries(&range, None).await?,
            snapshot_position: range.snapshot.0,
            renew_at: Instant::now(),
        };
        appender.append_entry(Step::Lock).await?.map_err(locked)?;
        appender.check_conditional_puts().await?;
        // The first run may be killed before it writes its final marker.
        if appender.snapshot.head.serial == 0 {
            journal.write_marker(appender.snapshot.position).await?;
        }
        let contents = appender.snapshot.to_contents();
        let appender = Arc::new(Mutex::new(appender));
        Ok((
            Lease { renewal: tokio::spawn(renew_lease(appender.clone())).abort_handle(), appender },
            contents,
        ))
    }
}

/// Returns the holder of the entry at `position`, unless it is an unlock or its lease has expired.
async fn find_unexpired_holder(journal: &Journal, position: u64) -> Result<Option<Holder>, StoreError> {
    if position == 0 {
        return Ok(None);
    }
    let (Entry { owner, step }, meta) = journal.read_entry(position).await?;
    let lease_duration = owner.lease.saturating_add(CLOCK_RESOLUTION);
    let is_expired_at =
        |now: SystemTime| now.duration_since(meta.last_modified.into()).is_ok_and(|age| age > lease_duration);
    let is_free = matches!(step, Step::Unlock)
        || (is_expired_at(SystemTime::now()) && is_expired_at(read_store_time(journal).await?));
    Ok((!is_free).then(|| describe_holder(owner, meta.last_modified.into())))
}

/// Returns the holder of an entry that was written at `written_at`, with the end of its lease.
fn describe_holder(owner: LeaseOwner, written_at: SystemTime) -> Holder {
    let end = written_at.checked_add(owner.lease.saturating_add(CLOCK_RESOLUTION));
    Holder { lease_end: end.and_then(|end| end.try_into().ok()), ..owner.holder }
}

/// Reads the object store's clock, so that a fast local clock cannot expire another writer's lease.
async fn read_store_time(journal: &Journal) -> Result<SystemTime, StoreError> {
    // A new object each time: on Cloud Storage, an overwrite needs the permission to delete.
    let clock =
        journal.objects.create_child_client("clocks").create_child_client(&uuid::Uuid::new_v4().to_string());
    clock.put_object(Bytes::new(), PutMode::Create).await?;
    Ok(clock.get_object().await?.map_or(SystemTime::UNIX_EPOCH, |(_, meta)| meta.last_modified.into()))
}

/// Renews the lease periodically, ignoring I/O errors. Returns once the lock is lost, which the next commit detects
/// too.
async fn renew_lease(appender: Arc<Mutex<Appender>>) {
    loop {
        let mut guard = appender.lock().await;
        if Instant::now() >= guard.renew_at && matches!(guard.append_entry(Step::Renew).await, Ok(Err(_))) {
            return;
        }
        let next = guard.renew_at;
        drop(guard);
        tokio::time::sleep_until(next).await;
    }
}

impl Appender {
    /// Appends an entry, or returns the holder that wrote its position first. In that case every later append fails
    /// too.
    async fn append_entry(&mut self, step: Step<'_>) -> Result<Result<(), Holder>, StoreError> {
        self.renew_at = Instant::now() + self.owner.lease / 3;
        let location = self.journal.location();
        let entry = Entry { owner: self.owner.clone(), step };
        let bytes = Bytes::from(entry.to_json(&location)?);
        while !self.create_entry(&bytes).await? {
            let (existing, meta) = self.journal.read_entry(self.snapshot.position + 1).await?;
            if existing.owner.token != self.owner.token {
                return Ok(Err(describe_holder(existing.owner, meta.last_modified.into())));
            }
            // One of this writer's puts succeeded but its response was lost: either this one or an earlier one.
            if existing.to_json(&location)? == bytes {
                break;
            }
            self.snapshot.apply_entry(existing);
        }
        self.snapshot.apply_entry(entry);
        Ok(Ok(()))
    }

    async fn create_entry(&self, bytes: &Bytes) -> Result<bool, StoreError> {
        let object = self.journal.get_entry_object(self.snapshot.position + 1);
        for _ in 1..PUT_ATTEMPTS {
            if let Ok(created) = object.put_object(bytes.clone(), PutMode::Create).await {
                return Ok(created);
            }
        }
        object.put_object(bytes.clone(), PutMode::Create).await
    }

    /// Some S3-compatible services accept a put's condition but ignore it.
    async fn check_conditional_puts(&self) -> Result<(), StoreError> {
        let location = self.journal.location();
        let lock_entry =
            json::encode_json(&location, &Entry { owner: self.owner.clone(), step: Step::Lock })?;
        if self
            .journal
            .get_entry_object(self.snapshot.position)
            .put_object(lock_entry.into(), PutMode::Create)
            .await?
        {
            return Err(StoreError::unavailable(
                location,
                "it ignores conditional puts, so it cannot be locked",
            ));
        }
        Ok(())
    }

    async fn release_lease(&mut self) -> Result<(), StoreError> {
        if self.append_entry(Step::Unlock).await?.is_err() {
            return Ok(());
        }
        self.journal.write_marker(self.snapshot.position).await?;
        if self.snapshot.position - self.snapshot_position >= SNAPSHOT_THRESHOLD {
            self.journal.write_snapshot(&self.snapshot).await?;
        }
        Ok(())
    }
}

impl Lock for Lease {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        block_on(async {
            let mut appender = self.appender.lock().await;
            let location = appender.journal.location();
            if head.serial != appender.snapshot.head.serial + 1 {
                return Err(StoreError::unavailable(location, "a commit does not follow the last"));
            }
            appender.append_entry(Step::Commit(Cow::Borrowed(head), Cow::Borrowed(records))).await?.map_err(
                |holder| {
                    StoreError::unavailable(
                        location,
                        format_args!("this run's lease ran out, and its lock was lost to {holder}"),
                    )
                },
            )
        })
    }
}

impl Drop for Lease {
    /// A failure here loses no data: the lease expires, and a later run writes the snapshot.
    fn drop(&mut self) {
        self.renewal.abort();
        if let Err(error) = block_on(async { self.appender.lock().await.release_lease().await }) {
            tracing::warn!("{error}");
        }
    }
}
