//! `cairn state mv` to another state file.

use std::path::Path;

use stackaddrs::Prefix;
use state::State;

use super::messages::print_moved;
use super::state_edit::{map_store_error, run_with_lock};
use crate::args::Editing;
use crate::error::{Result, WithSummary};
use crate::session::Session;
use crate::stored::DeploymentStore;

/// Whether `path` differs from the local file that the state is read from.
pub fn is_other_file(session: &Session<'_>, path: &Path) -> bool {
    let source = session.open_storage().ok().and_then(|storage| {
        let location = storage.get_workspaces().ok()?.format_location(storage.get_selected_workspace()?);
        Path::new(&location).canonicalize().ok()
    });
    source.is_none() || source != path.canonicalize().ok()
}

/// Writes the destination before it changes the source, so that a failure loses no object.
pub fn transfer_objects(
    session: &Session<'_>,
    from: &Prefix,
    to: &Prefix,
    path: &Path,
    editing: &Editing,
) -> Result {
    let plan = |source: &State, destination: &State| {
        state::plan_transfer(source, destination, from, to).with_summary("Cannot move")
    };
    session.block_on(async {
        let (source, destination) =
            (DeploymentStore::open(session).await?, DeploymentStore::open_file(session, path)?);
        if editing.dry_run {
            return plan(&source.read_state().await?, &destination.read_state().await?).map(drop);
        }
        run_with_lock(session, &source, "state mv", &editing.locking, async |source_writer, source_state| {
            let removal =
                run_with_lock(session, &destination, "state mv", &editing.locking, async |writer, state| {
                    let (removal, addition) = plan(&source_state, &state)?;
                    map_store_error(writer.commit_writes(addition.writes).await)?;
                    Ok(removal)
                })
                .await?;
            map_store_error(source_writer.commit_writes(removal.writes).await).map(drop)
        })
        .await
    })?;
    print_moved(session, from, to, editing.dry_run)
}
