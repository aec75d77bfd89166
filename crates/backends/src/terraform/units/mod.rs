//! A tree of root modules, called units, as one store. Each unit keeps its own state in its own backend.

mod former_state;
mod locking;
mod session;
mod store;
mod unlocking;

use std::path::PathBuf;
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, Span, Str};
use stackaddrs::ComponentInstance;
use state::terraform::Replay;
use state::{State, StoreError, Values};

pub use self::former_state::FormerDirectories;
pub(crate) use self::store::UnitStore;
use super::clients::local::{self, LocalClient};
use super::store::WorkspaceStore;
use super::{BackendSettings, Client, RootSettings, StateOptions, WorkingDirectory, Workspaces};
use crate::Environment;

/// The maximum number of threads, and so of concurrent requests, for the states of all units.
const THREAD_COUNT: usize = 32;

/// The settings that locate the state of one unit.
pub struct UnitSettings {
    /// The unit's address in the combined state.
    pub component: ComponentInstance,
    /// The unit's name in messages.
    pub name: Str,
    /// The position to which an error about the state points.
    pub span: Span,
    /// The directory of the journal, which must outlive `working_directory`.
    pub unit_directory: PathBuf,
    /// The directory of the root module, at which relative paths start.
    pub working_directory: PathBuf,
    /// The unit's environment variables.
    pub environment: Environment,
    /// The backend, with all of its arguments, and the encryption.
    pub root: RootSettings,
    /// Only `workspace` and `skips_lock` apply.
    pub options: StateOptions,
    /// Whether the run may change the unit. Otherwise its state is neither locked nor written.
    pub is_selected: bool,
    /// Called if the unit has no state, to check that it has not lost one.
    pub list_former_directories: FormerDirectories,
}

/// The state of one unit. Methods that perform I/O block.
#[derive(Clone)]
pub struct UnitState(Arc<Unit>);

struct Unit {
    component: ComponentInstance,
    name: Str,
    span: Span,
    is_selected: bool,
    directory: WorkingDirectory,
    backend: BackendSettings,
    store: WorkspaceStore,
    /// The location without symbolic links, which orders the locks.
    resolved_location: String,
    list_former_directories: FormerDirectories,
}

impl UnitState {
    /// Checks the backend's arguments. Opens no connection.
    pub fn open(settings: UnitSettings) -> Result<Self, Diagnostics> {
        let UnitSettings { component, name, span, environment, root, options, is_selected, .. } = settings;
        let options = StateOptions {
            workspace: options.workspace,
            skips_lock: options.skips_lock,
            ..Default::default()
        };
        let block = root.backend.clone();
        let directory = WorkingDirectory::new(&settings.working_directory, &environment, &options, Ok(root));
        let backend = match &block {
            Some(block) => directory.check_block(block)?,
            None => directory.build_implicit_settings()?,
        };
        let locate_error = |error: StoreError| {
            let error = error.to_diagnostic("Invalid backend configuration");
            vec![Diagnostic { span: error.span.clone().or_else(|| Some(span.clone())), ..error }]
        };
        let workspaces =
            open_workspaces(&directory, &backend, settings.unit_directory).map_err(locate_error)?;
        workspaces.check_name(directory.get_workspace()).map_err(locate_error)?;
        Ok(Self(Arc::new(Unit {
            store: workspaces.get_store(directory.get_workspace()),
            resolved_location: workspaces.resolve_location(directory.get_workspace()),
            list_former_directories: settings.list_former_directories,
            component,
            name,
            span,
            is_selected,
            directory,
            backend,
        })))
    }

    /// Reads the root outputs, without the lock.
    pub fn read_outputs(&self) -> Result<Values, StoreError> {
        Ok(self.0.read_state()?.root.outputs)
    }

    /// The state's location, without credentials.
    pub fn location(&self) -> &str {
        &self.0.store.location
    }

    /// The value of `terraform.workspace`.
    pub fn workspace(&self) -> &str {
        self.0.directory.get_workspace()
    }
}

impl Unit {
    /// Reads the state without the lock.
    fn read_state(&self) -> Result<State, StoreError> {
        let snapshot = self.store.read_snapshot()?;
        let mut state = snapshot.state;
        self.check_no_former_state(&state)?;
        // A saved plan must match the serial that the state has once the journal is replayed.
        state.serial = state.serial.saturating_add(u64::from(snapshot.replay == Replay::Pending));
        Ok(state)
    }
}

fn open_workspaces(
    directory: &WorkingDirectory,
    backend: &BackendSettings,
    journal_parent: PathBuf,
) -> Result<Workspaces, StoreError> {
    let is_local = backend.kind().name == local::KIND.name;
    let client: Arc<dyn Client> = match is_local {
        true => Arc::new(LocalClient::new(backend).with_absolute_paths()),
        false => backend.create_client()?,
    };
    let mut context = directory.build_context(client, is_local);
    context.dir = journal_parent;
    Ok(Workspaces::new(context))
}
