//! Parses and formats decimal text. Hand-written to match Terraform's rounding and shortest digits exactly.

use std::fmt;

use dashu_float::Repr;
use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::arithmetic::{compute_quotient, round_to_precision};
use super::{Number, NumberError, Representation, TEXT_PRECISION};
use crate::limits::MAX_DECIMAL_EXPONENT;

impl Number {
    /// Reads decimal text with an optional sign, fraction and exponent, or `Inf`.
    pub fn parse(text: &str) -> Result<Self, NumberError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let magnitude = match unsigned.parse() {
            _ if unsigned.starts_with(['+', '-']) => return Err(NumberError::Syntax),
            Ok(value) => Self::from_literal(value),
            Err(_) if matches!(unsigned, "Inf" | "inf") => Self::from_repr(Repr::infinity(), TEXT_PRECISION),
            Err(_) => Self::parse_unsigned(unsigned)?,
        };
        Ok(if text.starts_with('-') { magnitude.neg() } else { magnitude })
    }

    fn parse_unsigned(text: &str) -> Result<Self, NumberError> {
        let (mantissa, exponent) = text.split_once(['e', 'E', 'p', 'P']).unwrap_or((text, "0"));
        let (integer_digits, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [integer_digits, fraction].concat();
        let exponent: isize = exponent.parse().map_err(|_| NumberError::Syntax)?;
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NumberError::Syntax);
        }
        if digits.len().max(exponent.unsigned_abs()) > 3 * MAX_DECIMAL_EXPONENT {
            return Err(NumberError::OutOfRange);
        }
        let significand: IBig = digits.parse().map_err(|_| NumberError::Syntax)?;
        if significand.is_zero() {
            return Ok(Self::from_literal(0));
        }
        let binary_exponent = exponent - fraction.len() as isize;
        let power_of_five =
            if text.contains(['p', 'P']) { binary_exponent - exponent } else { binary_exponent };
        let power = IBig::from(5).pow(power_of_five.unsigned_abs());
        let (numerator, denominator) =
            if power_of_five < 0 { (significand, power) } else { (significand * power, IBig::ONE) };
        let (significand, exponent) =
            compute_quotient(numerator, denominator, binary_exponent, TEXT_PRECISION);
        Self::try_from_repr(round_to_precision(significand, exponent, TEXT_PRECISION), TEXT_PRECISION)
    }

    /// Appends the `Display` output to `text`, bypassing the formatter for small integers.
    #[inline]
    pub(crate) fn append_to(&self, text: &mut String) {
        match self.0 {
            Representation::Small { value, .. } => text.push_str(itoa::Buffer::new().format(value)),
            Representation::Big(_) => text.push_str(&self.to_string()),
        }
    }

    /// Returns the shortest decimal digits that identify this number at its precision, and the position of the
    /// decimal point: the magnitude is `0.DIGITS * 10^point`. Zero and the infinities have no digits.
    pub fn to_shortest_digits(&self) -> (String, isize) {
        let Some((significand, exponent)) = self.to_magnitude() else { return (String::new(), 0) };
        // With one bit more than the precision, the midpoints to the neighbours are one unit away.
        let extra_bits = (self.precision() + 1).saturating_sub(significand.bit_len());
        let inclusive = extra_bits > 1;
        let (middle, exponent) = (significand << extra_bits, exponent - extra_bits as isize);
        let (unit, scale) = compute_decimal_unit(exponent);
        let exact = middle * &unit;
        let (low, high) = (&exact - &unit, &exact + &unit);
        let within = |n: &UBig| if inclusive { (&low..=&high).contains(&n) } else { low < *n && *n < high };
        let neighbours = |dropped: usize| {
            let step = UBig::from(10u8).pow(dropped);
            let down = &exact - &exact % &step;
            (&down + step, down)
        };
        let candidates: Vec<usize> = (1..=exact.bit_len() / 3 + 1).collect();
        let dropped = candidates.partition_point(|dropped| {
            let (up, down) = neighbours(*dropped);
            within(&up) || within(&down)
        });
        let rounded = match neighbours(dropped) {
            (up, down) if within(&up) && within(&down) => round_decimal(&exact, dropped),
            (up, _) if within(&up) => up,
            (_, down) => down,
        };
        to_digits_and_point(&rounded, scale)
    }

    /// Like [`Number::to_shortest_digits`], but rounds the exact value half to even. `count` receives the position of
    /// the decimal point and returns the number of digits to keep.
    pub fn to_rounded_digits(&self, count: impl FnOnce(isize) -> isize) -> (String, isize) {
        let Some((significand, exponent)) = self.to_magnitude() else { return (String::new(), 0) };
        let (unit, scale) = compute_decimal_unit(exponent);
        let exact = significand * unit;
        let length = exact.to_string().len() as isize;
        let dropped = length.saturating_sub(count(length - scale)).clamp(0, length + 1);
        to_digits_and_point(&round_decimal(&exact, dropped.unsigned_abs()), scale)
    }

    /// Text that [`Number::parse`] reads as an equal number. The shortest text of a large integer with a
    /// low precision, such as a result of `pow`, is read as another integer.
    pub(crate) fn to_lossless_string(&self) -> String {
        match self.to_integer() {
            Some(integer) if self.precision() < super::TEXT_PRECISION => integer.to_string(),
            _ => self.to_string(),
        }
    }

    fn to_magnitude(&self) -> Option<(UBig, isize)> {
        let (significand, exponent) = self.to_binary_parts().filter(|_| !self.is_zero())?;
        Some((significand.unsigned_abs(), exponent))
    }
}

/// `2^exponent` as `unit / 10^scale`.
fn compute_decimal_unit(exponent: isize) -> (UBig, isize) {
    let base = UBig::from(if exponent < 0 { 5u8 } else { 2 });
    (base.pow(exponent.unsigned_abs()), (-exponent).max(0))
}

/// Rounds to a multiple of `10^dropped`, half to even.
fn round_decimal(exact: &UBig, dropped: usize) -> UBig {
    let step = UBig::from(10u8).pow(dropped);
    let (kept, rest) = exact.div_rem(&step);
    let doubled_remainder = rest << 1;
    let up = doubled_remainder > step || (doubled_remainder == step && kept.bit(0));
    (kept + u8::from(up)) * step
}

fn to_digits_and_point(scaled: &UBig, scale: isize) -> (String, isize) {
    let text = scaled.to_string();
    let point = if scaled.is_zero() { 0 } else { text.len() as isize - scale };
    (text.trim_end_matches('0').to_owned(), point)
}

impl std::str::FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        Self::parse(text)
    }
}

/// Writes the shortest plain decimal text, never with an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Representation::Small { value, .. } = &self.0 {
            return value.fmt(f);
        }
        if self.is_infinite() {
            return f.write_str(if self.is_negative() { "-Inf" } else { "+Inf" });
        }
        let sign = if self.has_minus_sign() { "-" } else { "" };
        let (digits, point) = self.to_shortest_digits();
        let point_offset = point.unsigned_abs();
        match digits.split_at_checked(point_offset) {
            _ if digits.is_empty() => write!(f, "{sign}0"),
            _ if point <= 0 => write!(f, "{sign}0.{}{digits}", "0".repeat(point_offset)),
            Some((integer_digits, fraction)) if !fraction.is_empty() => {
                write!(f, "{sign}{integer_digits}.{fraction}")
            }
            _ => write!(f, "{sign}{digits:0<point_offset$}"),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
