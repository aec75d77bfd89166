//! Selects a component instance's paths, and records the path mode and the dialect in its fingerprint.

use config::tree::CallKey;
use modeval::InstancePaths;
use state::{ComponentState, Fingerprint};

use super::ComponentInstance;
use crate::eval::{Main, PhaseContext};

/// The fingerprint has this entry unless the instance was planned with legacy paths.
const PATHS_ENTRY: &str = "paths";

/// The fingerprint has this entry if the dialect selected one of two conflicting files.
const DIALECT_ENTRY: &str = "dialect";

/// Whether the objects of `stored` may have been applied with the paths of Cairn 0.1.0.
pub(crate) fn may_have_legacy_paths(stored: &ComponentState) -> bool {
    get_entry(stored, PATHS_ENTRY).is_none()
}

/// Returns the dialect that selected the files of the last complete apply of `stored`.
pub(crate) fn get_applied_dialect(stored: &ComponentState) -> Option<&str> {
    get_entry(stored, DIALECT_ENTRY)
}

fn get_entry<'a>(stored: &'a ComponentState, name: &str) -> Option<&'a str> {
    stored.record.fingerprint.as_ref()?.get(name).map(String::as_str)
}

impl ComponentInstance {
    pub(super) fn get_paths(&self, main: &Main) -> InstancePaths {
        let key = if main.tree.root_module.is_some() {
            CallKey::default()
        } else {
            let stacks = self.addr.stack.steps().iter();
            stacks
                .fold(CallKey::default(), |key, call| key.join_stack(&call.name))
                .join_module(&self.addr.name)
        };
        InstancePaths { key, is_legacy: self.uses_legacy_paths(main) }
    }

    fn uses_legacy_paths(&self, main: &Main) -> bool {
        match &main.phase_context {
            PhaseContext::Plan(planning) => {
                planning.uses_legacy_paths
                    && main.get_stored_component(&self.addr).is_some_and(may_have_legacy_paths)
            }
            PhaseContext::Apply(applying) => {
                let planned = applying.plan.components.get(&self.addr);
                let fingerprint = planned.and_then(|planned| planned.header.fingerprint.as_ref());
                fingerprint.is_some_and(|fingerprint| !fingerprint.contains_key(PATHS_ENTRY))
            }
            _ => false,
        }
    }

    /// Adds the entries that [`may_have_legacy_paths`] and [`get_applied_dialect`] read.
    pub(super) fn add_path_entries(&self, main: &Main, mut fingerprint: Fingerprint) -> Fingerprint {
        if !self.uses_legacy_paths(main) {
            fingerprint.insert(PATHS_ENTRY.into(), "per-call".into());
        }
        if let Some(dialect) = main.phase_context.digests().and_then(|digests| digests.get_deciding_dialect())
        {
            fingerprint.insert(DIALECT_ENTRY.into(), dialect.as_str().into());
        }
        fingerprint
    }
}
