//! Validation of references between a stack's blocks, and of inputs that a stack must not ignore.

use testsupport::{Sandbox, assert_contains};

const SOURCES: &str = r#"
    #- network/main.tf
    output "id" { value = "network-1" }
    output "endpoint" { value = { host = "example.test", port = 443 } }
    #- cache/main.tf
    output "id" { value = "cache-1" }
    output "nodes" { value = ["a", "b"] }
    #- app/main.tf
    variable "names" {
      type    = list(string)
      default = []
    }
    #- inner/main.tfcomponent.hcl
    variable "size" {
      type    = number
      default = 1
    }
    output "size" {
      type  = number
      value = var.size
    }
    #- base.tfcomponent.hcl
    variable "regions" {
      type    = set(string)
      default = ["eu"]
    }
    variable "enabled" {
      type    = bool
      default = true
    }
    provider "terraform" "regional" { for_each = toset(["eu", "us"]) }
    component "single" { source = "./network" }
    component "fixed" {
      for_each = toset(["eu", "us"])
      source   = "./network"
    }
    component "varying" {
      for_each = var.regions
      source   = "./network"
    }
    component "cache" {
      for_each = var.regions
      source   = "./cache"
    }
    stack "fixed" {
      for_each = toset(["eu"])
      source   = "./inner"
    }
    stack "varying" {
      for_each = var.regions
      source   = "./inner"
    }"#;

fn create_stack(main_file: &str) -> Sandbox {
    let sandbox = Sandbox::new(SOURCES);
    write_file(&sandbox, "main.tfcomponent.hcl", main_file);
    sandbox
}

fn write_file(sandbox: &Sandbox, path: &str, text: &str) {
    sandbox.write_files(&format!("#- {path}\n{text}"));
}

#[test]
fn validate_rejects_an_undeclared_output_or_key_in_any_expression() {
    for expression in [
        "component.single.absent",
        "component.single.endpoint.absent",
        "component.fixed.absent",
        r#"component.fixed["absent"].id"#,
        r#"component.fixed["eu"].absent"#,
        r#"component.varying["eu"].absent"#,
        "values(component.fixed)[*].absent",
        "values(component.varying)[*].absent",
        "[for network in component.fixed : network.absent]",
        "{ for region, network in component.varying : region => network.absent }",
        "{ for region, network in component.varying : network.absent => region }",
        "[for network in component.varying : 1 if network.absent]",
        r#"local.selected["eu"].absent"#,
        "var.enabled ? component.single.absent : null",
        r#"stack.fixed["absent"].size"#,
        "[for inner in stack.varying : inner.absent]",
    ] {
        let selected = "{ for region, network in component.varying : region => network if var.enabled }";
        let sandbox = create_stack(&format!("locals {{\nresult = {expression}\nselected = {selected}\n}}"));
        assert_contains(&sandbox.expect_failure("validate"), &["main.tfcomponent.hcl:2", "absent"]);
    }
}

#[test]
fn validate_accepts_what_a_plan_accepts() {
    let sandbox = create_stack(
        r#"locals {
          guarded  = [try(component.single.absent, null), can(component.fixed["ap"].id)]
          tested   = [for network in component.varying : network.absent if can(network.absent)]
          chosen   = var.enabled ? component.varying["eu"] : component.cache["us"]
          merged   = merge(component.fixed, component.varying)["us"].endpoint.port + 1
          by_key   = { for region, network in component.varying : region => network.id }
          constant = convert(component.single.endpoint.port, string)
        }
        component "app" {
          for_each = component.varying
          source   = "./app"
          inputs   = { names = concat([each.value.id], component.cache[each.key].nodes) }
        }"#,
    );
    sandbox.expect_success("validate");
    sandbox.expect_success("plan");
}

