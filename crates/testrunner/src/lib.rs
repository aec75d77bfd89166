//! Runs the tests of modules and stacks: `.tftest.hcl` and `.tofutest.hcl` files.
//!
//! A run is a plan or apply of a [`stackeval::Project`] with its own store and a [`modeval::Interceptor`], which
//! substitutes mocks and overrides and records the values that assertions read. All runs of a directory share its
//! parsed modules, schemas and provider processes.
//!
//! A file is *isolated* if none of its runs can affect or read anything outside this process. Isolated files and
//! their plans run concurrently. Any other file runs alone and in Terraform's order, and its state is stored on
//! disk until it is destroyed. [`TestEvent`]s are always emitted in the order of the files and their runs.

#![warn(missing_docs)]

mod assignment;
mod coverage;
mod discovery;
mod event;
mod execution;
mod file;
mod isolation;
mod mock;
mod options;
mod providers;
pub mod report;
mod schedule;
mod scope;
mod session;
mod sources;
mod state_directory;
mod suite;
mod variables;
mod watch;

pub use coverage::{Coverage, CoverageItem, CoverageKind};
pub use event::{RemainingObjects, RunDetails, RunReport, Status, Summary, TestEvent};
pub use execution::run_tests;
pub use file::{clean_up_remaining_objects, list_remaining_objects};
pub use options::TestOptions;
pub use state_directory::STATE_DIRECTORY;
pub use watch::Watcher;
