//! Evaluating expressions against state.

use lang::{Marks, Value};
use stackeval::PlanOptions;

use crate::support::{Stack, create_variable, get_error_summaries, render_resource_component};

const FILES: &str = r#"
    variable "secret" {
      type      = string
      sensitive = true
    }
    stack "s" {
      for_each = toset([component.a.output])
      source   = "./inner"
      inputs   = { text = each.key }
    }
    #- inner/main.tfcomponent.hcl
    variable "text" { type = string }
    locals { loud = upper(var.text) }"#;

fn create_applied_stack() -> Stack {
    let stack = Stack::new(&(render_resource_component("a", "") + FILES));
    stack
        .converge_with_options(&PlanOptions {
            variables: vec![create_variable("secret", "s")],
            ..PlanOptions::default()
        })
        .unwrap();
    stack
}

#[test]
fn any_instance_can_be_the_scope_and_no_object_is_read() {
    let stack = create_applied_stack();
    let before = stack.open_remote_objects().read_calls().len();
    let cases = [
        (None, "component.a.output", "v"),
        (Some(r#"stack.s["v"]"#), "local.loud", "V"),
        (Some("component.a"), r#""${var.name} ${test_resource.this.output}""#, "a v"),
    ];
    for (scope, expression, expected) in cases {
        assert_eq!(stack.evaluate_expression(scope, expression).unwrap(), Value::string(expected));
    }
    assert_eq!(stack.open_remote_objects().read_calls().len(), before);
}

#[test]
fn a_variable_has_its_last_value_and_its_mark() {
    assert_eq!(
        create_applied_stack().evaluate_expression(None, "var.secret").unwrap(),
        Value::string("s").marked(Marks::SENSITIVE)
    );
}

#[test]
fn unapplied_values_are_unknown() {
    let stack = Stack::new(&(render_resource_component("a", "") + FILES));
    for expression in ["component.a.output", "var.secret", "stack.s"] {
        assert!(!stack.evaluate_expression(None, expression).unwrap().is_known(), "{expression}");
    }
}

#[test]
fn a_scope_must_exist_and_resolves_only_its_own_names() {
    let stack = create_applied_stack();
    assert_eq!(
        get_error_summaries(stack.evaluate_expression(Some(r#"stack.s["other"]"#), "1")),
        ["No such instance"]
    );
    let outer = stack.evaluate_expression(Some(r#"stack.s["v"]"#), "component.a");
    assert_eq!(get_error_summaries(outer), ["Reference to undeclared component"]);
}
