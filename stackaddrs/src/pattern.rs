//! Sets of addresses, and an index that finds the ones that overlap without comparing every pair.

use std::collections::BTreeMap;

use lang::Str;

use crate::{Call, Key, ModuleInstance, Prefix, Resource, ResourceInstance, Target};

/// The name and key of each step of an address. It matches that address and its descendants. [`Key::Any`] matches
/// any key, and no key.
#[derive(Clone, PartialEq)]
pub struct AddressPattern(Vec<PatternStep>);

type PatternStep = (StepName, Option<Key>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum StepName {
    Stack(Str),
    Component(Str),
    Module(Str),
    Resource(Resource),
}

impl AddressPattern {
    /// The pattern of an absolute address.
    pub fn from_prefix(prefix: &Prefix) -> Self {
        let mut steps: Vec<_> = convert_calls(StepName::Stack, prefix.stack.steps()).collect();
        if let Some((component, target)) = &prefix.component {
            steps.push((StepName::Component(component.name.clone()), component.key.clone()));
            steps.extend(Self::from_target(target).0);
        }
        Self(steps)
    }

    /// The pattern of an address within a component.
    pub fn from_target(target: &Target) -> Self {
        Self::from_parts(&target.module, target.resource.clone())
    }

    /// The pattern of one resource instance within a component.
    pub fn from_instance(instance: &ResourceInstance) -> Self {
        Self::from_parts(&instance.module, Some((instance.resource.clone(), instance.key.clone())))
    }

    fn from_parts(module: &ModuleInstance, resource: Option<(Resource, Option<Key>)>) -> Self {
        let resource = resource.map(|(resource, key)| (StepName::Resource(resource), key));
        Self(convert_calls(StepName::Module, module.steps()).chain(resource).collect())
    }

    /// Makes a last step that has no key match every key, as it does in a target.
    pub fn with_wildcard_last_key(mut self) -> Self {
        if let Some((_, key @ None)) = self.0.last_mut() {
            *key = Some(Key::Any);
        }
        self
    }

    /// Whether some address matches both patterns.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|((name, key), (other_name, other_key))| {
            name == other_name && (key == other_key || [key, other_key].contains(&&Some(Key::Any)))
        })
    }

    /// Whether this is a descendant of `other`, or one of its instances.
    pub(crate) fn is_inside(&self, other: &Self) -> bool {
        let specificity =
            |Self(steps): &Self| (steps.len(), steps.last().is_some_and(|(_, key)| *key != Some(Key::Any)));
        self.overlaps(other) && specificity(self) > specificity(other)
    }
}

fn convert_calls(kind: fn(Str) -> StepName, calls: &[Call]) -> impl Iterator<Item = PatternStep> {
    calls.iter().map(move |call| (kind(call.name.clone()), call.key.clone()))
}

/// Values by [`AddressPattern`], as a trie.
#[derive(Clone)]
pub struct AddressIndex<V>(Vec<TrieNode<V>>);

#[derive(Clone)]
struct TrieNode<V> {
    children: BTreeMap<StepName, BTreeMap<Option<Key>, usize>>,
    values: Vec<V>,
}

impl<V> Default for AddressIndex<V> {
    fn default() -> Self {
        Self(vec![TrieNode { children: BTreeMap::new(), values: Vec::new() }])
    }
}

impl<V> AddressIndex<V> {
    /// Adds `value`, and returns all values of `pattern` in insertion order.
    pub fn insert(&mut self, pattern: AddressPattern, value: V) -> &[V] {
        let mut node = 0;
        for (name, key) in pattern.0 {
            let node_count = self.0.len();
            node = *self.0[node].children.entry(name).or_default().entry(key).or_insert(node_count);
            if node == node_count {
                self.0.push(TrieNode { children: BTreeMap::new(), values: Vec::new() });
            }
        }
        self.0[node].values.push(value);
        &self.0[node].values
    }

