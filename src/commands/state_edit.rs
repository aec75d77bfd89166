//! The `cairn state` commands that write. Each is one transaction, which `state rollback` can undo.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use stackaddrs::{ComponentInstance, InComponent, ModuleInstance, ObjectAddr, Prefix};
use state::terraform::ModuleMapping;
use state::{Edit, LockOptions, State, StoreError, Write as Change, Writer};
use views::review::listing::format_count;
use views::review::wording::AddressFormatter;

use super::messages;
use super::state_origin::Origin;
use super::state_targets::{check_components, check_deployment};
use crate::args::{Editing, Locking, Selection, StateImport};
use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary};
use crate::frontend::Frontend;
use crate::report::hints::Hints;
use crate::session::Session;
use crate::stored::DeploymentStore;

/// The dry-run and past-tense forms of the verb that a command prints.
struct Verb {
    future: &'static str,
    past: &'static str,
}

const MOVE: Verb = Verb { future: "Would move", past: "Moved" };
const REMOVE: Verb = Verb { future: "Would remove", past: "Removed" };
const DISMISS: Verb = Verb { future: "Would dismiss", past: "Dismissed" };
const IMPORT: Verb = Verb { future: "Would import", past: "Imported" };
const RESTORE: Verb = Verb { future: "Would restore", past: "Restored" };
const MARK_IN_DOUBT: Verb = Verb { future: "Would put in doubt", past: "Put in doubt" };

impl Verb {
    fn select_tense(&self, editing: &Editing) -> &'static str {
        if editing.dry_run { self.future } else { self.past }
    }
}

/// The objects that an edit affected.
pub struct Edited {
    pub objects: Vec<(InComponent<ObjectAddr>, Option<InComponent<ObjectAddr>>)>,
    pub names: AddressFormatter,
    /// The sentence that says how to undo the edit, with a leading space. Empty if that is not possible.
    undo_hint: String,
}

pub fn move_objects(
    session: &Session<'_>,
    from: &Prefix,
    to: &Prefix,
    force: bool,
    editing: &Editing,
) -> Result {
    let names_resource =
        |prefix: &Prefix| prefix.component.as_ref().is_some_and(|(_, target)| target.resource.is_some());
    if session.frontend.is_terraform() && names_resource(from) && !names_resource(to) {
        return Err(Error::new(
            "Invalid target address",
            "The source is a resource, so the target must be one too.",
        ));
    }
    let edited =
        commit_edit(session, "state mv", editing, DeploymentStore::open(session), |state, stored| {
            let edit = state::plan_move(state, from, to).with_summary("Cannot move")?;
            if !force {
                check_components(&get_working_directory()?, &edit, stored.names.root_module)?;
            }
            Ok(edit)
        })?;
    match session.frontend {
        Frontend::Cairn => print_edit(session, MOVE.select_tense(editing), &edited),
        Frontend::Terraform(_) => messages::print_moved(session, from, to, editing.dry_run),
    }
}

pub fn remove_objects(session: &Session<'_>, Selection { addresses, editing }: &Selection) -> Result {
    let addresses = &super::unit_addresses::qualify_prefixes(session, addresses);
    let edited = commit_edit(session, "state rm", editing, DeploymentStore::open(session), |state, _| {
        state::plan_remove(state, addresses).with_summary("Cannot remove")
    })?;
    let verb = REMOVE.select_tense(editing);
    match session.frontend {
        Frontend::Cairn => print_edit(session, verb, &edited),
        Frontend::Terraform(_) => {
            let instances = edited.objects.iter().map(|(addr, _)| &addr.item.instance).collect();
            messages::print_removed(session, verb, &instances, editing.dry_run)
        }
    }
}

pub fn dismiss_objects(session: &Session<'_>, Selection { addresses, editing }: &Selection) -> Result {
    let addresses = &super::unit_addresses::qualify_prefixes(session, addresses);
    apply_edit(session, "state dismiss", DISMISS, editing, DeploymentStore::open(session), |state, _| {
        state::plan_dismiss(state, addresses).with_summary("Cannot dismiss")
    })
}

pub fn import_state(session: &Session<'_>, args: &StateImport) -> Result {
    let text = super::state_files::read_state_file(&args.file)?;
    let origin = Origin::from_file(&args.file, &text, &session.build_options_without_events().environment);
    apply_edit(
        session,
        "state import",
        IMPORT,
        &args.editing,
        DeploymentStore::open_for_restore(session),
        |state, stored| {
            let root_module = stored.names.root_module;
            let rest = args.component.clone().or(root_module.then(ComponentInstance::main));
            let modules: Vec<_> =
                args.map.iter().cloned().chain(rest.map(|rest| (ModuleInstance::root(), rest))).collect();
            if modules.is_empty() {
                let detail = "Say where the objects go, with --component ADDR or --map MODULE=COMPONENT. To split a root module with `moved` blocks, use --component component.main.";
                return Err(Error::new("No component selected", detail));
            }
            let placement = ModuleMapping { modules, root_outputs: root_module };
            let edit = state::terraform::plan_import(state, &text, &placement, origin.paths.clone())
                .with_summary("Cannot import the state")?;
            if !args.force {
                origin.check_workspace(stored.store.deployment())?;
                check_components(&get_working_directory()?, &edit, root_module)?;
            }
            Ok(edit)
        },
    )
}

fn apply_edit(
    session: &Session<'_>,
    command: &str,
    verb: Verb,
    editing: &Editing,
    open: impl Future<Output = Result<DeploymentStore>>,
    plan: impl Fn(&State, &DeploymentStore) -> Result<Edit>,
) -> Result {
    print_edit(session, verb.select_tense(editing), &commit_edit(session, command, editing, open, plan)?)
}

