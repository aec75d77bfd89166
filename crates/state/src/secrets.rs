//! Registers the secrets of a state or plan for redaction, so that unmarked copies are redacted too.

use lang::secrets::{register_declassified, register_value};

use crate::{Objects, Plan, State, Values};

impl State {
    /// Registers all sensitive values for redaction. Called for every decoded state.
    pub(crate) fn register_secrets(&self) {
        register_declassified(&self.root.declassified);
        [&self.root.variables, &self.root.outputs].into_iter().for_each(register_values);
        for component in self.components.values() {
            [&component.record.inputs, &component.record.outputs].into_iter().for_each(register_values);
            register_objects(&component.objects);
        }
    }
}

impl Plan {
    /// Registers all sensitive values for redaction. Called for every plan that is created or loaded.
    pub fn register_secrets(&self) {
        let header = &self.header;
        register_declassified(&header.declassified);
        [&header.variables, &header.upstream].into_iter().for_each(register_values);
        header.outputs.values().flat_map(|change| [&change.before, &change.after]).for_each(register_value);
        header.order.refreshed_outputs.values().for_each(register_values);
        header.unit_reads.values().flat_map(|reads| &reads.secrets).for_each(register_value);
        for component in self.components.values() {
            let module = &component.module;
            [&component.header.inputs, &module.summary.outputs].into_iter().for_each(register_values);
            register_objects(&module.prior);
            let deferred = module.deferred.iter().map(|deferred| &deferred.change);
            let changes = module.changes.iter().chain(&module.drift).chain(deferred);
            changes.flat_map(|change| [&change.before, &change.after]).for_each(register_value);
        }
    }
}

fn register_values(values: &Values) {
    values.values().for_each(register_value);
}

/// Skips objects that fail to decode, since they cannot be printed either.
fn register_objects(objects: &Objects) {
    let sensitive = objects.values().filter(|object| !object.attributes.sensitive.is_empty());
    sensitive
        .flat_map(|object| object.attributes.decode_with_recorded_marks())
        .for_each(|value| register_value(&value));
}
