//! Named values that are evaluated on demand, once each, in dependency order.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::{Diagnostics, Span, Value};

/// The memoized results of a [`Scope`](crate::Scope) whose names, of type `K`, refer to each other.
///
/// The scope calls [`find_pending`](Self::find_pending), then evaluates and inserts each name that it returns.
/// Nothing recurses, so a chain of references may have any length, and the scope may await between names.
pub struct LazyValues<K> {
    results: HashMap<K, Result<Value, Diagnostics>>,
}

/// The names that remain to be evaluated.
pub struct PendingNames<K> {
    /// Each name with the span of its first reference, after all of its dependencies except on a cycle.
    pub order: Vec<(K, Span)>,
    /// The cycles among those names.
    pub cycles: Vec<ReferenceCycle<K>>,
}

/// A cycle of references between names.
pub struct ReferenceCycle<K> {
    /// The first name of `path`. It is read before it is evaluated, so the scope inserts a result for it first.
    pub name: K,
    /// Each name on the cycle, with the span of the reference that reached it.
    pub path: Vec<(K, Span)>,
    /// The reference from the last name of `path` to the first.
    pub closing_span: Span,
}

impl<K> Default for LazyValues<K> {
    fn default() -> Self {
        Self { results: HashMap::default() }
    }
}

impl<K: Clone + Eq + Hash> LazyValues<K> {
    /// Returns the result stored for `name`.
    pub fn get(&self, name: &K) -> Option<&Result<Value, Diagnostics>> {
        self.results.get(name)
    }

    /// Stores the `result` of `name`, without duplicate diagnostics.
    pub fn insert(&mut self, name: K, mut result: Result<Value, Diagnostics>) {
        // Two references to one failed name would otherwise double the diagnostics at each level.
        if let Err(diagnostics) = &mut result {
            let mut seen = HashSet::default();
            diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
        }
        self.results.insert(name, result);
    }

    /// Finds the names without a result among `roots` and their transitive dependencies.
    pub fn find_pending(
        &self,
        roots: Vec<(K, Span)>,
        find_dependencies: impl Fn(&K, &Span) -> Vec<(K, Span)>,
    ) -> PendingNames<K> {
        let (mut order, mut cycles, mut visited) = (Vec::new(), Vec::new(), HashSet::default());
        let (mut path, mut depths) = (Vec::<(K, Span)>::new(), HashMap::<K, usize>::default());
        let mut unvisited = vec![roots.into_iter()];
        while let Some(siblings) = unvisited.last_mut() {
            match siblings.next() {
                None => {
                    unvisited.pop();
                    visited.extend(path.last().map(|(name, _)| name.clone()));
                    order.extend(path.pop());
                }
                Some((name, _)) if visited.contains(&name) || self.results.contains_key(&name) => {}
                Some((name, closing_span)) if let Some(&depth) = depths.get(&name) => {
                    visited.insert(name.clone());
                    cycles.push(ReferenceCycle { name, path: path[depth..].to_vec(), closing_span });
                }
                Some((name, span)) => {
                    unvisited.push(find_dependencies(&name, &span).into_iter());
                    depths.insert(name.clone(), path.len());
                    path.push((name, span));
                }
            }
        }
        PendingNames { order, cycles }
    }
}
