//! The store that combines the states of all units.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use config::parallel::map_items;
use lang::{Diagnostic, Diagnostics};
use stackaddrs::ComponentInstance;
use state::backend::{Backend, Catalog, Contents, DocumentStore, Holder, InterruptCheck, Lock, WriteSession};
use state::terraform::compute_digest;
use state::{State, StoreError};

use super::locking::{LockRequest, NO_INDEX};
use super::session::UnitSession;
use super::{THREAD_COUNT, UnitState};
use crate::terraform::store::{build_import_error, get_lock_operation};
use crate::terraform::{DEFAULT_WORKSPACE, Encryption, LockInfo};

/// A locked unit may keep its state file and its journal open.
const OPEN_FILES_PER_UNIT: u64 = 2;

/// A catalog of one store, whose state has a component for each unit that has objects or outputs.
#[derive(Clone)]
pub(crate) struct UnitStore {
    /// Sorted by location, which is the order of their locks.
    units: Arc<[UnitState]>,
    contended_index: Arc<AtomicUsize>,
    is_published: bool,
}

impl UnitStore {
    pub fn new(mut units: Vec<UnitState>) -> Result<Self, Diagnostics> {
        units.sort_by(|a, b| a.0.resolved_location.cmp(&b.0.resolved_location));
        let pairs = units.iter().zip(units.iter().skip(1)).map(|(first, second)| (&first.0, &second.0));
        let duplicates = pairs.filter(|(first, second)| first.resolved_location == second.resolved_location);
        let errors = Vec::from_iter(duplicates.map(|(first, second)| {
            let detail = format!(
                "The units {} and {} both keep their state in {}, so each would destroy the other's objects. Give \
                 each its own location.",
                first.name, second.name, first.store.location
            );
            Diagnostic::error("Units share one state", detail).at(&second.span)
        }));
        if !errors.is_empty() {
            return Err(errors);
        }
        Ok(Self { units: units.into(), contended_index: Arc::new(NO_INDEX.into()), is_published: false })
    }

    /// The store's name in plans and messages.
    pub fn format_name(&self) -> String {
        match &*self.units {
            [unit] => unit.location().into(),
            units => format!("the backends of {} units", units.len()),
        }
    }

    /// Returns the encryption of the first unit that has one. A plan contains the state of every unit.
    pub fn find_encryption(&self) -> Option<Arc<Encryption>> {
        let roots = self.units.iter().filter_map(|unit| unit.0.directory.root.as_ref().ok());
        roots.filter_map(|root| root.encryption.clone()).find(|encryption| encryption.has_own_methods())
    }

    /// Returns the warnings of the reads since the previous call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        let warnings =
            self.units.iter().map(|unit| std::mem::take(&mut *unit.0.store.context().warnings.lock()));
        warnings.flatten().collect()
    }

    /// See [`Storage::force_unlock_units`](crate::Storage::force_unlock_units).
    pub fn force_unlock(&self, lock_id: &str) -> Result<usize, StoreError> {
        let selected = Vec::from_iter(self.units.iter().filter(|unit| unit.0.is_selected).cloned());
        super::unlocking::release_run_locks(&selected, lock_id)
    }

    /// Combines `states`, which are in the order of the units. The lineage or the serial changes if one of theirs does.
    fn combine_states(&self, states: Vec<State>) -> State {
        let (mut combined, mut lineage_digest) = (State::default(), 0u64);
        for (unit, mut state) in self.units.iter().zip(states) {
            // A state that does not exist yet is identified by its location, unless that depends on the checkout.
            let is_identified = !state.lineage.is_empty() || unit.0.store.context().is_local;
            let identity = if is_identified { &state.lineage } else { &unit.0.store.location };
            let digest = compute_digest(format!("{} {identity}", unit.0.component).as_bytes());
            lineage_digest = lineage_digest.wrapping_add(digest);
            combined.serial = combined.serial.wrapping_add(state.serial);
            combined.root.is_from_opentofu |= state.root.is_from_opentofu;
            if let Some(component) = state.components.remove(&ComponentInstance::main()) {
                combined.components.insert(unit.0.component.clone(), component);
            }
        }
        State { lineage: format!("{lineage_digest:016x}"), ..combined }
    }
}

impl DocumentStore for UnitStore {
    fn read_state(&self) -> Result<State, StoreError> {
        if self.is_published {
            return Ok(State::default());
        }
        let states = map_items(&self.units, THREAD_COUNT, |unit| unit.0.read_state());
        Ok(self.combine_states(states.into_iter().collect::<Result<_, _>>()?))
    }

    fn open_session(
        &self,
        holder: &Holder,
        interrupt_check: InterruptCheck,
    ) -> Result<Box<dyn WriteSession>, StoreError> {
        let info = LockInfo::new(get_lock_operation(holder)?);
        config::environment::raise_open_file_limit(OPEN_FILES_PER_UNIT * self.units.len() as u64);
        let request =
            LockRequest { units: &self.units, info, interrupt_check, contended_index: &self.contended_index };
        let (mut states, mut sessions) = (Vec::new(), Vec::new());
        for (unit, opened) in self.units.iter().zip(request.open_units()?) {
            states.push(opened.state);
            sessions.extend(
                opened.session.map(|(session, uploader)| (unit.0.component.clone(), session, uploader)),
            );
        }
        Ok(Box::new(UnitSession::start(self.combine_states(states), sessions)?))
    }
}

impl Backend for UnitStore {
    fn location(&self) -> String {
        self.format_name()
    }

    fn get_document_store(&self) -> Option<&dyn DocumentStore> {
        Some(self)
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        Err(build_import_error("be read as records"))
    }

    fn try_lock(&self, _: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        Err(build_import_error("be written as records"))
    }
}

impl Catalog for UnitStore {
    fn location(&self) -> String {
        self.format_name()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        Ok(vec![DEFAULT_WORKSPACE.into()])
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(Self { is_published: name == state::PUBLISHED, ..self.clone() })
    }
}
