//! The key rule, address mapping and ordering that all kinds of move share.

use crate::{
    AddressIndex, AddressPattern, Call, ComponentInstance, Key, ModuleInstance, Prefix, ResourceInstance,
    StackInstance, Target,
};

/// The source and destination of a `moved` block or state edit.
///
/// If neither endpoint ends in a key, every instance moves and keeps its key. Otherwise one instance moves,
/// and an endpoint without a key names the keyless instance.
pub struct Move<'a, T> {
    /// The source address.
    pub from: &'a T,
    /// The destination address.
    pub to: &'a T,
}

impl Move<'_, Target> {
    /// Whether every instance moves and keeps its key.
    pub fn keeps_keys(&self) -> bool {
        keeps_keys(self.from.get_last_key(), self.to.get_last_key())
    }

    /// Returns the address of `instance` after the move, or `None` if it does not move.
    ///
    /// The endpoints are relative to the first `module_depth` module steps of `instance`, which are kept.
    pub fn map_address(&self, instance: &ResourceInstance, module_depth: usize) -> Option<ResourceInstance> {
        let (outer, inner) = instance.module.steps().split_at_checked(module_depth)?;
        let (from_steps, to_steps) = (self.from.module.steps(), self.to.module.steps());
        let (steps, resource, key) = match (&self.from.resource, &self.to.resource) {
            (None, None) => {
                (map_steps(from_steps, to_steps, inner)?, &instance.resource, instance.key.clone())
            }
            (Some((from, from_key)), Some((to, to_key)))
                if inner == from_steps && *from == instance.resource =>
            {
                (to_steps.to_vec(), to, map_key(from_key, to_key, &instance.key)?)
            }
            _ => return None,
        };
        let module = ModuleInstance::from_steps([outer, &steps].concat());
        Some(ResourceInstance { module, resource: resource.clone(), key })
    }
}

impl Move<'_, StackInstance> {
    /// Returns the address of `instance` after the move, or `None` if it does not move.
    pub fn map_address(&self, instance: &ComponentInstance) -> Option<ComponentInstance> {
        let steps = map_steps(self.from.steps(), self.to.steps(), instance.stack.steps())?;
        Some(ComponentInstance { stack: StackInstance::from_steps(steps), ..instance.clone() })
    }
}

impl Move<'_, ComponentInstance> {
    /// Returns the address of `instance` after the move, or `None` if it does not move.
    pub fn map_address(&self, instance: &ComponentInstance) -> Option<ComponentInstance> {
        if self.from.to_component() != instance.to_component() {
            return None;
        }
        Some(self.to.to_component().to_instance(map_key(&self.from.key, &self.to.key, &instance.key)?))
    }
}

impl Move<'_, Prefix> {
    /// Whether every instance moves and keeps its key.
    pub fn keeps_keys(&self) -> bool {
        keeps_keys(self.from.get_last_key(), self.to.get_last_key())
    }

    /// Returns the sets of addresses that the move reads and writes.
    pub fn to_pattern(&self) -> MovePattern {
        let [from, to] = [self.from, self.to].map(|prefix| {
            let pattern = AddressPattern::from_prefix(prefix);
            if self.keeps_keys() { pattern.with_wildcard_last_key() } else { pattern }
        });
        MovePattern { from, to }
    }
}

fn keeps_keys(from: Option<&Key>, to: Option<&Key>) -> bool {
    from.is_none() && to.is_none()
}

/// Returns the key of the instance `key` after a move between the keys `from` and `to`, or `None` if that
/// instance does not move.
fn map_key(from: &Option<Key>, to: &Option<Key>, key: &Option<Key>) -> Option<Option<Key>> {
    if keeps_keys(from.as_ref(), to.as_ref()) { Some(key.clone()) } else { (from == key).then(|| to.clone()) }
}

/// Replaces the prefix `from` of `steps` with `to`, or returns `None` if `from` does not match.
fn map_steps(from: &[Call], to: &[Call], steps: &[Call]) -> Option<Vec<Call>> {
    let Some(((from_last, from), (to_last, to))) = from.split_last().zip(to.split_last()) else {
        return Some([to, steps.strip_prefix(from)?].concat());
    };
    let (call, rest) =
        steps.strip_prefix(from)?.split_first().filter(|(call, _)| call.name == from_last.name)?;
    let moved = Call::new(to_last.name.clone(), map_key(&from_last.key, &to_last.key, &call.key)?);
    Some([to, &[moved], rest].concat())
}

/// The endpoints of a move as sets of addresses, for comparison with other moves.
pub struct MovePattern {
    from: AddressPattern,
    to: AddressPattern,
}

impl MovePattern {
    /// Whether `other` has the same source and a different destination.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.from == other.from && self.to != other.to
    }

    /// Whether this move must be applied before `next`.
    pub fn must_precede(&self, next: &Self) -> bool {
        // A move inside an object that also moves is written with that object's new address.
        if self.from.is_inside(&next.to) && self.to.is_inside(&next.to) {
            return false;
        }
        self.to.overlaps(&next.from) || self.from.is_inside(&next.from) || next.to.is_inside(&self.to)
    }

    /// Returns the indices of the first two of `patterns` that conflict, or else each pair of which the first must
    /// precede the second.
    pub fn list_constraints(patterns: &[Self]) -> Result<Vec<(usize, usize)>, (usize, usize)> {
        let (mut sources, mut destinations) = (AddressIndex::default(), AddressIndex::default());
        for (index, pattern) in patterns.iter().enumerate() {
            let first = sources.insert(pattern.from.clone(), index)[0];
            if patterns[first].conflicts_with(pattern) {
                return Err((first, index));
            }
            destinations.insert(pattern.to.clone(), index);
        }
        let mut pairs = Vec::new();
        for (index, Self { from, to }) in patterns.iter().enumerate() {
            // The moves of one group have equal endpoints, so many moves to one address are not compared in pairs.
            let mut successors = sources.find_overlapping(to);
            successors.extend(
                sources
                    .find_overlapping(from)
                    .into_iter()
                    .filter(|group| from.is_inside(&patterns[group[0]].from)),
            );
            successors.extend(
                destinations
                    .find_overlapping(to)
                    .into_iter()
                    .filter(|group| patterns[group[0]].to.is_inside(to)),
            );
            let is_successor =
                |next: &&usize| **next != index && patterns[index].must_precede(&patterns[**next]);
            pairs.extend(successors.into_iter().flatten().filter(is_successor).map(|next| (index, *next)));
        }
        pairs.sort_unstable_by_key(|&(first, second)| (first.max(second), first.min(second), first));
        pairs.dedup();
        Ok(pairs)
    }
}
