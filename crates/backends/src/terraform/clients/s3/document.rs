//! One workspace's object, its digest and its locks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use state::StoreError;

use super::super::remote::{build_not_locked_error, check_lock_id, discard_empty, run_request};
use super::S3Client;
use super::table::Table;
use crate::terraform::{Client, Document, LockInfo};

/// How long a reader waits for another writer to update the digest.
const DIGEST_TIMEOUT: Duration = Duration::from_secs(10);
const DIGEST_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The age up to which a lock file is deleted without being read on a custom endpoint, which may ignore `If-Match`.
/// Nobody can have broken and retaken the lock by hand within that time.
const UNVERIFIED_LOCK_AGE: Duration = Duration::from_secs(2);

pub(super) struct S3Document {
    client: S3Client,
    key: String,
    /// `BUCKET/KEY`, which identifies the state in lock info and in the table.
    path: String,
    location: String,
    /// The configured locks, in the order of acquisition.
    locks: Vec<Lock>,
    /// The ID of the held lock.
    lock_id: Option<String>,
    /// The ETag of the held lock file, and the time at which it was requested.
    created_file: Option<(String, Instant)>,
}

enum Lock {
    File { key: String },
    Item(Arc<Table>),
}

impl S3Document {
    pub fn new(client: S3Client, workspace: &str) -> Self {
        let key = client.format_key(workspace);
        let file = client.uses_lock_file.then(|| Lock::File { key: format!("{key}.tflock") });
        S3Document {
            path: format!("{}/{key}", client.bucket_name),
            location: client.format_location(workspace),
            locks: file.into_iter().chain(client.table.clone().map(Lock::Item)).collect(),
            lock_id: None,
            created_file: None,
            client,
            key,
        }
    }

    fn format_digest_id(&self) -> String {
        format!("{}-md5", self.path)
    }

    /// Returns the stored lock info, or `None` if `lock` is not held.
    fn read_lock(&self, lock: &Lock) -> Result<Option<Vec<u8>>, StoreError> {
        run_request(&self.location, async {
            Ok(match lock {
                Lock::File { key } => self.client.objects.read_object(key).await?.map(Into::into),
                Lock::Item(table) => table.get_item(&self.path, "Info").await?.map(Into::into),
            })
        })
    }

    /// Returns the ETag of a lock file, if the service sent one.
    fn create_lock(&self, lock: &Lock, info: &LockInfo) -> Result<Option<String>, StoreError> {
        let (json, mut etag) = (info.to_json(), None);
        // The second attempt covers a lock that was released before its info could be read.
        for _ in 0..2 {
            let is_created = run_request(&self.location, async {
                match lock {
                    Lock::File { key } => {
                        let response = self.client.objects.create_lock_file(key, json.as_bytes()).await?;
                        etag = response
                            .as_ref()
                            .and_then(|response| cloud::get_header(response, "etag"))
                            .map(Into::into);
                        Ok(response.is_some())
                    }
                    Lock::Item(table) => table.create_item(&self.path, "Info", &json).await,
                }
            })?;
            if is_created {
                return Ok(etag);
            }
            match self.read_lock(lock)?.map(|bytes| LockInfo::from_json(&bytes)) {
                // A retried request conflicts with its own first attempt.
                Some(Some(holder)) if holder.id == info.id => return Ok(None),
                Some(holder) => return Err(StoreError::lock_held(&self.location, holder)),
                None => {}
            }
        }
        Err(StoreError::lock_held(&self.location, None))
    }

    /// Deletes `lock` if it has the ID `lock_id`. Returns false if it is not held.
    fn delete_lock(&self, lock: &Lock, lock_id: &str) -> Result<bool, StoreError> {
        let Some(bytes) = self.read_lock(lock)? else { return Ok(false) };
        check_lock_id(&self.location, LockInfo::from_json(&bytes).as_ref(), lock_id)?;
        run_request(&self.location, async {
            match lock {
                Lock::File { key } => self.client.objects.bucket.delete_object(key).await.map(|()| true),
                Lock::Item(table) => table.delete_item(&self.path).await.map(|()| true),
            }
        })
    }

