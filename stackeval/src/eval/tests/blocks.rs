//! Components, embedded stacks and providers, and their `for_each`.

use lang::{Marks, Type, Value};

use super::{Fixture, create_ephemeral_string, create_string_set, evaluate_constant};

const BLOCKS: [&str; 3] = ["component.c", "stack.s", "provider.terraform.p"];

fn create_for_each_fixture(for_each: Value) -> Fixture {
    let files = r#"
        component "c" {
          for_each = _test_only_global.keys
          source   = "./c"
          inputs   = { in = each.value }
        }
        stack "s" {
          for_each = _test_only_global.keys
          source   = "./s"
        }
        provider "terraform" "p" { for_each = _test_only_global.keys }
        required_providers {}
        #- c/main.tf
        variable "in" {}
        output "out" { value = var.in }
        #- s/main.tfcomponent.hcl"#;
    Fixture::new(files).with_global("keys", for_each)
}

fn create_component_fixture(inputs: Value) -> Fixture {
    let files = r#"
        component "c" {
          source = "./c"
          inputs = _test_only_global.inputs
        }
        #- c/main.tf
        variable "size" { default = 1 }
        output "size" { value = var.size }"#;
    Fixture::new(files).with_global("inputs", inputs)
}

#[test]
fn known_keys_produce_a_collection() {
    let stack = create_for_each_fixture(create_string_set(&["a", "b"]));
    for block in BLOCKS {
        assert_eq!(stack.get_value(&format!(r#"join(",", keys({block}))"#)), Value::string("a,b"), "{block}");
    }
}

#[test]
fn unknown_keys_make_the_whole_block_unknown() {
    let partly_known = Value::set(Type::String, vec![Value::string("a"), Value::unknown(Type::String)]);
    for keys in [Value::unknown(Type::set(Type::String)), partly_known] {
        let stack = create_for_each_fixture(keys);
        assert_eq!(BLOCKS.map(|block| stack.get_value(block).is_known()), [false; 3]);
    }
}

#[test]
fn an_unknown_element_of_a_map_leaves_its_keys_known() {
    let stack = create_for_each_fixture(Value::object([
        ("a".into(), Value::unknown(Type::String)),
        ("b".into(), evaluate_constant("2")),
    ]));
    assert!(!stack.get_value("component.c.a.out").is_known());
    assert_eq!(stack.get_value("component.c.b.out"), evaluate_constant("2"));
}

#[test]
fn keys_cannot_be_secret_null_or_a_list() {
    let secret = |marks| create_string_set(&["a"]).marked(marks);
    for keys in [
        secret(Marks::SENSITIVE),
        secret(Marks::EPHEMERAL),
        evaluate_constant("null"),
        evaluate_constant(r#"["a"]"#),
    ] {
        let stack = create_for_each_fixture(keys);
        let expected = [2, 7, 10].map(|line| vec![format!("{line}: Invalid for_each argument")]);
        assert_eq!(BLOCKS.map(|block| stack.get_errors(block)), expected);
    }
}

#[test]
fn a_null_input_selects_the_default() {
    assert_eq!(
        create_component_fixture(evaluate_constant("{ size = null }")).get_value("component.c.size"),
        evaluate_constant("1")
    );
}

#[test]
fn inputs_may_be_unknown_as_a_whole() {
    assert!(
        !create_component_fixture(Value::unknown(Type::Dynamic)).get_value("component.c.size").is_known()
    );
}

#[test]
fn inputs_must_be_an_object() {
    assert_eq!(
        create_component_fixture(evaluate_constant("[1]")).get_errors("component.c"),
        ["3: Invalid inputs"]
    );
}

#[test]
fn an_undeclared_input_fails_a_plan_if_it_matches_an_unset_variable() {
    assert_eq!(
        create_component_fixture(evaluate_constant("{ colour = 2 }")).get_errors("component.c"),
        ["3: Undeclared input"]
    );
    assert_eq!(
        create_component_fixture(evaluate_constant("{ size = 3, sizes = 2 }")).get_value("component.c.size"),
        evaluate_constant("3")
    );
    assert_eq!(
        create_component_fixture(evaluate_constant("{ sizes = 2 }")).get_errors("component.c"),
        ["3: Undeclared input"]
    );
}

#[test]
fn a_nested_ephemeral_input_needs_an_ephemeral_variable() {
    let inputs = Value::object([("size".into(), Value::tuple(vec![create_ephemeral_string("a")]))]);
    assert_eq!(
        create_component_fixture(inputs).get_errors("component.c"),
        ["3: Ephemeral value not allowed"]
    );
}
