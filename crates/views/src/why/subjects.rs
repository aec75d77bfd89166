//! Merges related causes, and words each group as the subject of a sentence.

use foldhash::{HashMap, HashSet};
use lang::Span;

use super::cause::{Cause, Edit};
use crate::review::listing::{format_count, join_phrases};

/// The maximum number of blocks or expressions that one subject names.
const MAX_NAMES: usize = 3;

/// Causes with equal keys are reported together.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum GroupKey<'c> {
    /// Edits whose deepest candidate has this file and name. One edit there would explain all of them.
    Edit(&'c str, &'c str),
    Addition,
    Removal,
    Move,
    Single(&'c Cause),
}

impl<'c> GroupKey<'c> {
    pub fn from_cause(cause: &'c Cause) -> Self {
        match cause {
            Cause::Edit(edit) if let Some((span, name)) = edit.candidates.first() => {
                Self::Edit(span.file_name(), name)
            }
            Cause::Addition(..) => Self::Addition,
            Cause::Removal(_) => Self::Removal,
            Cause::Move(_) => Self::Move,
            _ => Self::Single(cause),
        }
    }
}

/// Returns a noun phrase for `causes`, which have one key. If `has_pending_changes`, the stored values are newer than
/// some objects, so a difference does not prove an edit.
pub(super) fn format_subject(causes: &[&Cause], has_pending_changes: bool) -> String {
    match causes[0] {
        Cause::Edit(_) => {
            let edits = causes.iter().filter_map(|cause| match cause {
                Cause::Edit(edit) => Some(&**edit),
                _ => None,
            });
            let alternative = if has_pending_changes { "an incomplete earlier apply or " } else { "" };
            format!("{alternative}an edit to {}", format_candidates(&edits.collect::<Vec<_>>()))
        }
        Cause::Addition(..) => format!("the addition of {}", format_blocks(causes)),
        Cause::Removal(_) => format!("the removal of {}", format_blocks(causes)),
        Cause::Variable(name) => format!("a new value for {name}"),
        Cause::Drift(address) => format!("a change to {address} outside Cairn"),
        Cause::Data(address) => format!("a new result of {address}"),
        Cause::Move(_) => "a change of address".into(),
        Cause::Other { subject, .. } => subject.clone(),
        Cause::Unknown(_) | Cause::DepthLimit => "an unknown change".into(),
        Cause::Omitted => "a further change".into(),
    }
}

/// Lists the distinct blocks that `causes` add or remove.
fn format_blocks(causes: &[&Cause]) -> String {
    let mut visited = HashSet::default();
    let distinct = causes.iter().filter(|cause| visited.insert(**cause));
    let mut names: Vec<_> = distinct
        .map(|cause| match cause {
            Cause::Addition(span, name) => format!("{name} ({span})"),
            Cause::Removal(name) => name.clone(),
            _ => cause.to_string(),
        })
        .collect();
    if names.len() > MAX_NAMES {
        let others = format_count(names.len() - MAX_NAMES, "other block");
        names.truncate(MAX_NAMES);
        names.push(others);
    }
    join_phrases(&names, "and")
}

/// Lists the candidates of `edits`, each name once.
fn format_candidates(edits: &[&Edit]) -> String {
    let (mut candidates, mut indices) = (Vec::<(&str, &Span, bool)>::new(), HashMap::default());
    for (span, name) in edits.iter().flat_map(|edit| &edit.candidates) {
        let index = *indices.entry((span.file_name(), name)).or_insert(candidates.len());
        match candidates.get_mut(index) {
            Some((_, first, has_other_lines)) => {
                *has_other_lines =
                    *has_other_lines || (*first != span && first.start().line != span.start().line);
            }
            None => candidates.push((name.as_str(), span, false)),
        }
    }
    let format_candidate = |(name, span, has_other_lines): &(&str, &Span, bool)| {
        format!("{name} ({span}{})", if *has_other_lines { " and other lines" } else { "" })
    };
    let mut names: Vec<_> = candidates.iter().take(MAX_NAMES).map(format_candidate).collect();
    if candidates.len() > MAX_NAMES || edits.iter().any(|edit| edit.is_truncated) {
        names.push("other expressions".into());
    } else if edits.iter().any(|edit| edit.has_references) {
        names.push("a reference".into());
    }
    join_phrases(&names, if edits.iter().all(|edit| edit.is_exact()) { "and" } else { "or" })
}
