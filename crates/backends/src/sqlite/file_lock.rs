//! An OS file lock that records its holder and is released when the process exits.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use state::backend::{Holder, files};

const READER_RETRY_COUNT: usize = 100;
const READER_RETRY_DELAY: Duration = Duration::from_millis(5);

/// The lock file is never removed: a waiter that had it open would then lock an unlinked inode.
pub(super) struct FileLock(File);

impl FileLock {
    /// Acquires the lock, or returns the current holder if it has already been written to the file.
    pub fn try_acquire(path: &Path, holder: &Holder) -> io::Result<Result<Self, Option<Holder>>> {
        let mut file = files::open_private_file(path)?;
        match try_lock_with_retry(&file) {
            Ok(()) => {
                // The holder is informational, so a failed write, for example on a full disk, is ignored.
                let _ = file.set_len(0).and_then(|()| file.write_all(&serde_json::to_vec(holder)?));
                Ok(Ok(FileLock(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(Err(serde_json::from_reader(io::BufReader::new(file)).ok())),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Returns the current holder. The lock is tested too, since a killed process leaves its name in the file.
    pub fn find_holder(path: &Path) -> io::Result<Option<Holder>> {
        let Some(file) = files::ignore_not_found(File::open(path))? else { return Ok(None) };
        match file.try_lock_shared() {
            Ok(()) => file.unlock().map(|()| None),
            Err(TryLockError::WouldBlock) => Ok(serde_json::from_reader(io::BufReader::new(file)).ok()),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

/// Acquires the exclusive lock, retrying while [`FileLock::find_holder`] briefly holds a shared lock.
fn try_lock_with_retry(file: &File) -> Result<(), TryLockError> {
    for _ in 0..READER_RETRY_COUNT {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => file.try_lock_shared()?,
            result => return result,
        }
        file.unlock().map_err(TryLockError::Error)?;
        std::thread::sleep(READER_RETRY_DELAY);
    }
    file.try_lock()
}

impl Drop for FileLock {
    /// Unlocks explicitly: closing has no effect while a child shares the descriptor between `fork` and `exec`.
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
        let _ = self.0.unlock();
    }
}
