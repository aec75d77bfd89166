//! Command dispatch, with one module per command or group of related commands.

mod apply;
mod approve;
mod console;
mod drift;
#[cfg(feature = "fleet")]
mod fleet;
mod fmt;
mod init;
mod installation;
mod login;
mod messages;
mod outcomes;
mod output;
mod plan;
mod project;
mod query;
mod render;
mod show;
mod show_configuration;
mod state_edit;
mod state_files;
mod state_objects;
mod state_origin;
mod state_read;
mod state_stores;
mod state_targets;
mod state_transfer;
mod test;
mod unit_addresses;
mod variables;
mod why;
mod workspace;

use std::io::Write;

use clap::CommandFactory;
use state::PlanMode;

use crate::args::Channel;
use crate::args::{Arguments, Command, MetadataCommand, ProvidersCommand, StateCommand, WorkspaceCommand};
use crate::error::Exit;
use crate::error::{Error, Result, WithSummary};
use crate::frontend::Frontend;
use crate::report::Operation;
use crate::session::Session;

pub fn select_channel(command: &Command) -> Channel {
    let progress = |json| if json { Channel::Events } else { Channel::Text };
    match command {
        Command::Init(init) => progress(init.format.json),
        Command::Get(get) => progress(get.format.json),
        Command::Query(query) => progress(query.format.json),
        Command::Plan(plan) => progress(plan.planning.format.json),
        Command::Apply(apply) => progress(apply.rounds.planning.format.json),
        Command::Destroy(destroy) => progress(destroy.planning.format.json),
        Command::Test(args) => progress(args.format.json),
        Command::Validate(args) if args.format.json => Channel::ValidationResult,
        Command::Refresh(planning) => progress(planning.format.json),
        Command::Drift(args) if args.get_format() == crate::args::Format::Text => Channel::Text,
        Command::Validate(_)
        | Command::Import(_)
        | Command::Providers { command: Some(ProvidersCommand::Lock(_) | ProvidersCommand::Mirror(_)) } => {
            Channel::Text
        }
        Command::Workspace { command: WorkspaceCommand::List(_) | WorkspaceCommand::Show } => Channel::Silent,
        Command::Modules(args) if args.format.json => Channel::Silent,
        Command::State { command: StateCommand::Show(args) } if args.format.json => Channel::Silent,
        Command::State {
            command: StateCommand::List(_) | StateCommand::Identities(_) | StateCommand::Pull,
        } => Channel::Silent,
        Command::Show(args) if args.json => Channel::Silent,
        Command::Output(args) if args.format.json || args.raw => Channel::Silent,
        Command::Providers { command: Some(ProvidersCommand::Schema { .. }) }
        | Command::Graph(_)
        | Command::Render(_)
        | Command::Version(_) => Channel::Silent,
        _ => Channel::Quiet,
    }
}

pub fn get_operation(command: &Command) -> Operation {
    match command {
        Command::Plan(_) => Operation::Plan,
        Command::Apply(args) if args.mode.to_plan_mode() != PlanMode::Destroy => Operation::Apply,
        Command::Apply(_) | Command::Destroy(_) => Operation::Destroy,
        Command::Refresh(_) => Operation::Refresh,
        Command::Import(_) => Operation::Import,
        _ => Operation::Other,
    }
}

