//! Structural equality, and the language's `==`.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Kind, Value};
use crate::Type;

impl Value {
    /// Structural equality, ignoring marks. Unknowns are the same if their types and refinements are.
    pub fn eq_unmarked(&self, other: &Value) -> bool {
        self.eq_content(other, Self::eq_unmarked)
    }

    /// Whether `other` is this value, with its marks. This takes constant time, so it is false for a large
    /// collection that is equal but was built separately.
    pub(crate) fn is_identical(&self, other: &Value) -> bool {
        const MAX_COMPARED_SIZE: usize = 32;
        if self.size() <= MAX_COMPARED_SIZE {
            return self.size() == other.size() && self == other && self.ty() == other.ty();
        }
        let is_shared = match (self.elements().zip(other.elements()), self.entries().zip(other.entries())) {
            (Some((left, right)), _) => std::ptr::eq(left, right),
            (_, Some((left, right))) => std::ptr::eq(left, right),
            _ => false,
        };
        is_shared
            && self.marks == other.marks
            && std::mem::discriminant(&self.kind) == std::mem::discriminant(&other.kind)
    }

    fn eq_content(&self, other: &Value, are_equal: fn(&Value, &Value) -> bool) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::Null(a), Kind::Null(b)) => a == b,
            (Kind::Unknown(a), Kind::Unknown(b)) => a == b,
            (Kind::Bool(a), Kind::Bool(b)) => a == b,
            (Kind::Number(a), Kind::Number(b)) => a == b,
            (Kind::String(a), Kind::String(b)) => a == b,
            (Kind::Capsule(a), Kind::Capsule(b)) => Arc::ptr_eq(&a.payload, &b.payload),
            (Kind::List(a), Kind::List(b))
            | (Kind::Set(a), Kind::Set(b))
            | (Kind::Tuple(a), Kind::Tuple(b)) => {
                a.element_type() == b.element_type() && are_items_equal(a, b, are_equal)
            }
            (Kind::Map(a), Kind::Map(b)) | (Kind::Object(a), Kind::Object(b)) => {
                a.element_type() == b.element_type()
                    && are_items_equal(a, b, |a, b| a.0 == b.0 && are_equal(&a.1, &b.1))
            }
            _ => false,
        }
    }

    /// The `==` operator. The result is unknown if it depends on unknown values, and has the marks of both operands.
    pub fn eval_equality(&self, other: &Value) -> Value {
        let result = self.try_eq(other).map_or_else(|| Value::unknown_not_null(Type::Bool), Value::bool);
        result.with_marks(self.deep_marks() | other.deep_marks())
    }

    /// Returns the result of `==` without marks, or `None` if it is unknown.
    pub fn try_eq(&self, other: &Value) -> Option<bool> {
        match (&self.kind, &other.kind) {
            (Kind::Null(_), Kind::Null(_)) => Some(true),
            (Kind::Unknown(_), Kind::Unknown(_)) => None,
            (Kind::Unknown(_), _) => other.try_eq(self),
            (_, Kind::Unknown(unknown)) => {
                let typed = !self.is_null() && !self.contains_untyped_unknown();
                let differs = typed && !unknown.ty.has_dynamic() && self.ty() != unknown.ty;
                let mismatched = !self.is_null() && self.check_conformance(&unknown.ty).is_err();
                (differs || mismatched || !unknown.refinements.allows_value(self)).then_some(false)
            }
            (Kind::Null(_), _) | (_, Kind::Null(_)) => Some(false),
            _ if self.is_wholly_known() && other.is_wholly_known() => Some(self.eq_unmarked(other)),
            _ => self.try_eq_partly_known(other),
        }
    }

    fn try_eq_partly_known(&self, other: &Value) -> Option<bool> {
        let (left, right) = (self.ty(), other.ty());
        if self.contains_untyped_unknown() || other.contains_untyped_unknown() {
            return (left.check_conformance(&right).is_err() && right.check_conformance(&left).is_err())
                .then_some(false);
        }
        match &self.kind {
            _ if left != right => return Some(false),
            // An unknown element may equal any other element. A known element that contains an unknown equals none.
            Kind::Set(_) => {
                return self.children().chain(other.children()).all(|(_, v)| v.is_known()).then_some(false);
            }
            _ if self.length() != other.length() => return Some(false),
            _ => {}
        }
        for (step, child) in self.children() {
            if !step.select_child(other).map_or(Some(false), |counterpart| child.try_eq(counterpart))? {
                return Some(false);
            }
        }
        Some(true)
    }

    fn contains_untyped_unknown(&self) -> bool {
        match &self.kind {
            Kind::Unknown(unknown) => unknown.ty.has_dynamic(),
            _ => {
                !self.is_wholly_known() && self.children().any(|(_, child)| child.contains_untyped_unknown())
            }
        }
    }
}

fn are_items_equal<T>(a: &[T], b: &[T], are_equal: impl Fn(&T, &T) -> bool) -> bool {
    std::ptr::eq(a, b) || (a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b)))
}

/// Structural equality, marks included.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.marks == other.marks && self.eq_content(other, Self::eq)
    }
}

impl Eq for Value {}

/// Marks are not hashed, so the hash is also consistent with [`Value::eq_unmarked`].
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.kind).hash(state);
        match &self.kind {
            Kind::Null(_) | Kind::Unknown(_) | Kind::Capsule(_) => {}
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => match number.to_integer() {
                Some(integer) => integer.hash(state),
                None => number.to_string().hash(state),
            },
            Kind::String(text) => text.hash(state),
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => elements.hash(state),
            Kind::Map(entries) | Kind::Object(entries) => entries.hash(state),
        }
    }
}
