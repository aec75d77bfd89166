//! Plans with targets.

use stackeval::{PlanMode, PlanOptions};

use crate::support::{Stack, create_plan_options, render_resource_component};

fn create_chain_stack() -> Stack {
    let blocks = [
        render_resource_component("a", ""),
        render_resource_component("b", "value = component.a.output"),
        render_resource_component("c", "value = component.b.output"),
    ];
    Stack::new(&(blocks.concat() + &render_resource_component("apart", "")))
}

fn create_target_options(target: &str, plan_mode: PlanMode) -> PlanOptions {
    PlanOptions { targets: vec![target.into()], ..create_plan_options(plan_mode) }
}

#[test]
fn a_target_includes_its_dependencies() {
    let stack = create_chain_stack();
    assert!(
        !stack
            .converge_with_options(&create_target_options("component.b.test_resource.this", PlanMode::Normal))
            .unwrap()
            .complete
    );
    assert_eq!(stack.list_called_objects("created"), ["a", "b"]);
}

#[test]
fn a_destroyed_target_includes_its_dependents() {
    let stack = create_chain_stack();
    stack.apply_until_converged();
    stack.converge_with_options(&create_target_options("component.b", PlanMode::Destroy)).unwrap();
    assert_eq!(stack.list_called_objects("deleted"), ["c", "b"]);
    assert_eq!(stack.apply_until_converged().changes.add, 2);
}
