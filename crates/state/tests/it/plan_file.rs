//! Saved plans.

use std::fs;

use lang::{Marks, Refinements, Type, Value};
use stackaddrs::ComponentInstance;
use state::*;
use testsupport::state_fixture::*;

fn build_change(addr: &str, action: Action, before: Value, after: Value) -> ResourceChange {
    let header = ChangeHeader::new(addr.parse().unwrap(), build_object("").provider, 1, action);
    ResourceChange { header, schema: SCHEMA.clone(), before, after }
}

pub fn build_full_plan() -> Plan {
    let unknown = Value::refined(Type::String, Refinements::with_prefix("i-")).marked(Marks::SENSITIVE);
    let planned = Value::object([("id".into(), unknown)]);
    let null = Value::null(SCHEMA.ty().clone());
    let deferral = Deferral { reason: DeferralReason::InstanceCountUnknown, blocked_by: "a count".into() };
    let steps = vec![Step { operation: Operation::Update(0), after: Vec::new() }];
    let module = ModulePlan {
        prior: [("a.b".parse().unwrap(), build_full_object().into())].into(),
        changes: vec![
            build_change("a.b", Action::Update, build_value("1"), planned.clone()),
            build_change("a.c", Action::NoOp, build_value("1"), build_value("1")),
        ],
        deferred: vec![DeferredChange {
            deferral,
            change: build_change("a.d[*]", Action::Create, null.clone(), planned.clone()),
        }],
        drift: vec![build_change("a.e", Action::Delete, build_value("1"), null)],
        summary: ModuleSummary {
            outputs: [("o".into(), planned)].into(),
            graph: ExecutionGraph { steps },
            ..Default::default()
        },
    };
    let header = PlanHeader {
        deployment: "prod".into(),
        lineage: "one".into(),
        serial: 3,
        variables: [("v".into(), build_value("v"))].into(),
        applyable: true,
        ..Default::default()
    };
    let component =
        ComponentPlan { header: ComponentHeader { action: Action::Update, ..Default::default() }, module };
    Plan { header, components: [(ComponentInstance::main(), component)].into() }
}

fn get_changes_mut(plan: &mut Plan) -> &mut Vec<ResourceChange> {
    &mut plan.components.values_mut().next().unwrap().module.changes
}

#[track_caller]
pub fn assert_plans_equal(mut loaded: Plan, mut saved: Plan) {
    // `Debug` omits secrets, so the values that contain them are compared separately.
    assert_eq!(format!("{loaded:?}"), format!("{saved:?}"));
    assert_eq!(get_changes_mut(&mut loaded)[0].after, get_changes_mut(&mut saved)[0].after);
    assert_eq!(
        loaded.components.pop_first().unwrap().1.module.prior,
        saved.components.pop_first().unwrap().1.module.prior
    );
}

fn load_plan(path: &std::path::Path) -> Result<Plan, PlanFileError> {
    Plan::from_bytes(&Plan::read_file(path)?, path)
}

#[test]
fn plan_round_trips_through_private_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("plan");
    fs::write(&path, "an older file that anybody may read").unwrap();
    write_private_file(&path, &build_full_plan().to_bytes().unwrap()).unwrap();
    assert_eq!(read_file_mode(&path), 0o600);
    assert_plans_equal(load_plan(&path).unwrap(), build_full_plan());
}

#[test]
fn detects_truncation_and_changed_bytes() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("plan");
    let original = build_full_plan().to_bytes().unwrap();
    for offset in (0..original.len()).step_by(7) {
        let mut flipped = original.clone();
        flipped[offset] ^= 1;
        for bytes in [&original[..offset], &flipped] {
            fs::write(&path, bytes).unwrap();
            assert!(load_plan(&path).is_err(), "byte {offset}");
        }
    }
}

#[test]
fn distinguishes_newer_plan_from_other_file_type() {
    let directory = tempfile::tempdir().unwrap();
    let load = |text: &str| {
        fs::write(directory.path().join("plan"), text).unwrap();
        load_plan(&directory.path().join("plan")).unwrap_err()
    };
    assert!(matches!(load("PK a zip file"), PlanFileError::NotAPlan(_)));
    assert!(matches!(
        load("cairn plan {\"format\":99,\"release\":\"0.0.1\"}\n"),
        PlanFileError::TooNew { .. }
    ));
    assert!(matches!(
        load("cairn plan {\"format\":1,\"release\":\"99.0.0\"}\n"),
        PlanFileError::TooNew { .. }
    ));
}

#[test]
fn an_ephemeral_value_is_never_saved() {
    let mut plan = build_full_plan();
    get_changes_mut(&mut plan)[0].after = build_value("canary").marked(Marks::EPHEMERAL);
    assert!(matches!(plan.to_bytes(), Err(PlanFileError::Unencodable(_))));
}

#[test]
fn plan_requires_matching_deployment_lineage_and_serial() {
    let check = |deployment, lineage: &str, serial| {
        build_full_plan()
            .header
            .check_matches_state(deployment, &State { lineage: lineage.into(), serial, ..Default::default() })
    };
    assert!(check("prod", "one", 3).is_ok());
    assert!(matches!(check("test", "one", 3), Err(PlanFileError::OtherDeployment { .. })));
    assert!(matches!(check("prod", "two", 3), Err(PlanFileError::OtherLineage)));
    assert!(matches!(check("prod", "one", 4), Err(PlanFileError::Stale { .. })));
}
