//! A model of what changed outside Cairn in several deployments, independent of the output format.

use config::tree::Configuration;
use lang::{Diagnostic, Str};
use serde::Serialize;
use stackaddrs::{ComponentInstance, Mode};
use state::{Action, ComponentPlan, Plan, ResourceChange};

use super::entry::{Entry, EntryBuilder};
use super::group::Groups;
use super::listing::format_count;
use super::side_effects::ObjectContents;
use super::wording::AddressFormatter;
use crate::secrets::Secrets;

/// The drift of each checked deployment.
pub struct DriftReport<'a> {
    /// The deployments, in the order in which they were given.
    pub deployments: Vec<DeploymentDrift<'a>>,
    /// The redaction policy.
    pub secrets: Secrets,
}

/// The drift of one deployment.
pub struct DeploymentDrift<'a> {
    /// The deployment's name.
    pub name: &'a Str,
    /// The refresh-only plan. `None` if planning failed.
    pub plan: Option<&'a Plan>,
    /// The errors that planning reported.
    pub errors: Vec<&'a Diagnostic>,
    /// The drifted objects. A value that only changes between null and empty is not drift.
    pub objects: Vec<(&'a ComponentInstance, &'a ComponentPlan, &'a ResourceChange)>,
    /// The diffs of `objects`, deleted objects first.
    pub entries: Vec<Entry>,
    /// The addresses of the objects that differ from state only by what other managed objects added to them.
    pub side_effects: Vec<String>,
    /// The addresses of the stored objects that could not be read, because they are deferred.
    pub unchecked: Vec<String>,
}

/// The result of checking one deployment.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftStatus {
    /// Every object matches the state.
    Unchanged,
    /// The state has no object.
    Empty,
    /// An object was changed or deleted.
    Drifted,
    /// No drift was found, but some objects could not be read.
    Incomplete,
    /// Planning failed.
    Failed,
}

impl DriftStatus {
    /// Returns the text for a table.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Unchanged => "no drift",
            Self::Empty => "no objects",
            Self::Drifted => "drifted",
            Self::Incomplete => "not fully checked",
            Self::Failed => "failed",
        }
    }
}

impl<'a> DeploymentDrift<'a> {
    /// Collects the drift in `plan`, which is a refresh-only plan of `configuration`.
    pub fn new(
        name: &'a Str,
        plan: Option<&'a Plan>,
        configuration: &Configuration,
        errors: Vec<&'a Diagnostic>,
        secrets: Secrets,
    ) -> Self {
        let (objects, entries, side_effects, unchecked) = Default::default();
        let mut drift = Self { name, plan, errors, objects, entries, side_effects, unchecked };
        if let Some(plan) = plan {
            drift.add_drifted_objects(plan, configuration, secrets);
            drift.add_unchecked_objects(plan);
        }
        drift
    }

    fn add_drifted_objects(&mut self, plan: &'a Plan, configuration: &Configuration, secrets: Secrets) {
        let names = AddressFormatter { root_module: plan.header.root_module };
        let mut candidates: Vec<(&ComponentInstance, &ComponentPlan, &ResourceChange, Entry)> = Vec::new();
        for (component, planned) in &plan.components {
            let builder = EntryBuilder { component, names, secrets, subjects: None };
            for change in &planned.module.drift {
                let entry = builder.build_notable_drift_entry(change);
                candidates.extend(entry.map(|entry| (component, planned, change, entry)));
            }
        }
        if candidates.is_empty() {
            return;
        }
        let drifted = candidates.iter().map(|(component, _, change, _)| (*component, &change.header.addr));
        let (contents, mut groups) = (ObjectContents::new(plan, &drifted.collect()), Groups::default());
        for (component, planned, change, mut entry) in candidates {
            if contents.is_side_effect(configuration, component, change) {
                self.side_effects.append(&mut entry.addresses);
            } else {
                entry.destroys = change.header.action == Action::Delete;
                groups.add_section(&component.to_component().to_config(), vec![entry]);
                self.objects.push((component, planned, change));
            }
        }
        let (deleted, changed): (Vec<_>, Vec<_>) =
            groups.sections.into_iter().flatten().partition(|entry| entry.destroys);
        self.entries = deleted;
        self.entries.extend(changed);
    }

