//! Stack files.

use serde_json::json;
use testsupport::{Sandbox, assert_contains_unwrapped};

use super::render_directory;

const CATALOG: &str = r#"
#- root.hcl
inputs = { key = path_relative_to_include() }
#- catalog/unit/terragrunt.hcl
include "root" { path = find_in_parent_folders("root.hcl") }
inputs = { name = try(values.name, "default"), size = 1 }
#- catalog/unit/extra.tf
#- catalog/stack/terragrunt.stack.hcl
unit "inner" {
  source                 = "../unit"
  update_source_with_cas = true
  path                   = "inner"
  values                 = { name = "${values.prefix}-$${inner}" }
}
"#;

#[test]
fn units_are_generated_with_their_values_at_any_depth() {
    let sandbox = Sandbox::new(CATALOG);
    sandbox.write_files(
        r#"
        #- live/terragrunt.stack.hcl
        locals { names = toset(["a", "b"]) }
        unit "app" {
          expansion { for_each = local.names }
          enabled = each.key != "b"
          source  = "..//catalog/unit"
          path    = "app/${each.key}"
          values  = { name = { "for" = each.key } }
        }
        unit "plain" {
          source                  = "../catalog/unit"
          path                    = "plain"
          no_dot_terragrunt_stack = true
        }
        stack "nested" {
          source = "../catalog/stack"
          path   = "nested"
          values = { prefix = "p" }
        }
        "#,
    );
    let tree = render_directory(&sandbox, "live");
    let inputs: Vec<_> = tree
        .as_object()
        .unwrap()
        .values()
        .map(|unit| (&unit["inputs"]["key"], &unit["inputs"]["name"]))
        .collect();
    let expected = json!([
        ["live/.terragrunt-stack/app/a", {"for": "a"}],
        ["live/.terragrunt-stack/nested/.terragrunt-stack/inner", "p-${inner}"],
        ["live/plain", "default"],
    ]);
    assert_eq!(json!(inputs), expected);
}

#[test]
fn an_autoinclude_defers_only_the_outputs_of_dependencies() {
    let sandbox = Sandbox::new(CATALOG);
    sandbox.write_files(
        r#"
        #- live/terragrunt.stack.hcl
        locals { suffixes = ["x", "y"] }
        stack "network" {
          source = "../catalog/stack"
          path   = "network"
          values = { prefix = "p" }
        }
        unit "app" {
          source = "../catalog/unit"
          path   = "app"
          autoinclude {
            dependency "network" {
              config_path  = stack.network.path
              mock_outputs = { inner = { id = "n" } }
            }
            inputs = {
              size = length(local.suffixes)
              name = [for suffix in local.suffixes : "${dependency.network.outputs.inner.id}-${upper(suffix)}-${local.suffixes[0]}"]
              id   = try(values.id, dependency.network.outputs.inner.id)
            }
          }
        }
        "#,
    );
    let unit = &render_directory(&sandbox, "live")[".terragrunt-stack/app"];
    assert_eq!(
        unit["inputs"],
        json!({"key": "live/.terragrunt-stack/app", "size": 2, "name": ["n-X-x", "n-Y-x"], "id": "n"})
    );
    assert_eq!(unit["dependency"]["network"]["config_path"], "../network");
}

#[test]
fn a_stack_autoinclude_adds_a_unit_that_depends_on_an_outer_one() {
    let sandbox = Sandbox::new(CATALOG);
    sandbox.write_files(
        r#"
        #- live/terragrunt.stack.hcl
        unit "vpc" {
          expansion { count = 1 }
          source = "../catalog/unit"
          path   = "vpc-${count.index}"
        }
        stack "nested" {
          source = "../catalog/stack"
          path   = "nested"
          values = { prefix = "p" }
          autoinclude {
            unit "inner" {
              source = "${get_terragrunt_dir()}/../catalog/unit"
              path   = "replaced"
              autoinclude {
                dependency "vpc" { config_path = unit.vpc[0].path }
              }
            }
          }
        }
        "#,
    );
    let tree = render_directory(&sandbox, "live");
    assert_eq!(tree.as_object().unwrap().len(), 2);
    let unit = &tree[".terragrunt-stack/nested/.terragrunt-stack/replaced"];
    assert_eq!(unit["dependency"]["vpc"]["config_path"], "../../../vpc-0");
}

