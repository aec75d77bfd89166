//! The order of an apply across component instances, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stackaddrs::ComponentInstance;

use crate::Values;

/// The stage in which a step of a component instance runs, relative to other components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplyStage {
    /// Deletes that run before the upstream components are applied.
    Early,
    /// All other steps, which run after the upstream components.
    #[default]
    Main,
    /// Deletes that run after the downstream components are applied.
    Late,
}

/// The ordering that early and late stages add to the order of components. Empty if there are none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StackOrder {
    /// In topological order.
    pub steps: Vec<StageStep>,
    /// Outputs after a refresh and before any change, where they differ from the stored ones. Early
    /// stages configure their providers from these.
    pub refreshed_outputs: BTreeMap<ComponentInstance, Values>,
}

/// One node of a [`StackOrder`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageStep {
    /// The stage to run, or `None` for a barrier.
    pub stage: Option<(ComponentInstance, ApplyStage)>,
    /// Indices of the steps that must have succeeded first.
    pub after: Vec<u32>,
}

impl StackOrder {
    /// Whether every step of the plan is in a main stage.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}
