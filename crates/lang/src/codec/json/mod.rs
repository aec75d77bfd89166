//! Encodes and decodes values in Terraform's JSON format. Marks are ignored.

mod read;
mod write;

pub use read::{decode, decode_type, decode_untyped};
pub use write::{encode, encode_untyped, to_untyped_json, write_quoted};
