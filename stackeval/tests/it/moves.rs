//! A stack's `moved` blocks.

use std::sync::Arc;

use stackeval::{Plan, PlanOptions};

use crate::support::{
    Stack, format_changes, get_error_summaries, render_component, render_resource_component,
};

const EMBEDDED: &str = r#"
    variable "test" { type = providerconfig(test) }
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }"#;

fn render_moved_block(from: &str, to: &str) -> String {
    format!("moved {{\n from = {from}\n to = {to}\n}}\n")
}

/// Renders a component whose object does not depend on the block's `name`.
fn render_named_component(name: &str, for_each: &str) -> String {
    render_component(name, "./thing", &format!("inputs = {{ name = \"fixed\" }}\n {for_each}"))
}

/// Renders a `stack` block and its source, which has a component named `inner` and `extra_blocks`.
fn render_embedded_stack(name: &str, for_each: &str, inner: &str, extra_blocks: &str) -> String {
    let inner = render_named_component(inner, "")
        .replace("./thing", "../thing")
        .replace("provider.test.main", "var.test");
    format!(
        "stack \"{name}\" {{\n source = \"./inner\"\n inputs = {{ test = provider.test.main }}\n {for_each}\n}}\n\
         #- inner/main.tfcomponent.hcl\n{inner}{extra_blocks}{EMBEDDED}"
    )
}

/// Applies `before` and then `after`, which must not change any remote object. Returns the addresses in state.
#[track_caller]
fn apply_refactoring(before: &str, after: &str) -> Vec<String> {
    let stack = Stack::new(before);
    stack.apply_until_converged();
    let objects = stack.open_remote_objects().read_objects();
    stack.directory.write_files(after);
    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    assert_eq!((format_changes(&plan), plan.header.applyable), (vec![], true));
    stack.apply_plan(&plan).unwrap();
    assert_eq!(stack.open_remote_objects().read_objects(), objects);
    stack.assert_no_changes();
    let stored = stack.list_stored_addresses();
    stack.destroy_all();
    stored
}

#[track_caller]
fn get_refactoring_errors(before: &str, after: &str) -> Vec<String> {
    let stack = Stack::new(before);
    stack.apply_until_converged();
    stack.directory.write_files(after);
    get_error_summaries(stack.create_plan(&PlanOptions::default()))
}

