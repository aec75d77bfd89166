//! A model of a plan for human review, independent of the output format.

pub mod align;
mod blocks;
pub mod causes;
mod collections;
mod context;
pub mod diff;
pub mod drift;
mod entry;
mod group;
pub mod listing;
mod side_effects;
mod strings;
pub mod wording;

use foldhash::HashMap;
use lang::Str;
use stackaddrs::ComponentInstance;
use stackeval::Changes;
use state::{Action, ComponentPlan, Plan, PlanMode, PlanWarning};

use crate::secrets::Secrets;
use align::Pair;
use causes::CauseList;
use diff::{Diff, Style};
pub use entry::{Entry, format_block_header};
use group::Groups;
use listing::{Line, format_count, wrap_list};
use wording::AddressFormatter;

/// The changes of a plan, grouped by component instance.
pub struct Review<'a> {
    /// The plan under review.
    pub plan: &'a Plan,
    /// The root causes that the plan starts with.
    pub causes: CauseList,
    /// The component instances that have entries or remarks.
    pub sections: Vec<Section<'a>>,
    /// The number of component instances without a section.
    pub unchanged_components: usize,
    /// A description of each move by the stack's `moved` blocks.
    pub moves: Vec<String>,
    /// The diff of the root outputs.
    pub outputs: Vec<Line>,
    /// The change counts of the whole plan.
    pub totals: Changes,
}

/// The changes of one component instance.
pub struct Section<'a> {
    /// The address of the instance.
    pub addr: &'a ComponentInstance,
    /// The change counts of the instance.
    pub changes: Changes,
    /// Drift, then changes, then deferred changes.
    pub entries: Vec<Entry>,
    /// Messages about the instance as a whole.
    pub remarks: Vec<String>,
    /// The number of entries merged into equal entries of an earlier instance.
    pub merged_count: usize,
    /// The number of drifted objects omitted because the plan does not change them.
    omitted_drift_count: usize,
}

impl<'a> Review<'a> {
    /// Builds the review of `plan`, redacted according to `secrets`.
    pub fn new(plan: &'a Plan, secrets: Secrets) -> Self {
        let subjects = causes::index_subjects(plan);
        let sections = (plan.components.iter())
            .map(|(addr, component)| Section::new(plan, addr, component, subjects.get(addr), secrets));
        let sections: Vec<_> = group_sections(
            sections.filter(|section| !section.entries.is_empty() || !section.remarks.is_empty()),
        );
        Self {
            plan,
            causes: CauseList::from_leading_causes(plan),
            unchanged_components: plan.components.len() - sections.len(),
            sections,
            moves: plan.header.moves.iter().map(|(from, to)| format!("{from} has moved to {to}")).collect(),
            outputs: diff_outputs(plan, secrets),
            totals: Changes::of_plan(plan),
        }
    }

    /// Returns the singular noun for the plan's component instances, and its capitalized form.
    pub(crate) fn get_component_nouns(&self) -> (&'static str, &'static str) {
        match self.plan.components.keys().next().and_then(ComponentInstance::get_unit_path) {
            Some(_) => ("unit", "Unit"),
            None => ("component", "Component"),
        }
    }

    /// Formats the number of component instances that have no section.
    pub(crate) fn format_unchanged_count(&self) -> String {
        format_count(self.unchanged_components, &format!("unchanged {}", self.get_component_nouns().0))
    }

    /// Returns a heading with the plan mode and the deployment name.
    pub fn format_title(&self) -> String {
        let header = &self.plan.header;
        let kind = match header.mode {
            _ if header.invoked_action.is_some() => "Action plan",
            PlanMode::Normal => "Plan",
            PlanMode::Destroy => "Destroy plan",
            PlanMode::RefreshOnly => "Refresh-only plan",
        };
        format!("{kind} for deployment {}", header.deployment)
    }

    /// Iterates over the entries that destroy objects, which the output formats highlight.
    pub fn iter_destructive_entries(&self) -> impl Iterator<Item = &Entry> {
        self.sections.iter().flat_map(|section| &section.entries).filter(|entry| entry.destroys)
    }

    /// Returns a one-line summary of the plan.
    pub fn format_summary(&self) -> String {
        let header = &self.plan.header;
        let has_entries = self.sections.iter().any(|section| !section.entries.is_empty());
        let is_empty =
            self.totals.total() == 0 && !has_entries && self.outputs.is_empty() && self.moves.is_empty();
        match header.mode {
            PlanMode::Destroy if is_empty => "No changes. No objects need to be destroyed.".into(),
            _ if is_empty && !header.skipped.is_empty() => "No changes.".into(),
            _ if is_empty && header.complete => {
                "No changes. Your infrastructure matches the configuration.".into()
            }
            PlanMode::RefreshOnly if header.invoked_action.is_none() => {
                "Plan: record the above in state. No object will be changed.".into()
            }
            _ => format!("Plan: {}.", wording::format_planned_counts(&self.totals)),
        }
    }

