//! The statuses, variables and states of module tests. The expected statuses are Terraform's.

use super::{check_statuses, create_sandbox, expand_asserts};

const MODULE: &str = r#"
variable "name" {
  type    = string
  default = "default"
  validation {
    condition     = var.name != "invalid"
    error_message = "invalid name"
  }
}
resource "terraform_data" "a" {
  input = var.name
  lifecycle {
    prevent_destroy = true
    postcondition {
      condition     = self.output != "late"
      error_message = "late failure"
    }
  }
}
check "name" {
  assert var.name != "unchecked"
}
output "name" { value = terraform_data.a.output }
output "nothing" { value = null }
"#;

#[track_caller]
fn check_file(text: &str, expected: &str) -> String {
    check_statuses(&create_sandbox(&format!("{MODULE}#- a.tftest.hcl\n{text}")), "", expected)
}

#[test]
fn a_false_assertion_continues_and_an_error_skips() {
    let text = r#"
        run "false" {
          assert output.name == "other"
        }
        run "unknown" {
          command = plan
          variables { name = "new" }
          assert output.name == "new"
        }
        run "later" { command = plan }"#;
    check_file(text, "false=fail unknown=error later=skip file=error");
}

#[test]
fn an_expected_failure_must_occur_in_the_phase_of_the_command() {
    let cases = [
        ("plan", "invalid", "var.name", "pass"),
        ("apply", "invalid", "var.name", "error"),
        ("apply", "late", "terraform_data.a", "pass"),
        ("plan", "valid", "var.name", "error"),
        ("apply", "valid", "var.name", "fail"),
        ("plan", "unchecked", "check.name", "pass"),
        ("apply", "unchecked", "check.name", "pass"),
        ("plan", "unchecked", "", "error"),
        ("apply", "unchecked", "", "error"),
    ];
    let sandbox = create_sandbox(MODULE);
    for (index, (command, name, expected, _)) in cases.iter().enumerate() {
        sandbox.write_files(&expand_asserts(&format!(
            "#- {index}.tftest.hcl\nrun \"r\" {{\ncommand = {command}\nvariables {{ name = {name:?} }}\n\
             expect_failures = [{expected}]\nassert var.name == {name:?}\n}}"
        )));
    }
    check_statuses(&sandbox, "", &cases.map(|(.., status)| format!("r={status} file={status}")).join(" "));
}

#[test]
fn a_check_fails_again_in_an_apply_without_changes() {
    let run = "variables { name = \"unchecked\" }\nexpect_failures = [check.name]\n";
    check_file(&format!("run \"a\" {{\n{run}}}\nrun \"b\" {{\n{run}}}"), "a=pass b=pass file=pass");
}

#[test]
fn runs_share_a_state_by_key_and_read_earlier_outputs() {
    let text = r#"
        variables { name = uuid() }
        locals { suffix = "${run.first.name}-x" }
        run "first" {}
        run "same" {
          command = plan
          assert output.name == run.first.name && run.first.nothing == null && plan.changes.total == 0
        }
        run "other" {
          command   = plan
          state_key = "other"
          variables { name = local.suffix }
          assert plan.actions["terraform_data.a"] == "create" && var.name == local.suffix
        }
        run "replace" {
          command = plan
          plan_options { replace = [terraform_data.a] }
        }"#;
    assert!(
        check_file(text, "first=pass same=pass other=pass replace=error file=error")
            .contains("prevent_destroy")
    );
}

#[test]
fn an_error_does_not_skip_an_independent_parallel_run() {
    let text = r#"
        test { parallel = true }
        run "a" {
          variables { name = "invalid" }
        }
        run "independent" { state_key = "b" }
        run "same_state" {}"#;
    check_file(text, "a=error independent=pass same_state=skip file=error");
}

