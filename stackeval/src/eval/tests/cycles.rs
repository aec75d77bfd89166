//! Cycle diagnostics.

use lang::Value;

use super::Fixture;

fn get_cycle_edges(stack: &Fixture, expression: &str) -> Vec<Vec<String>> {
    stack.evaluate_expression(expression).unwrap_err().into_iter().map(|error| error.notes).collect()
}

#[test]
fn a_cycle_lists_its_links_in_order_with_file_and_line() {
    let stack = Fixture::new(
        r#"
        locals {
          a = _test_only_global.flag ? 1 : stack.s.out
        }
        stack "s" {
          source = "./s"
          inputs = { in = local.b }
        }
        #- more.tfcomponent.hcl
        locals { b = local.a }
        #- s/main.tfcomponent.hcl
        variable "in" { type = number }
        output "out" {
          type  = number
          value = var.in
        }"#,
    );
    let expected = [
        "local.a → stack.s (main.tfcomponent.hcl:2)",
        "stack.s → stack.s.output.out (s/main.tfcomponent.hcl:2)",
        "stack.s.output.out → stack.s.var.in (s/main.tfcomponent.hcl:4)",
        "stack.s.var.in → local.b (main.tfcomponent.hcl:6)",
        "local.b → local.a (more.tfcomponent.hcl:1)",
    ];
    assert_eq!(get_cycle_edges(&stack.with_global("flag", Value::bool(true)), "local.b"), [expected]);
}

#[test]
fn each_cycle_gets_one_error_and_its_dependents_get_none() {
    let stack =
        Fixture::new("locals {\n a = local.a\n b = local.c\n c = local.b\n d = [local.a, local.b]\n }");
    let expected = [
        vec!["local.a → local.a (main.tfcomponent.hcl:2)"],
        vec!["local.b → local.c (main.tfcomponent.hcl:3)", "local.c → local.b (main.tfcomponent.hcl:4)"],
    ];
    assert_eq!(get_cycle_edges(&stack, "local.d"), expected);
}