    /// The warnings that planning reported, one paragraph each.
    pub fn format_warnings(&self) -> impl Iterator<Item = String> {
        format_warnings(self.plan)
    }

    /// Returns messages about what the plan omits: untargeted, deferred, drifted and skipped objects.
    pub fn list_caveats(&self) -> Vec<String> {
        let header = &self.plan.header;
        let mut caveats = Vec::new();
        if header.invoked_action.is_some() {
            caveats.push("This plan only invokes an action. Other changes may be pending.".into());
        } else if !header.targets.is_empty() {
            caveats.push("This plan covers only its targets. Other changes may be pending.".into());
        } else if !header.excludes.is_empty() {
            caveats.push("This plan omits the excluded objects. Other changes may be pending.".into());
        } else if !header.complete {
            caveats.push(
                "This plan is incomplete. What is deferred is planned again once it is applied.".into(),
            );
        }
        let other_drift: usize = self.sections.iter().map(|section| section.omitted_drift_count).sum();
        if other_drift > 0 {
            let objects = format_count(other_drift, "other object");
            caveats.push(format!("{objects} changed outside Cairn. A plan with --refresh-only shows how."));
        }
        if !header.skipped.is_empty() {
            let skipped: Vec<_> = header.skipped.iter().map(ToString::to_string).collect();
            caveats.push(wrap_list("Skipped by --changed, and not checked for drift:", &skipped).join("\n"));
        }
        caveats
    }
}

impl<'a> Section<'a> {
    /// Returns the remarks and the number of merged entries, for formats that show each instance separately.
    pub fn list_standalone_remarks(&self) -> impl Iterator<Item = String> {
        let earlier = (self.merged_count > 0).then(|| {
            format!(
                "{} as in an earlier instance, and shown there",
                format_count(self.merged_count, "change")
            )
        });
        self.remarks.iter().cloned().chain(earlier)
    }

    fn new(
        plan: &Plan,
        addr: &'a ComponentInstance,
        component: &ComponentPlan,
        subjects: Option<&HashMap<u32, Vec<&str>>>,
        secrets: Secrets,
    ) -> Self {
        let module = &component.module;
        let names = AddressFormatter { root_module: plan.header.root_module };
        let entries = entry::EntryBuilder { component: addr, names, secrets, subjects };
        let mut remarks = Vec::new();
        if let Some(deferral) = &component.header.deferral {
            remarks.push(format!("{addr} is deferred: {}", wording::describe_deferral(deferral)));
        }
        let (mut all, omitted_count) =
            entries.build_drift_entries(module, plan.header.mode == PlanMode::RefreshOnly);
        all.extend(entries.build_change_entries(module));
        all.extend(entries.build_deferred_entries(module));
        Self {
            addr,
            changes: Changes::from_module_plan(module),
            entries: all,
            remarks,
            merged_count: 0,
            omitted_drift_count: omitted_count,
        }
    }
}

fn format_warnings(plan: &Plan) -> impl Iterator<Item = String> {
    plan.header.warnings.iter().map(|PlanWarning { summary, detail, location, address }| {
        let context: Vec<_> = address.iter().chain(location).map(String::as_str).collect();
        let context = if context.is_empty() { String::new() } else { format!(" ({})", context.join(", ")) };
        format!("Warning: {summary}{context}\n{detail}").trim_end().to_owned()
    })
}

fn group_sections<'a>(sections: impl Iterator<Item = Section<'a>>) -> Vec<Section<'a>> {
    let mut groups = Groups::default();
    let add = |mut section: Section<'a>| {
        let entries = std::mem::take(&mut section.entries);
        Section {
            merged_count: groups.add_section(&section.addr.to_component().to_config(), entries),
            ..section
        }
    };
    let sections: Vec<_> = sections.map(add).collect();
    sections
        .into_iter()
        .zip(groups.sections)
        .map(|(section, entries)| Section { entries, ..section })
        .collect()
}

fn diff_outputs(plan: &Plan, secrets: Secrets) -> Vec<Line> {
    let changed = plan.header.outputs.iter().filter(|(_, change)| change.action != Action::NoOp);
    let pairs = changed.map(|(name, change)| {
        let before = (change.action != Action::Create).then_some(&change.before);
        (name, Pair { before, after: (change.action != Action::Delete).then_some(&change.after) })
    });
    let mut diff = Diff::new(Style::Changes, secrets);
    diff.write_assignments(&pairs.collect::<Vec<(&Str, _)>>());
    diff.lines
}
