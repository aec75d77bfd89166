//! `cairn why`, for each kind of cause.

use testsupport::Sandbox;

use crate::{create_applied_module, create_applied_quickstart, introduce_drift};

const CHAIN: &str = r#"
    variable "size" { default = { used = 1, unused = 1 } }
    locals {
      base  = "shop"
      alias = local.base
    }
    resource "test_resource" "source" {
      name  = "source"
      value = local.alias
    }
    resource "terraform_data" "reader" { triggers_replace = test_resource.source.output }
    resource "terraform_data" "many" { count = var.size.used }"#;

/// Runs `why` with `arguments`, and returns the text after "Started by:".
fn get_root_causes(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.expect_success(&format!("why {arguments}")).split_once("Started by:\n").unwrap().1.trim().into()
}

#[test]
fn variables_are_found_through_components_and_stacks() {
    snapshot!(
        create_applied_quickstart()
            .expect_success("why stack.service --var cidr=10.1.0.0/16 --var release=1.1")
    );
}

#[test]
fn an_edit_is_traced_through_locals_and_other_objects() {
    let sandbox = create_applied_module(CHAIN);
    sandbox.replace_text("main.tf", "\"shop\"", "\"store\"");
    snapshot!(sandbox.expect_success("why terraform_data.reader"));
}

#[test]
fn a_reference_with_the_resource_prefix_is_traced_like_one_without() {
    let explain_edit = |reference: &str| {
        let sandbox = create_applied_module(&CHAIN.replace("test_resource.source.output", reference));
        sandbox.replace_text("main.tf", "\"shop\"", "\"store\"");
        sandbox.expect_success("why terraform_data.reader")
    };
    let text = explain_edit("resource.test_resource.source.output");
    assert!(text.contains("<- test_resource.source will be updated in-place"), "{text}");
    assert_eq!(text, explain_edit("test_resource.source.output"));
}

#[test]
fn an_edit_in_an_embedded_stack_is_found() {
    let sandbox = create_applied_quickstart();
    sandbox.replace_text("service/main.tfcomponent.hcl", "shop:", "store:");
    let candidates = "an edit at main.tfcomponent.hcl:45 or service/main.tfcomponent.hcl:22";
    assert_eq!(get_root_causes(&sandbox, "stack.service"), candidates);
}

#[test]
fn drift_is_traced_through_dependents() {
    let sandbox = create_applied_module(CHAIN);
    introduce_drift(&sandbox, Some(("value", "tampered")));
    snapshot!(sandbox.expect_success("why terraform_data.reader"));
    introduce_drift(&sandbox, None);
    assert_eq!(
        get_root_causes(&sandbox, "terraform_data.reader"),
        "test_resource.source changed outside Cairn"
    );
}

#[test]
fn drift_of_a_computed_attribute_is_found() {
    let sandbox = create_applied_module(CHAIN);
    introduce_drift(&sandbox, Some(("output", "tampered")));
    assert_eq!(
        get_root_causes(&sandbox, "terraform_data.reader"),
        "test_resource.source changed outside Cairn"
    );
}

#[test]
fn created_and_destroyed_instances_are_traced_to_count() {
    let sandbox = create_applied_module(CHAIN);
    let why = |used| {
        sandbox.expect_success(&format!("why terraform_data.many --var 'size={{used={used},unused=1}}'"))
    };
    sandbox.replace_text("main.tf", "default = { used = 1, unused = 1 }", "type = map(number)");
    snapshot!(why(4) + &why(0));
}

#[test]
fn unreferenced_part_of_variable_is_not_reported_as_cause() {
    let sandbox = create_applied_module(CHAIN);
    sandbox.replace_text("main.tf", "unused = 1", "unused = 2");
    sandbox.replace_text("main.tf", "count = var.size.used", "count = var.size.used + 1");
    assert_eq!(get_root_causes(&sandbox, "terraform_data.many"), "an edit at main.tf:11");
}

#[test]
fn attributes_are_traced_separately_through_merge_and_for() {
    let sandbox = create_applied_module(
        r#"
        variable "a" { default = 1 }
        variable "b" { default = 1 }
        variable "c" { default = 1 }
        locals {
          services = { web = merge({ port = var.a }, { size = var.b }), mail = { port = var.c } }
          ports    = { for name, service in local.services : name => service.port }
        }
        resource "terraform_data" "a" { input = local.ports.web }"#,
    );
    assert_eq!(
        get_root_causes(&sandbox, "terraform_data.a --var a=2 --var b=2 --var c=2"),
        "a new value for var.a"
    );
}

