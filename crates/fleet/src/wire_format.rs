//! Asserts the serialized names that Temporal history stores. A renamed field or variant needs `#[serde(rename)]`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stackeval::Changes;

use crate::messages::{ApplyResult, ApplyTask, PlanResult, PlanTask, Reported};
use crate::workflow::Decision;
use crate::{Request, Stage, Status};

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(expected: Value) {
    let message: T = serde_json::from_value(expected.clone()).expect("the stored form deserializes");
    assert_eq!(serde_json::to_value(message).expect("the message serializes"), expected);
}

#[test]
fn activity_messages_keep_their_names() {
    let changes = Changes::default();
    assert_round_trip::<PlanTask>(
        json!({"deployment": "d", "configuration": "c", "round": 1, "shapes": ["s"]}),
    );
    assert_round_trip::<ApplyTask>(json!({"deployment": "d", "plan": "p", "round": 1}));
    assert_round_trip::<Vec<PlanResult>>(json!([
        {"Planned": {"plan": "p", "changes": changes, "shape": "s", "needs_approval": true}},
        "InDoubt",
        "Failed",
    ]));
    assert_round_trip::<Vec<ApplyResult>>(json!([
        {"Applied": {"changes": changes, "replans": true}},
        {"Failed": {"replans": true}},
        "InDoubt",
        "Outdated",
    ]));
    assert_round_trip::<Reported<u8>>(json!({"result": 1, "report": "r"}));
}

#[test]
fn workflow_messages_keep_their_names() {
    let changes = Changes::default();
    assert_round_trip::<Request>(json!({
        "waves": [{"group": "g", "deployments": ["d"], "failure_tolerance": 1, "eager_plan": true}],
        "configuration": "c",
        "auto_approve": true,
        "worker_timeout": {"secs": 60, "nanos": 0},
    }));
    assert_round_trip::<Decision>(json!({"plans": ["p"], "approves": true}));
    assert_round_trip::<Status>(json!({"deployments": [{
        "name": "d", "group": "g", "stage": "waiting", "round": 1, "plan": "p",
        "planned": changes, "applied": changes, "report": "r", "reason": "r",
    }]}));
    assert_round_trip::<Vec<Stage>>(json!([
        "waiting",
        "planning",
        "needs_approval",
        "applying",
        "converged",
        "failed",
        "in_doubt",
        "rejected",
        "stopped",
    ]));
}
