use config::module::IgnoreChanges;
use lang::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use lang::{Marks, Path, PathError, Refinements, Type, Value};

use super::*;

fn build_schema() -> Block {
    let rule = || {
        Block::of([("port", Attribute::optional(Type::Number)), ("id", Attribute::computed(Type::String))])
    };
    let settings = NestedType::new(Nesting::Single, rule().attributes);
    Block::of([
        ("id", Attribute::computed(Type::String)),
        ("name", Attribute::optional(Type::String)),
        ("zone", Attribute::optional_computed(Type::String)),
        ("secret", Attribute::optional(Type::map(Type::String)).sensitive()),
        ("token", Attribute::optional(Type::String).write_only()),
        ("tags", Attribute::optional(Type::map(Type::String))),
        ("any", Attribute::optional(Type::Dynamic)),
        ("settings", Attribute::optional_computed(Type::Dynamic).with_nested(settings)),
    ])
    .with_block("list", NestedBlock::new(Nesting::List, rule()))
    .with_block("set", NestedBlock::new(Nesting::Set, rule()))
}

fn parse_expression(text: &str) -> lang::Expr {
    lang::parse_expression("test", text).unwrap()
}

/// Parses `members` into an object of the test schema. The string "?" denotes an unknown value.
fn parse_object(members: &str) -> Value {
    fn substitute_unknowns(value: &Value) -> Value {
        match value.as_str() {
            Some("?") => Value::unknown(Type::String),
            _ => value.map_children(|_, child| substitute_unknowns(child)),
        }
    }
    let given =
        substitute_unknowns(&lang::eval_constant(&parse_expression(&format!("{{{members}}}"))).unwrap());
    let schema = build_schema();
    schema.to_empty_value().map_children(|step, empty| {
        let ty = schema.ty().attribute(step.name().unwrap()).unwrap();
        step.select_child(&given).map_or(empty.clone(), |value| lang::convert_value(value, ty).unwrap())
    })
}

fn replace_attribute(object: &Value, name: &str, value: &Value) -> Value {
    object.map_children(|step, old| if step.name().unwrap() == name { value.clone() } else { old.clone() })
}

fn parse_path(text: &str) -> Path {
    Path(parse_expression(&format!("self.{text}")).as_reference().unwrap().steps)
}

fn list_error_paths(errors: Vec<PathError>) -> Vec<String> {
    errors.iter().map(|error| error.path.to_string()).collect()
}

#[track_caller]
fn check_proposed(prior: &str, config: &str, expected: &str) {
    assert_eq!(
        propose_new_state(&build_schema(), &parse_object(prior), &parse_object(config)),
        parse_object(expected)
    );
}

#[test]
fn create_proposes_configuration() {
    let config = parse_object("name = 1");
    assert_eq!(
        propose_new_state(&build_schema(), &Value::null(build_schema().ty().clone()), &config),
        config
    );
}

