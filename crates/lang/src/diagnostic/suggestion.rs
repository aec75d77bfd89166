//! Suggests the name that a misspelt one resembles.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Searches among at most this many candidates are always made.
const MAX_FREE_CANDIDATES: usize = 64;
const MAX_COMPARISONS: usize = 5_000;

/// Limits the searches among many candidates, since N errors among N declarations would take quadratic time.
#[derive(Default)]
pub struct SuggestionBudget(AtomicUsize);

impl SuggestionBudget {
    /// Returns whether a search among `candidate_count` names is allowed, and counts it. The first always is.
    pub fn try_spend(&self, candidate_count: usize) -> bool {
        candidate_count <= MAX_FREE_CANDIDATES
            || self.0.fetch_add(candidate_count.min(MAX_COMPARISONS), Ordering::Relaxed) < MAX_COMPARISONS
    }
}

/// Returns the candidate with the smallest edit distance from `name`, if it is within the limit.
pub fn suggest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_NAME_BYTES: usize = 200;
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let max_edits = if name.len() < 4 { 1 } else { 2 };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= max_edits)
        .map(|candidate| (count_edits(name, candidate), candidate))
        .filter(|(edits, _)| (1..=max_edits).contains(edits))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Returns the edit distance. A common prefix, such as a resource type, does not change it and is skipped.
fn count_edits(left: &str, right: &str) -> usize {
    let common = left.chars().zip(right.chars()).take_while(|(left, right)| left == right);
    let prefix_length: usize = common.map(|(character, _)| character.len_utf8()).sum();
    strsim::osa_distance(&left[prefix_length..], &right[prefix_length..])
}
