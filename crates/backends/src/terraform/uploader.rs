//! Sends a session's state to the backend, one version at a time, and then releases the lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lang::Diagnostic;
use state::StoreError;
use state::terraform::{DocumentVersion, JournalEntry, compute_digest};

use super::codec::decode_document;
use super::locked_document::LockedDocument;
use super::session::{POLL_INTERVAL, Progress, Shared};
use super::upload_schedule::UploadSchedule;

/// The age of the last response after which the document is read again before it is replaced. Writes are
/// unconditional, and another writer may have skipped or broken the lock.
const VERIFICATION_AGE: Duration = Duration::from_secs(2);

pub(super) struct Uploader {
    shared: Arc<Shared>,
    document: LockedDocument,
    schedule: UploadSchedule,
    /// The last version that the backend is known to have.
    confirmed: DocumentVersion,
    confirmed_at: Instant,
    confirmed_byte_count: usize,
    /// The journal's length at the time of `confirmed`.
    confirmed_journal_length: u64,
    /// The checksums of the failed uploads since then, which the backend may have stored.
    unconfirmed_digests: Vec<u64>,
    /// The last failed upload, which is sent again unless the state has changed.
    failed_upload: Option<Upload>,
    retry_at: Option<Instant>,
    /// Whether retries have been exhausted, so that only the last upload is due.
    has_failed: bool,
}

struct Upload {
    bytes: Vec<u8>,
    version: DocumentVersion,
    revision: u64,
    journal_length: u64,
}

impl Uploader {
    pub fn new(
        shared: Arc<Shared>,
        document: LockedDocument,
        confirmed: DocumentVersion,
        byte_count: usize,
    ) -> Self {
        Self {
            schedule: UploadSchedule::from_environment(&shared.store.context().environment),
            shared,
            document,
            confirmed,
            confirmed_at: Instant::now(),
            confirmed_byte_count: byte_count,
            confirmed_journal_length: 0,
            unconfirmed_digests: Vec::new(),
            failed_upload: None,
            retry_at: None,
            has_failed: false,
        }
    }

    /// Uploads the results of an earlier run.
    pub fn upload_replayed_results(&mut self) -> Result<(), StoreError> {
        self.upload_state()?;
        self.confirmed_journal_length = 0;
        self.reset_journal()
    }

    /// Runs `uploaders`, whose sessions close together, on one new thread.
    pub fn spawn_group(uploaders: Vec<Self>) -> Result<(), StoreError> {
        let Some(first) = uploaders.first().map(|uploader| uploader.shared.clone()) else { return Ok(()) };
        let location = first.store.location.clone();
        let spawned = std::thread::Builder::new()
            .name("upload".into())
            .spawn(move || Self::run_group(&first, uploaders));
        spawned.map(drop).map_err(|error| StoreError::unavailable(location, error))
    }

    fn run_group(first: &Shared, mut uploaders: Vec<Self>) {
        loop {
            uploaders.iter_mut().for_each(Self::upload_if_due);
            let mut progress = first.progress.lock();
            if !progress.is_closing {
                first.condition.wait_for(&mut progress, POLL_INTERVAL);
            }
            if progress.is_closing {
                break;
            }
        }
        let mut has_failure = false;
        for mut uploader in uploaders {
            // Otherwise one outage would take the retry timeout for each session.
            if has_failure {
                uploader.schedule.disable_retries();
            }
            has_failure |= !uploader.run_until_closed();
        }
    }

    fn upload_if_due(&mut self) {
        let progress = self.shared.progress.lock();
        let is_due = !progress.is_closing && self.is_due(&progress);
        drop(progress);
        if is_due {
            self.attempt_upload(false, true);
        }
    }

    /// Returns whether the last upload and the release of the lock succeeded.
    fn run_until_closed(mut self) -> bool {
        let shared = self.shared.clone();
        let uploaded = match self.upload_until_closed() {
            Ok(()) => {
                // The journal remains valid, so the next run can reset it.
                if let Err(error) = self.reset_journal() {
                    tracing::warn!("cannot reset the journal: {error}");
                }
                Ok(())
            }
            Err(cause) => Err(shared.save_errored_state(&mut shared.progress.lock(), &cause)),
        };
        let outcome = match (uploaded, self.release_lock()) {
            (Err(StoreError::Diagnostic(error)), Err(cause)) => {
                Err(error.with_note(describe_remaining_lock(&cause)).into())
            }
            (uploaded, released) => uploaded.and(released.map_err(|cause| {
                Diagnostic::error("Error releasing the state lock", describe_remaining_lock(&cause)).into()
            })),
        };
        let has_succeeded = outcome.is_ok();
        shared.progress.lock().outcome = Some(outcome);
        shared.condition.notify_all();
        has_succeeded
    }

    fn upload_until_closed(&mut self) -> Result<(), StoreError> {
        loop {
            let mut progress = self.shared.progress.lock();
            while !self.is_due(&progress) {
                self.shared.condition.wait_for(&mut progress, POLL_INTERVAL);
            }
            let (is_closing, has_changes) = (progress.is_closing, progress.changed_at.is_some());
            drop(progress);
            if let Some(result) = self.attempt_upload(is_closing, has_changes) {
                return result;
            }
        }
    }

