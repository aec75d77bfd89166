//! The plan of one round for one component instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::schema::Block;
use lang::{Path, Value};
use serde::{Deserialize, Serialize};
use stackaddrs::{ModuleInstance, ObjectAddr, ProviderSlot, ResourceInstance};

use crate::{ApplyStage, ExecutionGraph, Identity, Invocation, Objects, PlanMode, Values};

/// The plan for one module tree.
#[derive(Clone, Debug, Default)]
pub struct ModulePlan {
    /// Every object after moving, upgrading, refreshing and importing. Apply starts by storing these.
    pub prior: Objects,
    /// Sorted by address. Includes unchanged managed instances, and data sources only if read at apply.
    pub changes: Vec<ResourceChange>,
    /// Partially planned changes that are deferred to a later round. Sorted by address.
    pub deferred: Vec<DeferredChange>,
    /// Updates and deletes that happened outside Cairn. Sorted by address.
    pub drift: Vec<ResourceChange>,
    /// The fields that are encoded without a schema.
    pub summary: ModuleSummary,
}

/// The parts of a module's plan that need no schema to encode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleSummary {
    /// The planning mode of this module tree.
    pub mode: PlanMode,
    /// Planned outputs; in a destroy plan, the refreshed ones.
    pub outputs: Values,
    /// The wholly known outputs of the modules that a root module calls, which the apply keeps. As in Terraform, a
    /// saved plan omits them.
    #[serde(skip)]
    pub called_module_outputs: BTreeMap<ModuleInstance, Values>,
    /// The execution order of the changes and invocations.
    pub graph: ExecutionGraph,
    /// The steps of `graph` that are not in the main stage, by index.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stages: BTreeMap<u32, ApplyStage>,
    /// The planned action invocations.
    pub invocations: Vec<Invocation>,
    /// The results of conditions and `check` blocks at plan time.
    pub checks: Vec<CheckResult>,
    /// Objects that changed address, as (from, to).
    pub moves: Vec<(ResourceInstance, ResourceInstance)>,
    /// In-doubt updates and deletes that the refresh has resolved.
    #[serde(rename = "settled")]
    pub resolved_intents: Vec<ObjectAddr>,
    /// Whether `--target` excluded part of the module.
    pub targeted: bool,
    /// The outputs that `--target` excluded, which keep their prior values.
    pub untargeted_outputs: std::collections::BTreeSet<lang::Str>,
    /// The attributes that the changes are computed from. Recorded only for a root module that has drift.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relevant_attributes: Vec<(ResourceInstance, Path)>,
    /// The managed objects that a refresh-only plan could not read, because they are deferred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrefreshed: Vec<ObjectAddr>,
}

impl ModulePlan {
    /// Whether no further round is needed after this plan is applied.
    pub fn is_complete(&self) -> bool {
        self.deferred.is_empty()
            && !self.summary.targeted
            && !self.changes.iter().any(|change| change.header.keeps_deposed)
    }

    /// The stage of the step at `index`.
    pub fn get_stage(&self, index: usize) -> ApplyStage {
        self.summary.stages.get(&(index as u32)).copied().unwrap_or_default()
    }

    /// Whether `stage` runs. The main stage always does.
    pub fn has_stage(&self, stage: ApplyStage) -> bool {
        stage == ApplyStage::Main || self.summary.stages.values().any(|step_stage| *step_stage == stage)
    }

    /// Whether the plan has moves, invocations or resource changes that need approval. Outputs are not considered.
    pub fn has_changes(&self) -> bool {
        !self.summary.moves.is_empty()
            || !self.summary.invocations.is_empty()
            || (self.summary.mode == PlanMode::RefreshOnly && !self.drift.is_empty())
            || self.changes.iter().any(ResourceChange::is_change)
    }
}

/// The planned change to one object.
#[derive(Clone, Debug)]
pub struct ResourceChange {
    /// The address, action and other metadata.
    pub header: ChangeHeader,
    /// The schema of `before` and `after`.
    pub schema: Arc<Block>,
    /// Includes sensitive marks, also those from the schema. Null if the object does not exist.
    pub before: Value,
    /// The planned value, marked like `before`. Null if the object is removed.
    pub after: Value,
}

/// The metadata of a [`ResourceChange`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeHeader {
    /// The object's address within its component instance.
    pub addr: ObjectAddr,
    /// The provider configuration that applies the change.
    pub provider: ProviderSlot,
    /// The version of the resource schema.
    pub schema_version: u64,
    /// The planned action.
    pub action: Action,
    /// The reason for `action`, if it needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The attributes that force a replacement.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace_paths: Vec<Path>,
    /// The previous address, if the object moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<ResourceInstance>,
    /// Set if the object is imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub importing: Option<Importing>,
    /// The private data that the provider planned for a delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<u8>,
    /// The private data that the provider planned for a create or update, which it receives again at apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned_private: Vec<u8>,
    /// The `resource` block that was generated for an undeclared import target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated_config: Option<String>,
    /// The resource identity that the provider returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The provider validated the exact configuration that apply will use, so apply skips validation.
    pub validated: bool,
    /// A replacement leaves the old object deposed, because a dependent in another component is deferred.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_deposed: bool,
}

