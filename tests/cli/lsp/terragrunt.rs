//! Terragrunt's files.

use serde_json::json;
use testsupport::Sandbox;

use super::client::Client;

const TREE: &str = r#"
#- root.hcl
locals {
  env    = read_terragrunt_config(find_in_parent_folders("env.hcl"))
  region = "eu"
}
inputs = { key = path_relative_to_include(), id = dependency.network.outputs.id }
#- prod/env.hcl
locals {
  name = "prod"
}
#- prod/network/terragrunt.hcl
#- prod/app/terragrunt.hcl
include "root" {
  path   = find_in_parent_folders("root.hcl")
  expose = true
}
locals {
  env    = read_terragrunt_config("../env.hcl")
  marker = run_cmd("touch", "marker")
  secret = sops_decrypt_file("absent.yaml")
  token  = get_env("UNSET_VARIABLE")
}
dependency "network" {
  config_path = "../network"
}
inputs = {
  a = local.marker
  b = include.root.locals.region
  c = dependency.network.outputs.id
  d = local.env.locals.name
}
"#;

const UNIT: &str = "prod/app/terragrunt.hcl";

fn diagnose_text(client: &mut Client<'_>, name: &str, text: &str) -> Vec<String> {
    client.set_text(name, text);
    client.wait_for_analysis(name);
    client.list_diagnostics(&[1, 2])
}

#[test]
fn valid_files_have_no_diagnostics_and_run_no_command() {
    let sandbox = Sandbox::new(TREE);
    let mut client = Client::start(&sandbox);
    for name in [UNIT, "root.hcl", "prod/env.hcl"] {
        assert_eq!(diagnose_text(&mut client, name, &sandbox.read_file(name)), [""; 0]);
    }
    assert_eq!(diagnose_text(&mut client, "prod/job.hcl", "job \"other\" {}\n"), [""; 0]);
    assert_eq!(sandbox.resolve_path("prod/app").read_dir().unwrap().count(), 1);
}

#[test]
fn errors_are_reported_at_their_lines() {
    let sandbox = Sandbox::new(TREE);
    let text =
        sandbox.read_file(UNIT).replace("../network", "../absent").replace("local.marker", "local.markr");
    let errors = diagnose_text(&mut Client::start(&sandbox), UNIT, &(text + "skip = true\n"));
    let expected = ["12: Dependency not found", "15: Undeclared local", "20: Unsupported argument"];
    assert_eq!(errors, expected.map(|error| format!("{UNIT}:{error}")));
    let stack = "unit \"a\" {\n  source = \"http://127.0.0.1:1/a.zip\"\n  path = \"../a\"\n}\n";
    let errors = diagnose_text(&mut Client::start(&sandbox), "terragrunt.stack.hcl", stack);
    assert_eq!(errors, ["terragrunt.stack.hcl:3: Invalid argument value"]);
}

#[test]
fn an_unsaved_edit_of_an_included_file_is_reported_in_the_unit() {
    let sandbox = Sandbox::new(TREE);
    let mut client = Client::start(&sandbox);
    client.set_text(UNIT, &sandbox.read_file(UNIT));
    let errors = diagnose_text(&mut client, "root.hcl", "locals {\n  zone = 1\n}\n");
    assert_eq!(errors, [format!("{UNIT}:16: Unsupported attribute")]);
}

#[test]
fn definitions_cross_files() {
    let sandbox = Sandbox::new(TREE);
    let mut client = Client::start(&sandbox);
    for (before_cursor, expected) in [
        ("local.mark", "prod/app/terragrunt.hcl:7"),
        ("include.root.locals.reg", "root.hcl:3"),
        ("dependency.net", "prod/app/terragrunt.hcl:11"),
        ("local.env.locals.na", "prod/env.hcl:2"),
        ("\"../net", "prod/network/terragrunt.hcl:1"),
        ("\"../env", "prod/env.hcl:1"),
        ("folders(\"ro", "root.hcl:1"),
    ] {
        let text = sandbox.read_file(UNIT).replacen(before_cursor, &format!("{before_cursor}‸"), 1);
        let location = client.request_at("definition", UNIT, &text, json!({})).unwrap();
        let name = client.to_file_name(location["uri"].as_str().unwrap());
        assert_eq!(format!("{name}:{}", location["range"]["start"]["line"].as_u64().unwrap() + 1), expected);
    }
}
