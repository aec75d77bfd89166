//! Updates recorded dependencies after moves, since they determine the destroy order.

use std::hash::Hash;

use foldhash::HashMap;

use crate::{SetCache, SharedSet};

/// The renames of a sequence of moves. They are applied together, so each dependency is rewritten once.
pub(super) struct RenameLog<T>(Vec<Vec<(T, T)>>);

/// Maps each old name to its new names.
pub(crate) struct Renames<T> {
    names: HashMap<T, SharedSet<T>>,
    keeps_unmapped: bool,
    cache: SetCache<SharedSet<T>>,
}

impl<T> Default for RenameLog<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + Ord + Hash> RenameLog<T> {
    /// Records the (old, new) `pairs` of one move. No new name may have existed before it, since merging two names
    /// could create a cycle. An old name for which `still_exists` holds also maps to itself.
    pub fn add_move(&mut self, mut pairs: Vec<(T, T)>, still_exists: &dyn Fn(&T) -> bool) {
        let kept = pairs.iter().filter(|(old, _)| still_exists(old));
        let kept: Vec<_> = kept.map(|(old, _)| (old.clone(), old.clone())).collect();
        pairs.extend(kept);
        self.0.extend((!pairs.is_empty()).then_some(pairs));
    }

    /// Returns the combined effect of all moves, or `None` if nothing was renamed.
    pub fn into_renames(self) -> Option<Renames<T>> {
        let mut renames =
            Renames { names: HashMap::default(), keeps_unmapped: true, cache: SetCache::default() };
        for pairs in self.0.into_iter().rev() {
            let resolved = pairs.into_iter().map(|(old, new)| (old, renames.rename_member(&new))).collect();
            renames.names.extend(group_by_old_name(resolved));
        }
        (!renames.names.is_empty()).then_some(renames)
    }
}

impl<T: Clone + Ord + Hash> Renames<T> {
    /// Creates the renames of objects that change component, which drop the names that are not in `pairs`.
    pub fn from_exhaustive_pairs(pairs: Vec<(T, T)>) -> Self {
        let names = group_by_old_name(pairs.into_iter().map(|(old, new)| (old, [new].into())).collect());
        Self { names, keeps_unmapped: false, cache: SetCache::default() }
    }

    /// Returns the new names of `old`.
    pub fn rename_member(&self, old: &T) -> SharedSet<T> {
        let build_unmapped = || self.keeps_unmapped.then(|| old.clone()).into_iter().collect();
        self.names.get(old).cloned().unwrap_or_else(build_unmapped)
    }

    /// Returns the new names of all members of `set`.
    pub fn rename_set(&mut self, set: &SharedSet<T>) -> SharedSet<T> {
        self.rename_subsets(set, &mut |_| true)
    }

    /// Like [`Self::rename_set`], but omits each large set for which `is_relevant` returns false.
    pub fn rename_subsets(
        &mut self,
        set: &SharedSet<T>,
        is_relevant: &mut dyn FnMut(&SharedSet<T>) -> bool,
    ) -> SharedSet<T> {
        let mut cache = std::mem::take(&mut self.cache);
        set.list_large_sets(&mut |set| {
            let is_new = cache.get(set).is_none();
            let should_enter = is_new && is_relevant(set);
            if is_new && !should_enter {
                cache.insert(set, SharedSet::default());
            }
            should_enter
        });
        let renamed = cache.flat_map(set, &|old| self.rename_member(old));
        self.cache = cache;
        renamed
    }
}

fn group_by_old_name<T: Clone + Ord + Hash>(pairs: Vec<(T, SharedSet<T>)>) -> HashMap<T, SharedSet<T>> {
    let mut groups = HashMap::<T, Vec<_>>::default();
    pairs.into_iter().for_each(|(old, new)| groups.entry(old).or_default().push(new));
    groups.into_iter().map(|(old, sets)| (old, SharedSet::from_parts(Vec::new(), sets))).collect()
}
