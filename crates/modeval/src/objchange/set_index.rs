//! Finds the elements of a set that probably correspond to planned elements, which may be partly unknown.
//!
//! A template is a planned element whose unknown parts are at certain paths. Two elements are candidates for each
//! other if they have the same hash at the other paths.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;
use lang::{Kind, Value};

/// Each template costs one hash of every element. Elements that have no template are compared with all others.
const MAX_TEMPLATE_COUNT: usize = 64;

pub(super) struct SetIndex<'v> {
    /// The first planned element for each result of [`hash_layout`].
    templates: HashMap<u64, &'v Value>,
    planned: HashMap<u64, Vec<&'v Value>>,
    actual: HashMap<u64, Vec<&'v Value>>,
}

impl<'v> SetIndex<'v> {
    pub fn new(planned: &'v [Value], actual: &'v [Value]) -> Self {
        let mut index =
            Self { templates: HashMap::default(), planned: HashMap::default(), actual: HashMap::default() };
        for element in planned {
            if index.templates.len() < MAX_TEMPLATE_COUNT {
                index.templates.entry(hash_layout(element)).or_insert(element);
            }
            index.planned.entry(hash_known_parts(element, element)).or_default().push(element);
        }
        for template in index.templates.values() {
            for element in actual {
                index.actual.entry(hash_known_parts(template, element)).or_default().push(element);
            }
        }
        index
    }

    pub fn iter_actual_candidates(&self, planned: &Value) -> impl Iterator<Item = &'v Value> {
        self.actual.get(&hash_known_parts(planned, planned)).into_iter().flatten().copied()
    }

    pub fn iter_planned_candidates(&self, actual: &Value) -> impl Iterator<Item = &'v Value> {
        let keys = self.templates.values().map(|template| hash_known_parts(template, actual));
        keys.filter_map(|key| self.planned.get(&key)).flatten().copied()
    }
}

/// Hashes the paths of the unknown parts of `template`, and the lengths of their known prefixes.
fn hash_layout(template: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    get_known_text(template).filter(|_| !template.is_known()).map(<[u8]>::len).hash(&mut hasher);
    if has_comparable_children(template) {
        template.children().for_each(|(step, child)| (step, hash_layout(child)).hash(&mut hasher));
    }
    template.is_wholly_known().hash(&mut hasher);
    hasher.finish()
}

/// Hashes the parts of `value` that are known in `template`.
fn hash_known_parts(template: &Value, value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    if template.is_wholly_known() {
        value.hash(&mut hasher);
    } else if has_comparable_children(template) {
        for (step, child) in template.children() {
            step.select_child(value).map(|value| hash_known_parts(child, value)).hash(&mut hasher);
        }
    } else if let Some(prefix) = get_known_text(template).filter(|prefix| !prefix.is_empty()) {
        get_known_text(value).and_then(|text| text.get(..prefix.len())).hash(&mut hasher);
    }
    hasher.finish()
}

/// Whether `template` is partly known, and its children keep their paths once they are known.
fn has_comparable_children(template: &Value) -> bool {
    template.is_known() && !template.is_wholly_known() && !matches!(template.kind(), Kind::Set(_))
}

/// Returns a string, or the known prefix of an unknown value.
fn get_known_text(value: &Value) -> Option<&[u8]> {
    match value.kind() {
        Kind::Unknown(unknown) => Some(unknown.refinements.prefix.as_bytes()),
        _ => value.as_str().map(str::as_bytes),
    }
}
