//! The in-memory model of one deployment's state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Str, Value};
use serde::{Deserialize, Serialize};
use stackaddrs::{Component, ComponentInstance, ObjectAddr, ResourceInstance, Target};

use crate::terraform::CheckedBlock;
use crate::{InputLinks, Objects, Provenance, SharedSet};

/// One deployment's state at one serial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// A UUID set by the first commit, so that a plan cannot be applied to an unrelated store. Empty before it.
    pub lineage: String,
    /// Incremented by each commit.
    pub serial: u64,
    /// The root stack's variables and outputs.
    pub root: RootRecord,
    /// The state of each component instance.
    pub components: BTreeMap<ComponentInstance, ComponentState>,
}

impl State {
    /// Whether the state has no components, root variables or root outputs.
    pub fn is_empty(&self) -> bool {
        self.components.is_empty() && self.root.variables.is_empty() && self.root.outputs.is_empty()
    }

    /// Whether the state is empty and has no provenance. False after a destroy, true after a rollback to serial 0.
    pub fn is_unused(&self) -> bool {
        self.is_empty() && self.root.provenance.is_empty()
    }
}

/// Values by name: inputs, variables or outputs.
pub type Values = BTreeMap<Str, Value>;

/// The root stack's values after the last apply. An ephemeral variable is null here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RootRecord {
    /// The values of the root variables.
    pub variables: Values,
    /// Whether `variables` may be newer than some objects, because the last apply failed, was partial or only refreshed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pending_changes: bool,
    /// The values of the root outputs.
    pub outputs: Values,
    /// The `deprecated` message of each root module output that has one, which OpenTofu stores.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub deprecated_outputs: BTreeMap<Str, Str>,
    /// Whether the state was read from a file that names OpenTofu's registry for a provider without a host.
    #[serde(skip)]
    pub is_from_opentofu: bool,
    /// Digests of the results of `nonsensitive`, which are printed even if a secret has the same content.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub declassified: BTreeSet<String>,
    /// The owning stack and the origin of the state.
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    pub provenance: Provenance,
    /// The results of the conditions. They are recorded only in a Terraform state file that is used in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub check_results: Vec<CheckedBlock>,
}

/// One component instance. It exists once it has a record, an object or an intent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ComponentState {
    /// The instance's inputs, outputs and dependencies.
    pub record: ComponentRecord,
    /// Whether `record` is stored, as opposed to being the default.
    pub recorded: bool,
    /// The stored resource objects.
    pub objects: Objects,
    /// Changes that were started and whose result was never recorded.
    pub in_doubt: BTreeMap<ObjectAddr, Intent>,
}

impl ComponentState {
    /// The sorted addresses of all stored and in-doubt objects.
    pub fn collect_addresses(&self) -> BTreeSet<&ObjectAddr> {
        self.objects.keys().chain(self.in_doubt.keys()).collect_sorted()
    }

    /// The sorted addresses of the stored and in-doubt objects from the start of `target`, up to the first for which
    /// `matches` returns false.
    pub fn list_addresses_from(
        &self,
        target: &Target,
        matches: &dyn Fn(&ResourceInstance) -> bool,
    ) -> BTreeSet<&ObjectAddr> {
        let first = ObjectAddr::current(target.get_lower_bound());
        let is_match = |addr: &&ObjectAddr| matches(&addr.instance);
        let objects = self.objects.range(&first..).map(|(addr, _)| addr).take_while(is_match);
        let intents = self.in_doubt.range(&first..).map(|(addr, _)| addr).take_while(is_match);
        objects.chain(intents).collect_sorted()
    }
}

/// The data needed to destroy a component instance after its block is removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComponentRecord {
    /// The input values, with ephemeral ones set to null.
    pub inputs: Values,
    /// The output values.
    pub outputs: Values,
    /// The components that this instance depends on.
    pub dependencies: SharedSet<Component>,
    /// The block-level dependencies on the components in `dependencies`. `None` if they were not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links: Option<Arc<InputLinks>>,
    /// The fingerprint of the last complete, successful apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// The sources of the enclosing `stack` blocks, outermost first, and of the `component` block. An error quotes
    /// them once a block is deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<BlockSource>,
}

/// The arguments of a block that a `removed` block repeats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlockSource {
    /// The text of the expression. `None` if it may contain credentials.
    pub source: Option<String>,
    /// The version constraints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The text of a component's `providers` or a stack's `inputs`, which is empty if there is no such argument.
    /// `None` if it is too long or may contain a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
}

/// Named digests of a component instance's inputs and of the result of its apply.
pub type Fingerprint = BTreeMap<String, String>;

/// The entry of a [`Fingerprint`] that covers the module files and the providers' checksums.
pub const SOURCES_DIGEST: &str = "sources";

/// The operation recorded for an object before the provider is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// The object is being created.
    Create,
    /// The object is being updated.
    Update,
    /// The object is being destroyed.
    Delete,
}
