//! Variables, locals and outputs.

use lang::{Marks, Type, Value};

use super::{Fixture, create_ephemeral_string, evaluate_constant};

/// An embedded stack whose output `out` is its variable `in`, which is declared with `arguments`.
fn create_variable_fixture(arguments: &str, given: Value) -> Fixture {
    let files = format!(
        r#"stack "s" {{
          source = "./s"
          inputs = {{ in = _test_only_global.given }}
        }}
        #- s/main.tfcomponent.hcl
        variable "in" {{
          type = number
          {arguments}
        }}
        output "out" {{
          type  = number
          value = ephemeralasnull(var.in)
        }}"#
    );
    Fixture::new(&files).with_global("given", given)
}

/// An embedded stack whose only output is declared with `arguments`.
fn create_output_fixture(arguments: &str, value: Value) -> Fixture {
    let files = format!(
        r#"stack "s" {{ source = "./s" }}
        #- s/main.tfcomponent.hcl
        output "out" {{
          value = _test_only_global.value
          {arguments}
        }}"#
    );
    Fixture::new(&files).with_global("value", value)
}

#[test]
fn a_local_propagates_unknowns_and_marks() {
    let unknown = Value::unknown(Type::Number).marked(Marks::SENSITIVE);
    let stack = Fixture::new("locals { a = _test_only_global.n + 1 }").with_global("n", unknown);
    let value = stack.get_value("local.a");
    assert_eq!((value.is_known(), value.marks()), (false, Marks::SENSITIVE));
}

#[test]
fn a_variable_is_converted() {
    assert_eq!(
        create_variable_fixture("", Value::string("3")).get_value("stack.s.out"),
        evaluate_constant("3")
    );
    assert_eq!(
        create_variable_fixture("", Value::string("x")).get_errors("stack.s"),
        ["3: Invalid value for input variable"]
    );
}

#[test]
fn null_selects_the_default() {
    assert_eq!(
        create_variable_fixture("default = 7", evaluate_constant("null")).get_value("stack.s.out"),
        evaluate_constant("7")
    );
    assert_eq!(
        create_variable_fixture("", evaluate_constant("null")).get_errors("stack.s"),
        ["3: No value for required variable"]
    );
}

#[test]
fn a_sensitive_variable_marks_its_value() {
    assert_eq!(
        create_variable_fixture("sensitive = true", evaluate_constant("1")).get_value("stack.s.out").marks(),
        Marks::SENSITIVE
    );
}

#[test]
fn only_an_ephemeral_variable_accepts_an_ephemeral_value() {
    assert!(
        create_variable_fixture("ephemeral = true", create_ephemeral_string("1"))
            .get_value("stack.s.out")
            .is_null()
    );
    assert_eq!(
        create_variable_fixture("", create_ephemeral_string("1")).get_errors("stack.s"),
        ["3: Ephemeral value not allowed"]
    );
}

#[test]
fn a_validation_passes_while_unknown() {
    let rule = "validation {\n condition = var.in > 0\n error_message = \"Too small.\"\n }";
    assert!(!create_variable_fixture(rule, Value::unknown(Type::Number)).get_value("stack.s.out").is_known());
    assert_eq!(
        create_variable_fixture(rule, evaluate_constant("0")).get_errors("stack.s"),
        ["3: Invalid value for variable"]
    );
}

#[test]
fn an_output_fills_in_optional_attributes() {
    let stack = create_output_fixture(
        "type = object({ a = string, b = optional(number, 2) })",
        evaluate_constant("{ a = 1 }"),
    );
    assert_eq!(stack.get_value("stack.s.out"), evaluate_constant(r#"{ a = "1", b = 2 }"#));
}

#[test]
fn an_output_is_ephemeral_exactly_if_its_value_is() {
    let declared = "type = string\n ephemeral = true";
    assert_eq!(
        create_output_fixture(declared, create_ephemeral_string("a")).get_value("stack.s.out"),
        create_ephemeral_string("a")
    );
    assert_eq!(
        create_output_fixture(declared, Value::string("a")).get_errors("stack.s"),
        ["2: Expected ephemeral value"]
    );
    assert_eq!(
        create_output_fixture("type = string", create_ephemeral_string("a")).get_errors("stack.s"),
        ["2: Ephemeral value not allowed"]
    );
}

#[test]
fn applying_is_an_ephemeral_false_in_a_plan() {
    let stack = Fixture::new("locals { a = terraform.applying }");
    assert_eq!(stack.get_value("local.a"), Value::bool(false).marked(Marks::EPHEMERAL));
}

#[test]
fn an_error_is_reported_once_for_multiple_dependents() {
    let stack = Fixture::new("locals {\n a = _test_only_global.missing\n b = local.a\n c = local.a\n }");
    assert_eq!(stack.get_errors("[local.b, local.c]"), ["2: Invalid reference"]);
}
