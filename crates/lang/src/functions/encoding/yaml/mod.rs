//! `yamldecode` and `yamlencode`, in Terraform's dialect of YAML 1.1.
//!
//! Terraform's parser is derived from libyaml, so a port of libyaml accepts the same input, unlike a YAML 1.2 parser.
//! The emitter and the scalar resolution are hand-written to match Terraform's bytes and types exactly.

mod decode;
mod encode;
mod scalar;

pub use decode::decode_yaml;
pub use encode::encode_yaml;
