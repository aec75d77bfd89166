//! Providers that fail, crash or violate the protocol.

use testsupport::{Sandbox, assert_contains};

use crate::{create_module, list_actions, run_plan};

/// Creates a module with one valid resource, and a dependent one that has the fault `arguments`.
fn create_faulty_module(arguments: &str) -> Sandbox {
    create_module(&format!(
        "resource \"test_resource\" \"sound\" {{}}\n\
         resource \"test_resource\" \"faulty\" {{\nvalue = \"v\"\ndepends_on = [test_resource.sound]\n{arguments}\n}}"
    ))
}

#[test]
fn a_crash_names_the_provider_and_keeps_what_was_applied() {
    let module = create_faulty_module(r#"crash_on = "create""#);
    assert_contains(
        &module.expect_failure("apply --auto-approve"),
        &["hashicorp/test", "panic: requested crash"],
    );
    assert_eq!(module.expect_success("state list"), "test_resource.sound\n");
    assert_contains(&module.expect_success("state list --in-doubt"), &["test_resource.faulty"]);
}

#[test]
fn a_plan_that_changes_a_configured_value_is_refused() {
    let error = create_faulty_module(r#"violate = "wrong_plan""#).expect_failure("plan");
    assert_contains(&error, &["invalid plan", "hashicorp/test", ".value"]);
}

#[test]
fn a_plan_that_changes_at_apply_is_not_applied() {
    for legacy in [false, true] {
        let module = create_faulty_module(&format!("violate = \"unstable_plan\"\nlegacy = {legacy}"));
        assert_contains(
            &module.expect_failure("apply --auto-approve"),
            &["inconsistent final plan", ".output"],
        );
        assert_eq!(module.get_provider_data().read_objects().len(), 1);
    }
}

#[test]
fn a_result_inconsistent_with_the_plan_is_stored_as_tainted() {
    for rule in ["inconsistent_apply", "unknown_after_apply"] {
        let module = create_faulty_module(&format!("violate = \"{rule}\""));
        assert_contains(&module.expect_failure("apply --auto-approve"), &["after apply", "hashicorp/test"]);
        let plan = run_plan(&module, "");
        assert_eq!(list_actions(&plan)[0], "delete create test_resource.faulty", "{rule}");
        assert_eq!(plan["resource_changes"][0]["action_reason"], "replace_because_tainted");
    }
}

#[test]
fn inconsistencies_of_a_legacy_provider_are_tolerated() {
    for rule in ["wrong_plan", "inconsistent_apply"] {
        let module = create_faulty_module(&format!("violate = \"{rule}\"\nlegacy = true"));
        module.run_apply();
        assert_eq!(module.expect_success("state list").lines().count(), 2, "{rule}");
    }
}

#[test]
fn a_result_that_cannot_be_read_leaves_the_object_in_doubt() {
    let module = create_faulty_module(r#"violate = "wrong_type""#);
    assert_contains(&module.expect_failure("apply --auto-approve"), &["hashicorp/test"]);
    assert_contains(&module.expect_success("state list --in-doubt"), &["test_resource.faulty"]);
}

#[test]
fn a_returned_write_only_value_is_rejected_and_not_shown() {
    let error = create_faulty_module("violate = \"keep_write_only\"\npassword = upper(\"canary\")")
        .expect_failure("plan");
    assert!(error.contains("write-only") && !error.contains("CANARY"), "{error}");
}

#[test]
fn a_failed_update_that_returns_an_object_stores_it_untainted() {
    let module = create_faulty_module("fail_on = \"update\"\nlate = true");
    module.run_apply();
    module.replace_text("main.tf", r#""v""#, r#""w""#);
    module.expect_failure("apply --auto-approve");
    module.expect_success("plan --refresh=false --detailed-exitcode");
}

#[test]
fn failed_delete_keeps_object_and_its_dependencies() {
    let module = create_faulty_module(r#"fail_on = "delete""#);
    module.run_apply();
    module.expect_failure("destroy --auto-approve");
    assert_eq!(module.expect_success("state list"), "test_resource.faulty\ntest_resource.sound\n");
    assert_eq!(module.expect_success("state list --in-doubt"), "");
}
