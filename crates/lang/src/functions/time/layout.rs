//! The format strings of `formatdate`, whose syntax is specific to Terraform.

use super::OffsetDateTime;
use crate::functions::error::CallResult;
use crate::functions::table::Arg;

/// Formats `datetime`. In `layout`, a run of one letter is a field; other characters and single-quoted text are
/// literal.
pub fn format_datetime(layout: Arg<&str>, datetime: &OffsetDateTime) -> CallResult<String> {
    let (mut out, mut rest) = (String::new(), *layout);
    while let Some(first) = rest.chars().next() {
        let (text, after) = if first == '\'' {
            parse_quoted_literal(rest).ok_or_else(|| layout.build_error("a quote is not closed"))?
        } else {
            let after = rest.trim_start_matches(first);
            let run = rest.strip_suffix(after).unwrap_or(rest);
            let text =
                if first.is_ascii_alphabetic() { format_field(run, datetime) } else { Some(run.into()) };
            (
                text.ok_or_else(|| {
                    layout
                        .build_error("a field is unknown; put literal letters in single quotes")
                        .with_detail(run)
                })?,
                after,
            )
        };
        out += &text;
        rest = after;
    }
    Ok(out)
}

/// Parses the quoted literal at the start of `text`, and returns it with the remaining text. `''` is an escaped
/// quote.
fn parse_quoted_literal(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('\'')?;
    if let Some(after) = rest.strip_prefix('\'') {
        return Some(("'".into(), after));
    }
    let mut literal = String::new();
    loop {
        let (part, after) = rest.split_once('\'')?;
        literal += part;
        let Some(after) = after.strip_prefix('\'') else { return Some((literal, after)) };
        literal.push('\'');
        if after.is_empty() {
            return Some((literal, after));
        }
        rest = after;
    }
}

fn format_field(name: &str, datetime: &OffsetDateTime) -> Option<String> {
    let directive = match name {
        "YYYY" => return Some(format!("{:04}", datetime.year())),
        "YY" => return Some(format!("{:02}", datetime.year() % 100)),
        "Z" => return Some(datetime.format_zone()),
        "ZZZ" if datetime.offset_minutes == 0 => "UTC",
        "ZZZ" | "ZZZZ" => return Some(datetime.format_offset("")),
        "ZZZZZ" => return Some(datetime.format_offset(":")),
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        _ => return None,
    };
    Some(datetime.local.strftime(directive).to_string())
}
