//! Terraform's state, used in place: one document for each workspace, in one of Terraform's backends.
//!
//! A [`Client`] transfers and locks the documents of one backend. A run that holds the lock commits to a local
//! write-ahead journal, while a thread uploads coalesced versions of the document.

mod argument;
mod backend_record;
mod client;
mod clients;
mod codec;
mod encryption;
mod init;
mod journal;
mod locked_document;
mod migration;
mod overrides;
mod session;
mod settings;
mod store;
mod units;
mod upload_schedule;
mod uploader;
mod working_directory;
mod workspace_commands;
mod workspaces;

pub use argument::{Argument, ArgumentType};
pub use backend_record::record_local_backend;
pub use client::{BackendKind, Client, Document};
pub use codec::{Codec, Decoded, Payload, PlainCodec, read_document_text};
pub use encryption::Encryption;
pub use init::{InitOptions, InitOutcome};
pub use journal::JOURNAL_DIRECTORY;
pub use migration::MigrationPrompt;
pub use overrides::apply_overrides;
pub use settings::{BackendSettings, check_backend_kind};
pub use state::terraform::LockInfo;
pub(crate) use store::build_import_error;
pub(crate) use units::UnitStore;
pub use units::{FormerDirectories, UnitSettings, UnitState};
pub use working_directory::{RootSettings, StateOptions, get_data_directory, read_selected_workspace};
pub(crate) use working_directory::{WorkingDirectory, select_first_error};
pub use workspaces::Workspaces;

/// The workspace that always exists.
pub const DEFAULT_WORKSPACE: &str = config::DEFAULT_DEPLOYMENT;
