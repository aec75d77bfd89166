//! Mock providers and overrides.

use testsupport::Sandbox;

use super::{check_statuses, create_provider_sandbox, expand_asserts};

const MODULE: &str = r#"
provider "test" { dir = "world" }
resource "test_resource" "a" {
  count = 2
  name  = "a"
  list { value = "x" }
}
data "test_data" "d" {}
module "child" {
  source = "./child"
  count  = 1
}
output "id" { value = test_resource.a[0].id }
#- child/main.tf
resource "test_resource" "inner" {}
output "id" { value = test_resource.inner.id }
output "other" { value = "x" }
"#;

fn create_module(test_files: &str) -> Sandbox {
    create_provider_sandbox(&format!("{MODULE}{test_files}"))
}

#[test]
fn a_mock_fills_computed_attributes_without_configuring_the_provider() {
    let sandbox = create_module(
        r#"#- a.tftest.hcl
mock_provider "test" {
  source = "./mocks"
  mock_resource "test_resource" {
    defaults = { output = upper("inline"), name = "ignored", list = { generated = "nested" } }
  }
}
run "plan" {
  command = plan
  assert data.test_data.d.role == "shared"
}
run "apply" {
  assert test_resource.a[0].output == "INLINE" && test_resource.a[0].name == "a"
  assert test_resource.a[1].list[0].generated == "nested"
  assert can(regex("^[a-z0-9]{8}$", output.id)) && output.id != test_resource.a[1].id
}
run "unchanged" {
  override_resource {
    target = test_resource.a
    values = { id = "late" }
  }
  assert output.id == run.apply.id
}
run "unknown" {
  command   = plan
  state_key = "empty"
  assert test_resource.a[0].output == "INLINE"
}
#- mocks/shared.tfmock.hcl
mock_data "test_data" { defaults = { role = "shared" } }
mock_resource "test_resource" { defaults = { output = "shared" } }
"#,
    );
    check_statuses(&sandbox, "", "plan=pass apply=pass unchanged=pass unknown=error file=error");
    assert!(!sandbox.resolve_path("world").exists());
}

#[test]
fn overrides_have_terraforms_precedence() {
    let sandbox = create_module(
        r#"#- a.tftest.hcl
mock_provider "test" {
  override_during = plan
  mock_resource "test_resource" { defaults = { id = "default", output = "default" } }
  override_resource {
    target = test_resource.a[1]
    values = { id = "instance" }
  }
}
override_resource {
  target = test_resource.a
  values = { id = "file" }
}
override_resource {
  target = module.child.test_resource.inner
  values = { id = "unkeyed" }
}
run "file" {
  assert test_resource.a[*].id == ["file", "instance"] && test_resource.a[0].output != "default"
  assert module.child[0].id == "default"
}
run "run" {
  command   = plan
  state_key = "empty"
  override_resource {
    target          = test_resource.a
    values          = { id = "run" }
    override_during = plan
  }
  override_module {
    target  = module.child
    outputs = { id = "module" }
  }
  assert test_resource.a[*].id == ["run", "instance"] && plan.changes.add == 2
  assert module.child[0].id == "module" && module.child[0].other == null
}"#,
    );
    check_statuses(&sandbox, "", "file=pass run=pass file=pass");
}

#[test]
fn a_mock_still_validates_with_the_provider() {
    let sandbox = create_provider_sandbox(
        r#"
        variable "step" {}
        resource "test_resource" "a" { fail_on = var.step }
        #- a.tftest.hcl
        mock_provider "test" {}
        run "create" {
          variables { step = "create" }
        }
        run "validate" {
          variables { step = "validate" }
        }"#,
    );
    check_statuses(&sandbox, "", "create=pass validate=error file=error");
}

#[test]
#[ignore = "needs the providers of tools/peers"]
fn a_cached_validation_keeps_its_deprecation_warning() {
    let sandbox = Sandbox::with_real_providers(
        r#"
        resource "random_string" "a" {
          length = 1
          number = true
        }
        #- a.tftest.hcl
        mock_provider "random" {}
        run "a" {}"#,
    );
    let warnings = sandbox.run_cairn("test").assert_success().stderr;
    assert!(warnings.contains("Deprecated"), "{warnings}");
    assert_eq!(sandbox.run_cairn("test").assert_success().stderr, warnings);
}

