//! Input that far exceeds a limit produces a diagnostic within 4 GB of address space and 20 s of CPU time.

use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::run_with_limits;

const LIMITS: &str = "ulimit -v 4000000; ulimit -t 20";

#[track_caller]
fn assert_refused(fixture: &str, parts: &[&str]) {
    let error = run_with_limits(&Sandbox::new(fixture), LIMITS, "plan").assert_exit_code(1).stderr;
    assert!(error.len() < 10_000, "the diagnostic has {} bytes", error.len());
    assert_contains_unwrapped(&error, parts);
}

#[track_caller]
fn assert_expression_refused(expression: &str, limit: &str) {
    assert_refused(&format!("output \"a\" {{\n  value = {expression}\n}}"), &[limit, "main.tf:2"]);
}

#[test]
fn an_ordinary_stack_applies_within_the_same_bounds() {
    run_with_limits(&Sandbox::from_directory("examples/quickstart"), LIMITS, "apply --auto-approve")
        .assert_success();
}

#[test]
fn providers_may_exceed_the_soft_limit_on_open_files() {
    let stack = r#"
        #- main.tfcomponent.hcl
        required_providers {
          test = { source = "hashicorp/test", version = "1.0.0" }
        }
        provider "test" "each" {
          for_each = toset([for index in range(20) : tostring(index)])
          config { role = each.key }
        }"#;
    run_with_limits(&Sandbox::with_test_provider(stack), "ulimit -Sn 64", "plan").assert_success();
}

#[test]
fn rejects_a_billion_instances() {
    assert_refused(r#"resource "terraform_data" "a" { count = 1e9 }"#, &["at most", "main.tf:1"]);
}

#[test]
fn rejects_counts_that_multiply_through_modules() {
    let call = |source: &str| format!("module \"m\" {{\nsource = \"{source}\"\ncount = 1000\n}}");
    let leaf = r#"resource "terraform_data" "a" { count = 1000 }"#;
    assert_refused(
        &format!("{}\n#- a/main.tf\n{}\n#- b/main.tf\n{leaf}", call("./a"), call("../b")),
        &["at most"],
    );
}

#[test]
fn rejects_a_million_levels_of_nesting() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{a=", "}"), ("\"${", "}\""), ("!", ""), ("1+", ""), ("true?1:", "")]
    {
        assert_expression_refused(&format!("{}1{}", open.repeat(1_000_000), close.repeat(1_000_000)), "");
    }
    assert_refused(&format!("#- main.tf.json\n{}", "[".repeat(1_000_000)), &["main.tf.json:1"]);
}

#[test]
fn rejects_a_product_of_a_trillion_elements() {
    assert_expression_refused("setproduct(range(1000), range(1000), range(1000), range(1000))", "at most");
}

#[test]
fn rejects_a_recursive_module_or_stack() {
    assert_refused(r#"module "again" { source = "./" }"#, &["main.tf:1"]);
    assert_refused("#- a.tfcomponent.hcl\nstack \"again\" { source = \"./\" }", &["a.tfcomponent.hcl:1"]);
}

#[test]
fn rejects_an_infinite_file() {
    assert_expression_refused("file(\"/dev/zero\")", "");
    let sandbox = Sandbox::new(r#"variable "a" {}"#);
    for command in
        ["plan --var-file /dev/zero", "state import /dev/zero", "state recover /dev/zero", "apply /dev/zero"]
    {
        assert_contains_unwrapped(
            &run_with_limits(&sandbox, LIMITS, command).assert_exit_code(1).stderr,
            &["/dev/zero"],
        );
    }
}
