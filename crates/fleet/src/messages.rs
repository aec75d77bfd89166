//! Activity inputs and results. Temporal history stores them, so they refer to plans and reports only by name.
//!
//! Serialized names are stored in Temporal history: `wire_format.rs` asserts each one.

use serde::{Deserialize, Serialize};
use stackeval::Changes;

#[derive(Serialize, Deserialize)]
pub(crate) struct PlanTask {
    pub deployment: String,
    pub configuration: String,
    pub round: usize,
    #[serde(rename = "shapes")]
    pub digests: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum PlanResult {
    Planned {
        plan: String,
        changes: Changes,
        #[serde(rename = "shape")]
        digest: Option<String>,
        needs_approval: bool,
    },
    InDoubt,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ApplyTask {
    pub deployment: String,
    pub plan: String,
    pub round: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ApplyResult {
    Applied {
        changes: Changes,
        replans: bool,
    },
    Failed {
        replans: bool,
    },
    InDoubt,
    /// The plan must not be applied, but the deployment can be planned again.
    Outdated,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reported<T> {
    pub result: T,
    pub report: Option<String>,
}
