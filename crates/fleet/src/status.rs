//! The status of a rollout.
//!
//! Serialized names are stored in Temporal history: `wire_format.rs` asserts each one.

use serde::{Deserialize, Serialize};
use stackeval::Changes;

/// The progress of each deployment of a rollout, in the order of the waves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// One entry per deployment. Never empty.
    pub deployments: Vec<Progress>,
}

/// The progress of one deployment in a rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The deployment's name.
    pub name: String,
    /// Its group, if it is in one.
    pub group: Option<String>,
    /// Its current stage.
    pub stage: Stage,
    /// The number of plans started for the deployment.
    pub round: usize,
    /// The artifact name of the plan that has not been applied yet.
    pub plan: Option<String>,
    /// The change counts of `plan`.
    pub planned: Changes,
    /// The total change counts of the successful rounds.
    pub applied: Changes,
    /// The artifact name of the latest diagnostics or failed approval checks.
    pub report: Option<String>,
    /// The reason, if the workflow itself aborted the deployment.
    pub reason: Option<String>,
}

/// The stage of a deployment. `Converged` and the variants after it are terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It is waiting for its wave to start, or for a permit to apply.
    #[default]
    Waiting,
    /// Its plan is queued or running.
    Planning,
    /// No rule has approved its plan, so it needs manual approval.
    NeedsApproval,
    /// Its apply is queued or running.
    Applying,
    /// All changes have been applied.
    Converged,
    /// A plan or an apply returned an error.
    Failed,
    /// Some of its changes were started and never recorded. They must be resolved manually.
    InDoubt,
    /// A user rejected its plan.
    Rejected,
    /// The rollout was halted or cancelled before it converged.
    Stopped,
}

impl Stage {
    /// Whether it counts against a group's `failure_tolerance`.
    pub fn is_failure(self) -> bool {
        matches!(self, Stage::Failed | Stage::InDoubt | Stage::Rejected)
    }

    /// The name shown in human-readable output.
    pub fn as_str(self) -> &'static str {
        match self {
            Stage::Waiting => "waiting",
            Stage::Planning => "planning",
            Stage::NeedsApproval => "needs approval",
            Stage::Applying => "applying",
            Stage::Converged => "converged",
            Stage::Failed => "failed",
            Stage::InDoubt => "in doubt",
            Stage::Rejected => "rejected",
            Stage::Stopped => "stopped",
        }
    }
}
