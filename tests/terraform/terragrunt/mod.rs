//! Terragrunt trees: each unit's working directory, variables, hooks and state, and alternation with Terragrunt.

mod alternation;
mod hooks;
mod roles;
mod sources;
mod state;
mod variables;
mod working_directory;

use std::path::PathBuf;

use serde_json::Value;
use testsupport::{Outcome, Sandbox};

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}";

/// Runs Cairn in the `directory` of `sandbox`.
fn run_cairn_in(sandbox: &Sandbox, directory: &str, arguments: &str) -> Outcome {
    Outcome::from_command(sandbox.build_cairn_command(arguments).current_dir(sandbox.resolve_path(directory)))
}

/// Runs the real Terragrunt over Terraform in the `directory` of `sandbox`.
fn run_terragrunt(sandbox: &Sandbox, directory: &str, arguments: &str) -> Outcome {
    let mut command = sandbox.build_command("terragrunt");
    command.envs([("TG_TF_PATH", "terraform"), ("TG_NON_INTERACTIVE", "true"), ("TG_NO_COLOR", "true")]);
    Outcome::from_command(
        command.args(shlex::split(arguments).unwrap()).current_dir(sandbox.resolve_path(directory)),
    )
}

/// Returns the only working directory of `unit`.
#[track_caller]
fn find_working_directory(sandbox: &Sandbox, unit: &str) -> PathBuf {
    let entries = walkdir::WalkDir::new(sandbox.resolve_path(unit).join(".terragrunt-cache")).into_iter();
    let manifests =
        entries.map(Result::unwrap).filter(|entry| entry.file_name() == ".terragrunt-module-manifest");
    let directories: Vec<_> = manifests.map(|entry| entry.path().parent().unwrap().to_owned()).collect();
    assert_eq!(directories.len(), 1, "{directories:?}");
    directories[0].clone()
}

/// Reads the state in the working directory of `unit`.
fn read_cached_state(sandbox: &Sandbox, unit: &str) -> Value {
    let path = find_working_directory(sandbox, unit).join("terraform.tfstate");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
