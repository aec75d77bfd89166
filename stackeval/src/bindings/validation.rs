//! Validates the deployment files, and checks each deployment's inputs against the root variables.

use std::collections::BTreeMap;

use config::InputSources;
use config::deploy::Deployment;
use config::tree::Root;
use deployments::{Validator, evaluate_flag};
use lang::{CollectSorted, Diagnostic, Diagnostics, Failed, Step, Str};
use state::Values;

use super::ignored_files::find_ignored_files;
use super::list_argument_names;
use crate::report::{Reporter, collect_results};
use crate::variables::{locate_inputs, redact_inputs_span, split_inputs};
use crate::{Project, Variable};

/// Validates every declaration of the deployment files.
///
/// Inputs are checked against the variables only if `checks_inputs` is set: a plan checks its own deployment, and
/// must not fail because of another. Returns the inputs of each deployment that is not to be destroyed, with
/// external values unknown.
pub(crate) fn validate_deployments(
    project: &Project,
    reporter: &Reporter,
    checks_inputs: bool,
) -> Result<BTreeMap<Str, Values>, Failed> {
    if checks_inputs {
        reporter.check_diagnostics(find_ignored_files(project))?;
    }
    let Some(files) = &project.configuration().deployments else { return Ok(BTreeMap::new()) };
    let mut validator = Validator::new(project);
    let errors = validator.validate_blocks();
    let selected = files.deployments.values().filter(|_| checks_inputs);
    let inputs: Result<Vec<_>, Failed> = collect_results(
        selected.map(|decl| Ok((decl, validate_inputs(project, &mut validator, decl, reporter)?))),
    );
    let inputs = reporter.check_diagnostics(validator.into_errors().into_iter().chain(errors)).and(inputs)?;
    let is_destroyed = |decl: &Deployment| {
        decl.destroy.as_ref().is_some_and(|expr| evaluate_flag(project, expr).is_ok_and(|is_set| is_set))
    };
    let retained = inputs.into_iter().filter(|(decl, _)| !is_destroyed(decl));
    Ok(retained.map(|(decl, values)| (decl.name.clone(), values)).collect_sorted())
}

/// Returns the values of the variables that the deployment `decl` sets.
fn validate_inputs(
    project: &Project,
    validator: &mut Validator<'_>,
    decl: &Deployment,
    reporter: &Reporter,
) -> Result<Values, Failed> {
    let Some(expr) = &decl.inputs else {
        return reporter
            .check_diagnostics(find_missing_inputs(project, decl, &Values::new()))
            .map(|()| Values::new());
    };
    let variables = &project.0.variables;
    let value = validator.evaluate_inputs(expr).map_err(|errors| reporter.report_errors(errors))?;
    let span = redact_inputs_span(&value, &expr.span, variables);
    let sources = index_deployment_inputs(project, &decl.name);
    let find_key = |name: &str| Some(sources.as_ref()?.find_key(name));
    let given = split_inputs(&value, &span, &find_key, variables, reporter)?;
    reporter.check_diagnostics(find_missing_inputs(project, decl, &given))?;
    // If the `inputs` object is unknown, so are the marks of its attributes.
    let given = given.into_iter().filter(|_| value.is_known());
    let accepted = collect_results(given.filter_map(|(name, value)| {
        let locate = |path: &[Step]| Some(sources.as_ref()?.find_value(&name, path));
        let accepted = variables.get(&name)?.convert_located_value(Some(value), Some(&span), &locate);
        Some(accepted.map(|value| (name, value)).map_err(|error| reporter.report_error(*error)))
    }));
    reporter.check_diagnostics(validator.check_store_stability(expr)).and(accepted)
}

/// Indexes the source text of the inputs of the deployment `name`.
pub(crate) fn index_deployment_inputs<'a>(project: &'a Project, name: &str) -> Option<InputSources<'a>> {
    let files = project.configuration().deployments.as_ref()?;
    Some(locate_inputs(files.deployments.get(name)?.inputs.as_ref()?, &files.locals, &project.0.variables))
}

/// Warns about each required variable that `given` omits. It is not an error, since the command line may set it.
fn find_missing_inputs(project: &Project, decl: &Deployment, given: &Values) -> Diagnostics {
    let automatic_files = match project.configuration().root {
        Root::Module(_) => config::tfvars::list_automatic_files(&project.0.dir).unwrap_or_default(),
        Root::Stack(_) => Vec::new(),
    };
    let automatic_files: Vec<_> = automatic_files.into_iter().map(Variable::File).collect();
    let set_by_files = list_argument_names(project, &automatic_files);
    let missing = project.0.variables.iter().filter(|(name, variable)| {
        !variable.has_default()
            && !given.contains_key(*name)
            && !set_by_files.contains(*name)
            && !project.0.options.environment.contains_key(&format!("TF_VAR_{name}"))
    });
    let warnings = missing.map(|(name, variable)| {
        let detail = format!(
            "Deployment {:?} does not set var.{name}, which has no default. Add it to `inputs`, or set it for each plan.",
            decl.name
        );
        Diagnostic::warning("No value for required variable", detail).at(&decl.span).at_input(None, variable.span())
    });
    warnings.collect()
}
