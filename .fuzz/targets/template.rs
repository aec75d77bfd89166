//! The template parser must return an expression or diagnostics, for standalone, quoted and heredoc templates.

#![no_main]

use lang_fuzz::{check_errors, check_expr};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for parsed in [
        lang::parse_template("template", text),
        lang::parse_expression("quoted", &format!("\"{text}\"")),
        lang::parse_expression("heredoc", &format!("<<-E\n{text}\nE\n")),
    ] {
        match parsed {
            Err(errors) => check_errors(&errors),
            Ok(expr) => drop(check_expr(&expr)),
        }
    }
});
