//! Parses durations such as `-1h30.5m`. Hand-written to match Terraform: `jiff` has a different grammar and rounding.

use jiff::SignedDuration;

/// Reads a duration that fits in 64 bits of nanoseconds. Units may repeat and come in any order.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (amount, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total += i128::from(parse_nanoseconds(amount, unit)?);
        rest = after;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return i64::try_from(signed).ok().map(SignedDuration::from_nanos);
        }
    }
}

fn parse_nanoseconds(amount: &str, unit: &str) -> Option<u64> {
    let unit: u64 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (integer, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    if (integer.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let integer: u64 = if integer.is_empty() { 0 } else { integer.parse().ok()? };
    // Terraform scales the fraction as a float, using as many digits as fit in 63 bits.
    let (mut digits, mut scale) = (0_i64, 1.0);
    for digit in fraction.bytes() {
        let Some(extended) = digits.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into()))
        else {
            break;
        };
        (digits, scale) = (extended, scale * 10.0);
    }
    integer.checked_mul(unit)?.checked_add((digits as f64 * (unit as f64 / scale)) as u64)
}
