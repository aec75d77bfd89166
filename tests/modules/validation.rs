//! Constructs that published modules use and Terraform accepts, and similar invalid ones.

use testsupport::{Sandbox, assert_contains};

#[test]
fn a_conditional_may_choose_between_instances_of_different_types() {
    let sandbox = Sandbox::new(
        r#"
        variable "create" { default = true }
        resource "terraform_data" "new" { for_each = var.create ? { main = 1 } : {} }
        data "terraform_remote_state" "existing" {
          count   = var.create ? 0 : 1
          backend = "local"
        }
        locals { chosen = var.create ? terraform_data.new["main"] : data.terraform_remote_state.existing[0] }
        output "id" { value = terraform_data.new["main"].id }"#,
    );
    sandbox.expect_success("validate");
    sandbox.run_apply();
    sandbox.replace_text("main.tf", "].id", "].absent");
    assert_contains(&sandbox.expect_failure("validate"), &["Unsupported attribute", "absent"]);
}

#[test]
fn an_invalid_reference_in_dynamic_content_fails_once_a_block_is_generated() {
    for reference in ["each.value", "count.index", "var.absent", "local.absent", "absent.value", "absent"] {
        let sandbox = crate::create_module(&format!(
            r#"
            variable "rules" {{ default = [] }}
            resource "test_resource" "a" {{
              name = "a"
              dynamic "list" {{
                for_each = var.rules
                content {{ value = try({reference}, "a") }}
              }}
            }}"#
        ));
        assert_contains(&sandbox.run_cairn("validate").assert_success().stderr, &["warning", "main.tf:6"]);
        sandbox.expect_success("plan");
        sandbox.replace_text("main.tf", "default = []", "default = [1]");
        assert_contains(&sandbox.expect_failure("plan"), &["error", "main.tf:6"]);
    }
}

#[test]
fn ignore_nested_deprecations_suppresses_warnings_of_called_module_only() {
    let sandbox = Sandbox::new(
        r#"
        module "outer" {
          source                     = "./outer"
          ignore_nested_deprecations = true
        }
        output "name" { value = module.outer.name }
        #- outer/main.tf
        module "inner" { source = "../inner" }
        output "name" {
          value      = module.inner.name
          deprecated = "Outer advice."
        }
        #- inner/main.tf
        output "name" {
          value      = "web"
          deprecated = "Inner advice."
        }"#,
    );
    let warnings = sandbox.run_cairn("validate").assert_success().stderr;
    assert!(warnings.contains("Outer advice.") && !warnings.contains("Inner advice."), "{warnings}");
    sandbox.replace_text("main.tf", "= true", "= false");
    assert_contains(
        &sandbox.run_cairn("validate").assert_success().stderr,
        &["Outer advice.", "Inner advice."],
    );
}

#[test]
fn a_refresh_accepts_any_reference_to_an_instance_that_is_not_created_yet() {
    let sandbox = Sandbox::new(r#"resource "terraform_data" "node" { count = 1 }"#);
    sandbox.run_apply();
    sandbox.write_files(
        r#"
        resource "terraform_data" "node" { count = 2 }
        locals { ids = terraform_data.node[*].id }
        module "reader" {
          count  = 2
          source = "./reader"
          id     = terraform_data.node[count.index].id
        }
        output "second" { value = local.ids[1] }
        #- reader/main.tf
        variable "id" {}"#,
    );
    sandbox.expect_success("apply --refresh-only --auto-approve");
    sandbox
        .write_files("#- other.tf\nvariable \"empty\" { default = [] }\nlocals { unrelated = var.empty[0] }");
    assert_contains(&sandbox.expect_failure("plan --refresh-only"), &["Invalid index", "other.tf:2"]);
}

#[test]
fn templatestring_rejects_a_template_that_is_not_a_string() {
    let sandbox = Sandbox::new(
        r#"
        locals { templates = [5, true, "text"] }
        output "rendered" { value = join(",", [for it in local.templates : try(templatestring(it, {}), "error")]) }"#,
    );
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("output --raw rendered").trim_end(), "error,error,text");
}
