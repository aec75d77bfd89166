//! The stack tests of the examples.

use testsupport::Sandbox;

use super::check_statuses;

#[test]
fn the_quickstart_test_catches_a_wiring_fault() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.expect_success("test");
    sandbox.replace_text(
        "main.tfcomponent.hcl",
        "network_id = component.network.id",
        "network_id = var.cidr",
    );
    sandbox.expect_success("validate");
    let events =
        check_statuses(&sandbox, "--run creates_every_region", "creates_every_region=fail file=fail");
    assert!(events.contains("The database must be in the network."), "{events}");
}

#[test]
#[ignore = "needs the providers of tools/peers"]
fn every_example_passes_without_credentials() {
    let output = Sandbox::from_directory("examples").expect_success("test --recursive");
    assert_eq!(output.matches(".tftest.hcl... pass").count(), 6, "{output}");
}
