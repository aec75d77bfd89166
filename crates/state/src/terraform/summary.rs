//! Compares a state file's lineage and serial with a deployment's state.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use stackaddrs::ComponentInstance;
use uuid::Uuid;

use crate::State;
use crate::record::from_json;

/// The fields that identify a state file.
#[derive(Debug, Deserialize)]
pub struct Summary {
    /// Terraform's lineage UUID.
    pub lineage: String,
    /// Terraform's serial.
    #[serde(default)]
    pub serial: u64,
    /// Terraform drops unknown fields when it writes, so this is set only in an unmodified export.
    #[serde(default)]
    exported_by_cairn: bool,
    /// Terraform always writes this field. Cairn 0.1.0 wrote neither it nor `exported_by_cairn`.
    #[serde(default, rename = "check_results", deserialize_with = "deserialize_presence")]
    has_check_results: bool,
}

fn deserialize_presence<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(deserializer).map(|_| true)
}

impl Summary {
    /// Returns `None` unless `text` is a state file with a lineage.
    pub fn parse(text: &str) -> Option<Self> {
        let summary = from_json::<Self>(text.trim_start_matches('\u{feff}')).ok();
        summary.filter(|summary| !summary.lineage.is_empty())
    }

    /// Returns `None` unless `path` is a regular file that [`Summary::parse`] accepts.
    pub fn read_file(path: &Path) -> Option<Self> {
        let bytes =
            path.is_file().then(|| std::fs::File::open(path))?.and_then(crate::read_bounded_file).ok()?;
        Self::parse(str::from_utf8(&bytes).ok()?)
    }

    /// Whether the file's last writer was Terraform or OpenTofu, and not any release of Cairn.
    pub fn is_written_by_terraform(&self) -> bool {
        self.has_check_results
    }

    /// Whether Terraform has written the file since `state` imported or exported it.
    pub fn is_ahead_of(&self, state: &State) -> bool {
        if self.exported_by_cairn {
            return false;
        }
        match state.root.provenance.imports.iter().find(|import| import.lineage == self.lineage) {
            Some(import) => self.serial > import.serial,
            None => {
                self.has_check_results
                    && state.components.keys().any(|addr| derive_lineage(state, addr) == self.lineage)
            }
        }
    }

    /// Whether the export of `component` is a later version of the file, and so may replace it.
    pub fn is_superseded_by(&self, state: &State, component: &ComponentInstance) -> bool {
        self.lineage == get_export_version(state, component).0 && !self.is_ahead_of(state)
    }
}

/// The lineage and serial under which `terraform state push` accepts an export as the newer state.
pub(super) fn get_export_version(state: &State, component: &ComponentInstance) -> (String, u64) {
    let mut imports = state.root.provenance.imports.iter().filter(|import| !import.lineage.is_empty());
    match imports.find(|import| import.component.as_ref() == Some(component)) {
        Some(import) => (import.lineage.clone(), import.serial.saturating_add(state.serial)),
        None => (derive_lineage(state, component), state.serial),
    }
}

/// Returns a lineage that is stable across exports of `component` and across store migrations.
fn derive_lineage(state: &State, component: &ComponentInstance) -> String {
    let lineage = state.root.provenance.copied_from.first().unwrap_or(&state.lineage);
    Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{lineage} {component}").as_bytes()).to_string()
}
