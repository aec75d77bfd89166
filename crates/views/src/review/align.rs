//! Aligns the elements of two collections.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use lang::{Kind, Step, Value};
use similar::{Algorithm, DiffTag};

/// Aligning long, unrelated sequences is quadratic. After this timeout, the remainder is shown as replaced.
const ALIGNMENT_TIMEOUT: Duration = Duration::from_millis(500);

/// Pairing removed set elements with added ones is quadratic, so it is skipped above this many removals.
const MAX_PAIRED_ELEMENTS: usize = 50;

/// A value before and after a change. `None` means that the value does not exist on that side.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    /// The prior value.
    pub before: Option<&'a Value>,
    /// The planned value.
    pub after: Option<&'a Value>,
}

impl<'a> Pair<'a> {
    /// Creates a pair with both sides present.
    pub fn new(before: &'a Value, after: &'a Value) -> Self {
        Self { before: Some(before), after: Some(after) }
    }

    /// Iterates over the sides that are present, `after` first.
    pub fn iter_sides(self) -> impl Iterator<Item = &'a Value> {
        self.after.into_iter().chain(self.before)
    }

    /// Returns whether the sides are equal, or both null.
    pub fn is_unchanged(self) -> bool {
        self.before == self.after
            || self.before.zip(self.after).is_some_and(|(a, b)| a.is_null() && b.is_null())
    }

    /// Drops each side for which `keep` returns false.
    pub fn filter(self, keep: impl Fn(&Value) -> bool) -> Self {
        Self {
            before: self.before.filter(|value| keep(value)),
            after: self.after.filter(|value| keep(value)),
        }
    }

    /// Returns the attribute or map element `name` of each side.
    pub fn get(self, name: &str) -> Self {
        Self {
            before: self.before.and_then(|value| value.get(name)),
            after: self.after.and_then(|value| value.get(name)),
        }
    }

    /// Pairs the entries of maps and objects by name, and the elements of sequences by alignment.
    pub fn align_children(self) -> Vec<(Step, Pair<'a>)> {
        if self.iter_sides().any(|side| side.entries().is_some()) {
            let mut entries = BTreeMap::new();
            for (name, _) in self.iter_sides().flat_map(|side| side.entries().unwrap_or_default()) {
                entries.entry(name).or_insert_with(|| self.get(name));
            }
            return entries.into_iter().map(|(name, pair)| (Step::Key(name.clone()), pair)).collect();
        }
        let [before, after] =
            [self.before, self.after].map(|side| side.and_then(Value::elements).unwrap_or_default());
        let pair = |(old, new): Indices| {
            let pair =
                Self { before: old.map(|index| &before[index]), after: new.map(|index| &after[index]) };
            (Step::Index(new.or(old).unwrap_or_default()), pair)
        };
        let is_set = self.iter_sides().any(|side| matches!(side.kind(), Kind::Set(_)));
        align_elements(before, after, is_set).into_iter().map(pair).collect()
    }
}

type Indices = (Option<usize>, Option<usize>);

fn align_elements(before: &[Value], after: &[Value], is_set: bool) -> Vec<Indices> {
    if before.is_empty() || after.is_empty() {
        return list_unpaired_indices(0..before.len(), 0..after.len()).collect();
    }
    // Marks are ignored, so that a sensitive element is paired with its unmarked copy and both are redacted.
    let [old, new] = [before, after]
        .map(|side| side.iter().map(|value| value.unmarked_deep().to_string()).collect::<Vec<_>>());
    if !is_set {
        let are_mappings =
            |old: usize, new: usize| before[old].entries().is_some() && after[new].entries().is_some();
        return align_sequences(&old, &new, |old, new, has_equal_length| {
            has_equal_length || are_mappings(old, new)
        });
    }
    let remaining: HashSet<_> = new.iter().collect();
    let old_indices: foldhash::HashMap<_, _> = old.iter().zip(0..).collect();
    let mut removed: Vec<_> = (0..old.len()).filter(|&index| !remaining.contains(&old[index])).collect();
    let may_pair = removed.len() <= MAX_PAIRED_ELEMENTS;
    let mut origin = |(key, element)| {
        let same = old_indices.get(key).copied();
        same.or_else(|| may_pair.then(|| take_most_similar(&mut removed, before, element))?)
    };
    let kept: Vec<_> =
        new.iter().zip(after).zip(0..).map(|(element, index)| (origin(element), Some(index))).collect();
    removed.into_iter().map(|index| (Some(index), None)).chain(kept).collect()
}

/// Removes from `removed` the index of the object most similar to `added`, if at least half of the attributes are
/// equal.
fn take_most_similar(removed: &mut Vec<usize>, before: &[Value], added: &Value) -> Option<usize> {
    let attributes = added.entries()?;
    let count_differences = |index: usize| {
        attributes.iter().filter(|(name, value)| before[index].get(name) != Some(value)).count()
    };
    let (count, position) = removed.iter().map(|index| count_differences(*index)).zip(0..).min()?;
    (2 * count <= attributes.len()).then(|| removed.remove(position))
}

/// Aligns `old` with `new`. In a replaced range, leading elements are paired while `is_edit` returns true.
pub fn align_sequences<T: Hash + Eq>(
    old: &[T],
    new: &[T],
    is_edit: impl Fn(usize, usize, bool) -> bool,
) -> Vec<Indices> {
    // Each element type would otherwise compile its own 140 kB of `similar`.
    let mut ids = foldhash::HashMap::default();
    let [old, new] = [old, new].map(|side| {
        let get_id = |element| {
            let next_id = ids.len();
            *ids.entry(element).or_insert(next_id)
        };
        side.iter().map(get_id).collect::<Vec<_>>()
    });
    align_ids(&old, &new, &is_edit)
}

fn align_ids(old: &[usize], new: &[usize], is_edit: &dyn Fn(usize, usize, bool) -> bool) -> Vec<Indices> {
    let deadline = Some(Instant::now() + ALIGNMENT_TIMEOUT);
    let mut indices = Vec::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let has_equal_length = old_range.len() == new_range.len();
        let pairs = old_range.clone().zip(new_range.clone());
        let start = indices.len();
        let paired =
            pairs.take_while(|&(old, new)| tag == DiffTag::Equal || is_edit(old, new, has_equal_length));
        indices.extend(paired.map(|(old, new)| (Some(old), Some(new))));
        let count = indices.len() - start;
        indices.extend(list_unpaired_indices(old_range.skip(count), new_range.skip(count)));
    }
    indices
}

fn list_unpaired_indices(
    old: impl Iterator<Item = usize>,
    new: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Indices> {
    old.map(|index| (Some(index), None)).chain(new.map(|index| (None, Some(index))))
}
