//! Downloads module packages and providers, verifies them, and caches them on disk.
//!
//! `install` is the entry point, and has the tests. If everything is already cached, no connection is opened.

mod calls;
mod cli_config;
mod context;
pub mod dialect;
mod disk;
mod environment;
mod error;
mod login;
mod net;
mod oci;
mod options;
mod overlay;
mod package_metadata;
pub mod packages;
pub mod paths;
mod progress;
pub mod providers;
mod shared;

pub use archives::{MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES};
pub use calls::{MAX_CALLS, copy_directory, install_calls};
pub use context::Context;
pub use disk::rewrite_file;
pub use environment::InstallEnvironment;
pub use error::Error;
pub use login::{Authorization, Login, LoginMethod};
pub use net::{Issuer, MAX_DOCUMENT_BYTES, MAX_DOWNLOAD_BYTES};
pub use options::{ConstValue, DeprecationFilter, DisplayName, InstallOptions};
pub use overlay::Overlay;
pub use package_metadata::PackageMetadata;
pub use progress::Progress;
pub use shared::SharedSources;
