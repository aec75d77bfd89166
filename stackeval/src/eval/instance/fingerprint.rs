//! Fingerprints that show whether an instance is unchanged since its last apply, and so may be skipped.

use std::sync::Arc;

use lang::{Failed, Marks, Value};
use state::{ComponentState, Fingerprint, ModulePlan, Objects, SharedSet, Values};

use super::ComponentInstance;
use super::slots::Slots;
use crate::digests::{self, Digests};
use crate::eval::Main;

/// A fingerprint without the state digest and without the digests of unknown values.
pub(super) struct PartialFingerprint {
    pub known: Fingerprint,
    is_complete: bool,
}

impl PartialFingerprint {
    /// Computes the digests that need no evaluation.
    pub fn compute_static_digests(
        digests: &Digests,
        instance: &ComponentInstance,
        dependencies: &SharedSet<stackaddrs::Component>,
    ) -> Fingerprint {
        let dependencies = match dependencies.id() {
            Some(id) => id.to_string(),
            None => digests::hash_parts(dependencies.direct_members().iter().map(ToString::to_string)),
        };
        [
            (state::SOURCES_DIGEST.into(), digests.hash_sources(&instance.config)),
            ("dependencies".into(), dependencies),
        ]
        .into()
    }

    /// Adds the digests that `known` lacks. An apply keeps the digests of its plan, because the next plan also
    /// evaluates with `terraform.applying` false.
    pub async fn compute_missing_digests(
        main: &Arc<Main>,
        digests: &Digests,
        known: Fingerprint,
        inputs: &Values,
        slots: &Slots,
    ) -> Result<Self, Failed> {
        let mut this = Self { known, is_complete: true };
        if !this.known.contains_key("inputs") {
            // Only ephemeral inputs need a keyed digest, because state already stores the sensitive ones.
            this.add_digest(
                "inputs".into(),
                digests.hash_value(&Value::object(inputs.clone()), Marks::EPHEMERAL),
            );
        }
        for (slot, provider) in &slots.assigned {
            let name = slot.to_string();
            match provider {
                _ if this.known.contains_key(&name) => {}
                Some(provider) => this.add_digest(name, provider.get_settings_digest(main).await?),
                None => this.add_digest(name, None),
            }
        }
        Ok(this)
    }

    fn add_digest(&mut self, name: String, digest: Option<String>) {
        self.is_complete &= digest.is_some();
        self.known.extend(digest.map(|digest| (name, digest)));
    }

    /// Returns the complete fingerprint of an instance with `objects` and `outputs`, or `None` if a digest is
    /// missing.
    pub fn with_state(&self, objects: &Objects, outputs: &Values) -> Option<Fingerprint> {
        let mut fingerprint = self.is_complete.then(|| self.known.clone())?;
        fingerprint.insert("state".into(), digests::hash_state(objects, outputs)?);
        Some(fingerprint)
    }

    /// Whether `stored` was applied with these digests and has not been modified since.
    pub fn matches_state(&self, stored: &ComponentState) -> bool {
        let ComponentState { record, objects, in_doubt, .. } = stored;
        record.fingerprint.is_some()
            && in_doubt.is_empty()
            && record.fingerprint == self.with_state(objects, &record.outputs)
    }
}

/// Whether applying `plan` would leave the objects and outputs of `stored` unchanged.
pub(super) fn is_no_op(plan: &ModulePlan, stored: &ComponentState) -> bool {
    !plan.has_changes() && plan.deferred.is_empty() && plan.summary.outputs == stored.record.outputs
}
