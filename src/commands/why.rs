//! `cairn why`.

use std::io::Write;

use config::tree::Configuration;
use stackaddrs::Prefix;
use stackeval::PlanOptions;
use state::{Changes, Plan, PlanCause, State};
use views::review::causes::CauseList;
use views::review::wording::format_planned_counts;
use views::secrets::Secrets;
use views::why::Tracer;

use super::show::load_plan_configuration;
use crate::args::{self, Locking};
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;
use crate::stored::DeploymentStore;

pub fn run_why(session: &Session<'_>, args: &args::Why) -> Result {
    if let Some(path) = &args.plan {
        let plan = session.load_plan(path)?;
        if uses_stored_causes(args, &plan) {
            return print_causes(session, &plan, &plan.header.causes);
        }
        let deployment = &plan.header.deployment;
        let state = match session.tree {
            // The plan determines which units' states are read.
            Some(_) => session.with_project(session.build_options(), Some(&plan), async |project| {
                Ok(session.select_deployment(project)?.state().await?)
            })?,
            None => session.block_on(async {
                DeploymentStore::open_named(session, Some(deployment.clone())).await?.read_state().await
            })?,
        };
        plan.header.check_matches_state(deployment, &state).with_summary("Cannot explain this plan")?;
        return print_explanations(session, args, &plan, &state, &load_plan_configuration(session, &plan)?);
    }
    let mut options = session.build_cancellable_options(&Locking::default())?;
    options.find_causes.take_if(|_| args.address.is_some());
    session.with_project(options, None, async |project| {
        session.check_has_files(project, state::PlanMode::Normal)?;
        let deployment = session.select_deployment(project)?;
        let variables = super::variables::complete_variables(session, project, &args.variables.0).await?;
        args.address.iter().try_for_each(|text| parse_address(project.configuration(), text).map(drop))?;
        let plan = deployment.plan(&PlanOptions { variables, ..PlanOptions::default() }).await?;
        if uses_stored_causes(args, &plan) {
            return print_causes(session, &plan, &plan.header.causes);
        }
        print_explanations(session, args, &plan, &deployment.state().await?, project.configuration())
    })
}

fn parse_address(configuration: &Configuration, text: &str) -> Result<Prefix> {
    super::unit_addresses::qualify_address(configuration, text)?
        .parse::<Prefix>()
        .with_summary("Invalid address")
}

/// A first plan stores no causes, nor does one that an earlier version saved. Stored causes are redacted.
fn uses_stored_causes(args: &args::Why, plan: &Plan) -> bool {
    args.address.is_none()
        && args.reveal.to_secrets_policy() == Secrets::Hide
        && !plan.header.causes.is_empty()
}

fn print_causes(session: &Session<'_>, plan: &Plan, causes: &[PlanCause]) -> Result {
    let changes = Changes::of_plan(plan);
    session.print_text(|text| {
        text.write_causes(&CauseList::from_all_causes(plan, causes))?;
        match changes.total() {
            0 => writeln!(text.out, "No object changes."),
            _ => writeln!(text.out, "Plan: {}.", format_planned_counts(&changes)),
        }
    })
}

fn print_explanations(
    session: &Session<'_>,
    args: &args::Why,
    plan: &Plan,
    state: &State,
    configuration: &Configuration,
) -> Result {
    let mut tracer = Tracer::new(plan, state, configuration, args.reveal.to_secrets_policy());
    match &args.address {
        Some(text) => print_traces(session, plan, &parse_address(configuration, text)?, &mut tracer),
        None => print_causes(session, plan, &tracer.group_changes()),
    }
}

fn print_traces(session: &Session<'_>, plan: &Plan, prefix: &Prefix, tracer: &mut Tracer<'_>) -> Result {
    let explanations = tracer.explain_changes(prefix);
    if !explanations.is_empty() {
        return session.print_text(|text| text.write_explanations(&explanations));
    }
    let is_planned = plan.components.iter().any(|(component, planned)| {
        prefix.select_target(component).is_some_and(|target| {
            target == Default::default()
                || planned.module.prior.keys().any(|addr| target.contains(&addr.instance))
        })
    });
    let text = prefix.to_string();
    let prefix = text.strip_prefix("component.main.").filter(|_| plan.header.root_module).unwrap_or(&text);
    if !is_planned {
        return Err(Error::new("No such address", format!("The plan has nothing at {prefix}.")));
    }
    session.write_stdout(|out| writeln!(out, "Nothing at {prefix} changes."))
}
