//! The registry of secrets that output is checked against.
//!
//! Marks are the primary protection. This module finds a secret by its content where marks do not propagate,
//! such as in a provider's error or in an attribute that a provider copied. The registry is process-wide,
//! like the standard streams and the log.

mod declassified;
mod decode;
mod set;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::RwLock;

pub(crate) use declassified::Declassified;
pub use set::SecretSet;

use crate::{Kind, Marks, Value};

/// The text that replaces a secret.
pub const PLACEHOLDER: &str = "(sensitive value)";

/// The maximum size of a result that is registered after evaluation. Registering larger ones is quadratic
/// when many instances read them, and their secrets were registered when they were marked.
const MAX_DERIVED_SIZE: usize = 64;

/// A kind of output. Each variant is checked for a superset of the previous variant's secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputKind {
    /// A value in a plan or in state. Checked for whole sensitive values that are not ordinary words.
    Value,
    /// Cairn's own message. Also checked for ephemeral and derived values, single lines and URL passwords.
    Message,
    /// Text from another program. Also checked for secrets that are ordinary words.
    External,
}

#[derive(Default)]
struct Registry {
    secrets: SecretSet,
    /// Digests of the strings that `nonsensitive` returned.
    declassified: foldhash::HashSet<String>,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

impl Registry {
    fn is_declassified(&self, text: &[u8]) -> bool {
        !self.declassified.is_empty() && self.declassified.contains(&declassified::compute_digest(text))
    }

