//! The provider registry protocol.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{
    LOCK_FILE, Project, Publisher, Registry, Release, Reply, assert_error_contains, packing,
};

#[test]
fn installs_and_locks_newest_allowed_release() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["1.2.0", "1.10.0", "1.11.0-rc1", "2.0.0"]);
    let project = Project::with_required_provider(&source, "~> 1.2");
    let [provider] = &project.install_providers().unwrap()[..] else { panic!("expected one provider") };
    let [release, other] = Release::build_for_both_platforms("box", "1.10.0");
    assert_eq!(project.read_file(&provider.executable), release.program);
    assert_ne!(provider.executable.metadata().unwrap().permissions().mode() & 0o100, 0);
    let lock = project.read_file(LOCK_FILE);
    for expected in
        ["\"1.10.0\"", "\"~> 1.2\"", &provider.checksum, &release.compute_zh(), &other.compute_zh()]
    {
        assert!(lock.contains(expected), "{expected} is not in {lock}");
    }
    assert_eq!(project.take_progress(), format!("Downloading {source} 1.10.0\nInstalled {source} 1.10.0\n"));
}

#[test]
fn skips_release_with_unsupported_protocol() {
    let registry = Registry::start_server();
    let source = registry.publish_provider("box", &["1.0.0"]);
    let versions = json!([{"version": "1.0.0", "protocols": ["4.0", "5.1"]}, {"version": "2.0.0", "protocols": ["4.0"]}]);
    registry.serve_path(
        "/v1/providers/acme/box/versions",
        Reply::json(json!({"versions": versions, "warnings": ["Archived."]})),
    );
    let project = Project::with_required_provider(&source, ">= 1");
    assert!(project.install_and_read_executable().unwrap().starts_with("box 1.0.0"));
    assert!(project.take_progress().contains("Archived."));
}

#[test]
fn reports_every_provider_that_fails_to_install() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), ">= 2");
    project.write_file(
        "child/main.tf",
        &crate::support::format_requirement(&format!("{}/acme/absent", registry.host), "1.0.0"),
    );
    project.write_file("call.tf", &crate::support::format_module_call("./child", ""));
    let error = assert_error_contains(project.install_providers(), "The newest there is 1.0.0");
    assert!(error.contains("acme/absent: No version was found"), "{error}");
    assert!(!project.dir.join(LOCK_FILE).exists());
}

/// Applies `corrupt` to a valid release, and asserts that nothing is installed or locked.
#[track_caller]
fn assert_install_fails(corrupt: impl FnOnce(&Registry, &Release), expected: &str) {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    corrupt(&registry, &Release::build_for_both_platforms("box", "1.0.0")[0]);
    assert_error_contains(project.install_providers(), expected);
    let files =
        walkdir::WalkDir::new(&project.dir).into_iter().map(|entry| entry.unwrap().file_name().to_owned());
    let names: Vec<_> = files.map(|name| name.into_string().unwrap()).collect();
    assert!(
        !names.iter().any(|name| name == LOCK_FILE || name.starts_with("terraform-provider")),
        "{names:?}"
    );
}

const CHECKSUMS_PATH: &str = "/files/box_1.0.0_SHA256SUMS";
const SIGNATURE_PATH: &str = "/files/box_1.0.0_SHA256SUMS.sig";

#[test]
fn rejects_archive_with_wrong_checksum() {
    let other = packing::build_zip(&[("terraform-provider-box", "other")]);
    assert_install_fails(
        |registry, release| drop(registry.serve_path(&release.format_url_path(), Reply::ok(other))),
        "does not match its published checksum",
    );
}

#[test]
fn rejects_checksums_modified_after_signing() {
    let build_single_checksum = |release: &Release| {
        Reply::ok(format!("{}  {}\n", packing::compute_sha256(&release.archive), release.file_name))
    };
    assert_install_fails(
        |registry, release| drop(registry.serve_path(CHECKSUMS_PATH, build_single_checksum(release))),
        "none of the keys",
    );
}

#[test]
fn rejects_signature_by_unlisted_key() {
    let corrupt = |registry: &Registry, release: &Release| {
        let sums = format!("{}  {}\n", packing::compute_sha256(&release.archive), release.file_name);
        registry.serve_path(SIGNATURE_PATH, Reply::ok(Publisher::new(2).sign_text(&sums)));
        registry.serve_path(CHECKSUMS_PATH, Reply::ok(sums));
    };
    assert_install_fails(corrupt, "none of the keys");
}

#[test]
fn rejects_malformed_signature() {
    for body in ["", "<html>Not found</html>"] {
        assert_install_fails(
            |registry, _| drop(registry.serve_path(SIGNATURE_PATH, Reply::ok(body))),
            "not an OpenPGP signature",
        );
    }
}

#[test]
fn rejects_archive_missing_from_signed_checksums() {
    let corrupt = |registry: &Registry, release: &Release| {
        let sums = format!("{}  {}\n", packing::compute_sha256(b"other"), release.file_name);
        registry.serve_path(SIGNATURE_PATH, Reply::ok(Publisher::new(1).sign_text(&sums)));
        registry.serve_path(CHECKSUMS_PATH, Reply::ok(sums));
    };
    assert_install_fails(corrupt, "not among the signed ones");
}

#[test]
fn persistently_truncated_download_installs_nothing() {
    assert_install_fails(
        |registry, release| {
            drop(
                registry.serve_path(
                    &release.format_url_path(),
                    Reply::ok(release.archive.clone()).truncate_body(),
                ),
            )
        },
        "broke off",
    );
}

#[test]
fn retries_truncated_download() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    let [release, _] = Release::build_for_both_platforms("box", "1.0.0");
    registry.serve_once(&release.format_url_path(), Reply::truncate_body);
    assert_eq!(project.install_and_read_executable().unwrap(), release.program);
}

#[test]
fn rejects_missing_or_insecure_service() {
    let override_discovery = |services| {
        move |registry: &Registry, _: &Release| {
            drop(registry.serve_path("/.well-known/terraform.json", Reply::json(services)))
        }
    };
    assert_install_fails(
        override_discovery(json!({"login.v1": {}})),
        "does not offer the service providers.v1",
    );
    assert_install_fails(
        |registry, release| {
            override_discovery(json!({"providers.v1": format!("http://{}/", registry.host)}))(
                registry, release,
            )
        },
        "must use HTTPS",
    );
}
