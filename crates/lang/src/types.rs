//! Types and type constraints.

use std::fmt;
use std::sync::Arc;

use crate::Str;
use crate::value::{AttributeName, find_sorted_entry, sort_entries};

/// The type of a value or, with `Dynamic` or optional attributes inside, a constraint on types.
#[derive(Clone, Eq, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality is structural, with one shortcut")]
pub enum Type {
    /// `any`: a type that is not yet known.
    Dynamic,
    /// `bool`.
    Bool,
    /// `number`.
    Number,
    /// `string`.
    String,
    /// `list(T)`.
    List(Arc<Type>),
    /// `set(T)`.
    Set(Arc<Type>),
    /// `map(T)`.
    Map(Arc<Type>),
    /// `tuple([T, ...])`.
    Tuple(Arc<[Type]>),
    /// `object({name = T, ...})`.
    Object(Arc<ObjectType>),
    /// An opaque handle, with its display name.
    Capsule(Str),
}

/// The attributes of an object type.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ObjectType {
    attributes: Vec<(Str, Type)>,
    optional: Vec<Str>,
    has_dynamic: bool,
    has_optional: bool,
}

impl ObjectType {
    /// The attributes, sorted by name.
    pub fn attributes(&self) -> &[(Str, Type)] {
        &self.attributes
    }

    /// The type of one attribute.
    pub fn get(&self, name: &str) -> Option<&Type> {
        find_sorted_entry(&self.attributes, name)
    }

    /// The sorted names of the attributes that a value may omit when it is converted.
    pub fn optional(&self) -> &[Str] {
        &self.optional
    }

    /// Whether a value may omit the attribute `name` when it is converted.
    pub fn is_optional(&self, name: &str) -> bool {
        self.optional.binary_search_by(|optional| optional.as_str().cmp(name)).is_ok()
    }
}

impl Type {
    /// `list(element)`.
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    /// `set(element)`.
    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    /// `map(element)`.
    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    /// `tuple([elements])`.
    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    /// `object({attributes})`.
    pub fn object(attributes: impl IntoIterator<Item = (Str, Type)>) -> Self {
        Self::object_with_optional(attributes, [])
    }

    /// An object constraint in which the attributes named by `optional` may be omitted.
    pub fn object_with_optional(
        attributes: impl IntoIterator<Item = (Str, Type)>,
        optional: impl IntoIterator<Item = Str>,
    ) -> Self {
        let attributes = sort_entries(attributes);
        let mut optional: Vec<Str> = optional.into_iter().map(Str::into_normalized).collect();
        optional.sort();
        optional.dedup();
        let has_dynamic = attributes.iter().any(|(_, ty)| ty.has_dynamic());
        let has_optional = !optional.is_empty() || attributes.iter().any(|(_, ty)| ty.has_optional());
        Self::Object(Arc::new(ObjectType { attributes, optional, has_dynamic, has_optional }))
    }

    /// The type of an object's attribute.
    pub fn attribute(&self, name: &str) -> Option<&Type> {
        find_sorted_entry(self.attributes()?, name)
    }

    /// An object's attributes, sorted by name.
    pub fn attributes(&self) -> Option<&[(Str, Type)]> {
        match self {
            Self::Object(object) => Some(object.attributes()),
            _ => None,
        }
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// Whether this is `bool`, `number` or `string`.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Whether this is a list, set or tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Tuple(_))
    }

    /// Whether this is a map or object.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    /// Whether `Dynamic` occurs anywhere.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Object(object) => object.has_dynamic,
            Self::Tuple(elements) => elements.iter().any(Self::has_dynamic),
            _ => self.element().is_some_and(Self::has_dynamic),
        }
    }

    fn has_optional(&self) -> bool {
        match self {
            Self::Object(object) => object.has_optional,
            Self::Tuple(elements) => elements.iter().any(Self::has_optional),
            _ => self.element().is_some_and(Self::has_optional),
        }
    }

    /// The same type with every attribute required, as the types of values are.
    pub fn without_optional(&self) -> Self {
        match self {
            _ if !self.has_optional() => self.clone(),
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => {
                Self::object(object.attributes.iter().map(|(name, ty)| (name.clone(), ty.without_optional())))
            }
            _ => self.with_element(self.element().map_or(Self::Dynamic, Self::without_optional)),
        }
    }

    /// The same kind of collection with another element type. Other types are unchanged.
    pub fn with_element(&self, element: Type) -> Self {
        match self {
            Self::List(_) => Self::list(element),
            Self::Set(_) => Self::set(element),
            Self::Map(_) => Self::map(element),
            _ => self.clone(),
        }
    }

    /// A short name for messages, such as "list of string" or "object".
    pub fn to_short_name(&self) -> String {
        match self.element() {
            Some(element) => format!("{} of {}", self.keyword(), element.to_short_name()),
            None => self.keyword().to_owned(),
        }
    }

    /// The name as part of a sentence, such as "a string" or "an object".
    pub fn to_name_with_article(&self) -> String {
        match self {
            Self::Dynamic => "a value of any type".to_owned(),
            Self::Object(_) => "an object".to_owned(),
            _ => format!("a {}", self.to_short_name()),
        }
    }

    /// The keyword that starts this type's type expression.
    pub fn keyword(&self) -> &str {
        match self {
            Self::Dynamic => "any",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
            Self::Capsule(name) => name,
        }
    }
}

/// `Arc` already short-circuits on pointer equality, except for slices.
impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => {
                a == b
            }
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::Capsule(a), Self::Capsule(b)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// Writes the type as a type expression.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        f.write_str(self.keyword())?;
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => write!(f, "({element})"),
            Self::Tuple(elements) => {
                f.write_str("([")?;
                elements.iter().enumerate().try_for_each(|(index, ty)| write!(f, "{}{ty}", comma(index)))?;
                f.write_str("])")
            }
            Self::Object(object) => {
                f.write_str("({")?;
                for (index, (name, ty)) in object.attributes.iter().enumerate() {
                    let (open, close) = if object.is_optional(name) { ("optional(", ")") } else { ("", "") };
                    write!(f, "{}{} = {open}{ty}{close}", comma(index), AttributeName(name))?;
                }
                f.write_str("})")
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
