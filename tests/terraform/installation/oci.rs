//! Module packages and provider mirrors in OCI registries.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testsupport::Outcome;

use super::{
    LOCK_FILE, Project, Release, Reply, Server, assert_error_contains, format_module, format_module_call,
    packing, write_file,
};

const MODULE_TYPE: &str = "application/vnd.opentofu.modulepkg";
const TARGET_TYPE: &str = "application/vnd.opentofu.provider-target";
const MANIFEST_MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX_MEDIA_TYPE: &str = "application/vnd.oci.image.index.v1+json";

/// Serves `bytes` as a manifest or blob by digest and under each of `tags`, and returns its descriptor.
fn publish_content(server: &Server, path: &str, tags: &[&str], media_type: &str, bytes: Vec<u8>) -> Value {
    let digest = format!("sha256:{}", packing::compute_sha256(&bytes));
    let reply = Reply::ok(bytes.clone()).with_header("Content-Type", media_type);
    for reference in tags.iter().copied().chain([&*digest]) {
        server.serve_path(
            &format!("/v2/{path}/{reference}"),
            reply.clone().with_header("Docker-Content-Digest", &digest),
        );
    }
    json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
}

fn publish_archive(
    server: &Server,
    repository: &str,
    tags: &[&str],
    artifact_type: &str,
    archive: Vec<u8>,
) -> Value {
    let layer = publish_content(server, &format!("{repository}/blobs"), &[], "archive/zip", archive);
    let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST_MEDIA_TYPE, "artifactType": artifact_type, "layers": [layer]});
    let path = format!("{repository}/manifests");
    publish_content(server, &path, tags, MANIFEST_MEDIA_TYPE, manifest.to_string().into())
}

/// Publishes a module with the output `name` as `team/net:TAG`, and returns the digest of its manifest.
fn publish_module(server: &Server, tag: &str, name: &str) -> String {
    let archive =
        packing::build_zip(&[("main.tf", &format_module(name)), ("part/main.tf", &format_module("part"))]);
    publish_archive(server, "team/net", &[tag], MODULE_TYPE, archive)["digest"].as_str().unwrap().into()
}

fn create_project(server: &Server, suffix: &str) -> Project {
    Project::with_module_call(&format!("oci://{}/team/net{suffix}", server.host), "")
}

#[test]
fn installs_module_by_tag_or_digest() {
    let server = Server::start_listener();
    let digest = publish_module(&server, "v1", "first");
    publish_module(&server, "latest", "second");
    let load_outputs = |suffix: &str| create_project(&server, suffix).load_called_outputs();
    assert_eq!(load_outputs("").unwrap(), "second");
    assert_eq!(load_outputs("?tag=v1").unwrap(), "first");
    assert_eq!(load_outputs(&format!("?digest={digest}")).unwrap(), "first");
    assert_eq!(load_outputs("//part?tag=v1").unwrap(), "part");
    assert_error_contains(load_outputs("?tag=missing"), "404");
    for invalid in [":v1", "?tag=../x", "?digest=sha256:0", "?ref=v1", &format!("?tag=v1&digest={digest}")] {
        assert_error_contains(load_outputs(invalid), "An OCI source is");
    }
}

#[test]
fn rejects_other_artifact_type_and_altered_content() {
    let server = Server::start_listener();
    publish_archive(&server, "team/net", &["image"], "application/example", Vec::new());
    assert_error_contains(
        create_project(&server, "?tag=image").load_called_outputs(),
        "its artifactType is not",
    );

    let digest = publish_module(&server, "v1", "first");
    server.serve_once(&format!("/v2/team/net/manifests/{digest}"), |reply| {
        reply.with_json_member("added", json!(1))
    });
    assert_error_contains(
        create_project(&server, &format!("?digest={digest}")).load_called_outputs(),
        "checksum",
    );

    publish_archive(&server, "team/net", &["v2"], MODULE_TYPE, b"original".into());
    server.serve_path(
        &format!("/v2/team/net/blobs/sha256:{}", packing::compute_sha256(b"original")),
        Reply::ok("other"),
    );
    assert_error_contains(create_project(&server, "?tag=v2").load_called_outputs(), "checksum");
}

