//! The events that describe a plan, and the result of an apply.

use std::collections::BTreeMap;
use std::io::{self, Write};

use lang::{Dialect, Marks, Str, Type};
use serde::Serialize;
use serde_json::json;
use state::{Action, ChangeHeader, Changes, Importing, Invocation, Plan, Reason, Values};

use super::{ActionAddress, ResourceAddress, write_payload};
use crate::json::change::{describe_reason, list_drift};
use crate::json::plan::format_trigger_event;
use crate::json::state::filter_visible_outputs;
use crate::json::value::PlainValue;
use crate::review::wording::AddressFormatter;
use crate::secrets::Secrets;
use crate::terraform::plan::is_listed;
use crate::terraform::{Style, Summary, SummaryKind};

#[derive(Serialize)]
struct ChangeDocument<'a> {
    resource: ResourceAddress<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_resource: Option<ResourceAddress<'a>>,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generated_config: Option<&'a str>,
}

impl<'a> ChangeDocument<'a> {
    fn new(prefix: &str, header: &'a ChangeHeader) -> Self {
        Self {
            resource: ResourceAddress::new(prefix, &header.addr.instance),
            previous_resource: header
                .moved_from
                .as_ref()
                .map(|previous| ResourceAddress::new(prefix, previous)),
            action: match header.action {
                Action::NoOp if header.moved_from.is_some() => "move",
                Action::NoOp if header.importing.is_some() => "import",
                action => get_action_name(action),
            },
            reason: header.reason.and_then(format_reason),
            generated_config: header.generated_config.as_deref().map(str::trim_end),
            importing: header.importing.as_ref().map(|importing| match importing {
                Importing::Id(id) => {
                    json!({"id": id})
                }
                Importing::Identity(_) => json!({}),
            }),
        }
    }
}

fn get_action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::Delete => "delete",
        Action::Forget => "remove",
        _ => "replace",
    }
}

/// Most reasons have the same name as in a JSON plan.
fn format_reason(reason: Reason) -> Option<String> {
    let name = match reason {
        Reason::ReplaceBecauseTainted => "tainted",
        Reason::ReplaceBecauseCannotUpdate => "cannot_update",
        Reason::ReplaceByRequest => "requested",
        Reason::ReplaceByTriggers => "replace_triggered_by",
        _ => return describe_reason(reason).as_str().map(str::to_owned),
    };
    Some(name.into())
}

/// Writes the drift, changes, summary and output changes of `plan`.
pub fn write_plan(out: &mut impl Write, dialect: Dialect, plan: &Plan) -> io::Result<()> {
    for (component, planned) in &plan.components {
        let (prefix, module) = (format_prefix(plan, component), &planned.module);
        for drift in list_drift(module).iter() {
            let change = ChangeDocument::new(&prefix, &drift.header);
            let message = format!("{}: Drift detected ({})", change.resource.addr, change.action);
            write_payload(out, dialect, "resource_drift", &message, ("change", change))?;
        }
        for change in module.changes.iter().filter(|change| is_listed(change)) {
            write_planned_change(out, dialect, &prefix, &change.header)?;
        }
        module
            .summary
            .invocations
            .iter()
            .try_for_each(|invocation| write_invocation(out, dialect, &prefix, invocation))?;
    }
    let style = Style::new(dialect, false);
    write_summary(out, &Summary { kind: SummaryKind::Plan, changes: Changes::of_plan(plan), style })?;
    let outputs = plan.header.outputs.iter().map(|(name, change)| {
        let sensitive = (change.before.deep_marks() | change.after.deep_marks()).contains(Marks::SENSITIVE);
        (
            name,
            OutputDocument { sensitive, action: Some(get_action_name(change.action)), ty: None, value: None },
        )
    });
    if plan.header.outputs.is_empty() { Ok(()) } else { write_outputs(out, dialect, outputs.collect()) }
}

/// Writes the changes of the saved `plan` that applying it will make.
pub fn write_saved_plan(out: &mut impl Write, dialect: Dialect, plan: &Plan) -> io::Result<()> {
    for (component, planned) in &plan.components {
        let prefix = format_prefix(plan, component);
        let changes = planned.module.changes.iter().filter(|change| is_listed(change));
        for change in changes.filter(|change| change.header.action != Action::NoOp) {
            write_planned_change(out, dialect, &prefix, &change.header)?;
        }
    }
    Ok(())
}

fn format_prefix(plan: &Plan, component: &stackaddrs::ComponentInstance) -> String {
    AddressFormatter { root_module: plan.header.root_module }.format_address(component, "").to_string()
}

fn write_planned_change(
    out: &mut dyn Write,
    dialect: Dialect,
    prefix: &str,
    header: &ChangeHeader,
) -> io::Result<()> {
    let change = ChangeDocument::new(prefix, header);
    let message = format!("{}: Plan to {}", change.resource.addr, change.action);
    write_payload(out, dialect, "planned_change", &message, ("change", change))
}

fn write_invocation(
    out: &mut dyn Write,
    dialect: Dialect,
    prefix: &str,
    invocation: &Invocation,
) -> io::Result<()> {
    let action = ActionAddress::new(prefix, &invocation.action);
    let message = format!("planned action invocation: {}", action.addr);
    let payload = match invocation.trigger.as_ref().filter(|_| !invocation.is_direct()) {
        None => json!({"action_addr": action, "action_trigger": {}}),
        Some(trigger) => json!({
            "action_addr": action,
            "lifecycle_trigger": {
                "triggering_resource": ResourceAddress::new(prefix, trigger),
                "triggering_event": format_trigger_event(invocation),
                "action_trigger_block_index": invocation.trigger_index,
                "actions_list_index": invocation.action_index,
            },
        }),
    };
    write_payload(out, dialect, "planned_action_invocation", &message, ("invocation", payload))
}

/// Writes the `change_summary` event.
pub fn write_summary(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    #[derive(Serialize)]
    struct Counts {
        add: usize,
        change: usize,
        import: usize,
        remove: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        action_invocation: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        forget: Option<usize>,
        operation: SummaryKind,
    }
    let (Changes { add, change, import, remove, forget, invoke, .. }, style) =
        (summary.changes, summary.style);
    let (action_invocation, forget) =
        if style.is_opentofu() { (None, Some(forget)) } else { (Some(invoke), None) };
    let counts = Counts { add, change, import, remove, action_invocation, forget, operation: summary.kind };
    write_payload(out, style.dialect, "change_summary", &summary.format_message(), ("changes", counts))
}

#[derive(Serialize)]
struct OutputDocument {
    sensitive: bool,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<PlainValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<&'static str>,
}

/// Writes the `outputs` event that follows an apply. It omits the value of an output that contains a secret.
pub fn write_applied_outputs(out: &mut impl Write, dialect: Dialect, outputs: &Values) -> io::Result<()> {
    let outputs = filter_visible_outputs(outputs, true).map(|(name, value)| {
        let sensitive = !Secrets::Hide.mark_hidden(value).deep_marks().is_empty();
        let plain = (!sensitive).then(|| PlainValue(value.clone(), Secrets::Hide));
        (name, OutputDocument { sensitive, ty: Some(value.ty()), value: plain, action: None })
    });
    write_outputs(out, dialect, outputs.collect())
}

fn write_outputs(
    out: &mut dyn Write,
    dialect: Dialect,
    outputs: BTreeMap<&Str, OutputDocument>,
) -> io::Result<()> {
    write_payload(out, dialect, "outputs", &format!("Outputs: {}", outputs.len()), ("outputs", &outputs))
}