impl ChangeHeader {
    /// Creates a header with all optional fields unset.
    pub fn new(addr: ObjectAddr, provider: ProviderSlot, schema_version: u64, action: Action) -> Self {
        Self {
            addr,
            provider,
            schema_version,
            action,
            reason: None,
            replace_paths: Vec::new(),
            moved_from: None,
            importing: None,
            private: Vec::new(),
            planned_private: Vec::new(),
            generated_config: None,
            identity: None,
            validated: false,
            keeps_deposed: false,
        }
    }

    /// Whether applying the change deletes an object.
    pub fn deletes_object(&self) -> bool {
        match self.action {
            Action::DeleteThenCreate | Action::CreateThenDelete => !self.keeps_deposed,
            action => action == Action::Delete,
        }
    }
}

impl ResourceChange {
    /// Whether the change is shown in a plan: it has an action, a move or an import.
    pub fn is_change(&self) -> bool {
        let header = &self.header;
        let has_action =
            header.action != Action::NoOp && header.reason != Some(Reason::ReadBecauseCheckNestedBlock);
        has_action || header.moved_from.is_some() || header.importing.is_some()
    }
}

/// The planned action for an object, an output or a component instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// No change.
    #[default]
    NoOp,
    /// Create the object.
    Create,
    /// Read the data source during apply.
    Read,
    /// Update the object in place.
    Update,
    /// Replace the object, destroying the old one first.
    DeleteThenCreate,
    /// Replace the object, creating the new one first.
    CreateThenDelete,
    /// Destroy the object.
    Delete,
    /// Remove the object from state without destroying it.
    Forget,
    /// Replace the object, first removing the old one from state without destroying it.
    ForgetThenCreate,
    /// Replace the object, then remove the old one from state without destroying it.
    CreateThenForget,
}

impl Action {
    /// Whether the action replaces the object, in either order.
    pub fn is_replace(self) -> bool {
        matches!(
            self,
            Self::DeleteThenCreate | Self::CreateThenDelete | Self::ForgetThenCreate | Self::CreateThenForget
        )
    }

    /// Whether the action removes an object from state without destroying it.
    pub fn forgets_object(self) -> bool {
        matches!(self, Self::Forget | Self::ForgetThenCreate | Self::CreateThenForget)
    }
}

/// The reason for an action. Serialized as Terraform's `action_reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The object is tainted.
    ReplaceBecauseTainted,
    /// The provider requires a replacement.
    ReplaceBecauseCannotUpdate,
    /// `--replace` names the instance.
    ReplaceByRequest,
    /// A `replace_triggered_by` reference changed.
    ReplaceByTriggers,
    /// The resource is no longer declared.
    DeleteBecauseNoResourceConfig,
    /// The module instance is no longer declared.
    DeleteBecauseNoModule,
    /// The instance key's type does not match the use of `count` or `for_each`.
    DeleteBecauseWrongRepetition,
    /// The index is out of range for `count`.
    DeleteBecauseCountIndex,
    /// The key is not in `for_each`.
    DeleteBecauseEachKey,
    /// `lifecycle.enabled` is false.
    DeleteBecauseEnabledFalse,
    /// The destination of a `moved` block is not declared.
    DeleteBecauseNoMoveTarget,
    /// The block sets `destroy = false`. Only in OpenTofu's dialect.
    ForgotBecauseLifecycleDestroyInConfig,
    /// The object was stored with `destroy = false`. Only in OpenTofu's dialect.
    ForgotBecauseLifecycleDestroyInState,
    /// The configuration has unknown values.
    ReadBecauseConfigUnknown,
    /// A dependency has pending changes.
    ReadBecauseDependencyPending,
    /// The data source is nested in a `check` block.
    ReadBecauseCheckNestedBlock,
}

/// The ID or identity by which an object is imported.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Importing {
    /// The `id` argument of the `import` block.
    Id(String),
    /// The `identity` argument of the `import` block.
    Identity(Value),
}

/// A change that is deferred to a later round. Its address may have wildcard keys.
#[derive(Clone, Debug)]
pub struct DeferredChange {
    /// The cause of the deferral.
    pub deferral: Deferral,
    /// The partially planned change.
    pub change: ResourceChange,
}

/// The reason for a deferral and the dependency that caused it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deferral {
    /// The category of the cause.
    pub reason: DeferralReason,
    /// A user-facing description of the dependency: `the count of aws_subnet.a`, `component.network`.
    #[serde(rename = "waits_for")]
    pub blocked_by: String,
}

/// The cause of a deferral, as in the provider protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeferralReason {
    /// `count` or `for_each` is unknown.
    InstanceCountUnknown,
    /// The resource's configuration has unknown values.
    ResourceConfigUnknown,
    /// The provider's configuration has unknown values.
    ProviderConfigUnknown,
    /// The provider reports a missing prerequisite.
    AbsentPrereq,
    /// A dependency is deferred.
    DeferredPrereq,
}

/// The outcome of one object's conditions, or of one `check` block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The address of the checked object or `check` block.
    pub address: String,
    /// The combined status of its conditions.
    pub status: CheckStatus,
    /// The error messages of the failed conditions.
    pub messages: Vec<String>,
}

/// The status of a check, ordered by severity: the maximum of two statuses is their combined status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    /// The condition is true.
    Pass,
    /// The condition depends on an unknown value.
    Unknown,
    /// The condition is false.
    Fail,
    /// Evaluating the condition failed.
    Error,
}
