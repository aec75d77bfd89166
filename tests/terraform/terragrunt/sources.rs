//! Remote sources, and the options that replace them.

use serde_json::json;
use testsupport::{MockServer, Outcome, Response, Sandbox, assert_contains};

use super::{RESOURCE, find_working_directory, read_cached_state, run_cairn_in, run_terragrunt};

/// Creates the units `live/a` and `live/b`, whose source is the tag `v1`. The tag `v2` lacks the output `old`.
fn create_tree() -> Sandbox {
    let sandbox = Sandbox::new(&format!(
        "#- repository/app/main.tf\n{RESOURCE}\n#- repository/app/old.tf\noutput \"old\" {{ value = 1 }}"
    ));
    let commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm";
    let script = format!(
        "cd repository && git init -q && git add . && {commit} 1 && git tag v1 && git rm -q app/old.tf && {commit} 2 && git tag v2"
    );
    Outcome::from_command(sandbox.build_command("sh").args(["-c", &script])).assert_success();
    for unit in ["a", "b"] {
        let source = format!("git::file://{}//app?ref=v1", sandbox.resolve_path("repository").display());
        sandbox.write_files(&format!("#- live/{unit}/terragrunt.hcl\nterraform {{ source = {source:?} }}"));
    }
    sandbox
}

#[test]
fn a_source_is_fetched_once_and_a_new_version_keeps_the_local_state() {
    let sandbox = create_tree();
    let trace_path = sandbox.resolve_path("git.log");
    let sandbox = sandbox.with_env("GIT_TRACE", trace_path.to_str().unwrap());
    let count_fetches = || sandbox.read_file("git.log").matches("built-in: git upload-pack").count();
    run_cairn_in(&sandbox, "live", "apply --auto-approve").assert_success();
    run_cairn_in(&sandbox, "live", "plan --detailed-exitcode").assert_success();
    assert_eq!(count_fetches(), 1);

    let resources = read_cached_state(&sandbox, "live/a")["resources"].clone();
    sandbox.replace_text("live/a/terragrunt.hcl", "v1", "v2");
    run_cairn_in(&sandbox, "live", "apply --auto-approve").assert_success();
    let state = read_cached_state(&sandbox, "live/a");
    assert_eq!((&state["resources"], &state["outputs"]), (&resources, &json!({})));
    assert!(find_working_directory(&sandbox, "live/b").join("old.tf").exists());
    run_cairn_in(&sandbox, "live/b", "plan --detailed-exitcode --source-update").assert_success();
    assert_eq!(count_fetches(), 3);
}

#[test]
fn a_source_map_replaces_the_repository() {
    let sandbox = create_tree();
    sandbox.write_files("#- checkout/app/main.tf\noutput \"origin\" { value = \"checkout\" }");
    let [repository, checkout] =
        ["repository", "checkout"].map(|name| sandbox.resolve_path(name).display().to_string());
    for option in
        [format!("--source {checkout}"), format!("--source-map git::file://{repository}={checkout}")]
    {
        let planned = run_cairn_in(&sandbox, "live", &format!("plan {option}")).assert_success().stdout;
        assert_contains(&planned, &["\"checkout\""]);
    }
}

#[test]
#[ignore = "needs Terragrunt and Terraform"]
fn terragrunt_uses_and_updates_the_copy_of_a_git_source() {
    let sandbox = create_tree();
    sandbox.write_files("#- live/a/overlay.tf\nresource \"terraform_data\" \"overlay\" {}");
    run_cairn_in(&sandbox, "live/a", "apply --auto-approve").assert_success();
    let planned = run_terragrunt(&sandbox, "live/a", "plan -detailed-exitcode").assert_success();
    assert!(!planned.stderr.contains("Downloading"), "{}", planned.stderr);
    sandbox.replace_text("live/a/terragrunt.hcl", "v1", "v2");
    run_cairn_in(&sandbox, "live/a", "apply --auto-approve").assert_success();
    // Terragrunt finds the removed file in the manifest that Cairn wrote.
    sandbox.write_files("#- live/a/second.tf\nresource \"terraform_data\" \"second\" {}");
    run_cairn_in(&sandbox, "live/a", "plan").assert_success();
    std::fs::remove_file(sandbox.resolve_path("live/a/second.tf")).unwrap();
    run_terragrunt(&sandbox, "live/a", "plan -detailed-exitcode").assert_success();
    sandbox.replace_text("live/a/terragrunt.hcl", "v2", "v1");
    let planned = run_terragrunt(&sandbox, "live/a", "plan -detailed-exitcode").assert_exit_code(2).stdout;
    assert_contains(&planned, &["+ old = 1"]);
}

#[test]
fn a_registry_source_has_its_exact_version_and_its_sibling_modules() {
    let sandbox = Sandbox::new(
        r#"
        #- package/net-1.0.0/modules/app/main.tf
        module "root" { source = "../.." }
        output "name" { value = module.root.name }
        #- package/net-1.0.0/main.tf
        output "name" { value = "from the registry" }
        #- unit/terragrunt.hcl
        terraform { source = "tfr://registry.example.invalid/acme/net/any//modules/app?version=1.0.0" }
        "#,
    );
    let archive =
        sandbox.build_command("tar").args(["-cz", "-C", "package", "net-1.0.0"]).output().unwrap().stdout;
    let registry = MockServer::start(move |request| match request.get_path() {
        "/acme/net/any/versions" => Response::from_json(
            json!({"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}]}]}),
        ),
        "/acme/net/any/1.0.0/download" => Response::from_json(json!({"location": "/net.tar.gz//*"})),
        "/net.tar.gz" => Response::new(200, archive.clone()),
        _ => Response::new(404, ""),
    });
    let services = format!("services = {{ \"modules.v1\" = \"{}/\" }}", registry.url);
    sandbox.write_files(&format!("#- terraformrc\nhost \"registry.example.invalid\" {{\n{services}\n}}"));
    let config_path = sandbox.resolve_path("terraformrc");
    let sandbox = sandbox.with_env("TF_CLI_CONFIG_FILE", config_path.to_str().unwrap());
    assert_contains(&sandbox.expect_success("plan"), &["from the registry"]);
}

#[test]
#[ignore = "needs Terragrunt and Terraform"]
fn terragrunt_reads_a_dependency_that_only_cairn_has_run() {
    let sandbox = create_tree();
    let source = format!("git::file://{}//app?ref=v1", sandbox.resolve_path("repository").display());
    sandbox.write_files(&format!(
        r#"
        #- live/a/main.tf
        module "remote" {{ source = {source:?} }}
        output "value" {{ value = module.remote.old }}
        #- live/a/terragrunt.hcl
        remote_state {{
          backend  = "local"
          generate = {{ path = "backend.tf", if_exists = "overwrite" }}
          config   = {{ path = "${{get_terragrunt_dir()}}/../a.tfstate" }}
        }}
        #- live/b/main.tf
        variable "value" {{}}
        output "value" {{ value = var.value }}
        #- live/b/terragrunt.hcl
        dependency "a" {{ config_path = "../a" }}
        inputs = {{ value = dependency.a.outputs.value }}
        "#
    ));
    run_cairn_in(&sandbox, "live", "apply --auto-approve").assert_success();
    run_cairn_in(&sandbox, "live", "plan --detailed-exitcode").assert_success();
    run_terragrunt(&sandbox, "live/b", "plan -detailed-exitcode").assert_success();
}
