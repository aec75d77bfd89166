//! Import and export of Terraform state files.

use serde_json::{Value as Json, json};
use stackaddrs::ComponentInstance;
use state::terraform::{Error, ModuleMapping, export_state, plan_import};
use state::*;
use testsupport::state_fixture::*;

const PROVIDER: &str = r#"provider["registry.terraform.io/hashicorp/null"]"#;

fn build_resource(module: &str, name: &str, dependencies: &[&str]) -> Json {
    let instance = json!({"attributes": {}, "dependencies": dependencies});
    json!({"module": module, "mode": "managed", "type": "a", "name": name, "provider": PROVIDER, "instances": [instance]})
}

fn build_state_file(resources: &[Json]) -> String {
    json!({"version": 4, "resources": resources}).to_string()
}

fn apply_import(state: State, text: &str, modules: &[(&str, &str)]) -> Result<State, Error> {
    let modules = modules.iter().map(|(module, to)| (module.parse().unwrap(), to.parse().unwrap())).collect();
    let edit = plan_import(&state, text, &ModuleMapping { modules, root_outputs: true }, Vec::new())?;
    Ok(apply_writes(state, &edit.writes))
}

const ROOT_MAPPING: &[(&str, &str)] = &[("", "component.main")];

#[test]
fn every_field_round_trips_through_import_and_export() {
    let sensitive = json!([[
        {"type": "get_attr", "value": "m"},
        {"type": "index", "value": {"value": "k", "type": "string"}},
        {"type": "index", "value": {"value": 0, "type": "number"}},
    ]]);
    let original = json!({
        "version": 4,
        "outputs": {"o": {"value": [1], "type": ["set", "number"], "sensitive": true}},
        "resources": [{
            "module": "module.m[\"k\"]", "mode": "managed", "type": "a", "name": "b",
            "provider": format!("module.m.{PROVIDER}.west"),
            "instances": [{
                "index_key": "x", "status": "tainted", "deposed": "00c0ffee", "schema_version": 2,
                "attributes": {"m": {"k": [" a \n b "]}, "n": 12345678901234567890123_u128},
                "sensitive_attributes": sensitive, "identity_schema_version": 1, "identity": {"id": "i"},
                "private": "AAE=", "dependencies": ["module.m.a.b"], "create_before_destroy": true,
                "skip_destroy": true,
            }],
        }],
    });
    let as_saved = format!("\u{feff}{original:#}").replace('\n', "\r\n");
    let state = apply_import(State::default(), &as_saved, ROOT_MAPPING).unwrap();
    assert!(state.root.outputs["o"].marks().contains(lang::Marks::SENSITIVE));
    let exported: Json =
        serde_json::from_str(&export_state(&state, &ComponentInstance::main()).unwrap()).unwrap();
    for field in ["version", "outputs", "resources"] {
        assert_eq!(exported[field], original[field]);
    }
}

#[test]
fn import_splits_by_longest_matching_module() {
    let text = build_state_file(&[
        build_resource("", "root", &["module.net.a.vpc"]),
        build_resource("module.net", "vpc", &[]),
        build_resource("module.net.module.sub", "net", &["module.net.a.vpc", "a.root"]),
        build_resource("module.net.module.dns", "zone", &[]),
        build_resource("module.app[0]", "vm", &[]),
        build_resource("module.app[1]", "vm", &[]),
    ]);
    let modules = [
        ("", "component.rest"),
        ("module.net", "component.net"),
        ("module.net.module.dns", "stack.s.component.dns"),
        ("module.app[1]", "component.blue"),
        ("module.app", "component.app"),
    ];
    let expected = [
        r#"component.app["0"].a.vm"#,
        "component.blue.a.vm",
        "component.net.a.vpc",
        "component.net.module.sub.a.net < a.vpc",
        "component.rest.a.root",
        "stack.s.component.dns.a.zone",
    ];
    assert_eq!(list_objects(&apply_import(State::default(), &text, &modules).unwrap()), expected);
    assert_eq!(
        apply_import(State::default(), &text, &modules[1..]),
        Err(Error::UnmappedObject("a.root".into()))
    );
}

#[test]
fn an_import_replaces_no_object() {
    let text = build_state_file(&[build_resource("", "b", &[]), build_resource("module.m", "b", &[])]);
    let stored = apply_writes(State::default(), &[put_object("a.b", "1")]);
    assert!(matches!(apply_import(stored, &text, ROOT_MAPPING), Err(Error::Occupied(_))));
    let colliding_modules = [("", "component.c"), ("module.m", "component.c")];
    assert!(matches!(apply_import(State::default(), &text, &colliding_modules), Err(Error::Occupied(_))));
}

#[test]
fn a_provider_instance_key_from_opentofu_is_kept() {
    let mut resource = build_resource("", "b", &[]);
    resource["provider"] = Json::Null;
    resource["instances"][0]["provider"] = format!("{PROVIDER}.by_region[\"eu\"]").into();
    let state = apply_import(State::default(), &build_state_file(&[resource]), ROOT_MAPPING).unwrap();
    let exported: Json =
        serde_json::from_str(&export_state(&state, &ComponentInstance::main()).unwrap()).unwrap();
    assert!(exported["resources"][0].get("provider").is_none());
    assert_eq!(exported["resources"][0]["instances"][0]["provider"], format!("{PROVIDER}.by_region[\"eu\"]"));
}

#[test]
fn invalid_file_is_rejected_without_quoting_its_content() {
    let get_import_error = |text: &str| apply_import(State::default(), text, ROOT_MAPPING).unwrap_err();
    assert_eq!(get_import_error(r#"{"version": 3, "modules": []}"#), Error::UnsupportedVersion);
    assert_eq!(get_import_error(r#"{"encrypted_data": ""}"#), Error::Encrypted);
    let valid = build_state_file(&[build_resource("", "b", &[])]);
    for text in [
        "",
        &"[".repeat(100_000),
        r#"{"version": 4, "resources": "canary"}"#,
        &valid.replace("\"b\"", "\"b c\""),
    ] {
        assert!(matches!(get_import_error(text), Error::Invalid(reason) if !reason.contains("canary")));
    }
}

#[test]
fn export_rejects_in_doubt_create_and_missing_component() {
    let state = apply_writes(State::default(), &build_full_writes());
    assert!(matches!(export_state(&state, &ComponentInstance::main()), Err(Error::InDoubt(_))));
    assert!(matches!(export_state(&state, &"component.absent".parse().unwrap()), Err(Error::NoComponent(_))));
}
