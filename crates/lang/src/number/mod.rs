//! Numbers: binary floats with per-value precision, as in Terraform, and a fast path for integers.

mod arithmetic;
mod text;

use std::cmp::Ordering;
use std::sync::Arc;

use dashu_float::round::mode::HalfEven;
use dashu_float::{Context, FBig, Repr};
use dashu_int::ops::BitTest;
use dashu_int::{IBig, Sign};

use crate::limits::MAX_DECIMAL_EXPONENT;

type Float = FBig<HalfEven, 2>;

/// Bits of precision in a number read from text.
const TEXT_PRECISION: usize = 512;
/// Bits of precision in a number made from a machine integer.
const INTEGER_PRECISION: usize = 64;
/// Bits of precision in a number made from a machine float.
const FLOAT_PRECISION: usize = 53;

/// A number. It may be infinite or negative zero, but never NaN.
///
/// Results are rounded to the greater precision of their operands, so the constructor affects the digits of a later
/// division. Use [`Number::parse`] for text and `From` for counts and indices.
#[derive(Clone)]
pub struct Number(Representation);

#[derive(Clone)]
enum Representation {
    /// An integer that fits in `precision` bits.
    Small {
        value: i64,
        precision: u32,
    },
    Big(Arc<Float>),
}

/// The error of parsing a number or of an arithmetic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    /// The text is not a number.
    #[error("a number is required")]
    Syntax,
    /// The result would be NaN, as for zero divided by zero.
    #[error("the result is not a number")]
    Undefined,
    /// See [`MAX_DECIMAL_EXPONENT`].
    #[error("a number must lie between 1e-{MAX_DECIMAL_EXPONENT} and 1e{MAX_DECIMAL_EXPONENT} in size")]
    OutOfRange,
}

impl Number {
    /// Converts `value`, or returns `None` if it is NaN.
    pub fn from_f64(value: f64) -> Option<Self> {
        Self::from_f64_with_precision(value, FLOAT_PRECISION)
    }

    fn from_f64_with_precision(value: f64, precision: usize) -> Option<Self> {
        let repr = match value {
            f64::INFINITY => Repr::infinity(),
            f64::NEG_INFINITY => Repr::neg_infinity(),
            0.0 if value.is_sign_negative() => Repr::neg_zero(),
            _ => Float::try_from(value).ok()?.into_repr(),
        };
        Some(Self::from_repr(repr, precision))
    }

    /// Converts an integer of any size without rounding.
    pub fn from_integer(value: IBig) -> Self {
        let precision = value.bit_len().saturating_add(usize::from(value.sign() == Sign::Negative));
        Self::from_repr(Repr::new(value, 0), precision.max(INTEGER_PRECISION))
    }

    /// Converts `value` with the precision of a parsed literal.
    pub fn from_literal(value: i64) -> Self {
        Self(Representation::Small { value, precision: TEXT_PRECISION as u32 })
    }

    /// Wraps a value that fits in `precision` bits.
    fn from_repr(repr: Repr<2>, precision: usize) -> Self {
        let small = || {
            let shift = u32::try_from(repr.exponent()).ok().filter(|shift| *shift < 64)?;
            let value = i128::from(i64::try_from(repr.significand()).ok()?) << shift;
            Self::from_small(i64::try_from(value).ok()?, u32::try_from(precision).ok()?)
        };
        let small = if repr.is_finite() && !repr.is_neg_zero() { small() } else { None };
        small.unwrap_or_else(|| {
            Self(Representation::Big(Arc::new(Float::from_repr(repr, Context::new(precision)))))
        })
    }

    #[inline]
    fn from_small(value: i64, precision: u32) -> Option<Self> {
        (64 - value.unsigned_abs().leading_zeros() <= precision)
            .then_some(Self(Representation::Small { value, precision }))
    }

    /// Wraps a computed value, or fails if its exponent exceeds `MAX_DECIMAL_EXPONENT` in magnitude.
    fn try_from_repr(repr: Repr<2>, precision: usize) -> Result<Self, NumberError> {
        let magnitude = repr.exponent().saturating_add_unsigned(repr.significand().bit_len()).unsigned_abs();
        let limit = (MAX_DECIMAL_EXPONENT as f64 * std::f64::consts::LOG2_10) as usize + 1;
        if magnitude > limit && !repr.significand().is_zero() {
            return Err(NumberError::OutOfRange);
        }
        Ok(Self::from_repr(repr, precision))
    }

    fn to_repr(&self) -> Repr<2> {
        match &self.0 {
            Representation::Small { value, .. } => Repr::new(IBig::from(*value), 0),
            Representation::Big(float) => float.repr().clone(),
        }
    }

