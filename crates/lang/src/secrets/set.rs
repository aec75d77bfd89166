//! A set of secrets that can grow between searches, so a precompiled automaton is unsuitable.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::{OutputKind, decode, mark_matching_parts, replace_ranges, visit_leaves};
use crate::{Kind, Marks, Value};

/// Secrets are indexed by this many leading bytes.
pub(super) const PREFIX_BYTES: usize = 4;

/// The maximum number of nested encodings that are decoded, as for JSON quoted inside JSON.
const MAX_ENCODING_DEPTH: usize = 3;

/// The length of a match's suffix that is searched again. The limit keeps repetitive text linear.
const MAX_OVERLAP_BYTES: usize = 64;

/// The maximum length of a run of letters that counts as an ordinary word, such as `production`.
const MAX_WORD_LETTERS: usize = 10;

/// Secrets to search text for, in any common encoding. A search takes time linear in the length of the text.
#[derive(Default)]
pub struct SecretSet {
    /// Each secret, with the first kind of output that is checked for it.
    kinds: HashMap<Box<[u8]>, OutputKind>,
    lengths_by_prefix: HashMap<u32, Vec<usize>>,
    /// The prefix, length and suffix of each secret, which reject a candidate without reading all of it.
    fingerprints: HashSet<(u32, usize, u32)>,
    has_short_secrets: bool,
}

/// Whether `text` is unlikely to occur in output by coincidence.
pub(super) fn is_distinctive(text: &str) -> bool {
    let is_word = text.len() <= MAX_WORD_LETTERS && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_number = text.len() < 8 && text.bytes().all(|byte| !byte.is_ascii_alphabetic());
    text.len() >= 6 && !is_word && !is_number && text.contains(char::is_alphanumeric)
}

impl SecretSet {
    /// The marked strings, numbers and map keys of `value`, however short.
    pub fn from_value(value: &Value) -> Self {
        let mut secrets = Self::default();
        visit_leaves(value, Marks::NONE, &mut |text, _| secrets.insert(text, OutputKind::Message));
        secrets.insert_keys(value, false);
        secrets
    }

    fn insert_keys(&mut self, value: &Value, is_inside_secret: bool) {
        let is_secret = is_inside_secret || !value.marks().is_empty();
        if let (Kind::Map(entries), true) = (value.kind(), is_secret) {
            entries.iter().for_each(|(key, _)| self.insert(key, OutputKind::Message));
        }
        if is_secret || !value.deep_marks().is_empty() {
            value.children().for_each(|(_, child)| self.insert_keys(child, is_secret));
        }
    }

    /// Whether the set is empty.
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Whether output of `kind` is checked for `secret` already.
    pub(super) fn contains(&self, secret: &str, kind: OutputKind) -> bool {
        self.kinds.get(secret.trim().as_bytes()).is_some_and(|first_kind| *first_kind <= kind)
    }

    /// Adds `secret` whole, and line by line in case it is printed indented or one line at a time.
    pub(super) fn insert(&mut self, secret: &str, kind: OutputKind) {
        self.insert_pattern(secret.trim(), kind);
        if secret.trim().contains('\n') {
            for line in secret.lines().map(str::trim).filter(|line| line.len() >= PREFIX_BYTES) {
                self.insert_pattern(line, kind.max(OutputKind::Message));
            }
        }
    }

    fn insert_pattern(&mut self, pattern: &str, kind: OutputKind) {
        if matches!(pattern, "" | "true" | "false" | "null") {
            return;
        }
        let kind = if is_distinctive(pattern) { kind } else { OutputKind::External };
        let first_kind = self.kinds.entry(pattern.as_bytes().into()).or_insert(kind);
        *first_kind = kind.min(*first_kind);
        let Some(fingerprint @ (prefix, length, _)) = compute_fingerprint(pattern.as_bytes()) else {
            self.has_short_secrets = true;
            return;
        };
        let lengths = self.lengths_by_prefix.entry(prefix).or_default();
        if let Err(index) = lengths.binary_search(&length) {
            lengths.insert(index, length);
        }
        self.fingerprints.insert(fingerprint);
    }

    /// Whether `text` contains one of the secrets.
    pub fn matches_text(&self, text: &str) -> bool {
        !self.find_ranges(text.as_bytes(), OutputKind::External, &|_| false).is_empty()
    }

    /// Returns `text` with each of the secrets replaced by a placeholder.
    pub fn redact_text(&self, text: &str) -> String {
        let ranges = self.find_ranges(text.as_bytes(), OutputKind::External, &|_| false);
        String::from_utf8_lossy(&replace_ranges(text.as_bytes(), ranges)).into_owned()
    }

