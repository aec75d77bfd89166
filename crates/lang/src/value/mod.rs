//! Values: immutable and cheap to clone, with constant-time tests for nested unknowns and marks.

mod cache;
mod collection;
mod conformance;
mod display;
mod equality;
mod marking;
mod set;
mod unknown;

use std::any::Any;
use std::sync::Arc;

pub use collection::{Entries, Seq};
pub(crate) use collection::{find_sorted_entry, sort_entries, sort_normalized_entries};
pub use display::{AttributeName, Quoted};
pub use unknown::{Bound, Refinements, Unknown};

use crate::{Marks, Number, Str, Type};

/// A value of the language, with its marks.
#[derive(Clone)]
pub struct Value {
    kind: Kind,
    marks: Marks,
    summary: Summary,
}

/// The content of a value, without its marks.
#[derive(Clone)]
pub enum Kind {
    /// The absence of a value of this type.
    Null(Type),
    /// A value that is not known until apply.
    Unknown(Arc<Unknown>),
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// Text in Unicode normalization form C (NFC).
    String(Str),
    /// Elements of one type, in order.
    List(Seq),
    /// Distinct, unmarked elements of one type, in Terraform's order.
    Set(Seq),
    /// Elements of any types, in order.
    Tuple(Seq),
    /// Elements of one type, sorted by key.
    Map(Entries),
    /// Attributes of any types, sorted by name.
    Object(Entries),
    /// An opaque handle.
    Capsule(Arc<Capsule>),
}

/// An opaque value that expressions can pass but not inspect.
pub struct Capsule {
    type_name: Str,
    payload: Arc<dyn Any + Send + Sync>,
}

/// Aggregates over a value's descendants, computed at construction. Packed so that a `Value` takes four words.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Summary {
    size: u32,
    depth: u8,
    inner_marks: Marks,
    has_unknown: bool,
}

impl Summary {
    const LEAF: Self = Self { size: 1, depth: 0, inner_marks: Marks::NONE, has_unknown: false };

    #[inline]
    fn from_children<'v>(children: impl Iterator<Item = &'v Value>) -> Self {
        children.fold(Self { depth: 1, ..Self::LEAF }, |summary, child| Self {
            size: summary.size.saturating_add(child.summary.size),
            depth: summary.depth.max(child.summary.depth.saturating_add(1)),
            inner_marks: summary.inner_marks | child.deep_marks(),
            has_unknown: summary.has_unknown | child.summary.has_unknown,
        })
    }
}

impl Value {
    #[inline]
    const fn leaf(kind: Kind) -> Self {
        Self { kind, marks: Marks::NONE, summary: Summary::LEAF }
    }

    /// The null of a type. The literal `null` has the type `Dynamic`.
    pub fn null(ty: Type) -> Self {
        Self::leaf(Kind::Null(ty))
    }

    /// `true` or `false`.
    #[inline]
    pub const fn bool(value: bool) -> Self {
        Self::leaf(Kind::Bool(value))
    }

    /// A number.
    #[inline]
    pub fn number(value: impl Into<Number>) -> Self {
        Self::leaf(Kind::Number(value.into()))
    }

    /// A string. `text` is normalized to NFC.
    #[inline]
    pub fn string(text: impl Into<Str>) -> Self {
        Self::leaf(Kind::String(text.into().into_normalized()))
    }

    /// A string from `text` that is already in NFC, such as a map key.
    #[inline]
    pub(crate) fn from_normalized_string(text: Str) -> Self {
        Self::leaf(Kind::String(text))
    }

    /// An opaque handle. Two are equal when they hold the same `Arc`.
    pub fn capsule(type_name: Str, payload: Arc<dyn Any + Send + Sync>) -> Self {
        Self::leaf(Kind::Capsule(Arc::new(Capsule { type_name, payload })))
    }

    /// The content of the value, without its marks.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The value's type. The type of a tuple or object is computed on first use and cached.
    pub fn ty(&self) -> Type {
        match &self.kind {
            Kind::Null(ty) => ty.clone(),
            Kind::Unknown(unknown) => unknown.ty.clone(),
            Kind::Bool(_) => Type::Bool,
            Kind::Number(_) => Type::Number,
            Kind::String(_) => Type::String,
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => elements.ty().clone(),
            Kind::Map(entries) | Kind::Object(entries) => entries.ty().clone(),
            Kind::Capsule(capsule) => Type::Capsule(capsule.type_name.clone()),
        }
    }

    /// Whether this is a null or unknown of type `Dynamic`.
    #[inline]
    pub fn is_untyped(&self) -> bool {
        match &self.kind {
            Kind::Null(ty) => matches!(ty, Type::Dynamic),
            Kind::Unknown(unknown) => matches!(unknown.ty, Type::Dynamic),
            _ => false,
        }
    }

    /// Whether the value is known to be null.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// Whether the top level is known. Nested values may be unknown.
    #[inline]
    pub fn is_known(&self) -> bool {
        !matches!(self.kind, Kind::Unknown(_))
    }

    /// Whether there is no unknown at any level.
    #[inline]
    pub fn is_wholly_known(&self) -> bool {
        !self.summary.has_unknown
    }

    /// The number of values in this value's tree, including itself.
    #[inline]
    pub fn size(&self) -> usize {
        self.summary.size as usize
    }

    /// The nesting depth of collections; zero for a value that is not a collection.
    #[inline]
    pub fn depth(&self) -> usize {
        usize::from(self.summary.depth)
    }

    /// The bool, ignoring marks.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(value) = self.kind { Some(value) } else { None }
    }

    /// The number, ignoring marks.
    #[inline]
    pub fn as_number(&self) -> Option<&Number> {
        if let Kind::Number(number) = &self.kind { Some(number) } else { None }
    }

    /// The text, ignoring marks.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        self.as_string().map(Str::as_str)
    }

    /// The text in a form that is cheap to clone, ignoring marks.
    #[inline]
    pub fn as_string(&self) -> Option<&Str> {
        if let Kind::String(text) = &self.kind { Some(text) } else { None }
    }

    /// The payload of a capsule, if it is a `T`.
    pub fn as_capsule<T: Any>(&self) -> Option<&T> {
        if let Kind::Capsule(capsule) = &self.kind { capsule.payload.downcast_ref() } else { None }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::bool(value)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::number(number)
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Self {
        Self::string(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::string(text)
    }
}
