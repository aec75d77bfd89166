//! Counts what became of each deployment's planned changes, for the summary of an apply that did not complete.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use lang::{Diagnostic, Hint, Str};
use stackaddrs::{ComponentInstance, ObjectAddr};
use stackeval::{Activity, Changes, Event, EventKind, Outcome};
use state::{Action, ModulePlan, Plan};
use views::review::wording::AddressFormatter;

/// The tally of each deployment that has emitted an event.
#[derive(Default)]
pub struct Tally(pub BTreeMap<Str, DeploymentTally>);

#[derive(Default)]
pub struct DeploymentTally {
    /// The summary of the first error since the last successful apply.
    pub error_summary: Option<String>,
    pub is_declined: bool,
    /// Whether the apply of any round has reached a component.
    pub has_started: bool,
    /// The operation that loads the results that the store did not save.
    pub recovery: Option<Hint>,
    /// The addresses of the objects that may have been created.
    pub creates_in_doubt: Vec<String>,
    /// The plan of the current round, until it has been applied without error.
    plan: Option<Arc<Plan>>,
    /// The changes that succeeded in earlier rounds.
    earlier_count: usize,
    components: HashMap<ComponentInstance, ComponentTally>,
    error_addresses: HashSet<String>,
    /// The errors in a `resource` block that name no instance. Each has failed at least one change.
    block_error_count: usize,
}

#[derive(Default)]
struct ComponentTally {
    counts: ChangeCounts,
    is_applied: bool,
    /// The objects that have an outcome, except for a successful delete, after which a create can still fail.
    finished: Vec<ObjectAddr>,
}

/// The planned changes by outcome. As in a plan's total, a replacement is two changes.
#[derive(Clone, Copy, Default)]
pub struct ChangeCounts {
    pub succeeded: usize,
    pub failed: usize,
    pub skipped: usize,
    pub in_doubt: usize,
}

impl Tally {
    pub fn get_deployment(&mut self, name: &Str) -> &mut DeploymentTally {
        self.0.entry(name.clone()).or_default()
    }

    /// Records `event`, whose hints must not be resolved yet.
    pub fn record_event(&mut self, event: &Event) {
        let Some(tally) = event.deployment.as_ref().map(|name| self.get_deployment(name)) else { return };
        match &event.kind {
            EventKind::Planned { plan, .. } => tally.start_round(Some(plan.clone())),
            EventKind::Applied(_) => tally.start_round(None),
            EventKind::Diagnostic(diagnostic) if diagnostic.is_error() => tally.record_error(diagnostic),
            EventKind::ComponentStarted { .. } => tally.has_started |= tally.plan.is_some(),
            EventKind::ComponentApplied { component, outcome: Outcome::Applied } => {
                tally
                    .components
                    .insert(component.clone(), ComponentTally { is_applied: true, ..Default::default() });
            }
            EventKind::ObjectFinished { component, addr, activity, succeeded, in_doubt, .. } => {
                tally.record_object(component, addr, *activity, *succeeded, *in_doubt);
            }
            _ => {}
        }
    }
}

impl DeploymentTally {
    /// Ends the current round. `plan` is that of the next one, if there is one.
    pub fn start_round(&mut self, plan: Option<Arc<Plan>>) {
        let earlier_count = self.count_changes().succeeded;
        *self = Self { plan, earlier_count, has_started: self.has_started, ..Self::default() };
    }

    fn record_error(&mut self, error: &Diagnostic) {
        // An error in an expression has no instance address.
        let header = error.span.as_ref().and_then(lang::Span::find_block_header);
        if let Some(labels) = header.and_then(|header| header.strip_prefix("resource ")) {
            let resource = labels.replace('"', "").replace(' ', ".");
            self.block_error_count +=
                usize::from(error.address.as_ref().is_none_or(|address| !address.contains(&resource)));
        }
        self.error_summary.get_or_insert_with(|| error.summary.clone());
        self.error_addresses.extend(error.address.clone());
        let is_recovery = |hint: &&Hint| matches!(hint, Hint::RecoverFile { .. } | Hint::PushState { .. });
        self.recovery = error.hints.iter().find(is_recovery).cloned().or(self.recovery.take());
    }