    /// Deletes the held lock file with one conditional request. Returns false if that is not possible or fails.
    fn try_delete_held_file(&self, lock: &Lock) -> bool {
        let (Lock::File { key }, Some((etag, request_time))) = (lock, &self.created_file) else {
            return false;
        };
        (self.client.endpoint_suffix.is_empty() || request_time.elapsed() < UNVERIFIED_LOCK_AGE)
            && run_request(&self.location, self.client.objects.bucket.delete_matching_object(key, etag))
                .is_ok()
    }

    /// Tries every lock, even after an error. Returns whether any was held.
    fn delete_locks(&self, lock_id: &str) -> Result<bool, StoreError> {
        let delete = |lock| Ok(self.try_delete_held_file(lock) || self.delete_lock(lock, lock_id)?);
        let results: Vec<Result<_, StoreError>> = self.locks.iter().rev().map(delete).collect();
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.contains(&true))
    }
}

impl Document for S3Document {
    fn read_bytes(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        let deadline = Instant::now() + DIGEST_TIMEOUT;
        loop {
            let bytes =
                discard_empty(run_request(&self.location, self.client.objects.read_object(&self.key))?);
            let Some(table) = &self.client.table else { return Ok(bytes) };
            let digest_id = self.format_digest_id();
            let stored =
                run_request(&self.location, table.get_item(&digest_id, "Digest"))?.unwrap_or_default();
            let computed = hex::encode(cloud::compute_md5(bytes.as_deref().unwrap_or_default()));
            if stored.is_empty() || stored.eq_ignore_ascii_case(&computed) {
                return Ok(bytes);
            }
            if Instant::now() >= deadline {
                return Err(StoreError::Refused(format!(
                    "The state data in S3 does not have the expected content: {} has the MD5 digest {computed}, but \
                     the item {digest_id:?} of the DynamoDB table {} has {stored}. If the object is the latest \
                     state, correct or delete that item.",
                    self.location, table.name
                )));
            }
            std::thread::sleep(DIGEST_POLL_INTERVAL);
        }
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        run_request(&self.location, async {
            let Some(table) = &self.client.table else {
                return self.client.objects.write_state(&self.key, bytes).await;
            };
            // Readers accept a missing digest. A stale one, left by a crash after the upload, would block them all.
            table.delete_item(&self.format_digest_id()).await?;
            self.client.objects.write_state(&self.key, bytes).await?;
            table.put_item(&self.format_digest_id(), "Digest", &hex::encode(cloud::compute_md5(bytes))).await
        })
    }

    fn delete_document(&mut self) -> Result<(), StoreError> {
        run_request(&self.location, async {
            if let Some(table) = &self.client.table {
                table.delete_item(&self.format_digest_id()).await?;
            }
            self.client.objects.bucket.delete_object(&self.key).await
        })
    }

    fn acquire_lock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        let info = LockInfo { path: self.path.clone(), ..info.clone() };
        let (request_time, mut file_etag) = (Instant::now(), None);
        for (index, lock) in self.locks.iter().enumerate() {
            match self.create_lock(lock, &info) {
                Ok(etag) => file_etag = file_etag.or(etag),
                Err(error) => {
                    self.locks[..index]
                        .iter()
                        .try_for_each(|held| self.delete_lock(held, &info.id).map(drop))?;
                    return Err(error);
                }
            }
        }
        (self.lock_id, self.created_file) = (Some(info.id), file_etag.map(|etag| (etag, request_time)));
        Ok(())
    }

    fn release_lock(&mut self) -> Result<(), StoreError> {
        if let Some(lock_id) = &self.lock_id {
            self.delete_locks(lock_id)?;
        }
        (self.lock_id, self.created_file) = (None, None);
        Ok(())
    }

    fn force_unlock(&mut self, lock_id: &str) -> Result<(), StoreError> {
        let is_released = self.delete_locks(lock_id)? || self.locks.is_empty();
        is_released.then_some(()).ok_or_else(|| build_not_locked_error(&self.location))
    }
}