pub fn dispatch_command(command: &Command, session: &Session<'_>) -> Result<Exit> {
    match command {
        Command::Plan(args) => return plan::run_plan(session, args),
        Command::Drift(args) => return drift::run_drift(session, args),
        Command::Test(args) => return test::run_test(session, args),
        Command::ForceUnlock(args) => return workspace::force_unlock(session, args),
        Command::Workspace { command } => workspace::run_workspace(session, command),
        Command::Fmt(args) => return fmt::run_fmt(session, args),
        Command::Console(args) => return console::run_console(session, args),
        Command::Init(args) => init::init_project(session, args),
        Command::Validate(args) => project::validate_project(session, args),
        Command::Query(args) => query::run_query(session, args),
        Command::Apply(args) => match &args.plan {
            Some(path) => apply::apply_saved_plan(session, path, &args.rounds.planning),
            None => return apply::converge_deployments(session, args.mode.to_plan_mode(), &args.rounds),
        },
        Command::Destroy(args) => return apply::converge_deployments(session, PlanMode::Destroy, args),
        Command::Refresh(planning) => apply::refresh_state(session, planning),
        Command::Taint(args) => state_objects::set_tainted(session, args, true),
        Command::Untaint(args) => state_objects::set_tainted(session, args, false),
        Command::Import(args) => apply::import_object(session, args),
        Command::Show(args) if args.config => show_configuration::show_root_module(session, args),
        Command::Show(args) if let Some(directory) = &args.module => {
            show_configuration::show_module(session, directory, args)
        }
        Command::Show(args) => show::run_show(session, args),
        Command::Render(args) => render::run_render(session, args),
        Command::Why(args) => why::run_why(session, args),
        Command::Lsp { .. } => {
            let options = lsp::ServerOptions { format_hint: crate::report::hints::format_stored_hint };
            lsp::serve_stdio(&options).with_summary("The language server stopped")
        }
        Command::Output(args) => output::run_output(session, args),
        Command::State { command } => run_state(command, session),
        Command::Deployments(format) => project::list_deployments(session, format.json),
        #[cfg(feature = "fleet")]
        Command::Fleet { command } => fleet::run_fleet(command, session),
        #[cfg(not(feature = "fleet"))]
        Command::Fleet { .. } => {
            Err(Error::new("No fleets in this build", "Install Cairn with `--features fleet`."))
        }
        Command::Graph(args) => project::print_graph(session, args),
        Command::Providers { command } => match command {
            None => installation::list_providers(session),
            Some(ProvidersCommand::Schema { .. }) => project::print_schemas(session),
            Some(ProvidersCommand::Lock(args)) => installation::lock_providers(session, args),
            Some(ProvidersCommand::Mirror(args)) => installation::mirror_providers(session, args),
        },
        Command::Modules(args) => installation::list_modules(session, args.format.json),
        Command::Get(args) => installation::get_modules(session, args),
        Command::Metadata { command: MetadataCommand::Functions { .. } } => {
            let names =
                lang::functions::list_dialect_names(session.frontend.get_dialect().unwrap_or_default());
            session.print_json(&views::json::functions::describe_functions(names))
        }
        Command::Login(args) => login::log_in(session, &args.host),
        Command::Logout(args) => login::log_out(session, &args.host),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "cairn", &mut script);
            session.write_stdout(|out| out.write_all(&script))
        }
        Command::ManPages { directory } => std::fs::create_dir_all(directory)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), directory))
            .with_summary(&format!("Cannot write manual pages to {}", directory.display())),
        Command::Terraform { .. } => Err(Error::new(
            "Invalid arguments",
            "`terraform` or `tofu` must be the first argument. Its -chdir=DIR selects a directory.",
        )),
        Command::Version(format) if let Frontend::Terraform(dialect) = session.frontend => {
            messages::print_version(session, dialect, format.json)
        }
        Command::Version(format) if format.json => session.print_json(&serde_json::json!({
            "cairn_version": env!("CARGO_PKG_VERSION"),
            "terraform_version": lang::TERRAFORM_VERSION,
        })),
        Command::Version(_) => {
            session.write_stdout(|out| write!(out, "{}", Arguments::command().render_version()))
        }
    }
    .map(|()| Exit::Success)
}

fn run_state(command: &StateCommand, session: &Session<'_>) -> Result {
    match command {
        StateCommand::List(args) => state_read::list_objects(session, args),
        StateCommand::Show(args) => state_read::show_objects(session, args),
        StateCommand::Identities(args) => state_read::print_identities(session, args),
        StateCommand::Export(args) => state_files::export_state(session, args),
        StateCommand::Pull => state_files::pull_state(session),
        StateCommand::Push(args) => state_files::push_state(session, args),
        StateCommand::ReplaceProvider(args) => state_objects::replace_provider(session, args),
        StateCommand::History(format) => state_read::print_history(session, format.json),
        StateCommand::Mv { from, to, to_file: Some(path), editing, .. }
            if state_transfer::is_other_file(session, path) =>
        {
            state_transfer::transfer_objects(session, from, to, path, editing)
        }
        StateCommand::Mv { from, to, force, editing, .. } => {
            state_edit::move_objects(session, from, to, *force, editing)
        }
        StateCommand::Rm(selection) => state_edit::remove_objects(session, selection),
        StateCommand::Dismiss(selection) => state_edit::dismiss_objects(session, selection),
        StateCommand::Import(args) => state_edit::import_state(session, args),
        StateCommand::Rollback { serial, editing } => state_edit::roll_back_state(session, *serial, editing),
        StateCommand::Recover { file, locking } => state_edit::recover_state(session, file, locking),
        StateCommand::Migrate { from, to, locking } => {
            state_stores::migrate_state(session, from.as_deref(), to.as_deref(), locking)
        }
        StateCommand::Adopt => state_stores::adopt_state(session),
        StateCommand::Rekey(locking) => state_stores::rekey_state(session, locking),
        StateCommand::Rename { from, to, force, locking } => {
            state_edit::rename_deployment(session, from, to, *force, locking)
        }
    }
}

/// Reads the file at `path`, or standard input if `path` is `-`.
fn read_text(path: &std::path::Path) -> Result<String> {
    let text =
        if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    crate::error::WithSummary::with_summary(text, &format!("Cannot read {}", path.display()))
}
