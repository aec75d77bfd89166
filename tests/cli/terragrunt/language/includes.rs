//! Discovery, includes, merging, features and dependencies.

use serde_json::json;
use testsupport::Sandbox;

use super::render_directory;

const PARENT: &str = r#"
#- root.hcl
locals { region = "eu" }
terraform {
  source = "../modules//base"
  before_hook "first" {
    commands = ["plan"]
    execute  = ["parent"]
  }
  before_hook "second" {
    commands = ["plan"]
    execute  = ["parent"]
  }
}
remote_state {
  backend = "local"
  config  = { path = "${path_relative_to_include()}/state" }
}
dependencies { paths = ["../a"] }
dependency "a" {
  config_path  = "../a"
  mock_outputs = { x = 1 }
}
inputs = { tags = { team = "t" }, zones = ["a"], cleared = 1, b = dependency.b.outputs.z }
#- a/terragrunt.hcl
#- b/terragrunt.hcl
"#;

const CHILD: &str = r#"
#- app/terragrunt.hcl
include "root" {
  path           = find_in_parent_folders("root.hcl")
  expose         = true
  merge_strategy = "STRATEGY"
}
locals { region = include.root.locals.region }
terraform {
  before_hook "second" {
    commands = ["apply"]
    execute  = ["child"]
  }
}
dependencies { paths = ["../b", "../a"] }
dependency "a" {
  config_path  = "../a"
  mock_outputs = { y = 2 }
}
dependency "b" {
  config_path  = "../b"
  mock_outputs = { z = 3 }
}
inputs = { tags = { app = local.region }, zones = ["b"], cleared = null, a = dependency.a.outputs }
"#;

fn render_merged(strategy: &str) -> serde_json::Value {
    let sandbox = Sandbox::new(PARENT);
    sandbox.write_files(&CHILD.replace("STRATEGY", strategy));
    render_directory(&sandbox, "app")
}

#[test]
fn a_shallow_merge_replaces_inputs_and_blocks_by_name() {
    let unit = render_merged("shallow");
    assert_eq!(
        unit["inputs"],
        json!({"tags": {"app": "eu"}, "zones": ["b"], "cleared": null, "a": {"y": 2}, "b": 3})
    );
    assert_eq!(unit["terraform"]["source"], "../modules//base");
    let hooks = &unit["terraform"]["before_hook"];
    assert_eq!(
        (&hooks["first"]["execute"][0], &hooks["second"]["execute"][0]),
        (&json!("parent"), &json!("child"))
    );
    assert_eq!(unit["remote_state"]["config"], json!({"path": "app/state"}));
    assert_eq!(unit["dependencies"]["paths"], json!(["../a", "../b"]));
    assert_eq!(unit["locals"], json!({"region": "eu"}));
}

#[test]
fn a_deep_merge_combines_maps_lists_and_mocks() {
    let expected = json!({"tags": {"app": "eu", "team": "t"}, "zones": ["a", "b"], "cleared": null, "a": {"x": 1, "y": 2}, "b": 3});
    assert_eq!(render_merged("deep")["inputs"], expected);
}

#[test]
fn no_merge_only_exposes() {
    let unit = render_merged("no_merge");
    assert_eq!(
        unit["inputs"],
        json!({"tags": {"app": "eu"}, "zones": ["b"], "cleared": null, "a": {"y": 2}})
    );
    assert_eq!((&unit["remote_state"], &unit["terraform"]["source"]), (&json!(null), &json!(null)));
}

#[test]
fn a_later_include_takes_precedence() {
    let sandbox = Sandbox::new(
        r#"
        #- first.hcl
        inputs = { a = 1, b = 1, c = 1 }
        #- shared/second.hcl
        inputs = { b = 2, c = 2, text = file("text"), from = path_relative_from_include() }
        #- shared/text
        é
        #- app/terragrunt.hcl
        include "first" { path = "../first.hcl" }
        include "second" { path = "../shared/second.hcl" }
        inputs = { c = 3, to = path_relative_to_include("second") }
        "#,
    );
    let expected = json!({"a": 1, "b": 2, "c": 3, "text": "é\n", "from": "../shared", "to": "../app"});
    assert_eq!(render_directory(&sandbox, "app")["inputs"], expected);
}