    /// Returns the result if this was the session's last attempt.
    fn attempt_upload(&mut self, is_closing: bool, has_changes: bool) -> Option<Result<(), StoreError>> {
        let started = Instant::now();
        self.retry_at = None;
        match if has_changes { self.upload_state() } else { Ok(()) } {
            Ok(()) if is_closing => return Some(Ok(())),
            Ok(()) => self.schedule.record_success(started),
            Err(error) => match self.schedule.record_failure(started, &error) {
                Some(delay) if !(is_closing && self.shared.is_interrupted()) => {
                    self.retry_at = Some(Instant::now() + delay)
                }
                _ if is_closing => return Some(Err(error)),
                _ => {
                    self.shared.progress.lock().failure.get_or_insert(error);
                    self.has_failed = true;
                }
            },
        }
        None
    }

    fn is_due(&self, progress: &Progress) -> bool {
        match (self.retry_at, progress.changed_at) {
            (Some(retry_at), _) => {
                Instant::now() >= retry_at || (progress.is_closing && self.shared.is_interrupted())
            }
            (None, Some(changed_at)) if !self.has_failed => {
                let journaled_byte_count =
                    progress.journal.byte_count.saturating_sub(self.confirmed_journal_length);
                let delay = self
                    .schedule
                    .compute_upload_delay(self.confirmed_byte_count as u64 + journaled_byte_count);
                // After an interrupt, the process may be killed at any time.
                progress.is_closing || self.shared.is_interrupted() || changed_at.elapsed() >= delay
            }
            (None, _) => progress.is_closing,
        }
    }

    fn upload_state(&mut self) -> Result<(), StoreError> {
        if !self.unconfirmed_digests.is_empty() || self.confirmed_at.elapsed() > VERIFICATION_AGE {
            self.check_no_other_writer()?;
        }
        let (started, upload) = (Instant::now(), self.prepare_upload()?);
        if let Err(error) = self.document.write_bytes(&upload.bytes) {
            self.unconfirmed_digests.push(upload.version.digest);
            self.failed_upload = Some(upload);
            return Err(error);
        }
        let mut progress = self.shared.progress.lock();
        progress.journal.append_marker(&JournalEntry::Confirmation);
        progress.changed_at = (progress.revision != upload.revision).then_some(started);
        Arc::make_mut(&mut progress.state).serial = upload.version.serial;
        (self.confirmed, self.confirmed_at) = (upload.version, Instant::now());
        (self.confirmed_byte_count, self.confirmed_journal_length) =
            (upload.bytes.len(), upload.journal_length);
        self.unconfirmed_digests.clear();
        Ok(())
    }

    /// Encodes the current state with a new serial, and records that it is about to be sent.
    fn prepare_upload(&mut self) -> Result<Upload, StoreError> {
        let Shared { store, template, progress, .. } = &*self.shared;
        let mut locked = progress.lock();
        if let Some(upload) = self.failed_upload.take().filter(|upload| upload.revision == locked.revision) {
            return Ok(upload);
        }
        if locked.state.lineage.is_empty() {
            Arc::make_mut(&mut locked.state).lineage = uuid::Uuid::new_v4().to_string();
        }
        locked.latest_serial = locked.latest_serial.saturating_add(1);
        let (state, serial, revision) = (locked.state.clone(), locked.latest_serial, locked.revision);
        let (commit_count, journal_length) = (locked.journal.commit_count, locked.journal.byte_count);
        drop(locked);
        let (bytes, version) = store.encode_document(template, &state, &state.lineage, serial)?;
        progress
            .lock()
            .journal
            .append_marker(&JournalEntry::Upload { version: version.clone(), commit_count });
        Ok(Upload { bytes, version, revision, journal_length })
    }

    fn check_no_other_writer(&mut self) -> Result<(), StoreError> {
        let store = &self.shared.store;
        // A missing document has nothing that a write could overwrite.
        let Some(bytes) = self.document.read_bytes()? else { return Ok(()) };
        let digest = compute_digest(&bytes);
        if digest == self.confirmed.digest || self.unconfirmed_digests.contains(&digest) {
            return Ok(());
        }
        // Some servers store their own serialization of a document.
        let (text, _) = decode_document(&*store.context().codec, bytes, &store.location)?;
        let (stored, _) = store.parse_document(text)?;
        if (&stored.lineage, stored.serial) == (&self.confirmed.lineage, self.confirmed.serial) {
            return Ok(());
        }
        Err(StoreError::Refused(format!(
            "Another writer has stored serial {} in {} during this run, and it was left untouched.",
            stored.serial, store.location
        )))
    }

    fn reset_journal(&self) -> Result<(), StoreError> {
        let progress = &mut *self.shared.progress.lock();
        progress.journal.reset_entries(self.confirmed.clone(), &progress.state)
    }

    fn release_lock(mut self) -> Result<(), StoreError> {
        loop {
            let started = Instant::now();
            let Err(error) = self.document.release_lock() else { return Ok(()) };
            match self.schedule.record_failure(started, &error).filter(|_| !self.shared.is_interrupted()) {
                Some(delay) => std::thread::sleep(delay),
                None => {
                    self.document.abandon_lock();
                    return Err(error);
                }
            }
        }
    }
}

fn describe_remaining_lock(cause: &StoreError) -> String {
    format!("{cause} The state may still be locked; the next run then prints the lock's ID.")
}
