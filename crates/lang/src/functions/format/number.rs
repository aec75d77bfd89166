//! Formats numbers for the numeric verbs of `format`.

use dashu_int::ops::UnsignedAbs;

use super::verb::Verb;
use crate::Number;

/// Formats `number` with a numeric `verb`. Returns `None` if `verb` requires an integer and `number` is not one.
pub fn format_number(verb: &Verb, number: &Number) -> Option<String> {
    match verb.letter {
        'e' | 'f' | 'g' => Some(format_float(verb, number, "e")),
        'E' | 'G' => Some(format_float(verb, number, "E")),
        _ => format_integer(verb, number),
    }
}

/// Formats `number` as `%g` does.
pub fn format_general(number: &Number) -> String {
    let mut verb = Verb::default();
    verb.letter = 'g';
    format_float(&verb, number, "e")
}

fn format_integer(verb: &Verb, number: &Number) -> Option<String> {
    let magnitude = number.to_integer()?.unsigned_abs();
    if magnitude.is_zero() && verb.precision == Some(0) {
        return Some(String::new());
    }
    let (prefix, digits) = match verb.letter {
        'b' => ("0b", format!("{magnitude:b}")),
        'o' => ("0", format!("{magnitude:o}")),
        'x' => ("0x", format!("{magnitude:x}")),
        'X' => ("0X", format!("{magnitude:X}")),
        _ => ("", magnitude.to_string()),
    };
    let zeros = "0".repeat(verb.precision.unwrap_or(0).saturating_sub(digits.len()));
    let prefix_text =
        [select_sign(verb, number.is_negative()), if verb.has_flag('#') { prefix } else { "" }, &zeros]
            .concat();
    Some(pad_number(
        verb,
        &prefix_text,
        &digits,
        verb.has_flag('0') && !verb.has_flag('-') && verb.precision.is_none(),
    ))
}

fn format_float(verb: &Verb, number: &Number, exponent_letter: &str) -> String {
    let sign = select_sign(verb, number.has_minus_sign());
    if number.is_infinite() {
        let sign = if verb.has_flag(' ') && sign != "-" {
            " "
        } else if sign == "-" {
            sign
        } else {
            "+"
        };
        return pad_number(verb, sign, "Inf", false);
    }
    let decimals = isize::try_from(verb.precision.unwrap_or(6)).unwrap_or(isize::MAX);
    let digits = match verb.letter {
        'f' => Decimal::from(number.to_rounded_digits(|point| point + decimals)).format_fixed(decimals),
        'e' | 'E' => Decimal::from(number.to_rounded_digits(|_| decimals + 1))
            .format_scientific(decimals, exponent_letter),
        _ => {
            let limit = decimals.max(1);
            let digits = verb
                .precision
                .map_or_else(|| number.to_shortest_digits(), |_| number.to_rounded_digits(|_| limit));
            Decimal::from(digits).format_compact(limit, exponent_letter)
        }
    };
    pad_number(verb, sign, &digits, verb.has_flag('0'))
}

fn select_sign(verb: &Verb, negative: bool) -> &'static str {
    match () {
        () if negative => "-",
        () if verb.has_flag('+') => "+",
        () if verb.has_flag(' ') => " ",
        () => "",
    }
}

fn pad_number(verb: &Verb, prefix_text: &str, digits: &str, with_zeros: bool) -> String {
    let padding_width = verb.width.saturating_sub(prefix_text.len() + digits.len());
    match (with_zeros, verb.has_flag('-')) {
        (true, _) => [prefix_text, &"0".repeat(padding_width), digits].concat(),
        (false, true) => [prefix_text, digits, &" ".repeat(padding_width)].concat(),
        (false, false) => [&" ".repeat(padding_width), prefix_text, digits].concat(),
    }
}

/// The magnitude of a number: `0.DIGITS * 10^point`.
struct Decimal {
    digits: String,
    point: isize,
}

impl From<(String, isize)> for Decimal {
    fn from((digits, point): (String, isize)) -> Self {
        Self { point: if digits.is_empty() { 1 } else { point }, digits }
    }
}

impl Decimal {
    /// Returns the digits at `indices`, with zeros for indices out of range.
    fn iter_digits(&self, indices: std::ops::Range<isize>) -> impl Iterator<Item = char> {
        let digit = |index| self.digits.as_bytes().get(usize::try_from(index).ok()?);
        indices.map(move |index| digit(index).map_or('0', |digit| char::from(*digit)))
    }

    /// Formats the digits with the decimal point before index `point`, followed by `decimals` digits.
    fn format_with_point(&self, point: isize, decimals: isize) -> String {
        let integer_digits = self.iter_digits((point - 1).min(0)..point);
        integer_digits
            .chain((decimals > 0).then_some('.'))
            .chain(self.iter_digits(point..point + decimals))
            .collect()
    }

    fn format_fixed(&self, decimals: isize) -> String {
        self.format_with_point(self.point, decimals)
    }

    fn format_scientific(&self, decimals: isize, exponent_letter: &str) -> String {
        format!("{}{exponent_letter}{:+03}", self.format_with_point(1, decimals), self.point - 1)
    }

    /// Formats without trailing zeros, in scientific notation only if the exponent is below -4 or at least `limit`.
    fn format_compact(&self, limit: isize, exponent_letter: &str) -> String {
        let count = self.digits.len().cast_signed();
        match (-4..limit).contains(&(self.point - 1)) {
            true => self.format_fixed(count - self.point),
            false => self.format_scientific(count - 1, exponent_letter),
        }
    }
}
