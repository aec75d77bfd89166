//! The text of a plan.

mod headline;
mod invocations;
mod outputs;
mod paragraphs;

use foldhash::HashMap;
use lang::{Path, Value};
use stackaddrs::{ComponentInstance, Mode, ResourceInstance};
use state::{Action, Changes, ModulePlan, Plan, PlanMode, ResourceChange};

use super::diff::{Change, DiffWriter, Node, Options, PathFilter, format_symbol, hide_secrets};
use super::{Style, Summary, SummaryKind, append};
use crate::json::change::sort_changes;
use crate::review::align::Pair;
use crate::review::format_block_header;
use crate::review::listing::Mark;
use crate::review::wording::AddressFormatter;
use invocations::Invocations;
pub use paragraphs::{format_next_step, format_planning_failure};

/// Formats the drift, resource changes, summary and output changes of `plan`.
pub fn format_plan(plan: &Plan, style: Style) -> String {
    format_plan_sections(plan, false, style)
}

/// Like [`format_plan`], for the changes that were planned before an error.
pub fn format_partial_plan(plan: &Plan, style: Style) -> String {
    format_plan_sections(plan, true, style)
}

fn format_plan_sections(plan: &Plan, has_failed: bool, style: Style) -> String {
    let names = AddressFormatter { root_module: plan.header.root_module };
    let mut writer = PlanWriter { out: String::new(), plan, style, names };
    let has_drift = writer.write_drift();
    let (changes, invocations) = writer.format_changes();
    let outputs = outputs::format_output_changes(&plan.header.outputs, style);
    let mut out = writer.out;
    let has_actions = !changes.is_empty() || !invocations.is_empty();
    let is_empty = !has_actions && outputs.is_empty();
    if is_empty && !has_failed {
        return out + &paragraphs::format_no_changes(plan.header.mode, has_drift, style);
    }
    if has_drift {
        out.push_str(&style.format_rule());
    }
    if is_empty {
        return out + &format_planning_failure(style);
    }
    let actions = plan.components.values().flat_map(|component| &component.module.changes);
    let actions = actions.filter(|change| is_listed(change)).map(|change| change.header.action);
    let actions: Vec<_> = actions.collect();
    if has_actions {
        out.push_str(&paragraphs::format_legend(&actions, has_failed, style));
        out.push_str(&changes);
        let summary = Summary { kind: SummaryKind::Plan, changes: Changes::of_plan(plan), style };
        out.push_str(&summary.format_text());
    }
    if !invocations.is_empty() {
        append!(out, "\n{} will invoke the following action(s):\n{invocations}\n", style.get_product_name());
    }
    out.push_str(&outputs);
    if !outputs.is_empty() && invocations.is_empty() && actions.iter().all(|action| *action == Action::NoOp) {
        out.push_str(&paragraphs::format_outputs_only(style));
    }
    out
}

/// Whether the plan's text and events mention `change`.
pub(super) fn is_listed(change: &ResourceChange) -> bool {
    let header = &change.header;
    let is_dropped_data = header.action == Action::Delete && header.addr.instance.resource.mode == Mode::Data;
    (change.is_change() || header.action != Action::NoOp) && !is_dropped_data
}

struct PlanWriter<'a> {
    out: String,
    plan: &'a Plan,
    style: Style,
    names: AddressFormatter,
}

