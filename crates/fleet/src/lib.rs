//! Rolls a stack out to many deployments, as a Temporal workflow.
//!
//! The workflow schedules plans and applies; Temporal persists its progress and dispatches them to workers,
//! which call [`stackeval`] as the command line does. Workers exchange plans and diagnostics through an artifact
//! store, so Temporal history holds only artifact names, deployment names, digests and counts.
//!
//! Without the feature `temporal` this crate is empty.

#![cfg(feature = "temporal")]
#![warn(missing_docs)]

mod activities;
mod client;
mod error;
mod messages;
mod request;
mod role;
mod status;
mod step;
#[cfg(test)]
mod wire_format;
mod worker;
mod worker_config;
mod workflow;

pub use client::Fleet;
pub use error::Error;
pub use request::Request;
pub use role::Role;
pub use status::{Progress, Stage, Status};
pub use worker_config::WorkerConfig;

/// Temporal lets a workflow have 2,000 activities pending, and about 50,000 events in all.
pub const MAX_DEPLOYMENTS: usize = 1000;