#[test]
fn a_new_component_instance_follows_its_for_each() {
    assert_eq!(
        get_root_causes(&create_applied_quickstart(), r#"stack.service --var 'regions=["eu","us","ap"]'"#),
        "a new value for var.regions"
    );
}

#[test]
fn modules_for_each_and_nested_blocks_are_passed_through() {
    let sandbox = create_applied_module(
        r#"
        #- main.tf
        variable "a" { default = "1" }
        variable "b" { default = "1" }
        module "child" {
          source   = "./child"
          for_each = { a = var.a, b = var.b }
          text     = each.value
        }
        resource "test_resource" "a" {
          dynamic "list" {
            for_each = [module.child["a"].text]
            content { value = list.value }
          }
        }
        #- child/main.tf
        variable "text" {}
        output "text" { value = upper(var.text) }"#,
    );
    snapshot!(sandbox.expect_success("why test_resource.a --var a=2 --var b=2"));
}

#[test]
fn changed_data_source_result_is_reported_as_cause() {
    let sandbox = create_applied_module(
        "data \"test_data\" \"a\" {}\nresource \"terraform_data\" \"a\" { input = data.test_data.a.role }",
    );
    sandbox.write_files("#- provider.tf\nprovider \"test\" { role = \"other\" }");
    assert_eq!(get_root_causes(&sandbox, "terraform_data.a"), "data.test_data.a reads something new");
}

#[test]
fn files_and_impure_functions_are_named() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        resource "terraform_data" "file" { input = file("a.txt") }
        resource "terraform_data" "clock" { input = timestamp() }
        #- a.txt
        old"#,
    );
    sandbox.run_apply();
    sandbox.replace_text("a.txt", "old", "new");
    assert!(sandbox.expect_success("why terraform_data.file").contains("what file() reads"));
    assert_eq!(
        get_root_causes(&sandbox, "terraform_data.clock"),
        "timestamp() gives a new result in every run"
    );
}

#[test]
fn triggers_are_followed() {
    let sandbox = create_applied_module(
        r#"
        variable "a" { default = 1 }
        resource "terraform_data" "a" { input = var.a }
        resource "terraform_data" "b" {
          lifecycle { replace_triggered_by = [terraform_data.a] }
        }"#,
    );
    assert_eq!(get_root_causes(&sandbox, "terraform_data.b --var a=2"), "a new value for var.a");
}

#[test]
fn added_and_removed_blocks_are_edits() {
    let sandbox = Sandbox::new("resource \"terraform_data\" \"old\" {}");
    assert_eq!(get_root_causes(&sandbox, "component.main"), "nothing has been applied yet");
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("why terraform_data.old"), "Nothing at terraform_data.old changes.\n");
    sandbox.replace_text("main.tf", "old", "new");
    snapshot!(sandbox.expect_success("why component.main"));
}

#[test]
fn a_saved_plan_is_explained_until_it_is_stale() {
    let sandbox = create_applied_quickstart();
    sandbox.expect_success("plan --replace component.network.terraform_data.network --out saved");
    assert_eq!(get_root_causes(&sandbox, "stack.service --plan saved"), "the option --replace");
    sandbox.expect_success("apply saved");
    sandbox.expect_failure("why stack.service --plan saved");
}

#[test]
fn secrets_are_followed_and_not_shown() {
    let sandbox = create_applied_quickstart();
    sandbox.replace_text("main.tfcomponent.hcl", "default = \"1.0\"", "sensitive = true");
    let text = sandbox.expect_success("why stack.service --var release=canary");
    assert!(
        text.contains("var.release: (sensitive)") && !text.contains("canary") && !text.contains("1.0"),
        "{text}"
    );
}

#[test]
fn a_very_long_chain_is_truncated() {
    let links = (1..600).map(|n| format!("l{n} = local.l{}\n", n - 1)).collect::<String>();
    let sandbox = Sandbox::new(&format!(
        "locals {{\nl0 = 0\n{links}}}\nresource \"terraform_data\" \"a\" {{ input = local.l599 }}"
    ));
    sandbox.run_apply();
    sandbox.replace_text("main.tf", "l0 = 0", "l0 = 1");
    assert!(get_root_causes(&sandbox, "terraform_data.a").contains("further back"));
}

#[test]
fn the_source_of_a_root_variable_is_named() {
    let sandbox = Sandbox::new(
        "variable \"size\" { default = 1 }\nresource \"terraform_data\" \"a\" { input = var.size }",
    );
    sandbox.expect_success("apply --auto-approve --var size=0");
    let assert_source = |sandbox: &Sandbox, arguments: &str, expected: &str| {
        let text = sandbox.expect_success(&format!("why terraform_data.a {arguments}"));
        assert!(text.contains(&format!("(main.tf:1, {expected})")), "{text}");
    };
    assert_source(&sandbox, "", "now its default");
    let sandbox = sandbox.with_env("TF_VAR_size", "2");
    assert_source(&sandbox, "", "set by TF_VAR_size");
    sandbox.write_files("#- terraform.tfvars\nsize = 3");
    assert_source(&sandbox, "--var size=4", "set by --var");
    sandbox.expect_success("plan --out saved");
    assert_source(&sandbox, "--plan saved", "set in terraform.tfvars:1");
}

#[test]
fn a_call_that_stops_setting_a_variable_is_a_cause() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        module "child" {
          source = "./child"
          size   = "large"
        }
        #- child/main.tf
        variable "size" { default = "small" }
        resource "terraform_data" "a" { input = var.size }"#,
    );
    sandbox.run_apply();
    sandbox.replace_text("main.tf", "size   = \"large\"", "");
    assert_eq!(get_root_causes(&sandbox, "module.child"), "an edit at main.tf:1 or child/main.tf:1");
}
