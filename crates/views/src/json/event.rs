//! The lines that `--json` prints while a command runs.

use std::collections::BTreeSet;
use std::io::{self, Write};

use lang::{Diagnostic, Str};
use serde::Serialize;
use stackaddrs::{ComponentInstance, ObjectAddr, ResourceInstance};
use stackeval::{Activity, Changes, EventKind, Outcome, Phase};
use state::{Deferral, Plan, PlanMode, Reason, ResourceChange};

use super::state::{Outputs, describe_outputs};
use crate::secrets::Secrets;

/// One line of the `--json` event stream. The variant name is the `type` member.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a> {
    /// An error or a warning.
    Diagnostic { diagnostic: &'a Diagnostic },
    /// An evaluation phase started.
    PhaseStarted { phase: Phase },
    /// The evaluation of a component instance started.
    ComponentStarted { component: &'a ComponentInstance },
    /// A component instance was planned.
    ComponentPlanned { component: &'a ComponentInstance, changes: Changes },
    /// The apply of a component instance ended.
    ComponentApplied { component: &'a ComponentInstance, outcome: Outcome },
    /// An operation on an object started.
    ObjectStarted(ObjectActivity<'a>),
    /// An operation on an object ended.
    ObjectFinished {
        #[serde(flatten)]
        work: ObjectActivity<'a>,
        seconds: f64,
        succeeded: bool,
        #[serde(skip_serializing_if = "super::is_false")]
        in_doubt: bool,
    },
    /// A line of output from a provisioner or an action.
    ObjectOutput { component: &'a ComponentInstance, address: &'a ObjectAddr, source: &'a Str, line: &'a str },
    /// The store and serial of the state that was read.
    StateRead { store: &'a str, serial: u64 },
    /// An object changed outside Cairn.
    ResourceDrift(Change<'a>),
    /// A change in the plan.
    PlannedChange(Change<'a>),
    /// A change deferred to a later round.
    DeferredChange {
        #[serde(flatten)]
        change: Change<'a>,
        deferral: &'a Deferral,
    },
    /// The summary of a plan.
    Planned {
        round: usize,
        mode: PlanMode,
        applyable: bool,
        complete: bool,
        changes: Changes,
        #[serde(skip_serializing_if = "BTreeSet::is_empty")]
        skipped: &'a BTreeSet<ComponentInstance>,
    },
    /// The summary of an apply.
    Applied { complete: bool, changes: Changes, outputs: Outputs<'a> },
    /// The providers that `init` installed.
    Initialized { providers: Vec<serde_json::Value> },
}

/// An operation on one object.
#[derive(Serialize)]
pub struct ObjectActivity<'a> {
    component: &'a ComponentInstance,
    address: &'a ObjectAddr,
    activity: Activity,
}

/// A planned change to one object, without its values.
#[derive(Serialize)]
pub struct Change<'a> {
    component: &'a ComponentInstance,
    address: &'a ObjectAddr,
    actions: &'static [&'static str],
    #[serde(skip_serializing_if = "Option::is_none")]
    action_reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<&'a ResourceInstance>,
    #[serde(skip_serializing_if = "super::is_false")]
    importing: bool,
}

impl<'a> Change<'a> {
    fn new(component: &'a ComponentInstance, change: &'a ResourceChange) -> Self {
        let header = &change.header;
        Self {
            component,
            address: &header.addr,
            actions: super::change::get_action_names(header.action),
            action_reason: header.reason,
            previous_address: header.moved_from.as_ref(),
            importing: header.importing.is_some(),
        }
    }
}

/// Writes `event` as one line, with a `deployment` member if one is given.
pub fn write_line(out: &mut impl Write, deployment: Option<&Str>, event: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a, E> {
        #[serde(flatten)]
        event: E,
        #[serde(skip_serializing_if = "Option::is_none")]
        deployment: Option<&'a Str>,
    }
    super::write_line(out, &Line { event, deployment })
}

/// Writes the library's `event` as one line, or as several for a plan.
pub fn write_event(out: &mut impl Write, event: &stackeval::Event) -> io::Result<()> {
    let deployment = event.deployment.as_ref();
    let line = match &event.kind {
        EventKind::Install(progress) => return write_line(out, deployment, progress),
        EventKind::Planned { plan, round } => return write_plan(out, deployment, plan, *round),
        EventKind::PlanFailed { .. } => return Ok(()),
        EventKind::Diagnostic(diagnostic) => Event::Diagnostic { diagnostic },
        EventKind::PhaseStarted { phase } => Event::PhaseStarted { phase: *phase },
        EventKind::ComponentStarted { component } => Event::ComponentStarted { component },
        EventKind::ComponentPlanned { component, changes } => {
            Event::ComponentPlanned { component, changes: *changes }
        }
        EventKind::ComponentApplied { component, outcome } => {
            Event::ComponentApplied { component, outcome: *outcome }
        }
        EventKind::ObjectStarted { component, addr, activity, .. } => {
            Event::ObjectStarted(ObjectActivity { component, address: addr, activity: *activity })
        }
        EventKind::ObjectFinished { component, addr, activity, elapsed, succeeded, in_doubt, .. } => {
            Event::ObjectFinished {
                work: ObjectActivity { component, address: addr, activity: *activity },
                seconds: elapsed.as_secs_f64(),
                succeeded: *succeeded,
                in_doubt: *in_doubt,
            }
        }
        EventKind::ObjectOutput { component, addr, source, line } => {
            Event::ObjectOutput { component, address: addr, source, line }
        }
        EventKind::Applied(applied) => Event::Applied {
            complete: applied.complete,
            changes: applied.changes,
            outputs: describe_outputs(&applied.outputs, false, Secrets::Hide),
        },
    };
    write_line(out, deployment, &line)
}

fn write_plan(out: &mut impl Write, deployment: Option<&Str>, plan: &Plan, round: usize) -> io::Result<()> {
    if let Some(store) = &plan.header.store {
        write_line(out, deployment, &Event::StateRead { store: &store.name, serial: plan.header.serial })?;
    }
    for (addr, component) in &plan.components {
        let module = &component.module;
        let drift = module.drift.iter().map(|change| Event::ResourceDrift(Change::new(addr, change)));
        let changes = module.changes.iter().filter(|change| change.is_change());
        let planned = changes.map(|change| Event::PlannedChange(Change::new(addr, change)));
        let deferred = module.deferred.iter().map(|deferred| Event::DeferredChange {
            change: Change::new(addr, &deferred.change),
            deferral: &deferred.deferral,
        });
        drift.chain(planned).chain(deferred).try_for_each(|event| write_line(out, deployment, &event))?;
    }
    let state::PlanHeader { mode, applyable, complete, .. } = plan.header;
    write_line(
        out,
        deployment,
        &Event::Planned {
            round,
            mode,
            applyable,
            complete,
            changes: Changes::of_plan(plan),
            skipped: &plan.header.skipped,
        },
    )
}
