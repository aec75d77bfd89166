//! Storage backends for a stack's state, and their encryption.
//!
//! [`Storage`] reads the `state` block of `cairn.hcl` and the environment, and returns [`state::Stores`] on SQLite,
//! PostgreSQL or object storage. Encryption wraps any of the three, so no backend receives a plaintext value or
//! address. Connections and keys are loaded lazily, on the first use of a store. A root module may instead use
//! [Terraform's state in place](terraform).

#![warn(missing_docs)]

mod artifact_store;
mod crypto;
mod identity;
mod json;
mod location;
mod migrate;
mod objects;
mod overwrite;
mod plan_archive;
mod plan_container;
mod postgres;
mod runtime;
mod settings;
mod sqlite;
mod storage;
pub mod terraform;

pub use artifact_store::ArtifactStore;
pub use identity::IDENTITY_FILE;
pub use migrate::{CopiedStore, migrate_stores};
pub use overwrite::check_overwritable;
pub use plan_container::PlanContainer;
pub use settings::{Environment, KEY_VARIABLE, URL_VARIABLE};
pub use sqlite::open_local_stores;
pub use storage::{Migration, Storage};
pub use terraform::StateOptions;
