//! The address of a unit's source, and the working directory that follows from it.

mod address;
mod overrides;

pub(crate) use address::{SourceAddress, compute_hash, split_subdirectory};
pub(crate) use overrides::SourceOverrides;

/// The default parent of a unit's working directories.
pub(crate) const CACHE_DIRECTORY: &str = ".terragrunt-cache";
