//! Encodes and decodes values in MessagePack, the wire format of the provider protocol. Marks are ignored.

mod read;
mod write;

pub use read::decode;
pub use write::encode;

/// The extension code of an unknown with refinements.
const REFINED_UNKNOWN: i8 = 12;
/// The maximum encoded size of refinements that a decoder accepts.
const MAX_REFINEMENT_BYTES: usize = 1024;

// The keys of the refinements map.
const IS_NULL: u8 = 1;
const PREFIX: u8 = 2;
const MIN: u8 = 3;
const MAX: u8 = 4;
const MIN_LENGTH: u8 = 5;
const MAX_LENGTH: u8 = 6;
