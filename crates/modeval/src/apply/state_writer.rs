//! Writes the objects of one component instance to the store, and mirrors them in memory.

use std::sync::Arc;

use lang::{Diagnostic, Failed};
use parking_lot::Mutex;
use stackaddrs::{ComponentInstance, Mode, ObjectAddr};
use state::{Intent, ModulePlan, Object, Objects, State, Write, Writer};

use crate::eval::{EvalContext, Outcome};
use crate::resource::ResourceContext;

pub(super) struct ObjectStateWriter {
    component: ComponentInstance,
    writer: Writer,
    objects: Mutex<Objects>,
}

/// One part of an atomic change to the store.
pub(super) enum StateUpdate {
    Object(ObjectAddr, Option<Arc<Object>>),
    Intent(ObjectAddr, Option<Intent>),
}

impl ObjectStateWriter {
    pub fn new(component: ComponentInstance, writer: Writer, objects: Objects) -> Self {
        Self { component, writer, objects: Mutex::new(objects) }
    }

    pub fn get(&self, addr: &ObjectAddr) -> Option<Arc<Object>> {
        self.objects.lock().get(addr).cloned()
    }

    pub fn take_objects(&self) -> Objects {
        std::mem::take(&mut self.objects.lock())
    }

    /// Writes the state changes made during planning: moves, upgrades, refreshes and imports.
    pub async fn write_prior_state(&self, cx: &EvalContext, plan: &ModulePlan, state: &State) -> Outcome<()> {
        cx.check_can_continue()?;
        let no_objects = Objects::new();
        let stored =
            state.components.get(&self.component).map_or(&no_objects, |component| &component.objects);
        let removed = stored
            .keys()
            .filter(|addr| !plan.prior.contains_key(addr))
            .map(|addr| StateUpdate::Object(addr.clone(), None));
        let changed = plan.prior.iter().filter(|(addr, object)| stored.get(addr) != Some(object));
        let changed = changed.map(|(addr, object)| StateUpdate::Object(addr.clone(), Some(object.clone())));
        let cleared_intents =
            plan.summary.resolved_intents.iter().map(|addr| StateUpdate::Intent(addr.clone(), None));
        self.write_updates(cx, removed.chain(changed).chain(cleared_intents).collect()).await
    }

    /// Removes all data source objects. Runs after the deletes, since provider configurations may read them.
    pub async fn remove_data_objects(&self, cx: &EvalContext) -> Outcome<()> {
        let data: Vec<_> = self
            .objects
            .lock()
            .keys()
            .filter(|addr| addr.instance.resource.mode == Mode::Data)
            .cloned()
            .collect();
        self.write_updates(cx, data.into_iter().map(|addr| StateUpdate::Object(addr, None)).collect()).await
    }

    /// Writes `entries` atomically, and returns once they are durable.
    pub async fn write_updates(&self, cx: &EvalContext, entries: Vec<StateUpdate>) -> Outcome<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let writes = entries.into_iter().map(|entry| match entry {
            StateUpdate::Object(addr, object) => {
                match &object {
                    Some(object) => self.objects.lock().insert(addr.clone(), object.clone()),
                    None => self.objects.lock().remove(&addr),
                };
                Write::Object(self.component.clone(), addr, object)
            }
            StateUpdate::Intent(addr, intent) => Write::Intent(self.component.clone(), addr, intent),
        });
        self.writer.commit_writes(writes.collect()).await.map_err(|_| report_store_failure(cx))
    }

    /// Fails if a store write has failed, so that no provisioner, action or change starts.
    pub fn check_store(&self, cx: &EvalContext) -> Outcome<()> {
        if self.writer.has_failed() { Err(report_store_failure(cx)) } else { Ok(()) }
    }

    /// Durably writes `intent` together with `entries`, before the provider changes the object.
    pub async fn write_intent(
        &self,
        resource: &ResourceContext,
        intent: Intent,
        mut entries: Vec<StateUpdate>,
    ) -> Outcome<()> {
        self.check_store(&resource.cx)?;
        entries.extend(StateUpdate::from_intent(resource, Some(intent)));
        self.write_updates(&resource.cx, entries).await
    }
}

impl StateUpdate {
    /// Returns `None` for the built-in provider: it changes only state, so a crash
    /// cannot leave its objects in doubt.
    pub fn from_intent(resource: &ResourceContext, intent: Option<Intent>) -> Option<Self> {
        (!resource.ty.slot.source.is_builtin()).then(|| Self::Intent(resource.addr.clone(), intent))
    }
}

/// The caller that closes the writer reports the cause and the recovery file, once.
fn report_store_failure(cx: &EvalContext) -> Failed {
    let error =
        Diagnostic::error("Failed to save state", "The store has failed, so nothing more is changed.");
    EvalContext { is_advisory: false, ..cx.clone() }.report_error(error)
}
