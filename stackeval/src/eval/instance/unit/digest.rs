//! Records what was last applied to a unit, for runs that skip unchanged ones.

use std::path::PathBuf;

use lang::{Marks, Value};
use state::{Action, ComponentPlan};

use super::BoundUnit;
use crate::digests::hash_parts;
use crate::eval::Main;

impl BoundUnit {
    /// Terraform's state has no fingerprint, so one is kept in the working directory.
    fn get_digest_path(&self) -> PathBuf {
        self.binding.module.directory().join(".cairn/applied-digest")
    }

    fn compute_applied_digest(&self, main: &Main) -> Option<String> {
        let inputs =
            main.phase_context.digests()?.hash_value(&Value::object(self.inputs.clone()), Marks::ALL)?;
        Some(hash_parts([&self.digest, &inputs]))
    }

    /// Whether the module and inputs are as at the last apply from this working directory, or there was none.
    pub fn may_be_unchanged(&self, main: &Main) -> bool {
        let recorded = std::fs::read_to_string(self.get_digest_path()).ok();
        recorded.is_none() || recorded == self.compute_applied_digest(main)
    }

    pub(super) fn record_applied_digest(&self, main: &Main, planned: &ComponentPlan) {
        if !planned.is_complete() || planned.header.action == Action::Read {
            return;
        }
        let (path, digest) = (self.get_digest_path(), self.compute_applied_digest(main).unwrap_or_default());
        let created = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        if let Err(error) = created.and_then(|()| std::fs::write(&path, digest)) {
            tracing::debug!(path = %path.display(), %error, "cannot record the digest of a unit");
        }
    }
}
