//! Types in the syntax of the console's `type` function.

use lang::Type;
use lang::secrets::{OutputKind, redact_text};

use super::append;
use super::style::sanitize_line;

/// Formats `ty` without a final line break. An attribute's name may be a secret, so the result is redacted.
pub fn format_type(ty: &Type) -> String {
    let mut out = String::new();
    write_type(&mut out, ty, 0);
    redact_text(&out, OutputKind::Value).into_owned()
}

fn write_type(mut out: &mut String, ty: &Type, indent: usize) {
    let (open, members, close): (_, Vec<_>, _) = match ty {
        Type::Dynamic => return out.push_str("dynamic"),
        Type::Bool | Type::Number | Type::String | Type::Capsule(_) => return out.push_str(ty.keyword()),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            if element.is_primitive() || **element == Type::Dynamic {
                return append!(out, "{}({})", ty.keyword(), format_type(element));
            }
            ("(", vec![(None, &**element)], ")")
        }
        Type::Tuple(elements) => ("([", elements.iter().map(|element| (None, element)).collect(), "])"),
        Type::Object(object) => {
            ("({", object.attributes().iter().map(|(name, ty)| (Some(name), ty)).collect(), "})")
        }
    };
    append!(out, "{}{open}", ty.keyword());
    for (name, member) in &members {
        append!(out, "\n{:1$}", "", indent + 4);
        if let Some(name) = name {
            append!(out, "{}: ", sanitize_line(name));
        }
        write_type(out, member, indent + 4);
        out.push(',');
    }
    if !members.is_empty() {
        append!(out, "\n{:indent$}", "");
    }
    out.push_str(close);
}
