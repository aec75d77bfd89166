//! Filters the suggestions in the error for a misspelled command or option.

use clap::error::{ContextKind, ContextValue};

/// Commands that change neither infrastructure nor state. No other command is suggested.
pub const SAFE_COMMANDS: [&str; 26] = [
    "completions",
    "console",
    "deployments",
    "drift",
    "export",
    "fleet",
    "fmt",
    "graph",
    "help",
    "history",
    "init",
    "list",
    "lock",
    "metadata",
    "modules",
    "output",
    "plan",
    "providers",
    "schema",
    "show",
    "state",
    "status",
    "validate",
    "version",
    "why",
    "workspace",
];

/// Options that destroy objects, widen the selection, skip a check or print secrets.
const UNSAFE_OPTIONS: [&str; 7] =
    ["--all", "--auto-approve", "--destroy", "--force", "--force-copy", "--replace", "--show-sensitive"];

/// Removes destructive suggestions from `error`: `test` is similar to `destroy`, and `--no-approve` to
/// `--auto-approve`.
pub fn remove_unsafe_suggestions(error: &mut clap::Error) {
    if let Some(ContextValue::Strings(mut names)) = error.remove(ContextKind::SuggestedSubcommand) {
        names.retain(|name| SAFE_COMMANDS.contains(&name.as_str()));
        if !names.is_empty() {
            error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(names));
        }
    }
    if let Some(ContextValue::String(name)) = error.get(ContextKind::SuggestedArg)
        && UNSAFE_OPTIONS.contains(&name.as_str())
    {
        error.remove(ContextKind::SuggestedArg);
        // The usage line repeats the suggestion.
        error.remove(ContextKind::Usage);
    }
}
