//! Upgrades, imports, moves and removals.

use serde_json::json;
use testsupport::{Sandbox, assert_contains};

use crate::{assert_no_changes, create_module, list_actions, run_plan};

const RESOURCE: &str = r#"resource "test_resource" "a" { value = "v" }"#;

/// Returns a module whose object exists but is not in state, and that object's id.
fn create_unmanaged_object() -> (Sandbox, String) {
    let module = create_module(RESOURCE);
    module.run_apply();
    module.expect_success("state rm test_resource.a");
    let id = module.get_provider_data().read_objects()[0]["id"].as_str().unwrap().to_owned();
    (module, id)
}

fn import_state(module: &Sandbox, object: serde_json::Value) {
    let provider =
        format!("provider[\"{}\"]", "hashicorp/test".parse::<stackaddrs::ProviderSource>().unwrap());
    let resource = json!({"mode": "managed", "type": "test_resource", "name": "a", "provider": provider, "instances": [object]});
    let file = json!({"version": 4, "serial": 1, "lineage": "l", "outputs": {}, "resources": [resource]});
    module.write_files(&format!("#- old.json\n{file}"));
    module.expect_success("state import old.json");
}

#[test]
fn an_object_and_its_identity_are_upgraded_from_older_schemas() {
    let (module, id) = create_unmanaged_object();
    let attributes = json!({"id": id, "old_value": "v", "output": "v"});
    let identity = json!({"key": id});
    import_state(&module, json!({"schema_version": 0, "attributes": attributes, "identity": identity}));
    let plan = run_plan(&module, "--refresh=false");
    assert_eq!(plan["resource_changes"][0]["change"]["before"]["value"], "v");
    module.expect_success("apply saved");
    let exported = module.run_cairn("state export --show-sensitive").assert_success().parse_json();
    let object = &exported["resources"][0]["instances"][0];
    assert_eq!((&object["schema_version"], &object["identity"]), (&json!(1), &json!({"id": id})));
}

#[test]
fn an_object_from_a_newer_schema_is_refused() {
    let (module, id) = create_unmanaged_object();
    import_state(&module, json!({"schema_version": 2, "attributes": {"id": id}}));
    assert_contains(&module.expect_failure("plan"), &["newer provider version"]);
}

#[test]
fn the_import_command_imports_one_object() {
    let (module, id) = create_unmanaged_object();
    assert_contains(&module.expect_failure("import test_resource.a nothing"), &["non-existent"]);
    assert_contains(&module.expect_failure(&format!("import test_resource.b {id}")), &["test_resource.b"]);
    module.expect_success(&format!("import test_resource.a {id}"));
    assert_no_changes(&module);
    assert_contains(&module.expect_failure(&format!("import test_resource.a {id}")), &["already managed"]);
}

#[test]
fn an_import_block_takes_an_identity() {
    let (module, id) = create_unmanaged_object();
    module.write_files(&format!(
        "#- import.tf\nimport {{\nto = test_resource.a\nidentity = {{ id = \"{id}\" }}\n}}"
    ));
    let plan = run_plan(&module, "");
    assert_eq!(list_actions(&plan), ["no-op test_resource.a"]);
    assert_eq!(plan["resource_changes"][0]["change"]["importing"], json!({"identity": {"id": id}}));
    assert_eq!(module.expect_success("state list"), "");
    module.expect_success("apply saved");
    assert_no_changes(&module);
}

#[test]
fn a_sensitive_import_id_is_not_recorded_in_the_plan() {
    let (module, id) = create_unmanaged_object();
    module
        .write_files(&format!("#- import.tf\nimport {{\nto = test_resource.a\nid = sensitive(\"{id}\")\n}}"));
    assert_eq!(
        run_plan(&module, "")["resource_changes"][0]["change"]["importing"]["id"],
        "(sensitive value)"
    );
}

#[test]
fn the_provider_converts_an_object_that_moves_to_another_type() {
    let module = create_module(RESOURCE);
    module.run_apply();
    module.replace_text("main.tf", "test_resource", "test_other");
    module.write_files("#- moved.tf\nmoved {\nfrom = test_resource.a\nto = test_other.a\n}");
    assert_eq!(list_actions(&run_plan(&module, "")), ["no-op test_other.a"]);
    module.expect_success("apply saved");
    assert_eq!(module.expect_success("state list"), "test_other.a\n");
}

#[test]
fn destroy_forgets_an_object_removed_with_destroy_false() {
    let module = create_module(RESOURCE);
    module.run_apply();
    module.write_files("removed {\nfrom = test_resource.a\nlifecycle { destroy = false }\n}");
    module.expect_success("destroy --auto-approve");
    assert_eq!(
        (module.expect_success("state list").as_str(), module.get_provider_data().read_objects().len()),
        ("", 1)
    );
}

#[test]
fn a_resource_that_gains_count_while_its_module_moves_is_kept() {
    let module = create_module(&format!("module \"old\" {{ source = \"./m\" }}\n#- m/main.tf\n{RESOURCE}"));
    module.run_apply();
    module.write_files("module \"new\" { source = \"./m\" }\nmoved {\nfrom = module.old\nto = module.new\n}");
    module.replace_text("m/main.tf", r#"{ value = "v" }"#, "{\nvalue = \"v\"\ncount = 1\n}");
    assert_eq!(list_actions(&run_plan(&module, "")), ["no-op module.new.test_resource.a[0]"]);
}
