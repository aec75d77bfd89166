//! `cairn fleet`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::Duration;

use fleet::{Fleet, Progress, Request, Role, Stage, Status, WorkerConfig};
use lang::HintedError;
use stackeval::Options;
use views::review::listing::compute_column_width;
use views::review::{Review, wording};
use views::secrets::Secrets;

use crate::args::{
    FleetApply, FleetApprove, FleetCommand, FleetName, FleetPlans, FleetRole, FleetStatus, FleetWorker,
    Locking,
};
use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary};
use crate::report::hints::format_stored_hint;
use crate::session::Session;

/// The length of the plan ID prefix that is displayed, and the minimum that `approve` accepts.
const PLAN_ID_LENGTH: usize = 12;
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub fn run_fleet(command: &FleetCommand, session: &Session<'_>) -> Result {
    match command {
        FleetCommand::Worker(args) => run_worker(session, args),
        FleetCommand::Apply(args) => start_rollout(session, args),
        FleetCommand::Status(args) => show_status(session, args),
        FleetCommand::Approve(args) => decide_plans(session, args),
    }
}

fn run_worker(session: &Session<'_>, args: &FleetWorker) -> Result {
    let (parallelism, provider_logs) = (args.parallelism, crate::logging::is_provider_logging_enabled());
    let options = Box::new(move || Options {
        parallelism,
        provider_logs,
        format_hint: format_stored_hint,
        find_causes: Some(views::why::find_causes),
        ..Options::default()
    });
    let (site, stop) = (
        WorkerConfig { options, ..build_worker_config(session, &args.plans)? },
        session.build_cancellable_options(&Locking::default())?.cancel,
    );
    let roles = [(FleetRole::Plan, Role::Plan), (FleetRole::Apply, Role::Apply)];
    let roles: Vec<_> =
        roles.into_iter().filter_map(|(given, role)| args.roles.contains(&given).then_some(role)).collect();
    session.block_on(async {
        connect_fleet(&args.fleet)
            .await?
            .run_worker(site, &roles, args.deployments_at_once, stop)
            .await
            .with_summary("The worker has stopped")
    })
}

fn start_rollout(session: &Session<'_>, args: &FleetApply) -> Result {
    let mut request = session.with_project(session.build_options(), None, async |project| {
        let mut groups = project.evaluate_group_policies()?;
        let mut deployments = if args.all { project.deployments() } else { Vec::new() };
        for name in BTreeSet::from_iter(&args.group) {
            deployments.extend(project.find_group_deployments(name)?);
        }
        if deployments.is_empty() {
            deployments.push(session.select_deployment(project)?);
        }
        groups.sort_by_key(|group| args.group.iter().position(|name| *name == *group.name));
        Request::new(project, &deployments, &groups, args.worker_timeout)
            .with_summary("Cannot start the rollout")
    })?;
    request.auto_approve = args.auto_approve;
    session.block_on(async {
        let fleet = connect_fleet(&args.fleet).await?;
        fleet.start_rollout(request).await.with_summary("Cannot start the rollout")?;
        session.write_stdout(|out| {
            writeln!(out, "The rollout has started. It continues even if this command exits.")
        })?;
        if args.detach { Ok(()) } else { watch_rollout(session, &fleet).await }
    })
}

/// Polls the rollout, and prints each deployment that finishes or needs approval.
async fn watch_rollout(session: &Session<'_>, fleet: &Fleet) -> Result {
    let mut shown = BTreeMap::new();
    let mut show = |status: &Status| {
        let is_update = |progress: &&Progress| {
            let is_notable = progress.stage == Stage::NeedsApproval || progress.stage >= Stage::Converged;
            is_notable && shown.insert(progress.name.clone(), (*progress).clone()).as_ref() != Some(progress)
        };
        let updates: Vec<_> = status.deployments.iter().filter(is_update).collect();
        session.write_stdout(|out| write_progress(out, status, updates))
    };
    let mut result = std::pin::pin!(fleet.wait_for_result());
    let final_status = loop {
        let poll = async {
            tokio::time::sleep(POLL_INTERVAL).await;
            fleet.query_status().await
        };
        tokio::select! {
            final_status = &mut result => break final_status.with_summary("The rollout did not complete")?,
            status = poll => match status {
                Ok(status) => show(&status)?,
                Err(error) => {
                    let notice = lang::replace_hints(&error.to_string(), &error.list_hints(), format_stored_hint);
                    session.reporter.print_notice(&notice);
                }
            },
        }
    };
    show(&final_status)?;
    session.write_stdout(|out| write_totals(out, &final_status))?;
    if final_status.deployments.iter().all(|progress| progress.stage == Stage::Converged) {
        return Ok(());
    }
    let command = session.format_command("fleet status -d NAME");
    Err(Error::new("Not every deployment has converged", format!("`{command}` says why.")))
}

