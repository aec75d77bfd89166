//! `store` blocks.

use testsupport::{Sandbox, assert_contains_unwrapped};

use super::{create_stack, find_files_containing, write_file};

fn create_stack_with_varset(category: &str, inputs: &str) -> Sandbox {
    create_stack(&format!(
        "store \"varset\" \"my-set\" {{\n name = \"Team keys\"\n category = {category:?}\n}}\n\
         deployment \"d\" {{ inputs = {inputs} }}"
    ))
}

#[test]
fn key_precedence_is_file_then_store_variable_then_category_variable() {
    let keys = r#"{ secret = join(" ", [store.varset.my-set.a, store.varset.my-set.b-b, store.varset.my-set[lower("C")]]) }"#;
    for (category, usual, other) in [("env", "c", "TF_VAR_c"), ("terraform", "TF_VAR_c", "c")] {
        let sandbox = create_stack_with_varset(category, keys)
            .with_env("CAIRN_STORE_my_set_a", "hidden")
            .with_env("CAIRN_STORE_my_set_b_b", "own")
            .with_env(usual, "usual")
            .with_env(other, "wrong");
        write_file(&sandbox, "cairn.hcl", "varset \"Team keys\" { file = \"keys.tfvars\" }");
        write_file(&sandbox, "keys.tfvars", "a = \"file\"");
        sandbox.run_apply();
        assert_eq!(sandbox.read_file("seen"), "file own usual\n");
    }
}

#[test]
fn a_value_is_read_again_for_the_apply_and_stored_nowhere() {
    let sandbox = create_stack_with_varset("env", "{ secret = store.varset.my-set.KEY }")
        .with_env("KEY", "canary-plan")
        .with_env("TF_LOG", "trace");
    let planned = sandbox.run_cairn("plan --out saved").assert_success();
    let sandbox = sandbox.with_env("KEY", "canary-apply");
    let applied = sandbox.run_cairn("apply saved").assert_success();
    assert_eq!(sandbox.read_file("seen"), "canary-apply\n");
    assert_eq!(find_files_containing(&sandbox, "canary"), ["seen"]);
    assert!(!format!("{planned:?}{applied:?}").contains("canary"));
}

#[test]
fn a_stable_value_is_sensitive_and_saved_in_the_plan() {
    let sandbox =
        create_stack_with_varset("env", r#"{ script = "echo ${store.varset.my-set.stable.KEY} > seen" }"#);
    let planned = testsupport::Outcome::from_command(
        sandbox.build_cairn_command("plan --out saved").env("KEY", "canary"),
    )
    .assert_success();
    let applied = sandbox.run_cairn("apply saved").assert_success();
    assert_eq!(sandbox.read_file("seen"), "canary\n");
    assert!(!format!("{planned:?}{applied:?}").contains("canary"));
}

#[test]
fn only_keys_of_the_selected_deployment_are_required() {
    let sandbox = create_stack(
        r#"
        store "varset" "s" {
          id       = "varset-1"
          category = "env"
        }
        locals { secrets = { dev = store.varset.s.DEV_KEY, prod = store.varset.s.PROD_KEY } }
        deployment "dev" { inputs = { secret = local.secrets.dev } }
        deployment "prod" { inputs = { secret = local.secrets.prod } }
        "#,
    );
    let sandbox = sandbox.with_env("DEV_KEY", "dev");
    sandbox.expect_success("plan -d dev");
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan -d prod"),
        &["store.varset.s.PROD_KEY", "CAIRN_STORE_s_PROD_KEY or PROD_KEY"],
    );
}

#[test]
fn a_tfvars_store_is_an_ordinary_file_of_values() {
    let sandbox = create_stack(
        "store \"tfvars\" \"f\" { path = \"d.tfvars\" }\ndeployment \"d\" { inputs = store.tfvars.f }",
    );
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["d.tfvars could not be read"]);
    write_file(&sandbox, "d.tfvars", "value = \"filed\"");
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("output --raw value").trim(), "filed");
}
