//! Cairn and Terragrunt take turns on one tree. In both trees, replacing the network replaces the app's server.

use testsupport::backends::RemoteBackend;
use testsupport::{Sandbox, assert_contains};

use super::{run_cairn_in, run_terragrunt};

const NETWORK_FILE: &str = "live/network/terragrunt.hcl";
const TERRAGRUNT_PLAN: &str = "run --all -- plan -detailed-exitcode";

fn check_alternation(sandbox: &Sandbox) {
    let run_cairn = |arguments| run_cairn_in(sandbox, "live", arguments);
    run_terragrunt(sandbox, "live", "run --all apply").assert_success();
    run_cairn("plan --detailed-exitcode").assert_success();

    sandbox.replace_text(NETWORK_FILE, "revision = 1", "revision = 2");
    let planned = run_terragrunt(sandbox, "live", TERRAGRUNT_PLAN).assert_exit_code(2).stdout;
    let app_lines = Vec::from_iter(planned.lines().filter(|line| line.contains("app]"))).join("\n");
    assert_contains(&app_lines, &["No changes."]);
    let planned = run_cairn("plan --detailed-exitcode --out ../tree.plan").assert_exit_code(2).stdout;
    assert_contains(&planned, &["app\"]", "terraform_data.server", "(known after apply)", "2 to destroy"]);
    assert!(!planned.contains("mock") && !planned.contains("token-of"), "{planned}");
    run_cairn("apply ../tree.plan").assert_success();
    run_terragrunt(sandbox, "live", TERRAGRUNT_PLAN).assert_success();

    run_cairn("destroy --auto-approve").assert_success();
    assert_eq!(sandbox.read_file("destroyed.log"), "app\nnetwork\n");
}

#[test]
#[ignore = "needs Terragrunt, Terraform and real providers"]
fn a_tree_with_local_state_alternates() {
    let sandbox = Sandbox::new(include_str!("local_tree.txt"));
    check_alternation(&sandbox);
    assert_eq!(sandbox.read_file("network.hook"), "apply north\n");
    assert!(sandbox.read_file("live/network/.terraform.lock.hcl").contains("hashicorp/random"));
}

#[test]
#[ignore = "needs Terragrunt, Terraform and real providers"]
fn terragrunt_plans_empty_after_cairn_creates_a_tree() {
    let sandbox = Sandbox::new(include_str!("local_tree.txt"));
    let applied = run_cairn_in(&sandbox, "live", "apply --auto-approve").assert_success().stdout;
    assert!(!applied.contains("token-of"), "{applied}");
    assert_eq!(sandbox.read_file("app.hook"), "apply north\n");
    assert!(sandbox.read_file("live/network/.terraform.lock.hcl").contains("hashicorp/random"));
    let read_generated = || {
        let directory = super::find_working_directory(&sandbox, "live/services/.terragrunt-stack/app");
        ["backend.tf", "marker.tf", "port.tf"]
            .map(|name| std::fs::read_to_string(directory.join(name)).unwrap())
    };
    let generated = read_generated();
    run_terragrunt(&sandbox, "live", TERRAGRUNT_PLAN).assert_success();
    assert_eq!(generated, read_generated());
}

#[test]
#[ignore = "needs Terragrunt, Terraform and moto"]
fn a_tree_with_s3_state_and_a_role_alternates() {
    let backend = RemoteBackend::start_s3();
    let sandbox = Sandbox::new(include_str!("s3_tree.txt")).with_env("AWS_ENDPOINT_URL", &backend.proxy.url);
    let sandbox =
        backend.list_variables().iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value));
    check_alternation(&sandbox);
    // Only temporary credentials have this prefix.
    assert!(sandbox.read_file("key.hook").starts_with("ASIA"));
}

#[test]
#[ignore = "needs Terragrunt, Terraform and real providers"]
fn terragrunt_reads_a_remote_state_that_cairn_created_in_the_cache() {
    let sandbox = Sandbox::new(
        r#"
        #- a/main.tf
        terraform {
          backend "local" {}
        }
        resource "random_pet" "a" {}
        output "id" { value = random_pet.a.id }
        #- a/terragrunt.hcl
        remote_state {
          backend = "local"
          config  = { path = "relative.tfstate" }
        }
        #- b/main.tf
        variable "id" {}
        output "id" { value = var.id }
        #- b/terragrunt.hcl
        dependency "a" {
          config_path  = "../a"
          mock_outputs = { id = "mock" }
        }
        inputs = { id = dependency.a.outputs.id }
        "#,
    );
    sandbox.run_apply();
    for unit in ["b", "a"] {
        run_terragrunt(&sandbox, unit, "plan -detailed-exitcode").assert_success();
    }
    sandbox.expect_success("plan --detailed-exitcode");
}
