//! Loads a whole configuration tree, and installs the modules and providers that it needs.
//!
//! If everything is already installed, a command reads a few small files and opens no connection.

mod installer;
mod load;

pub use fetch::dialect::select_dialect;
pub use fetch::providers::{InstalledProvider, get_current_platform};
pub use fetch::{
    Authorization, ConstValue, DeprecationFilter, DisplayName, InstallOptions, Issuer, Login, LoginMethod,
    MAX_ARCHIVE_ENTRIES, MAX_CALLS, MAX_DOCUMENT_BYTES, MAX_DOWNLOAD_BYTES, MAX_UNPACKED_BYTES, Overlay,
    Progress, SharedSources, rewrite_file,
};
pub use installer::Installer;
pub use load::{
    MAX_MODULE_DEPTH, MAX_STACK_DEPTH, ProjectSummary, load_files, load_root_module, summarize_project,
};
