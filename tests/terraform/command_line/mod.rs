//! Terraform's command line: its arguments, prompts and working files, and the tools that wrap it.

mod arguments;
mod evaluation;
mod prompts;
mod state;
mod tools;
mod working_files;
mod workspaces;
mod wrappers;

use std::path::PathBuf;

use testsupport::Sandbox;

const SERVER: &str = r#"
    variable "size" { default = 1 }
    resource "terraform_data" "server" { input = var.size }
    output "size" { value = var.size }"#;

/// Creates a project in which Terraform's command line prints no colours.
fn create_sandbox(fixture: &str) -> Sandbox {
    Sandbox::new(fixture).with_env("TF_CLI_ARGS", "-no-color")
}

/// Like [`create_sandbox`], then applies `fixture`.
fn create_applied_sandbox(fixture: &str) -> Sandbox {
    let sandbox = create_sandbox(fixture);
    sandbox.expect_success("terraform apply -auto-approve");
    sandbox
}

/// Links `name` to the binary, in a directory beside the project. Returns the link's path.
fn create_link(sandbox: &Sandbox, name: &str) -> PathBuf {
    let link = sandbox.get_project_dir().with_file_name("bin").join(name);
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_cairn"), &link).unwrap();
    link
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
