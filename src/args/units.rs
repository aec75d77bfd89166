//! The options that select and parameterize the units of a Terragrunt tree.

use clap::Args;
use terragrunt::stack::Settings;

#[derive(Args)]
pub struct Units {
    /// Only the units that this Terragrunt filter matches, such as './prod/**' or 'app...'
    #[arg(long, value_name = "QUERY", help_heading = HEADING)]
    filter: Vec<String>,
    /// Only the units that differ from the default Git branch
    #[arg(long, help_heading = HEADING)]
    filter_affected: bool,
    /// Only the units in the directories that match
    #[arg(long, value_name = "GLOB", hide = true)]
    queue_include_dir: Vec<String>,
    /// Not the units in the directories that match
    #[arg(long, value_name = "GLOB", hide = true)]
    queue_exclude_dir: Vec<String>,
    /// Only the units that read this file
    #[arg(long, value_name = "FILE", hide = true)]
    queue_include_units_reading: Vec<String>,
    /// Also select the dependencies outside this directory
    #[arg(long, help_heading = HEADING)]
    queue_include_external: bool,
    /// Set a feature flag
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment, help_heading = HEADING)]
    feature: Vec<(String, String)>,
    /// Take every unit's module from this source
    #[arg(long, value_name = "SOURCE", help_heading = HEADING)]
    source: Option<String>,
    /// Replace one source by another
    #[arg(long, value_name = "FROM=TO", value_parser = parse_assignment, help_heading = HEADING)]
    source_map: Vec<(String, String)>,
    /// Fetch remote sources again
    #[arg(long, help_heading = HEADING)]
    source_update: bool,
}

const HEADING: &str = "Terragrunt options";

impl Units {
    pub fn to_settings(&self) -> Settings {
        let mut filters = self.filter.clone();
        filters.extend(self.filter_affected.then(Settings::build_affected_filter));
        filters.extend(self.queue_include_dir.iter().map(|pattern| format!("{{{pattern}}}")));
        filters.extend(self.queue_exclude_dir.iter().map(|pattern| format!("!{{{pattern}}}")));
        filters.extend(self.queue_include_units_reading.iter().map(|path| format!("reading={path}")));
        Settings {
            is_recursive: false,
            includes_external: self.queue_include_external,
            features: self.feature.iter().cloned().collect(),
            source: self.source.clone(),
            source_map: self.source_map.clone(),
            updates_sources: self.source_update,
            filters,
        }
    }
}

pub(super) fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}
