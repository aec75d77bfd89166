//! The dependencies that the caller supplies to run a module tree, and the events that it receives.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use lang::{Diagnostic, Failed, Host, Str};
use providers::{Plugins, ProviderInstance};
use stackaddrs::{ObjectAddr, ProviderSlot};
use state::{ModulePlan, Values};
use tokio_util::sync::CancellationToken;

use crate::{ActivityDetail, ProviderFunctions, Provisioner};

/// The dependencies that all component instances of one phase share.
pub struct Environment {
    /// The hooks of a test run.
    pub interceptor: Option<Arc<dyn crate::Interceptor>>,
    /// Whether a root module may have ephemeral outputs, as one that is tested may.
    pub allows_ephemeral_outputs: bool,
    /// The available provider plugins.
    pub plugins: Plugins,
    /// The host interface of the expression evaluator.
    pub host: Arc<Host>,
    /// Calls provider functions and caches their results.
    pub functions: ProviderFunctions,
    /// Implements the `provisioner` blocks.
    pub provisioner: Arc<dyn Provisioner>,
    /// The working directory of provisioners.
    pub root_dir: PathBuf,
    /// The directories from which `path.*` values are computed.
    pub paths: crate::Paths,
    /// The environment variables of provisioners.
    pub variables: Arc<BTreeMap<String, String>>,
    /// The value of `terraform.workspace`.
    pub workspace: Str,
    /// After cancellation, no new change starts. Changes in progress finish and are recorded.
    pub cancel: CancellationToken,
    /// The maximum number of concurrent changes per instance. `None` selects the default.
    pub parallelism: Option<NonZeroUsize>,
}

/// Receives the events of one component instance.
pub trait Observer: Send + Sync {
    /// Handles `event`.
    fn handle_event(&self, event: Event);
}

/// A diagnostic or progress event. Addresses are relative to the component instance.
#[derive(Clone, Debug)]
pub enum Event {
    /// An error or a warning.
    Diagnostic(Diagnostic),
    /// `activity` has started on the object `addr`.
    Started { addr: ObjectAddr, activity: Activity, detail: ActivityDetail },
    /// `activity` has finished on the object `addr`.
    Finished {
        addr: ObjectAddr,
        activity: Activity,
        detail: ActivityDetail,
        elapsed: Duration,
        succeeded: bool,
        /// The provider did not confirm the outcome of a change or, if it `succeeded`, the store did not save it.
        in_doubt: bool,
    },
    /// One line from a provisioner or an action.
    Output { addr: ObjectAddr, source: Str, line: String },
    /// Planning has failed, after the errors were reported.
    PlanFailed(Box<PartialPlan>),
}

/// A long-running operation on one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Refresh,
    Import,
    Read,
    Open,
    Renew,
    Close,
    Create,
    Update,
    Delete,
    Forget,
    Provision,
    Invoke,
}

/// Resolves a component's provider slots.
// Not `async_trait`: under its lifetime bounds rustc does not cache proofs of `Send`, and takes 15 s for the stack's types.
pub trait ProviderSlots: Send + Sync {
    /// Returns the provider assigned to `slot`. Called at most once per slot, and during apply only if a step
    /// needs it. The implementation reports a missing slot and any configuration errors.
    fn resolve_provider<'a>(
        &'a self,
        slot: &'a ProviderSlot,
    ) -> BoxFuture<'a, Result<ProviderAssignment, Failed>>;
}

/// The provider assigned to a slot.
#[derive(Clone)]
pub enum ProviderAssignment {
    /// The provider instance that serves the slot.
    Known(ProviderInstance),
    /// The provider configuration is unknown, so every resource that uses it is deferred.
    Unknown,
}

/// The changes that were planned before an error. It has no execution graph, so it cannot be applied.
#[derive(Clone, Debug)]
pub struct PartialPlan {
    /// The changes, and the outputs that could be evaluated.
    pub module: ModulePlan,
    /// The stored outputs, except those whose new value could not be evaluated.
    pub prior_outputs: Values,
}
