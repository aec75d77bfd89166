//! Decoding bodies against schemas, and the flags of a schema.

use lang::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use lang::{Diagnostics, Marks, Path, Type, Value, decode_body, parse_file};

use crate::support::{SCOPE, eval_value};

fn decode_text(schema: &Block, text: &str) -> Result<Value, Vec<String>> {
    let body = parse_file(if text.starts_with('{') { "main.tf.json" } else { "main.tf" }, text).unwrap();
    let summaries = |errors: Diagnostics| errors.into_iter().map(|error| error.summary).collect::<Vec<_>>();
    let decoded = decode_body(&body, schema, &*SCOPE).map_err(summaries)?;
    decoded.check_conformance(schema.ty()).unwrap();
    Ok(decoded)
}

/// Decodes `text` and returns its member `b`.
#[track_caller]
fn decode_member_b(schema: &Block, text: &str) -> Value {
    decode_text(schema, text).unwrap().get("b").unwrap().clone()
}

/// Builds a schema with a block type `b` that has one attribute, `v`.
fn build_block_schema(nesting: Nesting, attribute: Attribute) -> Block {
    Block::default().with_block("b", NestedBlock::new(nesting, Block::of([("v", attribute)])))
}

fn build_string_block_schema(nesting: Nesting) -> Block {
    build_block_schema(nesting, Attribute::optional(Type::String))
}

fn format_dynamic_block(for_each: &str, content: &str) -> String {
    format!("dynamic \"b\" {{\nfor_each = {for_each}\ncontent {{\n{content}\n}}\n}}\n")
}

fn format_paths(paths: Vec<Path>) -> Vec<String> {
    paths.iter().map(ToString::to_string).collect()
}

#[test]
fn arguments_are_converted_and_absent_ones_null() {
    let schema =
        Block::of([("a", Attribute::required(Type::String)), ("id", Attribute::computed(Type::Number))]);
    assert_eq!(decode_text(&schema, "a = 1\nid = null"), Ok(eval_value(r#"{a = "1", id = tonumber(null)}"#)));
}

#[test]
fn all_errors_are_reported_in_one_pass() {
    let schema = Block::of([
        ("a", Attribute::required(Type::String)),
        ("id", Attribute::computed(Type::String)),
        ("n", Attribute::optional(Type::Number)),
        ("r", Attribute::optional(Type::Number)),
    ]);
    assert_eq!(
        decode_text(&schema, "x = 1\nid = 1\nn = []\nr = nothing\ndynamic \"lifecycle\" {}").unwrap_err(),
        [
            "Unsupported argument",
            "Value for unconfigurable attribute",
            "Incorrect attribute value type",
            "Invalid reference",
            "Unsupported block type",
            "Missing required argument",
        ]
    );
}

#[test]
fn each_nesting_collects_its_blocks() {
    let two = "b { v = 1 }\nb { v = 1 }";
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::Single), "b { v = 1 }"),
        eval_value(r#"{v = "1"}"#)
    );
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::List), two),
        eval_value(r#"tolist([{v = "1"}, {v = "1"}])"#)
    );
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::Set), two),
        eval_value(r#"toset([{v = "1"}])"#)
    );
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::Map), "b k { v = 1 }"),
        eval_value(r#"tomap({k = {v = "1"}})"#)
    );
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::Map), r#"{"b": {"k": {"v": 1}}}"#),
        eval_value(r#"tomap({k = {v = "1"}})"#)
    );
}

#[test]
fn each_nesting_has_a_value_for_no_blocks() {
    assert!(decode_member_b(&build_string_block_schema(Nesting::Single), "").is_null());
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::Group), ""),
        eval_value("{v = tostring(null)}")
    );
    for nesting in [Nesting::List, Nesting::Set, Nesting::Map] {
        assert_eq!(decode_member_b(&build_string_block_schema(nesting), "").length(), Some(0));
    }
}

#[test]
fn blocks_with_a_dynamic_type_make_a_tuple_or_object() {
    let any = || Attribute::optional(Type::Dynamic);
    assert_eq!(
        decode_member_b(&build_block_schema(Nesting::List, any()), "b { v = 1 }\nb { v = [] }"),
        eval_value("[{v = 1}, {v = []}]")
    );
    assert_eq!(
        decode_member_b(&build_block_schema(Nesting::Map, any()), "b k { v = 1 }"),
        eval_value("{k = {v = 1}}")
    );
}

