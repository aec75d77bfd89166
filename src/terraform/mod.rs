//! The command line of `terraform` and `tofu`.
//!
//! A table translates their commands and flags to Cairn's arguments, so both command lines run the same commands.

mod commands;
mod flags;
mod help;
mod parse;
mod spec;

pub use commands::has_command;
pub use parse::parse_invocation;
