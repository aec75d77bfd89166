//! A provider release, and the location of its package.

use std::path::PathBuf;

use config::Version;
use stackaddrs::ProviderSource;
use url::Url;

/// One version of a provider for one platform.
pub(super) struct Release<'a> {
    pub source: &'a ProviderSource,
    pub version: &'a Version,
    pub platform: &'a str,
}

/// The location of a release in an origin.
pub(super) enum ReleaseLocation {
    /// An unpacked package, which is executed without being copied.
    Directory(PathBuf),
    Archive(Archive),
}

/// A zip file that contains a release.
pub(super) struct Archive {
    /// A `file:` URL if the archive is local.
    pub url: Url,
    /// The checksums that the origin publishes for it. If there are any, one must match.
    pub published: Vec<String>,
    /// Signed checksums of the archives for all platforms, to record in the lock file.
    pub signed: Vec<String>,
    /// The authorization that the download requires.
    pub request: crate::net::RequestOptions,
}
