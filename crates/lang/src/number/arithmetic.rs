//! Arithmetic with Terraform's rounding.

use dashu_float::{Context, Repr};
use dashu_int::IBig;
use dashu_int::ops::{BitTest, DivRem};

use super::{Float, Number, NumberError, Representation, TEXT_PRECISION};

type NumberResult = Result<Number, NumberError>;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Multiply,
    Divide,
}

impl Number {
    /// `self + other`.
    pub fn add(&self, other: &Self) -> NumberResult {
        match self.try_small_operation(other, i64::checked_add) {
            Some(sum) => Ok(sum),
            None => self.compute_rounded(Operation::Add, other, self.precision().max(other.precision())),
        }
    }

    /// `self - other`.
    pub fn sub(&self, other: &Self) -> NumberResult {
        self.try_small_operation(other, i64::checked_sub).map_or_else(|| self.add(&other.neg()), Ok)
    }

    /// `self * other`. The precision grows to fit the product, up to that of a parsed literal.
    pub fn mul(&self, other: &Self) -> NumberResult {
        if let Some(product) =
            self.try_small_operation(other, |a, b| a.checked_mul(b).filter(|_| avoids_negative_zero(a, b)))
        {
            return Ok(product);
        }
        let product = self.compute_rounded(Operation::Multiply, other, TEXT_PRECISION)?.to_repr();
        let required_precision = if product.is_finite() { product.digits() } else { 0 };
        Ok(Self::from_repr(product, required_precision.max(self.precision()).max(other.precision())))
    }

    /// `self / other`. Dividing by zero gives infinity.
    pub fn div(&self, other: &Self) -> NumberResult {
        let exact =
            |a: i64, b| a.checked_div(b).filter(|quotient| quotient * b == a && avoids_negative_zero(a, b));
        match self.try_small_operation(other, exact) {
            Some(quotient) => Ok(quotient),
            None => self.compute_rounded(Operation::Divide, other, self.precision().max(other.precision())),
        }
    }

    /// `self % other`, with the sign of `self`. The remainder by zero is `self`.
    pub fn rem(&self, other: &Self) -> NumberResult {
        if other.is_zero() {
            return Ok(self.clone());
        }
        if self.is_infinite() || other.is_infinite() {
            return Err(NumberError::Undefined);
        }
        if let (Representation::Small { value, precision }, Representation::Small { value: divisor, .. }) =
            (&self.0, &other.0)
        {
            return Ok(Self(Representation::Small {
                value: value.wrapping_rem(*divisor),
                precision: *precision,
            }));
        }
        let precision = self.precision();
        let quotient = Self::round_integer(self.div(other)?.to_truncated_integer(), precision);
        let multiple = other.compute_rounded(Operation::Multiply, &quotient, precision)?;
        self.compute_rounded(Operation::Add, &multiple.neg(), precision)
    }

    /// `-self`.
    pub fn neg(&self) -> Self {
        let repr = match self.0 {
            Representation::Small { value, precision } if value != 0 && value != i64::MIN => {
                return Self(Representation::Small { value: -value, precision });
            }
            _ if self.is_zero() && self.has_minus_sign() => Repr::zero(),
            _ if self.is_zero() => Repr::neg_zero(),
            _ => -self.to_repr(),
        };
        Self::from_repr(repr, self.precision())
    }

    /// Returns the absolute value.
    pub fn abs(&self) -> Self {
        if self.has_minus_sign() { self.neg() } else { self.clone() }
    }

    /// Returns the greatest integer less than or equal to `self`.
    pub fn floor(&self) -> Self {
        self.round_to_integer(if self.is_negative() { -1 } else { 0 })
    }

    /// Returns the least integer greater than or equal to `self`.
    pub fn ceil(&self) -> Self {
        self.round_to_integer(if self.is_negative() { 0 } else { 1 })
    }

    /// Truncates toward zero, and adds `adjustment` if the fractional part was not zero.
    fn round_to_integer(&self, adjustment: i8) -> Self {
        if matches!(self.0, Representation::Small { .. }) || self.is_infinite() {
            return self.clone();
        }
        let adjustment = if self.is_integer() { 0 } else { adjustment };
        Self::round_integer(self.to_truncated_integer() + adjustment, self.precision())
    }

    fn to_truncated_integer(&self) -> IBig {
        if self.is_zero_or_infinite() { IBig::ZERO } else { self.to_repr().to_int().value() }
    }

    fn round_integer(value: IBig, precision: usize) -> Self {
        Self::from_repr(round_to_precision(value, 0, precision), precision)
    }

    #[inline]
    fn try_small_operation(&self, other: &Self, operation: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        match (&self.0, &other.0) {
            (
                Representation::Small { value: a, precision: p },
                Representation::Small { value: b, precision: q },
            ) => Self::from_small(operation(*a, *b)?, *p.max(q)),
            _ => None,
        }
    }

    fn compute_rounded(&self, operation: Operation, other: &Self, precision: usize) -> NumberResult {
        let has_special_operand = match operation {
            Operation::Add => {
                self.is_infinite() || other.is_infinite() || (self.is_zero() && other.is_zero())
            }
            _ => self.is_zero_or_infinite() || other.is_zero_or_infinite(),
        };
        if has_special_operand {
            let result = match operation {
                Operation::Add => self.to_class_representative() + other.to_class_representative(),
                Operation::Multiply => self.to_class_representative() * other.to_class_representative(),
                Operation::Divide => self.to_class_representative() / other.to_class_representative(),
            };
            return Self::from_f64_with_precision(result, precision).ok_or(NumberError::Undefined);
        }
        let (left, right) =
            self.to_binary_parts().zip(other.to_binary_parts()).ok_or(NumberError::Undefined)?;
        let (significand, exponent) = match operation {
            Operation::Add => {
                let min_exponent = left.1.min(right.1);
                (
                    (left.0 << left.1.abs_diff(min_exponent)) + (right.0 << right.1.abs_diff(min_exponent)),
                    min_exponent,
                )
            }
            Operation::Multiply => (left.0 * right.0, left.1 + right.1),
            Operation::Divide => compute_quotient(left.0, right.0, left.1 - right.1, precision),
        };
        Self::try_from_repr(round_to_precision(significand, exponent, precision), precision)
    }
}

/// Rounds `significand * 2^exponent` to `precision` bits. The operators of `dashu_float` keep a guard bit, so results
/// are computed with integers and rounded once, here.
pub(super) fn round_to_precision(significand: IBig, exponent: isize, precision: usize) -> Repr<2> {
    let rounded: Float = Context::new(precision).convert_int(significand).value();
    let (significand, shift) = rounded.into_repr().into_parts();
    if significand.is_zero() { Repr::zero() } else { Repr::new(significand, exponent + shift) }
}

/// Computes `numerator / denominator * 2^exponent` to more than `precision` bits. The last bit is a sticky bit, set
/// if the result is inexact.
pub(super) fn compute_quotient(
    numerator: IBig,
    denominator: IBig,
    exponent: isize,
    precision: usize,
) -> (IBig, isize) {
    let shift = precision + denominator.bit_len() + 3;
    let (integer_quotient, remainder) = (numerator << shift).div_rem(denominator);
    let sticky = if remainder.is_zero() { IBig::ZERO } else { integer_quotient.signum() };
    ((integer_quotient << 1) + sticky, exponent - shift as isize - 1)
}

/// Whether the product or quotient of `a` and `b` is not negative zero, which `i64` cannot represent.
fn avoids_negative_zero(a: i64, b: i64) -> bool {
    (a != 0 && b != 0) || (a >= 0 && b >= 0)
}
