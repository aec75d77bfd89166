//! OpenTofu's registry, lock file entries and CLI configuration.

use serde_json::json;

use super::{
    LOCK_FILE, OTHER_PLATFORM, Project, Registry, Release, Reply, assert_error_contains, format_module,
    format_module_call, format_requirement, packing, write_file,
};

const TERRAFORM_HOST: &str = "registry.terraform.io";
const OPENTOFU_HOST: &str = "registry.opentofu.org";

fn format_lock_entry(host: &str, version: &str) -> String {
    format!("provider \"{host}/acme/sample\" {{\n  version = \"{version}\"\n}}\n")
}

/// Creates a project whose mirror has versions 1.0.0 and 2.0.0 of `acme/sample` for both registries.
fn create_project_with_mirror() -> Project {
    let project = Project::new(&[("main.tf", &format_requirement("acme/sample", ">= 1.0.0"))]);
    let mirror = project.home.join("mirror");
    for host in [TERRAFORM_HOST, OPENTOFU_HOST] {
        for version in ["1.0.0", "2.0.0"] {
            let platform = install::get_current_platform();
            let path = format!("{host}/acme/sample/{version}/{platform}/terraform-provider-sample");
            write_file(&mirror.join(path), format!("{host} {version}"));
        }
    }
    project.write_cli_config(&format!(
        "provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n    include = [\"acme/*\"]\n  }}\n}}"
    ));
    project
}

#[test]
fn opentofu_lock_entry_selects_version_and_checksum() {
    let project = create_project_with_mirror();
    project.write_file(LOCK_FILE, &format_lock_entry(OPENTOFU_HOST, "1.0.0"));
    project.write_file("cairn.hcl", "dialect = \"terraform\"");
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.opentofu.org 1.0.0");
    project.run_cairn("providers lock").unwrap();
    assert!(!project.read_file(LOCK_FILE).contains(TERRAFORM_HOST));

    project.write_file(LOCK_FILE, &project.read_file(LOCK_FILE).replace("h1:", "h1:other"));
    assert_error_contains(project.install_and_read_executable(), "matches none of the checksums");
}

#[test]
fn dialect_selects_registry_of_provider_that_is_locked_for_both_or_neither() {
    let project = create_project_with_mirror();
    project.write_file("other.tofu", "");
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.opentofu.org 2.0.0");

    let entries = format_lock_entry(OPENTOFU_HOST, "1.0.0") + &format_lock_entry(TERRAFORM_HOST, "2.0.0");
    project.write_file(LOCK_FILE, &entries);
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.opentofu.org 1.0.0");
    assert!(project.install_providers().unwrap().contains("2.0.0 for Terraform and 1.0.0 for OpenTofu"));
    project.write_file("cairn.hcl", "dialect = \"terraform\"");
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.terraform.io 2.0.0");
}

#[test]
fn inferred_dialect_uses_mirror_that_has_only_terraform_registry() {
    let project = create_project_with_mirror();
    std::fs::remove_dir_all(project.home.join("mirror").join(OPENTOFU_HOST)).unwrap();
    project.write_file("main.tofu", &project.read_file("main.tf"));
    project.write_file("cairn.hcl", "dialect = \"opentofu\"");
    assert_error_contains(project.install_and_read_executable(), OPENTOFU_HOST);
    project.write_file("cairn.hcl", "");
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.terraform.io 2.0.0");
}

#[test]
fn selected_opentofu_dialect_migrates_lock_entry_unless_host_is_explicit() {
    let mut project = create_project_with_mirror();
    project.command_line = "tofu";
    let entry = format_lock_entry(TERRAFORM_HOST, "1.0.0");
    project.write_file(LOCK_FILE, &entry);
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.opentofu.org 1.0.0");
    let lock = project.read_file(LOCK_FILE);
    assert!(lock.contains(OPENTOFU_HOST) && !lock.contains(TERRAFORM_HOST), "{lock}");

    project.write_file(LOCK_FILE, &entry);
    project.write_file("main.tf", &format_requirement("registry.terraform.io/acme/sample", ">= 1.0.0"));
    assert_eq!(project.install_and_read_executable().unwrap(), "registry.terraform.io 1.0.0");
}

#[test]
fn opentofu_dialect_reads_first_existing_cli_configuration() {
    let mut project = Project::with_required_provider("acme/sample", "1.0.0");
    project.set_variable("XDG_CONFIG_HOME", &project.home.join("xdg").display().to_string());
    project.write_file("other.tofu", "");
    for (index, file) in ["xdg/opentofu/tofurc", ".terraformrc", ".tofurc"].into_iter().enumerate() {
        let text = format!("provider_installation {{ filesystem_mirror {{ path = \"mirror-{index}\" }} }}");
        write_file(&project.home.join(file), text);
        assert_error_contains(project.install_providers(), &format!("mirror-{index}/{OPENTOFU_HOST}"));
    }
    project.command_line = "terraform";
    assert_error_contains(project.install_providers(), &format!("mirror-1/{TERRAFORM_HOST}"));
}

