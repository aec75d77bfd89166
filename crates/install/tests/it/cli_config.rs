//! Credentials and other settings from Terraform's CLI configuration.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Project, Registry, Reply, Server, assert_error_contains, write_file};

/// Returns the token that is sent to the registry after `prepare`. Asserts that downloads carry none.
fn get_sent_token(prepare: impl FnOnce(&mut Project, &str)) -> Option<String> {
    let registry = Registry::start_server();
    registry.publish_provider("box", &["1.0.0"]);
    let mut project = Project::with_required_provider("my-host.example.test/acme/box", "1.0.0");
    let host = format!(
        "host \"my-host.example.test\" {{\n services = {{ \"providers.v1\" = {:?} }}\n}}\n",
        registry.format_url("/v1/providers")
    );
    project.write_cli_config(&host);
    prepare(&mut project, &host);
    project.install_providers().unwrap();
    assert!(registry.find_requests("/files/").iter().all(|request| request.authorization.is_none()));
    registry.find_requests("/versions").remove(0).authorization
}

const CREDENTIALS: &str = "credentials \"My-Host.example.test\" {\n  token = \"block\"\n}\n";

#[test]
fn environment_token_overrides_credentials_block() {
    assert_eq!(get_sent_token(|project, _| project.set_variable("TF_TOKEN_other_test", "other")), None);
    assert_eq!(
        get_sent_token(|project, host| project.write_cli_config(&format!("{host}{CREDENTIALS}"))).unwrap(),
        "Bearer block"
    );
    let set_both_tokens = |project: &mut Project, host: &str| {
        project.write_cli_config(&format!("{host}{CREDENTIALS}"));
        project.set_variable("TF_TOKEN_my__host_example_test", "variable");
    };
    assert_eq!(get_sent_token(set_both_tokens).unwrap(), "Bearer variable");
}

#[test]
fn either_variable_selects_the_configuration_file() {
    for name in ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"] {
        let token = get_sent_token(|project, host| {
            let path = project.home.join("other.rc");
            write_file(&path, format!("{host}{CREDENTIALS}"));
            project.set_variable(name, path.to_str().unwrap());
        });
        assert_eq!(token.unwrap(), "Bearer block", "{name}");
    }
}

#[test]
fn reads_token_from_terraform_login_file() {
    let saved = json!({"credentials": {"my-host.example.test": {"token": "saved"}}}).to_string();
    let token = get_sent_token(|project, _| {
        write_file(&project.home.join(".terraform.d/credentials.tfrc.json"), saved)
    });
    assert_eq!(token.unwrap(), "Bearer saved");
}

#[test]
fn reads_token_from_credentials_helper() {
    let token = get_sent_token(|project, host| {
        // `cp` creates the script, because executing a file that this process has open for writing fails.
        let helper = project.home.join(".terraform.d/plugins/terraform-credentials-safe");
        write_file(&helper.with_extension("txt"), "#!/bin/sh\necho \"{\\\"token\\\": \\\"$*\\\"}\"\n");
        project.run_program(
            &project.home,
            "cp",
            &[helper.with_extension("txt").to_str().unwrap(), helper.to_str().unwrap()],
        );
        std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o755)).unwrap();
        project.write_cli_config(&format!("{host}credentials_helper \"safe\" {{ args = [\"-q\"] }}"));
    });
    assert_eq!(token.unwrap(), "Bearer -q get my-host.example.test");
}

#[test]
fn token_is_not_sent_after_cross_host_redirect() {
    let (registry, other) = (Registry::start_server(), Server::start_listener());
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    project.write_cli_config(&format!("credentials {:?} {{ token = \"secret\" }}", registry.host));
    let redirect_url = other.serve_path("/versions", Reply::status(401));
    registry.serve_path(
        "/v1/providers/acme/box/versions",
        Reply::status(302).with_header("Location", &redirect_url),
    );
    assert!(!assert_error_contains(project.install_providers(), "TF_TOKEN_").contains("secret"));
    assert!(registry.find_requests("/versions")[0].authorization.is_some());
    assert!(other.find_requests("")[0].authorization.is_none());
}

#[test]
fn parses_hcl1_syntax_with_bom_and_crlf() {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    project.write_cli_config(
        "\u{feff}disable_checkpoint = true # a \"comment {\r\nplugin_cache_dir = \"${HOME}/é {x}\"\r\n\
         /* { */ provider_installation { direct { exclude = [\"a/b\"] } direct {} }",
    );
    assert!(project.install_providers().unwrap()[0].executable.starts_with(project.home.join("é {x}")));
}

#[test]
fn syntax_error_names_file_without_quoting_it() {
    let project = Project::with_required_provider(
        &Registry::start_server().publish_provider("box", &["1.0.0"]),
        "1.0.0",
    );
    project.write_cli_config("credentials \"a.test\" {\n  token = \"hush\" hush\n}\n");
    assert!(!assert_error_contains(project.install_providers(), ".terraformrc:2").contains("hush"));
}
