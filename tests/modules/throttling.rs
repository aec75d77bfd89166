//! Providers whose service has a rate limit.

use testsupport::assert_contains;

use crate::{assert_no_changes, create_module, list_calls};

#[test]
fn throttled_reads_are_retried_until_all_succeed() {
    let module = create_module(
        r#"
        resource "test_resource" "a" { count = 20 }
        data "test_data" "a" { count = 10 }"#,
    );
    module.run_apply();
    module.replace_text(
        "provider.tf",
        "{ dir = \"world\" }",
        "{\ndir = \"world\"\nrate_limit = 40\nrate_burst = 2\n}",
    );
    let earlier_count = list_calls(&module, &["read"]).len();
    assert_no_changes(&module);
    let throttled_count = list_calls(&module, &["throttled"]).len();
    assert!(throttled_count > 0);
    assert_eq!(list_calls(&module, &["read"]).len() - earlier_count, 30 + throttled_count);
}

#[test]
fn throttled_change_is_not_retried() {
    let module = create_module(
        r#"
        resource "test_resource" "a" {
          fail_on   = "create"
          fail_with = "Throttling: Rate exceeded"
        }"#,
    );
    assert_contains(&module.expect_failure("apply --auto-approve"), &["Rate exceeded"]);
    assert_eq!(list_calls(&module, &["create"]).len(), 1);
}
