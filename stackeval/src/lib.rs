//! Validates, plans, applies and inspects Terraform Stacks.
//!
//! [`Project::load`] reads a directory: a stack, or a plain root module, which runs as `component.main`.
//! Each of its [`Deployment`]s has one state, and can be planned, applied, or converged: planned and applied
//! in rounds until nothing is deferred.
//!
//! Diagnostics and progress are emitted to [`Options::events`]. An operation that returns [`Failed`] has emitted at
//! least one error. The library never prints or prompts.
//!
//! ```no_run
//! use stackeval::{AutoApprove, EventKind, Events, Failed, Options, PlanOptions, Project};
//!
//! # async fn example() -> Result<(), Failed> {
//! let events = Events::new(|event| {
//!     if let EventKind::Diagnostic(diagnostic) = event.kind {
//!         eprintln!("{}", diagnostic.render(false));
//!     }
//! });
//! let project = Project::load("infrastructure", Options { events, ..Options::default() }).await?;
//! let applied = project.deployment(None)?.converge(&PlanOptions::default(), &AutoApprove).await;
//! project.close().await;
//! println!("{:?}", applied?.outputs);
//! # Ok(()) }
//! ```
//!
//! `examples/embed.rs` also supplies an in-process provider and approves plans with a policy.

#![warn(missing_docs)]

mod bindings;
mod deployment;
mod digests;
mod eval;
mod event;
mod failure_counter;
mod options;
mod output_change;
mod partial_plan;
mod project;
mod reference_types;
mod relevance;
mod report;
mod rollout;
mod round_state;
mod tree;
mod units;
mod variables;

pub use backends::{StateOptions, Storage};
pub use deployment::{Approver, AutoApprove, Deployment, Inspector, QueryOptions, Round, format_unit_output};
pub use eval::{MAX_STACK_INSTANCES, Outline};
pub use event::{Applied, Event, EventKind, Events, Outcome};
pub use failure_counter::FailureCounter;
pub use lang::{Failed, Hint, Phase};
pub use modeval::{Activity, ActivityDetail, FoundObject, ListResult, ResourceGraphNode};
pub use options::{Options, PlanOptions};
pub use project::{Analyzer, Project, init, open_storage};
pub use relevance::find_relevant_attributes;
pub use rollout::{DEFAULT_CONCURRENCY, GroupPolicy, ROLLOUT_HALTED};
pub use round_state::{MAX_ROUNDS, RoundOutcome, RoundState};
pub use state::{Changes, Plan, PlanMode};
pub use tree::MAX_MOVES;
pub use units::{
    Binding, ErrorAction, UnitBinding, UnitHooks, UnitHost, UnitLoader, UnitModule, UnitStep, format_errors,
};
pub use variables::Variable;