#[test]
fn settings_that_an_autoinclude_replaces_are_not_evaluated() {
    let sandbox = Sandbox::new(
        r#"
        #- other/terragrunt.hcl
        #- app/terragrunt.values.hcl
        kept = 1
        #- app/terragrunt.hcl
        dependency "other" { config_path = values.absent }
        inputs = merge({ id = values.absent }, { kept = values.kept })
        #- app/terragrunt.autoinclude.hcl
        dependency "other" {
          config_path  = "../other"
          mock_outputs = { id = "i" }
        }
        inputs = { id = dependency.other.outputs.id }
        "#,
    );
    assert_eq!(render_directory(&sandbox, "app")["inputs"], json!({"id": "i", "kept": 1}));
}

#[test]
fn generating_again_removes_only_files_that_were_generated() {
    let sandbox = Sandbox::new(CATALOG);
    sandbox.write_files("#- live/terragrunt.stack.hcl\nunit \"a\" {\n  source = \"../catalog/unit\"\n  path = \"a\"\n  values = { name = 1 }\n}");
    render_directory(&sandbox, "live");
    sandbox.write_files("#- live/.terragrunt-stack/a/terraform.tfstate");
    std::fs::remove_file(sandbox.resolve_path("catalog/unit/extra.tf")).unwrap();
    sandbox.replace_text("live/terragrunt.stack.hcl", "values = { name = 1 }", "");
    assert_eq!(render_directory(&sandbox, "live")[".terragrunt-stack/a"]["inputs"]["name"], "default");
    let exists = |name| sandbox.resolve_path(&format!("live/.terragrunt-stack/a/{name}")).exists();
    assert_eq!(["extra.tf", "terraform.tfstate"].map(exists), [false, true]);
}

#[test]
fn invalid_stacks_are_errors() {
    let unit = |name: &str, source: &str, path: &str| {
        format!("unit \"{name}\" {{\n  source = \"{source}\"\n  path = \"{path}\"\n}}\n")
    };
    for (text, summary, line) in [
        (unit("a", "../catalog/unit", "../a"), "inside the stack's directory", 3),
        (unit("a", "../absent", "a"), "Source not found", 2),
        (unit("a", "../catalog/stack", "a"), "has no terragrunt.hcl", 2),
        (unit("a", "../catalog/unit", "a") + &unit("b", "../catalog/unit", "./a"), "Duplicate path", 7),
        (String::new(), "Empty stack", 1),
        ("stack \"a\" {\n  source = \".\"\n  path = \"a\"\n}".into(), "contain itself", 1),
    ] {
        let sandbox = Sandbox::new(CATALOG);
        sandbox.write_files(&format!("#- live/terragrunt.stack.hcl\n{text}"));
        let location = if text.is_empty() {
            "terragrunt.stack.hcl".into()
        } else {
            format!("terragrunt.stack.hcl:{line}")
        };
        assert_contains_unwrapped(&sandbox.expect_failure("-C live render"), &[summary, &location]);
    }
}

#[test]
fn a_catalog_source_is_relative_to_the_catalog_and_rendered_as_written() {
    let sandbox = Sandbox::new(
        r#"
        #- catalog/modules/app/main.tf
        output "name" { value = "from-catalog" }
        #- catalog/units/app/terragrunt.hcl
        locals { uses_cas = true }
        terraform {
          source                 = "../..//modules/app"
          update_source_with_cas = local.uses_cas
        }
        #- live/terragrunt.stack.hcl
        unit "app" {
          source = "../catalog//units/app"
          path   = "app"
        }
        "#,
    );
    assert_contains_unwrapped(&sandbox.expect_success("-C live plan"), &["from-catalog"]);
    assert_contains_unwrapped(
        &sandbox.expect_success("-C live/.terragrunt-stack/app plan"),
        &["from-catalog"],
    );
    let unit = render_directory(&sandbox, "live/.terragrunt-stack/app");
    assert_eq!(unit["terraform"]["source"], "../..//modules/app");
}
