//! Verifies that stores belong to the stack.
//!
//! A store's identity is its lineage, which its first commit sets. The stack's directory has a file that
//! lists the lineage of each deployment, and every read and lock is checked against it. Locations are not
//! compared, so a store may be moved, or be accessed through another host.

mod file;
mod verified;

pub use file::IDENTITY_FILE;
pub(crate) use file::IdentityFile;
pub(crate) use verified::VerifiedCatalog;
