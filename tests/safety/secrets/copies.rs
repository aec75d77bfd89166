//! Redaction of values that lose their sensitive mark, without redacting unrelated values.

use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::create_module;
use crate::secrets::{assert_all_hidden, assert_hidden};

#[test]
fn why_hides_the_inputs_of_an_attribute_that_the_schema_marks() {
    let sandbox = create_module(
        r#"
        variable "pin" {}
        resource "test_resource" "a" { secret = md5(var.pin) }"#,
    );
    sandbox.expect_success("apply --auto-approve --var pin=qq");
    let text = sandbox.expect_success("why test_resource.a --var pin=zz");
    assert!(text.contains("var.pin: (sensitive)") && !text.contains("qq") && !text.contains("zz"), "{text}");
    assert_contains_unwrapped(
        &sandbox.expect_success("why test_resource.a --var pin=zz --show-sensitive"),
        &["\"qq\" -> \"zz\""],
    );
}

#[test]
fn a_short_sensitive_output_of_another_cairn_store_keeps_its_mark() {
    let sandbox = Sandbox::new(
        r#"
        #- upstream/main.tf
        output "pin" {
          value     = "qq"
          sensitive = true
        }
        #- main.tf
        data "terraform_remote_state" "upstream" {
          backend = "cairn"
          config  = { path = "upstream" }
        }
        resource "terraform_data" "a" { input = data.terraform_remote_state.upstream.outputs.pin }"#,
    );
    sandbox.expect_success("-C upstream apply --auto-approve");
    let text = sandbox.run_apply() + &sandbox.expect_success("show");
    assert!(text.contains("(sensitive)") && !text.contains("qq"), "{text}");
    sandbox.expect_success("plan --detailed-exitcode");
}

#[test]
fn a_move_across_types_keeps_the_mark_of_a_short_secret() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tf
        resource "terraform_data" "a" { triggers_replace = { renamed = sensitive("qq") } }
        moved {
          from = null_resource.a
          to   = terraform_data.a
        }
        #- old.json
        {"version": 4, "terraform_version": "1.15.0", "resources": [{"mode": "managed", "type": "null_resource",
          "name": "a", "provider": "provider[\"registry.terraform.io/hashicorp/null\"]",
          "instances": [{"schema_version": 0, "attributes": {"id": "1", "triggers": {"pin": "qq", "plain": "visible"}},
            "sensitive_attributes": [[{"type": "get_attr", "value": "triggers"},
              {"type": "index", "value": {"value": "pin", "type": "string"}}]]}]}]}"#,
    );
    sandbox.expect_success("state import old.json");
    testprovider::install_provider(
        &sandbox.get_plugin_dir(),
        testprovider::Options { source: "hashicorp/null", ..Default::default() },
    );
    sandbox.write_files("#- providers.tf\nprovider \"null\" {}");
    sandbox.run_init(&sandbox.get_plugin_dir());
    for command in ["plan", "plan --destroy"] {
        let text = sandbox.expect_success(command);
        assert!(text.contains("visible") && !text.contains("qq"), "{text}");
    }
}

#[test]
fn ordinary_values_that_equal_a_secret_are_printed() {
    let sandbox = Sandbox::new(
        r#"
        resource "terraform_data" "hidden" { input = sensitive(["true", "1", "production", 443]) }
        output "plain" { value = ["true", "1", "production", 443] }"#,
    );
    assert_contains_unwrapped(&sandbox.run_apply(), &["1 added"]);
    let outputs = sandbox.run_cairn("output --json").assert_success().parse_json();
    assert_eq!(outputs["plain"]["value"], serde_json::json!(["true", "1", "production", 443]));
}

#[test]
fn nonsensitive_reveals_a_value_in_every_command_until_it_is_removed() {
    let sandbox = Sandbox::new(
        r#"
        resource "terraform_data" "a" { input = sensitive("canary-image") }
        output "image" { value = nonsensitive(terraform_data.a.input) }"#,
    );
    for command in ["plan --out saved", "show saved", "apply saved", "output", "output --json"] {
        assert_contains_unwrapped(&sandbox.expect_success(command), &["canary-image"]);
    }
    sandbox.replace_text("main.tf", "nonsensitive(terraform_data.a.input)", "terraform_data.a.output");
    sandbox.run_apply();
    assert_all_hidden(&sandbox, 0, &["output", "output --json", "show"]);
}

#[test]
fn a_secret_is_redacted_in_truncated_output() {
    let sandbox = Sandbox::new(
        r#"
        variable "secret" { sensitive = true }
        resource "terraform_data" "a" {
          provisioner "local-exec" {
            command = "yes $TF_VAR_secret | head -n 9000 | tr -d '\\n'; exit 1"
          }
        }"#,
    );
    let outcome = sandbox
        .with_env("TF_VAR_secret", "canary-QQQQQQQQQQQQQQQQ")
        .run_cairn("apply --auto-approve")
        .assert_exit_code(1);
    assert_hidden("apply", &outcome);
    assert!(
        outcome.stdout.contains("(sensitive value)") && !(outcome.stdout + &outcome.stderr).contains('Q')
    );
}

#[test]
fn a_syntax_error_does_not_quote_a_secret() {
    for (name, text) in [
        ("main.tf", "variable \"a\" {\n  sensitive = true\n  default = \"canary-default\n}"),
        ("cairn.hcl", "state { url = \"postgres://user:canary-password@127.0.0.1/db }"),
        ("main.tfdeploy.hcl", "deployment \"a\" { inputs = { a = \"canary-input } }"),
        ("terraform.tfvars", "a = \"canary-file"),
    ] {
        let sandbox = Sandbox::new(&format!("#- other.tf\nlocals {{}}\n#- {name}\n{text}"));
        assert_all_hidden(&sandbox, 1, &["plan", "plan --json"]);
        assert_contains_unwrapped(&sandbox.expect_failure("plan"), &[name]);
        assert_hidden("fmt", &sandbox.run_cairn("fmt"));
    }
}
