//! The plan of one round for one deployment.

use std::collections::{BTreeMap, BTreeSet};

use lang::{Str, Value};
use serde::{Deserialize, Serialize};
use stackaddrs::{Component, ComponentInstance, ProviderSource};

use crate::{Action, Deferral, Fingerprint, ModulePlan, SharedSet, StackOrder, StoreBinding, Values};

/// A plan for a whole stack. Contains no ephemeral values and no provider configurations.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The stack-level fields.
    pub header: PlanHeader,
    /// An address with a wildcard key is a placeholder for instances that are not known yet.
    pub components: BTreeMap<ComponentInstance, ComponentPlan>,
}

/// The stack-level fields of a [`Plan`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanHeader {
    /// The planning mode.
    pub mode: PlanMode,
    /// The time at which planning started.
    pub timestamp: jiff::Timestamp,
    /// The deployment, lineage and serial that the plan was made from, checked under the lock.
    pub deployment: Str,
    /// The lineage of the prior state.
    pub lineage: String,
    /// The serial of the prior state.
    pub serial: u64,
    /// The store that the plan was created for. `None` in a plan that Cairn 0.1.0 saved.
    #[serde(default)]
    pub store: Option<StoreBinding>,
    /// The configuration's files, serialised by the loader.
    pub configuration: String,
    /// The package checksum of each installed provider.
    pub provider_checksums: BTreeMap<ProviderSource, String>,
    /// The values of the root variables.
    pub variables: Values,
    /// The source of each value in `variables`.
    #[serde(default)]
    pub variable_sources: BTreeMap<Str, VariableSource>,
    /// Ephemeral variables that were set for the plan and must be set again for apply.
    pub ephemeral_variables: BTreeSet<Str>,
    /// `--target` addresses. A plan that has any is incomplete.
    pub targets: Vec<String>,
    /// `--exclude` addresses. A plan that has any is incomplete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excludes: Vec<String>,
    /// The dialect of the configuration.
    #[serde(default)]
    pub dialect: lang::Dialect,
    /// The action that the user invokes directly. It is also the only entry of `targets`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invoked_action: Option<String>,
    /// The planned change of each root output.
    pub outputs: BTreeMap<Str, OutputChange>,
    /// The directory is a plain root module, which runs as `component.main`.
    pub root_module: bool,
    /// The moves from the stack's `moved` blocks, as absolute (from, to) addresses.
    pub moves: Vec<(String, String)>,
    /// Stored instances that have no objects and are no longer declared.
    pub dropped: BTreeSet<ComponentInstance>,
    /// Instances that `--changed` skipped because their fingerprints are unchanged.
    pub skipped: BTreeSet<ComponentInstance>,
    /// The value of each `upstream_input` block, by label.
    pub upstream: Values,
    /// Digests of the results of file functions, which must be equal at apply.
    pub file_reads: BTreeMap<String, String>,
    /// Digests of the results of provider functions, which must be equal at apply.
    pub function_results: BTreeMap<String, String>,
    /// The calls of file functions that are repeated before the first change.
    #[serde(default)]
    pub file_inputs: BTreeSet<lang::functions::FileInput>,
    /// The files that were written during the plan, by the path that the plan's values name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub generated_files: BTreeMap<String, GeneratedFile>,
    /// The file reads and function results of each unit, if the components are units.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unit_reads: BTreeMap<ComponentInstance, crate::UnitReads>,
    /// Digests of `nonsensitive` results; see [`RootRecord::declassified`](crate::RootRecord::declassified).
    #[serde(default)]
    pub declassified: BTreeSet<String>,
    /// The warnings that planning reported, redacted.
    #[serde(default)]
    pub warnings: BTreeSet<PlanWarning>,
    /// The root causes of the changes. Empty if they were not computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<crate::PlanCause>,
    /// The order of the deletes that run before or after other components.
    #[serde(default, skip_serializing_if = "StackOrder::is_empty")]
    pub order: StackOrder,
    /// Whether applying the plan has any effect.
    pub applyable: bool,
    /// Whether the plan has no deferrals and no targets.
    pub complete: bool,
}

impl PlanHeader {
    /// Whether the plan has targets or exclusions.
    pub fn is_partial(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }
}

/// A file that a data source wrote during a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneratedFile {
    /// The address of the data source, if its result names the file.
    pub source: Option<String>,
    /// A digest of the contents.
    pub digest: String,
    /// Whether a planned change uses the file.
    pub is_required: bool,
}

/// The source of a root variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableSource {
    /// The variable's `default` argument.
    Default,
    /// A `TF_VAR_*` environment variable.
    Environment,
    /// A command-line or library argument.
    Argument,
    /// A variable file or a deployment's inputs, as `file:line`.
    File(String),
}

/// A warning that a reviewer of the saved plan must see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlanWarning {
    /// The diagnostic's summary.
    pub summary: String,
    /// The diagnostic's detail.
    pub detail: String,
    /// The source position, as `file:line`.
    pub location: Option<String>,
    /// The address of the affected object.
    pub address: Option<String>,
}

/// The planning mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanMode {
    /// Make the remote objects match the configuration.
    #[default]
    Normal,
    /// Destroy all objects.
    Destroy,
    /// Update the state from the remote objects without changing them.
    RefreshOnly,
}

/// The plan for one component instance.
#[derive(Clone, Debug)]
pub struct ComponentPlan {
    /// The stack-level fields.
    pub header: ComponentHeader,
    /// The plan of the component's module tree.
    pub module: ModulePlan,
}

impl ComponentPlan {
    /// Whether the instance or any of its changes is deferred. Exclusion by `--target` is not a deferral.
    pub fn has_deferrals(&self) -> bool {
        self.header.deferral.is_some() || !self.module.deferred.is_empty()
    }

    /// Whether the instance needs no further round after this plan is applied.
    pub fn is_complete(&self) -> bool {
        self.header.deferral.is_none() && self.module.is_complete()
    }
}

/// The stack-level fields of a [`ComponentPlan`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ComponentHeader {
    /// Create, update, read, delete or forget.
    pub action: Action,
    /// The input values, with ephemeral ones set to null.
    pub inputs: Values,
    /// The components that this instance depends on.
    pub dependencies: SharedSet<Component>,
    /// Set if the whole instance is deferred to a later round.
    pub deferral: Option<Deferral>,
    /// The fingerprint entries that are known at plan time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

/// The planned change of a root output. `before` or `after` is null if the output does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    /// The planned action.
    pub action: Action,
    /// The prior value.
    pub before: Value,
    /// The planned value.
    pub after: Value,
}
