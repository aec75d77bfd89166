//! The addresses that a `Prefix` selects.

use stackaddrs::{InComponent, Prefix, ResourceInstance};

fn is_selected(prefix: &str, addr: &str) -> bool {
    let addr: InComponent<ResourceInstance> = addr.parse().unwrap();
    prefix.parse::<Prefix>().unwrap().contains(&addr.component, &addr.item)
}

const NESTED_ADDRESS: &str = r#"stack.s["k"].component.c["j"].module.m[0].a.b[1]"#;

#[test]
fn every_prefix_matches_with_or_without_last_key() {
    let ends = NESTED_ADDRESS
        .match_indices(['[', ']'])
        .map(|(index, bracket)| if bracket == "]" { index + 1 } else { index });
    for end in ends {
        assert!(is_selected(&NESTED_ADDRESS[..end], NESTED_ADDRESS), "{}", &NESTED_ADDRESS[..end]);
    }
}

#[test]
fn an_inner_key_must_match_or_be_a_wildcard() {
    assert!(is_selected("stack.s[*].component.c[*].module.m[*].a.b", NESTED_ADDRESS));
    assert!(!is_selected("stack.s.component.c", NESTED_ADDRESS));
    assert!(!is_selected("stack.s[*].component.c.module.m", NESTED_ADDRESS));
    assert!(!is_selected("module.m.a.b", "module.m[0].a.b"));
}

#[test]
fn names_match_exactly_and_at_same_depth() {
    assert!(is_selected("a.b", "component.main.a.b[0]"));
    for other in ["a.bc", "data.a.b", "module.m.a.b", "component.other.a.b"] {
        assert!(!is_selected("a.b", other), "{other}");
    }
}

#[test]
fn empty_prefix_is_rejected() {
    assert!("".parse::<Prefix>().is_err());
}
