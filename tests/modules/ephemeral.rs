//! The lifecycle of ephemeral resources.

use crate::{create_module, list_calls};

const STEPS: &[&str] = &["open", "close", "created"];

const PASSWORD: &str = r#"
    ephemeral "test_ephemeral" "e" { name = "e" }
    resource "test_resource" "a" {
      name     = "a"
      password = ephemeral.test_ephemeral.e.token
    }"#;

#[test]
fn resource_is_opened_in_each_phase_and_closed_after_its_dependent() {
    let module = create_module(PASSWORD);
    module.run_apply();
    assert_eq!(list_calls(&module, STEPS), ["open e", "close e", "open e", "created a", "close e"]);
}

#[test]
fn apply_does_not_open_resource_for_an_unchanged_dependent() {
    let module = create_module(PASSWORD);
    module.run_apply();
    module.write_files("#- more.tf\nresource \"test_resource\" \"b\" { name = \"b\" }");
    module.run_apply();
    assert_eq!(list_calls(&module, STEPS)[5..], ["open e", "close e", "created b"]);
}

#[test]
fn resource_is_renewed_during_a_slow_dependent_change() {
    let module = create_module(PASSWORD);
    module.replace_text("main.tf", r#"{ name = "e" }"#, "{ renew_ms = 10 }");
    module.replace_text("main.tf", r#"name     = "a""#, "block_on = \"create\"\nrelease_step = \"renew\"");
    module.run_apply();
    let calls = list_calls(&module, &["create", "renew", "close"]);
    assert!(calls.iter().skip_while(|call| *call != "create ").any(|call| call == "renew "), "{calls:?}");
    assert_eq!(calls.last().unwrap(), "close ");
}

#[test]
fn resource_is_closed_when_its_dependent_fails() {
    let module = create_module(&PASSWORD.replace(r#"name     = "a""#, r#"fail_on = "create""#));
    module.expect_failure("apply --auto-approve");
    assert_eq!(list_calls(&module, STEPS), ["open e", "close e", "open e", "close e"]);
}

#[test]
fn resource_configures_a_provider_during_create_and_destroy() {
    let module = create_module(
        r#"
        resource "test_resource" "base" { value = "admin" }
        ephemeral "test_ephemeral" "e" { value = test_resource.base.value }
        provider "test" {
          alias = "privileged"
          dir   = "world"
          role  = ephemeral.test_ephemeral.e.token
        }
        resource "test_resource" "a" {
          provider = test.privileged
          name     = "a"
        }"#,
    );
    module.run_apply();
    module.expect_success("destroy --auto-approve");
    let changes = module
        .get_provider_data()
        .read_calls()
        .into_iter()
        .filter(|call| ["created", "deleted"].contains(&&*call.step));
    let changes: Vec<_> = changes.map(|call| format!("{} {}", call.step, call.role)).collect();
    assert_eq!(changes, ["created ", "created token-admin", "deleted token-admin", "deleted "]);
}
