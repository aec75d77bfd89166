//! Helpers shared by the workspace's tests: a [`Sandbox`] that runs the `cairn` binary, and servers on
//! loopback ports. Every helper panics on failure.

#![allow(clippy::unwrap_used, reason = "a panic in a helper fails the calling test")]

mod assertions;
pub mod backends;
mod directory;
pub mod harness;
pub mod installation;
pub mod kill_cycle;
mod mock_server;
pub mod moto;
pub mod object_server;
mod outcome;
mod sandbox;
pub mod servers;
pub mod state_fixture;

pub use assertions::{assert_contains, assert_contains_unwrapped};
pub use directory::TestDirectory;
pub use mock_server::{MockServer, Request, Response};
pub use outcome::Outcome;
pub use sandbox::Sandbox;
