//! The AWS provider, against moto.

use std::collections::BTreeSet;

use testsupport::moto::Moto;
use testsupport::{Sandbox, assert_contains};

const CHOSEN_ROLE: &str = "terraform.applying ? var.account.apply_role : var.account.plan_role";

/// Returns the roles assumed since the last call.
pub fn take_assumed_roles(moto: &Moto) -> Vec<String> {
    let role = |body: &String| Some(body.split_once("role%2F")?.1.split('&').next()?.to_owned());
    let requests = moto.take_requests();
    let assumed = requests.iter().filter(|body| body.contains("Action=AssumeRole&")).filter_map(role);
    assumed.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Checks that the first screen of a plan names an edit to one CIDR and each object that it destroys.
fn check_review_of_new_cidr(stack: &Sandbox) {
    const SCREEN_LINES: usize = 24;
    stack.replace_text("plan.tfvars.json", "10.10.0.0/16", "10.11.0.0/16");
    let plan = stack.expect_success("plan --var-file plan.tfvars.json --refresh=false --out saved");
    stack.replace_text("plan.tfvars.json", "10.11.0.0/16", "10.10.0.0/16");
    let document = stack.run_cairn("show saved --json").assert_success().parse_json();
    let changes = document["resource_changes"].as_array().unwrap().iter();
    let destroyed =
        changes.filter(|change| change["change"]["actions"].as_array().unwrap().contains(&"delete".into()));
    let mut expected: Vec<_> = destroyed.map(|change| change["address"].as_str().unwrap()).collect();
    assert_eq!(expected.len(), 18, "{plan}");
    expected.push("a new value for var.regions replaces 18 objects");
    expected.push(r#"var.regions["eu-west-1"].cidr: "10.10.0.0/16" -> "10.11.0.0/16""#);
    for review in [plan, stack.expect_success("show saved --format markdown")] {
        assert_contains(&review.lines().take(SCREEN_LINES).collect::<Vec<_>>().join("\n"), &expected);
        assert_eq!(review.matches("Cause:").count(), 1, "{review}");
    }
}

#[test]
#[ignore = "needs the AWS provider and moto"]
fn a_platform_is_planned_read_only_applied_as_admin_and_destroyed() {
    let moto = Moto::start();
    let stack = Sandbox::from_directory("tests/real/aws-platform").with_env("AWS_ENDPOINT_URL", &moto.url);
    stack.replace_text("plan.tfvars.json", "http://127.0.0.1:5566", &moto.url);
    stack.run_init(std::env::var("PLUGIN_DIR").unwrap().as_ref());
    let run = |command: &str| stack.expect_success(&format!("{command} --var-file plan.tfvars.json"));

    let plan = run("plan --out saved");
    assert!(plan.contains("111 to add"), "{plan}");
    assert_eq!(take_assumed_roles(&moto), ["platform-read-only"]);
    run("apply saved");
    assert_eq!(take_assumed_roles(&moto), ["platform-admin"]);

    // In the remaining steps the role is selected in the provider's `config`, not in its `for_each`.
    stack.replace_text("providers.tfcomponent.hcl", CHOSEN_ROLE, "region");
    stack.replace_text("providers.tfcomponent.hcl", "${each.value}", &format!("${{{CHOSEN_ROLE}}}"));
    run("plan --detailed-exitcode");
    check_review_of_new_cidr(&stack);
    run("plan --destroy --out saved");
    assert_eq!(take_assumed_roles(&moto), ["platform-read-only"]);
    run("apply saved");
    assert_eq!(take_assumed_roles(&moto), ["platform-admin"]);
    assert_eq!(stack.expect_success("state list"), "");
}
