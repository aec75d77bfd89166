//! `import` blocks in a stack.

use testsupport::{Sandbox, assert_contains};

use crate::{assert_no_changes, create_stack, record_calls};

const STACK: &str = r#"
    #- main.tfcomponent.hcl
    component "app" {
      for_each  = toset(["a", "b"])
      source    = "./app"
      inputs    = { name = each.key }
      providers = { test = provider.test.main }
    }
    #- app/main.tf
    variable "name" {}
    module "server" {
      count  = 1
      source = "./server"
      name   = var.name
    }
    #- app/server/main.tf
    variable "name" {}
    resource "test_resource" "this" { name = var.name }"#;

const IMPORT: &str = r#"
    #- import.tfcomponent.hcl
    import {
      for_each = local.ids
      to       = component.app[each.key].module.server[0].test_resource.this
      id       = each.value
    }"#;

/// Creates the stack's objects, removes them from state, and writes their IDs to `local.ids`.
fn create_unmanaged_objects() -> Sandbox {
    let stack = create_stack(STACK);
    stack.run_apply();
    stack.expect_success("state rm component.app");
    let objects = stack.get_provider_data().read_objects();
    let ids: Vec<_> = objects.iter().map(|object| format!("{} = {}", object["name"], object["id"])).collect();
    stack.write_files(&format!("#- ids.tfcomponent.hcl\nlocals {{ ids = {{ {} }} }}", ids.join(", ")));
    stack.write_files(IMPORT);
    stack
}

/// Asserts that an apply imports both objects and creates only `created`.
#[track_caller]
fn assert_imports_both_objects(stack: &Sandbox, created: &[&str]) {
    assert_eq!(record_calls(stack, &["created", "deleted"], || stack.run_apply()), created);
    assert_contains(
        &stack.expect_success("state list"),
        &["[\"a\"].module.server[0]", "[\"b\"].module.server[0]"],
    );
    assert_no_changes(stack);
}

#[test]
fn objects_are_imported_by_id_or_identity() {
    for argument in ["id = each.value", "identity = { id = each.value }"] {
        let stack = create_unmanaged_objects();
        stack.replace_text("import.tfcomponent.hcl", "id       = each.value", argument);
        assert_contains(&stack.expect_success("plan"), &["2 to import"]);
        assert_imports_both_objects(&stack, &[]);
    }
}

#[test]
fn each_instance_may_have_its_own_block() {
    let stack = create_unmanaged_objects();
    let blocks = ["a", "b"].map(|key| {
        format!("import {{\nto = component.app[{key:?}].module.server[0].test_resource.this\nid = local.ids.{key}\n}}\n")
    });
    stack.write_files(&format!("#- import.tfcomponent.hcl\n{}", blocks.concat()));
    assert_imports_both_objects(&stack, &[]);
}

#[test]
fn target_may_be_in_an_embedded_stack() {
    let stack = create_unmanaged_objects();
    let component = stack.read_file("main.tfcomponent.hcl").replace("./app", "../app");
    stack.write_files(&format!(
        "#- inner/main.tfcomponent.hcl\n{component}{}",
        stack.read_file("provider.tfcomponent.hcl")
    ));
    stack.write_files("#- main.tfcomponent.hcl\nstack \"inner\" { source = \"./inner\" }");
    stack.replace_text("import.tfcomponent.hcl", "component.app", "stack.inner.component.app");
    assert_imports_both_objects(&stack, &[]);
}

#[test]
fn unknown_argument_defers_the_resource_instead_of_creating_it() {
    for (old, new) in [
        ("each.value", "component.first.id != \"\" ? each.value : \"\""),
        ("local.ids", "{ for name, id in local.ids : name => id if component.first.id != \"\" }"),
    ] {
        let stack = create_unmanaged_objects();
        stack.replace_text("import.tfcomponent.hcl", old, new);
        stack.write_files(
            r#"
            #- first.tfcomponent.hcl
            component "first" {
              source    = "./first"
              providers = { test = provider.test.main }
            }
            #- first/main.tf
            resource "test_resource" "this" { name = "first" }
            output "id" { value = test_resource.this.id }"#,
        );
        assert_imports_both_objects(&stack, &["created first"]);
    }
}

#[test]
fn invalid_blocks_are_rejected() {
    let stack = create_unmanaged_objects();
    let missing = "Configuration for import target does not exist";
    for (old, new, command, summary) in [
        ("component.app[each.key].", "", "validate", "Invalid import address"),
        ("component.app", "component.absent", "validate", missing),
        ("test_resource.this", "test_resource.absent", "validate", missing),
        ("each.value", "var.absent", "validate", "Reference to undeclared input variable"),
        ("app[each.key]", "app[\"${each.key}2\"]", "plan", missing),
        ("server[0]", "server[1]", "plan", missing),
        ("app[each.key]", "app[\"a\"]", "plan", "Duplicate import configuration"),
        ("each.value", "null", "plan", "Invalid import argument"),
    ] {
        stack.write_files(&IMPORT.replace(old, new));
        assert_contains(&stack.expect_failure(command), &[summary, "import.tfcomponent.hcl"]);
    }
    stack.write_files(&IMPORT.replace("each.value", "component.app[each.key].id"));
    assert_contains(&stack.expect_failure("validate"), &["Dependency cycle", "component.app"]);
}
