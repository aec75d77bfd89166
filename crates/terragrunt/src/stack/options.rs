//! The command and the settings of one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::unit::OutputCallback;

/// What a run does with a tree.
#[derive(Clone, Default)]
pub struct Request {
    /// The command.
    pub operation: Operation,
    /// Whether the operation plans to destroy everything.
    pub is_destroy: bool,
    /// The settings that a saved plan records.
    pub settings: Settings,
    /// Values for the variables of every unit that declares them.
    pub variables: Vec<stackeval::Variable>,
    /// Receives each line that a hook prints.
    pub on_output: Option<Arc<OutputCallback>>,
}

/// The commands that a tree supports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operation {
    /// Only the dependencies between units are needed.
    Graph,
    /// Fetches sources and providers.
    Init,
    /// Checks the modules, without state.
    Validate,
    /// Plans one round.
    #[default]
    Plan,
    /// Plans and applies in rounds.
    Apply,
    /// The same, with the hooks and arguments of `destroy`.
    Destroy,
    /// The same, with those of `refresh`.
    Refresh,
    /// Imports one object.
    Import,
    /// Applies a plan that [`Operation::Plan`] has made.
    ApplySavedPlan,
    /// Reads states.
    Output,
}

/// The options that select and parameterize units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// In a unit's directory, also selects the units below it.
    pub is_recursive: bool,
    /// Filter expressions. The union of the positive ones is selected, without the negated ones.
    pub filters: Vec<String>,
    /// Also selects the dependencies outside the directory.
    pub includes_external: bool,
    /// The values of `feature` blocks.
    pub features: BTreeMap<String, String>,
    /// Replaces the part of each `source` before `//`.
    pub source: Option<String>,
    /// Replaces each `source` that starts with the first address by the second.
    pub source_map: Vec<(String, String)>,
    /// Fetches remote sources again.
    #[serde(skip)]
    pub updates_sources: bool,
}

impl Operation {
    /// The Terraform command whose hooks, environment variables and `exclude` blocks apply.
    pub(super) fn get_command(self) -> &'static str {
        match self {
            Self::Graph | Self::Plan => "plan",
            Self::Init => "init",
            Self::Validate => "validate",
            Self::Apply | Self::ApplySavedPlan => "apply",
            Self::Destroy => "destroy",
            Self::Refresh => "refresh",
            Self::Import => "import",
            Self::Output => "output",
        }
    }

    /// The value of `get_terraform_command()`. A saved plan must evaluate to what was planned.
    pub(super) fn get_evaluated_command(self) -> &'static str {
        if self == Self::ApplySavedPlan { "plan" } else { self.get_command() }
    }

    /// Whether the operation both plans and applies.
    pub(super) fn plans_and_applies(self) -> bool {
        matches!(self, Self::Apply | Self::Destroy | Self::Refresh | Self::Import)
    }

    pub(super) fn uses_state(self) -> bool {
        !matches!(self, Self::Graph | Self::Init | Self::Validate)
    }
}
