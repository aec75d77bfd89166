//! The examples that use real providers.

use testsupport::Sandbox;
use testsupport::moto::Moto;

use crate::aws::take_assumed_roles;

fn init_example(name: &str) -> Sandbox {
    let stack = Sandbox::from_directory(&format!("examples/{name}"));
    stack.run_init(std::env::var("PLUGIN_DIR").unwrap().as_ref());
    stack
}

#[test]
#[ignore = "needs the random and tls providers"]
fn deferred_converges_with_one_apply_and_is_destroyed() {
    let stack = init_example("deferred");
    let plan = stack.expect_success("plan");
    assert!(plan.contains("the for_each of component.certificate"), "{plan}");
    stack.run_apply();
    assert_eq!(stack.expect_success("state list").matches("tls_self_signed_cert.this").count(), 2);
    stack.expect_success("plan --detailed-exitcode");
    stack.expect_success("destroy --auto-approve");
    assert_eq!(stack.expect_success("state list"), "");
}

#[test]
#[ignore = "needs the AWS provider and moto"]
fn apply_role_is_privileged_only_at_apply() {
    let moto = Moto::start();
    let stack = init_example("apply-role")
        .with_env("AWS_ENDPOINT_URL", &moto.url)
        .with_env("AWS_ACCESS_KEY_ID", "test")
        .with_env("AWS_SECRET_ACCESS_KEY", "test")
        .with_env("AWS_EC2_METADATA_DISABLED", "true");
    stack.expect_success("plan --var account_id=123456789012 --out saved.plan");
    assert_eq!(take_assumed_roles(&moto), ["read-only"]);
    stack.expect_success("apply saved.plan");
    assert_eq!(take_assumed_roles(&moto), ["admin"]);
    stack.expect_success("destroy --var account_id=123456789012 --auto-approve");
    assert_eq!(take_assumed_roles(&moto), ["admin", "read-only"]);
    assert_eq!(stack.expect_success("state list"), "");
}