#[test]
fn the_number_of_blocks_is_checked_unless_unknown() {
    let limited = |nesting| {
        let nested =
            NestedBlock { min_items: 1, max_items: 1, ..NestedBlock::new(nesting, Block::default()) };
        Block::default().with_block("b", nested)
    };
    assert_eq!(
        decode_text(&limited(Nesting::List), &format_dynamic_block("[]", "")).unwrap_err(),
        ["Insufficient b blocks"]
    );
    assert_eq!(decode_text(&limited(Nesting::Set), "b {}\nb {}").unwrap_err(), ["Too many b blocks"]);
    assert_eq!(decode_text(&limited(Nesting::Single), "").unwrap_err(), ["Missing b block"]);
    assert_eq!(decode_text(&limited(Nesting::Single), "b {}\nb {}").unwrap_err(), ["Duplicate b block"]);
    assert_eq!(decode_text(&limited(Nesting::Map), "b k {}\nb k {}").unwrap_err(), ["Duplicate b block"]);
    assert!(
        decode_text(
            &limited(Nesting::List),
            &format!("b {{}}\n{}", format_dynamic_block("split(\"\", uuid())", ""))
        )
        .is_ok()
    );
}

#[test]
fn nested_attributes_may_omit_optional_and_computed_members() {
    let members = [("r", Attribute::required(Type::String)), ("c", Attribute::computed(Type::Bool))];
    let schema = Block::of([(
        "b",
        Attribute::optional(Type::Dynamic).with_nested(NestedType::new(Nesting::List, members)),
    )]);
    assert_eq!(
        decode_member_b(&schema, "b = [{r = 1}]"),
        eval_value(r#"tolist([{r = "1", c = tobool(null)}])"#)
    );
    assert!(decode_member_b(&schema, "").is_null());
    assert_eq!(decode_text(&schema, "b = [{}]").unwrap_err(), ["Incorrect attribute value type"]);
    assert_eq!(
        decode_text(&schema, "b = [{r = 1, c = true}]").unwrap_err(),
        ["Value for unconfigurable attribute"]
    );
    assert_eq!(decode_text(&schema, "b { r = 1 }").unwrap_err(), ["Unsupported block type"]);
}

#[test]
fn generated_and_literal_blocks_keep_source_order() {
    let generate = |for_each| format_dynamic_block(for_each, "v = \"${b.key}=${b.value}\"");
    let text = format!("{}b {{ v = 0 }}\n{}{}", generate("[7]"), generate("{k = 8}"), generate("toset([9])"));
    assert_eq!(
        decode_member_b(&build_string_block_schema(Nesting::List), &text),
        eval_value(r#"tolist([for v in ["0=7", "0", "k=8", "9=9"] : {v = v}])"#)
    );
}

#[test]
fn large_block_count_is_decoded() {
    let text = format_dynamic_block("setproduct(range(200), range(100))", "v = join(\"-\", b.value)")
        + &"b {}\n".repeat(2_000);
    assert_eq!(decode_member_b(&build_string_block_schema(Nesting::List), &text).length(), Some(22_000));
    assert_eq!(decode_member_b(&build_string_block_schema(Nesting::Set), &text).length(), Some(20_001));
}

#[test]
fn inner_dynamic_blocks_resolve_outer_iterators() {
    let schema = Block::default()
        .with_block("b", NestedBlock::new(Nesting::Map, build_string_block_schema(Nesting::List)));
    let text = r#"{"dynamic": {"b": {"for_each": {"k": [1]}, "iterator": "outer", "labels": ["${outer.key}"], "content":
        {"dynamic": {"b": {"for_each": "${outer.value}", "content": {"v": "${outer.key}${b.value}"}}}}}}}"#;
    assert_eq!(decode_member_b(&schema, text), eval_value(r#"tomap({k = {b = tolist([{v = "k1"}])}})"#));
}

#[test]
fn an_unknown_for_each_makes_the_whole_type_unknown_and_evaluates_nothing() {
    let unknown = |content| format!("b {{}}\n{}", format_dynamic_block("split(\"\", uuid())", content));
    assert!(!decode_member_b(&build_string_block_schema(Nesting::List), &unknown("v = [][0]")).is_known());
    assert_eq!(
        decode_text(&build_string_block_schema(Nesting::List), &unknown("w = 1")).unwrap_err(),
        ["Unsupported argument"]
    );
}

#[test]
fn an_unknown_for_each_leaves_a_single_block_with_unknown_arguments() {
    let block = decode_member_b(
        &build_string_block_schema(Nesting::Single),
        &format_dynamic_block("split(\"\", uuid())", "v = 1"),
    );
    assert!(!block.get("v").unwrap().is_known());
}

#[test]
fn a_set_with_unknown_members_still_expands() {
    assert_eq!(
        decode_member_b(
            &build_string_block_schema(Nesting::List),
            &format_dynamic_block("toset([uuid(), \"a\"])", "v = b.value")
        )
        .length(),
        Some(2)
    );
}

#[test]
fn a_sensitive_for_each_marks_the_generated_arguments() {
    let list = decode_member_b(
        &build_string_block_schema(Nesting::List),
        &(format_dynamic_block("sensitive([1])", "v = 0") + "b { v = 0 }"),
    );
    assert_eq!(format_paths(list.find_marked_paths(Marks::SENSITIVE)), ["[0].v"]);
}

#[test]
fn invalid_dynamic_blocks_report_one_error() {
    for (text, summary) in [
        (format_dynamic_block("null", ""), "Invalid dynamic for_each value"),
        (format_dynamic_block("uuid()", ""), "Invalid dynamic for_each value"),
        (format_dynamic_block("[1, 2]", "v = []"), "Incorrect attribute value type"),
        ("dynamic b { for_each = [] }".to_owned(), "Missing dynamic content block"),
    ] {
        assert_eq!(decode_text(&build_string_block_schema(Nesting::List), &text).unwrap_err(), [summary]);
    }
}

#[test]
fn a_list_of_objects_may_be_written_as_blocks() {
    let list = || ("b", Attribute::optional(Type::list(eval_value("{v = 1, w = 1}").ty())));
    let schema = Block::of([list()]);
    let one = eval_value("tolist([{v = 1, w = tonumber(null)}])");
    assert_eq!(decode_member_b(&schema, "b { v = 1 }"), one);
    assert_eq!(decode_member_b(&schema, &format_dynamic_block("[1]", "v = b.value")), one);
    assert_eq!(decode_member_b(&schema, r#"{"b": [{"v": 1, "w": null}]}"#), one);
    assert!(decode_member_b(&schema, &format_dynamic_block("[]", "")).is_null());
    assert_eq!(decode_member_b(&schema, "b = []").length(), Some(0));
    assert!(decode_text(&schema, "b = []\nb {}").is_err());
    let modern = Block::of([list(), ("o", Attribute::optional(eval_value("{}").ty()))]);
    assert_eq!(decode_text(&modern, "b {}").unwrap_err(), ["Unsupported block type"]);
}

#[test]
fn sensitive_attributes_are_marked_at_any_depth() {
    let secret = || Attribute::optional(Type::String).sensitive();
    let marked = |schema: Block, text| {
        format_paths(
            schema.mark_sensitive(&decode_text(&schema, text).unwrap()).find_marked_paths(Marks::SENSITIVE),
        )
    };
    let nested =
        Attribute::optional(Type::Dynamic).with_nested(NestedType::new(Nesting::Map, [("s", secret())]));
    assert_eq!(
        marked(build_block_schema(Nesting::List, nested), "b { v = {k = {}} }"),
        [r#".b[0].v["k"].s"#]
    );
    assert_eq!(marked(build_block_schema(Nesting::Set, secret()), "b { v = 1 }"), [".b"]);
    assert!(marked(build_block_schema(Nesting::Single, secret()), "").is_empty());
}

#[test]
fn write_only_attributes_are_found_and_nulled() {
    let schema = build_block_schema(Nesting::List, Attribute::optional(Type::String).write_only());
    let config = decode_text(&schema, "b {}\nb { v = token }").unwrap();
    assert_eq!(format_paths(schema.find_write_only_paths(&config)), [".b[1].v"]);
    assert_eq!(Ok(schema.nullify_write_only(&config)), decode_text(&schema, "b {}\nb {}"));
}
