//! Operations on many [`SharedSet`]s that process each shared subset once.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::{SetId, SharedSet};

/// Lists the members of several sets, without entering a large set twice.
#[derive(Default)]
pub struct SetVisitor(HashSet<SetId>);

impl SetVisitor {
    /// Lists the members of `set`, except those of the large sets that earlier calls covered. The result is
    /// unordered and may have duplicates.
    pub fn visit_members<'a, T>(&mut self, set: &'a SharedSet<T>) -> Vec<&'a T> {
        if set.id().is_none() {
            return set.direct_members().iter().collect();
        }
        let sets = set.list_large_sets(&mut |set| set.id().is_some_and(|id| self.0.insert(id)));
        sets.into_iter().flat_map(SharedSet::direct_members).collect()
    }
}

/// The results of one function of sets. Every call on a cache must pass an equivalent function.
pub struct SetCache<V>(HashMap<SetId, V>);

impl<V> Default for SetCache<V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<V: Clone> SetCache<V> {
    /// Returns the result for `set`. `combine` receives a set and the results for its subsets, and is called once
    /// for each large set.
    pub fn fold<T>(&mut self, set: &SharedSet<T>, combine: &mut dyn FnMut(&SharedSet<T>, Vec<V>) -> V) -> V {
        for large in set.list_large_sets(&mut |set| self.get(set).is_none()) {
            let results = large.subsets().iter().filter_map(|subset| self.get(subset).cloned()).collect();
            self.insert(large, combine(large, results));
        }
        self.get(set).cloned().unwrap_or_else(|| combine(set, Vec::new()))
    }

    /// Returns the cached result for `set`.
    pub fn get<T>(&self, set: &SharedSet<T>) -> Option<&V> {
        self.0.get(&set.id()?)
    }

    /// Caches `result` if `set` is large.
    pub fn insert<T>(&mut self, set: &SharedSet<T>, result: V) {
        self.0.extend(set.id().map(|id| (id, result)));
    }
}

impl SetCache<bool> {
    /// Whether any member of `set` satisfies `predicate`.
    pub fn contains_any<T>(&mut self, set: &SharedSet<T>, predicate: &dyn Fn(&T) -> bool) -> bool {
        self.fold(set, &mut |set, results| {
            results.contains(&true) || set.direct_members().iter().any(predicate)
        })
    }
}

impl<U: Clone + Ord + Hash> SetCache<SharedSet<U>> {
    /// Returns the union of the results of `map` for the members of `set`.
    pub fn flat_map<T>(&mut self, set: &SharedSet<T>, map: &dyn Fn(&T) -> SharedSet<U>) -> SharedSet<U> {
        self.fold(set, &mut |set, mut results| {
            results.extend(set.direct_members().iter().map(map));
            SharedSet::from_parts(Vec::new(), results)
        })
    }

    /// Returns the members of `set` that satisfy `predicate`.
    pub fn filter(&mut self, set: &SharedSet<U>, predicate: &dyn Fn(&U) -> bool) -> SharedSet<U> {
        self.fold(set, &mut |set, results| {
            let members = set.direct_members().iter().filter(|member| predicate(member));
            SharedSet::from_parts(members.cloned().collect(), results)
        })
    }
}

/// Excludes subsets from the search for members with a given key.
///
/// Keys are numbered in the order in which a depth-first traversal finds them, and each set has the range of its
/// members' numbers. Along a chain of dependencies, a set's range therefore excludes everything downstream.
pub struct SetIndex<T, K> {
    get_key: fn(&T) -> &K,
    numbers: HashMap<K, usize>,
    ranges: SetCache<(usize, usize)>,
}

impl<T, K: Clone + Eq + Hash> SetIndex<T, K> {
    /// Creates an index of the keys that `get_key` returns.
    pub fn new(get_key: fn(&T) -> &K) -> Self {
        Self { get_key, numbers: HashMap::default(), ranges: SetCache::default() }
    }

    /// Returns false only if no member of `set` has one of `keys`.
    pub fn may_contain(&mut self, set: &SharedSet<T>, keys: &[K]) -> bool {
        let (min, max) = self.ranges.fold(set, &mut |set, mut ranges| {
            for key in set.direct_members().iter().map(self.get_key) {
                let next_number = self.numbers.len();
                let number = *self.numbers.entry(key.clone()).or_insert(next_number);
                ranges.push((number, number));
            }
            ranges.into_iter().fold((usize::MAX, 0), |all, range| (all.0.min(range.0), all.1.max(range.1)))
        });
        keys.iter().filter_map(|key| self.numbers.get(key)).any(|number| (min..=max).contains(number))
    }
}
