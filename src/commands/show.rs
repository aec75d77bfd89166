//! `cairn show`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use config::tree::Configuration;
use install::{InstallOptions, Installer};
use state::terraform::Summary;
use state::{Plan, State};
use views::json;
use views::render::{html, markdown};
use views::review::Review;
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use super::state_read::find_component;
use crate::args::{self, Format};
use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;
use crate::stored::DeploymentStore;
use crate::view::iter_objects;

pub fn run_show(session: &Session<'_>, args: &args::Show) -> Result {
    let format = if args.json { Format::Json } else { args.format };
    match args.plan.as_deref() {
        Some(path) if !is_state_file(path) => {
            show_plan(session, Box::leak(Box::new(session.load_plan(path)?)), format, args)
        }
        path => {
            let (state, names) = DeploymentStore::load_with_schemas(session, path)?;
            print_state(session, state, names, format, args)
        }
    }
}

/// Checks the first byte first, so that a large plan is not read twice.
fn is_state_file(path: &Path) -> bool {
    let mut first_byte = [0];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut first_byte)).is_ok()
        && first_byte == *b"{"
        && Summary::read_file(path).is_some()
}

fn select_secrets(session: &Session<'_>, format: Format, args: &args::Show) -> Secrets {
    session.select_secrets(&args.reveal, format == Format::Json)
}

fn show_plan(session: &Session<'_>, plan: &mut Plan, format: Format, args: &args::Show) -> Result {
    let secrets = select_secrets(session, format, args);
    if let Some(addr) = &args.component {
        find_component(&plan.components, addr)?;
        plan.components.retain(|other, _| other == addr);
    }
    match format {
        Format::Text => session.get_view().print_saved_plan(session, plan, secrets),
        Format::Markdown => {
            session.write_stdout(|out| markdown::write_comment(out, &Review::new(plan, secrets)))
        }
        Format::Html => session.write_stdout(|out| html::write_page(out, &Review::new(plan, secrets))),
        Format::Json => {
            let configuration = load_plan_configuration(session, plan)?;
            let Some(addr) = &args.component else {
                return session.get_view().print_plan_json(session, plan, &configuration, secrets);
            };
            let document = json::plan::Document::new(plan, &configuration, secrets);
            session.print_json(&document.describe_component(addr, find_component(&plan.components, addr)?))
        }
    }
}

/// Loads the configuration snapshot of `plan`, without installing providers.
pub fn load_plan_configuration(session: &Session<'_>, plan: &Plan) -> Result<Configuration> {
    let snapshot = serde_json::from_str(&plan.header.configuration)
        .with_summary("The plan's configuration is damaged")?;
    let installer = Installer::new(get_working_directory()?, InstallOptions::default());
    session.block_on(async { Ok(installer.load_snapshot(&snapshot).await.into_result()?) })
}

fn print_state(
    session: &Session<'_>,
    state: &State,
    names: AddressFormatter,
    format: Format,
    args: &args::Show,
) -> Result {
    if matches!(format, Format::Markdown | Format::Html) {
        return Err(Error::new("No plan given", "Markdown and HTML are formats for a saved plan."));
    }
    let secrets = select_secrets(session, format, args);
    let view = session.get_view();
    let Some(addr) = &args.component else {
        return match format {
            Format::Json => view.print_state_json(session, state, names, secrets),
            _ => view.print_state(session, state, names, secrets),
        };
    };
    let stored = find_component(&state.components, addr)?;
    if format == Format::Json {
        return session.print_json(&json::state::describe_component(stored, secrets));
    }
    let objects: Vec<_> = iter_objects(state).filter(|(component, ..)| *component == addr).collect();
    view.print_objects(session, &objects, names, secrets)?;
    session.print_text(|text| text.write_outputs_section(&stored.record.outputs, true, secrets))
}