#[test]
fn validate_rejects_invalid_inputs_and_providers() {
    for (arguments, expected) in [
        ("inputs = { names = component.single.id }", "Invalid value for input variable"),
        ("inputs = { names = [], surplus = 1 }", "Undeclared input"),
        ("for_each = component.varying\ninputs = { names = [each.value.absent] }", "Unsupported attribute"),
        (r#"providers = { terraform = provider.terraform.regional["ap"] }"#, "Invalid index"),
        (
            "for_each = { eu = 1, ap = 2 }\nproviders = { terraform = provider.terraform.regional[each.key] }",
            "Invalid index",
        ),
    ] {
        let sandbox = create_stack(&format!("component \"app\" {{\nsource = \"./app\"\n{arguments}\n}}"));
        assert_contains(&sandbox.expect_failure("validate"), &["main.tfcomponent.hcl", expected]);
    }
    for header in ["stack \"other\" {", "removed {\nfrom = stack.other"] {
        for (inputs, expected) in [
            ("{ size = 1, surplus = 1 }", "Undeclared input"),
            ("{ size = component.single.endpoint }", "\"size\""),
        ] {
            let sandbox = create_stack(&format!("{header}\nsource = \"./inner\"\ninputs = {inputs}\n}}"));
            assert_contains(&sandbox.expect_failure("validate"), &["main.tfcomponent.hcl", expected]);
        }
    }
}

#[test]
fn validate_checks_keys_with_the_inputs_of_each_deployment() {
    let sandbox = create_stack(r#"locals { primary = component.varying["eu"].id }"#);
    write_file(&sandbox, "main.tfdeploy.hcl", "deployment \"europe\" {\ninputs = { regions = [\"eu\"] }\n}");
    sandbox.expect_success("validate");
    write_file(&sandbox, "other.tfdeploy.hcl", "deployment \"asia\" {\ninputs = { regions = [\"ap\"] }\n}");
    assert_contains(
        &sandbox.expect_failure("validate"),
        &["Invalid index", "main.tfcomponent.hcl:1", "asia"],
    );
    sandbox.expect_success("plan --deployment europe");
}

#[test]
fn validate_skips_a_component_that_a_deployment_disables() {
    let sandbox = create_stack(
        r#"variable "settings" {
          type = object({ app = optional(object({ names = list(string) })) })
        }
        component "app" {
          for_each = var.settings.app == null ? {} : { main = true }
          source   = "./app"
          inputs   = { names = var.settings.app.names }
        }"#,
    );
    write_file(&sandbox, "main.tfdeploy.hcl", "deployment \"small\" {\ninputs = { settings = {} }\n}");
    sandbox.expect_success("validate");
}

#[test]
fn validate_warns_of_a_missing_deployment_input() {
    let sandbox = create_stack(r#"variable "replica_count" { type = number }"#);
    write_file(&sandbox, "main.tfdeploy.hcl", r#"deployment "production" {}"#);
    assert_contains(
        &sandbox.run_cairn("validate").assert_success().stderr,
        &["main.tfdeploy.hcl:1", "var.replica_count"],
    );
    assert_eq!(
        sandbox.with_env("TF_VAR_replica_count", "2").run_cairn("validate").assert_success().stderr,
        ""
    );
}

#[test]
fn an_undeclared_input_is_an_error_despite_a_default() {
    let sandbox = create_stack("");
    write_file(
        &sandbox,
        "main.tfdeploy.hcl",
        "deployment \"production\" {\ninputs = { zones = [\"us\"] }\n}",
    );
    for command in ["validate", "plan", "apply --auto-approve"] {
        assert_contains(&sandbox.expect_failure(command), &["Undeclared input", "\"zones\""]);
    }
    for (kind, source, value) in [("component", "./app", r#"["a"]"#), ("stack", "./inner", "2")] {
        let sandbox = create_stack(&format!(
            "{kind} \"other\" {{\nsource = \"{source}\"\ninputs = {{ renamed = {value} }}\n}}"
        ));
        assert_contains(&sandbox.expect_failure("plan"), &["Undeclared input", "\"renamed\""]);
    }
}

#[test]
fn an_ignored_auto_tfvars_file_is_an_error_despite_a_default() {
    for file_name in ["terraform.tfvars", "site.auto.tfvars"] {
        let sandbox = create_stack("");
        write_file(&sandbox, file_name, "enabled = false");
        assert_contains(&sandbox.run_cairn("validate").assert_success().stderr, &[file_name]);
        assert_contains(&sandbox.expect_failure("plan"), &[file_name, "var.enabled"]);
        assert_contains(&sandbox.run_cairn("plan --var enabled=true").assert_success().stderr, &[file_name]);
        let explicit = sandbox.run_cairn(&format!("plan --var-file ./{file_name}")).assert_success();
        assert!(!explicit.stderr.contains(file_name), "{}", explicit.stderr);
    }
}

#[test]
fn a_variable_file_of_a_component_gets_a_warning() {
    let sandbox = create_stack("");
    write_file(&sandbox, "network/terraform.tfvars", "size = 2");
    assert_contains(&sandbox.run_cairn("plan").assert_success().stderr, &["network/terraform.tfvars"]);
}
