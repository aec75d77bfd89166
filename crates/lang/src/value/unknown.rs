//! Unknown values and their refinements.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::{Kind, Value};
use crate::{Number, Str, Type};

/// The maximum length at which an unknown list of known length is expanded to a list of unknown elements.
const MAX_EXPANDED_LENGTH: usize = 1 << 20;

/// A value that is not known until apply.
#[derive(Clone, PartialEq, Eq)]
pub struct Unknown {
    /// Its type, or `Dynamic` if that is unknown too.
    pub ty: Type,
    /// The constraints on its final value.
    pub refinements: Refinements,
}

/// Constraints on the final value of an unknown. The default has none.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refinements {
    /// Whether the value is known not to be null. The other fields apply only to a non-null value.
    #[serde(skip_serializing_if = "is_default")]
    pub not_null: bool,
    /// The known prefix of a string.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Str,
    /// The lower bound of a number.
    #[serde(skip_serializing_if = "is_default")]
    pub min: Option<Bound>,
    /// The upper bound of a number.
    #[serde(skip_serializing_if = "is_default")]
    pub max: Option<Bound>,
    /// The minimum length of a collection.
    #[serde(skip_serializing_if = "is_default")]
    pub min_length: usize,
    /// The maximum length of a collection.
    #[serde(skip_serializing_if = "is_default")]
    pub max_length: Option<usize>,
}

fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

/// The lower or upper bound of a range of numbers.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound {
    /// The endpoint.
    pub value: Number,
    /// Whether `value` is in the range.
    pub inclusive: bool,
}

impl Refinements {
    /// A value that is not null, with no other constraint.
    pub fn not_null() -> Self {
        Self { not_null: true, ..Self::default() }
    }

    /// A non-null string that consists of `start` followed by unknown text.
    pub fn with_prefix(start: &str) -> Self {
        Self { prefix: find_stable_prefix(start), ..Self::not_null() }
    }

    /// A non-null collection with a length from `min_length` to `max_length`, inclusive.
    pub fn with_length(min_length: usize, max_length: Option<usize>) -> Self {
        Self { min_length, max_length, ..Self::not_null() }
    }

    /// A non-null number from `min` to `max`, inclusive.
    pub fn with_range(min: Option<Number>, max: Option<Number>) -> Self {
        let bound = |value| Bound { value, inclusive: true };
        Self { min: min.map(bound), max: max.map(bound), ..Self::not_null() }
    }

    /// Whether `value`, which must have the matching type, can satisfy these refinements.
    pub(super) fn allows_value(&self, value: &Value) -> bool {
        let exceeds_bound = |bound: &Option<Bound>, number: &Number, ordering| {
            bound.as_ref().is_some_and(|bound| match number.cmp_exact(&bound.value) {
                Ordering::Equal => !bound.inclusive,
                order => order == ordering,
            })
        };
        match &value.kind {
            Kind::Null(_) => !self.not_null,
            Kind::String(text) => text.starts_with(self.prefix.as_str()),
            Kind::Number(n) => {
                !exceeds_bound(&self.min, n, Ordering::Less)
                    && !exceeds_bound(&self.max, n, Ordering::Greater)
            }
            Kind::List(_) | Kind::Set(_) | Kind::Map(_) => {
                let range = value.to_refinements();
                range.max_length.is_none_or(|max_length| max_length >= self.min_length)
                    && self.max_length.is_none_or(|max_length| max_length >= range.min_length)
            }
            _ => true,
        }
    }

    /// Keeps only the refinements that apply to `ty`.
    fn restrict_to_type(self, ty: &Type) -> Self {
        let base = Self { not_null: self.not_null, ..Self::default() };
        let finite = |bound: Option<Bound>| bound.filter(|bound| !bound.value.is_infinite());
        match ty {
            Type::Dynamic => Self::default(),
            Type::String => Self { prefix: self.prefix, ..base },
            Type::Number => Self { min: finite(self.min), max: finite(self.max), ..base },
            Type::List(_) | Type::Set(_) | Type::Map(_) => {
                Self { min_length: self.min_length, max_length: self.max_length, ..base }
            }
            _ => base,
        }
    }

