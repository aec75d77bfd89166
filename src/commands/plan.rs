//! `cairn plan`.

use std::sync::Arc;

use lang::Failed;
use stackeval::{PlanOptions, Project, Storage};
use state::{ComponentPlan, Plan};

use super::Exit;
use super::variables::build_plan_options;
use crate::args;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;

pub fn run_plan(session: &Session<'_>, args: &args::Plan) -> Result<Exit> {
    let planning = &args.planning;
    let mut options = session.build_planning_options(planning)?;
    // Cairn's formats can show a plan that Terraform's command line saved.
    if args.out.is_some() {
        options.find_causes = Some(views::why::find_causes);
    }
    session.with_project(options, None, async |project| {
        let deployments =
            session.select_deployments(project, planning, args.mode.to_plan_mode(), args.out.is_none())?;
        if args.out.is_some() && deployments.len() > 1 {
            return Err(Error::new(
                "Too many deployments",
                "A saved plan holds one deployment. Select it with -d.",
            ));
        }
        let options = build_plan_options(session, project, planning, args.mode.to_plan_mode()).await?;
        let options = PlanOptions { generate_config_out: args.generate_config_out.clone(), ..options };
        let results = project.plan_deployments(&deployments, &options, planning.deployments_at_once).await;
        // Stop the providers concurrently with rendering.
        tokio::join!(biased; project.close(), async { show_and_save_plans(session, args, project, results) })
            .1
    })
}

fn show_and_save_plans(
    session: &Session<'_>,
    args: &args::Plan,
    project: &Project,
    results: Vec<std::result::Result<Arc<Plan>, Failed>>,
) -> Result<Exit> {
    let plans: Vec<&Plan> = results.iter().flatten().map(|plan| &**plan).collect();
    session.get_view().print_plans(session, &plans, args.planning.reveal.to_secrets_policy())?;
    if plans.len() < results.len() {
        return Err(Failed.into());
    }
    if let [plan] = plans.as_slice() {
        if let Some(path) = &args.out {
            let save =
                if session.frontend.is_terraform() { Storage::save_plan_archive } else { Storage::save_plan };
            save(project.storage(), plan, path).with_summary("Cannot save the plan")?;
        }
        session.get_view().print_next_step(session, plan, args.out.as_deref())?;
    }
    let has_changes = plans
        .iter()
        .any(|plan| plan.header.applyable || plan.components.values().any(ComponentPlan::has_deferrals));
    std::mem::forget(results);
    Ok(if args.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Success })
}
