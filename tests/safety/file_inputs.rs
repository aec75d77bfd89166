//! A saved plan whose files have changed is refused before its first change.

use std::fs;

use testsupport::{Sandbox, assert_contains_unwrapped};

/// A module that evaluates `expression` only after it has created another object.
fn build_module(expression: &str) -> Sandbox {
    Sandbox::new(&format!(
        r#"
        #- main.tf
        resource "terraform_data" "first" {{}}
        resource "terraform_data" "second" {{
          input      = {expression}
          depends_on = [terraform_data.first]
        }}
        #- data/old.txt
        planned
        #- data/outer.tftpl
        ${{file("data/old.txt")}}"#
    ))
}

#[test]
fn plan_is_rejected_after_any_file_function_input_changes() {
    for (expression, changed_file) in [
        (r#"file("data/old.txt")"#, "old.txt"),
        (r#"filebase64(abspath("data/old.txt"))"#, "old.txt"),
        (r#"filemd5("data/old.txt")"#, "old.txt"),
        (r#"filebase64sha512("data/old.txt")"#, "old.txt"),
        (r#"templatefile("${path.module}/data/old.txt", {})"#, "old.txt"),
        (r#"templatefile("data/outer.tftpl", {})"#, "old.txt"),
        (r#"fileexists("data/new.txt")"#, "new.txt"),
        (r#"try(file("data/new.txt"), "default")"#, "new.txt"),
        (r#"fileset("data", "*.txt")"#, "new.txt"),
    ] {
        let sandbox = build_module(expression);
        sandbox.expect_success("plan --out saved");
        sandbox.write_files(&format!("#- data/{changed_file}\nchanged"));
        assert_contains_unwrapped(
            &sandbox.expect_failure("apply saved"),
            &["Cannot apply this plan", "data"],
        );
        assert_eq!(sandbox.expect_success("state list"), "", "{expression}");

        fs::remove_file(sandbox.resolve_path("data").join(changed_file)).unwrap();
        sandbox.write_files("#- data/old.txt\nplanned");
        sandbox.expect_success("apply saved");
    }
}

#[test]
fn a_plan_that_read_an_absolute_path_applies_in_another_checkout() {
    let sandbox = build_module(r#"file(abspath("data/old.txt"))"#);
    sandbox.expect_success("plan --out saved");
    let moved = sandbox.get_project_dir().with_file_name("moved");
    fs::rename(sandbox.get_project_dir(), &moved).unwrap();
    assert!(sandbox.build_cairn_command("apply saved").current_dir(moved).output().unwrap().status.success());
}

#[test]
fn an_ephemeral_path_is_not_saved_and_a_sensitive_one_is_not_shown() {
    let sandbox = build_module("file(var.sensitive_path)");
    sandbox.write_files(
        r#"
        #- variables.tf
        variable "sensitive_path" {
          default   = "data/old.txt"
          sensitive = true
        }
        variable "ephemeral_path" { ephemeral = true }
        locals { token = file(var.ephemeral_path) }
        #- canary-path
        token"#,
    );
    sandbox.expect_success("plan --out saved --var ephemeral_path=canary-path");
    assert!(
        !String::from_utf8_lossy(&fs::read(sandbox.resolve_path("saved")).unwrap()).contains("canary-path")
    );
    fs::remove_file(sandbox.resolve_path("data/old.txt")).unwrap();
    let error = sandbox.expect_failure("apply saved --var ephemeral_path=canary-path");
    assert!(error.contains("Cannot apply this plan") && !error.contains("old.txt"), "{error}");
}
