//! Each unit's own state: its location, its lock and its journal.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use rustix::fs::{FlockOperation, fcntl_lock};
use testsupport::backends::RemoteBackend;
use testsupport::{Outcome, Sandbox, assert_contains, assert_contains_unwrapped};

use super::{RESOURCE, find_working_directory, run_cairn_in};

const ROOT: &str = r#"
#- root.hcl
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}.tfstate" }
}
terraform { source = "${get_parent_terragrunt_dir()}/module" }
#- module/main.tf
variable "upstream" { default = "" }
resource "terraform_data" "a" { input = var.upstream }
output "id" { value = terraform_data.a.id }
"#;
const INCLUDE: &str = "include { path = find_in_parent_folders(\"root.hcl\") }";

/// Creates the units `a`, and `b`, which reads it.
fn create_tree() -> Sandbox {
    let dependency =
        "dependency \"a\" { config_path = \"../a\" }\ninputs = { upstream = dependency.a.outputs.id }";
    Sandbox::new(&format!(
        "{ROOT}#- a/terragrunt.hcl\n{INCLUDE}\n#- b/terragrunt.hcl\n{INCLUDE}\n{dependency}"
    ))
}

#[test]
fn only_selected_units_are_locked_and_only_changed_ones_are_written() {
    let sandbox = create_tree();
    sandbox.run_apply();
    let read_states = || ["a", "b"].map(|unit| sandbox.read_file(&format!("state/{unit}.tfstate")));
    let states = read_states();
    sandbox.run_apply();
    assert_eq!(read_states(), states);

    // Terraform takes the same kind of lock.
    let file = File::options().write(true).open(sandbox.resolve_path("state/a.tfstate")).unwrap();
    fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).unwrap();
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["state/a.tfstate is locked"]);
    sandbox.replace_text("module/main.tf", "input = var.upstream", "input = [var.upstream]");
    run_cairn_in(&sandbox, "b", "apply --auto-approve").assert_success();
    assert_eq!(read_states()[0], states[0]);
    assert_ne!(read_states()[1], states[1]);
}

#[test]
fn a_saved_plan_is_stale_once_one_unit_has_changed() {
    let sandbox = create_tree();
    sandbox.expect_success("plan --out tree.plan");
    run_cairn_in(&sandbox, "a", "apply --auto-approve").assert_success();
    assert_contains(&sandbox.expect_failure("apply tree.plan"), &["stale"]);
    assert!(!sandbox.resolve_path("state/b.tfstate").exists());
}

#[test]
fn units_cannot_share_a_state() {
    let sandbox = create_tree();
    sandbox.replace_text("root.hcl", "${path_relative_to_include()}", "shared");
    assert_contains(&sandbox.expect_failure("plan"), &["Units share one state", "root.hcl"]);
}

#[test]
fn a_changed_backend_does_not_plan_against_an_empty_state() {
    let sandbox = create_tree();
    sandbox.run_apply();
    sandbox.replace_text("root.hcl", "/state/", "/moved/");
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan"),
        &["State is in another location", "state/a.tfstate"],
    );
    std::fs::rename(sandbox.resolve_path("state"), sandbox.resolve_path("moved")).unwrap();
    sandbox.expect_success("plan --detailed-exitcode");
}

#[test]
fn a_state_in_the_cache_is_not_orphaned_by_a_move_and_not_claimed_by_a_copy() {
    let sandbox = Sandbox::new(&format!("#- a/main.tf\n{RESOURCE}\n#- a/terragrunt.hcl"));
    sandbox.run_apply();
    Outcome::from_command(sandbox.build_command("cp").args(["-r", "a", "copy"])).assert_success();
    assert_contains(&run_cairn_in(&sandbox, "copy", "plan").assert_success().stdout, &["1 to add"]);
    std::fs::rename(sandbox.resolve_path("a"), sandbox.resolve_path("moved")).unwrap();
    assert_contains(
        &run_cairn_in(&sandbox, "moved", "plan").assert_exit_code(1).stderr,
        &["State is in another location"],
    );
}

#[test]
fn remote_state_without_generate_completes_the_modules_block() {
    let remote_state = "remote_state {\nbackend = \"local\"\nconfig = { path = \"custom.tfstate\" }\n}";
    let sandbox = Sandbox::new(&format!("{RESOURCE}\n#- terragrunt.hcl\n{remote_state}"));
    assert_contains(&sandbox.expect_failure("plan"), &["Missing backend block", "terragrunt.hcl"]);
    sandbox.write_files("#- backend.tf\nterraform {\n  backend \"local\" {}\n}");
    sandbox.run_apply();
    assert!(find_working_directory(&sandbox, ".").join("custom.tfstate").exists());
}

#[test]
fn remote_state_encrypts_the_state_and_the_plan() {
    let sandbox = create_tree();
    let encryption = "encryption = { key_provider = \"pbkdf2\", passphrase = \"sixteen-characters\", iterations = 200000 }";
    sandbox.replace_text("root.hcl", "  backend ", &format!("{encryption}\nbackend "));
    run_cairn_in(&sandbox, "a", "plan --out ../tree.plan").assert_success();
    assert!(std::fs::read(sandbox.resolve_path("tree.plan")).unwrap().starts_with(b"cairn encoded plan"));
    run_cairn_in(&sandbox, "a", "apply ../tree.plan").assert_success();
    assert_contains(&sandbox.read_file("state/a.tfstate"), &["encrypted_data"]);
}