impl PlanWriter<'_> {
    /// Returns whether any object is listed. Outside a refresh-only plan, only drift that the changes use is.
    fn write_drift(&mut self) -> bool {
        let (plan, mut objects) = (self.plan, String::new());
        let lists_all = plan.header.mode == PlanMode::RefreshOnly;
        for (component, planned) in &plan.components {
            let mut relevant_paths = HashMap::<&ResourceInstance, Vec<&Path>>::default();
            for (instance, path) in &planned.module.summary.relevant_attributes {
                relevant_paths.entry(instance).or_default().push(path);
            }
            for change in sort_changes(&crate::json::change::list_drift(&planned.module)) {
                let paths = relevant_paths.get(&change.header.addr.instance);
                if !lists_all && paths.is_none() {
                    continue;
                }
                let filter = paths.filter(|_| !lists_all).map(|paths| PathFilter::new(paths.iter().copied()));
                let node = self.diff_object(change, filter);
                if lists_all || !node.is_unchanged() {
                    let headline = headline::format_drift_headline(
                        &change.header,
                        &self.format_qualifier(component),
                        self.style,
                    );
                    self.write_object(&mut objects, &headline, change, &node);
                }
            }
        }
        if !objects.is_empty() {
            self.out.push_str(&paragraphs::format_drift_section(&objects, lists_all, self.style));
        }
        !objects.is_empty()
    }

    /// Returns the changes with the actions that they trigger, and the other invocations.
    fn format_changes(&self) -> (String, String) {
        let (mut changes, mut invocations) = (String::new(), String::new());
        for (component, planned) in &self.plan.components {
            self.write_module_changes(&mut changes, component, &planned.module)
                .write_remaining(&mut invocations, self.style);
        }
        (changes, invocations)
    }

    fn write_module_changes<'m>(
        &self,
        mut out: &mut String,
        component: &ComponentInstance,
        module: &'m ModulePlan,
    ) -> Invocations<'m> {
        let (prefix, mut invocations) =
            (self.format_qualifier(component), Invocations::new(&module.summary.invocations));
        for change in sort_changes(&module.changes).into_iter().filter(|change| is_listed(change)) {
            let headline = headline::format_change_headline(&change.header, &prefix, self.style);
            self.write_object(out, &headline, change, &self.diff_object(change, None));
            invocations.write_triggered(out, &change.header.addr, self.style);
        }
        for deferred in &module.deferred {
            let reason = crate::review::wording::describe_deferral(&deferred.deferral);
            let line =
                format!("  # {prefix}{} was deferred\n  # (because {reason})", deferred.change.header.addr);
            append!(out, "\n{}\n", lang::replace_control_characters(&line));
        }
        invocations
    }

    /// Returns the prefix of the addresses in `component`, which is empty in a root module.
    fn format_qualifier(&self, component: &ComponentInstance) -> String {
        self.names.format_address(component, "").to_string()
    }

    fn diff_object(&self, change: &ResourceChange, relevant_paths: Option<PathFilter<'_>>) -> Node {
        let (header, secrets) = (&change.header, self.style.secrets);
        let hide = |side: &Value| {
            secrets
                .unmark_shown(hide_secrets(side, &secrets.mark_object(&header.addr.instance.resource, side)))
        };
        let before = hide(&change.before);
        let after = if header.action == Action::Forget { before.clone() } else { hide(&change.after) };
        let diff = Change::new(Pair::new(&before, &after), self.style.dialect)
            .with_secrets(secrets)
            .with_replace_paths(PathFilter::new(&header.replace_paths));
        match relevant_paths {
            Some(paths) => diff.with_relevant_paths(paths).diff_block(&change.schema),
            None => diff.diff_block(&change.schema),
        }
    }

    fn write_object(&self, mut out: &mut String, headline: &str, change: &ResourceChange, node: &Node) {
        let (header, escapes) = (&change.header, self.style.get_escapes());
        let is_listing = header.action == Action::Forget && self.style.is_opentofu();
        let symbol = format_symbol(Mark::from_action(header.action), escapes);
        let block_header = format_block_header(&header.addr.instance.resource);
        append!(
            out,
            "\n{headline}{}{}{symbol} {block_header} ",
            escapes.reset,
            if is_listing { " " } else { "" }
        );
        let options = Options::new(0, is_listing || header.importing.is_some());
        DiffWriter { out, escapes, has_symbols: !is_listing }.write_node(node, options);
        out.push('\n');
    }
}
