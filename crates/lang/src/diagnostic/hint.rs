//! Typed references to the operations and options that a message recommends.
//!
//! A library names no command or flag, because each front end has its own. It formats a [`Hint`] into the message,
//! which yields a neutral noun phrase, and lists the hint beside the message. A front end then replaces that phrase
//! with its command or flag.

use std::fmt;
use std::path::PathBuf;

use crate::Diagnostic;
use crate::secrets::{self, OutputKind};

/// An operation or option that a message recommends. `Display` prints a noun phrase that names no command or flag;
/// it is capitalized for the variants that begin a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants' comments document their fields")]
pub enum Hint {
    /// Install the providers.
    InstallProviders,
    /// Select provider versions again, ignoring the lock file.
    UpgradeProviders,
    /// Record provider checksums for more platforms.
    LockProviders,
    /// Plan `deployment`.
    PlanDeployment { deployment: String },
    /// Import an object; `None` if the message is not about a specific one.
    ImportObject(Option<HintObject>),
    /// Record that an in-doubt object was not created; `None` if the message is not about a specific one.
    DismissObject(Option<HintObject>),
    /// List the in-doubt objects of `deployment`, or of the current deployment.
    ListInDoubt { deployment: Option<String> },
    /// Remove objects from state without destroying them.
    RemoveObjects,
    /// Import a Terraform state file into `deployment`, or into the current deployment.
    ImportState { deployment: Option<String> },
    /// Import the state `file` of a former root module into a stack, as `component.main`.
    ImportRootState { file: String },
    /// Accept the configured store as this stack's.
    AdoptState,
    /// Copy state to another store.
    MigrateState,
    /// Load a recovery file, if there is one.
    RecoverState,
    /// Load the recovery `file` into `deployment`.
    RecoverFile { deployment: String, file: PathBuf },
    /// Restore the state at `serial`.
    RollBackState { serial: u64 },
    /// Give the state of `deployment` a new name.
    RenameDeployment { deployment: String },
    /// Destroy the objects that tests left behind.
    CleanUpTests,
    /// Initialize the backend of Terraform's state.
    InitBackend,
    /// Use a changed backend without copying state to it.
    ReconfigureBackend,
    /// Copy state to a changed backend.
    MigrateBackend,
    /// Release the lock `lock_id` of another process.
    ForceUnlock { lock_id: String },
    /// Upload the state file `file` to the backend.
    PushState { file: PathBuf },
    /// Create the workspace `name`.
    CreateWorkspace { name: String },
    /// The option that overrides an argument of the `backend` block.
    BackendConfigOption,
    /// The option that copies state to a changed backend without a confirmation.
    ForceCopyOption,
    /// The option that overrides a safety check of the current operation.
    ForceOption,
    /// Show the status of a fleet's rollout.
    ShowRollout,
    /// Start a fleet worker that plans.
    StartPlanWorker,
    /// The option that selects a deployment.
    DeploymentOption,
    /// The option that selects a deployment group.
    GroupOption,
    /// The option that loads a variable file.
    VariableFileOption,
    /// The option that forces the replacement of an object.
    ReplaceOption,
    /// The option that generates the configuration of undeclared import targets.
    GenerateConfig,
    /// The options that target `addresses`.
    TargetOptions { addresses: Vec<String> },
    /// The option that sets the timeout for acquiring the state lock.
    LockTimeoutOption,
    /// The option that names the source store of a migration.
    MigrationSourceOption,
    /// The option that names the target store of a migration.
    MigrationTargetOption,
}

/// The object that a [`Hint`] applies to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HintObject {
    /// The object's deployment, or `None` if the configuration declares no deployments.
    pub deployment: Option<String>,
    /// The object's address.
    pub address: String,
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InstallProviders => "the provider installation",
            Self::UpgradeProviders => "a provider upgrade",
            Self::LockProviders => "a lock file update",
            Self::PlanDeployment { .. } => "A plan of the deployment",
            Self::ImportObject(_) => "an import of the object",
            Self::DismissObject(_) => "a dismissal of the object",
            Self::ListInDoubt { .. } => "The in-doubt query",
            Self::RemoveObjects => "a removal from state",
            Self::ImportState { .. } => "a state import",
            Self::ImportRootState { .. } => "a state import into component.main",
            Self::AdoptState => "a state adoption",
            Self::MigrateState => "a state migration",
            Self::RecoverState => "a state recovery",
            Self::RecoverFile { file, .. } => return write!(f, "a state recovery from {}", file.display()),
            Self::RollBackState { serial } => return write!(f, "a rollback to serial {serial}"),
            Self::RenameDeployment { .. } => "a deployment rename",
            Self::CleanUpTests => "a test cleanup",
            Self::InitBackend => "a backend initialization",
            Self::ReconfigureBackend => "a backend reconfiguration",
            Self::MigrateBackend => "a backend migration",
            Self::ForceUnlock { .. } => "a forced unlock",
            Self::PushState { .. } => "a state push",
            Self::CreateWorkspace { .. } => "a workspace creation",
            Self::BackendConfigOption => "a backend override",
            Self::ForceCopyOption => "the forced copy option",
            Self::ForceOption => "the force option",
            Self::ShowRollout => "The status query",
            Self::StartPlanWorker => "the plan role",
            Self::DeploymentOption => "a deployment name",
            Self::GroupOption => "a group name",
            Self::VariableFileOption => "a variable file argument",
            Self::ReplaceOption => "the replace option",
            Self::GenerateConfig => "the configuration generation option",
            Self::TargetOptions { addresses } => return write!(f, "targets for {}", addresses.join(", ")),
            Self::LockTimeoutOption => "a lock timeout",
            Self::MigrationSourceOption => "a source argument",
            Self::MigrationTargetOption => "a target argument",
        })
    }
}

/// An error whose message may contain [hints](Hint).
pub trait HintedError: std::error::Error {
    /// Returns the hints in the `Display` text, one for each occurrence.
    fn list_hints(&self) -> Vec<Hint>;
}

/// Returns `message` with the neutral phrase of each of `hints` replaced by the result of `format_hint`.
pub fn replace_hints(message: &str, hints: &[Hint], format_hint: impl Fn(&Hint) -> String) -> String {
    let mut message = message.to_owned();
    for hint in hints {
        let phrase = hint.to_string();
        // If `message` was redacted, so was a secret inside the phrase.
        let phrase = match message.contains(&phrase) {
            true => phrase,
            false => secrets::redact_text(&phrase, OutputKind::Message).into_owned(),
        };
        message = message.replacen(&phrase, &format_hint(hint), 1);
    }
    message
}

impl Diagnostic {
    /// An error without a span, with the message and the hints of `error`.
    pub fn from_error(summary: impl Into<String>, error: &impl HintedError) -> Self {
        Self::error(summary, error.to_string()).with_hints(error.list_hints())
    }

    /// Appends `hints`, which must have been formatted into the detail.
    #[must_use]
    pub fn with_hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.hints.extend(hints);
        self
    }

    /// Replaces each hint's neutral phrase in the detail with the result of `format_hint`, and clears the hints.
    pub fn resolve_hints(&mut self, format_hint: impl Fn(&Hint) -> String) {
        self.detail = replace_hints(&self.detail, &std::mem::take(&mut self.hints), format_hint);
    }
}