#[test]
fn saved_plan_pins_digest_of_tag() {
    let server = Server::start_listener();
    publish_module(&server, "latest", "first");
    let project = create_project(&server, "");
    project.write_file("outputs.tf", "output \"names\" { value = keys(module.m) }");
    project.run_cairn("terraform init").unwrap();
    project.run_cairn("terraform plan -out=saved").unwrap();
    publish_module(&server, "latest", "second");
    for directory in [project.dir.join(".cairn"), project.dir.join(".terraform"), project.home.join(".cache")]
    {
        _ = std::fs::remove_dir_all(directory);
    }
    assert!(project.run_cairn("terraform apply saved").unwrap().contains("\"first\""));
}

/// Installs a module after one `challenge`, and returns the `Authorization` header of the blob's request.
fn install_after_challenge(server: &Server, project: &Project, challenge: &str) -> Result<String, String> {
    publish_module(server, "latest", "first");
    server.serve_once("/v2/team/net/manifests/latest", |_| {
        Reply::status(401).with_header("WWW-Authenticate", challenge)
    });
    project.run_cairn("init --upgrade")?;
    Ok(server.find_requests("/blobs/").pop().unwrap().authorization.unwrap())
}

fn format_basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

#[test]
fn most_specific_credentials_answer_challenge() {
    let server = Server::start_listener();
    let (project, host) = (create_project(&server, ""), &server.host);
    let install = |project: &Project| install_after_challenge(&server, project, "Basic realm=\"registry\"");
    assert_error_contains(install(&project), "oci_credentials");

    let write_logins = |project: &Project, file: &str, prefix: String, login: &str| {
        let other = json!({"auth": BASE64_STANDARD.encode("other:secret")});
        let auths =
            json!({prefix: {"auth": BASE64_STANDARD.encode(login)}, format!("{host}/team/ne"): other});
        write_file(&project.home.join(file), json!({"auths": auths}).to_string());
    };
    write_logins(&project, ".docker/config.json", format!("https://{host}/v1/"), "docker:secret");
    assert_eq!(install(&project).unwrap(), format_basic("docker:secret"));
    project.write_cli_config(&format!(
        "oci_credentials {host:?} {{\n username = \"cli\"\n password = \"secret\"\n}}"
    ));
    assert_eq!(install(&project).unwrap(), format_basic("cli:secret"));
    write_logins(&project, ".config/containers/auth.json", format!("{host}/team"), "team:secret");
    assert_eq!(install(&project).unwrap(), format_basic("team:secret"));
    project.write_cli_config("oci_default_credentials { discover_ambient_credentials = false }");
    assert_error_contains(install(&project), "oci_credentials");
}

