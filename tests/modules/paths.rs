//! `path.module`, `path.root` and `path.cwd`. Cairn 0.1.0 wrote the store and the plan in `legacy-paths/`.

use std::fs;

use serde_json::json;
use testsupport::{Outcome, Sandbox, assert_contains};

const SOURCE: &str = "git::https://modules.invalid/repository";

/// Commits `repository/`, always with the same commit id, and makes Git fetch [`SOURCE`] from there.
fn publish_repository(sandbox: Sandbox) -> Sandbox {
    let rewrite_key = format!("url.file://{}/.insteadOf", sandbox.get_project_dir().display());
    let sandbox = sandbox
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_CONFIG_COUNT", "1")
        .with_env("GIT_CONFIG_KEY_0", &rewrite_key)
        .with_env("GIT_CONFIG_VALUE_0", "https://modules.invalid/")
        .with_env("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")
        .with_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    for arguments in ["init --object-format=sha1", "add --all", "commit --message initial"] {
        let options = ["-C", "repository", "-c", "user.name=test", "-c", "user.email=test@example.com"];
        Outcome::from_command(sandbox.build_command("git").args(options).args(arguments.split(' ')))
            .assert_success();
    }
    sandbox
}

#[test]
fn module_call_directories_match_terraform() {
    let sandbox = publish_repository(Sandbox::new(&format!(
        r#"
        #- repository/main.tf
        output "paths" {{ value = [path.module, path.root] }}
        #- repository/modules/outer/main.tf
        module "sibling" {{ source = "../.." }}
        module "remote" {{ source = "{SOURCE}" }}
        output "paths" {{ value = [path.module, module.sibling.paths[0], module.remote.paths[0]] }}
        #- local/main.tf
        module "inner" {{ source = "{SOURCE}" }}
        output "paths" {{ value = module.inner.paths }}
        #- main.tf
        module "outer" {{
          source = "{SOURCE}//modules/outer"
          count  = 1
        }}
        module "a" {{ source = "./local" }}
        module "b" {{ source = "./local" }}
        output "paths" {{ value = concat(module.outer[0].paths, module.a.paths, module.b.paths) }}
        "#
    )));
    let absolute_path = sandbox.resolve_path("repository");
    sandbox.write_files(&format!(
        "#- absolute.tf\nmodule \"absolute\" {{ source = {absolute_path:?} }}\n\
         output \"absolute\" {{ value = module.absolute.paths[0] }}"
    ));
    sandbox.run_apply();
    let expected = json!([
        ".terraform/modules/outer/modules/outer",
        ".terraform/modules/outer",
        ".terraform/modules/outer.remote",
        ".terraform/modules/a.inner",
        ".",
        ".terraform/modules/b.inner",
        ".",
    ]);
    assert_eq!(sandbox.run_cairn("output --json paths").assert_success().parse_json(), expected);
    assert_eq!(sandbox.expect_success("output --raw absolute"), ".terraform/modules/absolute");
    assert_eq!(
        sandbox.read_file(".terraform/modules/absolute/main.tf"),
        sandbox.read_file("repository/main.tf")
    );

    let sandbox = sandbox.with_env("TF_DATA_DIR", "data");
    sandbox.run_apply();
    assert_eq!(
        sandbox.run_cairn("output --json paths").assert_success().parse_json()[1],
        "data/modules/outer"
    );
}