#[test]
fn a_run_passes_providers_to_configuration_aliases() {
    let sandbox = create_provider_sandbox(
        r#"
        terraform {
          required_providers {
            test = { source = "hashicorp/test", configuration_aliases = [test.second] }
          }
        }
        data "test_data" "first" {}
        data "test_data" "second" { provider = test.second }
        #- a.tftest.hcl
        variables { role = "real" }
        provider "test" { role = var.role }
        mock_provider "test" {
          alias = "fake"
          mock_data "test_data" { defaults = { role = "fake" } }
        }
        run "a" {
          providers = { test = test, test.second = test.fake }
          assert [data.test_data.first.role, data.test_data.second.role] == ["real", "fake"]
          assert provider::test::echo(var.role) == "real"
        }"#,
    );
    check_statuses(&sandbox, "", "a=pass file=pass");
}

#[test]
fn a_seed_reproduces_the_generated_values() {
    let sandbox =
        create_module("#- a.tftest.hcl\nmock_provider \"test\" {}\nrun \"a\" {\nassert output.id == \"\"\n}");
    let first = sandbox.run_cairn("test");
    let seed = first.stdout.lines().find_map(|line| line.split_once("--seed=")).unwrap().1;
    assert_eq!(sandbox.expect_failure(&format!("test --seed {seed}")), first.stderr);
    assert_ne!(sandbox.expect_failure("test"), first.stderr);
}

#[test]
fn an_opentofu_file_has_known_mock_values_and_yields_to_its_twin() {
    let sandbox = create_module(
        "#- a.tofutest.hcl\nmock_provider \"test\" {}\nrun \"tofu\" {\ncommand = plan\nassert output.id != \"\"\n}",
    );
    check_statuses(&sandbox, "", "tofu=pass file=pass");
    sandbox.write_files("#- a.tftest.hcl\nmock_provider \"test\" {}\nrun \"terraform\" {}");
    check_statuses(&sandbox, "", "terraform=pass file=pass");
}

#[test]
fn opentofus_dialect_selects_its_file_and_does_not_convert_variables() {
    let sandbox = super::create_sandbox(
        r#"
        variable "settings" { type = object({ zones = list(string), size = optional(number, 1) }) }
        #- cairn.hcl
        dialect = "opentofu"
        #- a.tftest.hcl
        run "terraform" {}
        #- a.tofutest.hcl
        run "tofu" {
          variables { settings = { zones = ["a"] } }
          assert var.settings.zones == ["a"] && var.settings.size == 1
        }"#,
    );
    check_statuses(&sandbox, "", "tofu=pass file=pass");
}

#[test]
#[ignore = "needs the providers of tools/peers"]
fn generated_arns_and_policies_pass_validation() {
    let sandbox = Sandbox::with_real_providers(&expand_asserts(
        r#"
        variable "boundary" { default = null }
        data "aws_iam_policy_document" "trust" {}
        resource "aws_iam_policy" "a" { policy = data.aws_iam_policy_document.trust.json }
        resource "aws_iam_role" "a" {
          assume_role_policy   = data.aws_iam_policy_document.trust.json
          permissions_boundary = coalesce(var.boundary, aws_iam_policy.a.arn)
        }
        #- a.tftest.hcl
        mock_provider "aws" {}
        run "random" {
          assert length(aws_iam_policy.a.arn) == 8
        }
        run "invalid" {
          variables { boundary = "not an ARN" }
        }
        #- b.tftest.hcl
        mock_provider "aws" { generate = realistic }
        run "realistic" {
          assert startswith(aws_iam_policy.a.arn, "arn:aws:iam::") && can(jsondecode(aws_iam_policy.a.policy))
        }"#,
    ));
    check_statuses(&sandbox, "", "random=pass invalid=error file=error realistic=pass file=pass");
}

#[test]
fn a_mock_applies_only_if_the_root_module_or_the_run_names_its_provider() {
    let sandbox = create_provider_sandbox(
        r#"
module "child" { source = "./child" }
#- child/main.tf
resource "test_resource" "inner" {}
output "is_mocked" { value = can(regex("^[a-z0-9]{8}$", test_resource.inner.id)) }
#- a.tftest.hcl
mock_provider "test" {}
run "inherited" {
  assert module.child.is_mocked
}
run "passed" {
  state_key = "passed"
  providers = { test = test }
  assert module.child.is_mocked
}
"#,
    );
    let events = check_statuses(&sandbox, "", "inherited=fail passed=pass file=fail");
    assert_eq!(events.matches("does not name the provider test").count(), 1, "{events}");
    sandbox.write_files("#- versions.tf\nterraform {\n  required_providers {\n    test = { source = \"hashicorp/test\" }\n  }\n}");
    check_statuses(&sandbox, "", "inherited=pass passed=pass file=pass");
}