#[test]
fn remote_state_encrypts_an_existing_state_with_a_fallback() {
    let sandbox = create_tree();
    run_cairn_in(&sandbox, "a", "apply --auto-approve").assert_success();
    let (key, fallback) = (
        "key_provider = \"pbkdf2\", passphrase = \"sixteen-characters\", iterations = 200000",
        "fallback = { method = \"unencrypted\" }",
    );
    sandbox.replace_text(
        "root.hcl",
        "  backend ",
        &format!("encryption = {{ {key}, {fallback} }}\nbackend "),
    );
    run_cairn_in(&sandbox, "a", "apply --auto-approve").assert_success();
    assert_contains(&sandbox.read_file("state/a.tfstate"), &["encrypted_data"]);
    sandbox.replace_text("root.hcl", fallback, "enforced = true");
    run_cairn_in(&sandbox, "a", "plan --detailed-exitcode").assert_success();
    sandbox.replace_text("root.hcl", "enforced = true", "fallback = { method = \"other\" }");
    assert_contains(
        &run_cairn_in(&sandbox, "a", "plan").assert_exit_code(1).stderr,
        &["Invalid remote_state"],
    );
}

#[test]
fn the_results_of_a_killed_apply_are_replayed_without_the_cache() {
    let sandbox = create_tree();
    let provisioner =
        "provisioner \"local-exec\" { command = \"mkdir ../../../../killed && kill -9 $PPID; true\" }";
    let block = format!(
        "resource \"terraform_data\" \"kill\" {{\ndepends_on = [terraform_data.a]\n{provisioner}\n}}"
    );
    sandbox.write_files(&format!("#- b/kill.tf\n{block}"));
    let status = sandbox.build_cairn_command("apply --auto-approve").output().unwrap().status;
    assert_eq!(status.signal(), Some(9));
    for unit in ["a", "b"] {
        std::fs::remove_dir_all(sandbox.resolve_path(unit).join(".terragrunt-cache")).unwrap();
    }
    assert_contains(&sandbox.run_apply(), &["1 added, 0 changed, 1 destroyed"]);
    assert_contains(&sandbox.read_file("state/a.tfstate"), &["\"name\": \"a\""]);
    assert!(!sandbox.resolve_path("b/cairn.journal").exists());
}

/// `TREE_UNIT_COUNT` sets the number of units.
#[test]
fn concurrent_applies_of_more_units_than_open_files_take_turns() {
    let unit_count: usize = std::env::var("TREE_UNIT_COUNT").map_or(70, |text| text.parse().unwrap());
    let units =
        String::from_iter((0..unit_count).map(|index| format!("#- u{index}/terragrunt.hcl\n{INCLUDE}\n")));
    let sandbox = Sandbox::new(&format!("{ROOT}{units}"));
    sandbox.expect_success("validate");
    let apply = || {
        let script = "ulimit -Sn 64; exec \"$0\" apply --auto-approve --lock-timeout 10m";
        Outcome::from_command(sandbox.build_command("sh").args(["-c", script, env!("CARGO_BIN_EXE_cairn")]))
            .assert_success()
    };
    let outcomes =
        std::thread::scope(|scope| [scope.spawn(apply), scope.spawn(apply)].map(|run| run.join().unwrap()));
    let creating_count =
        outcomes.iter().filter(|outcome| outcome.stdout.contains(&format!("{unit_count} added"))).count();
    assert_eq!(creating_count, 1, "{outcomes:?}");
    assert_eq!(sandbox.resolve_path("state").read_dir().unwrap().count(), unit_count);
}

#[test]
#[ignore = "needs moto"]
fn one_forced_unlock_releases_the_locks_of_a_killed_run() {
    let backend = RemoteBackend::start_s3();
    let sandbox = backend
        .list_variables()
        .iter()
        .fold(create_tree(), |sandbox, (name, value)| sandbox.with_env(name, value));
    sandbox.replace_text("root.hcl", "\"local\"", "\"s3\"");
    let local_path = "path = \"${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}.tfstate\"";
    sandbox.replace_text(
        "root.hcl",
        local_path,
        &format!("\n{}\n", backend.format_arguments("${path_relative_to_include()}")),
    );
    sandbox.write_files("#- b/kill.tf\nresource \"terraform_data\" \"kill\" {\nprovisioner \"local-exec\" { command = \"kill -9 $PPID\" }\n}");
    assert_eq!(sandbox.run_cairn("apply --auto-approve").code, None);

    let error = run_cairn_in(&sandbox, "b", "plan").assert_exit_code(1).stderr;
    let lock_id = error.split_whitespace().skip_while(|word| *word != "ID:").nth(1).unwrap();
    assert_contains(&sandbox.expect_failure("force-unlock --force other"), &["No unit here has a lock"]);
    assert_contains(
        &sandbox.expect_success(&format!("force-unlock --force {lock_id}")),
        &["Units unlocked: 2."],
    );
    run_cairn_in(&sandbox, "a", "plan --detailed-exitcode").assert_success();
}
