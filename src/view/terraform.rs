//! The results of commands in Terraform's format.

use std::io::Write;
use std::path::Path;

use config::tree::Configuration;
use lang::Value;
use stackeval::Applied;
use state::{Plan, PlanMode, State, Values};
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;
use views::terraform::{self, Style, json};

use super::{StoredObject, View};
use crate::error::{Result, WithSummary};
use crate::report::terraform::{TerraformRenderer, build_style};
use crate::session::Session;

const UNREADABLE_STATE: &str = "Failed to marshal state";

pub struct TerraformView;

fn get_style(session: &Session<'_>) -> Style {
    build_style(&session.reporter.get_settings())
}

fn print_string(session: &Session<'_>, text: &str) -> Result {
    session.write_stdout(|out| out.write_all(text.as_bytes()))
}

fn print_applied(session: &Session<'_>, applied: &Applied) -> Result {
    session
        .reporter
        .with_renderer(|renderer: &mut TerraformRenderer, streams| renderer.write_applied(streams, applied));
    Ok(())
}

impl View for TerraformView {
    /// The renderer prints each plan when it is ready.
    fn print_plans(&self, _: &Session<'_>, _: &[&Plan], _: Secrets) -> Result {
        Ok(())
    }

    fn print_next_step(&self, session: &Session<'_>, plan: &Plan, saved_to: Option<&Path>) -> Result {
        let path = saved_to.map(Path::to_string_lossy);
        let advice = terraform::format_next_step(plan, path.as_deref(), get_style(session));
        session.reporter.write_text(|text| text.out.write_all(advice.as_bytes()));
        Ok(())
    }

    fn print_applied(
        &self,
        session: &Session<'_>,
        _: PlanMode,
        applied: &Applied,
        _: AddressFormatter,
        _: Secrets,
    ) -> Result {
        print_applied(session, applied)
    }

    fn print_refreshed(
        &self,
        session: &Session<'_>,
        applied: &Applied,
        _: AddressFormatter,
        _: Secrets,
    ) -> Result {
        print_applied(session, applied)
    }

    fn print_validated(&self, session: &Session<'_>) -> Result {
        session
            .reporter
            .with_renderer(|renderer: &mut TerraformRenderer, streams| renderer.write_validated(streams));
        Ok(())
    }

    fn print_saved_plan(&self, session: &Session<'_>, plan: &Plan, _: Secrets) -> Result {
        print_string(session, &terraform::format_plan(plan, get_style(session)))
    }

    fn print_plan_json(
        &self,
        session: &Session<'_>,
        plan: &Plan,
        configuration: &Configuration,
        _: Secrets,
    ) -> Result {
        session.write_stdout(|out| json::write_plan(out, plan, configuration, get_style(session).dialect))
    }

    fn print_state(&self, session: &Session<'_>, state: &State, _: AddressFormatter, _: Secrets) -> Result {
        if state.lineage.is_empty() && state.is_empty() {
            return print_string(session, "No state.\n");
        }
        print_string(
            session,
            &terraform::format_state(state, get_style(session)).with_summary(UNREADABLE_STATE)?,
        )
    }

    fn print_state_json(
        &self,
        session: &Session<'_>,
        state: &State,
        _: AddressFormatter,
        _: Secrets,
    ) -> Result {
        session.write_stdout(|out| json::write_state(out, state, get_style(session).dialect))
    }

    fn print_objects(
        &self,
        session: &Session<'_>,
        objects: &[StoredObject<'_>],
        _: AddressFormatter,
        _: Secrets,
    ) -> Result {
        let style = get_style(session);
        let texts = objects.iter().map(|(_, addr, object)| terraform::format_object(addr, object, style));
        let texts = texts.collect::<std::result::Result<Vec<_>, _>>().with_summary(UNREADABLE_STATE)?;
        print_string(session, &texts.join("\n"))
    }

    fn print_outputs(
        &self,
        session: &Session<'_>,
        outputs: &Values,
        _: AddressFormatter,
        is_json: bool,
        _: Secrets,
    ) -> Result {
        if is_json {
            return session.write_stdout(|out| json::write_outputs(out, outputs));
        }
        let text = terraform::format_outputs(outputs, get_style(session).secrets);
        if text.is_empty() {
            session.reporter.report_diagnostic(None, terraform::build_no_outputs_warning(get_style(session)));
        }
        print_string(session, &text)
    }

    fn print_value(&self, session: &Session<'_>, value: &Value, secrets: Secrets) -> Result {
        let value = if secrets == Secrets::Show { value.unmarked_deep() } else { secrets.mark_hidden(value) };
        session.write_stdout(|out| writeln!(out, "{}", terraform::format_value(&value)))
    }
}