#[test]
fn an_invalid_file_has_an_error_without_a_failed_run() {
    check_file("variables { name = var.missing }\nrun \"a\" {}", "a=skip file=error");
    check_file("run \"a\" {\nvariables { name = run.b.name }\n}\nrun \"b\" {}", "file=error");
}

#[test]
fn an_unknown_count_is_an_error() {
    let sandbox = create_sandbox(
        r#"
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" { count = length(terraform_data.a.id) }
        #- a.tftest.hcl
        run "a" {}"#,
    );
    assert!(check_statuses(&sandbox, "", "a=error file=error").contains("Invalid count argument"));
}

#[test]
fn an_ephemeral_root_output_is_passed_to_a_later_run() {
    let sandbox = create_sandbox(
        r#"
        variable "token" { ephemeral = true }
        output "token" {
          value     = "${var.token}!"
          ephemeral = true
        }
        #- a.tftest.hcl
        run "a" {
          variables { token = "a" }
        }
        run "b" {
          variables { token = run.a.token }
          assert output.token == "a!!"
        }"#,
    );
    check_statuses(&sandbox, "", "a=pass b=pass file=pass");
}

#[test]
fn variables_have_terraforms_precedence() {
    let declarations =
        ["a", "b", "c", "d", "e", "f"].map(|name| format!("variable {name:?} {{}}\n")).concat();
    let sandbox = create_sandbox(&format!(
        r#"{declarations}
#- terraform.tfvars
b = "tfvars"
c = "tfvars"
#- tests/terraform.tfvars
d = "tests"
e = "tests"
#- tests/a.tftest.hcl
variables {{
  e = "file"
  f = "file"
}}
run "a" {{
  variables {{ f = "run-${{var.f}}" }}
  assert [var.a, var.b, var.c, var.d, var.e, var.f] == ["env", "tfvars", "flag", "tests", "file", "run-file"]
}}"#
    ));
    let sandbox = sandbox.with_env("TF_VAR_a", "env").with_env("TF_VAR_b", "env");
    check_statuses(&sandbox, "--var c=flag --var d=flag --var undeclared=1", "a=pass file=pass");
}

#[test]
fn a_helper_module_has_its_own_state_and_existing_state_is_ignored() {
    let sandbox = create_sandbox(&format!(
        r#"{MODULE}
#- tests/setup/main.tf
resource "terraform_data" "helper" {{ input = path.module }}
output "path" {{ value = terraform_data.helper.output }}
#- tests/a.tftest.hcl
run "setup" {{
  module {{ source = "./tests/setup" }}
}}
run "main" {{
  variables {{ name = run.setup.path }}
  assert output.name == "tests/setup" && plan.changes.add == 1 && plan.changes.remove == 0
}}"#
    ));
    sandbox.run_apply();
    let state = sandbox.expect_success("show --json");
    check_statuses(&sandbox, "", "setup=pass main=pass file=pass");
    assert_eq!(sandbox.expect_success("show --json"), state);
}

#[test]
fn an_apply_keeps_the_known_output_of_a_called_module() {
    let sandbox = create_sandbox(
        r#"
resource "terraform_data" "source" { input = "x" }
module "child" {
  source = "./child"
  input  = terraform_data.source.output == "y" ? "set" : null
}
resource "terraform_data" "counted" { count = module.child.is_set ? 1 : 0 }
#- child/main.tf
variable "input" {
  nullable = false
  default  = { unset = [] }
}
output "is_set" { value = var.input != { unset = [] } }
output "input" { value = var.input }
#- a.tftest.hcl
run "apply" {
  assert module.child.is_set && length(terraform_data.counted) == 1
  assert module.child.input == { unset = [] }
}
run "no_changes" {
  module { source = "./impure" }
  assert module.child.is_set
}
#- impure/main.tf
module "child" {
  source = "../child"
  input  = uuid() == "" ? "set" : null
}
"#,
    );
    check_statuses(&sandbox, "", "apply=pass no_changes=pass file=pass");
}
