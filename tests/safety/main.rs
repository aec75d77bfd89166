//! End-to-end tests that Cairn never loses an object, prints a secret, or misreads a file.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod crash;
mod doubt;
mod editing;
mod file_inputs;
mod format_1;
mod identity;
mod interrupts;
mod keys;
mod limits;
mod output_files;
mod refusals;
mod saved_files;
mod secret_leaks;
mod secrets;
mod shared;
mod terraform_guards;
mod terraform_state;

use testsupport::harness;
