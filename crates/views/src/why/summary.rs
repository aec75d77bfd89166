//! Groups the changes of a plan by root cause.

use std::rc::Rc;

use config::tree::Configuration;
use foldhash::HashMap;
use state::{Action, Plan, PlanCause, ResourceChange, State};

use super::cause::Cause;
use super::subjects::{self, GroupKey};
use super::trace::{Label, LabelKind, TraceNode};
use super::{Tracer, visit_nodes};
use crate::secrets::Secrets;

/// The maximum number of changed parts listed for one variable.
const MAX_VARIABLE_PARTS: usize = 4;

/// The changes that share a [`GroupKey`].
#[derive(Default)]
struct Group<'n> {
    /// The causes that have the key. Consecutive ones differ.
    causes: Vec<&'n Cause>,
    changes: Vec<(usize, u32)>,
    /// The traces of `changes`, with their actions.
    traces: Vec<(Action, &'n TraceNode)>,
}

/// The changed parts of one root variable.
#[derive(Default)]
struct VariableParts<'n> {
    labels: Vec<&'n Label>,
    /// Whether a part is sensitive, or a sensitive value is computed from one.
    is_hidden: bool,
}

/// Returns the redacted causes that `plan` stores: none for a plan that only creates a deployment's first objects.
pub fn find_causes(
    plan: &Plan,
    state: &State,
    configuration: &Configuration,
    is_later_round: bool,
) -> Vec<PlanCause> {
    let mut changes = plan.components.values().flat_map(|component| &component.module.changes);
    if state.is_empty() && changes.all(|change| change.header.importing.is_none()) {
        return Vec::new();
    }
    Tracer { is_later_round, ..Tracer::new(plan, state, configuration, Secrets::Hide) }.group_changes()
}

impl<'a> Tracer<'a> {
    /// Returns each root cause with the changes that it leads to. A change can have several.
    pub fn group_changes(&mut self) -> Vec<PlanCause> {
        let plan = self.plan;
        let mut traces: Vec<((usize, u32), &ResourceChange, Rc<TraceNode>)> = Vec::new();
        for (component_index, (component, planned)) in plan.components.iter().enumerate() {
            for (change, index) in
                planned.module.changes.iter().zip(0..).filter(|(change, _)| change.is_change())
            {
                traces.push(((component_index, index), change, self.explain_object_fully(component, change)));
            }
        }
        let text = String::from("a change left from the previous round");
        let previous_round = Cause::Other { subject: text.clone(), text };
        let (mut groups, mut group_indices) = (Vec::<Group<'_>>::new(), HashMap::default());
        for (position, change, node) in &traces {
            let action = change.header.action;
            // A move changes no value, so it causes nothing but itself.
            let is_effective = |cause: &&Cause| action == Action::NoOp || !matches!(cause, Cause::Move(_));
            for cause in node.causes.iter().filter(is_effective) {
                let is_pending = self.is_later_round && matches!(cause, Cause::Edit(_) | Cause::Unknown(_));
                let cause = if is_pending { &previous_round } else { cause };
                let index = *group_indices.entry(GroupKey::from_cause(cause)).or_insert(groups.len());
                if index == groups.len() {
                    groups.push(Group::default());
                }
                let group = &mut groups[index];
                if group.causes.last() != Some(&cause) {
                    group.causes.push(cause);
                }
                if group.changes.last() != Some(position) {
                    group.changes.push(*position);
                    group.traces.push((action, &**node));
                }
            }
        }
        let groups = merge_exact_edits(groups);
        let variables = collect_variable_parts(traces.iter().map(|(.., node)| node).collect());
        let components: Vec<_> = plan.components.keys().collect();
        let build_cause = |group: &Group<'_>| {
            let by_component = group.changes.chunk_by(|a, b| a.0 == b.0);
            let changes = by_component
                .map(|run| (components[run[0].0].clone(), run.iter().map(|(_, index)| *index).collect()));
            PlanCause {
                subject: subjects::format_subject(&group.causes, self.state.root.has_pending_changes),
                details: match group.causes[0] {
                    Cause::Variable(name) => self.describe_variable(variables.get(name.as_str()), group),
                    Cause::Unknown(text) => self.describe_unknown_cause(text),
                    _ => Vec::new(),
                },
                changes: changes.collect(),
            }
        };
        groups.iter().map(build_cause).collect()
    }

