//! Installation tests, against local servers and repositories that each test creates.

#![allow(clippy::unwrap_used, reason = "a panic in a helper fails the calling test")]

mod archives;
mod cache;
mod call_directories;
mod cli_config;
mod dialects;
mod git;
mod loading;
mod lock;
mod login;
mod mirrors;
mod modules;
mod netrc;
mod peers;
mod providers;
mod signatures;
#[allow(dead_code, reason = "the tests of the binary use some of the helpers")]
mod support;
mod working_files;
