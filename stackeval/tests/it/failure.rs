//! The effect of a failed instance on other instances and on state.

use std::collections::BTreeMap;

use stackeval::{EventKind, Outcome, PlanMode, PlanOptions};

use crate::support::{
    Stack, create_plan_options, get_error_summaries, render_component, render_resource_component,
};

fn format_outcomes(stack: &Stack) -> Vec<String> {
    let outcomes = stack.events().into_iter().filter_map(|event| match event {
        EventKind::ComponentApplied { component, outcome } => Some((component, outcome)),
        _ => None,
    });
    let outcomes: BTreeMap<_, Outcome> = outcomes.collect();
    outcomes.iter().map(|(addr, outcome)| format!("{addr} {outcome:?}")).collect()
}

#[test]
fn a_failure_skips_only_its_dependents_and_the_next_apply_finishes() {
    let files = |fail_on: &str| {
        let instances = format!(
            r#"for_each = {{ bad = {fail_on}, good = null }}
               inputs   = {{ name = each.key, fail_on = each.value, block_on = each.key == "good" ? "create" : null }}"#
        );
        [
            render_component("a", "./thing", &instances),
            render_resource_component("after", "value = component.a.good.name"),
            render_resource_component("apart", ""),
        ]
        .concat()
    };
    let mut stack = Stack::new(&files(r#""create""#));
    stack.is_release_event =
        |event| matches!(event, EventKind::ComponentApplied { outcome: Outcome::Failed, .. });
    assert_eq!(
        get_error_summaries(stack.converge_with_options(&PlanOptions::default())),
        ["Requested failure"]
    );
    let expected = [
        r#"component.a["bad"] Failed"#,
        r#"component.a["good"] Applied"#,
        "component.after Skipped",
        "component.apart Applied",
    ];
    assert_eq!(format_outcomes(&stack), expected);
    assert_eq!(stack.list_stored_addresses().len(), 2);

    stack.directory.write_files(&files("null"));
    assert_eq!(stack.apply_until_converged().changes.add, 2);
    assert_eq!(stack.open_remote_objects().read_objects().len(), 4);
}

#[test]
fn a_failed_delete_keeps_its_dependencies() {
    let files = [
        render_resource_component("base", ""),
        render_resource_component("top", r#"value = component.base.output, fail_on = "delete""#),
        render_resource_component("apart", ""),
    ];
    let stack = Stack::new(&files.concat());
    stack.apply_until_converged();
    assert_eq!(
        get_error_summaries(stack.converge_with_options(&create_plan_options(PlanMode::Destroy))),
        ["Requested failure"]
    );
    assert_eq!(
        format_outcomes(&stack),
        ["component.apart Applied", "component.base Skipped", "component.top Failed"]
    );
    assert_eq!(
        stack.list_stored_addresses(),
        ["component.base.test_resource.this", "component.top.test_resource.this"]
    );
}
