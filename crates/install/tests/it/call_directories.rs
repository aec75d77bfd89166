//! The directory of each call of a remote module.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{Project, Registry, Reply, format_module, packing};

const MANIFEST: &str = ".terraform/modules/modules.json";

/// Creates a project that calls a module with the versions 1.0.0 and 2.0.0. Returns it and the module's source.
fn create_project() -> (Project, String) {
    let registry = Registry::start_server();
    let first = packing::build_zip(&[("main.tf", &format_module("first")), ("obsolete.txt", "")]);
    let second = packing::build_zip(&[("main.tf", &format_module("second"))]);
    let [first_url, second_url] = [("/1.zip", first), ("/2.zip", second)]
        .map(|(path, archive)| registry.serve_path(path, Reply::ok(archive)));
    let source = registry.publish_module("sample", &[("1.0.0", &first_url), ("2.0.0", &second_url)]);
    (Project::with_module_call(&source, "version = \">= 1.0.0\""), source)
}

/// Writes what `terraform init` would for version 1.0.0, with a modification time after all earlier writes.
fn simulate_terraform_init(project: &Project, source: &str) {
    project.write_file(".terraform/modules/m/main.tf", &format_module("first"));
    project.write_file(".terraform/modules/m/.git/HEAD", "");
    let records = json!([
        {"Key": "", "Source": "", "Dir": "."},
        {"Key": "m", "Source": source, "Version": "1.0.0", "Dir": ".terraform/modules/m"},
        {"Key": "m.child", "Source": "./child", "Dir": ".terraform/modules/m/child"},
    ]);
    project.write_file(MANIFEST, &json!({"Modules": records}).to_string());
    let manifest = fs::File::open(project.dir.join(MANIFEST)).unwrap();
    manifest.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
}

#[test]
fn generated_file_is_preserved_until_package_changes() {
    let (project, source) = create_project();
    project.write_file("main.tf", &crate::support::format_module_call(&source, "version = \"1.0.0\""));
    project.load_configuration().unwrap();
    project.write_file(".terraform/modules/m/generated.zip", "");
    fs::remove_dir_all(project.dir.join(".cairn")).unwrap();
    project.load_configuration().unwrap();
    assert!(project.dir.join(".terraform/modules/m/generated.zip").exists());

    project.write_file("main.tf", &crate::support::format_module_call(&source, "version = \"2.0.0\""));
    project.load_configuration().unwrap();
    assert_eq!(project.read_file(".terraform/modules/m/main.tf"), format_module("second"));
    assert_eq!(fs::read_dir(project.dir.join(".terraform/modules/m")).unwrap().count(), 1);
}

#[test]
fn deleted_directory_is_restored() {
    let (project, _) = create_project();
    project.load_configuration().unwrap();
    fs::remove_dir_all(project.dir.join(".terraform/modules/m")).unwrap();
    project.load_configuration().unwrap();
    assert_eq!(project.read_file(".terraform/modules/m/main.tf"), format_module("second"));
}

#[test]
fn version_that_terraform_installed_is_used_and_left_intact() {
    for is_cached in [false, true] {
        let (project, source) = create_project();
        if is_cached {
            assert_eq!(project.load_called_outputs().unwrap(), "second");
        }
        simulate_terraform_init(&project, &source);
        let manifest = project.read_file(MANIFEST);
        assert_eq!(project.load_called_outputs().unwrap(), "first");
        assert_eq!(project.read_file(MANIFEST), manifest);
        assert!(project.dir.join(".terraform/modules/m/.git/HEAD").exists());
    }
}

#[test]
fn upgrade_removes_replaced_call_from_terraform_manifest() {
    let (mut project, source) = create_project();
    simulate_terraform_init(&project, &source);
    project.options.upgrade = true;
    assert_eq!(project.load_called_outputs().unwrap(), "second");
    assert_eq!(project.read_file(".terraform/modules/m/main.tf"), format_module("second"));
    assert_eq!(project.read_file(MANIFEST), r#"{"Modules":[{"Key":"","Source":"","Dir":"."}]}"#);
}
