//! Packs and unpacks the archives of modules and providers, and verifies their signatures.
//!
//! No function is generic. The large generic parsers of these formats are therefore compiled here, where the `release`
//! profile does not optimise them.

#![warn(missing_docs)]

mod pack;
mod signature;
mod unpack;

pub use pack::{PackError, pack_zip};
pub use signature::{SignatureError, verify_signature};
pub use unpack::{Format, MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES, Unpacker, unpack_archive};
