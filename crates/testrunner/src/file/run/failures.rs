//! Matches the failed conditions of a run against `expect_failures`.

use std::collections::HashSet;

use config::settings::Dialect;
use config::test::{AddressKind, AddressPattern, Command, PatternIndex};
use config::tree::Root;
use lang::{Diagnostic, Diagnostics, Phase, Severity, has_errors};

use super::recorder::{Failure, Records};
use crate::Status;
use crate::schedule::ScheduledRun;

/// The effect of `expect_failures` on a run.
pub(super) struct MatchedFailures {
    /// `Pass`, unless an expected failure is missing.
    pub status: Status,
    pub expected: Diagnostics,
    /// An error for each expected failure that did not occur.
    pub missing_errors: Diagnostics,
}

/// Removes the expected failures from `records.diagnostics`, and makes each unexpected failure of a `check` block
/// an error.
pub(super) fn match_failures(
    scheduled: &ScheduledRun,
    records: &mut Records,
    dialect: Dialect,
) -> MatchedFailures {
    let run = &scheduled.run;
    let mut failures = std::mem::take(&mut records.failures);
    failures
        .sort_by_cached_key(|failure| (failure.diagnostic.span.clone(), failure.diagnostic.address.clone()));
    // The engine reports a failure once for plan and apply, so its own record is replaced by the typed ones.
    let identify = |diagnostic: &Diagnostic| (diagnostic.span.clone(), diagnostic.to_redacted().summary);
    let recorded: HashSet<_> = failures.iter().map(|failure| identify(&failure.diagnostic)).collect();
    records.diagnostics.retain(|diagnostic| !recorded.contains(&identify(diagnostic)));
    records
        .diagnostics
        .sort_by(|a, b| (a.is_error(), &a.span, &a.address).cmp(&(b.is_error(), &b.span, &b.address)));

    let patterns: PatternIndex<_> =
        run.expected_failures.iter().map(|(pattern, _)| pattern.clone()).zip(0..).collect();
    let (mut expected, mut matched_indexes, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    for Failure { mut diagnostic, is_advisory, phase, precedes_apply } in failures {
        let is_superseded = is_advisory && run.command == Command::Apply && phase != Phase::Apply;
        if is_superseded || !seen.insert(diagnostic.clone()) {
            continue;
        }
        let address = find_checked_object(&diagnostic, &scheduled.configuration.root);
        let matches = address.iter().flat_map(|address| patterns.iter_matches(address, false));
        let indexes: Vec<usize> = matches.map(|(_, index)| *index).collect();
        if indexes.is_empty() {
            diagnostic.severity = if is_advisory { Severity::Error } else { diagnostic.severity };
            records.diagnostics.push(diagnostic);
        } else if run.command == Command::Apply && precedes_apply && diagnostic.is_error() {
            let note = "it was expected, but it occurred in the plan, so nothing could be applied; set `command = plan`";
            records.diagnostics.push(diagnostic.with_note(note));
        } else {
            expected.push(Diagnostic { severity: Severity::Warning, ..diagnostic });
        }
        matched_indexes.extend(indexes);
    }

    let is_applied = run.command == Command::Apply && records.has_started_apply;
    let is_checked = run.command == Command::Plan || is_applied || !has_errors(&records.diagnostics);
    let missing = run
        .expected_failures
        .iter()
        .enumerate()
        .filter(|(index, _)| is_checked && !matched_indexes.contains(index));
    let missing_errors: Diagnostics = missing
        .map(|(_, (pattern, span))| {
            let detail =
                format!("The checkable object, {pattern}, was expected to report an error but did not.");
            Diagnostic::error("Missing expected failure", detail).at(span)
        })
        .collect();
    let status = match missing_errors.is_empty() {
        true => Status::Pass,
        false if is_applied && dialect == Dialect::Terraform => Status::Fail,
        false => Status::Error,
    };
    MatchedFailures { status, expected, missing_errors }
}

/// Returns the address that `expect_failures` uses for `failure`: that of its `check` block for a scoped data source.
fn find_checked_object(failure: &Diagnostic, root: &Root) -> Option<AddressPattern> {
    let address = AddressPattern::parse_text(failure.address.as_deref()?)?;
    if let (Root::Module(tree), Some(AddressKind::Resource(resource)), []) =
        (root, address.get_kind(), address.split_calls().0)
        && let Some(check) = tree.module.resources.get(&resource).and_then(|decl| decl.check.as_ref())
    {
        return AddressPattern::parse_text(&format!("check.{check}"));
    }
    Some(address)
}
