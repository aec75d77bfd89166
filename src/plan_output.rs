//! Prepares the output path of `plan --out`. An existing plan file is removed before planning starts, so that a
//! stale plan cannot be applied if planning fails or is interrupted.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;

use backends::PlanContainer;

use crate::args::spelling;
use crate::error::{Result, WithSummary};

/// Removes an older plan at `path`, and fails if `path` is a configuration or state file.
pub fn prepare_path(path: &Path) -> Result {
    let summary = format!("Cannot replace {}", path.display());
    backends::check_overwritable(path).with_summary(&summary)?;
    // A symbolic link is preserved, and the new plan is written to its target.
    let Ok(target) = fs::canonicalize(path) else { return Ok(()) };
    if PlanContainer::detect_format(&target).with_summary(&summary)?.is_none() {
        return Ok(());
    }
    // Truncating needs no write permission on the directory.
    fs::remove_file(&target).or_else(|_| File::create(&target).map(drop)).with_summary(&summary)
}

/// Like [`prepare_path`], for a `plan` command whose `arguments` do not parse.
pub fn discard_after_invalid_arguments(arguments: &[OsString]) {
    if spelling::find_command_name(arguments) == Some("plan")
        && let Some(path) = spelling::find_option_value(arguments, "out")
    {
        let directory = spelling::find_option_value(arguments, "chdir").unwrap_or_default();
        // A failure is ignored, because the argument parsing error takes precedence.
        let _ = prepare_path(&Path::new(&directory).join(path));
    }
}
