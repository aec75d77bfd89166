//! The output of Terraform's and OpenTofu's command lines. Wrappers parse it, so it equals theirs byte for byte.
//!
//! Text hides sensitive values and their copies. The JSON documents contain them, as their format specifies.

mod counts;
mod diagnostic;
mod diff;
pub mod event;
pub mod json;
mod plan;
pub mod progress;
mod state;
mod style;
mod type_name;
mod value;

pub use counts::{Summary, SummaryKind};
pub use diagnostic::{
    build_no_outputs_warning, build_targeting_warning, describe_diagnostic, describe_validation,
    format_compact_warnings, format_diagnostic, merge_similar_diagnostics,
};
pub use plan::{format_next_step, format_partial_plan, format_plan, format_planning_failure};
pub use state::{format_object, format_state};
pub use style::Style;
pub use type_name::format_type;
pub use value::{format_outputs, format_outputs_section, format_value};

/// Appends formatted text to a `String`, which cannot fail.
macro_rules! append {
    ($out:expr, $($argument:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($argument)*));
    }};
}
use append;
