//! Configuration text and assertions that the installation tests of the library and of the binary share.

use std::fs;
use std::path::Path;

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

pub fn format_module_call(source: &str, extra_arguments: &str) -> String {
    format!("module \"m\" {{\n  source = {source:?}\n  {extra_arguments}\n}}\n")
}

pub fn format_requirement(source: &str, version: &str) -> String {
    let name = source.rsplit('/').next().unwrap();
    format!(
        "terraform {{\n  required_providers {{\n    {name} = {{ source = {source:?}, version = {version:?} }}\n  }}\n}}\n"
    )
}

/// Returns the text of a module with one output.
pub fn format_module(output: &str) -> String {
    format!("output {output:?} {{\n  value = 1\n}}\n")
}

/// Asserts that `result` is an error that contains `expected`, and returns its message.
#[track_caller]
pub fn assert_error_contains<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) -> String {
    let error = result.expect_err(expected);
    assert!(error.contains(expected), "{expected:?} is not in: {error}");
    error
}
