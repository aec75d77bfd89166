//! Output files and exit codes after a command fails.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::*;

const MODULE: &str = r#"
    variable "size" { default = 1 }
    resource "terraform_data" "a" { count = var.size }"#;

#[test]
fn a_failed_plan_leaves_no_older_plan_at_its_path() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.write_files("#- invalid/main.tf\nresource {");
    for failing_command in [
        "plan --out saved --var size=-1",
        "plan --out saved --var-file absent.tfvars",
        "plan --out saved -d absent",
        "plan --no-such-option -out=saved",
        "plan --state other --out saved",
        "-C invalid plan --out ../saved",
        "-chdir=invalid plan --no-such-option --out ../saved",
    ] {
        sandbox.expect_success("plan --out saved");
        sandbox.expect_failure(failing_command);
        assert!(!sandbox.resolve_path("saved").exists(), "{failing_command}");
    }
}

#[test]
fn a_plan_is_saved_through_a_symbolic_link() {
    let sandbox = Sandbox::new(MODULE);
    symlink("target", sandbox.resolve_path("link")).unwrap();
    sandbox.expect_success("plan --out link");
    sandbox.expect_failure("plan --out link --var size=-1");
    sandbox.expect_failure("apply target");
    sandbox.expect_success("plan --out link");
    assert!(sandbox.resolve_path("link").is_symlink());
    sandbox.expect_success("apply target");
}

#[test]
fn a_plan_neither_deletes_another_file_nor_replaces_configuration_or_state() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.run_apply();
    sandbox.write_files("#- notes.txt\ncairn notes");
    sandbox.expect_failure("plan --out notes.txt --var size=-1");
    assert_eq!(sandbox.read_file("notes.txt"), "cairn notes\n");
    for name in ["main.tf", "cairn.state/default.db"] {
        let before = fs::read(sandbox.resolve_path(name)).unwrap();
        assert_contains_unwrapped(
            &sandbox.expect_failure(&format!("plan --out {name}")),
            &["was left untouched"],
        );
        assert_eq!(fs::read(sandbox.resolve_path(name)).unwrap(), before);
    }
}

#[test]
fn exit_codes_are_unaffected_by_a_closed_pipe() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.write_files("#- unformatted.tf\nlocals {\na=1\n}\n#- expressions.txt\n1\nvar.absent");
    for (arguments, expected_code) in [
        ("--help", 0),
        ("fmt --check --diff", 1),
        ("console", 1),
        ("plan --detailed-exitcode", 2),
        ("plan --detailed-exitcode --json", 2),
        ("plan --var size=-1 --json", 1),
        ("apply --auto-approve", 0),
        ("state list", 0),
        ("fmt", 0),
        ("fmt --check", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.build_cairn_command(arguments);
        command.stdin(fs::File::open(sandbox.resolve_path("expressions.txt")).unwrap());
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(expected_code), "{arguments}");
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let sandbox =
        Sandbox::new(&format!("resource \"terraform_data\" \"a\" {{\ninput={:?}\n}}", "x".repeat(10_000)));
    sandbox.run_apply();
    sandbox.write_files("#- exported.json\nold");
    let before = read_all_files(&sandbox.get_project_dir());
    for command in ["fmt", "state export --out exported.json", "plan --out saved"] {
        assert_contains_unwrapped(
            &run_with_limits(&sandbox, "ulimit -f 1", command).assert_exit_code(1).stderr,
            &["File too large"],
        );
        assert!(read_all_files(&sandbox.get_project_dir()) == before, "{command}");
    }
}

#[test]
fn a_rewritten_file_keeps_its_mode_and_symbolic_link() {
    let sandbox = create_module("locals {\na=1\n}");
    fs::create_dir(sandbox.resolve_path("shared")).unwrap();
    fs::write(sandbox.resolve_path(".terraform.lock.hcl"), "").unwrap();
    for (name, command) in [("main.tf", "fmt"), (".terraform.lock.hcl", "init --plugin-dir ../plugins")] {
        let target = sandbox.resolve_path("shared").join(name);
        fs::rename(sandbox.resolve_path(name), &target).unwrap();
        symlink(&target, sandbox.resolve_path(name)).unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        let before = sandbox.read_file(name);
        sandbox.expect_success(command);
        assert_ne!(sandbox.read_file(name), before);
        assert!(sandbox.resolve_path(name).is_symlink(), "{name}");
        assert_eq!(fs::metadata(target).unwrap().permissions().mode() & 0o777, 0o640, "{name}");
    }
}
