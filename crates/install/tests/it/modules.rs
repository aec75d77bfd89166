//! The module registry protocol.

use config::tree::Root;
use serde_json::json;

use crate::support::{
    Project, Registry, Reply, assert_error_contains, format_module, join_output_names, packing,
};

/// Publishes `acme/net/any`, whose output is named after its version.
fn publish_versions(registry: &Registry, versions: &[&str]) -> String {
    let archive = |version: &&str| {
        let name = format!("v{}", version.replace('.', "_"));
        let files =
            [("top/main.tf", &*format_module(&name)), ("top/modules/part/main.tf", &format_module("part"))];
        registry.serve_path(&format!("/{version}.tgz"), Reply::ok(packing::build_tar_gz(&files)));
        format!("/{version}.tgz//*")
    };
    let sources: Vec<String> = versions.iter().map(archive).collect();
    let listing: Vec<_> = versions.iter().copied().zip(sources.iter().map(String::as_str)).collect();
    registry.publish_module("net", &listing)
}

#[test]
fn selects_newest_allowed_release() {
    let registry = Registry::start_server();
    let source = publish_versions(&registry, &["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc1"]);
    let called = |extra_arguments| Project::with_module_call(&source, extra_arguments).load_called_outputs();
    assert_eq!(called("").unwrap(), "v2_0_0");
    assert_eq!(called("version = \"~> 1.2\"").unwrap(), "v1_10_0");
    assert_eq!(called("version = \"3.0.0-rc1\"").unwrap(), "v3_0_0-rc1");
    assert_error_contains(called("version = \">= 4\""), "No version that matches \">= 4.0.0\"");
    assert_error_contains(
        Project::with_module_call(&source.replace("net", "other"), "").load_called_outputs(),
        "404",
    );
}

#[test]
fn subdirectory_is_relative_to_registry_location() {
    let registry = Registry::start_server();
    let source = publish_versions(&registry, &["1.0.0"]);
    assert_eq!(
        Project::with_module_call(&format!("{source}//modules/part"), "").load_called_outputs().unwrap(),
        "part"
    );
}

#[test]
fn installed_version_is_reused_without_requests_until_upgrade() {
    let registry = Registry::start_server();
    let mut project = Project::with_module_call(&publish_versions(&registry, &["1.0.0"]), "");
    project.load_called_outputs().unwrap();
    publish_versions(&registry, &["1.0.0", "1.1.0"]);
    let requests = registry.find_requests("").len();
    assert_eq!(project.load_called_outputs().unwrap(), "v1_0_0");
    assert_eq!(registry.find_requests("").len(), requests);
    project.options.upgrade = true;
    assert_eq!(project.load_called_outputs().unwrap(), "v1_1_0");
}

#[test]
fn reads_download_location_from_response_body() {
    let registry = Registry::start_server();
    let source = publish_versions(&registry, &["1.0.0"]);
    let pointer = Reply::json(json!({"location": registry.format_url("/1.0.0.tgz//top")}));
    registry.serve_path("/v1/modules/acme/net/any/1.0.0/download", pointer);
    assert_eq!(Project::with_module_call(&source, "").load_called_outputs().unwrap(), "v1_0_0");
}

#[test]
fn rejects_local_download_location() {
    let registry = Registry::start_server();
    let project = Project::new(&[("private/main.tf", "")]);
    let private = project.dir.join("private");
    for location in [format!("file://{}", private.display()), format!("git::file://{}", private.display())] {
        project.write_file(
            "main.tf",
            &crate::support::format_module_call(&registry.publish_module("net", &[("1.0.0", &location)]), ""),
        );
        assert_error_contains(
            project.load_called_outputs(),
            "neither a remote Git repository nor an archive",
        );
    }
}

#[test]
fn components_and_embedded_stacks_share_one_download() {
    let registry = Registry::start_server();
    let net = publish_versions(&registry, &["1.0.0"]);
    let block = |kind: &str, name: &str, source: &str| {
        format!("{kind} {name:?} {{\n source = {source:?}\n version = \"1.0.0\"\n}}\n")
    };
    let inner = packing::build_zip(&[("a.tfcomponent.hcl", &block("component", "inner", &net))]);
    let stack =
        registry.publish_module("stack", &[("1.0.0", &registry.serve_path("/stack.zip", Reply::ok(inner)))]);
    let text = block("component", "outer", &net) + &block("stack", "s", &stack);
    let Root::Stack(tree) = Project::new(&[("a.tfcomponent.hcl", &text)]).load_configuration().unwrap().root
    else {
        panic!("expected a root stack")
    };
    assert_eq!(join_output_names(&tree.stacks["s"].components["inner"]), "v1_0_0");
    assert!(std::sync::Arc::ptr_eq(&tree.components["outer"], &tree.stacks["s"].components["inner"]));
    assert_eq!(registry.find_requests(".tgz").len(), 1);
}
