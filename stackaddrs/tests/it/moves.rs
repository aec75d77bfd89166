//! Address mapping and ordering of moves.

use stackaddrs::{Move, MovePattern, Prefix, Target};

fn map_address(from: &str, to: &str, instance: &str, module_depth: usize) -> Option<String> {
    let [from, to] = [from, to].map(|text| text.parse::<Target>().unwrap());
    let mapped = Move { from: &from, to: &to }.map_address(&instance.parse().unwrap(), module_depth)?;
    Some(mapped.to_string())
}

fn parse_pattern(from: &str, to: &str) -> MovePattern {
    let [from, to] = [from, to].map(|text| text.parse::<Prefix>().unwrap());
    Move { from: &from, to: &to }.to_pattern()
}

#[test]
fn keyless_endpoints_move_every_instance() {
    assert_eq!(map_address("a.b", "a.c", "a.b[1]", 0).unwrap(), "a.c[1]");
    assert_eq!(map_address("module.m", "module.n", "module.m[1].a.b", 0).unwrap(), "module.n[1].a.b");
    assert_eq!(map_address("a.b", "a.c", "a.d", 0), None);
}

#[test]
fn keyed_endpoint_moves_one_instance() {
    assert_eq!(map_address("a.b", "a.b[0]", "a.b", 0).unwrap(), "a.b[0]");
    assert_eq!(map_address("a.b", "a.b[0]", "a.b[1]", 0), None);
}

#[test]
fn steps_before_module_depth_are_kept() {
    assert_eq!(map_address("a.b", "a.c", "module.m[1].a.b", 1).unwrap(), "module.m[1].a.c");
    assert_eq!(map_address("a.b", "a.c", "module.m[1].a.b", 0), None);
}

#[test]
fn chained_moves_are_ordered() {
    let first = parse_pattern("component.a", r#"component.b["k"]"#);
    let second = parse_pattern("component.b", "component.c");
    assert!(first.must_precede(&second) && !second.must_precede(&first));
}

#[test]
fn different_destinations_for_one_source_conflict() {
    let pattern = parse_pattern("component.a", "component.b");
    assert!(pattern.conflicts_with(&parse_pattern("component.a", "component.c")));
    assert!(!pattern.conflicts_with(&pattern));
}
