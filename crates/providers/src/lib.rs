//! Runs Terraform providers.
//!
//! [`Provider`] has one method for each call, on [`lang::Value`]s. [`Plugins`] holds the providers of a run and
//! routes each call to a process. A [`PluginBinary`] is an unmodified provider that implements plugin protocol 5 or
//! 6; any other [`ProviderFactory`] can be used as well.
//!
//! This crate is independent of modules and stacks, and decodes responses without checking their consistency. A
//! crash or a malformed response becomes an error diagnostic that names the provider.

mod binary;
mod cache;
mod calls;
mod error;
mod factory;
mod grpc;
mod pool;
mod process;
mod protocol;
mod provider;
mod reply;
mod schema;
mod spares;
mod throttling;

pub use binary::PluginBinary;
pub use cache::{KeyedHash, find_cache_dir, has_cached_schema};
pub use calls::*;
pub use pool::{
    CredentialSource, Lease, Limits, Parallelism, Plugin, Plugins, ProviderInstance, SharedPlugins,
};
pub use provider::{Provider, ProviderFactory};
pub use reply::{ProviderDiagnostic, ProviderDiagnostics, Reply};
pub use schema::{Capabilities, FunctionSchema, IdentitySchema, Parameter, ProviderSchema, ResourceSchema};

/// The plugin protocol's messages, method names and TLS setup, for programs that serve it.
pub mod wire {
    pub use crate::process::{MAGIC_COOKIE, tls};
    pub use crate::protocol::proto;
    pub use crate::protocol::{Method, Protocol};
}
