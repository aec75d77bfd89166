//! The deployment language, and its local bindings.

mod example;
mod inputs;
mod linked;
mod rollouts;
mod rules;
mod stores;
mod tokens;

use testsupport::Sandbox;

/// One object per item of `items`. Creating one runs `script`, which receives the ephemeral `secret`.
const STACK: &str = r#"
    #- main.tfcomponent.hcl
    required_providers {
      terraform = { source = "terraform.io/builtin/terraform" }
    }
    provider "terraform" "this" {}
    variable "value" {
      type    = string
      default = "none"
    }
    variable "items" {
      type    = number
      default = 1
    }
    variable "script" {
      type    = string
      default = "echo \"$SECRET\" >> seen"
    }
    variable "secret" {
      type      = string
      ephemeral = true
      default   = ""
    }
    component "c" {
      source    = "./c"
      inputs    = { value = var.value, items = var.items, script = var.script, secret = var.secret }
      providers = { terraform = provider.terraform.this }
    }
    output "value" {
      type  = string
      value = var.value
    }
    #- c/main.tf
    variable "value" {}
    variable "items" {}
    variable "script" {}
    variable "secret" { ephemeral = true }
    resource "terraform_data" "item" {
      count = var.items
      input = var.value
      provisioner "local-exec" {
        command     = var.script
        environment = { SECRET = var.secret, VALUE = jsonencode(var.value) }
      }
    }
"#;

const DEPLOYMENT_FILE: &str = "a.tfdeploy.hcl";

/// Creates [`STACK`] with `text` as its deployment file, and with no CI token issuer.
fn create_stack(text: &str) -> Sandbox {
    let sandbox = Sandbox::new(STACK).with_env("ACTIONS_ID_TOKEN_REQUEST_URL", "");
    write_file(&sandbox, DEPLOYMENT_FILE, text);
    sandbox
}

fn write_file(sandbox: &Sandbox, name: &str, text: &str) {
    std::fs::write(sandbox.resolve_path(name), text).unwrap();
}

/// Returns the names of the sandbox's files that contain `secret`.
fn find_files_containing(sandbox: &Sandbox, secret: &str) -> Vec<String> {
    let entries = walkdir::WalkDir::new(sandbox.get_project_dir().parent().unwrap())
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let contains_secret = |entry: &walkdir::DirEntry| {
        entry.file_type().is_file()
            && String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).contains(secret)
    };
    entries.filter(contains_secret).map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}
