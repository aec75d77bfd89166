//! Deferred changes and their reasons.

use stackeval::{EventKind, Plan, PlanMode, PlanOptions};

use crate::support::{
    Stack, create_plan_options, format_changes, render_component, render_resource_component,
};

fn format_deferrals(plan: &Plan) -> Vec<String> {
    let deferred = plan
        .components
        .iter()
        .flat_map(|(addr, plan)| plan.module.deferred.iter().map(move |change| (addr, change)));
    deferred.map(|(addr, change)| format!("{addr}: {:?}", change.deferral.reason)).collect()
}

fn count_rounds(stack: &Stack) -> usize {
    stack.events().iter().filter(|event| matches!(event, EventKind::Planned { .. })).count()
}

fn render_keyed_component(name: &str, source: &str) -> String {
    render_component(
        name,
        "./thing",
        &format!("for_each = toset([{source}])\n inputs = {{ name = \"{name}\" }}"),
    )
}

#[test]
fn a_providers_request_defers_the_resource_and_its_dependents() {
    let stack = Stack::new(
        &[
            render_resource_component("a", ""),
            render_resource_component("b", r#"defer_until = "a""#),
            render_resource_component("c", "value = component.b.name"),
        ]
        .concat(),
    );
    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    assert_eq!(format_changes(&plan), ["Create component.a.test_resource.this"]);
    assert_eq!(format_deferrals(&plan), ["component.b: AbsentPrereq", "component.c: DeferredPrereq"]);
    assert_eq!(
        plan.components.values().last().unwrap().header.deferral.as_ref().unwrap().blocked_by,
        "component.b"
    );

    assert!(stack.apply_until_converged().complete);
    assert_eq!(count_rounds(&stack), 2);
    assert_eq!(stack.list_called_objects("created"), ["a", "b", "c"]);
    stack.assert_no_changes();
}

#[test]
fn a_provider_configured_from_a_component_converges_and_is_destroyed() {
    let late = r#"
        provider "test" "late" {
          config {
            dir  = "world"
            role = component.a.output
          }
        }"#;
    let user = render_resource_component("b", "").replace("provider.test.main", "provider.test.late");
    let stack = Stack::new(&[&render_resource_component("a", r#"value = "admin""#), &user, late].concat());
    assert_eq!(
        format_deferrals(&stack.create_plan(&PlanOptions::default()).unwrap()),
        ["component.b: ProviderConfigUnknown"]
    );
    stack.apply_until_converged();
    stack.destroy_all();
    let effects = stack
        .open_remote_objects()
        .read_calls()
        .into_iter()
        .filter(|call| ["created", "deleted"].contains(&&*call.step));
    let effects: Vec<_> = effects.map(|call| format!("{} {} {}", call.step, call.name, call.role)).collect();
    assert_eq!(effects, ["created a ", "created b admin", "deleted b admin", "deleted a "]);
}

#[test]
fn each_level_of_unknown_keys_takes_a_round() {
    let stack = Stack::new(
        &[
            render_resource_component("a", ""),
            render_keyed_component("b", "component.a.output"),
            render_keyed_component("c", "component.b.v.output"),
        ]
        .concat(),
    );
    assert_eq!(stack.apply_until_converged().changes.add, 3);
    assert_eq!(count_rounds(&stack), 3);
    stack.destroy_all();
}

#[test]
fn a_round_without_progress_reports_each_deferral() {
    let stack = Stack::new(
        &[
            render_resource_component("a", ""),
            render_keyed_component("b", "uuid()"),
            render_resource_component("c", "value = length(component.b)"),
        ]
        .concat(),
    );
    let errors = stack.converge_with_options(&PlanOptions::default()).unwrap_err();
    assert_eq!(errors[0].summary, "No progress");
    assert_eq!(
        errors[0].notes,
        ["component.b[*] waits for the for_each of component.b", "component.c waits for component.b"]
    );
    assert_eq!(stack.list_stored_addresses(), ["component.a.test_resource.this"]);
}

#[test]
fn a_destroy_expands_keys_from_an_object_that_was_deleted_externally() {
    let stack = Stack::new(
        &[render_resource_component("a", ""), render_keyed_component("b", "component.a.output")].concat(),
    );
    stack.apply_until_converged();
    let remote = stack.open_remote_objects();
    std::fs::remove_file(remote.get_object_path(remote.read_objects()[0]["id"].as_str().unwrap())).unwrap();
    assert!(stack.create_plan(&create_plan_options(PlanMode::Destroy)).unwrap().header.complete);
    stack.destroy_all();
    assert_eq!(stack.list_called_objects("deleted"), ["b"]);
}
