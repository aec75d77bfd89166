//! The calls and messages of plugin protocols 5 and 6.

mod method;

pub use method::{Method, Protocol};

/// The message types generated from `proto/` by `tests/it/generated.rs`.
pub mod proto {
    // Unlike `mod`, `include!` keeps rustfmt from reformatting the generated files.
    include!("generated/plugin.rs");
    include!("generated/tfplugin.rs");
}