#[test]
fn a_component_is_renamed_with_all_its_instances() {
    let keys = r#"for_each = toset(["x", "y"])"#;
    assert_eq!(
        apply_refactoring(
            &render_named_component("a", keys),
            &(render_named_component("b", keys) + &render_moved_block("component.a", "component.b"))
        ),
        [r#"component.b["x"].test_resource.this"#, r#"component.b["y"].test_resource.this"#]
    );
}

#[test]
fn a_component_moves_to_a_keyed_instance() {
    let after = render_named_component("a", r#"for_each = toset(["x"])"#)
        + &render_moved_block("component.a", r#"component.a["x"]"#);
    assert_eq!(
        apply_refactoring(&render_named_component("a", ""), &after),
        [r#"component.a["x"].test_resource.this"#]
    );
}

#[test]
fn a_component_moves_into_an_embedded_stack() {
    let after =
        render_moved_block("component.a", "stack.s.component.c") + &render_embedded_stack("s", "", "c", "");
    assert_eq!(
        apply_refactoring(&render_named_component("a", ""), &after),
        ["stack.s.component.c.test_resource.this"]
    );
}

#[test]
fn a_stack_is_renamed_and_its_own_moves_apply_to_each_instance() {
    let keys = r#"for_each = toset(["x", "y"])"#;
    let after = render_moved_block("stack.s", "stack.t")
        + &render_embedded_stack("t", keys, "d", &render_moved_block("component.c", "component.d"));
    assert_eq!(
        apply_refactoring(&render_embedded_stack("s", keys, "c", ""), &after),
        [r#"stack.t["x"].component.d.test_resource.this"#, r#"stack.t["y"].component.d.test_resource.this"#]
    );
}

#[test]
fn a_stack_key_change_combines_with_a_nested_move() {
    let after = render_moved_block(r#"stack.s["x"]"#, r#"stack.s["y"]"#)
        + &render_embedded_stack(
            "s",
            "for_each = { y = 1 }",
            "d",
            &render_moved_block("component.c", "component.d"),
        );
    assert_eq!(
        apply_refactoring(&render_embedded_stack("s", "for_each = { x = 1 }", "c", ""), &after),
        [r#"stack.s["y"].component.d.test_resource.this"#]
    );
}

#[test]
fn chained_moves_apply_in_any_declaration_order() {
    let after = [
        render_named_component("c", ""),
        render_moved_block("component.b", "component.c"),
        render_moved_block("component.a", "component.b"),
    ];
    assert_eq!(
        apply_refactoring(&render_named_component("a", ""), &after.concat()),
        ["component.c.test_resource.this"]
    );
}

#[test]
fn a_resource_and_a_module_move_to_another_component() {
    let unmoved_resource = "resource \"test_resource\" \"stays\" {}\n";
    let resource = |name: &str| format!("resource \"test_resource\" \"{name}\" {{ count = 2 }}\n");
    let module = |name: &str| format!("module \"{name}\" {{\n source = \"../thing\"\n name = \"m\"\n}}\n");
    let before = [
        &render_component("a", "./a", ""),
        "#- a/main.tf\n",
        unmoved_resource,
        &resource("old"),
        &module("old"),
    ];
    let after = [
        &render_component("a", "./a", ""),
        &render_component("b", "./b", ""),
        &render_moved_block("component.a.test_resource.old", "component.b.test_resource.new"),
        &render_moved_block("component.a.module.old", "component.b.module.new"),
        "#- a/main.tf\n",
        unmoved_resource,
        "#- b/main.tf\n",
        &resource("new"),
        &module("new"),
    ];
    let expected = [
        "component.a.test_resource.stays",
        "component.b.test_resource.new[0]",
        "component.b.test_resource.new[1]",
        "component.b.module.new.test_resource.this",
    ];
    assert_eq!(apply_refactoring(&before.concat(), &after.concat()), expected);
}

#[test]
fn a_component_that_moves_have_emptied_is_dropped() {
    let after = render_named_component("b", "")
        + &render_moved_block("component.a.test_resource.this", "component.b.test_resource.this");
    assert_eq!(
        apply_refactoring(&render_named_component("a", ""), &after),
        ["component.b.test_resource.this"]
    );
}

#[test]
fn stored_dependencies_follow_a_rename() {
    let stack = Stack::new(
        &(render_named_component("a", "")
            + &render_resource_component("top", "value = component.a.name, delay_ms = 100")),
    );
    stack.apply_until_converged();
    let removed = |name| {
        format!(
            "removed {{\n from = component.{name}\n source = \"./thing\"\n providers = {{ test = provider.test.main }}\n}}\n"
        )
    };
    stack.directory.write_files(
        &[render_moved_block("component.a", "component.b"), removed("b"), removed("top")].concat(),
    );
    stack.apply_until_converged();
    assert_eq!(stack.list_called_objects("deleted"), ["top", "fixed"]);
}

#[test]
fn a_saved_plan_makes_all_its_moves_in_one_commit() {
    let stack = Stack::new(&(render_named_component("a", "") + &render_named_component("b", "")));
    stack.apply_until_converged();
    let before = stack.read_state();
    let blocks = [
        render_named_component("c", ""),
        render_named_component("d", ""),
        render_moved_block("component.a", "component.c"),
        render_moved_block("component.b", "component.d"),
    ];
    stack.directory.write_files(&blocks.concat());
    let bytes = stack.create_plan(&PlanOptions::default()).unwrap().to_bytes().unwrap();
    assert_eq!(stack.read_state(), before);

    stack.directory.write_files("# The plan holds its own configuration.");
    stack.apply_plan(&Arc::new(Plan::from_bytes(&bytes, "saved".as_ref()).unwrap())).unwrap();
    assert_eq!(
        stack.list_stored_addresses(),
        ["component.c.test_resource.this", "component.d.test_resource.this"]
    );
    let store = backends::open_local_stores(stack.directory.resolve_path("")).get_store("default").unwrap();
    let first =
        tokio::runtime::Runtime::new().unwrap().block_on(store.read_state_at(before.serial + 1)).unwrap();
    let components: Vec<_> = first.components.keys().map(ToString::to_string).collect();
    assert_eq!(components, ["component.c", "component.d"]);
}

#[test]
fn the_source_must_be_undeclared() {
    let both = render_named_component("a", "") + &render_named_component("b", "");
    for (from, to) in
        [("component.a", "component.b"), ("component.a.test_resource.this", "component.b.test_resource.this")]
    {
        assert_eq!(
            get_refactoring_errors(
                &render_named_component("a", ""),
                &(both.clone() + &render_moved_block(from, to))
            ),
            ["Moved object still exists"]
        );
    }
}

#[test]
fn a_resource_whose_move_lacks_an_instance_key_is_not_destroyed() {
    let keys = "for_each = { x = 1 }";
    let block = render_moved_block("component.a.test_resource.this", "component.b.test_resource.this");
    let after = [
        &render_component("a", "./empty", keys),
        &render_named_component("b", keys),
        &block,
        "#- empty/main.tf\n#",
    ];
    assert_eq!(
        get_refactoring_errors(&render_named_component("a", keys), &after.concat()),
        ["Move without an instance key"]
    );
}

#[test]
fn the_destination_must_not_exist() {
    let after = render_named_component("b", "") + &render_moved_block("component.a", "component.b");
    assert_eq!(
        get_refactoring_errors(&(render_named_component("a", "") + &render_named_component("b", "")), &after),
        ["Cannot move component.a"]
    );
}

#[test]
fn conflicting_moved_blocks_are_rejected() {
    let forward_move = render_moved_block("component.a", "component.b");
    assert_eq!(
        get_refactoring_errors(
            "#",
            &(forward_move.clone() + &render_moved_block("component.b", "component.a"))
        ),
        ["Cyclic moves"]
    );
    assert_eq!(
        get_refactoring_errors("#", &(forward_move + &render_moved_block("component.a", "component.c"))),
        ["Ambiguous move"]
    );
}
