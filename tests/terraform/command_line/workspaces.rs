//! Workspaces, backend initialization and `force-unlock`, in both command lines.

use testsupport::Sandbox;

use super::{SERVER, assert_contains, create_applied_sandbox, create_sandbox};

const BACKEND: &str = "#- backend.tf\nterraform {\n  backend \"local\" {}\n}";

#[test]
fn workspaces_have_separate_states() {
    for program in ["terraform", ""] {
        let sandbox = Sandbox::new(
            "resource \"terraform_data\" \"a\" {}\noutput \"a\" { value = terraform.workspace }",
        );
        let run = |arguments: &str| sandbox.expect_success(&format!("{program} {arguments}"));
        let fail = |arguments: &str| sandbox.expect_failure(&format!("{program} {arguments}"));
        assert_contains(&run("workspace new dev"), "Created and switched to workspace \"dev\"!");
        assert_contains(&fail("workspace new dev"), "already exists");
        run("apply -auto-approve");
        assert_eq!(run("output -raw a"), "dev");
        assert_contains(&sandbox.read_file("terraform.tfstate.d/dev/terraform.tfstate"), "\"dev\"");

        assert_contains(&fail("workspace select prod"), "doesn't exist");
        run("workspace select -or-create prod");
        assert_eq!(
            [run("workspace show"), run("workspace list")],
            ["prod\n", "  default\n  dev\n* prod\n\n"]
        );
        let listing = sandbox.run_cairn(&format!("{program} workspace list -json")).parse_json();
        assert_eq!(listing["workspaces"][2], serde_json::json!({"name": "prod", "is_current": true}));

        fail("workspace delete dev");
        assert_contains(&run("workspace delete -force dev"), "Deleted workspace \"dev\"!");
        assert_eq!(run("workspace list"), "  default\n* prod\n\n");
    }
}

#[test]
fn new_workspace_starts_from_state_file() {
    let sandbox = create_applied_sandbox(SERVER);
    sandbox.expect_success("terraform workspace new -state=terraform.tfstate copy");
    assert_eq!(sandbox.expect_success("terraform state list"), "terraform_data.server\n");
}

#[test]
fn saved_plan_needs_its_workspace_to_be_selected() {
    let sandbox = create_sandbox(SERVER);
    for command in ["workspace new prod", "plan -out=saved", "workspace select default"] {
        sandbox.expect_success(&format!("terraform {command}"));
    }
    assert_contains(&sandbox.expect_failure("terraform apply saved"), "\"prod\"");
    sandbox.expect_success("terraform workspace select prod");
    assert_contains(&sandbox.expect_success("terraform apply saved"), "1 added");
}

#[test]
fn variable_overrides_selected_workspace() {
    let sandbox = create_sandbox(SERVER).with_env("TF_WORKSPACE", "dev");
    assert_eq!(sandbox.expect_success("terraform workspace show"), "dev\n");
    assert_contains(&sandbox.expect_failure("terraform workspace select default"), "TF_WORKSPACE");
}

#[test]
fn changed_backend_needs_migration_or_reconfiguration() {
    let sandbox = create_sandbox(SERVER);
    sandbox.write_files(BACKEND);
    assert_contains(&sandbox.expect_failure("terraform plan"), "terraform init");
    assert_eq!(sandbox.expect_success("terraform workspace show"), "default\n");
    sandbox.expect_success("terraform init -backend=false");
    sandbox.expect_success("terraform validate");

    let initialized = sandbox.expect_success("terraform init -backend-config=path=first.tfstate");
    assert_contains(&initialized, "Successfully configured the backend \"local\"!");
    assert_contains(&initialized, "Terraform has been successfully initialized!");
    sandbox.expect_success("terraform apply -auto-approve");

    let changed = "terraform init -backend-config path=second.tfstate";
    assert_contains(&sandbox.expect_failure(changed), "-migrate-state");
    sandbox.expect_failure(&format!("{changed} -migrate-state -input=false"));
    sandbox.expect_failure(&format!("{changed} -migrate-state"));
    sandbox.run_with_input(&format!("{changed} -migrate-state"), "yes\n").assert_success();
    assert_contains(&sandbox.read_file("second.tfstate"), "terraform_data");

    sandbox.expect_success("init --backend-config path=third.tfstate --force-copy");
    assert_contains(&sandbox.read_file("third.tfstate"), "terraform_data");
    sandbox.expect_success("terraform init -backend-config=path=fourth.tfstate -reconfigure");
    assert_contains(&sandbox.expect_success("terraform plan"), "Plan: 1 to add");
}

#[test]
fn reconfiguration_offers_to_copy_the_local_state() {
    let sandbox = create_applied_sandbox(SERVER);
    sandbox.write_files(BACKEND);
    let init = "terraform init -reconfigure -backend-config=path=new.tfstate";
    assert_contains(&sandbox.expect_failure(&format!("{init} -input=false")), "-force-copy");
    sandbox.expect_success(&format!("{init} -force-copy"));
    assert_contains(&sandbox.read_file("new.tfstate"), "terraform_data");
    sandbox.expect_success(&format!("{init} -input=false"));
}

#[test]
fn declined_migration_fails_only_with_named_workspaces() {
    for (has_named_workspace, exit_code) in [(false, 0), (true, 1)] {
        let sandbox = create_applied_sandbox(SERVER);
        if has_named_workspace {
            sandbox.expect_success("terraform workspace new other");
        }
        sandbox.write_files(BACKEND);
        sandbox
            .run_with_input("terraform init -backend-config=path=new.tfstate", "no\n")
            .assert_exit_code(exit_code);
        sandbox.run_with_input("terraform plan", "").assert_exit_code(exit_code);
        assert_contains(&sandbox.read_file("terraform.tfstate"), "terraform_data");
    }
}

#[test]
fn force_unlock_asks_for_confirmation() {
    let sandbox = create_applied_sandbox(SERVER);
    let refused = sandbox.run_with_input("terraform force-unlock 1234", "no\n").assert_exit_code(1);
    assert_contains(&refused.stdout, "force-unlock cancelled.");
    assert_contains(&sandbox.expect_failure("force-unlock 1234"), "Pass --force");
    assert_contains(&sandbox.expect_failure("terraform force-unlock -force 1234"), "Failed to unlock state");
}