    fn add_unchecked_objects(&mut self, plan: &Plan) {
        let (names, has_objects) =
            (AddressFormatter { root_module: plan.header.root_module }, has_stored_objects(plan));
        for (component, planned) in &plan.components {
            let unread = planned.module.summary.unrefreshed.iter();
            self.unchecked.extend(unread.map(|addr| names.format_address(component, addr).to_string()));
            // The stored instances of a block whose `for_each` is unknown are not planned.
            self.unchecked
                .extend((component.has_unknown_key() && has_objects).then(|| component.to_string()));
        }
    }

    /// Returns the result of the check.
    pub fn get_status(&self) -> DriftStatus {
        match self.plan {
            None => DriftStatus::Failed,
            Some(_) if !self.objects.is_empty() => DriftStatus::Drifted,
            Some(_) if !self.unchecked.is_empty() => DriftStatus::Incomplete,
            Some(plan) if !has_stored_objects(plan) => DriftStatus::Empty,
            Some(_) => DriftStatus::Unchanged,
        }
    }

    /// Returns the numbers of changed and of deleted objects.
    pub fn count_objects(&self) -> [usize; 2] {
        let deleted_count =
            self.objects.iter().filter(|(.., change)| change.header.action == Action::Delete).count();
        [self.objects.len() - deleted_count, deleted_count]
    }

    /// Returns the remarks, and a paragraph for each error and warning.
    pub fn list_messages(&self) -> Vec<String> {
        let errors = self.errors.iter().map(|error| error.render(false));
        let warnings = self.plan.into_iter().flat_map(super::format_warnings);
        self.list_remarks().into_iter().chain(errors).chain(warnings).collect()
    }

    /// Returns a sentence about the unchecked objects and one about the side effects, if there are any.
    pub fn list_remarks(&self) -> Vec<String> {
        let format_remark = |addresses: &[String], predicate: &str| {
            let (first, count) = (addresses.first()?, format_count(addresses.len(), "object"));
            Some(format!("{count}, such as {first}, {predicate}."))
        };
        let unchecked = format_remark(&self.unchecked, "could not be read until pending changes are applied");
        let side_effects = format_remark(
            &self.side_effects,
            "changed only through other managed objects, which is not drift",
        );
        unchecked.into_iter().chain(side_effects).collect()
    }
}

fn has_stored_objects(plan: &Plan) -> bool {
    let mut stored = plan.components.values().flat_map(|planned| planned.module.prior.keys());
    stored.any(|addr| addr.instance.resource.mode == Mode::Managed)
}

impl DriftReport<'_> {
    /// Whether an object of any deployment has drifted.
    pub fn has_drift(&self) -> bool {
        self.deployments.iter().any(|deployment| !deployment.objects.is_empty())
    }

    /// Returns the number of deployments that failed or have unchecked objects.
    pub fn count_incomplete(&self) -> usize {
        let deployments = self.deployments.iter();
        deployments.filter(|deployment| deployment.plan.is_none() || !deployment.unchecked.is_empty()).count()
    }

    /// Returns a one-line summary.
    pub fn format_summary(&self) -> String {
        let object_count = self.deployments.iter().map(|deployment| deployment.objects.len()).sum();
        let drifted_count =
            self.deployments.iter().filter(|deployment| !deployment.objects.is_empty()).count();
        let total = format_count(self.deployments.len(), "deployment");
        let drift =
            || format!("Drift: {} in {drifted_count} of {total}.", format_count(object_count, "object"));
        match (object_count, self.count_incomplete()) {
            (0, 0) => format!("No drift in {total}."),
            (_, 0) => drift(),
            (0, incomplete_count) => format!("{incomplete_count} of {total} could not be checked."),
            (_, incomplete_count) => format!("{} {incomplete_count} could not be checked.", drift()),
        }
    }
}
