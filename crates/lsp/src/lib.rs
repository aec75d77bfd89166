//! A language server for modules, stacks, deployments, variable files, tests, Terragrunt's files and `cairn.hcl`.
//!
//! The main loop owns the open documents, and answers each request from an immutable snapshot of them. After an
//! edit, the engine validates the affected projects in the background, over the unsaved text. That yields the
//! diagnostics, and the types and values that completion and hover show.

#![warn(missing_docs)]

mod analysis;
mod cursor;
mod document;
mod features;
mod items;
mod language;
mod protocol;
mod requests;
mod server;
mod symbols;
mod terragrunt_files;
mod workspace;

pub use server::{ServerError, ServerOptions, serve_stdio};
