//! `publish_output` and `upstream_input`.

use serde_json::{Value, json};
use testsupport::{Sandbox, assert_contains_unwrapped};

use super::{DEPLOYMENT_FILE, create_stack};

const UPSTREAM: &str = r#"
    deployment "a" { inputs = { value = "a1" } }
    deployment "b" { inputs = { value = "b1" } }
    publish_output "a" { value = deployment.a.value }
    publish_output "both" { value = [deployment.a.value, deployment.b.value] }
    publish_output "fixed" { value = 1 }
"#;

/// Creates a stack that outputs every value that `upstream` has published.
fn create_downstream_stack(upstream: &Sandbox) -> Sandbox {
    create_stack(&format!(
        "upstream_input \"up\" {{\n type = \"stack\"\n source = {:?}\n}}\n\
         deployment \"d\" {{ inputs = {{ value = jsonencode(upstream_input.up), items = 0 }} }}",
        upstream.get_project_dir()
    ))
}

fn read_value_output(sandbox: &Sandbox) -> Value {
    sandbox.run_cairn("output --raw value").assert_success().parse_json()
}

#[test]
fn a_value_is_published_while_the_deployments_that_it_needs_exist() {
    let upstream = create_stack(UPSTREAM);
    let downstream = create_downstream_stack(&upstream);
    let published = || (downstream.run_apply(), read_value_output(&downstream)).1;
    assert_contains_unwrapped(&downstream.expect_failure("plan"), &["has published nothing"]);
    upstream.expect_success("apply -d a --auto-approve");
    assert_eq!(published(), json!({"a": "a1", "fixed": 1}));
    upstream.expect_success("apply -d b --auto-approve");
    assert_eq!(published(), json!({"a": "a1", "both": ["a1", "b1"], "fixed": 1}));

    upstream.replace_text(DEPLOYMENT_FILE, "1\" }", "2\" }");
    upstream.expect_success("apply --all --auto-approve");
    assert_eq!(published(), json!({"a": "a2", "both": ["a2", "b2"], "fixed": 1}));

    upstream.replace_text(DEPLOYMENT_FILE, "publish_output \"fixed\" { value = 1 }", "");
    upstream.expect_success("destroy -d b --auto-approve");
    assert_eq!(published(), json!({"a": "a2"}));
}

#[test]
fn a_saved_plan_keeps_the_values_that_it_read() {
    let upstream = create_stack(UPSTREAM);
    let downstream = create_downstream_stack(&upstream);
    upstream.expect_success("apply -d a --auto-approve");
    downstream.expect_success("plan --out saved");
    drop(upstream);
    downstream.expect_success("apply saved");
    assert_eq!(read_value_output(&downstream)["a"], "a1");
}

#[test]
fn a_failed_apply_publishes_nothing() {
    let upstream = create_stack(UPSTREAM);
    upstream.expect_success("apply -d a --auto-approve");
    upstream.expect_failure("apply -d a --auto-approve --var items=2 --var script=false --var value=a2");
    let downstream = create_downstream_stack(&upstream);
    downstream.run_apply();
    assert_eq!(read_value_output(&downstream)["a"], "a1");
}

#[test]
fn a_sensitive_value_stays_sensitive_downstream() {
    let upstream =
        create_stack("deployment \"d\" {}\npublish_output \"key\" { value = sensitive(\"canary\") }");
    upstream.run_apply();
    let downstream = create_downstream_stack(&upstream);
    downstream.replace_text(DEPLOYMENT_FILE, ", items = 0", "");
    downstream.replace_text("main.tfcomponent.hcl", "value = var.value\n", "value = 0\n");
    let plan = downstream.expect_success("plan");
    assert!(plan.contains("(sensitive") && !plan.contains("canary"), "{plan}");
}
