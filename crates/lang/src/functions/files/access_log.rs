//! The paths that a function call accesses. Its result can be reused until one of them changes.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crate::FileVersion;

thread_local! {
    /// `None` outside [`collect_accesses`].
    static ACCESSES: RefCell<Option<Vec<FileAccess>>> = const { RefCell::new(None) };
}

/// A file or directory, and its status before it was accessed.
#[derive(Clone)]
pub(crate) struct FileAccess {
    path: PathBuf,
    status: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Inaccessible,
    RecentlyChanged,
    Unchanged(FileVersion),
}

impl FileAccess {
    /// Whether another access might give a different result.
    pub fn may_have_changed(&self) -> bool {
        self.status == Status::RecentlyChanged || read_status(&self.path) != self.status
    }
}

fn read_status(path: &Path) -> Status {
    match path.metadata() {
        Ok(metadata) => {
            FileVersion::from_metadata(&metadata).map_or(Status::RecentlyChanged, Status::Unchanged)
        }
        Err(_) => Status::Inaccessible,
    }
}

/// Records `path`. The caller accesses it afterwards, so that a concurrent write changes the recorded status.
pub(super) fn record_access(path: &Path) {
    ACCESSES.with_borrow_mut(|accesses| {
        if let Some(accesses) = accesses {
            accesses.push(FileAccess { path: path.to_owned(), status: read_status(path) });
        }
    });
}

/// Runs `call`, and appends the paths that it accesses to `accesses`.
pub(crate) fn collect_accesses<T>(accesses: &mut Vec<FileAccess>, call: impl FnOnce() -> T) -> T {
    let outer = ACCESSES.replace(Some(Vec::new()));
    let result = call();
    accesses.extend(ACCESSES.replace(outer).into_iter().flatten());
    result
}