    /// Returns `value` with a sensitive mark on each part that contains one of the secrets.
    pub fn mark_value(&self, value: &Value) -> Value {
        let is_secret = |part: &Value| match part.kind() {
            Kind::String(text) => self.matches_text(text),
            Kind::Number(number) => self.matches_text(&number.to_string()),
            Kind::Map(entries) | Kind::Object(entries) => {
                entries.iter().any(|(key, _)| self.contains(key, OutputKind::External))
            }
            _ => false,
        };
        mark_matching_parts(value, &is_secret).unwrap_or_else(|| value.clone())
    }

    /// Returns the ranges of `text` that contain a plain or encoded secret of `kind`. They may overlap.
    pub(super) fn find_ranges(
        &self,
        text: &[u8],
        kind: OutputKind,
        is_exempt: &dyn Fn(&[u8]) -> bool,
    ) -> Vec<Range<usize>> {
        if self.is_empty() {
            return Vec::new();
        }
        Search { secrets: self, kind, is_exempt }.find_encoded_secrets(text, MAX_ENCODING_DEPTH, true)
    }
}

struct Search<'a> {
    secrets: &'a SecretSet,
    kind: OutputKind,
    is_exempt: &'a dyn Fn(&[u8]) -> bool,
}

impl Search<'_> {
    /// Decodes the text instead of encoding each secret, since encoders differ in which characters they escape.
    ///
    /// `is_text` is false inside base64 or hex. Most such runs are ordinary words, which decode to arbitrary
    /// bytes.
    fn find_encoded_secrets(&self, text: &[u8], depth: usize, is_text: bool) -> Vec<Range<usize>> {
        let mut ranges = self.find_plaintext_secrets(text, is_text);
        if depth == 0 {
            return ranges;
        }
        for unescaped in decode::iter_unescaped_texts(text) {
            let matches = self.find_encoded_secrets(&unescaped.bytes, depth - 1, is_text);
            ranges.extend(matches.into_iter().map(|range| unescaped.get_source_range(range)));
        }
        if is_text {
            let contains_secret = |bytes: &[u8]| !self.find_encoded_secrets(bytes, 1, false).is_empty();
            ranges.extend(decode::find_binary_runs(text, contains_secret));
        }
        ranges
    }

    fn find_plaintext_secrets(&self, text: &[u8], is_text: bool) -> Vec<Range<usize>> {
        let SecretSet { lengths_by_prefix, fingerprints, has_short_secrets, .. } = self.secrets;
        let short_lengths = if *has_short_secrets && is_text { 1..PREFIX_BYTES } else { 0..0 };
        let (mut ranges, mut start) = (Vec::new(), 0);
        while let Some(rest) = text.get(start..).filter(|rest| !rest.is_empty()) {
            let lengths =
                rest.first_chunk().and_then(|prefix| lengths_by_prefix.get(&u32::from_ne_bytes(*prefix)));
            let has_fingerprint = |length: &usize| {
                rest.get(..*length)
                    .and_then(compute_fingerprint)
                    .is_some_and(|fingerprint| fingerprints.contains(&fingerprint))
            };
            let mut longest_first = lengths
                .into_iter()
                .flatten()
                .rev()
                .copied()
                .filter(has_fingerprint)
                .chain(short_lengths.clone());
            let length = longest_first.find(|length| self.is_match(text, start..start + length));
            ranges.extend(length.map(|length| start..start + length));
            start += length.unwrap_or_default().saturating_sub(MAX_OVERLAP_BYTES).max(1);
        }
        ranges
    }

    /// A secret that is not distinctive matches only as a whole word.
    fn is_match(&self, text: &[u8], range: Range<usize>) -> bool {
        let Some(candidate) = text.get(range.clone()) else { return false };
        let neighbours = [range.start.checked_sub(1).and_then(|index| text.get(index)), text.get(range.end)];
        let is_whole_word = !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric);
        let is_checked =
            |kind: &OutputKind| *kind <= self.kind && (*kind < OutputKind::External || is_whole_word);
        self.secrets.kinds.get(candidate).is_some_and(is_checked) && !(self.is_exempt)(candidate)
    }
}

fn compute_fingerprint(text: &[u8]) -> Option<(u32, usize, u32)> {
    Some((u32::from_ne_bytes(*text.first_chunk()?), text.len(), u32::from_ne_bytes(*text.last_chunk()?)))
}
