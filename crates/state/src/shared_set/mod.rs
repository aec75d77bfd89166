//! Immutable sets that share their subsets, so that N transitive closures take linear space.

mod traversal;
mod wire;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashSet;
use xxhash_rust::xxh3::Xxh3Default;

pub use traversal::{SetCache, SetIndex, SetVisitor};
pub(crate) use wire::{SetReader, SetWriter};

/// The maximum size of a set that is copied into its supersets, and stored inline.
const MAX_SMALL_SET_SIZE: usize = 16;

/// The union of some direct members and of other sets.
///
/// A small set is a sorted list. A large one has a [`SetId`], and its supersets refer to it. Comparisons take constant
/// time and are structural: two large sets with equal members differ if they were built from different subsets.
pub struct SharedSet<T>(Arc<Node<T>>);

/// The hash of a large set's direct members and subsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SetId(u128);

struct Node<T> {
    /// `None` for a small set, which has no subsets.
    id: Option<SetId>,
    members: Box<[T]>,
    /// All are large.
    subsets: Vec<SharedSet<T>>,
}

impl<T: Clone + Ord + Hash> SharedSet<T> {
    /// Returns the union of `members` and `sets`.
    pub fn from_parts(mut members: Vec<T>, sets: Vec<Self>) -> Self {
        let mut subsets = Vec::new();
        for set in sets {
            match set.id() {
                Some(_) => subsets.push(set),
                None => members.extend_from_slice(set.direct_members()),
            }
        }
        members.sort_unstable();
        members.dedup();
        subsets.sort_unstable();
        subsets.dedup();
        if let ([], [only]) = (&members[..], &subsets[..]) {
            return only.clone();
        }
        let id = (members.len() > MAX_SMALL_SET_SIZE || !subsets.is_empty()).then(|| {
            let mut hasher = Xxh3Default::new();
            (&members, &subsets).hash(&mut hasher);
            SetId(hasher.digest128())
        });
        Self(Arc::new(Node { id, members: members.into(), subsets }))
    }

    /// Returns the union of this set and `other`. Repeating the call with the same `other` adds nothing.
    pub fn union(&self, other: &Self) -> Self {
        if self == other || self.subsets().contains(other) {
            return self.clone();
        }
        let is_direct = |member: &T| self.direct_members().binary_search(member).is_ok();
        if other.id().is_none() && other.direct_members().iter().all(is_direct) {
            return self.clone();
        }
        Self::from_parts(Vec::new(), vec![self.clone(), other.clone()])
    }

    /// Lists all members in order. This takes time linear in their number, so code that handles a set for each
    /// object uses a [`SetCache`] or a [`SetVisitor`] instead.
    pub fn list_members(&self) -> Vec<&T> {
        let mut members = SetVisitor::default().visit_members(self);
        if !self.subsets().is_empty() {
            members.sort_unstable();
            members.dedup();
        }
        members
    }

    /// Whether `member` is in the set. This searches every subset.
    pub fn contains(&self, member: &T) -> bool {
        let is_direct = |set: &Self| set.direct_members().binary_search(member).is_ok();
        is_direct(self) || self.list_large_sets(&mut |_| true).into_iter().any(is_direct)
    }
}

impl<T> SharedSet<T> {
    /// The ID of a large set, or `None` for a small one.
    pub fn id(&self) -> Option<SetId> {
        self.0.id
    }

    /// The sorted members that the set has besides those of its subsets.
    pub fn direct_members(&self) -> &[T] {
        &self.0.members
    }

    /// The large sets that this one includes directly.
    pub fn subsets(&self) -> &[Self] {
        &self.0.subsets
    }

    /// Whether the set has no members.
    pub fn is_empty(&self) -> bool {
        self.id().is_none() && self.direct_members().is_empty()
    }

    /// Lists this set, if it is large, and its transitive subsets, each after its own subsets. A set for which
    /// `should_enter` returns false is omitted and not searched.
    pub fn list_large_sets(&self, should_enter: &mut dyn FnMut(&Self) -> bool) -> Vec<&Self> {
        if self.id().is_none() || !should_enter(self) {
            return Vec::new();
        }
        let (mut sets, mut visited) = (Vec::new(), HashSet::default());
        let mut path = vec![(self, self.subsets().iter())];
        while let Some((set, subsets)) = path.last_mut() {
            match subsets.find(|subset| visited.insert(subset.id()) && should_enter(subset)) {
                Some(subset) => path.push((subset, subset.subsets().iter())),
                None => {
                    sets.push(*set);
                    path.pop();
                }
            }
        }
        sets
    }

    fn get_comparison_key(&self) -> (Option<SetId>, &[T]) {
        (self.id(), if self.id().is_some() { &[] } else { self.direct_members() })
    }
}

/// Iterative, since a chain of dependencies nests subsets without a bound.
impl<T> Drop for Node<T> {
    fn drop(&mut self) {
        while let Some(subset) = self.subsets.pop() {
            if let Some(mut node) = Arc::into_inner(subset.0) {
                self.subsets.append(&mut node.subsets);
            }
        }
    }
}

impl<T> Clone for SharedSet<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for SharedSet<T> {
    fn default() -> Self {
        Self(Arc::new(Node { id: None, members: Box::default(), subsets: Vec::new() }))
    }
}

impl<T: Clone + Ord + Hash> FromIterator<T> for SharedSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Self::from_parts(members.into_iter().collect(), Vec::new())
    }
}

impl<T: Clone + Ord + Hash, const N: usize> From<[T; N]> for SharedSet<T> {
    fn from(members: [T; N]) -> Self {
        Self::from_parts(members.into(), Vec::new())
    }
}

impl<T: PartialEq> PartialEq for SharedSet<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.get_comparison_key() == other.get_comparison_key()
    }
}

impl<T: Eq> Eq for SharedSet<T> {}

impl<T: Ord> PartialOrd for SharedSet<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for SharedSet<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.get_comparison_key().cmp(&other.get_comparison_key())
    }
}

impl<T: Hash> Hash for SharedSet<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get_comparison_key().hash(state);
    }
}

impl<T: fmt::Debug> fmt::Debug for SharedSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(SetVisitor::default().visit_members(self)).finish()
    }
}

impl fmt::Display for SetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
