//! Each unit's directory, environment and provider processes.

use testsupport::{Outcome, assert_contains};

use super::{CHAIN, create_tree, extend_unit};

#[test]
fn module_and_provisioners_run_in_the_working_directory_with_the_units_environment() {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files(
        r#"
        #- vpc/extra.tf
        resource "terraform_data" "job" {
          provisioner "local-exec" { command = "echo $ZONE $TF_VAR_name > result" }
        }
        output "paths" { value = "${path.module} ${path.cwd}" }"#,
    );
    extend_unit(
        &sandbox,
        "vpc",
        "terraform {\n extra_arguments \"zone\" {\n commands = [\"apply\"]\n env_vars = { ZONE = \"north\" }\n }\n}",
    );
    sandbox.run_apply();
    let paths = sandbox.expect_success("output --raw vpc.paths");
    let directory = paths.strip_prefix(". ").unwrap();
    assert!(directory.contains("/vpc/.terragrunt-cache/") && directory.ends_with("/node"), "{paths}");
    assert_eq!(sandbox.read_file(&format!("{directory}/result")), "north vpc\n");
}

#[test]
fn provider_runs_in_its_units_directory_even_with_equal_settings() {
    let sandbox = create_tree(CHAIN);
    sandbox.replace_text("root.hcl", "${get_parent_terragrunt_dir()}/world", "world");
    sandbox.write_files("#- modules/node/directory.tf\noutput \"directory\" { value = path.cwd }");
    sandbox.run_apply();
    for unit in ["vpc", "db", "app"] {
        let directory = sandbox.expect_success(&format!("output --raw {unit}.directory"));
        let objects = testprovider::ObjectDirectory::new(format!("{directory}/world")).read_objects();
        assert_eq!(Vec::from_iter(objects.iter().map(|object| &object["name"])), [unit]);
    }
}

#[test]
fn provider_that_reads_no_files_is_shared_between_equal_environments() {
    let sandbox = create_tree(CHAIN);
    let options = testprovider::Options { source: "hashicorp/null", ..Default::default() };
    let installation = testprovider::install_provider(&sandbox.get_plugin_dir(), options);
    sandbox.write_files("#- modules/node/null.tf\nresource \"null_resource\" \"this\" { name = var.name }");
    extend_unit(
        &sandbox,
        "app",
        "terraform {\n extra_arguments \"zone\" {\n commands = [\"plan\"]\n env_vars = { ZONE = \"north\" }\n }\n}",
    );
    sandbox.expect_success("plan");
    let calls = installation.read_calls();
    let find_pid =
        |name: &str| calls.iter().find(|call| call.step == "plan" && call.name == name).unwrap().pid;
    assert!(find_pid("app") != find_pid("vpc") && find_pid("app") != find_pid("db"));
    assert_eq!(calls.iter().filter(|call| call.step == "schema").count(), 2);
}

#[test]
fn units_may_lock_different_versions() {
    let sandbox = create_tree(CHAIN);
    let options = testprovider::Options { version: "2.0.0", ..Default::default() };
    let newer = testprovider::install_provider(&sandbox.get_plugin_dir(), options);
    let record_directory = format!("pwd >> '{}'\nexec ", sandbox.resolve_path("directories").display());
    let script = std::fs::read_to_string(&newer.executable).unwrap();
    std::fs::write(&newer.executable, script.replace("exec ", &record_directory)).unwrap();
    sandbox.write_files("#- db/versions.tf\nterraform {\n required_providers {\n test = { source = \"hashicorp/test\", version = \"1.0.0\" }\n }\n}");
    sandbox.run_apply();
    assert_contains(&sandbox.read_file("db/.terraform.lock.hcl"), &["\"1.0.0\""]);
    assert_contains(&sandbox.read_file("app/.terraform.lock.hcl"), &["\"2.0.0\""]);
    let directories = sandbox.read_file("directories");
    assert_contains(&directories, &["/app/", "/vpc/"]);
    assert!(!directories.contains("/db/"), "{directories}");
}

#[test]
fn package_that_several_modules_call_is_downloaded_once() {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files("#- package/main.tf\noutput \"answer\" { value = 42 }");
    let script = "cd package && git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a";
    Outcome::from_command(sandbox.build_command("sh").args(["-c", script])).assert_success();
    sandbox.write_files(&format!(
        "#- modules/node/call.tf\nmodule \"m\" {{ source = \"git::file://{}\" }}\noutput \"answer\" {{ value = module.m.answer }}",
        sandbox.resolve_path("package").display()
    ));
    let plan = sandbox.expect_success("plan");
    assert_eq!((plan.matches("Downloading git::").count(), plan.matches("= 42").count()), (1, 3), "{plan}");
}
