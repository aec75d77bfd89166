//! The root causes that a plan stores, so that it can be reviewed without its state.

use serde::{Deserialize, Serialize};
use stackaddrs::ComponentInstance;

/// One root cause and the changes that it leads to. Its text is redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanCause {
    /// A noun phrase, such as `a new value for var.cidr`.
    pub subject: String,
    /// Further lines, such as the variable's old and new values.
    pub details: Vec<String>,
    /// The indices in [`ModulePlan::changes`](crate::ModulePlan::changes), for each component instance.
    pub changes: Vec<(ComponentInstance, Vec<u32>)>,
}
