//! Checks a value against a type, or against the refinements of an unknown.

use super::{Kind, Value};
use crate::{PathError, Step, Type};

impl Value {
    /// Checks that the value has type `ty`, without conversion. `Dynamic` matches any type.
    pub fn check_conformance(&self, ty: &Type) -> Result<(), PathError> {
        if matches!(ty, Type::Dynamic) { Ok(()) } else { self.ty().check_conformance(ty) }
    }

    /// Whether `actual` satisfies the type and refinements of this unknown. If `self` is known, `actual` must equal
    /// it. Marks are ignored.
    pub fn is_satisfied_by(&self, actual: &Value) -> bool {
        match &self.kind {
            Kind::Unknown(unknown) => {
                (actual.is_untyped() || actual.check_conformance(&unknown.ty).is_ok())
                    && unknown.refinements.allows_value(actual)
            }
            _ => self.eq_unmarked(actual),
        }
    }
}

impl Type {
    /// Checks that this type equals `expected`, in which `Dynamic` matches any type.
    pub fn check_conformance(&self, expected: &Type) -> Result<(), PathError> {
        match (self, expected) {
            _ if self == expected => Ok(()),
            (_, Self::Dynamic) => Ok(()),
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => {
                a.check_conformance(b).map_err(|error| PathError::new(format!("in the elements, {error}")))
            }
            (Self::Tuple(actual), Self::Tuple(expected)) if actual.len() == expected.len() => {
                (actual.iter().zip(&**expected)).enumerate().try_for_each(|(index, (a, b))| {
                    a.check_conformance(b).map_err(|error| error.prepend_step(Step::Index(index)))
                })
            }
            (Self::Tuple(actual), Self::Tuple(expected)) => {
                Err(PathError::new(format!("{} elements are required, not {}", expected.len(), actual.len())))
            }
            (Self::Object(actual), Self::Object(expected)) => {
                if let Some((name, _)) =
                    actual.attributes().iter().find(|(name, _)| expected.get(name).is_none())
                {
                    return Err(PathError::new(format!("the attribute {name:?} is not expected")));
                }
                expected.attributes().iter().try_for_each(|(name, expected)| match actual.get(name) {
                    Some(actual) => actual
                        .check_conformance(expected)
                        .map_err(|error| error.prepend_step(Step::Attr(name.clone()))),
                    None => Err(PathError::new(format!("the attribute {name:?} is required"))),
                })
            }
            _ => Err(PathError::new(format!(
                "{} is required, not {}",
                expected.to_name_with_article(),
                self.to_name_with_article()
            ))),
        }
    }
}
