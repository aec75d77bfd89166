//! Powers and logarithms, hand-written to reproduce Terraform's rounding on x86-64 on every platform.
//!
//! The C library's results are often more accurate by one bit, which would change the value.

use std::f64::consts::LOG2_E;

pub fn compute_log(number: f64, base: f64) -> f64 {
    libm::log(number) / libm::log(base)
}

pub fn compute_power(base: f64, power: f64) -> f64 {
    let is_special = base == 0.0 || base.abs() == 1.0 || !base.is_finite() || power.abs() >= 2f64.powi(63);
    match power {
        _ if is_special => libm::pow(base, power),
        0.5 => base.sqrt(),
        -0.5 => 1.0 / base.sqrt(),
        _ => compute_power_by_squaring(base, power),
    }
}

/// Computes the fractional part of `power` with `exp`, and its integer part by repeated squaring. Binary exponents
/// are accumulated separately, so that only the final result can overflow.
fn compute_power_by_squaring(base: f64, power: f64) -> f64 {
    let (mut integer_part, mut fraction) = (power.abs().trunc() as u64, power.abs().fract());
    if fraction > 0.5 {
        (integer_part, fraction) = (integer_part + 1, fraction - 1.0);
    }
    let (mut result, mut exponent) =
        (if fraction == 0.0 { 1.0 } else { compute_exp(fraction * libm::log(base)) }, 0);
    let (mut square, mut square_exponent) = libm::frexp(base);
    while integer_part != 0 {
        if square_exponent.abs() > 1 << 12 {
            exponent += square_exponent;
            break;
        }
        if integer_part & 1 == 1 {
            (result, exponent) = (result * square, exponent + square_exponent);
        }
        let (normalized, shift) = libm::frexp(square * square);
        (square, square_exponent, integer_part) =
            (normalized, 2 * square_exponent + shift, integer_part >> 1);
    }
    if power < 0.0 { libm::ldexp(1.0 / result, -exponent) } else { libm::ldexp(result, exponent) }
}

/// Shibata's method: a Taylor series for a sixteenth of the reduced argument, squared four times.
fn compute_exp(x: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_559_663;
    const LN_2_LOW: f64 = 2.823_529_056_303_157_7e-13;
    const FACTORIALS: [f64; 8] = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let binary_exponent = (x * LOG2_E).round_ties_even();
    let reduced = (-binary_exponent).mul_add(LN_2_LOW, (-binary_exponent).mul_add(LN_2_HIGH, x)) / 16.0;
    let series = FACTORIALS.iter().fold(0.0, |sum: f64, factorial| sum.mul_add(reduced, 1.0 / factorial));
    let exp_minus_one =
        (0..3).fold(reduced * series, |exp_minus_one, _| exp_minus_one * (exp_minus_one + 2.0));
    libm::ldexp(exp_minus_one.mul_add(exp_minus_one + 2.0, 1.0), binary_exponent as i32)
}
