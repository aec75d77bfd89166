//! Acquires the locks of all selected units, or none.
//!
//! Locks are tried concurrently, but a run waits for one only while it holds none that is later in the order of
//! locations. So two runs cannot deadlock, and one of two runs that start together obtains all of its locks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use config::parallel::map_items;
use parking_lot::Mutex;
use state::backend::{InterruptCheck, WriteSession};
use state::{State, StoreError};

use super::{THREAD_COUNT, Unit, UnitState};
use crate::terraform::LockInfo;
use crate::terraform::session::DocumentSession;
use crate::terraform::uploader::Uploader;

/// The time that a competing run has to release the locks that it acquired out of order.
const CONFLICT_TIMEOUT: Duration = Duration::from_secs(1);

/// The value of an index that identifies no unit.
pub(super) const NO_INDEX: usize = usize::MAX;

/// A unit whose state has been read. Dropping it releases the lock.
pub(super) struct OpenUnit {
    pub state: State,
    /// `None` if the unit is not selected.
    pub session: Option<(DocumentSession, Uploader)>,
}

/// One attempt to open `units`, which are in lock order.
pub(super) struct LockRequest<'a> {
    pub units: &'a [UnitState],
    /// Shared by all locks, so that one forced unlock can release them.
    pub info: LockInfo,
    pub interrupt_check: InterruptCheck,
    /// The unit whose lock made the previous attempt fail.
    pub contended_index: &'a AtomicUsize,
}

impl LockRequest<'_> {
    pub fn open_units(&self) -> Result<Vec<OpenUnit>, StoreError> {
        // A run that waits for one lock must not keep acquiring all the others.
        if let Some(unit) = self.units.get(self.contended_index.load(Ordering::Relaxed)) {
            unit.0.store.lock_document_as(&self.info, Duration::ZERO)?.release_lock()?;
            self.contended_index.store(NO_INDEX, Ordering::Relaxed);
        }
        let mut opened = Vec::with_capacity(self.units.len());
        while let Err(error) = self.open_remaining_units(&mut opened) {
            let index = opened.len();
            let retried = match error.is_lock_conflict() {
                true => self.open_unit(&self.units[index].0, CONFLICT_TIMEOUT),
                false => Err(error),
            };
            match retried {
                Ok(unit) => opened.push(unit),
                Err(error) => {
                    release_units(opened);
                    if error.is_lock_conflict() {
                        self.contended_index.store(index, Ordering::Relaxed);
                    }
                    return Err(error);
                }
            }
        }
        Ok(opened)
    }

    /// Extends `opened` up to the first unit that fails, and releases those after it.
    fn open_remaining_units(&self, opened: &mut Vec<OpenUnit>) -> Result<(), StoreError> {
        let failed_index = AtomicUsize::new(NO_INDEX);
        let indexes = Vec::from_iter(opened.len()..self.units.len());
        let results = map_items(&indexes, THREAD_COUNT, |&index| {
            (index < failed_index.load(Ordering::Relaxed)).then(|| {
                let result = self.open_unit(&self.units[index].0, Duration::ZERO);
                result.inspect_err(|_| _ = failed_index.fetch_min(index, Ordering::Relaxed))
            })
        });
        let mut results = results.into_iter().flatten();
        let outcome = results.by_ref().try_for_each(|result| result.map(|unit| opened.push(unit)));
        release_units(results.flatten().collect());
        outcome
    }

    fn open_unit(&self, unit: &Unit, timeout: Duration) -> Result<OpenUnit, StoreError> {
        if !unit.is_selected {
            return Ok(OpenUnit { state: unit.read_state()?, session: None });
        }
        let mut document = unit.store.lock_document_as(&self.info, timeout)?;
        let (snapshot, journal) = unit.store.read_locked_snapshot(&mut *document)?;
        unit.check_no_former_state(&snapshot.state)?;
        if !snapshot.state.is_empty() || self.info.operation != "OperationTypePlan" {
            unit.record_backend();
        }
        let (session, uploader) = DocumentSession::open(
            unit.store.clone(),
            document,
            snapshot,
            journal,
            self.interrupt_check.clone(),
        )?;
        Ok(OpenUnit { state: State::clone(&session.state()), session: Some((session, uploader)) })
    }
}

fn release_units(units: Vec<OpenUnit>) {
    let units: Vec<_> = units.into_iter().map(|unit| Mutex::new(Some(unit))).collect();
    map_items(&units, THREAD_COUNT, |unit| drop(unit.lock().take()));
}
