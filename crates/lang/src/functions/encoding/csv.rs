//! `csvdecode`, hand-written to match Terraform: unlike the `csv` crate, it rejects misplaced quotes and does not
//! treat a lone carriage return as a line break.

use crate::functions::error::CallResult;
use crate::functions::table::Arg;
use crate::{Str, Type, Value, limits};

/// Decodes `text` to a list of objects. The first row gives the attribute names.
pub fn decode_csv(text: Arg<&str>) -> CallResult<Value> {
    let source = text.strip_suffix('\r').unwrap_or(&text).replace("\r\n", "\n");
    let mut rest = source.trim_start_matches('\n');
    let build_row_error = |row: &str, message: &str| {
        let line = 1 + source.strip_suffix(row).unwrap_or_default().matches('\n').count();
        text.build_error(format!("the row on line {line} {message}"))
    };
    if rest.is_empty() {
        return Err(text.build_error("the header row is missing"));
    }
    let (mut header, mut rows) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (fields, after) =
            parse_row(rest).ok_or_else(|| build_row_error(rest, "has a misplaced or unclosed quote"))?;
        if header.is_empty() {
            header = fields;
        } else if fields.len() == header.len() {
            limits::check_collection(rows.len() * header.len())?;
            rows.push(Value::object(header.iter().cloned().zip(fields.into_iter().map(Value::string))));
        } else {
            return Err(build_row_error(rest, "does not have as many fields as the header"));
        }
        rest = after.trim_start_matches('\n');
    }
    let row_type = Type::object(header.iter().map(|name| (name.clone(), Type::String)));
    if row_type.attributes().map(<[_]>::len) != Some(header.len()) {
        return Err(text.build_error("two columns have the same name"));
    }
    Ok(Value::list(row_type, rows))
}

/// Returns the fields of the first row of `text`, and the remaining text.
fn parse_row(mut text: &str) -> Option<(Vec<Str>, &str)> {
    let mut fields = Vec::new();
    loop {
        let (field, after) = parse_field(text)?;
        fields.push(field);
        match after.strip_prefix(',') {
            Some(next_fields) => text = next_fields,
            None => return (after.is_empty() || after.starts_with('\n')).then_some((fields, after)),
        }
    }
}

fn parse_field(text: &str) -> Option<(Str, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (field, after) = text.split_at(text.find([',', '\n', '"']).unwrap_or(text.len()));
        return Some((field.into(), after));
    };
    let mut after = quoted.split_once('"')?.1;
    while let Some(escaped) = after.strip_prefix('"') {
        after = escaped.split_once('"')?.1;
    }
    Some((quoted.strip_suffix(after)?.strip_suffix('"')?.replace("\"\"", "\"").into(), after))
}
