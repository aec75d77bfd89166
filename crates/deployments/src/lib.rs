//! Evaluates the deployment language (`*.tfdeploy.hcl`): inputs, stores, identity tokens, linked stacks and rules.
//!
//! The values that a hosted service would supply come from local bindings: `cairn.hcl`, environment variables and
//! commands. The caller implements [`ProjectHost`]; this crate never evaluates a stack.
//!
//! Each entry point lists the names that an expression depends on, then resolves those that are valid in its
//! context: inputs, a rule or a published output.

mod arguments;
mod conversion;
mod evaluation;
mod host;
mod inputs;
mod linked;
mod name;
mod renewal;
mod rules;
mod store;
mod token;
mod validation;
mod variables;

pub use arguments::{evaluate_eager_plan, evaluate_failure_tolerance, evaluate_flag};
pub use host::{ProjectHost, RuleReporter, TokenIssuer};
pub use inputs::{Inputs, evaluate_inputs};
pub use linked::publish_outputs;
pub use rules::{ApprovalResult, RuleContext};
pub use store::list_store_files;
pub use token::remove_token_files;
pub use validation::Validator;
