//! Machine-readable JSON documents and events, serialized directly to the writer.

mod address;
pub(crate) mod change;
mod checks;
mod configuration;
pub mod declarations;
pub mod drift;
pub mod event;
mod expressions;
pub mod functions;
mod modules;
pub mod plan;
pub mod schema;
mod stack_plan;
pub mod state;
pub mod value;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::Value as Json;
use stackaddrs::ProviderSource;

/// Writes `document` on one line.
pub fn write_line(out: &mut impl Write, document: &impl Serialize) -> io::Result<()> {
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, TerminalSafe))?;
    out.write_all(b"\n")
}

/// A formatter that also escapes the terminal control characters that JSON permits unescaped.
struct TerminalSafe;

impl serde_json::ser::Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        let is_active =
            |c: char| matches!(lang::replace_control_characters(c.encode_utf8(&mut [0; 4])), Cow::Owned(_));
        let mut rest = fragment;
        while let Some((index, control)) = rest.char_indices().find(|(_, c)| is_active(*c)) {
            write!(out, "{}\\u{:04x}", &rest[..index], u32::from(control))?;
            rest = &rest[index + control.len_utf8()..];
        }
        out.write_all(rest.as_bytes())
    }
}

/// Serializes the items of the closure's iterator as an array.
pub struct Array<F>(pub F);

impl<F: Fn() -> I, I: IntoIterator<Item: Serialize>> Serialize for Array<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((self.0)())
    }
}

/// Serializes the key-value pairs of the closure's iterator as an object.
pub struct Object<F>(pub F);

impl<F: Fn() -> I, I: IntoIterator<Item = (K, V)>, K: Serialize, V: Serialize> Serialize for Object<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map((self.0)())
    }
}

/// Returns the `terraform_version` of a document. `dialect` is `None` for Cairn's own command line.
pub(crate) fn get_version(dialect: Option<lang::Dialect>) -> &'static str {
    dialect.map_or(lang::TERRAFORM_VERSION, lang::Dialect::version)
}

/// Returns `source` with the registry host that the command line of `dialect` shows.
fn get_provider_name(source: &ProviderSource, dialect: Option<lang::Dialect>) -> Cow<'_, ProviderSource> {
    let translated = (dialect == Some(lang::Dialect::OpenTofu)).then(|| source.to_opentofu_registry());
    translated.flatten().map_or(Cow::Borrowed(source), Cow::Owned)
}

fn is_false(flag: &bool) -> bool {
    !flag
}

fn remove_empty_members(mut described: Json) -> Json {
    if let Json::Object(members) = &mut described {
        members.retain(|_, value| match value {
            Json::Null | Json::Bool(false) => false,
            Json::String(text) => !text.is_empty(),
            Json::Array(items) => !items.is_empty(),
            Json::Object(members) => !members.is_empty(),
            _ => true,
        });
    }
    described
}
