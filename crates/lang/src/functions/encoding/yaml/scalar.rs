//! Resolves YAML scalars to typed values.

use libyaml_safer::ScalarStyle;

use crate::functions::encoding::decode_base64_bytes;
use crate::functions::table::Arg;
use crate::functions::time::{Dialect, OffsetDateTime};
use crate::{Number, Type, Value, convert_value};

/// The prefix that `!!` expands to.
pub const CORE_TAGS: &str = "tag:yaml.org,2002:";

const TAG_MISMATCH: &str = "the value does not match its tag";

type Resolved = Result<Value, &'static str>;

/// Resolves a scalar. A tag other than `!!str` and `!!binary` applies only if `text` is not a keyword, date or
/// number.
pub fn resolve_scalar(text: Arg<&str>, tag: Option<&str>, style: ScalarStyle) -> Resolved {
    let tag = tag.map(|tag| tag.strip_prefix(CORE_TAGS).unwrap_or("unknown"));
    let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    let may_be_non_string =
        text.chars().next().is_none_or(|first| "0123456789+-.~yYnNtTfFoO".contains(first));
    let value = match tag {
        Some("binary") => {
            decode_base64_bytes(text).map(|_| Value::string(*text)).map_err(|_| "this is not valid Base64")
        }
        Some("str") => Ok(Value::string(*text)),
        None | Some("bool" | "int" | "float" | "null" | "timestamp") => match may_be_non_string {
            true if is_quoted => Ok(Value::string(*text)),
            true => resolve_by_syntax(&text, tag).unwrap_or_else(|| resolve_by_tag(&text, tag)),
            false => resolve_by_tag(&text, tag),
        },
        Some(_) => Err("this tag is not supported"),
    }?;
    // Terraform resolves a block scalar like a plain one and then converts it to a string, so `1.10` becomes "1.1".
    let is_string = tag.is_none() && style != ScalarStyle::Plain;
    if is_string { convert_value(&value, &Type::String).map_err(|_| TAG_MISMATCH) } else { Ok(value) }
}

/// Parses `text` as a keyword, date or number. Returns `None` if it is none of these.
fn resolve_by_syntax(text: &str, tag: Option<&str>) -> Option<Resolved> {
    let may_be_date = matches!(tag, None | Some("timestamp")) && text.as_bytes().get(4) == Some(&b'-');
    let date = || may_be_date.then(|| OffsetDateTime::parse(text, Dialect::Yaml)).flatten();
    (parse_keyword(text).filter(|value| value.is_ok() || tag.is_none()))
        .or_else(|| date().map(|datetime| Ok(Value::string(datetime.to_string()))))
        .or_else(|| parse_number(text))
}

fn resolve_by_tag(text: &str, tag: Option<&str>) -> Resolved {
    match tag {
        None => Ok(Value::string(text)),
        Some("null") => Ok(Value::null(Type::Dynamic)),
        Some("int" | "float") => {
            parse_tagged_number(&text.replace('_', "")).map(Value::number).ok_or(TAG_MISMATCH)
        }
        Some(_) => Err(TAG_MISMATCH),
    }
}

/// Parses a tagged number, whose radix prefix may also follow a sign, be uppercase or be `0b`.
fn parse_tagged_number(text: &str) -> Option<Number> {
    let lower = text.to_ascii_lowercase();
    let (sign, magnitude) = lower.split_at(usize::from(lower.starts_with(['+', '-'])));
    let prefixed = |(prefix, radix)| {
        i64::from_str_radix(&format!("{sign}{}", magnitude.strip_prefix(prefix)?), radix).ok()
    };
    [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(prefixed)
        .map(Number::from)
        .or(Number::parse(text).ok())
}

fn parse_keyword(text: &str) -> Option<Resolved> {
    let infinite = |float| Number::from_f64(float).map(|number| Ok(Value::number(number)));
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Ok(Value::bool(true)))
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Ok(Value::bool(false)))
        }
        "" | "~" | "null" | "Null" | "NULL" => Some(Ok(Value::null(Type::Dynamic))),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => infinite(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => infinite(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Some(Err("NaN is not supported")),
        _ => None,
    }
}

/// Parses a decimal number, even with a leading zero, or an unsigned integer after `0x` or `0o`.
fn parse_number(text: &str) -> Option<Resolved> {
    const TOO_LARGE: &str = "the number is out of range";
    let prefixed = [("0x", 16), ("0o", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)));
    if let Some((digits, radix)) = prefixed {
        let valid = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
        return valid.then(|| u64::from_str_radix(digits, radix).map(Value::number).map_err(|_| TOO_LARGE));
    }
    let is_decimal =
        text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) && text.parse::<f64>().is_ok();
    is_decimal.then(|| Number::parse(text).map(Value::number).map_err(|_| TOO_LARGE))
}
