//! Extracting, merging and searching bodies.

use lang::{Body, BodySpec, Path, Step, parse_expression, parse_file};

fn parse_body(text: &str) -> Body {
    parse_file(if text.starts_with('{') { "main.tf.json" } else { "main.tf" }, text).unwrap()
}

fn format_references(body: &Body) -> Vec<String> {
    let mut names: Vec<_> = body.collect_references().iter().map(ToString::to_string).collect();
    names.sort();
    names
}

#[test]
fn extract_content_reports_every_error() {
    let spec = BodySpec::new(&["count"], &[("rule", &["name"])]).with_required(&["source"]);
    let mut errors = Vec::new();
    let content = parse_body("cuont = 1\nrule = 1\ncount {}\nrule {}\nrule a b {}\nrule a {}\n")
        .extract_content(&spec, &mut errors);
    let errors: Vec<_> = errors.iter().map(ToString::to_string).collect();
    assert_eq!(content.blocks.len(), 1);
    assert_eq!(
        errors,
        [
            r#"error: Unsupported argument: An argument named "cuont" is not expected here. Did you mean "count"? (main.tf:1)"#,
            r#"error: Unsupported argument: An argument named "rule" is not expected here. It is a block type: write rule { ... }, with no equals sign. (main.tf:2)"#,
            r#"error: Unsupported block type: Blocks of type "count" are not expected here. To set an argument, use an equals sign: count = ... (main.tf:3)"#,
            "error: Missing name for rule: A rule block has one label: its name. (main.tf:4)",
            "error: Extraneous label for rule: A rule block has one label: its name. (main.tf:5)",
            r#"error: Missing required argument: The argument "source" is required. (main.tf:1)"#,
        ]
    );
}

#[test]
fn partial_content_returns_remaining_items() {
    for text in
        ["a = x.a\nb = x.b\nc { d = x.d }\n", r#"{"a": "${x.a}", "b": "${x.b}", "c": {"d": "${x.d}"}}"#]
    {
        let (content, rest) =
            parse_body(text).extract_partial_content(&BodySpec::new(&["a"], &[("c", &[])]), &mut Vec::new());
        assert_eq!((content.attributes.len(), content.blocks.len()), (1, 1));
        assert_eq!(format_references(&rest), ["x.b"]);
    }
}

#[test]
fn an_override_replaces_arguments_and_whole_block_types() {
    let base = parse_body(
        "a = x.a\nb = x.b\nc { v = x.c }\ndynamic \"c\" {\nfor_each = x.each\ncontent {}\n}\nd { v = x.d }\n",
    );
    let merged = base.merge_overrides(&parse_body(r#"{"a": "${y.a}", "c": {"v": "${y.c}"}}"#));
    assert_eq!(format_references(&merged), ["x.b", "x.d", "y.a", "y.c"]);
    let spec = BodySpec::new(&["a"], &[("c", &[]), ("d", &[]), ("dynamic", &["type"])]).with_required(&["b"]);
    let mut errors = Vec::new();
    let content = merged.extract_content(&spec, &mut errors);
    let blocks: Vec<_> =
        content.blocks.iter().map(|block| (block.kind.as_str(), block.span.file_name())).collect();
    assert_eq!((blocks, errors), (vec![("d", "main.tf"), ("c", "main.tf.json")], Vec::new()));
    assert!(content.expr("a").unwrap().is_json());
}

#[test]
fn references_stop_at_the_first_computed_step_and_skip_bound_names() {
    let expr =
        parse_expression("e", r#"[for k, v in a.b[0]["c"].1[i].d : "${k}${v.e}${f[*].g}" if {h = k}.h]"#)
            .unwrap();
    let actual: Vec<_> = expr.collect_references().iter().map(ToString::to_string).collect();
    assert_eq!(actual, [r#"a.b[0]["c"][1]"#, "i", "f"]);
}

#[test]
fn dynamic_iterators_are_not_references() {
    let native = "outer {\ndynamic \"a\" {\nfor_each = a.list\ncontent {\ndynamic \"b\" {\nfor_each = a.value\n\
        iterator = it\ncontent { v = [it.key, b.id, provider::p::f()] }\n}\n}\n}\n}\n";
    let json = r#"{"outer": [{"dynamic": {"a": {"for_each": "${a.list}", "content": {"dynamic": {"b": {
        "for_each": "${a.value}", "iterator": "it", "content": {"v": "${[it.key, b.id, provider::p::f()]}"}}}}}}}]}"#;
    for body in [parse_body(native), parse_body(json)] {
        assert_eq!(format_references(&body), ["a.list", "b.id"]);
        assert_eq!(body.collect_provider_functions()[0].span.text(), "provider::p::f");
    }
}

#[test]
fn a_json_value_may_have_a_key_named_dynamic() {
    assert_eq!(format_references(&parse_body(r#"{"tags": {"dynamic": {"k": "${a.b}"}}}"#)), ["a.b"]);
}

#[test]
fn a_dotted_key_can_be_read_as_a_reference() {
    let expr = parse_expression("e", "{ aws.east = aws, aws = aws.west }").unwrap();
    let keys: Vec<_> =
        expr.as_map().unwrap().iter().map(|item| item.key.as_reference().unwrap().to_string()).collect();
    assert_eq!(keys, ["aws.east", "aws"]);
}

#[test]
fn path_resolves_to_nearest_span() {
    let body = parse_body("tags = { k = 1 }\nrule { port = 2 }\nrule { port = 3 }\n");
    let text = |steps: Vec<Step>| body.find_span(&Path(steps)).map(|span| span.text().to_owned());
    let attr = |name: &str| Step::Attr(name.into());
    assert_eq!(text(vec![attr("tags"), Step::Key("k".into())]).unwrap(), "1");
    assert_eq!(text(vec![attr("rule"), Step::Index(1), attr("port")]).unwrap(), "3");
    assert_eq!(text(vec![attr("rule"), Step::Index(1), attr("unset")]).unwrap(), "rule");
    assert_eq!(text(vec![attr("unset")]), None);
}
