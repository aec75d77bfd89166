//! Terragrunt's language: discovery, includes, merging, functions and stack files.
//!
//! A file is parsed and checked against its schema once. Each unit then evaluates its own file and the included ones
//! to sections, which are merged and converted to a [`UnitConfig`]. Everything is synchronous, and may block.

mod check;
mod declaration;
mod decode;
mod decode_blocks;
mod dependencies;
mod discovery;
mod evaluation;
mod export;
mod features;
mod file;
mod frame;
mod functions;
mod includes;
mod inputs;
mod merge;
mod model;
mod outline;
mod schema;
mod scope;
mod section;
mod stack_file;
mod tree;

pub use crate::paths::{get_relative_path, normalize_path};
pub use check::{Definition, FileReport};
pub use discovery::{JSON_UNIT_FILE, STACK_FILE, UNIT_FILE, find_unit_file, is_tree};
pub use model::*;
pub use outline::{DependencyEdge, OutputRead, Reader, UnitOutline};
pub use stack_file::SourceFetcher;
pub use tree::{FileOverlay, Options, Outputs, Tree};
