//! The format and release versions recorded in stores and files.

use serde::{Deserialize, Serialize};

/// The newest format of stores, plans and recovery files that this release reads. It adds large shared sets, and
/// is written only for data that has one or, in a plan, deeply nested addresses.
pub const FORMAT: u32 = 2;
/// The format of all other data, which earlier releases can therefore read.
pub const BASE_FORMAT: u32 = 1;
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Every format has these two fields, so that any release can detect data from a newer one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    format: u32,
    release: String,
}

/// The error for data that a newer Cairn wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooNew {
    /// The format version is greater than [`FORMAT`].
    #[error("has format {0}, from a newer Cairn; this is Cairn {RELEASE}, which reads format {FORMAT}")]
    Format(u32),
    /// The major or minor version of the release is greater than this one's.
    #[error("was written by Cairn {0}, which is newer than this one, {RELEASE}")]
    Release(String),
}

impl Version {
    /// This release, with `format`.
    pub fn new(format: u32) -> Self {
        Version { format, release: RELEASE.into() }
    }

    pub fn format(&self) -> u32 {
        self.format
    }

    pub fn check_supported(&self) -> Result<(), TooNew> {
        check_format(self.format)?;
        check_release(&self.release)
    }
}

/// Fails if `format` is newer than [`FORMAT`].
pub fn check_format(format: u32) -> Result<(), TooNew> {
    if format > FORMAT { Err(TooNew::Format(format)) } else { Ok(()) }
}

/// Compares major and minor versions only. A `release` that does not parse is treated as newer.
pub(crate) fn check_release(release: &str) -> Result<(), TooNew> {
    let parse_major_minor = |release: &str| -> Vec<u64> {
        release.split('.').take(2).map(|number| number.parse().unwrap_or(u64::MAX)).collect()
    };
    if parse_major_minor(release) > parse_major_minor(RELEASE) {
        Err(TooNew::Release(release.into()))
    } else {
        Ok(())
    }
}
