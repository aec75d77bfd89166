//! The extension point for front ends whose components are root modules, as Terragrunt's units are.
//!
//! A unit has its own working directory, environment, providers and state, and even its files may be derived from
//! the outputs of other units. So each phase binds it only once those outputs are available. Everything else is
//! that of an ordinary component: scheduling, deferral, ordering and the plan.
//!
//! The traits return boxed futures for the same reason as `modeval::ProviderSlots`.

mod loader;
mod module;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::future::BoxFuture;
use lang::{Diagnostic, Diagnostics, Failed, Phase, Span, Str};
use state::Values;

pub use self::loader::UnitLoader;
pub(crate) use self::loader::UnitPlugins;
pub use self::module::UnitModule;
use crate::Project;

/// The front end of a project that [`UnitLoader::create_project`] creates.
pub trait UnitHost: Send + Sync {
    /// Evaluates the unit with the component name `name`, and loads its module.
    ///
    /// `outputs` has an object for each of its dependencies, by component name. In [`Phase::Inspect`] they are those
    /// from before the apply, and the binding serves only deletes that precede an upstream change.
    fn bind_unit<'a>(
        &'a self,
        name: &'a Str,
        outputs: Values,
        phase: Phase,
    ) -> BoxFuture<'a, Result<Binding, Diagnostics>>;

    /// Whether a unit was deferred because its state is not part of the project's storage.
    fn needs_reopening(&self) -> bool;

    /// Creates the project of the next round. No state is locked meanwhile.
    fn reopen_project(self: Arc<Self>) -> BoxFuture<'static, Result<Project, Failed>>;

    /// If an apply has ended with [`ErrorAction::Retry`], waits until it may be retried and returns `true`.
    fn wait_for_retry(&self) -> BoxFuture<'_, bool>;
}

/// The result of [`UnitHost::bind_unit`].
pub enum Binding {
    /// The unit can be evaluated.
    Ready(Box<UnitBinding>),
    /// The unit's files or state depend on a value that is not known yet.
    Deferred {
        /// Describes that value.
        blocked_by: String,
    },
}

/// A unit's module with the settings of one phase.
pub struct UnitBinding {
    /// The root module.
    pub module: Arc<UnitModule>,
    /// The environment variables of providers and provisioners.
    pub environment: BTreeMap<String, String>,
    /// The values of the module's variables, before conversion to their types. The module receives them without
    /// marks, as it would through its environment, and the sensitive ones are redacted by content.
    pub inputs: Values,
    /// The expression of each input that has one.
    pub input_spans: BTreeMap<Str, Span>,
    /// The value of `terraform.workspace`.
    pub workspace: Str,
    /// Uses the stored objects without refreshing them.
    pub skip_refresh: bool,
    /// The maximum number of concurrent changes.
    pub parallelism: Option<NonZeroUsize>,
    /// The commands that surround the unit's steps.
    pub hooks: Arc<dyn UnitHooks>,
}

/// Callbacks around the validation, plan or apply of one bound unit.
pub trait UnitHooks: Send + Sync {
    /// Whether [`Self::finish_step`] reads errors. They are then reported only after it has returned.
    fn reads_errors(&self) -> bool;

    /// Called before the apply's first change, and again if early deletes have preceded the main stage.
    fn start_apply(&self, step: UnitStep) -> BoxFuture<'_, Result<(), Diagnostics>>;

    /// Called after the phase's last operation on the unit. If that failed, `errors` is their text, and the result
    /// decides what follows.
    fn finish_step(
        &self,
        step: UnitStep,
        errors: Option<String>,
    ) -> BoxFuture<'_, Result<ErrorAction, Diagnostics>>;
}

/// Describes a unit's part of a phase to its [`UnitHooks`].
#[derive(Clone, Copy, Debug, Default)]
pub struct UnitStep {
    /// Whether the apply changes any of the unit's objects.
    pub has_changes: bool,
    /// Whether the apply may have changed another unit that precedes this one.
    pub follows_changes: bool,
    /// Whether the unit needs another round after this apply.
    pub has_deferrals: bool,
    /// Whether the only possible action after an error is [`ErrorAction::Fail`].
    pub is_final: bool,
}

/// The handling of a failed step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ErrorAction {
    /// Reports the errors.
    #[default]
    Fail,
    /// Repeats a plan immediately, and an apply in another round. The errors become warnings.
    Retry,
    /// Continues with the unit's dependents. The errors become warnings, to which `message` is added.
    Ignore {
        /// The user's explanation.
        message: Option<String>,
    },
}

/// Formats `errors` as Terraform prints them, for the patterns of a front end's rules.
pub fn format_errors(errors: &[Diagnostic]) -> String {
    errors.iter().map(|error| format!("Error: {}\n\n{}\n\n", error.summary, error.detail)).collect()
}
