//! The external inputs of one unit's plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lang::Value;
use lang::functions::FileInput;
use serde::{Deserialize, Serialize};

/// What a unit has read during a plan. Unlike other components, each unit has its own directory and providers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnitReads {
    /// The working directory, relative to the root directory if it is inside it.
    pub directory: PathBuf,
    /// A digest of the module's files and providers.
    pub module_digest: String,
    /// See [`PlanHeader::file_reads`](crate::PlanHeader::file_reads).
    pub file_reads: BTreeMap<String, String>,
    /// See [`PlanHeader::file_inputs`](crate::PlanHeader::file_inputs).
    pub file_inputs: BTreeSet<FileInput>,
    /// See [`PlanHeader::function_results`](crate::PlanHeader::function_results).
    pub function_results: BTreeMap<String, String>,
    /// The inputs that have sensitive parts. The module receives them without marks.
    pub secrets: Vec<Value>,
}
