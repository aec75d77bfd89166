//! `cairn apply`, `destroy`, `refresh` and `import`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use stackeval::{Applied, Approver, AutoApprove, Deployment, Project};
use state::{PlanMode, VariableSource};
use views::json::event::Event;
use views::review::wording;

use super::Exit;
use super::approve::Prompt;
use super::outcomes::{Retry, print_failure, print_outcomes};
use super::variables::{build_plan_options, complete_variables};
use crate::args::{self, Planning};
use crate::error::{Error, Result};
use crate::frontend::Frontend;
use crate::session::{self, Session};

pub fn apply_saved_plan(session: &Session<'_>, path: &Path, planning: &Planning) -> Result {
    session.warn_if_unlocked(&planning.locking);
    let plan = Arc::new(session.load_plan(path)?);
    let name = session
        .resolve_deployment_name()
        .or_else(|| find_required_workspace(session))
        .unwrap_or_else(|| plan.header.deployment.to_string());
    let options = session.build_planning_options(planning)?;
    let cancel = options.cancel.clone();
    session.with_project(options, Some(&plan), async |project| {
        session.reporter.start_saved_plan(&plan);
        report_store(session, project, &name, plan.header.serial);
        let deployment = project.deployment(Some(&name))?;
        session.reporter.start_tally();
        session
            .reporter
            .with_tally(|tally| tally.get_deployment(deployment.name()).start_round(Some(Arc::clone(&plan))));
        let variables = if session.tree.is_some() { &[][..] } else { &planning.variables.0 };
        let applied = deployment.apply(Arc::clone(&plan), variables).await.inspect_err(|_| {
            // The plan is stale once a change has been attempted, so the next run must plan again.
            let mut sources = plan.header.variable_sources.values();
            let has_options = plan.header.is_partial()
                || session.tree.is_some()
                || sources.any(|source| matches!(source, VariableSource::Argument | VariableSource::File(_)));
            let retry = Retry { mode: plan.header.mode, has_options, is_interrupted: cancel.is_cancelled() };
            print_failure(session, deployment.name(), &retry);
        })?;
        print_applied(session, project, plan.header.mode, &applied, planning)
    })?;
    std::mem::forget(plan);
    Ok(())
}

/// Returns the selected workspace on Terraform's command line, which refuses a plan that was made for another.
fn find_required_workspace(session: &Session<'_>) -> Option<String> {
    let storage = session.frontend.is_terraform().then(|| session.open_storage())?.ok()?;
    storage.get_selected_workspace().filter(|_| !storage.has_deployment_workspaces()).map(str::to_owned)
}

/// Reports the store that a saved plan is applied to. An invalid store setting is reported by the apply instead.
fn report_store(session: &Session<'_>, project: &Project, deployment: &str, serial: u64) {
    if session.frontend.is_terraform() {
        return;
    }
    let Ok(binding) = project.storage().get_binding(deployment) else { return };
    let store = binding.name.as_str();
    session.reporter.write_text(|text| {
        writeln!(text.out, "{}\n", lang::replace_control_characters(&wording::format_store(store, serial)))
    });
    session.reporter.write_json_event(&Event::StateRead { store, serial });
}

pub fn converge_deployments(session: &Session<'_>, mode: PlanMode, args: &args::Destroy) -> Result<Exit> {
    let planning = &args.planning;
    if session.frontend.is_terraform() && planning.format.json && !args.auto_approve {
        let detail =
            "Approval cannot be requested when -json is set. Apply a saved plan, or pass -auto-approve.";
        return Err(Error::new("Plan file or auto-approve required", detail));
    }
    session.warn_if_unlocked(&planning.locking);
    session.reporter.enable_plan_reviews(planning.reveal.to_secrets_policy());
    let options = session.build_planning_options(planning)?;
    let cancel = options.cancel.clone();
    let prompt = Prompt::new(session, cancel.clone());
    // An approval prompt must directly follow its plan, so interactive deployments run sequentially.
    let concurrency = if prompt.is_interactive && !args.auto_approve {
        NonZeroUsize::MIN
    } else {
        planning.deployments_at_once
    };
    let approver: &dyn Approver = if args.auto_approve { &AutoApprove } else { &prompt };
    session.with_project(options, None, async |project| {
        let deployments = session.select_deployments(project, planning, mode, false)?;
        let options = build_plan_options(session, project, planning, mode).await?;
        session.reporter.start_tally();
        let results = project.converge_deployments(&deployments, &options, approver, concurrency).await;
        print_results(session, &deployments, &results, &Retry::new(session, &options, &cancel));
        if let [Ok(applied)] = results.as_slice() {
            print_applied(session, project, mode, applied, planning)?;
        }
        if prompt.has_refused() {
            return Ok(Exit::Failure);
        }
        results.into_iter().try_for_each(|result| result.map(drop))?;
        Ok(Exit::Success)
    })
}

fn print_applied(
    session: &Session<'_>,
    project: &Project,
    mode: PlanMode,
    applied: &Applied,
    planning: &Planning,
) -> Result {
    let (names, secrets) = (session::build_address_formatter(project), planning.reveal.to_secrets_policy());
    session.get_view().print_applied(session, mode, applied, names, secrets)
}

/// Prints the summary of `results`, unless it is that of one successful deployment.
fn print_results(
    session: &Session<'_>,
    deployments: &[Deployment],
    results: &[std::result::Result<Applied, lang::Failed>],
    retry: &Retry,
) {
    let names: Vec<_> = deployments.iter().map(Deployment::name).collect();
    match (names.as_slice(), results) {
        (_, [Ok(_)]) => {}
        ([name], _) => print_failure(session, name, retry),
        _ => print_outcomes(session, &names, results, retry),
    }
}

pub fn refresh_state(session: &Session<'_>, planning: &Planning) -> Result {
    if !planning.invoke.is_empty() {
        return Err(Error::new(
            "Invalid arguments",
            "A refresh cannot invoke an action. Use `apply --invoke`.",
        ));
    }
    session.warn_if_unlocked(&planning.locking);
    let options = session.build_planning_options(planning)?;
    let cancel = options.cancel.clone();
    session.with_project(options, None, async |project| {
        let deployments = session.select_deployments(project, planning, PlanMode::RefreshOnly, false)?;
        let options = build_plan_options(session, project, planning, PlanMode::RefreshOnly).await?;
        let (names, secrets) =
            (session::build_address_formatter(project), planning.reveal.to_secrets_policy());
        let concurrency = planning.deployments_at_once;
        session.reporter.start_tally();
        let results = project.converge_deployments(&deployments, &options, &AutoApprove, concurrency).await;
        print_results(session, &deployments, &results, &Retry::new(session, &options, &cancel));
        if let [Ok(applied)] = results.as_slice() {
            session.get_view().print_refreshed(session, applied, names, secrets)?;
        }
        Ok(results.into_iter().try_for_each(|result| result.map(drop))?)
    })
}

pub fn import_object(session: &Session<'_>, args: &args::Import) -> Result {
    session.warn_if_unlocked(&args.locking);
    session.with_project(session.build_cancellable_options(&args.locking)?, None, async |project| {
        let deployment = session.select_deployment(project)?;
        let variables = complete_variables(session, project, &args.variables.0).await?;
        let address = super::unit_addresses::qualify_address(project.configuration(), &args.address)?;
        deployment.import(&address, &args.id, &variables).await?;
        session.reporter.write_text(|text| match session.frontend {
            Frontend::Cairn => {
                writeln!(text.out, "Imported {}.", lang::replace_control_characters(&args.address))
            }
            frontend => super::messages::write_imported(text, frontend),
        });
        Ok(())
    })
}
