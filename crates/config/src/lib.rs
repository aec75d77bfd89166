//! Decodes one directory's files into declarations.
//!
//! Every check that needs only one directory, and no resolved references, is done here. A reader reports all
//! errors and still returns the valid declarations.

mod address;
mod common;
pub mod deploy;
pub mod early;
pub mod environment;
mod file;
mod input_sources;
pub mod lock;
pub mod module;
mod oci;
pub mod parallel;
mod read;
pub mod settings;
mod source;
pub mod stack;
pub mod test;
pub mod tfvars;
mod traversal;
pub mod tree;
mod version;

pub use common::{Condition, Local, ProviderRef};
pub use file::{File, FileKind, is_module_file, list_files, read_optional_text, read_text};
pub use input_sources::{InputSources, Locals, find_value_part};
pub use oci::{OciArtifact, OciRepository, is_oci_digest};
pub use read::{ParsedFiles, Reader};
pub use source::{
    GitRepository, Package, RegistryModule, Source, SourceError, SourceRef, strip_url_credentials,
};
pub use traversal::{convert_traversal_error, iter_visible_entries};
pub use version::{Constraints, Version, VersionError, parse_version};

/// The name of the only deployment of a project that declares none, and of Terraform's default workspace.
pub const DEFAULT_DEPLOYMENT: &str = "default";
