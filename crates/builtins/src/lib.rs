//! The plugins that run inside Cairn: the provider `terraform.io/builtin/terraform`, and the provisioners
//! `local-exec`, `remote-exec` and `file`.
//!
//! They are a separate crate so that `modeval` depends on neither an SSH client nor the state backends.

mod provider;
mod provisioners;

pub use provider::create_provider_factory;
pub use provisioners::BuiltinProvisioner;
