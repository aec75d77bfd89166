//! Filesystem and network mirrors, and `--plugin-dir`.

use std::path::Path;

use crate::support::{LOCK_FILE, Project, Registry, Release, assert_error_contains, write_file};

/// Returns the source of a provider that `registry` does not list, and a project that requires it.
fn require_unpublished_provider(registry: &Registry) -> (String, Project) {
    let source = format!("{}/acme/box", registry.host);
    let project = Project::with_required_provider(&source, ">= 1");
    (source, project)
}

fn write_unpacked_provider(mirror: &Path, source: &str, version: &str, program: &str) {
    let platform = install::get_current_platform();
    write_file(
        &mirror.join(format!("{source}/{version}/{platform}/terraform-provider-box_v{version}")),
        program,
    );
}

#[test]
fn plugin_dir_is_exclusive_and_persisted() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["9.0.0"]);
    let mut project = Project::with_required_provider(&source, ">= 1");
    write_unpacked_provider(&project.home, &source, "1.0.0", "old");
    write_unpacked_provider(&project.home, &source, "1.1.0", "new");
    project.options.plugin_dirs = vec![project.home.clone()];
    assert_eq!(project.install_and_read_executable().unwrap(), "new");

    project.options.plugin_dirs.clear();
    project.options.upgrade = true;
    assert_eq!(project.install_and_read_executable().unwrap(), "new");
    assert!(registry.find_requests("").is_empty());

    project.options.plugin_dirs = vec!["".into()];
    assert!(project.install_and_read_executable().unwrap().starts_with("box 9.0.0"));
}

#[test]
fn mirror_package_must_match_lock_file() {
    let (source, project) = require_unpublished_provider(&Registry::start_server());
    let implied = project.home.join(".terraform.d/plugins");
    write_unpacked_provider(&implied, &source, "1.0.0", "locked");
    assert_eq!(project.install_and_read_executable().unwrap(), "locked");
    write_unpacked_provider(&implied, &source, "1.0.0", "altered");
    assert_error_contains(project.install_providers(), "matches none of the checksums");
}

#[test]
fn installs_archive_from_filesystem_mirror() {
    let (source, project) = require_unpublished_provider(&Registry::start_server());
    for release in Release::build_for_both_platforms("box", "1.0.0") {
        write_file(&project.dir.join(format!("vendor/{source}/{}", release.file_name)), release.archive);
    }
    project.write_cli_config("provider_installation { filesystem_mirror { path = \"vendor\" } }");
    assert_eq!(
        project.install_and_read_executable().unwrap(),
        Release::build_for_both_platforms("box", "1.0.0")[0].program
    );
    project.lock_platforms(&[crate::support::OTHER_PLATFORM]).unwrap();
    assert_eq!(project.read_file(LOCK_FILE).matches("h1:").count(), 2);
}

#[test]
fn verifies_network_mirror_checksums() {
    let registry = Registry::start_server();
    let [release, other] = Release::build_for_both_platforms("box", "1.0.0");
    let install_from_mirror = |hashes: &[&str]| {
        let (source, project) = require_unpublished_provider(&registry);
        project.write_cli_config(&registry.publish_in_mirror(&source, "1.0.0", &release, hashes));
        project.install_providers()
    };
    let h1 = install_from_mirror(&[]).unwrap().remove(0).checksum;
    assert_eq!(install_from_mirror(&[&h1]).unwrap()[0].checksum, h1);
    assert_eq!(install_from_mirror(&[&release.compute_zh()]).unwrap()[0].checksum, h1);
    assert_error_contains(install_from_mirror(&["h1:b3RoZXI="]), "does not match its published checksum");
    assert_error_contains(
        install_from_mirror(&[&other.compute_zh()]),
        "does not match its published checksum",
    );
    assert!(registry.find_requests("/v1/").is_empty());
}

#[test]
fn patterns_select_installation_methods() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["2.0.0"]);
    let install_with_filters = |mirror: &str, direct: &str| {
        let project = Project::with_required_provider(&source, ">= 1");
        write_unpacked_provider(&project.dir.join("vendor"), &source, "1.0.0", "vendored");
        project.write_cli_config(&format!(
            "provider_installation {{\n filesystem_mirror {{\n path = \"vendor\"\n {mirror}\n }}\n direct {{\n {direct}\n }}\n}}"
        ));
        project.install_and_read_executable()
    };
    assert!(install_with_filters("", "").unwrap().starts_with("box 2.0.0"));
    assert_eq!(
        install_with_filters("", &format!("exclude = [\"{}/acme/*\"]", registry.host)).unwrap(),
        "vendored"
    );
    assert_error_contains(
        install_with_filters("include = [\"other/*\"]", "exclude = [\"*/*/*\"]"),
        "no method in provider_installation",
    );
}

#[test]
fn development_override_is_neither_verified_nor_locked() {
    let (source, project) = require_unpublished_provider(&Registry::start_server());
    project.write_file("build/terraform-provider-box", "fresh");
    std::os::unix::fs::symlink("absent", project.dir.join("build/unrelated")).unwrap();
    project.write_cli_config(&format!(
        "provider_installation {{\n  dev_overrides {{\n    {source:?} = \"build\"\n  }}\n  direct {{}}\n}}\n"
    ));
    assert_eq!(project.install_and_read_executable().unwrap(), "fresh");
    assert!(project.take_progress().contains("unchecked"));
    assert!(!project.dir.join(LOCK_FILE).exists());
}