    fn precision(&self) -> usize {
        match &self.0 {
            Representation::Small { precision, .. } => *precision as usize,
            Representation::Big(float) => float.precision(),
        }
    }

    /// Returns the value if it is an integer in the range of `i64`.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Representation::Small { value, .. } => Some(value),
            Representation::Big(_) => self.to_integer()?.try_into().ok(),
        }
    }

    /// Returns the value if it is an integer in the range of `u64`.
    pub fn to_u64(&self) -> Option<u64> {
        self.to_integer()?.try_into().ok()
    }

    /// Returns the value if it is an integer in the range of both `i64` and `usize`.
    pub fn to_usize(&self) -> Option<usize> {
        self.to_i64()?.try_into().ok()
    }

    /// Returns the value if it is an integer.
    pub fn to_integer(&self) -> Option<IBig> {
        match &self.0 {
            Representation::Small { value, .. } => Some(IBig::from(*value)),
            Representation::Big(float) => self.is_integer().then(|| float.repr().to_int().value()),
        }
    }

    /// Returns the nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Representation::Small { value, .. } => *value as f64,
            Representation::Big(_) if self.is_zero() || self.is_infinite() => self.to_class_representative(),
            Representation::Big(float) => float.to_f64().value(),
        }
    }

    /// The exact value as `significand * 2^exponent`, unless it is infinite.
    pub fn to_binary_parts(&self) -> Option<(IBig, isize)> {
        match self {
            _ if self.is_infinite() => None,
            _ if self.is_zero() => Some((IBig::ZERO, 0)),
            _ => Some(self.to_repr().into_parts()),
        }
    }

    /// Whether the number is an integer. Infinities are not.
    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Representation::Small { .. } => true,
            Representation::Big(float) => {
                self.is_zero() || (float.repr().is_finite() && float.repr().exponent() >= 0)
            }
        }
    }

    /// Whether the number is positive or negative infinity.
    pub fn is_infinite(&self) -> bool {
        matches!(&self.0, Representation::Big(float) if float.repr().is_infinite())
    }

    /// Whether the number is positive or negative zero.
    pub fn is_zero(&self) -> bool {
        match &self.0 {
            Representation::Small { value, .. } => *value == 0,
            Representation::Big(float) => float.repr().is_neg_zero(),
        }
    }

    /// Whether the number is less than zero.
    pub fn is_negative(&self) -> bool {
        self.has_minus_sign() && !self.is_zero()
    }

    /// Whether the number is less than zero, or is negative zero.
    pub fn has_minus_sign(&self) -> bool {
        match &self.0 {
            Representation::Small { value, .. } => *value < 0,
            Representation::Big(float) => float.repr().sign() == Sign::Negative,
        }
    }

    /// Returns zero, one or infinity with this number's sign, which determines the result if an operand is zero or
    /// infinite.
    fn to_class_representative(&self) -> f64 {
        let absolute_value =
            if self.is_infinite() { f64::INFINITY } else { f64::from(u8::from(!self.is_zero())) };
        if self.has_minus_sign() { -absolute_value } else { absolute_value }
    }

    /// Compares exact values. Two non-integers that differ here are still `==` if their shortest decimal text is
    /// equal.
    pub fn cmp_exact(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Representation::Small { value: left, .. }, Representation::Small { value: right, .. }) => {
                left.cmp(right)
            }
            _ if self.is_zero() && other.is_zero() => Ordering::Equal,
            _ if self.is_zero_or_infinite() || other.is_zero_or_infinite() => {
                self.to_class_representative().total_cmp(&other.to_class_representative())
            }
            _ => self.to_repr().cmp(&other.to_repr()),
        }
    }

    fn is_zero_or_infinite(&self) -> bool {
        self.is_zero() || self.is_infinite()
    }
}

/// Integers are compared by value, and non-integers by their shortest decimal text.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        let same_value = self.cmp_exact(other).is_eq();
        if self.is_integer() || other.is_integer() || self.precision() == other.precision() {
            return same_value;
        }
        self.to_string() == other.to_string()
    }
}

impl Eq for Number {}

macro_rules! from_integer {
    ($($source:ty),*) => {$(
        impl From<$source> for Number {
            #[inline]
            fn from(value: $source) -> Self {
                match i64::try_from(i128::try_from(value).unwrap_or(i128::MAX)) {
                    Ok(value) => Self(Representation::Small { value, precision: INTEGER_PRECISION as u32 }),
                    Err(_) => Self::from_integer(IBig::from(value)),
                }
            }
        }
    )*};
}

from_integer!(i32, u32, i64, u64, usize, i128, u128);

impl From<&Number> for Number {
    fn from(number: &Number) -> Self {
        number.clone()
    }
}
