//! The errors of the fleet client and workers.

use lang::{Hint, HintedError};

use crate::MAX_DEPLOYMENTS;

/// An error of a fleet client or worker. Its `Display` text is the complete user-facing message.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the error messages document the variants")]
pub enum Error {
    #[error("Temporal: {0}.")]
    Temporal(String),
    #[error("A rollout of this fleet is under way. {} shows it.", Hint::ShowRollout)]
    AlreadyRunning,
    #[error("This fleet has had no rollout, or Temporal no longer keeps it.")]
    NoRollout,
    #[error("No worker has answered. Start one with {}.", Hint::StartPlanWorker)]
    NoWorker,
    #[error("A rollout takes at most {MAX_DEPLOYMENTS} deployments, not {0}. Select some with {hint}.", hint = Hint::GroupOption)]
    TooManyDeployments(usize),
    #[error("Workers must share their state. Set url in the state block of cairn.hcl, or CAIRN_STATE_URL.")]
    LocalState,
    #[error(
        "This worker's directory has a different configuration from the one the rollout was started with."
    )]
    ConfigurationMismatch,
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Store(#[from] state::StoreError),
    #[error(transparent)]
    Plan(#[from] state::PlanFileError),
    #[error("Cannot encode the configuration: {0}.")]
    Configuration(#[from] serde_json::Error),
}

impl HintedError for Error {
    fn list_hints(&self) -> Vec<Hint> {
        match self {
            Self::AlreadyRunning => vec![Hint::ShowRollout],
            Self::NoWorker => vec![Hint::StartPlanWorker],
            Self::TooManyDeployments(_) => vec![Hint::GroupOption],
            Self::Store(error) => error.list_hints(),
            Self::Plan(error) => error.list_hints(),
            _ => Vec::new(),
        }
    }
}

pub(crate) fn to_temporal_error(error: impl std::fmt::Display) -> Error {
    Error::Temporal(error.to_string())
}
