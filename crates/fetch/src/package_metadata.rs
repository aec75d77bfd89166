//! The record of a downloaded package.

use serde::{Deserialize, Serialize};

/// A package that is on disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct PackageMetadata {
    /// The subdirectory that a registry or web page named as the package's root.
    pub subdir: String,
    /// The version or commit, with which the same contents can be fetched again.
    pub pin: Option<String>,
    /// The digest of the contents. Version 0.1.0 recorded none.
    #[serde(default)]
    pub digest: String,
}
