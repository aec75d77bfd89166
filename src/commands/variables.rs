//! Prompts for the root variables that have no value, as Terraform's command line does.

use std::io::Write;

use stackeval::{PlanOptions, Project, Variable};
use state::PlanMode;

use crate::args::Planning;
use crate::error::{Error, Result};
use crate::prompt::{read_answer, write_question};
use crate::session::Session;

pub async fn build_plan_options(
    session: &Session<'_>,
    project: &Project,
    planning: &Planning,
    mode: PlanMode,
) -> Result<PlanOptions> {
    let mut options = planning.to_plan_options(mode);
    if session.tree.is_some() {
        let lists = [&mut options.targets, &mut options.excludes, &mut options.replace];
        for address in lists.into_iter().flatten().chain(&mut options.invoke) {
            *address = super::unit_addresses::qualify_address(project.configuration(), address)?;
        }
    }
    Ok(PlanOptions { variables: complete_variables(session, project, &options.variables).await?, ..options })
}

/// Returns `arguments`, followed by an answer for each required variable that has no value. If the input ends, the
/// operation reports the remaining variables.
pub async fn complete_variables(
    session: &Session<'_>,
    project: &Project,
    arguments: &[Variable],
) -> Result<Vec<Variable>> {
    // In a tree, each unit has received the variables that it declares.
    let mut variables = if session.tree.is_some() { Vec::new() } else { arguments.to_vec() };
    if !session.frontend.is_terraform() || !session.can_prompt() {
        return Ok(variables);
    }
    for variable in project.list_unset_variables(arguments) {
        let description = variable.description.as_deref().unwrap_or_default();
        session.print_text(|text| write_question(text, &format!("var.{}", variable.name), description))?;
        let is_secret = variable.sensitive || variable.ephemeral;
        let answer = project
            .get_cancellation_token()
            .run_until_cancelled(tokio::task::spawn_blocking(move || read_answer(is_secret)))
            .await;
        let interrupted =
            || Error::new("Interrupted", "The run was asked to stop while it waited for a value.");
        let Ok(Some(text)) = answer.ok_or_else(interrupted)? else { break };
        session.write_stdout(|out| writeln!(out))?;
        variables.push(Variable::Text { name: variable.name.to_string(), text });
    }
    Ok(variables)
}