#[test]
fn exchanges_login_from_credential_helper_for_token() {
    let server = Server::start_listener();
    let mut project = create_project(&server, "");
    let helper = project.home.join("docker-credential-sample");
    write_file(
        &helper,
        "#!/bin/sh\nread -r url\necho \"{\\\"Username\\\": \\\"$1\\\", \\\"Secret\\\": \\\"$url\\\"}\"\n",
    );
    std::fs::set_permissions(&helper, std::fs::Permissions::from_mode(0o755)).unwrap();
    project.set_variable("PATH", &project.home.display().to_string());
    write_file(&project.home.join(".docker/config.json"), r#"{"credsStore": "sample"}"#);
    let realm = server.serve_path("/token", Reply::json(json!({"token": "issued"})));
    let challenge = format!("Bearer service=\"a,b\",realm={realm:?}");
    assert_eq!(install_after_challenge(&server, &project, &challenge).unwrap(), "Bearer issued");
    let request = server.find_requests("/token").pop().unwrap();
    assert_eq!(request.target, "/token?scope=repository%3Ateam%2Fnet%3Apull&service=a%2Cb");
    assert_eq!(request.authorization.unwrap(), format_basic(&format!("get:https://{}", server.host)));

    let insecure = challenge.replace("https:", "http:");
    assert_error_contains(install_after_challenge(&server, &project, &insecure), "must use HTTPS");
}

/// Publishes versions 1.0.0 and 2.0.0+build of `acme/sample`, and creates a project that uses the mirror.
fn create_mirror_project(server: &Server, template: &str, version: &str) -> Project {
    let platform = install::get_current_platform();
    let (os, architecture) = platform.split_once('_').unwrap();
    for tag in ["1.0.0", "2.0.0_build"] {
        let archive = Release::new("sample", tag, platform.clone(), "").archive;
        let mut target = publish_archive(server, "mirror/acme/sample", &[], TARGET_TYPE, archive);
        target["artifactType"] = TARGET_TYPE.into();
        target["platform"] = json!({"os": os, "architecture": architecture});
        let index = json!({
            "schemaVersion": 2,
            "mediaType": INDEX_MEDIA_TYPE,
            "artifactType": "application/vnd.opentofu.provider",
            "manifests": [target],
        });
        publish_content(
            server,
            "mirror/acme/sample/manifests",
            &[tag],
            INDEX_MEDIA_TYPE,
            index.to_string().into(),
        );
    }
    let first_page =
        Reply::json(json!({"tags": ["latest", "1.0.0"]})).with_header("Link", "</page-2>; rel=\"next\"");
    server.serve_path("/v2/mirror/acme/sample/tags/list", first_page);
    server.serve_path("/page-2", Reply::json(json!({"tags": ["2.0.0_build"]})));
    let project = Project::with_required_provider("acme/sample", version);
    project.write_file("other.tofu", "");
    project.write_cli_config(&format!(
        "provider_installation {{\n oci_mirror {{\n repository_template = \"{}/mirror/{template}\"\n \
         include = [\"registry.opentofu.org/*/*\"]\n }}\n}}",
        server.host
    ));
    project
}

#[test]
fn installs_provider_from_mirror() {
    let server = Server::start_listener();
    for (constraint, expected) in [("< 2.0.0", "sample 1.0.0 "), (">= 1.0.0", "sample 2.0.0_build ")] {
        let project = create_mirror_project(&server, "${namespace}/${type}", constraint);
        assert!(project.install_and_read_executable().unwrap().starts_with(expected));
        assert!(["h1:", "zh:"].iter().all(|scheme| project.read_file(LOCK_FILE).contains(scheme)));
        assert_error_contains(
            project.run_cairn("providers lock --platform plan9_386"),
            "for plan9_386 was found in the OCI repository",
        );
    }
}

#[test]
fn template_must_use_each_unconstrained_part() {
    let server = Server::start_listener();
    assert_error_contains(
        create_mirror_project(&server, "acme/${type}", "1.0.0").install_providers(),
        "${namespace}",
    );
    let project = create_mirror_project(&server, "${namespace}/${type}/${other}", "1.0.0");
    assert_error_contains(project.install_providers(), "may use only");
}

#[test]
#[ignore = "needs tofu"]
fn opentofu_installs_from_the_same_registry_and_accepts_the_lock_file() {
    let server = Server::start_listener();
    let project = create_mirror_project(&server, "${namespace}/${type}", "1.0.0");
    publish_module(&server, "v1", "first");
    // OpenTofu checks the API version first.
    server.serve_path("/v2/", Reply::ok("{}"));
    project
        .write_file("module.tf", &format_module_call(&format!("oci://{}/team/net?tag=v1", server.host), ""));
    project.install_providers().unwrap();
    Outcome::from_command(project.build_command("tofu").args(["init", "-lockfile=readonly"]))
        .assert_success();
    assert!(project.read_file(".terraform/modules/m/main.tf").contains("first"));
}