/// Calls `plan` with the locked state and commits its result, unless `editing` is a dry run.
pub fn commit_edit(
    session: &Session<'_>,
    command: &str,
    editing: &Editing,
    open: impl Future<Output = Result<DeploymentStore>>,
    plan: impl Fn(&State, &DeploymentStore) -> Result<Edit>,
) -> Result<Edited> {
    let (objects, names, undo_hint) = session.block_on(async {
        let stored = open.await?;
        if editing.dry_run {
            let state = stored.read_state().await?;
            map_store_error(stored.store.check_no_pending_recovery(&state).await)?;
            return Ok((plan(&state, &stored)?.objects, stored.names, String::new()));
        }
        run_with_lock(session, &stored, command, &editing.locking, async |writer, before| {
            map_store_error(stored.store.check_no_pending_recovery(&before).await)?;
            let edit = plan(&before, &stored)?;
            map_store_error(writer.commit_writes(edit.writes).await)?;
            Ok((edit.objects, stored.names, format_undo_hint(session, &stored, &before)))
        })
        .await
    })?;
    Ok(Edited { objects, names, undo_hint })
}

fn print_edit(session: &Session<'_>, verb: &str, Edited { objects, names, undo_hint }: &Edited) -> Result {
    session.write_stdout(|out| {
        for (from, to) in objects {
            let to = to.as_ref().map(|to| format!(" to {}", names.format_address(&to.component, &to.item)));
            writeln!(
                out,
                "{verb} {}{}",
                names.format_address(&from.component, &from.item),
                to.unwrap_or_default()
            )?;
        }
        writeln!(out, "{verb} {}.{undo_hint}", format_count(objects.len(), "object"))
    })
}

pub fn roll_back_state(session: &Session<'_>, serial: u64, editing: &Editing) -> Result {
    let (writes, names, undo) = session.block_on(async {
        let stored = DeploymentStore::open(session).await?;
        if editing.dry_run {
            let earlier = stored.store.read_state_at(serial).await.with_summary("Cannot read the history")?;
            return Ok((stored.read_state().await?.compute_diff(&earlier), stored.names, String::new()));
        }
        run_with_lock(session, &stored, "state rollback", &editing.locking, async |writer, before| {
            map_store_error(writer.roll_back_to_serial(serial).await)?;
            Ok((
                before.compute_diff(&*map_store_error(writer.read_state().await)?),
                stored.names,
                format_undo_hint(session, &stored, &before),
            ))
        })
        .await
    })?;
    session.write_stdout(|out| {
        for write in &writes {
            let (verb, component, addr) = match write {
                Change::Object(component, addr, Some(_)) => (RESTORE, component, addr),
                Change::Object(component, addr, None) => (REMOVE, component, addr),
                Change::Intent(component, addr, Some(_)) => (MARK_IN_DOUBT, component, addr),
                Change::Intent(component, addr, None) => (DISMISS, component, addr),
                Change::Root(_) | Change::Component(..) => continue,
            };
            writeln!(out, "{} {}", verb.select_tense(editing), names.format_address(component, addr))?;
        }
        writeln!(out, "{} the state of serial {serial}.{undo}", RESTORE.select_tense(editing))
    })
}

pub fn recover_state(session: &Session<'_>, file: &Path, locking: &Locking) -> Result {
    let loaded = session.block_on(async {
        let stored = DeploymentStore::open_for_restore(session).await?;
        run_with_lock(session, &stored, "state recover", locking, async |writer, _| {
            map_store_error(writer.load_recovery_file(file).await)
        })
        .await
    })?;
    let advice = "The file is no longer needed, and may hold secrets: delete it.";
    session.write_stdout(|out| writeln!(out, "Recovered {}. {advice}", format_count(loaded, "record")))
}

fn format_undo_hint(session: &Session<'_>, stored: &DeploymentStore, before: &State) -> String {
    if stored.store.backend().get_history().is_err() {
        return String::new();
    }
    let arguments = format!("state rollback {}", before.serial);
    let command = Hints::new(session.global).format_command(&arguments, Some(stored.store.deployment()));
    format!(" To undo this, run `{command}`.")
}

pub fn rename_deployment(
    session: &Session<'_>,
    from: &str,
    to: &str,
    force: bool,
    locking: &Locking,
) -> Result {
    if !force {
        check_deployment(&get_working_directory()?, to)?;
    }
    let options = build_lock_options(session, "state rename", locking);
    session.block_on(async {
        let stores = crate::stored::open_stores(session)?;
        let source = map_store_error(stores.get_store(from))?;
        map_store_error(
            source.check_no_pending_recovery(&map_store_error(source.read_state().await)?).await,
        )?;
        map_store_error(stores.rename_deployment(from, to, options).await)
    })?;
    session.write_stdout(|out| writeln!(out, "The state of deployment {from} now belongs to {to}."))
}

pub async fn run_with_lock<T>(
    session: &Session<'_>,
    stored: &DeploymentStore,
    command: &str,
    locking: &Locking,
    operation: impl AsyncFnOnce(&Writer, Arc<State>) -> Result<T>,
) -> Result<T> {
    let writer =
        map_store_error(stored.store.acquire_writer(build_lock_options(session, command, locking)).await)?;
    let result = operation(&writer, map_store_error(writer.read_state().await)?).await;
    map_store_error(writer.close().await).and(result)
}

pub fn build_lock_options(session: &Session<'_>, command: &str, locking: &Locking) -> LockOptions {
    session.warn_if_unlocked(locking);
    LockOptions { description: command.into(), timeout: locking.lock_timeout }
}

pub fn map_store_error<T>(result: std::result::Result<T, StoreError>) -> Result<T> {
    result.with_summary("Cannot change the state")
}
