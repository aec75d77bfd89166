//! The text format of addresses, and the errors for invalid addresses.

use stackaddrs::*;

#[test]
fn keys_are_escaped_as_terraform_escapes_them() {
    let key = Key::from("a\"\\\n\t${x}%{y}$$ é'\u{1}\u{a0}\u{200b}\u{e0001}q\u{301}😀");
    let expected = "[\"a\\\"\\\\\\n\\t$${x}%%{y}$$ é'\\u0001\\u00a0\\u200b\\U000e0001q\u{301}😀\"]";
    assert_eq!(key.to_string(), expected);
}

#[test]
fn keys_are_normalised() {
    assert_eq!("[\"e\u{301}\"]".parse(), Ok(Key::from("é")));
}

#[test]
fn integer_keys_sort_numerically() {
    let addr = |text: &str| text.parse::<ResourceInstance>().unwrap();
    assert!(addr("a.b") < addr("a.b[2]") && addr("a.b[2]") < addr("a.b[10]"));
}

#[test]
fn main_component_is_optional() {
    let addr: InComponent<ResourceInstance> = "module.m.data.a.b[0]".parse().unwrap();
    assert_eq!(addr.to_string(), "component.main.module.m.data.a.b[0]");
}

#[test]
fn provider_sources_are_normalized_and_validated() {
    let normalize_source = |text: &str| text.parse::<ProviderSource>().map(|source| source.to_string());
    assert_eq!(normalize_source("AWS").unwrap(), "registry.terraform.io/hashicorp/aws");
    assert_eq!(normalize_source("Example.com:443/a/b").unwrap(), "example.com/a/b");
    assert_eq!(normalize_source("Example_Org/b").unwrap(), "registry.terraform.io/example_org/b");
    assert_eq!(normalize_source("example.com.:08443/a/b").unwrap(), "example.com.:8443/a/b");
    for invalid in ["a_b.com/a/b", "a--b/c", "a.b/c", "./a/b", "a..b/a/b", "h:99999/a/b"] {
        assert!(normalize_source(invalid).is_err(), "{invalid}");
    }
    for invalid in ["", "a/b/c/d", "../a/b", "a/..", "a/b_c", "a/-b", "a//b", "h:x/a/b"] {
        assert!(normalize_source(invalid).is_err(), "{invalid}");
    }
}

#[test]
fn parse_error_reports_expected_syntax_and_column() {
    let error = "a.b[key]".parse::<ResourceInstance>().unwrap_err();
    assert!(error.expected.contains("double quotes") && error.column == 5, "{error}");
    for invalid in
        ["a", "a.b.c", ".a.b", "a..b", "a.b[-1]", "a.b[\"x]", "a.b[\"${x}\"]", "a.b[\"\\q\"]", "a.0"]
    {
        assert!(invalid.parse::<ResourceInstance>().is_err(), "{invalid}");
    }
}

fn parse_reference(text: &str) -> lang::Reference {
    lang::parse_expression("test", text).unwrap().as_reference().unwrap()
}

#[test]
fn references_convert_to_addresses() {
    let text = r#"module.m["a.b"].x.y[0]"#;
    assert_eq!(Target::from_reference(&parse_reference(text)).unwrap().to_string(), text);
    assert!(Target::from_reference(&parse_reference("x.y.id")).unwrap_err().span.is_some());

    let target =
        |text| StackReference::from_reference(&parse_reference(text)).map(|parsed| parsed.target.to_string());
    assert_eq!(target("provider.aws.main[0]").unwrap(), "provider.aws.main");
    for invalid in ["var", "provider.aws", "each.other", "terraform.workspace", "path.module"] {
        assert!(target(invalid).is_err(), "{invalid}");
    }
}