#[test]
fn discovery_finds_both_syntaxes_in_hidden_directories_but_not_in_caches() {
    let sandbox = Sandbox::new(
        r#"
        #- root.hcl
        locals { name = "n" }
        #- .hidden/terragrunt.hcl
        #- .hidden/.terragrunt-cache/x/terragrunt.hcl
        #- json/terragrunt.hcl.json
        {
          "include": {"path": "../root.hcl", "expose": true},
          "generate": {"g": {"path": "g.tf", "if_exists": "skip", "contents": "${include.locals.name}"}}
        }
        "#,
    );
    let text = "\u{feff}include {\r\n  path = \"../root.hcl\"\r\n  expose = true\r\n}\r\ninputs = include.locals\r\n";
    std::fs::write(sandbox.resolve_path(".hidden/terragrunt.hcl"), text).unwrap();
    let tree = render_directory(&sandbox, ".");
    assert_eq!(tree.as_object().unwrap().keys().collect::<Vec<_>>(), [".hidden", "json"]);
    assert_eq!(tree[".hidden"]["inputs"], json!({"name": "n"}));
    assert_eq!(tree["json"]["generate"]["g"]["contents"], "n");
}

#[test]
fn the_flag_takes_precedence_over_the_variable_and_the_default() {
    let sandbox = Sandbox::new(
        r#"
        #- root.hcl
        feature "inherited" { default = false }
        #- app/terragrunt.hcl
        include { path = "../root.hcl" }
        feature "size" { default = 1 }
        feature "kept" { default = [1] }
        inputs = { for name, flag in feature : name => flag.value }
        "#,
    )
    .with_env("TG_FEATURE", "inherited=true,size=2");
    let unit = sandbox.run_cairn("-C app render --feature size=3").assert_success().parse_json();
    assert_eq!(unit["inputs"], json!({"inherited": true, "size": "3", "kept": [1]}));
}

#[test]
fn an_included_file_sees_the_features_of_its_unit() {
    let sandbox = Sandbox::new(
        r#"
        #- root.hcl
        feature "tier" { default = "parent" }
        locals { tier = feature.tier.value }
        inputs = { tier = local.tier, region = feature.region.value }
        #- defaults.hcl
        locals { region = "eu" }
        #- app/terragrunt.hcl
        include "root" { path = "../root.hcl" }
        include "defaults" {
          path   = "../defaults.hcl"
          expose = true
        }
        feature "tier" { default = "child" }
        feature "region" { default = include.defaults.locals.region }
        "#,
    );
    assert_eq!(render_directory(&sandbox, "app")["inputs"], json!({"tier": "child", "region": "eu"}));
}

#[test]
fn only_render_supplies_a_missing_output_from_mocks() {
    let sandbox = Sandbox::new(
        r#"
        #- a/terragrunt.hcl
        #- a/main.tf
        output "real" { value = "stored" }
        #- b/main.tf
        #- b/terragrunt.hcl
        dependency "a" {
          config_path  = "../a"
          mock_outputs = { real = "mock", added = "mock" }
          mock_outputs_merge_strategy_with_state = "shallow"
        }
        inputs = { real = dependency.a.outputs.real, added = dependency.a.outputs.added }
        "#,
    );
    sandbox.expect_success("-C a apply --auto-approve");
    let unit = sandbox.run_cairn("-C b render").assert_success().parse_json();
    assert_eq!(unit["inputs"], json!({"real": "stored", "added": "mock"}));
    let parts = ["b/terragrunt.hcl:6", "no output named \"added\"", "mocks are never planned"];
    testsupport::assert_contains_unwrapped(&sandbox.expect_failure("plan"), &parts);
}

#[test]
fn dependencies_expand_and_disabled_ones_yield_their_mocks() {
    let sandbox = Sandbox::new(
        r#"
        #- db-0/terragrunt.hcl
        #- db-1/terragrunt.hcl
        #- app/terragrunt.hcl
        dependency "db" {
          expansion { count = 2 }
          config_path  = "../db-${count.index}"
          mock_outputs = { id = count.index }
        }
        dependency "cache" {
          enabled      = false
          config_path  = null
          mock_outputs = { id = "none" }
        }
        inputs = { ids = [dependency.db[1].outputs.id, dependency.cache.outputs.id, try(dependency.absent, values.x, 7)] }
        "#,
    );
    assert_eq!(render_directory(&sandbox, "app")["inputs"]["ids"], json!([1, "none", 7]));
}
