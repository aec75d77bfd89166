//! Terraform's data directory, and exported mirrors.

use std::fs;
use std::path::Path;

use install::get_current_platform;
use serde_json::json;

use crate::support::{
    LOCK_FILE, OTHER_PLATFORM, Project, Registry, Server, assert_error_contains, block_on, format_module,
};

#[test]
fn modules_that_terraform_downloaded_need_no_network() {
    let server = Server::start_listener();
    let registry_source = format!("{}/acme/vpc/any//modules/a", server.host);
    for (source, version) in
        [(registry_source, Some("1.2.0")), (server.format_url("/vpc.zip//modules/a"), None)]
    {
        let project = Project::with_module_call(&source, "");
        project.write_file(".terraform/modules/m/vpc-1.2.0/modules/a/main.tf", &format_module("downloaded"));
        let record = json!({"Key": "m", "Source": source, "Version": version, "Dir": ".terraform/modules/m/vpc-1.2.0/modules/a"});
        project.write_file(".terraform/modules/modules.json", &json!({"Modules": [record]}).to_string());
        assert_eq!(project.load_called_outputs().unwrap(), "downloaded");
    }
    assert_eq!(server.find_requests("").len(), 0);
}

#[test]
fn exported_mirror_installs_the_locked_packages() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("cloud", &["1.0.0"]);
    let project = Project::with_required_provider(&source, ">= 1.0");
    let executable = project.install_and_read_executable().unwrap();
    registry.publish_provider("cloud", &["1.0.0", "2.0.0"]);
    let export_mirror = |platform: &str, uses_lock_file| {
        let (installer, platforms) = (project.create_installer(), [platform.to_owned()]);
        let requirements = project.load_configuration().unwrap().requirements;
        let mirror = Path::new("mirror");
        block_on(installer.mirror_providers(&requirements, mirror, &platforms, uses_lock_file)).unwrap()[0]
            .1
            .to_string()
    };
    assert_eq!(export_mirror(&get_current_platform(), true), "1.0.0");
    assert_eq!(export_mirror(OTHER_PLATFORM, true), "1.0.0");
    assert_eq!(export_mirror(OTHER_PLATFORM, false), "2.0.0");
    let read_index = |name: &str| -> serde_json::Value {
        serde_json::from_str(&project.read_file(format!("mirror/{source}/{name}"))).unwrap()
    };
    assert_eq!(read_index("index.json"), json!({"versions": {"1.0.0": {}, "2.0.0": {}}}));
    assert_eq!(read_index("1.0.0.json")["archives"].as_object().unwrap().len(), 2);

    let mut offline = Project::with_required_provider(&source, ">= 1.0");
    offline.write_file(LOCK_FILE, &project.read_file(LOCK_FILE));
    offline.options.filesystem_mirror = Some(project.dir.join("mirror"));
    let request_count = registry.find_requests("").len();
    assert_eq!(offline.install_and_read_executable().unwrap(), executable);
    assert_eq!(registry.find_requests("").len(), request_count);
}

#[test]
fn modified_provider_in_data_directory_is_not_run() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("cloud", &["1.0.0"]);
    let mut project = Project::with_required_provider(&source, "1.0.0");
    let executable = project.install_and_read_executable().unwrap();
    fs::remove_dir_all(project.dir.join(".cairn")).unwrap();
    let package = format!(".terraform/providers/{source}/1.0.0/{}", get_current_platform());
    project.write_file(&format!("{package}/terraform-provider-cloud"), "modified");
    project.write_cli_config("provider_installation {}");
    assert_error_contains(project.install_providers(), "No package");

    project.write_cli_config("");
    project.options.writes_data_directory = true;
    assert_eq!(project.install_and_read_executable().unwrap(), executable);
    assert!(project.dir.join(package).is_symlink());
}

#[test]
fn packing_error_names_the_unreadable_file() {
    let directory = tempfile::tempdir().unwrap();
    let result = archives::pack_zip(directory.path(), &["absent".into()], &directory.path().join("out.zip"));
    assert_eq!(result.unwrap_err().path, directory.path().join("absent"));
}
