//! The decisions of the `errors` block.

use std::time::Duration;

use lang::codec::json::to_untyped_json;
use lang::{Diagnostics, Span};

use super::{PreparedUnit, build_error, describe_io_error};

/// The file in the unit's directory that receives the `signals` of an ignored error.
const SIGNALS_FILE: &str = "error-signals.json";

/// What follows a failed command of a unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorAction {
    /// The unit has failed.
    Fail,
    /// The command runs again after this delay.
    Retry(Duration),
    /// The unit counts as successful.
    Ignore {
        /// The `message` of the `ignore` block.
        message: Option<String>,
    },
}

impl PreparedUnit {
    /// Decides on the text `error` of the command's `attempt`, which starts at 1. Writes the signals of an ignored
    /// error.
    pub fn decide_on_error(&self, error: &str, attempt: u32) -> Result<ErrorAction, Diagnostics> {
        let error = normalize_error(error);
        for rule in &self.config.ignore_rules {
            if !matches_patterns(&rule.ignorable_errors, &error, &rule.span)? {
                continue;
            }
            if let Some(signals) =
                rule.signals.as_ref().filter(|signals| signals.length().is_some_and(|length| length > 0))
            {
                let (path, json) =
                    (self.config.directory.join(SIGNALS_FILE), to_untyped_json(&signals.unmarked_deep()));
                std::fs::write(&path, format!("{json:#}")).map_err(|error| {
                    build_error("Cannot write the signals", describe_io_error(&path, error), &rule.span)
                })?;
            }
            return Ok(ErrorAction::Ignore { message: rule.message.clone() });
        }
        for rule in &self.config.retry_rules {
            if matches_patterns(&rule.retryable_errors, &error, &rule.span)? {
                let delay = Duration::from_secs(rule.sleep_interval_sec.into());
                return Ok(if attempt < rule.max_attempts {
                    ErrorAction::Retry(delay)
                } else {
                    ErrorAction::Fail
                });
            }
        }
        Ok(ErrorAction::Fail)
    }
}

/// Like Terragrunt, joins the lines and replaces all but letters, digits and some punctuation with single spaces.
fn normalize_error(error: &str) -> String {
    let words = error.split(|c: char| !c.is_ascii_alphanumeric() && !"./'\"():=-".contains(c));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// The first of `patterns` that matches decides. The prefix `!` negates it.
fn matches_patterns(patterns: &[String], text: &str, span: &Span) -> Result<bool, Diagnostics> {
    for pattern in patterns {
        let negated = pattern.strip_prefix('!');
        if matches_pattern(negated.unwrap_or(pattern), text, span)? {
            return Ok(negated.is_none());
        }
    }
    Ok(false)
}

pub(super) fn matches_pattern(pattern: &str, text: &str, span: &Span) -> Result<bool, Diagnostics> {
    lang::functions::compile_regex(pattern).map(|regex| regex.is_match(text)).map_err(|reason| {
        build_error(
            "Invalid regular expression",
            format!("The pattern {pattern:?} is not valid: {reason}."),
            span,
        )
    })
}
