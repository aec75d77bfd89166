//! End-to-end tests of Cairn as a replacement for Terraform: its state in place, and its command line.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod command_line;
mod encryption;
mod in_place;
mod installation;
mod remote_backends;
mod terragrunt;

use testsupport::harness;
