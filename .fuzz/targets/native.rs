//! The native syntax parser must return a body or diagnostics, and formatting must preserve the values.

#![no_main]

use lang_fuzz::{check_body, check_errors};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match lang::parse_file("main.tf", text) {
        Err(errors) => check_errors(&errors),
        Ok(body) => {
            let formatted = lang::format_source("main.tf", text).expect("valid text can be formatted");
            // As in Terraform, `7 .6` becomes the number `7.6`.
            if count_decimal_points(text) == count_decimal_points(&formatted) {
                let reparsed = lang::parse_file("main.tf", &formatted).expect("formatted text is valid");
                assert_eq!(check_body(&body), check_body(&reparsed));
            }
        }
    }
});

fn count_decimal_points(text: &str) -> usize {
    let is_adjacent_to_digit = |pair: &&[u8]| matches!(pair, [b'0'..=b'9', b'.'] | [b'.', b'0'..=b'9']);
    text.as_bytes().windows(2).filter(is_adjacent_to_digit).count()
}
