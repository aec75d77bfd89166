//! Terragrunt's language, through `cairn render`.

mod errors;
mod functions;
mod includes;
mod stacks;

use serde_json::Value as Json;
use testsupport::Sandbox;

/// Renders the unit or tree in `directory`, with mocks for the outputs of dependencies.
#[track_caller]
fn render_directory(sandbox: &Sandbox, directory: &str) -> Json {
    sandbox.run_cairn(&format!("-C {directory} render --mock-outputs")).assert_success().parse_json()
}

/// Writes an executable shell script with `body` to the project file `name`.
fn write_script(sandbox: &Sandbox, name: &str, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    sandbox.write_files(&format!("#- {name}\n#!/bin/sh\n{body}"));
    std::fs::set_permissions(sandbox.resolve_path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn get_project_path(sandbox: &Sandbox, name: &str) -> String {
    sandbox
        .get_project_dir()
        .canonicalize()
        .unwrap()
        .join(name)
        .display()
        .to_string()
        .trim_end_matches('/')
        .into()
}
