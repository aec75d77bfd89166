//! Progress events and diagnostics that an operation emits.

use std::sync::Arc;
use std::time::Duration;

use lang::{Diagnostic, Phase, Str};
use modeval::{Activity, ActivityDetail};
use serde::Serialize;
use stackaddrs::{ComponentInstance, ObjectAddr};
use state::{Plan, Values};
use tokio::sync::mpsc;

use crate::Changes;

/// A diagnostic or progress event.
#[derive(Clone, Debug)]
pub struct Event {
    /// The deployment, or `None` for project-level events such as loading and validation.
    pub deployment: Option<Str>,
    /// The event's kind and payload.
    pub kind: EventKind,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum EventKind {
    /// An error or warning. Its address is absolute, and omits `component.main` in a root module.
    Diagnostic(Diagnostic),
    /// A module or provider is being fetched.
    Install(install::Progress),
    /// A phase has started.
    PhaseStarted { phase: Phase },
    /// An instance's plan or apply has started.
    ComponentStarted { component: ComponentInstance },
    /// An instance has been planned.
    ComponentPlanned { component: ComponentInstance, changes: Changes },
    /// An instance's apply has finished. Emitted once for every planned instance.
    ComponentApplied { component: ComponentInstance, outcome: Outcome },
    /// An operation on one object has started.
    ObjectStarted {
        component: ComponentInstance,
        addr: ObjectAddr,
        activity: Activity,
        detail: ActivityDetail,
    },
    /// An operation on one object has finished.
    ObjectFinished {
        component: ComponentInstance,
        addr: ObjectAddr,
        activity: Activity,
        detail: ActivityDetail,
        elapsed: Duration,
        succeeded: bool,
        /// The provider did not confirm the outcome of a change or, if it `succeeded`, the store did not save it.
        in_doubt: bool,
    },
    /// A line from a provisioner or an action.
    ObjectOutput { component: ComponentInstance, addr: ObjectAddr, source: Str, line: String },
    /// A plan is ready, and has not been approved yet. Rounds count from 1.
    Planned { plan: Arc<Plan>, round: usize },
    /// Planning a root module has failed. `plan` has the changes that were planned, and is not applyable.
    PlanFailed { plan: Arc<Plan> },
    /// A plan has been applied without error.
    Applied(Applied),
}

/// How a component instance's apply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its planned changes were made.
    Applied,
    /// All of its changes are deferred to a later round.
    Deferred,
    /// It failed. Changes made before the error are recorded in state or are in doubt.
    Failed,
    /// It did not start, because a dependency failed or the run was interrupted.
    Skipped,
}

/// The result of a successful apply.
#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// The counts of applied changes. `defer` counts the remaining ones.
    pub changes: Changes,
    /// The root outputs now in state.
    pub outputs: Values,
    /// No change was deferred or excluded by a target.
    pub complete: bool,
}

/// The event handler of a project. The default logs diagnostics to `tracing` and discards other events.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Default for Events {
    fn default() -> Self {
        Self::new(log_diagnostic)
    }
}

impl Events {
    /// Calls `handler` synchronously with each event, on the thread that emits it.
    pub fn new(handler: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }

    /// Sends events to an unbounded channel, which closes when the project is dropped.
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        // A dropped receiver does not abort the run.
        (Self::new(move |event| drop(sender.send(event))), receiver)
    }

    /// Passes `event` to the handler.
    pub fn emit_event(&self, event: Event) {
        (self.0)(event);
    }
}

fn log_diagnostic(event: Event) {
    let EventKind::Diagnostic(diagnostic) = event.kind else { return };
    let deployment = event.deployment.as_deref();
    if diagnostic.is_error() {
        tracing::error!(deployment, "{}", diagnostic.render(false));
    } else {
        tracing::warn!(deployment, "{}", diagnostic.render(false));
    }
}
