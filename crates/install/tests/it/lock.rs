//! The lock file determines which packages are installed.

use std::fs;

use crate::support::{
    LOCK_FILE, OTHER_PLATFORM, Project, Registry, Release, Reply, assert_error_contains, format_requirement,
};

#[test]
fn locked_version_is_kept_until_upgrade() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["1.0.0"]);
    let mut project = Project::with_required_provider(&source, ">= 1");
    project.install_providers().unwrap();
    let lock = project.read_file(LOCK_FILE);
    registry.publish_provider("box", &["1.0.0", "2.0.0"]);
    fs::remove_dir_all(project.dir.join(".cairn")).unwrap();
    assert!(project.install_and_read_executable().unwrap().starts_with("box 1.0.0"));
    assert_eq!(project.read_file(LOCK_FILE), lock);

    project.write_file("main.tf", &format_requirement(&source, ">= 2"));
    assert_error_contains(project.install_providers(), "Run a provider upgrade to select again");
    project.options.upgrade = true;
    assert!(project.install_and_read_executable().unwrap().starts_with("box 2.0.0"));
    assert!(
        !project
            .read_file(LOCK_FILE)
            .contains(&Release::build_for_both_platforms("box", "1.0.0")[0].compute_zh())
    );
}

#[test]
fn rejects_signed_package_missing_from_lock_file() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["1.0.0"]);
    let project = Project::with_required_provider(&source, "1.0.0");
    let lock = format!(
        "provider {source:?} {{\n  version = \"1.0.0\"\n  hashes = [\"zh:{}\"]\n}}\n",
        "0".repeat(64)
    );
    project.write_file(LOCK_FILE, &lock);
    assert_error_contains(project.install_providers(), "matches none of the checksums");
    assert_error_contains(project.lock_platforms(&[OTHER_PLATFORM]), "matches none of the checksums");
    assert_eq!(project.read_file(LOCK_FILE), lock);
}

#[test]
fn adds_checksum_of_current_platform_to_lock_file() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    project.lock_platforms(&[OTHER_PLATFORM]).unwrap();
    assert_eq!(project.read_file(LOCK_FILE).matches("h1:").count(), 1);
    project.install_providers().unwrap();
    assert_eq!(project.read_file(LOCK_FILE).matches("h1:").count(), 2);
    assert_error_contains(
        project.lock_platforms(&["plan9_arm"]),
        "No package of version 1.0.0 for plan9_arm",
    );
    assert_error_contains(project.lock_platforms(&["../up"]), "is not OS_ARCH");
}

#[test]
fn modified_executable_is_reinstalled_or_rejected() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    let [release, _] = Release::build_for_both_platforms("box", "1.0.0");
    let executable = project.install_providers().unwrap().remove(0).executable;
    project.install_until_checksum_is_cached();
    let modify_executable = || {
        let modified = executable.metadata().unwrap().modified().unwrap();
        fs::write(&executable, "x".repeat(release.program.len())).unwrap();
        fs::File::open(&executable).unwrap().set_modified(modified).unwrap();
    };
    modify_executable();
    assert_eq!(project.install_and_read_executable().unwrap(), release.program);

    modify_executable();
    registry.serve_path(&release.format_url_path(), Reply::status(404));
    assert_error_contains(project.install_providers(), "404");
}

#[test]
fn stack_constraints_are_enforced_and_module_constraints_are_advisory() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["1.0.0", "1.5.0", "2.0.0"]);
    let stack = format!(
        "required_providers {{\n  box = {{ source = {source:?}, version = \"~> 1.0\" }}\n}}\n\
         component \"c\" {{\n  source = \"./c\"\n}}\n"
    );
    let create_project = |version| {
        Project::new(&[("a.tfcomponent.hcl", &stack), ("c/main.tf", &format_requirement(&source, version))])
    };
    assert!(create_project("< 1.5").install_and_read_executable().unwrap().starts_with("box 1.0.0"));
    let project = create_project(">= 2");
    assert!(project.install_and_read_executable().unwrap().starts_with("box 1.5.0"));
    assert!(project.take_progress().contains("its modules ask for >= 2.0.0"));
}