#[test]
fn components_and_embedded_stacks_write_to_their_own_directories() {
    let providers = r#"
        required_providers {
          terraform = { source = "terraform.io/builtin/terraform" }
        }
        provider "terraform" "main" {}"#;
    let format_component = |name: &str, source: &str, label: &str| {
        format!(
            r#"
        component "{name}" {{
          source    = "{source}"
          inputs    = {{ label = {label} }}
          providers = {{ terraform = provider.terraform.main }}
        }}"#
        )
    };
    let [first, second] =
        ["a", "b"].map(|name| format_component(name, &format!("{SOURCE}//module"), &format!("{name:?}")));
    let inner = format_component("inner", "../module", "\"inner\"");
    let sandbox = publish_repository(Sandbox::new(&format!(
        r#"
        #- repository/module/label.txt
        packaged
        #- repository/module/main.tf
        variable "label" {{}}
        resource "terraform_data" "a" {{
          provisioner "local-exec" {{ command = "echo ${{var.label}} >> ${{path.root}}/label.txt" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo destroyed >> ${{path.module}}/label.txt"
          }}
        }}
        #- repository/stack/main.tfcomponent.hcl{providers}{inner}
        #- main.tfcomponent.hcl{providers}{first}
        stack "a" {{ source = "{SOURCE}//stack" }}
        stack "b" {{ source = "{SOURCE}//stack" }}
        #- b.tfcomponent.hcl{second}
        "#
    )));
    sandbox.run_apply();
    let read_label = |key: &str| sandbox.read_file(&format!(".terraform/modules/{key}/module/label.txt"));
    for (key, label) in [("a", "a"), ("b", "b"), ("stack+a", "inner"), ("stack+b", "inner")] {
        assert_eq!(read_label(key), format!("packaged\n{label}\n"));
    }

    sandbox.replace_text("b.tfcomponent.hcl", "component \"b\" {", "removed {\n  from = component.b");
    sandbox.replace_text("b.tfcomponent.hcl", "inputs    = { label = \"b\" }", "");
    sandbox.run_apply();
    assert_eq!(read_label("b"), "packaged\nb\ndestroyed\n");
}

fn copy_legacy_project() -> Sandbox {
    let sandbox = Sandbox::from_directory("tests/modules/legacy-paths");
    fs::create_dir(sandbox.resolve_path("cairn.state")).unwrap();
    fs::rename(sandbox.resolve_path("default.db"), sandbox.resolve_path("cairn.state/default.db")).unwrap();
    publish_repository(sandbox)
}

#[test]
fn object_that_depends_on_legacy_module_path_is_kept_until_replaced() {
    let sandbox = copy_legacy_project();
    let outcome = sandbox.run_cairn("plan --detailed-exitcode").assert_success();
    assert_contains(&outcome.stderr, &["Previous paths are kept", "module.database.terraform_data.schema"]);
    let get_id = || {
        sandbox.run_cairn("state export").assert_success().parse_json()["resources"][1]["instances"][0]["attributes"]["id"]
            .clone()
    };
    let id = get_id();
    sandbox.expect_success("apply --auto-approve --var text=second");
    sandbox.expect_success("apply --auto-approve");
    assert!(id.is_string() && get_id() == id);

    sandbox.expect_success("apply --auto-approve --replace module.database.terraform_data.schema");
    assert_ne!(get_id(), id);
    assert!(
        !sandbox.run_cairn("plan --detailed-exitcode").assert_success().stderr.contains("Previous paths")
    );
}

#[test]
fn object_that_depends_on_legacy_working_directory_is_kept() {
    let sandbox = copy_legacy_project();
    let mut command = sandbox.build_cairn_command("-C project plan --detailed-exitcode");
    let outcome = Outcome::from_command(command.current_dir(sandbox.resolve_path(".."))).assert_success();
    assert_contains(&outcome.stderr, &["Previous paths are kept", "terraform_data.location"]);
}

#[test]
fn legacy_saved_plan_is_applied_with_its_paths() {
    let sandbox = copy_legacy_project();
    sandbox.expect_success("apply second.plan");
    sandbox.expect_success("plan --detailed-exitcode --var text=second");
}

#[test]
fn legacy_directory_is_not_kept_for_two_calls() {
    let sandbox = copy_legacy_project();
    sandbox
        .write_files(&format!("#- other.tf\nmodule \"other\" {{\n  source = \"{SOURCE}\"\n  text = 1\n}}"));
    assert_contains(
        &sandbox.expect_failure("apply --auto-approve"),
        &["Objects depend on paths that have changed", "--replace"],
    );
    sandbox.expect_success("apply --auto-approve --replace module.database.terraform_data.schema");
    sandbox.expect_success("plan --detailed-exitcode");
}
