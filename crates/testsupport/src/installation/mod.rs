//! Archives, an HTTPS server and a registry to install modules and providers from.

mod files;
pub mod packing;
mod registry;
mod server;

pub use files::*;
pub use registry::{OTHER_PLATFORM, Publisher, Registry, Release};
pub use server::{Reply, Server, TLS};