#[test]
fn unset_computed_attributes_keep_their_prior_value() {
    check_proposed("id = 1, zone = 2, name = 3", "", "id = 1, zone = 2");
    check_proposed("id = 1, zone = 2", r#"zone = "?""#, r#"id = 1, zone = "?""#);
}

#[test]
fn list_blocks_are_paired_by_index() {
    check_proposed(
        "list = [{port = 1, id = 1}]",
        "list = [{port = 2, id = null}, {port = 1, id = null}]",
        "list = [{port = 2, id = 1}, {port = 1, id = null}]",
    );
}

#[test]
fn set_blocks_are_paired_by_configured_attributes() {
    check_proposed(
        "set = [{port = 1, id = 1}, {port = 2, id = 2}]",
        "set = [{port = 2, id = null}, {port = 3, id = null}]",
        "set = [{port = 2, id = 2}, {port = 3, id = null}]",
    );
}

#[test]
fn removed_nested_attribute_becomes_null() {
    check_proposed("settings = {port = 1, id = 1}", "", "");
    check_proposed("settings = {port = null, id = 1}", "", "settings = {port = null, id = 1}");
}

#[test]
fn postponed_read_has_unknown_computed_attributes() {
    let planned =
        propose_data_state(&build_schema(), &parse_object("zone = 1, list = [{port = 1, id = null}]"));
    let known = |at| parse_path(at).select_descendant(&planned).unwrap().is_known();
    assert_eq!(["id", "settings", "list[0].id"].map(known), [false; 3]);
    assert_eq!(["zone", "name", "list[0].port"].map(known), [true; 3]);
}

fn find_plan_errors(prior: &str, config: &str, planned: &str) -> Vec<String> {
    list_error_paths(check_plan(
        &build_schema(),
        &parse_object(prior),
        &parse_object(config),
        &parse_object(planned),
    ))
}

#[test]
fn plan_may_set_computed_attributes_and_keep_prior_values() {
    assert!(
        find_plan_errors("name = 1", "name = 2, token = 1", r#"name = 1, id = "?", zone = 3"#).is_empty()
    );
    assert!(
        find_plan_errors("", "set = [{port = 1, id = null}]", r#"set = [{port = 1, id = "?"}]"#).is_empty()
    );
}

#[test]
fn plan_may_not_change_or_add_configured_values() {
    assert_eq!(find_plan_errors("", "name = 1, zone = 1", "name = 2, zone = 2"), [".name", ".zone"]);
    assert_eq!(find_plan_errors("name = 1", "", "name = 1"), [".name"]);
    assert_eq!(find_plan_errors("", "name = 1", r#"name = "?""#), [".name"]);
    assert_eq!(find_plan_errors("", r#"name = "?""#, "name = 1"), [".name"]);
    assert_eq!(
        find_plan_errors("", "list = [{port = 1, id = null}]", "list = [{port = 2, id = 1}]"),
        [".list[0].port"]
    );
}

#[test]
fn plan_preserves_block_count() {
    assert_eq!(find_plan_errors("", "", "list = [{port = 1, id = 1}], set = null"), [".list", ".set"]);
}

#[test]
fn plan_may_drop_refinements_but_result_must_satisfy_them() {
    let refined = replace_attribute(
        &parse_object(""),
        "name",
        &Value::refined(Type::String, Refinements::with_prefix("a-")),
    );
    assert!(
        check_plan(&build_schema(), &parse_object(""), &refined, &parse_object(r#"name = "?""#)).is_empty()
    );
    assert!(check_compatible(&build_schema(), &refined, &parse_object(r#"name = "a-1""#)).is_empty());
    assert_eq!(
        list_error_paths(check_compatible(&build_schema(), &refined, &parse_object(r#"name = "b""#))),
        [".name"]
    );
}

fn find_result_errors(planned: &str, actual: &str) -> Vec<String> {
    list_error_paths(check_compatible(&build_schema(), &parse_object(planned), &parse_object(actual)))
}

#[test]
fn result_preserves_known_values_lengths_and_keys() {
    assert!(find_result_errors(r#"id = "?", any = ["?", 1]"#, r#"id = 1, any = ["a", 1]"#).is_empty());
    assert_eq!(
        find_result_errors("name = 1, tags = {a = 1}", "name = 2, tags = {b = 1}"),
        [".name", ".tags", ".tags"]
    );
    assert_eq!(find_result_errors("any = [1]", "any = [1, 2]"), [".any"]);
    assert_eq!(find_result_errors("name = 1", r#"name = "?""#), [".name"]);
    assert!(find_result_errors("", "list = null").is_empty());
}

#[test]
fn result_set_may_shrink_but_not_grow() {
    let one = r#"set = [{port = 1, id = "?"}]"#;
    let two = r#"set = [{port = 1, id = "?"}, {port = 1, id = "?"}]"#;
    assert!(find_result_errors(two, "set = [{port = 1, id = 1}]").is_empty());
    assert_eq!(find_result_errors(one, "set = [{port = 1, id = 1}, {port = 1, id = 2}]"), [".set"]);
    assert_eq!(find_result_errors(one, "set = [{port = 2, id = 1}]"), [".set"]);
}

#[test]
fn set_elements_match_in_any_order_and_with_any_number_of_prefix_lengths() {
    let find_errors = |last_prefix: &str| {
        let prefixes: Vec<_> = (0..100).map(|length| format!("{}-", "x".repeat(length))).collect();
        let build_object =
            |elements| replace_attribute(&parse_object(""), "any", &Value::set(Type::String, elements));
        let planned = prefixes.iter().map(|prefix| {
            Value::refined(Type::String, Refinements { prefix: prefix.into(), ..Refinements::default() })
        });
        let actual = prefixes[1..]
            .iter()
            .map(String::as_str)
            .chain([last_prefix])
            .map(|prefix| Value::string(format!("{prefix}id")));
        list_error_paths(check_compatible(
            &build_schema(),
            &build_object(planned.collect()),
            &build_object(actual.collect()),
        ))
    };
    assert!(find_errors("-").is_empty());
    assert_eq!(find_errors("other"), [".any"]);
}

#[test]
fn errors_omit_secret_values_and_keys() {
    let planned = parse_object(r#"secret = {hidden = "hidden1"}, name = "hidden2""#)
        .mark_paths(&[parse_path("name")], Marks::SENSITIVE);
    let actual = parse_object(r#"secret = {hidden = "hidden3", hidden4 = 1}, name = "hidden5""#);
    for errors in [
        check_compatible(&build_schema(), &planned, &actual),
        check_plan(&build_schema(), &parse_object(""), &planned, &actual),
    ] {
        assert!(!format!("{errors:?}").contains("hidden"));
        assert_eq!(list_error_paths(errors), [".name", ".secret"]);
    }
}

#[test]
fn null_block_collections_become_empty() {
    assert_eq!(normalize_blocks(&build_schema(), &parse_object("list = null, set = null")), parse_object(""));
}

#[test]
fn attributes_missing_from_schema_are_dropped_at_any_depth() {
    let json =
        r#"{"any":{"type":"number","value":1.10},"list":[{"old":1,"port":1}],"old":2,"tags":{"old":"x"}}"#;
    let expected = r#"{"any":{"type":"number","value":1.10},"list":[{"port":1}],"tags":{"old":"x"}}"#;
    assert_eq!(drop_unknown_attributes(&build_schema(), json), expected);
    assert!(matches!(drop_unknown_attributes(&build_schema(), expected), std::borrow::Cow::Borrowed(_)));
}

#[track_caller]
fn check_ignored(paths: &str, prior: &str, config: &str, expected: &str) {
    let ignore = IgnoreChanges::Paths(
        paths.split(' ').map(|path| (parse_path(path), parse_expression(path).span)).collect(),
    );
    assert_eq!(
        ignore_changes(&build_schema(), &parse_object(prior), &parse_object(config), &ignore),
        parse_object(expected)
    );
}

#[test]
fn ignored_path_keeps_prior_value() {
    check_ignored("name", "name = 1, zone = 1", "name = 2, zone = 2", "name = 1, zone = 2");
    check_ignored("any[0]", "any = [1, 1]", "any = [2, 2]", "any = [1, 2]");
    check_ignored("any.a", "any = {a = 1}", "any = {b = 2}", "any = {b = 2}");
}

#[test]
fn ignored_map_entry_stays_present_or_absent() {
    check_ignored(r#"tags["a"]"#, "tags = {a = 1, b = 1}", "tags = {b = 2}", "tags = {a = 1, b = 2}");
    check_ignored(r#"tags["a"]"#, "tags = {a = 1, b = 1}", "", "tags = {a = 1}");
    check_ignored(r#"tags["a"]"#, "", "tags = {a = 2}", "tags = {}");
    check_ignored(r#"tags["a"]"#, "tags = {b = 1}", "", "");
}

#[test]
fn several_ignored_paths_all_apply() {
    check_ignored(
        r#"tags["a"] list[1].port tags["b"] name tags["a"] list[0].port"#,
        "name = 1, tags = {a = 1, c = 1}, list = [{port = 1, id = 1}, {port = 1, id = 1}]",
        "name = 2, tags = {b = 2, c = 2}, list = [{port = 2, id = 2}, {port = 2, id = 2}]",
        "name = 1, tags = {a = 1, c = 2}, list = [{port = 1, id = 2}, {port = 1, id = 2}]",
    );
    check_ignored(
        r#"tags["a"] tags"#,
        "tags = {a = 1, b = 1}",
        "tags = {a = 2, b = 2}",
        "tags = {a = 1, b = 1}",
    );
}

#[test]
fn ignored_steps_of_the_wrong_kind_behave_as_in_terraform() {
    check_ignored("tags.a", "tags = {a = 1}", "tags = {a = 2}", "tags = {a = 2}");
    check_ignored(r#"any["a"]"#, "any = {a = 1, b = 1}", "any = {a = 2, b = 2}", "any = {a = 1, b = 1}");
}

#[test]
fn ignore_all_nulls_computed_only_attributes() {
    let prior = parse_object("id = 1, zone = 1, list = [{port = 1, id = 1}]");
    let ignored = ignore_changes(&build_schema(), &prior, &parse_object("name = 2"), &IgnoreChanges::All);
    assert_eq!(ignored, parse_object("zone = 1, list = [{port = 1, id = null}]"));
    assert_eq!(ignore_changes_in_plan(&prior, &parse_object("name = 2"), &IgnoreChanges::All), prior);
}

#[test]
fn only_paths_that_may_differ_force_a_replacement() {
    let prior = parse_object("name = 1, zone = 1, tags = {a = 1}");
    let planned = parse_object(r#"name = 1, zone = "?""#);
    let requires_replace = ["name", r#"tags["a"]"#, "token", "zone"].map(parse_path);
    assert_eq!(
        find_replace_paths(&requires_replace, &prior, &planned, &[parse_path("token")]).unwrap(),
        requires_replace[1..]
    );
    assert!(find_replace_paths(&[parse_path("nothing")], &prior, &planned, &[]).is_err());
    assert!(
        find_replace_paths(&requires_replace, &Value::null(Type::Dynamic), &planned, &[]).unwrap().is_empty()
    );
}