    /// Returns the known value, or the collection of known length, if these refinements allow only one.
    fn to_unique_value(&self, ty: &Type) -> Option<Value> {
        let length = self
            .max_length
            .filter(|max_length| *max_length == self.min_length && *max_length <= MAX_EXPANDED_LENGTH);
        let unknowns = |element: &Type, count| vec![Value::unknown(element.clone()); count];
        match (ty, length) {
            _ if !self.not_null => None,
            (Type::List(element), Some(count)) => {
                Some(Value::list((**element).clone(), unknowns(element, count)))
            }
            (Type::Set(element), Some(count @ 0..=1)) => {
                Some(Value::set((**element).clone(), unknowns(element, count)))
            }
            (Type::Map(element), Some(0)) => Some(Value::map((**element).clone(), [])),
            _ => self
                .min
                .as_ref()
                .filter(|min| min.inclusive && self.min == self.max)
                .map(|min| Value::number(&min.value)),
        }
    }
}

/// Returns the prefix of `text` that normalization cannot change when more text is appended: the last grapheme
/// cluster may combine with following characters.
fn find_stable_prefix(text: &str) -> Str {
    let text = Str::from(text).into_normalized();
    let ends_in_delimiter = text.ends_with(|c| "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(c));
    if ends_in_delimiter {
        return text;
    }
    let last = text.grapheme_indices(true).next_back().map_or(0, |(start, _)| start);
    Str::from(text.get(..last).unwrap_or_default())
}

impl Value {
    /// An unknown value of type `ty`, which may be null.
    pub fn unknown(ty: Type) -> Self {
        Self::refined(ty, Refinements::default())
    }

    /// A non-null unknown value of type `ty`. The refinement is dropped if `ty` is `Dynamic`.
    pub fn unknown_not_null(ty: Type) -> Self {
        Self::refined(ty, Refinements::not_null())
    }

    /// An unknown value with `refinements`, or a known value if they allow only one.
    pub fn refined(ty: Type, refinements: Refinements) -> Self {
        let refinements = refinements.restrict_to_type(&ty);
        refinements.to_unique_value(&ty).unwrap_or_else(|| {
            let mut value = Self::leaf(Kind::Unknown(Arc::new(Unknown { ty, refinements })));
            value.summary.has_unknown = true;
            value
        })
    }

    /// Adds the not-null refinement if the value is unknown.
    pub fn refine_not_null(self) -> Self {
        match &self.kind {
            Kind::Unknown(unknown) if !unknown.refinements.not_null => {
                let refinements = Refinements { not_null: true, ..unknown.refinements.clone() };
                Self::refined(unknown.ty.clone(), refinements).with_marks(self.marks)
            }
            _ => self,
        }
    }

    /// Returns the refinements of an unknown, or the tightest refinements that a known value satisfies.
    pub fn to_refinements(&self) -> Refinements {
        match &self.kind {
            Kind::Unknown(unknown) => unknown.refinements.clone(),
            Kind::Null(_) => Refinements::default(),
            Kind::String(text) => Refinements { prefix: text.clone(), ..Refinements::not_null() },
            Kind::Number(number) => Refinements::with_range(Some(number.clone()), Some(number.clone())),
            Kind::Set(elements) if !self.is_wholly_known() => {
                Refinements::with_length(1, Some(elements.len()))
            }
            _ => Refinements::with_length(self.length().unwrap_or(0), self.length()),
        }
    }

    /// Whether the value is known or refined not to be null.
    pub fn is_not_null(&self) -> bool {
        match &self.kind {
            Kind::Unknown(unknown) => unknown.refinements.not_null,
            _ => !self.is_null(),
        }
    }

    /// Returns the value with each unknown replaced by null.
    pub fn replace_unknown_with_null(&self) -> Value {
        match &self.kind {
            _ if self.is_wholly_known() => self.clone(),
            Kind::Unknown(unknown) => Self::null(unknown.ty.clone()).with_marks(self.marks),
            _ => self.map_children(|_, child| child.replace_unknown_with_null()),
        }
    }
}
