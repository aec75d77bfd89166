//! Lists, tuples, maps and objects.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::cache::CacheCell;
use super::{Kind, Summary, Value};
use crate::{Marks, Step, Str, Type};

/// The shared elements of a list, set or tuple.
#[derive(Clone)]
pub struct Seq(Arc<Shared<Value>>);

/// The shared entries of a map or object, sorted by name.
#[derive(Clone)]
pub struct Entries(Arc<Shared<(Str, Value)>>);

struct Shared<T> {
    items: Vec<T>,
    /// Set at construction for lists, sets and maps. Lazy for tuples and objects, whose type is rarely requested.
    ty: OnceLock<Type>,
    cache: CacheCell,
}

impl Seq {
    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::tuple(self.iter().map(Value::ty)))
    }

    pub(super) fn cache(&self) -> &CacheCell {
        &self.0.cache
    }

    /// The element type of a list or set; `Dynamic` for a tuple.
    pub fn element_type(&self) -> &Type {
        self.0.element_type()
    }
}

impl Entries {
    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::object(self.iter().map(|(name, value)| (name.clone(), value.ty()))))
    }

    pub(super) fn cache(&self) -> &CacheCell {
        &self.0.cache
    }

    /// The element type of a map; `Dynamic` for an object.
    pub fn element_type(&self) -> &Type {
        self.0.element_type()
    }
}

impl<T> Shared<T> {
    fn new(ty: Option<Type>, items: Vec<T>) -> Arc<Self> {
        Arc::new(Self { items, ty: ty.map_or_else(OnceLock::new, OnceLock::from), cache: CacheCell::new() })
    }

    fn element_type(&self) -> &Type {
        self.ty.get().and_then(Type::element).unwrap_or(&Type::Dynamic)
    }
}

impl Deref for Seq {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}

impl Deref for Entries {
    type Target = [(Str, Value)];

    #[inline]
    fn deref(&self) -> &[(Str, Value)] {
        &self.0.items
    }
}

impl Value {
    /// A list of `elements` that all have `element_type`. If that contains `Dynamic`, it is inferred from `elements`.
    pub fn list(element_type: Type, elements: Vec<Value>) -> Self {
        Self::from_sequence(
            Kind::List,
            Some(Type::list(infer_element_type(element_type, elements.iter()))),
            elements,
        )
    }

    /// A tuple.
    pub fn tuple(elements: Vec<Value>) -> Self {
        Self::from_sequence(Kind::Tuple, None, elements)
    }

    /// A map of elements that all have `element_type`. The last of duplicate keys takes precedence.
    pub fn map(element_type: Type, entries: impl IntoIterator<Item = (Str, Value)>) -> Self {
        Self::from_sorted_map(element_type, sort_entries(entries))
    }

    /// An object. The last of duplicate names takes precedence.
    pub fn object(attributes: impl IntoIterator<Item = (Str, Value)>) -> Self {
        Self::from_sorted_object(sort_entries(attributes))
    }

    /// A map whose keys are already distinct, sorted and normalized.
    pub(crate) fn from_sorted_map(element_type: Type, entries: Vec<(Str, Value)>) -> Self {
        let element_type = infer_element_type(element_type, entries.iter().map(|(_, value)| value));
        Self::from_mapping(Kind::Map, Some(Type::map(element_type)), entries)
    }

    /// An object whose names are already distinct, sorted and normalized.
    pub(crate) fn from_sorted_object(attributes: Vec<(Str, Value)>) -> Self {
        Self::from_mapping(Kind::Object, None, attributes)
    }

    /// Builds a sequence whose type, if given, is exact.
    pub(crate) fn from_sequence(kind: fn(Seq) -> Kind, ty: Option<Type>, elements: Vec<Value>) -> Self {
        let summary = Summary::from_children(elements.iter());
        Self { kind: kind(Seq(Shared::new(ty, elements))), marks: Marks::NONE, summary }
    }

    /// Builds a map or object from sorted entries. Its type, if given, is exact.
    pub(crate) fn from_mapping(
        kind: fn(Entries) -> Kind,
        ty: Option<Type>,
        entries: Vec<(Str, Value)>,
    ) -> Self {
        let summary = Summary::from_children(entries.iter().map(|(_, value)| value));
        Self { kind: kind(Entries(Shared::new(ty, entries))), marks: Marks::NONE, summary }
    }

