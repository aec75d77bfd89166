//! Encryption keys are never ignored, and a `key_command` runs only for a directory that the stack's files name.

use backends::KEY_VARIABLE;
use testsupport::{Outcome, Sandbox, assert_contains_unwrapped};

use crate::harness::read_all_files;

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const OTHER_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";
const RESOURCE: &str = "resource \"terraform_data\" \"a\" { input = \"canary\" }";

fn run_with_key(sandbox: &Sandbox, key: &str, arguments: &str) -> Outcome {
    Outcome::from_command(sandbox.build_cairn_command(arguments).env(KEY_VARIABLE, key))
}

fn has_cleartext(sandbox: &Sandbox, directory: &str) -> bool {
    let contents = read_all_files(&sandbox.resolve_path(directory));
    assert!(!contents.is_empty(), "{directory} has no files");
    contents.values().any(|bytes| String::from_utf8_lossy(bytes).contains("canary"))
}

/// Writes a stack in `upstream/` whose `key_command` creates `upstream/command-ran`.
fn write_upstream(sandbox: &Sandbox) {
    sandbox.write_files(&format!(
        "#- upstream/main.tf\noutput \"id\" {{ value = 1 }}\n#- upstream/cairn.hcl\n\
         state {{ key_command = [\"sh\", \"-c\", \"touch command-ran; echo {KEY}\"] }}"
    ));
}

#[test]
fn a_key_encrypts_a_new_local_store_and_its_plans() {
    let sandbox = Sandbox::new(RESOURCE);
    std::fs::create_dir(sandbox.resolve_path("plans")).unwrap();
    run_with_key(&sandbox, KEY, "plan --out plans/first").assert_success();
    run_with_key(&sandbox, KEY, "apply plans/first").assert_success();
    assert!(!has_cleartext(&sandbox, "cairn.state") && !has_cleartext(&sandbox, "plans"));
    let error = sandbox.expect_failure("plan");
    assert_contains_unwrapped(&error, &["is encrypted", KEY_VARIABLE]);
    assert!(!error.contains("openssl"), "{error}");
}

#[test]
fn a_key_that_encrypts_nothing_is_reported() {
    let sandbox = Sandbox::new(RESOURCE);
    sandbox.run_apply();
    assert_contains_unwrapped(
        &run_with_key(&sandbox, KEY, "plan").assert_success().stderr,
        &["State is not encrypted"],
    );
    sandbox.write_files("#- cairn.hcl\nstate { encrypt = false }");
    assert_eq!(run_with_key(&sandbox, KEY, "plan").assert_success().stderr, "");
}

#[test]
fn the_key_variable_decrypts_when_a_key_command_is_also_set() {
    let sandbox = Sandbox::new(RESOURCE);
    run_with_key(&sandbox, OTHER_KEY, "apply --auto-approve").assert_success();
    sandbox.write_files(&format!("#- cairn.hcl\nstate {{ key_command = [\"echo\", \"{KEY}\"] }}"));
    for command in ["plan", "state rekey"] {
        assert_contains_unwrapped(
            &run_with_key(&sandbox, OTHER_KEY, command).assert_success().stderr,
            &["Two sources of keys"],
        );
    }
    sandbox.expect_success("plan --detailed-exitcode");
}

#[test]
fn a_new_deployment_needs_the_key_of_the_existing_ones() {
    let sandbox = Sandbox::new(RESOURCE);
    sandbox.write_files("#- main.tfdeploy.hcl\ndeployment \"east\" {}\ndeployment \"west\" {}");
    run_with_key(&sandbox, KEY, "apply -d east --auto-approve").assert_success();
    std::fs::remove_file(sandbox.resolve_path(backends::IDENTITY_FILE)).unwrap();
    for (key, reason) in [(OTHER_KEY, "the key given is wrong"), ("", "no key is set")] {
        for command in ["plan -d west", "apply -d west --auto-approve"] {
            assert_contains_unwrapped(
                &run_with_key(&sandbox, key, command).assert_exit_code(1).stderr,
                &[reason],
            );
        }
    }
    run_with_key(&sandbox, &format!("{OTHER_KEY} {KEY}"), "apply -d west --auto-approve").assert_success();
}

#[test]
fn a_migration_decrypts_only_with_encrypt_false() {
    let sandbox = Sandbox::new(RESOURCE);
    run_with_key(&sandbox, KEY, "apply --auto-approve").assert_success();
    assert_contains_unwrapped(
        &run_with_key(&sandbox, KEY, "state migrate --to sqlite:backup").assert_success().stdout,
        &["is encrypted"],
    );
    assert!(!has_cleartext(&sandbox, "backup"));

    write_upstream(&sandbox);
    sandbox.expect_success("-C upstream apply --auto-approve");
    sandbox.write_files("#- copy/main.tf\noutput \"id\" { value = 1 }");
    assert_contains_unwrapped(
        &sandbox.expect_failure("-C copy state migrate --from ../upstream"),
        &["encrypt = false"],
    );
    sandbox.write_files("#- copy/cairn.hcl\nstate { encrypt = false }");
    assert_contains_unwrapped(
        &sandbox.expect_success("-C copy state migrate --from ../upstream"),
        &["is not encrypted"],
    );
}

#[test]
fn a_key_command_runs_only_for_a_directory_that_the_stack_names() {
    let read_block = |path: &str| {
        format!(
            "data \"terraform_remote_state\" \"a\" {{\n  backend = \"cairn\"\n  config = {{ path = {path} }}\n}}"
        )
    };
    let sandbox = Sandbox::new("#- app/main.tf\nmodule \"reader\" { source = \"../reader\" }");
    write_upstream(&sandbox);
    sandbox.expect_success("-C upstream apply --auto-approve");
    std::fs::remove_file(sandbox.resolve_path("upstream/command-ran")).unwrap();
    for path in ["\"../upstream\"", "\"${path.module}/../upstream\""] {
        sandbox.write_files(&format!("#- reader/main.tf\n{}", read_block(path)));
        assert_contains_unwrapped(&sandbox.expect_failure("-C app plan"), &["key_command", "upstream_input"]);
        run_with_key(&sandbox, KEY, "-C app plan").assert_success();
        assert!(!sandbox.resolve_path("upstream/command-ran").exists());
    }
    sandbox.write_files("#- app/cairn.hcl\nupstream_input \"any\" { path = \"../upstream\" }");
    sandbox.expect_success("-C app plan");
    sandbox.write_files(&format!("#- root/main.tf\n{}", read_block("\"../upstream\"")));
    sandbox.expect_success("-C root plan");
}
