//! Store errors.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use lang::{Diagnostic, Hint, HintedError};

use super::LockInfo;
use super::holder::Holder;
use crate::TooNew;

/// A failed or rejected store operation. `Display` produces the complete user-facing message.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The deployment name is not an identifier.
    #[error("{0:?} cannot name a deployment: use letters, digits, dashes and underscores.")]
    InvalidName(String),
    /// Another writer holds the lock.
    #[error("{}", describe_lock(location, holder.as_deref()))]
    Locked { location: String, holder: Option<Box<Holder>> },
    /// Another writer holds the lock of a Terraform backend.
    #[error("{}", describe_held_lock(location, holder.as_deref(), *is_released_on_exit))]
    LockHeld { location: String, holder: Option<Box<LockInfo>>, is_released_on_exit: bool },
    /// An error with its own summary, and possibly a source location.
    #[error("{}", .0.detail)]
    Diagnostic(Box<Diagnostic>),
    /// The stored data is corrupt.
    #[error("{location} is damaged, and was left untouched ({reason}). Restore it from a backup.")]
    Damaged { location: String, reason: String },
    /// A newer Cairn wrote the store.
    #[error("{location} {reason}. It was left untouched: upgrade Cairn.")]
    TooNew { location: String, reason: TooNew },
    /// An I/O or network operation failed.
    #[error("Cannot use {location}: {reason}.")]
    Unavailable { location: String, reason: String },
    /// The settings, a key or a URL do not permit the operation.
    #[error("{0}")]
    Refused(String),
    /// Like [`StoreError::Refused`], with a `message` that contains `hints`.
    #[error("{message}")]
    RefusedWithHints { message: String, hints: Vec<Hint> },
    /// The requested serial is greater than the latest.
    #[error("There is no serial {requested}: the latest is {latest}.")]
    NoSuchSerial { requested: u64, latest: u64 },
    /// The operation requires an earlier commit, and the backend retains only the latest.
    #[error("{location} has no history: its backend stores only the latest state.")]
    NoHistory { location: String },
    /// The source deployment's state is empty.
    #[error("The deployment {0:?} has no state.")]
    NoState(String),
    /// The target deployment's state is not empty.
    #[error("The deployment {0:?} has state already.")]
    HasState(String),
    /// A commit failed, so this write and all later ones are rejected.
    #[error("{cause} {}", format_recovery_advice(deployment, recovery))]
    Unsaved { cause: Box<StoreError>, deployment: String, recovery: Recovery },
    /// A recovery file has results that the store lacks.
    #[error(
        "An earlier run could not save all of its results, and left them in a recovery file. Run {} before \
         anything else. Deleting the file discards those results.",
        build_recover_hint(deployment, file)
    )]
    PendingRecovery { deployment: String, file: PathBuf },
    /// A recovery file cannot be loaded. `reason` contains `hint`, if there is one.
    #[error("Cannot recover from {}: {reason}.", file.display())]
    Unrecoverable { file: PathBuf, reason: String, hint: Option<Hint> },
}

/// The status of the results that could not be committed.
#[derive(Clone, Debug)]
pub enum Recovery {
    /// There are no unsaved results.
    NotNeeded,
    /// This recovery file contains all unsaved results.
    Saved(PathBuf),
    /// `file` holds the earlier results, and the later ones could not be added for `reason`.
    Partial { file: PathBuf, reason: String },
    /// Writing the recovery file failed for this reason.
    Failed(String),
}

fn describe_lock(location: &str, holder: Option<&Holder>) -> String {
    let end = match holder.and_then(|holder| holder.lease_end) {
        Some(end) => {
            format!("Its lease ends at {end:.0}, unless that process is still running and renews it")
        }
        None => "The lock is released when that process exits".into(),
    };
    let holder = holder.map_or("another process".into(), Holder::to_string);
    format!("{location} is locked by {holder}. {end}. To wait for the lock, set {}.", Hint::LockTimeoutOption)
}

fn describe_held_lock(location: &str, holder: Option<&LockInfo>, is_released_on_exit: bool) -> String {
    let block = holder.map(|holder| format!("\n{holder}")).unwrap_or_default();
    let unlock_advice = build_unlock_hint(holder, is_released_on_exit)
        .map(|hint| format!(" If its holder has ended without releasing it, remove it with {hint}."));
    format!(
        "{location} is locked by another process.{block}\n\nTo wait for the lock, set {}.{}",
        Hint::LockTimeoutOption,
        unlock_advice.unwrap_or_default()
    )
}

fn build_unlock_hint(holder: Option<&LockInfo>, is_released_on_exit: bool) -> Option<Hint> {
    holder
        .filter(|holder| !is_released_on_exit && !holder.id.is_empty())
        .map(|holder| Hint::ForceUnlock { lock_id: holder.id.clone() })
}

