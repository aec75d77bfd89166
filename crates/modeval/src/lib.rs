//! The module runtime: validates, plans and applies one tree of Terraform modules.
//!
//! [`Program::compile`] analyses a tree once. An [`Instance`] adds inputs and providers, and is then planned,
//! applied or inspected. In each pass, every variable, local, output and resource is a lazy promise in the
//! frame of its module instance. Planning ends with an execution graph, and applying runs that graph.
//!
//! This crate is independent of stacks. Diagnostics are sent to the [`Observer`] immediately, and a call that
//! fails returns only [`lang::Failed`].

mod activity_detail;
mod apply;
mod dependency_graph;
mod environment;
mod eval;
mod functions;
mod generate;
mod graphs;
mod inspect;
mod interceptor;
mod objchange;
mod paths;
mod plan;
mod program;
mod provisioner;
mod query;
pub mod remote_state;
mod resource;
mod validate;

pub use activity_detail::ActivityDetail;
pub use apply::{Applied, ApplyProgress, ApplyRequest};
pub use config::module::prepare_variable_value;
pub use dependency_graph::DependencyGraph;
pub use environment::{
    Activity, Environment, Event, Observer, PartialPlan, ProviderAssignment, ProviderSlots,
};
pub use eval::{
    EphemeralExchange, Instance, RetainedRun, build_unknown_output, convert_condition_result,
    convert_enabled, convert_error_message, convert_for_each, locate_diagnostics,
};
pub use functions::{Calls, ProviderFunctions};
pub use generate::{GeneratedBlock, GeneratedConfig, format_generated_file};
pub use interceptor::{ConditionRecord, InterceptedObject, Interceptor};
pub use paths::{InstancePaths, Paths};
pub use plan::{InvokeRequest, PlanTask};
pub use plan::{PlanOptions, Refreshed, build_execution_graph, find_late_deletes, plan_forget};
pub use plan::{StackImport, convert_import_for_each, convert_instance_key, get_imported_block};
pub use program::{ModuleInput, OutputSources, Program, ResourceGraphNode, Role};
pub use provisioner::{ProvisionRequest, Provisioner};
pub use query::{FoundObject, ListResult, Query};
pub use validate::validate_program;
