//! `.tofu` files, and the selection of the dialect.

use config::settings::Dialect;
use serde_json::json;

use crate::support::{
    LOCK_FILE, Project, format_diagnostics, format_module, format_module_call, get_root_module,
    join_output_names,
};

const TERRAFORM_HOST: &str = "registry.terraform.io";
const OPENTOFU_HOST: &str = "registry.opentofu.org";

fn format_lock_entry(host: &str, version: &str) -> String {
    format!("provider \"{host}/acme/sample\" {{\n  version = \"{version}\"\n}}\n")
}

fn get_root_outputs(project: &Project) -> String {
    join_output_names(get_root_module(&project.load_configuration().unwrap()))
}

#[test]
fn tofu_file_replaces_only_the_file_with_its_name_and_syntax() {
    let project = Project::new(&[
        ("a.tf", &format_module("a_tf")),
        ("a.tofu", &format_module("a_tofu")),
        ("a.tf.json", r#"{"output": {"a_tf_json": {"value": 1}}}"#),
        ("b.tf.json", r#"{"output": {"b_tf_json": {"value": 1}}}"#),
        ("b.tofu.json", r#"{"output": {"b_tofu_json": {"value": 1}}}"#),
        ("override.tf", &format_module("a_tf")),
        ("override.tofu", "output \"a_tofu\" { sensitive = true }"),
        (".hidden.tofu", &format_module("hidden")),
    ]);
    let configuration = project.load_configuration().unwrap();
    assert_eq!(join_output_names(get_root_module(&configuration)), "a_tf_json a_tofu b_tofu_json");
    assert!(get_root_module(&configuration).module.outputs["a_tofu"].sensitive);
}

#[test]
fn dialect_is_selected_by_setting_then_program_name_then_lock_file_then_files() {
    let mut project =
        Project::new(&[("a.tf", &format_module("terraform")), ("a.tofu", &format_module("opentofu"))]);
    assert_eq!(get_root_outputs(&project), "opentofu");

    project.write_file(LOCK_FILE, &format_lock_entry(TERRAFORM_HOST, "1.0.0"));
    assert_eq!(get_root_outputs(&project), "terraform");
    assert!(
        format_diagnostics(project.load_configuration().unwrap().warnings)
            .contains("a.tf is read instead of a.tofu")
    );

    project.options.invoked_as = Some(Dialect::OpenTofu);
    assert_eq!(get_root_outputs(&project), "opentofu");

    project.write_file("cairn.hcl", "dialect = \"terraform\"");
    assert_eq!(get_root_outputs(&project), "terraform");
    assert!(project.load_configuration().unwrap().warnings.is_empty());
}

#[test]
fn called_module_follows_dialect_of_root() {
    let project = Project::new(&[
        ("main.tf", &format_module_call("./m", "")),
        ("m/a.tf", &format_module("terraform")),
        ("m/a.tofu", &format_module("opentofu")),
        ("m/b.tofu", &format_module("unpaired")),
    ]);
    assert_eq!(project.load_called_outputs().unwrap(), "terraform unpaired");
    project.write_file(LOCK_FILE, &format_lock_entry(OPENTOFU_HOST, "1.0.0"));
    assert_eq!(project.load_called_outputs().unwrap(), "opentofu unpaired");
}

#[test]
fn pair_of_settings_files_is_no_conflict() {
    let project = Project::new(&[
        ("main.tf", &format_module_call("./m", "")),
        ("m/versions.tf", "terraform { required_version = \">= 1.11\" }"),
        ("m/versions.tofu", "terraform { required_version = \">= 1.9\" }"),
    ]);
    let configuration = project.load_configuration().unwrap();
    assert!(configuration.warnings.is_empty() && configuration.file_conflict.is_none());
}

#[test]
fn state_file_selects_dialect_without_lock_file() {
    let project = Project::new(&[("main.tf", "")]);
    for (host, expected) in [(OPENTOFU_HOST, Dialect::OpenTofu), (TERRAFORM_HOST, Dialect::Terraform)] {
        let providers = ["terraform.io/builtin/terraform".to_owned(), format!("{host}/acme/sample")];
        let resources = providers.map(|source| json!({"provider": format!("provider[{source:?}]")}));
        project.write_file("terraform.tfstate", &json!({"resources": resources}).to_string());
        assert_eq!(project.load_configuration().unwrap().dialect.dialect, expected);
    }
}