    fn record_object(
        &mut self,
        component: &ComponentInstance,
        addr: &ObjectAddr,
        activity: Activity,
        succeeded: bool,
        in_doubt: bool,
    ) {
        use Activity::{Create, Delete, Forget, Invoke, Update};
        let (Some(plan), Create | Update | Delete | Forget | Invoke) = (&self.plan, activity) else { return };
        if in_doubt && activity == Create {
            let names = AddressFormatter { root_module: plan.header.root_module };
            self.creates_in_doubt.push(names.format_address(component, addr).to_string());
        }
        let tally = self.components.entry(component.clone()).or_default();
        tally.finished.extend((!succeeded || !matches!(activity, Delete | Forget)).then(|| addr.clone()));
        match (in_doubt, succeeded) {
            (true, _) => tally.counts.in_doubt += 1,
            (false, true) => tally.counts.succeeded += 1,
            (false, false) => tally.counts.failed += 1,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.error_summary.as_ref().is_some_and(|summary| summary != stackeval::ROLLOUT_HALTED)
    }

    /// Returns the counts, or the first error if no change was attempted.
    pub fn describe_failure(&self) -> String {
        match &self.error_summary {
            _ if self.has_started => self.count_changes().to_string(),
            Some(summary) => format!("{}; nothing was changed", lang::replace_control_characters(summary)),
            None => "nothing was changed".into(),
        }
    }

    pub fn count_changes(&self) -> ChangeCounts {
        let mut sum = ChangeCounts { succeeded: self.earlier_count, ..ChangeCounts::default() };
        let Some(plan) = &self.plan else { return sum };
        let (names, unstarted) =
            (AddressFormatter { root_module: plan.header.root_module }, ComponentTally::default());
        for (component, planned) in &plan.components {
            let Changes { add, change, remove, forget, invoke, .. } =
                Changes::from_module_plan(&planned.module);
            let total = add + change + remove + forget + invoke;
            let tally = self.components.get(component).unwrap_or(&unstarted);
            if tally.is_applied {
                sum.succeeded += total;
                continue;
            }
            let has_error = |addr: &ObjectAddr| {
                self.error_addresses.contains(&names.format_address(component, addr).to_string())
            };
            let ChangeCounts { succeeded, failed, in_doubt, .. } = tally.counts;
            let rejected_count = if self.error_addresses.is_empty() {
                0
            } else {
                tally.count_rejected_changes(&planned.module, &has_error)
            };
            let failed = failed + rejected_count;
            sum.succeeded += succeeded;
            sum.failed += failed;
            sum.in_doubt += in_doubt;
            sum.skipped += total.saturating_sub(succeeded + failed + in_doubt);
        }
        let failed_count = self.block_error_count.min(sum.skipped);
        ChangeCounts { failed: sum.failed + failed_count, skipped: sum.skipped - failed_count, ..sum }
    }
}

impl ComponentTally {
    /// Counts the changes that failed before their provider was called, as on a precondition.
    fn count_rejected_changes(&self, plan: &ModulePlan, has_error: &dyn Fn(&ObjectAddr) -> bool) -> usize {
        let attempted: HashSet<_> = self.finished.iter().map(|addr| &addr.instance).collect();
        let changes = plan.changes.iter().map(|change| &change.header);
        let changes = changes.filter(|header| !matches!(header.action, Action::NoOp | Action::Read));
        changes.filter(|header| !attempted.contains(&header.addr.instance) && has_error(&header.addr)).count()
    }
}

impl fmt::Display for ChangeCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { succeeded, failed, skipped, in_doubt } = self;
        write!(f, "{succeeded} succeeded, {failed} failed, {skipped} skipped, {in_doubt} in doubt")
    }
}
