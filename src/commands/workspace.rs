//! `cairn workspace` and `force-unlock`.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use backends::terraform::{Workspaces, read_selected_workspace};
use serde_json::json;
use views::render::text::GREEN;

use super::Exit;
use super::state_files::read_state_file;
use crate::args::{ForceUnlock, WorkspaceCommand};
use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;

pub fn run_workspace(session: &Session<'_>, command: &WorkspaceCommand) -> Result {
    match command {
        WorkspaceCommand::Show => {
            // Wrappers run this before the backend is initialized.
            let name = read_selected_workspace(
                &get_working_directory()?,
                &stackeval::Options::default().environment,
            );
            session.write_stdout(|out| writeln!(out, "{}", lang::replace_control_characters(&name)))
        }
        WorkspaceCommand::List(format) => list_workspaces(session, &open_workspaces(session)?, format.json),
        WorkspaceCommand::Select { name, or_create } => {
            let workspaces = open_workspaces(session)?;
            if *or_create && !list_names(&workspaces)?.contains(name) {
                return create_workspace(session, &workspaces, name, None, Duration::ZERO);
            }
            workspaces.select_workspace(name).with_summary("Cannot select the workspace")?;
            print_success(session, &format!("Switched to workspace {name:?}."))
        }
        WorkspaceCommand::New { name, state, locking } => create_workspace(
            session,
            &open_workspaces(session)?,
            name,
            state.as_deref(),
            locking.lock_timeout,
        ),
        WorkspaceCommand::Delete { name, force, locking } => {
            let deleted = open_workspaces(session)?.delete_workspace(name, *force, locking.lock_timeout);
            deleted.with_summary("Cannot delete the workspace")?;
            print_success(session, &format!("Deleted workspace {name:?}!"))
        }
    }
}

fn open_workspaces(session: &Session<'_>) -> Result<Workspaces> {
    session.open_storage()?.get_workspaces().cloned().with_summary("Cannot use workspaces")
}

fn list_names(workspaces: &Workspaces) -> Result<Vec<String>> {
    workspaces.list_names().with_summary("Cannot list the workspaces")
}

fn list_workspaces(session: &Session<'_>, workspaces: &Workspaces, as_json: bool) -> Result {
    let (names, selected) = (list_names(workspaces)?, workspaces.get_selected_name());
    if as_json {
        let rows: Vec<_> =
            names.iter().map(|name| json!({"name": name, "is_current": name == selected})).collect();
        return session.print_json(&json!({"format_version": "1.0", "workspaces": rows, "diagnostics": []}));
    }
    session.write_stdout(|out| {
        names
            .iter()
            .try_for_each(|name| writeln!(out, "{} {name}", if name == selected { '*' } else { ' ' }))?;
        writeln!(out)
    })
}

fn create_workspace(
    session: &Session<'_>,
    workspaces: &Workspaces,
    name: &str,
    state_file: Option<&Path>,
    lock_timeout: Duration,
) -> Result {
    let initial_state = state_file.map(read_state_file).transpose()?;
    let created =
        workspaces.create_workspace(name, initial_state.as_deref().map(str::as_bytes), lock_timeout);
    created.with_summary("Cannot create the workspace")?;
    print_success(session, &format!("Created and switched to workspace {name:?}!"))
}

pub fn force_unlock(session: &Session<'_>, args: &ForceUnlock) -> Result<Exit> {
    let storage = match &session.tree {
        Some(tree) => session.block_on(tree.open_storage(session.build_options()))?,
        None => session.open_storage()?,
    };
    if !storage.is_in_place() {
        let detail = "This directory uses Cairn's own store, whose lock ends with the process that holds it. \
                      A lock timeout waits for that.";
        return Err(Error::new("No lock to release", detail));
    }
    let workspaces = (!storage.has_units()).then(|| storage.get_workspaces());
    let workspaces = workspaces.transpose().with_summary("Cannot open the state")?;
    let explanation = "Other runs can then change the state, even if the lock's holder is still running.";
    if !args.force
        && !session.request_confirmation("Do you really want to force-unlock?", explanation, "force")?
    {
        return session.write_stdout(|out| writeln!(out, "force-unlock cancelled.")).map(|()| Exit::Failure);
    }
    let Some(workspaces) = workspaces else {
        let unit_count = storage.force_unlock_units(&args.lock_id).with_summary("Failed to unlock state")?;
        return print_success(session, &format!("Units unlocked: {unit_count}.")).map(|()| Exit::Success);
    };
    let workspace = storage.get_selected_workspace().unwrap_or(workspaces.get_selected_name());
    workspaces.force_unlock(workspace, &args.lock_id).with_summary("Failed to unlock state")?;
    let message = format!("{} state has been successfully unlocked!", session.frontend.get_product_name());
    print_success(session, &message).map(|()| Exit::Success)
}

fn print_success(session: &Session<'_>, message: &str) -> Result {
    session.print_text(|text| writeln!(text.out, "{}", text.palette.apply_style(GREEN, message)))
}
