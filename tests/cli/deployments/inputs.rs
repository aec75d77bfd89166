//! Locals, inputs and validation.

use testsupport::assert_contains_unwrapped;

use super::{DEPLOYMENT_FILE, create_stack, write_file};

#[test]
fn locals_are_shared_between_files_in_any_order() {
    let sandbox =
        create_stack("deployment \"d\" { inputs = merge(local.common, { value = upper(local.name) }) }");
    write_file(
        &sandbox,
        "b.tfdeploy.hcl",
        "\u{feff}locals {\r\n name = \"é${local.common.items}\"\r\n common = { items = 0 }\r\n}",
    );
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("output --raw value").trim(), "É0");
}

#[test]
fn a_long_chain_of_locals_needs_no_deep_stack() {
    let chain: String = (0..5000).map(|n| format!("l{n} = local.l{} + 1\n", n + 1)).collect();
    let sandbox = create_stack(&format!(
        "locals {{\n{chain}l5000 = 0\n}}\ndeployment \"d\" {{ inputs = {{ value = local.l0 }} }}"
    ));
    assert_contains_unwrapped(&sandbox.expect_success("plan"), &["5000"]);
}

#[test]
fn an_unused_cycle_is_reported_once() {
    let sandbox = create_stack(
        r#"
        locals {
          a = local.b
          b = identity_token.t.jwt
        }
        identity_token "t" { audience = [local.a] }
        deployment "d" {}
        "#,
    );
    let errors = sandbox.expect_failure("validate");
    assert_contains_unwrapped(&errors, &["local.a → local.b → identity_token.t.jwt → local.a"]);
    assert_eq!(errors.matches("error:").count(), 1, "{errors}");
}

const UNBOUND_BLOCKS: &str = r#"
    store "varset" "s" {
      id       = "varset-1"
      category = "env"
    }
    identity_token "t" { audience = ["a"] }
    upstream_input "u" {
      type   = "stack"
      source = "host/org/project/stack"
    }
"#;

#[test]
fn validate_needs_no_binding_and_plan_reports_each_missing_one() {
    let inputs =
        r#"{ secret = "${store.varset.s.key}${identity_token.t.jwt}", value = upstream_input.u.name }"#;
    let sandbox = create_stack(&format!("{UNBOUND_BLOCKS}deployment \"d\" {{ inputs = {inputs} }}"));
    sandbox.expect_success("validate");
    sandbox.run_with_input("console", "1 + 1").assert_success();
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan"),
        &[
            "CAIRN_STORE_s_key",
            "varset \"s\" {",
            "CAIRN_IDENTITY_TOKEN_t",
            "command = [",
            "upstream_input \"u\" { path =",
        ],
    );
}

#[test]
fn input_set_on_command_line_needs_no_binding() {
    let inputs = "{ secret = identity_token.t.jwt, value = upstream_input.u.name }";
    let sandbox = create_stack(&format!("{UNBOUND_BLOCKS}deployment \"d\" {{ inputs = {inputs} }}"));
    write_file(&sandbox, "given.tfvars", "value = 1");
    sandbox.expect_success("apply --auto-approve --var secret=given --var-file given.tfvars");
    assert_eq!(sandbox.read_file("seen"), "given\n");
}

#[test]
fn validate_reports_errors_that_do_not_depend_on_bindings() {
    let sandbox = create_stack("");
    let rule = |condition| {
        format!(
            "deployment_auto_approve \"r\" {{\n check {{\n condition = {condition}\n reason = \"\"\n }}\n}}"
        )
    };
    let inputs = |text| format!("deployment \"e\" {{ inputs = {text} }}");
    for (block, expected) in [
        (inputs("{ value = identity_token.t.jwt }"), "not declared `ephemeral = true`"),
        (inputs("{ value = store.varset.s.key }"), "not declared `ephemeral = true`"),
        (
            inputs("{ value = store.varset.s.stable.k, secret = store.varset.s.k }"),
            "with and without .stable",
        ),
        (inputs("{ items = \"many\" }"), "a number is required"),
        (inputs("{ value = var.value }"), "a reference starts with one of"),
        (inputs("{ value = upstream_input.v.name }"), "upstream_input.v is not declared"),
        (inputs("{ value = deployment.d.value }"), "only in publish_output"),
        (rule("context.plan.changes.removed == 0"), "removed"),
        (rule("context.plan.changes"), "must be a bool"),
        ("publish_output \"p\" { value = deployment.d.valve }".into(), "no output named \"valve\""),
        ("publish_output \"p\" { value = store.varset.s.key }".into(), "cannot be ephemeral"),
        ("deployment \"e\" { destroy = \"perhaps\" }".into(), "must be a bool"),
        ("deployment_group \"g\" { failure_tolerance = -1 }".into(), "zero or more"),
    ] {
        write_file(&sandbox, DEPLOYMENT_FILE, &format!("{UNBOUND_BLOCKS}deployment \"d\" {{}}\n{block}"));
        assert_contains_unwrapped(&sandbox.expect_failure("validate"), &[expected, DEPLOYMENT_FILE]);
    }
}

#[test]
fn destroy_true_destroys_and_deleting_the_block_never_does() {
    let sandbox = create_stack("deployment \"kept\" {}\ndeployment \"old\" {}");
    sandbox.expect_success("apply --all --auto-approve");
    write_file(&sandbox, DEPLOYMENT_FILE, "deployment \"kept\" {}");
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["\"old\"", "destroy = true"]);

    write_file(
        &sandbox,
        DEPLOYMENT_FILE,
        "locals { gone = true }\ndeployment \"kept\" {}\ndeployment \"old\" { destroy = local.gone }",
    );
    sandbox.expect_success("apply --all --auto-approve");
    assert_eq!(sandbox.expect_success("state list -d old"), "");
    write_file(&sandbox, DEPLOYMENT_FILE, "deployment \"kept\" {}");
    sandbox.expect_success("plan --detailed-exitcode");
}

#[test]
fn a_deployment_that_awaits_an_import_is_not_planned() {
    assert_contains_unwrapped(
        &create_stack("deployment \"d\" { import = true }").expect_failure("plan"),
        &["cairn state import -d d"],
    );
}
