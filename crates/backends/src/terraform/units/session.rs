//! The lock holder's side of all units: each write goes to the session of the unit that it changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use config::parallel::map_items;
use lang::Diagnostic;
use parking_lot::Mutex;
use stackaddrs::ComponentInstance;
use state::backend::WriteSession;
use state::{RootRecord, State, StoreError, Write};

use super::THREAD_COUNT;
use crate::terraform::session::DocumentSession;
use crate::terraform::uploader::Uploader;

pub(super) struct UnitSession {
    /// Also has what no unit stores: the root record, and each component's inputs and dependencies.
    state: Arc<State>,
    /// The sessions of the selected units.
    sessions: BTreeMap<ComponentInstance, Mutex<DocumentSession>>,
    staged: Vec<Write>,
    /// The error that prevents new changes in every unit.
    failure: Option<StoreError>,
}

impl UnitSession {
    /// Distributes the uploaders among at most [`THREAD_COUNT`] threads.
    pub fn start(
        state: State,
        units: Vec<(ComponentInstance, DocumentSession, Uploader)>,
    ) -> Result<Self, StoreError> {
        let mut groups = Vec::from_iter((0..THREAD_COUNT).map(|_| Vec::new()));
        let mut sessions = BTreeMap::new();
        for (index, (component, session, uploader)) in units.into_iter().enumerate() {
            groups[index % THREAD_COUNT].push(uploader);
            sessions.insert(component, Mutex::new(session));
        }
        groups.into_iter().try_for_each(Uploader::spawn_group)?;
        Ok(Self { state: Arc::new(state), sessions, staged: Vec::new(), failure: None })
    }

    /// Commits `writes` in each unit that they change, and records the first error.
    fn commit_writes(&mut self, writes: &[Write]) {
        let mut batches: BTreeMap<&ComponentInstance, Vec<&Write>> = BTreeMap::new();
        for write in writes {
            match write.get_component() {
                Some(component) if self.sessions.contains_key(component) => {
                    batches.entry(component).or_default().push(write);
                }
                Some(component) if !matches!(write, Write::Component(..)) => {
                    let message = format!("{component} is not selected, so its state cannot be changed.");
                    self.failure.get_or_insert(StoreError::Refused(message));
                    continue;
                }
                _ => {}
            }
            Arc::make_mut(&mut self.state).apply_write(write);
        }
        // Each unit's journal is synced separately.
        let results = map_items(&Vec::from_iter(batches), THREAD_COUNT, |(component, writes)| {
            let mut session = self.sessions[*component].lock();
            let state = session.state();
            let writes = writes.iter().filter_map(|write| convert_write(write, &state.root)).collect();
            // Otherwise the commit would copy the state.
            drop(state);
            session.stage_writes(writes);
            session.commit_staged_writes()
        });
        if let Some(error) = results.into_iter().find_map(Result::err) {
            self.failure.get_or_insert(error);
        }
    }
}

/// Converts a write of a component to one of the unit's own state, whose root record is `root`.
fn convert_write(write: &Write, root: &RootRecord) -> Option<Write> {
    let main = ComponentInstance::main();
    match write {
        Write::Root(_) => None,
        Write::Component(_, None) => Some(Write::Root(RootRecord::default())),
        Write::Component(_, Some(record)) => {
            Some(Write::Root(RootRecord { outputs: record.outputs.clone(), ..root.clone() }))
        }
        Write::Object(_, addr, object) => Some(Write::Object(main, addr.clone(), object.clone())),
        Write::Intent(_, addr, intent) => Some(Write::Intent(main, addr.clone(), *intent)),
    }
}

impl WriteSession for UnitSession {
    fn state(&self) -> Arc<State> {
        self.state.clone()
    }

    fn stage_writes(&mut self, writes: Vec<Write>) {
        self.staged.extend(writes);
    }

    fn commit_staged_writes(&mut self) -> Result<(), StoreError> {
        let mut writes = std::mem::take(&mut self.staged);
        // A change whose commit fails never starts, even if its own unit could record the intent.
        if self.failure.is_some() {
            writes.retain(|write| !matches!(write, Write::Intent(.., Some(_))));
        }
        self.commit_writes(&writes);
        let Some(failure) = self.failure.clone() else { return Ok(()) };
        let cancellations = writes.into_iter().filter_map(|write| match write {
            Write::Intent(component, addr, Some(_)) => Some(Write::Intent(component, addr, None)),
            _ => None,
        });
        self.commit_writes(&Vec::from_iter(cancellations));
        Err(failure)
    }

    fn close(self: Box<Self>) -> Result<(), StoreError> {
        self.sessions.values().for_each(|session| session.lock().request_close());
        let mut interrupted_for = Duration::ZERO;
        let outcomes =
            self.sessions.values().map(|session| session.lock().wait_until_closed(&mut interrupted_for));
        let mut errors = outcomes.filter_map(Result::err).map(|error| error.to_diagnostic("State error"));
        let Some(first) = errors.next() else { return Ok(()) };
        Err(errors.fold(first, |first: Diagnostic, other| first.with_note(other.detail)).into())
    }
}
