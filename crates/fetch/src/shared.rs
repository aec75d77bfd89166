//! The downloads and parsed files that the installers of several directories share.

use std::path::PathBuf;
use std::sync::Arc;

use config::ParsedFiles;
use config::parallel::Memo;
use parking_lot::Mutex;

use crate::package_metadata::PackageMetadata;

/// The metadata and the directory of the first copy of a package, once there is one.
type PackageSlot = Arc<Mutex<Option<(PackageMetadata, PathBuf)>>>;

/// Lets the installers of one run download each package, and parse each file, once.
#[derive(Default)]
pub struct SharedSources {
    /// The syntax trees of local module files.
    pub parsed_files: Arc<ParsedFiles>,
    /// By directory name and pin.
    packages: Memo<(String, Option<String>), PackageSlot>,
}

impl SharedSources {
    pub(crate) fn get_package_slot(&self, name: String, pin: Option<&String>) -> PackageSlot {
        self.packages.get_or_compute((name, pin.cloned()), Arc::default)
    }
}
