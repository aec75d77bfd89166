//! The Terragrunt front end: its language, the working directories of its units, and their lowering to a stack.

pub mod language;
mod manifest;
mod paths;
mod role;
mod settings;
mod source;
pub mod stack;
pub mod unit;
