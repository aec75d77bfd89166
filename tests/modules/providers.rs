//! Routing of calls to provider processes, and caching of their responses.

use testsupport::{Outcome, Sandbox};

#[test]
fn resource_is_validated_by_its_own_provider_instance() {
    let sandbox = Sandbox::with_test_provider(
        r#"
        provider "test" {
          dir  = "world"
          role = "first"
        }
        provider "test" {
          alias = "second"
          dir   = "world"
          role  = "second"
        }
        resource "test_resource" "first" { name = "first" }
        resource "test_resource" "second" {
          provider = test.second
          name     = "second"
          value    = test_resource.first.id
        }
        "#,
    );
    sandbox.run_apply();
    let mut calls = sandbox.get_provider_data().read_calls();
    calls
        .retain(|call| call.step == "validate" && call.type_name == "test_resource" && !call.role.is_empty());
    assert!(calls.len() >= 3 && calls.iter().all(|call| call.name == call.role), "{calls:?}");
}

#[test]
fn cached_responses_are_reused_only_in_an_equivalent_environment() {
    let sandbox = Sandbox::new(r#"resource "test_resource" "a" {}"#);
    let installed =
        testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    sandbox.run_init(&sandbox.get_plugin_dir());
    // Returns how many schema and validation calls `validate` makes with this value of `SAMPLE_TOKEN`.
    let count_calls = |token: &str| {
        let earlier_count = installed.read_calls().len();
        Outcome::from_command(sandbox.build_cairn_command("validate").env("SAMPLE_TOKEN", token))
            .assert_success();
        let calls = installed.read_calls().split_off(earlier_count);
        ["schema", "validate"].map(|step| calls.iter().filter(|call| call.step == step).count())
    };
    assert_eq!(count_calls(""), [1, 1]);
    assert_eq!(count_calls("first"), [1, 1]);
    assert_eq!(count_calls("first"), [0, 0]);
    assert_eq!(count_calls("second"), [0, 0]);
    assert_eq!(count_calls("true"), [1, 1]);
    assert_eq!(count_calls(""), [0, 0]);

    // A provider's own settings depend on the values too.
    sandbox.write_files("#- provider.tf\nprovider \"test\" { role = \"reader\" }");
    assert_eq!(count_calls("first"), [0, 1]);
    assert_eq!(count_calls("first"), [0, 0]);
    assert_eq!(count_calls("second"), [0, 1]);
}

#[test]
fn computed_block_is_checked_but_not_shown_in_the_schema() {
    let create_sandbox = || {
        let sandbox = testsupport::Sandbox::new(r#"resource "test_resource" "a" {}"#);
        let options = testprovider::Options { has_computed_block: true, ..Default::default() };
        testprovider::install_provider(&sandbox.get_plugin_dir(), options);
        sandbox.run_init(&sandbox.get_plugin_dir());
        sandbox
    };
    let schemas =
        create_sandbox().run_cairn("terraform providers schema -json").assert_success().parse_json();
    let types = &schemas["provider_schemas"]["registry.terraform.io/hashicorp/test"]["resource_schemas"];
    let nested = &types["test_resource"]["block"]["block_types"]["computed"];
    assert!(
        nested["block"].is_object() && nested["computed"].is_null() && nested["block"]["computed"].is_null()
    );

    let sandbox = create_sandbox().with_env("TEST_PROVIDER_INVALID_COMPUTED_BLOCK", "1");
    testsupport::assert_contains_unwrapped(
        &sandbox.expect_failure("plan"),
        &["an attribute that is not computed"],
    );
}