    /// Returns a line for each changed part of a variable, with its values if they are safe to show.
    fn describe_variable(&self, parts: Option<&VariableParts<'_>>, group: &Group<'_>) -> Vec<String> {
        let (Some(parts), Cause::Variable(variable)) = (parts, group.causes[0]) else { return Vec::new() };
        let format_part = |label: &&Label| {
            let source = label.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
            let is_shown = |change: &&String| {
                self.secrets == Secrets::Show
                    || group.traces.iter().any(|trace| reveals_change(*trace, change))
            };
            match label.change.as_ref().filter(is_shown) {
                _ if parts.is_hidden => format!("{variable}: (sensitive){source}"),
                Some(change) => format!("{}: {change}{source}", label.name),
                None => format!("{}{source}", label.name),
            }
        };
        let mut lines: Vec<_> = parts.labels.iter().take(MAX_VARIABLE_PARTS).map(format_part).collect();
        lines.dedup();
        if parts.labels.len() > MAX_VARIABLE_PARTS && !parts.is_hidden {
            lines.push(format!("and other parts of {variable}"));
        }
        lines
    }

    fn describe_unknown_cause(&self, text: &str) -> Vec<String> {
        let pending =
            self.state.root.has_pending_changes.then(|| "the last apply left changes pending".into());
        [text.to_owned()].into_iter().chain(pending).collect()
    }
}

/// Merges the edits that are located exactly and change the same objects, such as those to one block's arguments.
fn merge_exact_edits(groups: Vec<Group<'_>>) -> Vec<Group<'_>> {
    let (mut merged, mut indices) = (Vec::<Group<'_>>::new(), HashMap::default());
    for group in groups {
        let mut index = merged.len();
        if group.causes.iter().all(|cause| matches!(cause, Cause::Edit(edit) if edit.is_exact())) {
            index = *indices.entry(group.changes.clone()).or_insert(index);
        }
        match merged.get_mut(index) {
            Some(first) => first.causes.extend(group.causes),
            None => merged.push(group),
        }
    }
    merged
}

/// Returns the changed parts of each root variable that `roots` reach, by the variable's name.
fn collect_variable_parts<'n>(roots: Vec<&'n Rc<TraceNode>>) -> HashMap<&'n str, VariableParts<'n>> {
    let mut variables = HashMap::<_, VariableParts<'n>>::default();
    visit_nodes(roots, &mut |node, is_hidden| {
        if node.reasons.is_empty()
            && let Some(Cause::Variable(name)) = node.causes.first()
        {
            let parts = variables.entry(name.as_str()).or_default();
            parts.labels.push(&node.label);
            parts.is_hidden |= is_hidden;
        }
    });
    variables
}

/// Whether the plan of one object already shows the values in `change`: in an argument's diff, or as the number of
/// its block's instances. An unmarked variable can hold a secret that reaches the plan only as a hash.
fn reveals_change((action, node): (Action, &TraceNode), change: &str) -> bool {
    let mut values = change.split(" -> ").map(|value| value.trim_matches(['"', '…']));
    if matches!(action, Action::Create | Action::Delete | Action::Forget) {
        return change
            .split(" -> ")
            .all(|value| matches!(value, "true" | "false") || value.parse::<u8>().is_ok());
    }
    let arguments = node.reasons.iter().filter(|reason| reason.label.kind == LabelKind::Plain);
    values.all(|value| {
        value == "null"
            || arguments
                .clone()
                .any(|argument| argument.label.change.as_ref().is_some_and(|text| text.contains(value)))
    })
}