fn show_status(session: &Session<'_>, args: &FleetStatus) -> Result {
    let status = session
        .block_on(async { fetch_selected_status(session, &connect_fleet(&args.fleet).await?).await })?;
    if args.format.json {
        return session.print_json(&status);
    }
    session.write_stdout(|out| write_progress(out, &status, &status.deployments))?;
    let (Some(_), [progress]) = (&session.global.deployment, status.deployments.as_slice()) else {
        return session.write_stdout(|out| write_totals(out, &status));
    };
    if let Some(name) = &progress.plan {
        let plan = build_worker_config(session, &args.plans)?
            .read_plan(name)
            .with_summary("Cannot read the plan")?;
        session.print_text(|text| {
            writeln!(text.out)
                .and_then(|()| text.write_review(&Review::new(&plan, Secrets::from_show_flag(false))))
        })?;
    }
    if let Some(name) = &progress.report {
        let report = build_worker_config(session, &args.plans)?
            .read_report(name)
            .with_summary("Cannot read the diagnostics")?;
        session.write_stdout(|out| writeln!(out, "\n{}", report.trim_end()))?;
    }
    Ok(())
}

fn decide_plans(session: &Session<'_>, args: &FleetApprove) -> Result {
    let decided = session.block_on(async {
        let fleet = connect_fleet(&args.fleet).await?;
        let waiting = fetch_selected_status(session, &fleet)
            .await?
            .deployments
            .into_iter()
            .filter(|progress| progress.stage == Stage::NeedsApproval);
        let mut plans: Vec<_> = waiting.filter_map(|progress| progress.plan).collect();
        let names = |id: &String, plan: &String| id.len() >= PLAN_ID_LENGTH && plan.starts_with(id);
        if let Some(id) = args.ids.iter().find(|id| !plans.iter().any(|plan| names(id, plan))) {
            return Err(Error::new(
                "No such plan",
                format!("No plan named {id:?} waits for approval. Nothing was decided."),
            ));
        }
        plans.retain(|plan| args.all || args.ids.iter().any(|id| names(id, plan)));
        if plans.is_empty() {
            Ok(Vec::new())
        } else {
            fleet.submit_decision(plans, !args.reject).await.with_summary("Cannot send the decision")
        }
    })?;
    if decided.is_empty() {
        return Err(Error::new("Nothing to decide", "No plan waits for approval."));
    }
    let verb = if args.reject { "Rejected" } else { "Approved" };
    session
        .write_stdout(|out| decided.iter().try_for_each(|name| writeln!(out, "{verb} the plan for {name}.")))
}

async fn connect_fleet(fleet: &FleetName) -> Result<Fleet> {
    Fleet::connect(&fleet.name).await.with_summary("Cannot reach the fleet")
}

/// The status of the deployment that `-d` names, or of all.
async fn fetch_selected_status(session: &Session<'_>, fleet: &Fleet) -> Result<Status> {
    let mut status = fleet.query_status().await.with_summary("Cannot read the rollout")?;
    if let Some(name) = &session.global.deployment {
        status.deployments.retain(|progress| progress.name == *name);
        if status.deployments.is_empty() {
            return Err(Error::new(
                "No such deployment",
                format!("The latest rollout has none named {name:?}."),
            ));
        }
    }
    Ok(status)
}

fn build_worker_config(session: &Session<'_>, args: &FleetPlans) -> Result<WorkerConfig> {
    let missing = || {
        Error::new(
            "No plan store configured",
            "Name a bucket or a shared directory, with --plans or CAIRN_FLEET_PLANS.",
        )
    };
    let (shelf, reporter) = (args.plans.clone().ok_or_else(missing)?, session.reporter.clone());
    Ok(WorkerConfig {
        dir: get_working_directory()?,
        artifact_store_url: shelf,
        options: Box::new(Options::default),
        log: Box::new(move |line| reporter.print_notice(line)),
    })
}

fn write_progress<'p>(
    out: &mut impl Write,
    status: &Status,
    shown: impl IntoIterator<Item = &'p Progress>,
) -> io::Result<()> {
    let width = compute_column_width(status.deployments.iter().map(|progress| &progress.name));
    for Progress { name, stage, plan, planned, applied, reason, .. } in shown {
        let detail = match (stage, plan, reason) {
            (_, _, Some(reason)) => format!(": {reason}"),
            (Stage::NeedsApproval, Some(plan), _) => {
                format!(": plan {plan:.PLAN_ID_LENGTH$}, {}", wording::format_planned_counts(planned))
            }
            (Stage::Converged, ..) => format!(": {}", wording::format_applied_counts(applied)),
            _ => String::new(),
        };
        writeln!(out, "{name:width$}  {}{detail}", stage.as_str())?;
    }
    Ok(())
}

fn write_totals(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let mut counts = BTreeMap::<Stage, usize>::new();
    status.deployments.iter().for_each(|progress| *counts.entry(progress.stage).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(stage, count)| format!("{count} {}", stage.as_str())).collect();
    writeln!(out, "\nDeployments: {}.", counts.join(", "))
}
