//! Releases the locks that a killed run has left in its units.

use std::time::Duration;

use config::parallel::map_items;
use state::StoreError;

use super::{THREAD_COUNT, UnitState};
use crate::terraform::LockInfo;
use crate::terraform::locked_document::LockedDocument;

/// Releases the lock `lock_id`, and the locks of the other `units` that the same run holds. Returns their number.
pub(super) fn release_run_locks(units: &[UnitState], lock_id: &str) -> Result<usize, StoreError> {
    let holders = map_items(units, THREAD_COUNT, find_holder).into_iter().collect::<Result<Vec<_>, _>>()?;
    let Some(named) = holders.iter().flatten().find(|holder| holder.id == lock_id) else {
        return Err(StoreError::Refused(format!("No unit here has a lock with the ID {lock_id:?}.")));
    };
    // Some backends replace the ID with one of their own for each lock.
    let is_same_run = |holder: &LockInfo| {
        holder.id == lock_id
            || (!named.created.is_empty() && (&holder.who, &holder.created) == (&named.who, &named.created))
    };
    let locks = units.iter().zip(&holders).filter_map(|(unit, holder)| Some((unit, holder.as_ref()?)));
    let locks = Vec::from_iter(locks.filter(|(_, holder)| is_same_run(holder)));
    let results = map_items(&locks, THREAD_COUNT, |(unit, holder)| {
        unit.0.store.open_document()?.force_unlock(&holder.id)
    });
    results.into_iter().collect::<Result<(), _>>().map(|()| locks.len())
}

/// A backend names its holder only to a failed attempt to lock it.
fn find_holder(unit: &UnitState) -> Result<Option<LockInfo>, StoreError> {
    let info = Some(LockInfo::new("force-unlock"));
    match LockedDocument::acquire(unit.0.store.open_document()?, info, Duration::ZERO) {
        Ok(mut document) => document.release_lock().map(|()| None),
        Err(StoreError::LockHeld { holder, .. }) => Ok(holder.map(|holder| *holder)),
        Err(error) => Err(error),
    }
}