    /// Returns the values of each pattern that overlaps `pattern`, in no particular order.
    pub fn find_overlapping(&self, pattern: &AddressPattern) -> Vec<&[V]> {
        let (mut groups, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((node, depth)) = pending.pop() {
            let TrieNode { children, values } = &self.0[node];
            groups.extend((!values.is_empty()).then_some(&values[..]));
            let mut add_child = |child: &usize| pending.push((*child, depth + 1));
            match pattern.0.get(depth).map(|(name, key)| (children.get(name), key)) {
                None => children.values().flat_map(BTreeMap::values).for_each(&mut add_child),
                Some((None, _)) => {}
                Some((Some(by_key), Some(Key::Any))) => by_key.values().for_each(&mut add_child),
                Some((Some(by_key), key)) => {
                    [by_key.get(key), by_key.get(&Some(Key::Any))]
                        .into_iter()
                        .flatten()
                        .for_each(&mut add_child);
                }
            }
        }
        groups
    }
}

/// Targets that are matched against many instances.
#[derive(Clone, Default)]
pub struct TargetSet(AddressIndex<Target>);

impl TargetSet {
    /// Indexes `targets`.
    pub fn new(targets: &[Target]) -> Self {
        let mut index = AddressIndex::default();
        for target in targets {
            index.insert(AddressPattern::from_target(target).with_wildcard_last_key(), target.clone());
        }
        Self(index)
    }

    /// Whether any target selects `instance`.
    pub fn contains(&self, instance: &ResourceInstance) -> bool {
        !self.find_by_instance(instance).is_empty()
    }

    /// Whether a target may select `instance` once its unknown keys are known.
    pub fn overlaps(&self, instance: &ResourceInstance) -> bool {
        self.0
            .find_overlapping(&AddressPattern::from_instance(instance))
            .into_iter()
            .flatten()
            .next()
            .is_some()
    }

    /// Lists the targets that select `instance`.
    pub fn find_by_instance(&self, instance: &ResourceInstance) -> Vec<&Target> {
        let groups = self.0.find_overlapping(&AddressPattern::from_instance(instance));
        groups.into_iter().flatten().filter(|target| target.contains(instance)).collect()
    }

    /// Lists the targets that select any instance of `block`.
    pub fn find_by_block(&self, block: &crate::ConfigResource) -> Vec<&Target> {
        let modules = block.module.steps().iter().map(|name| StepName::Module(name.clone()));
        let names = modules.chain([StepName::Resource(block.resource.clone())]);
        let pattern = AddressPattern(names.map(|name| (name, Some(Key::Any))).collect());
        self.0.find_overlapping(&pattern).into_iter().flatten().collect()
    }
}

/// Prefixes that are matched against many component instances.
#[derive(Clone, Default)]
pub struct PrefixSet {
    prefixes: Vec<Prefix>,
    /// Indices into `prefixes`, by their steps up to the component.
    index: AddressIndex<usize>,
}

impl PrefixSet {
    /// Indexes `prefixes`.
    pub fn new(prefixes: Vec<Prefix>) -> Self {
        let mut index = AddressIndex::default();
        for (position, Prefix { stack, component }) in prefixes.iter().enumerate() {
            let component = component.as_ref().map(|(call, _)| (call.clone(), Target::default()));
            let pattern = AddressPattern::from_prefix(&Prefix { stack: stack.clone(), component });
            index.insert(pattern.with_wildcard_last_key(), position);
        }
        Self { prefixes, index }
    }

    /// Whether the set has no prefix.
    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }

    /// Lists in their original order the prefixes that may select a part of `instance`, whose keys may be unknown.
    pub fn find_candidates(&self, instance: &crate::ComponentInstance) -> Vec<&Prefix> {
        if self.is_empty() {
            return Vec::new();
        }
        let component = (StepName::Component(instance.name.clone()), instance.key.clone());
        let steps = convert_calls(StepName::Stack, instance.stack.steps()).chain([component]);
        let mut positions = self.index.find_overlapping(&AddressPattern(steps.collect())).concat();
        positions.sort_unstable();
        positions.into_iter().map(|position| &self.prefixes[position]).collect()
    }
}
