//! Pairs each error with the operation that it fails, so that progress shows the reason as soon as it is known.

use foldhash::HashMap;
use lang::{Diagnostic, Str, replace_control_characters};

/// The maximum number of characters of a reason. The whole diagnostic is printed when the run ends.
const MAX_REASON_LENGTH: usize = 200;

/// An object's deployment, and its address as in a diagnostic.
pub type ObjectKey = (Option<Str>, String);

/// The first error of each object that has a running operation.
pub type Reasons = HashMap<ObjectKey, Option<String>>;

/// Returns the summary of `error` and its detail on one line, with secrets redacted.
pub fn format_reason(error: &Diagnostic) -> String {
    let Diagnostic { summary, detail, .. } = error.to_redacted();
    let separator = if detail.is_empty() { "" } else { ":" };
    let text = format!("{summary}{separator} {detail}");
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((length, _)) = line.char_indices().nth(MAX_REASON_LENGTH) {
        line.replace_range(length.., "…");
    }
    replace_control_characters(&line).into_owned()
}