fn format_recovery_advice(deployment: &str, recovery: &Recovery) -> String {
    match recovery {
        Recovery::NotNeeded => "No further change was started, and no result is unsaved.".into(),
        Recovery::Saved(file) => format!(
            "No further change was started. The unsaved results are in a recovery file: fix the cause, then run \
             {} before anything else.",
            build_recover_hint(deployment, file)
        ),
        Recovery::Partial { file, reason } => format!(
            "No further change was started. Only some of the unsaved results are in a recovery file ({reason}): fix \
             the cause, then run {} before anything else. {} then names the rest.",
            build_recover_hint(deployment, file),
            build_list_hint(deployment)
        ),
        Recovery::Failed(reason) => format!(
            "No further change was started, but no recovery file could be written ({reason}). {} names the objects \
             whose results are unsaved.",
            build_list_hint(deployment)
        ),
    }
}

fn list_recovery_hints(deployment: &str, recovery: &Recovery) -> Vec<Hint> {
    match recovery {
        Recovery::NotNeeded => Vec::new(),
        Recovery::Saved(file) => vec![build_recover_hint(deployment, file)],
        Recovery::Partial { file, .. } => {
            vec![build_recover_hint(deployment, file), build_list_hint(deployment)]
        }
        Recovery::Failed(_) => vec![build_list_hint(deployment)],
    }
}

fn build_recover_hint(deployment: &str, file: &Path) -> Hint {
    Hint::RecoverFile { deployment: deployment.into(), file: file.into() }
}

fn build_list_hint(deployment: &str) -> Hint {
    Hint::ListInDoubt { deployment: Some(deployment.into()) }
}

impl HintedError for StoreError {
    fn list_hints(&self) -> Vec<Hint> {
        match self {
            Self::Locked { .. } => vec![Hint::LockTimeoutOption],
            Self::LockHeld { holder, is_released_on_exit, .. } => [Hint::LockTimeoutOption]
                .into_iter()
                .chain(build_unlock_hint(holder.as_deref(), *is_released_on_exit))
                .collect(),
            Self::Diagnostic(diagnostic) => diagnostic.hints.clone(),
            Self::RefusedWithHints { hints, .. } => hints.clone(),
            Self::Unsaved { cause, deployment, recovery } => {
                [cause.list_hints(), list_recovery_hints(deployment, recovery)].concat()
            }
            Self::PendingRecovery { deployment, file } => vec![build_recover_hint(deployment, file)],
            Self::Unrecoverable { hint, .. } => hint.iter().cloned().collect(),
            _ => Vec::new(),
        }
    }
}

impl From<Diagnostic> for StoreError {
    fn from(diagnostic: Diagnostic) -> Self {
        StoreError::Diagnostic(Box::new(diagnostic))
    }
}

impl StoreError {
    /// Converts the error to a diagnostic, with `summary` unless it has its own.
    pub fn to_diagnostic(&self, summary: &str) -> Diagnostic {
        match self {
            StoreError::Diagnostic(diagnostic) => (**diagnostic).clone(),
            // Wrappers of Terraform match this text.
            StoreError::LockHeld { holder, is_released_on_exit, .. } => {
                let note = match (is_released_on_exit, holder) {
                    (true, _) => "the lock has no lease: it is released when its holder exits",
                    (false, Some(_)) => {
                        "the lock has no lease: it lasts until it is released, even if its holder is killed"
                    }
                    (false, None) => "the lock has no lease, and does not record its holder",
                };
                Diagnostic::from_error("Error acquiring the state lock", self)
                    .refine(|error| error.with_note(note))
            }
            _ => Diagnostic::from_error(summary, self),
        }
    }

    /// Whether another writer holds the lock, so that a later attempt may succeed.
    pub fn is_lock_conflict(&self) -> bool {
        matches!(self, StoreError::Locked { .. } | StoreError::LockHeld { .. })
    }

    /// Creates a [`StoreError::LockHeld`].
    pub fn lock_held(location: impl Display, holder: Option<LockInfo>) -> Self {
        StoreError::LockHeld {
            location: location.to_string(),
            holder: holder.map(Box::new),
            is_released_on_exit: false,
        }
    }

    /// Unwraps `Unsaved` to its cause, for a write that can be retried and so needs no recovery.
    pub fn into_cause(self) -> Self {
        match self {
            StoreError::Unsaved { cause, .. } => *cause,
            other => other,
        }
    }

    /// Whether this is [`StoreError::Refused`] or [`StoreError::RefusedWithHints`].
    pub fn is_refusal(&self) -> bool {
        matches!(self, StoreError::Refused(_) | StoreError::RefusedWithHints { .. })
    }

    /// Creates a [`StoreError::RefusedWithHints`].
    pub fn refused_with_hints(message: String, hints: impl IntoIterator<Item = Hint>) -> Self {
        StoreError::RefusedWithHints { message, hints: hints.into_iter().collect() }
    }

    /// Creates a [`StoreError::Damaged`].
    pub fn damaged(location: impl Display, reason: impl Display) -> Self {
        StoreError::Damaged { location: location.to_string(), reason: reason.to_string() }
    }

    /// Creates a [`StoreError::Unavailable`].
    pub fn unavailable(location: impl Display, reason: impl Display) -> Self {
        StoreError::Unavailable { location: location.to_string(), reason: reason.to_string() }
    }
}
