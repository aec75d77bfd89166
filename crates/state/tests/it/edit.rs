//! `state mv`, `rm` and `dismiss`.

use stackaddrs::Prefix;
use state::*;
use testsupport::state_fixture::*;

/// The inverse of `list_objects`.
fn parse_state(lines: &[&str]) -> State {
    let write = |line: &&str| {
        let mut parts = line.split(" < ");
        let addr = parts.next().unwrap();
        let dependencies = parts.map(|dependency| dependency.parse().unwrap()).collect();
        match addr.strip_suffix('?') {
            Some(addr) => set_intent(addr, Some(Intent::Create)),
            None => set_object(addr, Some(Object { dependencies, ..build_object(addr) })),
        }
    };
    apply_writes(State::default(), &lines.iter().map(write).collect::<Vec<_>>())
}

fn apply_move(state: &State, from: &str, to: &str) -> Result<State, EditError> {
    Ok(apply_writes(state.clone(), &plan_move(state, &from.parse().unwrap(), &to.parse().unwrap())?.writes))
}

#[track_caller]
fn check_move(before: &[&str], from: &str, to: &str, expected: &[&str]) {
    assert_eq!(list_objects(&apply_move(&parse_state(before), from, to).unwrap()), expected);
}

#[test]
fn resource_move_includes_instances_intents_and_dependents() {
    check_move(
        &["a.b[0]", "a.b[0] (deposed object 00000001)", "a.b[1]?", "a.z < a.b"],
        "a.b",
        "module.m.a.c",
        &[
            "a.z < module.m.a.c",
            "module.m.a.c[0]",
            "module.m.a.c[0] (deposed object 00000001)",
            "module.m.a.c[1]?",
        ],
    );
}

#[test]
fn a_key_on_either_side_moves_one_instance() {
    check_move(&["a.b", "a.b[1]"], "a.b", r#"a.b["k"]"#, &["a.b[1]", r#"a.b["k"]"#]);
    check_move(&["a.b[0]", "a.b[1]", "a.z < a.b"], "a.b[1]", "a.c", &["a.b[0]", "a.c", "a.z < a.b < a.c"]);
}

#[test]
fn move_into_existing_resource_creates_no_dependency_cycle() {
    check_move(
        &["a.b", "a.c[0] < a.z", "a.z < a.b"],
        "a.b",
        "a.c[1]",
        &["a.c[0] < a.z", "a.c[1]", "a.z < a.b"],
    );
}

#[test]
fn module_move_includes_descendants() {
    let before = ["module.m[0].a.b", "module.m[1].module.n.a.b < module.m.a.b"];
    check_move(
        &before,
        "module.m",
        "module.x",
        &["module.x[0].a.b", "module.x[1].module.n.a.b < module.x.a.b"],
    );
    check_move(&["module.m.a.b"], "module.m", "module.m.module.n", &["module.m.module.n.a.b"]);
    check_move(&["a.b"], "a.b", "module.m", &["module.m.a.b"]);
}

#[test]
fn a_module_becomes_a_component_and_back() {
    let before = ["a.z", "module.m.a.b", "module.m.a.c < a.z < module.m.a.b"];
    let split = ["component.m.a.b", "component.m.a.c < a.b", "a.z"];
    check_move(&before, "module.m", "component.m", &split);
    check_move(&split, "component.m", "module.m", &["a.z", "module.m.a.b", "module.m.a.c < module.m.a.b"]);
}

#[test]
fn renaming_a_component_or_stack_updates_its_dependents() {
    let dependencies = ["stack.s.component.a".parse().unwrap()].into();
    let dependent = Write::Component(
        "component.z".parse().unwrap(),
        Some(ComponentRecord { dependencies, ..Default::default() }),
    );
    let before = apply_writes(parse_state(&[r#"stack.s.component.a["k"].a.b"#]), &[dependent]);
    for (from, to, name) in
        [("stack.s", "stack.t", "stack.t.component.a"), ("stack.s.component.a", "component.b", "component.b")]
    {
        let state = apply_move(&before, from, to).unwrap();
        assert_eq!(list_objects(&state), [format!(r#"{name}["k"].a.b"#)]);
        assert_eq!(
            state.components[&"component.z".parse().unwrap()].record.dependencies,
            [name.parse().unwrap()].into()
        );
    }
}

#[test]
fn move_rejects_occupied_incompatible_or_unmatched_address() {
    let state = parse_state(&["a.b", "a.c", "a.d?", "component.c.a.x"]);
    for (from, to) in
        [("a.b", "a.c"), ("a.b", "a.d"), ("a.b", "component.c.a.x"), ("component.main", "component.c")]
    {
        assert!(matches!(apply_move(&state, from, to), Err(EditError::Occupied(_))), "{to}");
    }
    for to in ["a.b", "other.b", "data.a.b", "stack.s", "a.e[*]", "component.c[0].a.b"] {
        assert!(matches!(apply_move(&state, "a.b", to), Err(EditError::Incompatible { .. })), "{to}");
    }
    assert!(matches!(apply_move(&state, "a.absent", "a.e"), Err(EditError::NoMatch(_))));
}

fn parse_prefixes(texts: &[&str]) -> Vec<Prefix> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

#[test]
fn remove_deletes_matching_entries() {
    let before = apply_writes(parse_state(&["a.b[0]", "a.b[1]?", "a.z"]), &build_full_writes()[1..4]);
    let edit =
        plan_remove(&before, &parse_prefixes(&["a.b", "a.b[0]", "stack.s", "component.empty"])).unwrap();
    assert_eq!(edit.objects.len(), 3);
    assert_eq!(apply_writes(before.clone(), &edit.writes), parse_state(&["a.z"]));
    assert!(matches!(plan_remove(&before, &parse_prefixes(&["a.b", "a.typo"])), Err(EditError::NoMatch(_))));
}

#[test]
fn dismissing_keeps_stored_objects() {
    let before = parse_state(&["a.b", "a.b?", "a.c?", "a.z"]);
    let edit = plan_dismiss(&before, &parse_prefixes(&["component.main"])).unwrap();
    assert_eq!(list_objects(&apply_writes(before.clone(), &edit.writes)), ["a.b", "a.z"]);
    assert!(matches!(plan_dismiss(&before, &parse_prefixes(&["a.z"])), Err(EditError::NotInDoubt(_))));
}
