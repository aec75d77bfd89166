//! `cairn drift`.

use std::sync::Arc;

use lang::{Diagnostic, Str};
use parking_lot::Mutex;
use stackeval::{EventKind, Events, Options};
use state::PlanMode;
use views::json::drift::DriftDocument;
use views::render::drift::{write_comment, write_page};
use views::review::drift::{DeploymentDrift, DriftReport};

use super::Exit;
use super::variables::build_plan_options;
use crate::args::{self, Format};
use crate::error::{Error, Result};
use crate::report::hints::Hints;
use crate::session::Session;

/// The errors of a run, each with its deployment.
type Errors = Arc<Mutex<Vec<(Option<Str>, Diagnostic)>>>;

pub fn run_drift(session: &Session<'_>, args: &args::Drift) -> Result<Exit> {
    let planning = &args.planning;
    if !planning.invoke.is_empty() {
        return Err(Error::new("Invalid arguments", "A drift check cannot invoke an action."));
    }
    let mut options = session.build_planning_options(planning)?;
    // A scheduled check must not block an apply, and taking Terraform's lock is a write.
    options.state.skips_lock = true;
    let errors = record_errors(&mut options, Hints::new(session.global));
    session.with_project(options, None, async |project| {
        let deployments = session.select_deployments(project, planning, PlanMode::RefreshOnly, true)?;
        let options = build_plan_options(session, project, planning, PlanMode::RefreshOnly).await?;
        let results = project.plan_deployments(&deployments, &options, planning.deployments_at_once).await;
        let (errors, secrets) = (errors.lock().clone(), planning.reveal.to_secrets_policy());
        let checked = deployments.iter().zip(&results).map(|(deployment, result)| {
            let name = deployment.name();
            let own = errors.iter().filter(|(source, _)| source.as_ref().is_none_or(|source| source == name));
            DeploymentDrift::new(
                name,
                result.as_deref().ok(),
                project.configuration(),
                own.map(|(_, error)| error).collect(),
                secrets,
            )
        });
        let report = DriftReport { deployments: checked.collect(), secrets };
        print_report(session, &report, args.get_format())?;
        Ok(match report.count_incomplete() {
            0 if report.has_drift() => Exit::Changes,
            0 => Exit::Success,
            _ => Exit::Failure,
        })
    })
}

/// Makes `options` copy each error to the returned list, so that the report can contain it.
fn record_errors(options: &mut Options, hints: Hints) -> Errors {
    let errors = Errors::default();
    let (recorded, events) = (errors.clone(), options.events.clone());
    options.events = Events::new(move |event| {
        if let EventKind::Diagnostic(diagnostic) = &event.kind
            && diagnostic.is_error()
        {
            let mut error = diagnostic.clone();
            error.resolve_hints(|hint| hints.format_hint(hint, event.deployment.as_deref()));
            recorded.lock().push((event.deployment.clone(), error));
        }
        events.emit_event(event);
    });
    errors
}

fn print_report(session: &Session<'_>, report: &DriftReport<'_>, format: Format) -> Result {
    match format {
        Format::Text => session.reporter.write_text(|text| text.write_drift_report(report)),
        Format::Json => session.print_json(&DriftDocument::new(report))?,
        Format::Markdown => session.write_stdout(|out| write_comment(out, report))?,
        Format::Html => session.write_stdout(|out| write_page(out, report))?,
    }
    Ok(())
}
