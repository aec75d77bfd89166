//! The summary of a run that did not complete or that has several deployments, and the command to run next.

use std::io::Write;

use lang::{Failed, Hint, HintObject, Str, replace_control_characters};
use stackeval::{Applied, PlanOptions, ROLLOUT_HALTED};
use state::PlanMode;
use tokio_util::sync::CancellationToken;
use views::render::text::{GREEN, RED, YELLOW};
use views::review::listing::compute_column_width;
use views::review::wording;

use crate::report::hints::Hints;
use crate::report::tally::DeploymentTally;
use crate::session::Session;

/// How to repeat the current run.
pub struct Retry {
    pub mode: PlanMode,
    /// Whether the run had variables or a selection, which the suggested command omits.
    pub has_options: bool,
    pub is_interrupted: bool,
}

impl Retry {
    pub fn new(session: &Session<'_>, options: &PlanOptions, cancel: &CancellationToken) -> Self {
        let lists = [&options.targets, &options.target_files, &options.excludes, &options.exclude_files];
        let has_selection = lists.iter().any(|list| !list.is_empty()) || options.invoke.is_some();
        // The selection of a Terragrunt tree's units is not in `options`.
        let has_options = has_selection || !options.variables.is_empty() || session.tree.is_some();
        Self { mode: options.mode, has_options, is_interrupted: cancel.is_cancelled() }
    }

    fn get_verb_and_command(&self) -> (&'static str, &'static str) {
        match self.mode {
            PlanMode::Normal => ("Apply", "apply"),
            PlanMode::Destroy => ("Destroy", "destroy"),
            PlanMode::RefreshOnly => ("Refresh", "refresh"),
        }
    }

    /// Returns the sentence that says what to run after the failure of `deployment`.
    fn describe_next_step(&self, hints: &Hints, deployment: &str, tally: &DeploymentTally) -> String {
        let format_hint = |hint: &Hint| hints.format_hint(hint, Some(deployment));
        let command = hints.format_command(self.get_verb_and_command().1, Some(deployment));
        let retry =
            format!("run `{command}`{}", if self.has_options { " with the same options" } else { "" });
        match (&tally.recovery, tally.creates_in_doubt.iter().min()) {
            (Some(recovery), _) => {
                format!("Once the store works, run {}. Then {retry}.", format_hint(recovery))
            }
            (None, Some(address)) => {
                let object = Some(HintObject { deployment: None, address: address.clone() });
                let list = (tally.creates_in_doubt.len() > 1).then(|| {
                    format!(
                        " Do the same for the rest of {}.",
                        format_hint(&Hint::ListInDoubt { deployment: None })
                    )
                });
                format!(
                    "If {address} exists, run {}; if not, {}.{} Then {retry}.",
                    format_hint(&Hint::ImportObject(object.clone())),
                    format_hint(&Hint::DismissObject(object)),
                    list.unwrap_or_default()
                )
            }
            (None, None) if self.is_interrupted => format!("To continue, {retry}."),
            (None, None) => format!("Fix the error, then {retry}."),
        }
    }
}

/// Prints the summary of `deployment`, the only one of a run that failed or was declined. Prints nothing if it failed
/// before its first change, as the error is then complete.
pub fn print_failure(session: &Session<'_>, deployment: &Str, retry: &Retry) {
    let summary = session.reporter.with_tally(|tally| {
        let (tally, verb) = (tally.get_deployment(deployment), retry.get_verb_and_command().0);
        let counts = tally.count_changes();
        if tally.is_declined {
            let changes =
                if tally.has_started { format!("Changes: {counts}.") } else { "Nothing was changed.".into() };
            return Some((YELLOW, format!("{verb} declined. {changes}"), None));
        }
        let status = if retry.is_interrupted { "interrupted" } else { "failed" };
        let next_step = retry.describe_next_step(&Hints::new(session.global), deployment, tally);
        tally.has_started.then(|| (RED, format!("{verb} {status}. Changes: {counts}."), Some(next_step)))
    });
    let Some((style, headline, next_step)) = summary.flatten() else { return };
    session.reporter.write_text(|text| {
        writeln!(text.out, "{}", text.palette.apply_style(style.bold(), headline))?;
        next_step.iter().try_for_each(|step| writeln!(text.out, "Next: {}", replace_control_characters(step)))
    });
}

/// Prints a line for each of `deployments`, and then the next step for each that failed.
pub fn print_outcomes(
    session: &Session<'_>,
    deployments: &[&Str],
    results: &[Result<Applied, Failed>],
    retry: &Retry,
) {
    let (hints, mut rows, mut next_steps) = (Hints::new(session.global), Vec::new(), Vec::new());
    session.reporter.with_tally(|tally| {
        for (name, result) in deployments.iter().zip(results) {
            let tally = tally.get_deployment(name);
            rows.push(match result {
                Ok(applied) => {
                    (GREEN, format!("complete: {}", wording::format_applied_counts(&applied.changes)))
                }
                Err(Failed) if tally.is_declined && tally.has_started => {
                    (YELLOW, format!("declined: {}", tally.count_changes()))
                }
                Err(Failed) if tally.is_declined => (YELLOW, "declined".into()),
                Err(Failed) if tally.error_summary.as_deref() == Some(ROLLOUT_HALTED) => {
                    (YELLOW, "skipped: the rollout halted".into())
                }
                Err(Failed) => {
                    next_steps
                        .push(format!("Next for {name}: {}", retry.describe_next_step(&hints, name, tally)));
                    (RED, format!("failed: {}", tally.describe_failure()))
                }
            });
        }
    });
    let width = compute_column_width(deployments.iter().map(|name| name.as_str()));
    session.reporter.write_text(|text| {
        for (name, (style, outcome)) in deployments.iter().zip(rows) {
            writeln!(text.out, "{:width$}  {}", name.as_str(), text.palette.apply_style(style, outcome))?;
        }
        write!(text.out, "{}", if next_steps.is_empty() { "" } else { "\n" })?;
        next_steps.iter().try_for_each(|step| writeln!(text.out, "{}", replace_control_characters(step)))
    });
}