#[test]
fn dialect_selects_registry_of_module_without_host() {
    let registry = Registry::start_server();
    let mut project = Project::with_module_call("acme/net/any", "");
    let mut hosts = String::new();
    for (host, name) in [(TERRAFORM_HOST, "terraform"), (OPENTOFU_HOST, "opentofu")] {
        let archive = packing::build_zip(&[("main.tf", &format_module(name))]);
        let location = registry.serve_path(&format!("/{name}.zip"), Reply::ok(archive));
        let versions = json!({"modules": [{"versions": [{"version": "1.0.0"}]}]});
        registry.serve_path(&format!("/{name}/acme/net/any/versions"), Reply::json(versions));
        let download = Reply::json(json!({"location": location}));
        registry.serve_path(&format!("/{name}/acme/net/any/1.0.0/download"), download);
        let url = registry.format_url(&format!("/{name}/"));
        hosts += &format!("host {host:?} {{\n  services = {{ \"modules.v1\" = {url:?} }}\n}}\n");
    }
    project.write_cli_config(&hosts);
    assert_eq!(project.load_called_outputs().unwrap(), "terraform");
    project.command_line = "tofu";
    assert_eq!(project.load_called_outputs().unwrap(), "opentofu");
    project.write_file("main.tf", &format_module_call("registry.terraform.io/acme/net/any", ""));
    assert_eq!(project.load_called_outputs().unwrap(), "terraform");
}

#[test]
fn lock_file_records_content_checksums_of_signed_platforms() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("sample", &["1.0.0"]), "1.0.0");
    let [_, other_release] = Release::build_for_both_platforms("sample", "1.0.0");
    let [signed, unsigned] = ["A", "B"].map(|letter| format!("h1:{}A=", letter.repeat(42)));
    let packages = json!({
        OTHER_PLATFORM: {"hashes": [other_release.compute_zh(), signed]},
        "plan9_386": {"hashes": ["zh:00", unsigned]},
    });
    let platform = install::get_current_platform().replace('_', "/");
    registry.serve_once(&format!("/v1/providers/acme/sample/1.0.0/download/{platform}"), |reply| {
        reply.with_json_member("packages", packages)
    });
    project.install_providers().unwrap();
    let lock = project.read_file(LOCK_FILE);
    assert!(lock.contains(&signed) && !lock.contains(&unsigned), "{lock}");
}

#[test]
fn development_override_keeps_its_lock_entry() {
    let project = Project::with_required_provider("acme/sample", "1.0.0");
    let entry = format_lock_entry(TERRAFORM_HOST, "1.0.0");
    project.write_file(LOCK_FILE, &entry);
    project.write_file("build/terraform-provider-sample", "");
    project.write_cli_config("provider_installation {\n  dev_overrides { \"acme/sample\" = \"build\" }\n}");
    project.install_providers().unwrap();
    assert!(project.read_file(LOCK_FILE).contains(&entry));
}

#[test]
fn stack_rejects_locked_version_outside_its_constraint() {
    let project = create_project_with_mirror();
    project.write_file(LOCK_FILE, &format_lock_entry(TERRAFORM_HOST, "1.0.0"));
    std::fs::remove_file(project.dir.join("main.tf")).unwrap();
    let requirement = "required_providers {\n  sample = { source = \"acme/sample\", version = \"2.0.0\" }\n}";
    project.write_file("main.tfcomponent.hcl", &format!("{requirement}\nprovider \"sample\" \"main\" {{}}"));
    assert_error_contains(project.run_cairn("plan"), "The lock file selects version 1.0.0");
}

#[test]
fn login_stores_a_pasted_token_once_it_is_verified() {
    let (project, server) = (Project::new(&[]), super::Server::start_listener());
    let log_in = || project.run_with_input(&format!("terraform login {}", server.host), "yes\npasted\n");
    server.serve_path("/.well-known/terraform.json", Reply::json(json!({"tfe.v2": "/api/v2/"})));
    server.serve_path("/api/v2/account/details", Reply::json(json!({})));
    server.serve_once("/api/v2/account/details", |_| Reply::status(401));
    let path = project.home.join(".terraform.d/credentials.tfrc.json");
    assert!(log_in().is_err() && !path.exists());
    log_in().unwrap();
    assert_eq!(server.find_requests("/account")[1].authorization.as_deref(), Some("Bearer pasted"));
    assert!(project.read_file(path).contains("pasted"));
}