    /// The elements of a list, set or tuple. They do not inherit its marks.
    #[inline]
    pub fn elements(&self) -> Option<&[Value]> {
        match &self.kind {
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => Some(elements),
            _ => None,
        }
    }

    /// The entries of a map or object, sorted by name. They do not inherit its marks.
    #[inline]
    pub fn entries(&self) -> Option<&[(Str, Value)]> {
        match &self.kind {
            Kind::Map(entries) | Kind::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// One entry of a map or object. It does not inherit its marks.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Value> {
        find_sorted_entry(self.entries()?, name)
    }

    /// The number of elements or entries. For a set with unknown elements, this is an upper bound.
    #[inline]
    pub fn length(&self) -> Option<usize> {
        self.elements().map(<[_]>::len).or_else(|| self.entries().map(<[_]>::len))
    }

    /// Each element or entry, with the step to it.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Value)> {
        let step = if matches!(self.kind, Kind::Map(_)) { Step::Key } else { Step::Attr };
        let elements = self.elements().unwrap_or_default().iter().enumerate();
        let entries = self.entries().unwrap_or_default().iter();
        (elements.map(|(index, value)| (Step::Index(index), value)))
            .chain(entries.map(move |(name, value)| (step(name.clone()), value)))
    }

    /// Returns a value of the same kind and marks, with each child replaced by the result of `replace`.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Value) -> Value) -> Value {
        let Ok(value) = self.try_map_children(|step, child| Ok::<_, Infallible>(replace(step, child)));
        value
    }

    /// As [`Value::map_children`], stopping at the first error.
    pub fn try_map_children<E>(
        &self,
        mut replace: impl FnMut(Step, &Value) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let Some(length) = self.length().filter(|length| *length > 0) else { return Ok(self.clone()) };
        let mut children = Vec::with_capacity(length);
        for (step, child) in self.children() {
            children.push(replace(step, child)?);
        }
        let named = |entries: &Entries, children| {
            entries.iter().map(|(name, _)| name.clone()).zip(children).collect()
        };
        // The replacements may have a different type, so the element type is inferred again.
        let rebuilt = match &self.kind {
            Kind::List(_) => Self::list(Type::Dynamic, children),
            Kind::Set(_) => Self::set(Type::Dynamic, children),
            Kind::Map(entries) => Self::from_sorted_map(Type::Dynamic, named(entries, children)),
            Kind::Object(entries) => Self::from_sorted_object(named(entries, children)),
            _ => Self::tuple(children),
        };
        Ok(rebuilt.marked(self.marks))
    }
}

/// Returns `declared` if it contains no `Dynamic`, and otherwise the type of the first typed element.
pub(super) fn infer_element_type<'v>(declared: Type, mut elements: impl Iterator<Item = &'v Value>) -> Type {
    if !declared.has_dynamic() {
        return declared;
    }
    elements.find(|element| !element.is_untyped()).map_or(declared, Value::ty)
}

/// Normalizes and sorts names. The last of duplicate names takes precedence.
pub(crate) fn sort_entries<T>(entries: impl IntoIterator<Item = (Str, T)>) -> Vec<(Str, T)> {
    sort_normalized_entries(entries.into_iter().map(|(name, item)| (name.into_normalized(), item)).collect())
}

/// Like [`sort_entries`], for names that are already normalized, such as the keys of a value.
pub(crate) fn sort_normalized_entries<T>(mut entries: Vec<(Str, T)>) -> Vec<(Str, T)> {
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, earlier| {
            let same = later.0 == earlier.0;
            if same {
                std::mem::swap(later, earlier);
            }
            same
        });
    }
    entries
}

/// Returns the value for `name` in `entries`, which must be sorted by name.
#[inline]
pub(crate) fn find_sorted_entry<'e, T>(entries: &'e [(Str, T)], name: &str) -> Option<&'e T> {
    let index = entries.binary_search_by(|(candidate, _)| candidate.as_str().cmp(name)).ok()?;
    entries.get(index).map(|(_, item)| item)
}
