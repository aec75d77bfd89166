//! Connects the deployment language, which the `deployments` crate evaluates, to a project and its root variables.

mod host;
mod ignored_files;
mod validation;

use std::collections::BTreeSet;

pub(crate) use deployments::{ApprovalResult, Inputs, RuleContext, evaluate_flag};
use lang::{CollectSorted, Diagnostics, Expr, Failed, Str};
use state::Values;

pub(crate) use self::ignored_files::check_ignored_files;
pub(crate) use self::validation::{index_deployment_inputs, validate_deployments};
use crate::report::Reporter;
use crate::{Phase, Project, Variable};

/// Evaluates `expr`, the inputs of `deployment`. An apply passes the upstream values that its plan read.
pub(crate) async fn evaluate_inputs(
    project: &Project,
    deployment: &str,
    phase: Phase,
    planned_upstream: Option<&Values>,
    arguments: &[Variable],
    expr: &Expr,
) -> Result<Inputs, Diagnostics> {
    let list_overridden_names = || list_argument_names(project, arguments);
    deployments::evaluate_inputs(project, deployment, phase, planned_upstream, list_overridden_names, expr)
        .await
}

/// Updates the published outputs after an apply of `deployment`.
pub(crate) async fn publish_outputs(
    project: &Project,
    deployment: &str,
    reporter: &Reporter,
) -> Result<(), Failed> {
    if project.is_test_run() {
        return Ok(());
    }
    deployments::publish_outputs(project, deployment).await.map_err(|errors| reporter.report_errors(errors))
}

/// Returns the names of the variables that `arguments` set.
fn list_argument_names(project: &Project, arguments: &[Variable]) -> BTreeSet<Str> {
    let names = |argument: &Variable| match argument {
        Variable::Text { name, .. } => vec![Str::from(name.as_str())],
        Variable::Value { name, .. } => vec![name.clone()],
        // An invalid file is reported when its values are read.
        Variable::File(file) => {
            config::tfvars::read_file(&project.0.dir, file).unwrap_or_default().into_keys().collect()
        }
    };
    arguments.iter().flat_map(names).collect_sorted()
}
