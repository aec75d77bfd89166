//! The data directory, the lock file and saved plans.

use testsupport::{Outcome, Sandbox};

use super::{SERVER, assert_contains, create_sandbox};

const MODULES: &str = r#"
    module "app" { source = "./app" }
    #- app/main.tf
    module "db" { source = "../db" }
    #- db/main.tf
    resource "test_resource" "a" { name = "a" }"#;

/// Runs Terraform's `init` with the test provider and `arguments`.
fn run_init(sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox
        .run_cairn(&format!("terraform init -plugin-dir={} {arguments}", sandbox.get_plugin_dir().display()))
}

fn create_sandbox_with_provider() -> Sandbox {
    let sandbox = create_sandbox(MODULES);
    testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    sandbox
}

#[test]
fn init_writes_the_files_that_wrappers_check() {
    for directory in [".terraform", "data"] {
        let sandbox = create_sandbox_with_provider().with_env("TF_DATA_DIR", directory);
        run_init(&sandbox, "").assert_success();
        assert_eq!(
            sandbox.read_file(&format!("{directory}/modules/modules.json")),
            r#"{"Modules":[{"Key":"","Source":"","Dir":"."},{"Key":"app","Source":"./app","Dir":"app"},{"Key":"app.db","Source":"../db","Dir":"db"}]}"#
        );
        let versions = sandbox.resolve_path(directory).join("providers/registry.terraform.io/hashicorp/test");
        let version = versions.read_dir().unwrap().next().unwrap().unwrap().path();
        assert!(version.join(install::get_current_platform()).read_dir().unwrap().count() > 0);
        assert_contains(&sandbox.read_file(".terraform.lock.hcl"), "registry.terraform.io/hashicorp/test");

        // Only the data directory now says where the provider is.
        std::fs::remove_dir_all(sandbox.resolve_path(".cairn")).unwrap();
        sandbox.write_files("#- empty.tfrc\nprovider_installation {}");
        sandbox.with_env("TF_CLI_CONFIG_FILE", "empty.tfrc").expect_success("terraform validate");
    }
}

#[test]
fn read_only_lock_file_is_not_written() {
    let sandbox = create_sandbox_with_provider();
    let refused = run_init(&sandbox, "-lockfile=readonly").assert_exit_code(1);
    assert_contains(&refused.stderr, "Provider dependency changes detected");
    assert!(!sandbox.resolve_path(".terraform.lock.hcl").exists());
    run_init(&sandbox, "").assert_success();
    run_init(&sandbox, "-lockfile=readonly").assert_success();
    run_init(&sandbox, "-lockfile=readonly -upgrade").assert_exit_code(1);
}

#[test]
fn init_has_json_events() {
    let events = run_init(&create_sandbox_with_provider(), "-json").assert_success().parse_events();
    assert_eq!(events[0]["type"], "version");
    assert!(events.iter().all(|event| event["@module"] == "terraform.ui"));
    assert!(events.iter().any(|event| event["message_code"] == "output_init_success_message"));
}

#[test]
fn init_copies_a_module_to_an_empty_directory() {
    let sandbox =
        create_sandbox("#- template/main.tf\noutput \"a\" { value = 1 }\n#- template/files/a.txt\na");
    std::fs::create_dir(sandbox.resolve_path("copy")).unwrap();
    sandbox.expect_success("terraform -chdir=copy init -from-module=../template");
    assert_eq!(sandbox.read_file("copy/files/a.txt"), "a\n");
    assert_contains(
        &sandbox.expect_failure("terraform -chdir=copy init -from-module=../template"),
        "not empty",
    );
}

#[test]
fn directory_without_root_module_is_not_planned() {
    let sandbox = create_sandbox("");
    assert_contains(
        &sandbox.expect_success("terraform init"),
        "Terraform initialized in an empty directory!",
    );
    assert_contains(&sandbox.expect_failure("terraform plan"), "No configuration files");
    sandbox.write_files("#- main.tfcomponent.hcl\n");
    assert_contains(&sandbox.expect_failure("terraform apply -auto-approve"), "`cairn`");
}

#[test]
fn state_is_destroyed_after_every_file_is_deleted() {
    for commands in [&["destroy -auto-approve"][..], &["refresh", "plan -destroy -out=saved", "apply saved"]]
    {
        let sandbox = create_sandbox("resource \"terraform_data\" \"a\" {}");
        sandbox.expect_success("terraform apply -auto-approve");
        std::fs::remove_file(sandbox.resolve_path("main.tf")).unwrap();
        assert_contains(&sandbox.expect_failure("terraform apply -auto-approve"), "No configuration files");
        let outputs: String =
            commands.iter().map(|command| sandbox.expect_success(&format!("terraform {command}"))).collect();
        assert_contains(&outputs, "1 destroyed");
        assert_eq!(sandbox.expect_success("terraform state list"), "");
    }
}

#[test]
fn saved_plan_applies_as_a_copy_in_another_checkout() {
    let [planning, applying] = [SERVER; 2].map(create_sandbox);
    planning.expect_success("terraform plan -var size=3 -out next");
    let copy = applying.get_project_dir().with_file_name("uploaded.tfplan");
    std::fs::copy(planning.resolve_path("next"), &copy).unwrap();
    drop(planning);
    let arguments = format!("terraform apply -auto-approve -input=false -refresh=true {}", copy.display());
    applying.expect_success(&arguments);
    assert_eq!(applying.expect_success("terraform output -raw size"), "3");
    applying.expect_failure(&arguments);
}

#[test]
#[ignore = "needs Terraform and real providers"]
fn terraform_uses_a_directory_that_cairn_initialized() {
    let sandbox =
        create_sandbox(&MODULES.replace(r#""test_resource" "a" { name = "a" }"#, r#""random_pet" "a" {}"#));
    sandbox.expect_success("terraform init");
    let mut command = sandbox.build_command("terraform");
    assert_contains(&Outcome::from_command(command.arg("plan")).assert_success().stdout, "Plan: 1 to add");
}