    fn find_ranges(&self, text: &[u8], kind: OutputKind) -> Vec<Range<usize>> {
        let mut ranges = self.secrets.find_ranges(text, kind, &|secret| self.is_declassified(secret));
        if kind != OutputKind::Value {
            ranges.extend(find_url_passwords(text));
        }
        ranges
    }
}

/// Registers the marked strings and numbers of `value`.
#[inline]
pub fn register_value(value: &Value) {
    if !value.deep_marks().is_empty() {
        value.register_once(|| register_leaves(value, OutputKind::Value));
    }
}

/// Registers the result of an expression. Marks propagate to much non-secret data, so it is redacted only
/// from messages.
#[inline]
pub(crate) fn register_derived_value(value: &Value) {
    if !value.deep_marks().is_empty() && value.size() <= MAX_DERIVED_SIZE {
        register_leaves(value, OutputKind::Message);
    }
}

fn register_leaves(value: &Value, sensitive_kind: OutputKind) {
    visit_leaves(value, Marks::NONE, &mut |text, marks| {
        let kind = if marks.contains(Marks::SENSITIVE) { sensitive_kind } else { OutputKind::Message };
        if text.len() >= set::PREFIX_BYTES && !REGISTRY.read().secrets.contains(text, kind) {
            REGISTRY.write().secrets.insert(text, kind);
        }
    });
}

/// Calls `visit` with the text of each marked string and number, and its own and inherited marks.
fn visit_leaves(value: &Value, outer_marks: Marks, visit: &mut impl FnMut(&str, Marks)) {
    let marks = outer_marks | value.marks();
    match value.kind() {
        _ if (marks | value.deep_marks()).is_empty() => {}
        Kind::String(text) => visit(text, marks),
        Kind::Number(number) => visit(&number.to_string(), marks),
        _ => value.children().for_each(|(_, child)| visit_leaves(child, marks, visit)),
    }
}

/// Registers `text`, a credential from outside the language, unless it is an ordinary word.
pub fn register_credential(text: &str) {
    if set::is_distinctive(text.trim()) {
        REGISTRY.write().secrets.insert(text, OutputKind::Value);
    }
}

/// Registers the passwords in `url`, as they are written and percent-decoded.
pub fn register_url_passwords(url: &str) {
    for password in find_url_passwords(url.as_bytes()).filter_map(|range| url.get(range)) {
        register_credential(password);
        register_credential(&String::from_utf8_lossy(&decode::decode_percent(password.as_bytes())));
    }
}

/// Whether `text` contains a URL with a password.
pub fn has_url_password(text: &str) -> bool {
    find_url_passwords(text.as_bytes()).next().is_some()
}

/// Exempts the strings with `digests`, from [`Host::get_declassified`](crate::Host::get_declassified).
pub fn register_declassified(digests: &BTreeSet<String>) {
    if !digests.is_empty() {
        REGISTRY.write().declassified.extend(digests.iter().cloned());
    }
}

/// Exempts `text` in this process, even if a value that contains it is marked later.
pub fn declassify_text(text: &str) {
    REGISTRY.write().declassified.insert(declassified::compute_digest(text.as_bytes()));
}

/// Returns `text` with each registered secret replaced by [`PLACEHOLDER`].
pub fn redact_text(text: &str, kind: OutputKind) -> Cow<'_, str> {
    match redact_bytes(text.as_bytes(), kind) {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// As [`redact_text`], for output that may not be UTF-8.
pub fn redact_bytes(text: &[u8], kind: OutputKind) -> Cow<'_, [u8]> {
    let ranges = REGISTRY.read().find_ranges(text, kind);
    replace_ranges(text, ranges)
}

/// Whether the top level of `value` contains a registered secret as text, a number or a key.
pub fn contains_secret(value: &Value, kind: OutputKind) -> bool {
    let registry = REGISTRY.read();
    let matches = |text: &str| {
        !registry.find_ranges(text.as_bytes(), kind).is_empty() && !registry.is_declassified(text.as_bytes())
    };
    match value.kind() {
        _ if registry.secrets.is_empty() => false,
        Kind::String(text) => matches(text),
        Kind::Number(number) => matches(&number.to_string()),
        Kind::Map(entries) => entries.iter().any(|(key, _)| matches(key)),
        Kind::Object(entries) => {
            entries.iter().any(|(key, _)| registry.secrets.contains(key, OutputKind::Value) && matches(key))
        }
        _ => false,
    }
}

/// Returns `value` with a sensitive mark on each part that satisfies [`contains_secret`].
pub fn mark_secrets(value: &Value, kind: OutputKind) -> Value {
    if REGISTRY.read().secrets.is_empty() {
        return value.clone();
    }
    mark_matching_parts(value, &|part| contains_secret(part, kind)).unwrap_or_else(|| value.clone())
}

/// `value` with its unmarked parts that satisfy `is_secret` marked, or `None` if there are none.
fn mark_matching_parts(value: &Value, is_secret: &impl Fn(&Value) -> bool) -> Option<Value> {
    if !value.marks().is_empty() {
        return None;
    }
    if is_secret(value) {
        return Some(value.marked(Marks::SENSITIVE));
    }
    let mut marked_children = Vec::new();
    for (index, (_, child)) in value.children().enumerate() {
        marked_children.extend(mark_matching_parts(child, is_secret).map(|marked| (index, marked)));
    }
    if marked_children.is_empty() {
        return None;
    }
    let (mut marked_children, mut indices) = (marked_children.into_iter().peekable(), 0..);
    Some(value.map_children(|_, child| {
        let current = indices.next();
        let marked = marked_children.next_if(|(index, _)| Some(*index) == current);
        marked.map_or_else(|| child.clone(), |(_, marked)| marked)
    }))
}

/// The password in each `scheme://user:password@host`, and the value of each `password` query parameter.
fn find_url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static PATTERN: LazyLock<Option<regex::bytes::Regex>> = LazyLock::new(|| {
        let pattern = r#"(?-u)://[^\s:/@"]*:([^\s/"]+)@|[?&](?:ssl)?password=([^\s&"'`]+)"#;
        regex::bytes::Regex::new(pattern).ok()
    });
    // Compiling `PATTERN` costs more than redacting most commands' output, so prefilter `text`.
    let is_possible = text.windows(3).any(|window| window == b"://")
        && (text.contains(&b'@') || text.windows(9).any(|window| window == b"password="));
    let pattern = is_possible.then(|| PATTERN.as_ref()).flatten();
    let captures = pattern.into_iter().flat_map(move |pattern| pattern.captures_iter(text));
    captures.filter_map(|groups| Some(groups.get(1).or(groups.get(2))?.range()))
}

/// Replaces `ranges` of `text`. Overlapping ranges share one placeholder, and existing placeholders are kept.
fn replace_ranges(text: &[u8], mut ranges: Vec<Range<usize>>) -> Cow<'_, [u8]> {
    let placeholder = PLACEHOLDER.as_bytes();
    ranges.retain(|range| {
        let mut starts = range.end.saturating_sub(placeholder.len())..=range.start;
        !starts.any(|start| text[start..].starts_with(placeholder))
    });
    if ranges.is_empty() {
        return text.into();
    }
    ranges.sort_by_key(|range| range.start);
    let (mut redacted, mut offset) = (Vec::new(), 0);
    for range in ranges {
        if let Some(between) = text.get(offset..range.start) {
            redacted.extend_from_slice(between);
            redacted.extend_from_slice(placeholder);
        }
        offset = offset.max(range.end);
    }
    redacted.extend_from_slice(&text[offset..]);
    redacted.into()
}
