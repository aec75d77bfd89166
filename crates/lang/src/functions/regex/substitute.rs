//! Replaces matches, expanding `$1` and `${name}` in the replacement. Hand-written because Terraform's rules for
//! group names differ from the `regex` crate's.

use std::ops::Range;

use regex::Captures;

use super::Pattern;
use crate::functions::error::CallResult;
use crate::limits;

impl Pattern {
    pub(super) fn substitute_matches(&self, text: &str, replacement: &str) -> CallResult<String> {
        if !replacement.contains('$') {
            // Finding a match is much faster than finding its groups.
            let matches = self.regex.find_iter(text).map(|matched| (matched.range(), ()));
            return replace_matches(text, matches, |out, ()| append_checked_text(out, replacement));
        }
        let matches = self.regex.captures_iter(text).map(|captures| (captures.get_match().range(), captures));
        replace_matches(text, matches, |out, captures| self.expand_replacement(out, replacement, &captures))
    }

    fn expand_replacement(
        &self,
        out: &mut String,
        mut replacement: &str,
        captures: &Captures,
    ) -> CallResult<()> {
        while let Some((literal, after)) = replacement.split_once('$') {
            out.push_str(literal);
            let (text, rest) = match parse_group_name(after) {
                Some((name, rest)) => (self.find_group(name, captures).unwrap_or_default(), rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            append_checked_text(out, text)?;
            replacement = rest;
        }
        append_checked_text(out, replacement)
    }

    /// Returns the group numbered `name`, or the first matched group named `name`.
    fn find_group<'t>(&self, name: &str, captures: &Captures<'t>) -> Option<&'t str> {
        let matched = match name.parse().ok().filter(|_| name == "0" || !name.starts_with('0')) {
            Some(number) => captures.get(number),
            None => (self.names.iter().zip(1..))
                .filter(|(candidate, _)| candidate.as_deref() == Some(name))
                .find_map(|(_, number)| captures.get(number)),
        };
        matched.map(|matched| matched.as_str())
    }
}

/// Parses the group name at the start of `text`, which follows a `$`, and returns it with the remaining text. A name
/// without braces is matched greedily.
fn parse_group_name(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let text = braced.unwrap_or(text);
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}

fn replace_matches<M>(
    text: &str,
    matches: impl Iterator<Item = (Range<usize>, M)>,
    write: impl Fn(&mut String, M) -> CallResult<()>,
) -> CallResult<String> {
    let mut out = String::with_capacity(text.len());
    let mut copied_end = 0;
    for (range, matched) in matches {
        out.push_str(text.get(copied_end..range.start).unwrap_or_default());
        write(&mut out, matched)?;
        copied_end = range.end;
    }
    Ok(out + text.get(copied_end..).unwrap_or_default())
}

fn append_checked_text(out: &mut String, text: &str) -> CallResult<()> {
    limits::check_string(out.len() + text.len())?;
    out.push_str(text);
    Ok(())
}
