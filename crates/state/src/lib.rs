//! State and plans: their in-memory models, their formats, and the stores that persist them.
//!
//! A [`State`] changes only through [`Write`]s. A [`Writer`] holds a deployment's lock and makes each
//! batch of writes durable before it returns; every batch can be rolled back. This crate evaluates no expressions.

mod changes;
mod edit;
mod files;
mod graph;
mod input_links;
mod invocation;
mod module_plan;
mod object;
mod plan;
mod plan_cause;
mod plan_file;
mod provenance;
mod record;
mod secrets;
mod shared_set;
mod snapshot;
mod stack_order;
mod store;
pub mod terraform;
mod unit_reads;
mod version;
mod write;

pub use changes::Changes;
pub use edit::{
    Edit, EditError, MovedObjects, Mover, plan_dismiss, plan_move, plan_provider_replacement, plan_remove,
    plan_taint, plan_transfer,
};
pub use files::{read_bounded_file, write_private_file};
pub use graph::*;
pub use input_links::*;
pub use invocation::{Invocation, OnFailure};
pub use module_plan::*;
pub use object::*;
pub use plan::*;
pub use plan_cause::PlanCause;
pub use plan_file::PlanFileError;
pub use provenance::{ImportedFile, Provenance, StackName, StoreBinding};
pub use shared_set::{SetCache, SetId, SetIndex, SetVisitor, SharedSet};
pub use snapshot::*;
pub use stack_order::*;
pub use store::{
    LockOptions, PUBLISHED, Recovery, Run, STATE_DIR, Store, StoreError, Stores, Writer, backend,
};
pub use unit_reads::UnitReads;
pub use version::{BASE_FORMAT, FORMAT, TooNew};
pub use write::Write;
