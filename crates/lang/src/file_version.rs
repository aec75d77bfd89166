//! Detects a change to a file from its metadata, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;

/// An upper bound on the timestamp resolution. A second write within this interval may not change the timestamps.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(20);
/// The same bound for file systems whose timestamps are whole seconds.
const COARSE_TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);

/// The metadata that a write changes. Unlike the modification time, the change time cannot be set by the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct FileVersion {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileVersion {
    /// Returns `None` if the file has changed so recently that another write might not change its metadata.
    pub fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let (seconds, nanoseconds) = (metadata.ctime(), metadata.ctime_nsec());
        let change_time = Duration::new(seconds.unsigned_abs(), u32::try_from(nanoseconds).unwrap_or(0));
        let resolution = if nanoseconds == 0 { COARSE_TIMESTAMP_RESOLUTION } else { TIMESTAMP_RESOLUTION };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        (now.abs_diff(change_time) > resolution).then(|| Self {
            size: metadata.size(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (seconds, nanoseconds),
        })
    }
}
