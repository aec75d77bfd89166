//! Terraform and OpenTofu state files, version 4: their import, their export and their use in place.

mod checks;
mod document;
mod export;
mod file;
mod import;
mod indent;
mod journal_entry;
mod module_mapping;
mod push;
mod replay;
mod summary;
mod unknown_fields;

pub use checks::{CheckedBlock, CheckedObject, align_check_results};
pub use document::{DocumentSettings, DocumentTemplate, parse_document};
pub use export::export_state;
pub use import::{parse_outputs, plan_import};
pub use journal_entry::{DocumentVersion, JournalEntry, compute_digest};
pub use module_mapping::ModuleMapping;
pub use push::plan_push;
pub use replay::{Replay, replay_journal};
pub use summary::Summary;

pub use crate::store::LockInfo;

/// A failure to import or export a state file. `Display` produces the complete user-facing message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The file is malformed.
    #[error("This is not a valid Terraform state file: {0}.")]
    Invalid(String),
    /// The file's format version is not 4.
    #[error(
        "This state file is not of version 4. Upgrade it with Terraform 1.x, whose `terraform state pull` prints that version."
    )]
    UnsupportedVersion,
    /// OpenTofu encrypted the file.
    #[error("This state file is encrypted. Import what `tofu state pull` prints.")]
    Encrypted,
    /// An instance has a field that the import would drop.
    #[error(
        "An instance of {resource} has the field {field:?}, which Cairn does not know and would drop. Upgrade Cairn, \
         or remove the field from a copy of the file if it does not matter."
    )]
    UnknownField { resource: String, field: String },
    /// No module mapping matches this object.
    #[error("No component is given for {0}. Map its module, or name a component for the rest.")]
    UnmappedObject(String),
    /// This mapped module has no objects.
    #[error("The state file has no object in {0}.")]
    UnusedModule(String),
    /// This component address has a key that is not a string.
    #[error("{0} cannot be used: the keys of stacks and components are strings.")]
    InvalidComponent(String),
    /// This destination address already has an object.
    #[error("{0} is in state already, or the import would put two objects there.")]
    Occupied(String),
    /// This component instance is not in state.
    #[error("{0} is not in state.")]
    NoComponent(String),
    /// The creation of this object is in doubt.
    #[error("{0} is in doubt, which a Terraform state file cannot record. Import or dismiss it first.")]
    InDoubt(String),
    /// A pushed file is not a later version of the state, for this reason.
    #[error("The state file {0}, so only a forced push replaces the stored state with it.")]
    NotNewer(&'static str),
    /// A value cannot be serialized.
    #[error("Cannot export {0}.")]
    Unencodable(String),
}
