//! Arguments of `cairn drift`.

use clap::{Arg, Args};

use super::{Format, Planning};

/// The planning options that have no use in a check that changes nothing.
const HIDDEN_OPTIONS: [&str; 8] = [
    "replace",
    "refresh",
    "minimal_refresh",
    "invoke",
    "changed",
    "suppress_forget_errors",
    "lock",
    "lock_timeout",
];

#[derive(Args)]
#[command(mut_args = hide_unused_option)]
pub struct Drift {
    /// The output format
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
    #[command(flatten)]
    pub planning: Planning,
}

impl Drift {
    pub fn get_format(&self) -> Format {
        if self.planning.format.json { Format::Json } else { self.format }
    }
}

fn hide_unused_option(option: Arg) -> Arg {
    if HIDDEN_OPTIONS.contains(&option.get_id().as_str()) { option.hide(true) } else { option }
}
