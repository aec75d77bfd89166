//! The JSON syntax parser must return a body or diagnostics.

#![no_main]

use lang_fuzz::{check_body, check_errors};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match lang::parse_file("main.tf.json", text) {
        Err(errors) => check_errors(&errors),
        Ok(body) => drop(check_body(&body)),
    }
});
