//! Type constraints and their defaults.

use lang::{Constraint, Marks, Type, parse_expression};

use crate::support::eval_value;

fn parse_constraint(text: &str) -> Result<Constraint, lang::Diagnostics> {
    Constraint::parse(&parse_expression("type", text).unwrap())
}

#[track_caller]
fn assert_converts(ty: &str, input: &str, expected: &str) {
    assert_eq!(
        parse_constraint(ty).unwrap().convert_value(&eval_value(input)).unwrap(),
        eval_value(expected)
    );
}

#[test]
fn defaults_replace_absent_and_null_attributes() {
    assert_converts(
        "object({a = optional(number, 1), b = optional(string, 2), c = optional(bool)})",
        "{b = null, extra = 0}",
        r#"{a = 1, b = "2", c = tobool(null)}"#,
    );
}

#[test]
fn defaults_apply_inside_a_default_but_not_inside_null() {
    let inner = "object({b = optional(number, 1)})";
    assert_converts(&format!("object({{a = optional({inner}, {{}})}})"), "{}", "{a = {b = 1}}");
    assert_converts(&format!("object({{a = optional({inner})}})"), "{}", "{a = true ? null : {b = 1}}");
}

#[test]
fn defaults_apply_inside_collections() {
    let item = "object({a = optional(number, 1)})";
    assert_converts(
        &format!("map(list({item}))"),
        "{k = [{}, {a = 2}]}",
        "tomap({k = tolist([{a = 1}, {a = 2}])})",
    );
    assert_converts(&format!("set({item})"), "toset([{a = null}, {a = 1}])", "toset([{a = 1}])");
    assert_converts(&format!("tuple([bool, {item}])"), "[true, tomap({})]", "[true, {a = 1}]");
}

#[test]
fn defaults_preserve_marks() {
    let filled = parse_constraint("list(object({a = optional(number, 1)}))")
        .unwrap()
        .convert_value(&eval_value("[sensitive({})]"))
        .unwrap();
    assert_eq!(filled.elements().unwrap()[0], eval_value("{a = 1}").marked(Marks::SENSITIVE));
}

#[test]
fn the_resulting_type_has_no_optional_attributes() {
    assert_eq!(
        parse_constraint("object({a = optional(string)})").unwrap().ty,
        eval_value(r#"{a = ""}"#).ty()
    );
}

#[test]
fn bare_collection_keyword_has_dynamic_element_type() {
    assert_eq!(parse_constraint("map").unwrap().ty, Type::map(Type::Dynamic));
}

#[test]
fn invalid_types_are_rejected() {
    for text in [
        "\"string\"",
        "strng",
        "list(list)",
        "list(string, bool)",
        "optional(string)",
        "object({\"a\" = string})",
        "object({a = string, a = bool})",
        "object({a = optional(number, \"x\")})",
        "object({a = optional(number, var.x)})",
        "providerconfig(aws)",
    ] {
        assert_eq!(parse_constraint(text).unwrap_err().len(), 1, "{text}");
    }
}

#[test]
fn stacks_have_provider_types_and_no_any() {
    let providers = |name: &str| (name == "aws").then(|| Type::Capsule("aws".into()));
    let parse = |text| Constraint::parse_for_stack(&parse_expression("type", text).unwrap(), &providers);
    assert_eq!(parse("map(providerconfig(aws))").unwrap().ty, Type::map(Type::Capsule("aws".into())));
    assert_eq!(parse("tuple([providerconfig(other), list(any)])").unwrap_err().len(), 2);
}
