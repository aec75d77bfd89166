//! Terraform's summaries of the errors that wrappers and scripts match, for example to retry a command.

use lang::Diagnostic;

/// The start of Cairn's summary, and Terraform's whole summary.
const SUMMARIES: [(&str, &str); 5] = [
    ("Cannot install provider ", "Failed to query available provider packages"),
    ("Cannot remove", "Invalid target address"),
    (
        "Provider produced an inconsistent result after apply",
        "Provider produced inconsistent result after apply",
    ),
    ("Provider produced an inconsistent final plan", "Provider produced inconsistent final plan"),
    ("Resource already managed", "Resource already managed by Terraform"),
];

/// Replaces the summary of `diagnostic` with Terraform's. One that names an object moves to the detail.
pub fn translate_summary(diagnostic: &mut Diagnostic) {
    let matches = |start: &str| {
        diagnostic.summary == start || (start.ends_with(' ') && diagnostic.summary.starts_with(start))
    };
    if let Some((start, summary)) = SUMMARIES.into_iter().find(|(start, _)| matches(start)) {
        let original = std::mem::replace(&mut diagnostic.summary, summary.into());
        if original != start {
            diagnostic.detail = format!("{original}: {}", diagnostic.detail);
        }
    }
}
