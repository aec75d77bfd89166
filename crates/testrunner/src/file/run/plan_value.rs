//! The value of `plan` in an assertion.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{Str, Type, Value};
use state::{Action, Changes, Plan};

/// Describes `plans`, one for each round: `actions`, `changes`, `deferred` and `rounds`.
pub(super) fn build_plan_value(plans: &[Arc<Plan>]) -> Value {
    if plans.is_empty() {
        return Value::unknown(Type::Dynamic);
    }
    let (mut actions, mut deferred) = (BTreeMap::<Str, &str>::new(), BTreeSet::new());
    let mut total = Changes::default();
    for plan in plans {
        total += Changes { defer: 0, ..Changes::of_plan(plan) };
        for (component, planned) in &plan.components {
            let format_address = |addr: &stackaddrs::ObjectAddr| match plan.header.root_module {
                true => addr.to_string(),
                false => component.qualify_item(addr).to_string(),
            };
            for change in &planned.module.changes {
                // A later round has no change for an object that an earlier one applied.
                let action = actions.entry(format_address(&change.header.addr).into()).or_insert(NO_OP);
                if *action == NO_OP {
                    *action = get_action_name(change.header.action);
                }
            }
            deferred.extend(planned.header.deferral.as_ref().map(|_| component.to_string()));
            deferred.extend(
                planned.module.deferred.iter().map(|entry| format_address(&entry.change.header.addr)),
            );
        }
    }
    total.defer = Changes::of_plan(&plans[0]).defer;
    let counts = [
        ("add", total.add),
        ("change", total.change),
        ("remove", total.remove),
        ("import", total.import),
        ("move", total.moved),
        ("forget", total.forget),
        ("defer", total.defer),
        ("invoke", total.invoke),
        ("total", total.total()),
    ];
    Value::object([
        (
            "actions".into(),
            Value::map(Type::String, actions.into_iter().map(|(address, name)| (address, name.into()))),
        ),
        ("changes".into(), Value::object(counts.map(|(name, count)| (name.into(), Value::number(count))))),
        ("deferred".into(), Value::set(Type::String, deferred.into_iter().map(Value::string).collect())),
        ("rounds".into(), Value::number(plans.len())),
    ])
}

const NO_OP: &str = "no-op";

fn get_action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => NO_OP,
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::Delete => "delete",
        Action::Forget => "forget",
        _ => "replace",
    }
}
