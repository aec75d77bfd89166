//! The order of one component instance's apply, as plain data.

use serde::{Deserialize, Serialize};
use stackaddrs::ProviderSlot;

use crate::ModulePlan;

/// The steps of an apply, in topological order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecutionGraph {
    /// Each step follows all of its dependencies.
    pub steps: Vec<Step>,
}

/// One node of an [`ExecutionGraph`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The operation to run.
    pub operation: Operation,
    /// Indices of the steps that must have succeeded first.
    pub after: Vec<u32>,
}

/// The operation of a step. Each `u32` indexes the plan's changes, or for `Invoke` its invocations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A no-op that orders M steps after N others with M + N edges.
    Barrier,
    /// Evaluates a provider's configuration.
    Configure(ProviderSlot),
    /// Creates an object.
    Create(u32),
    /// Updates an object in place.
    Update(u32),
    /// Reads a data source.
    Read(u32),
    /// Destroys an object.
    Delete(u32),
    /// Removes an object from state without destroying it.
    Forget(u32),
    /// Runs the conditions of an instance that does not change.
    Check(u32),
    /// Invokes an action.
    Invoke(u32),
}

impl Operation {
    /// A short label, such as `create aws_vpc.main`.
    pub fn format_label(&self, plan: &ModulePlan) -> String {
        let (verb, index) = match self {
            Self::Barrier => return "barrier".into(),
            Self::Configure(slot) => return format!("configure {slot}"),
            Self::Invoke(index) => {
                let invocation = plan.summary.invocations.get(*index as usize);
                return invocation
                    .map_or("invoke".into(), |invocation| format!("invoke {}", invocation.action));
            }
            Self::Create(index) => ("create", index),
            Self::Update(index) => ("update", index),
            Self::Read(index) => ("read", index),
            Self::Delete(index) => ("delete", index),
            Self::Forget(index) => ("forget", index),
            Self::Check(index) => ("check", index),
        };
        plan.changes
            .get(*index as usize)
            .map_or(verb.into(), |change| format!("{verb} {}", change.header.addr))
    }
}
