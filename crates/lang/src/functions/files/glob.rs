//! The patterns of `fileset`: `*`, `?`, `[a-z]`, `[^a]` and `{a,b}` within a path component, and `**` for any number
//! of directories.
//!
//! Hand-written to match Terraform: `globset` parses classes and braces differently, and does not traverse
//! directories. Matching one component at a time visits only directories that the pattern can match.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::str::Chars;

use regex::Regex;

use super::access_log::record_access;
use super::{build_read_error, path};
use crate::functions::error::CallResult;
use crate::functions::table::Arg;

/// The maximum number of paths that one search visits, which bounds searches through symbolic link cycles.
const MAX_VISITS: usize = 2_000_000;

/// The pattern for one path component.
enum ComponentPattern<'a> {
    Literal(&'a str),
    Pattern(Regex),
    AnyDirectories,
}

/// Returns the paths of the regular files that match the normalized `pattern`, which may be relative to `base`.
pub fn find_files(base: &Path, pattern: Arg<&str>) -> CallResult<BTreeSet<String>> {
    let mut parts = path::split_components(&pattern).map(ComponentPattern::parse).collect::<Option<Vec<_>>>();
    let parts = parts.as_mut().ok_or_else(|| pattern.build_error("this is not a valid pattern"))?;
    parts.dedup_by(|a, b| {
        matches!((a, b), (ComponentPattern::AnyDirectories, ComponentPattern::AnyDirectories))
    });
    let mut pending = vec![(PathBuf::from(if pattern.starts_with('/') { "/" } else { "." }), &parts[..])];
    let (mut matches, mut visit_count) = (BTreeSet::new(), 0);
    while let Some((candidate, parts)) = pending.pop() {
        visit_count += 1;
        if visit_count > MAX_VISITS {
            return Err(pattern
                .build_error(format!(
                    "the search visited more than {MAX_VISITS} paths; check for a symbolic link cycle"
                ))
                .into_fatal());
        }
        let location = base.join(&candidate);
        match parts {
            [] if location.is_file() => drop(matches.insert(candidate.to_string_lossy().into_owned())),
            [] => {}
            [ComponentPattern::Literal(name), rest @ ..] => {
                if !matches!(rest, [ComponentPattern::Literal(_), ..]) {
                    record_access(&location.join(name));
                }
                pending.push((candidate.join(name), rest));
            }
            _ if !location.is_dir() => {}
            [ComponentPattern::Pattern(regex), rest @ ..] => {
                let names = list_directory(&location, pattern)?
                    .into_iter()
                    .filter(|name| regex.is_match(&name.to_string_lossy()));
                pending.extend(names.map(|name| (candidate.join(name), rest)));
            }
            [ComponentPattern::AnyDirectories, rest @ ..] => {
                for name in list_directory(&location, pattern)? {
                    pending.extend(rest.is_empty().then(|| (candidate.join(&name), rest)));
                    pending.push((candidate.join(name), parts));
                }
                pending.push((candidate, rest));
            }
        }
    }
    Ok(matches)
}

fn list_directory(directory: &Path, pattern: Arg<&str>) -> CallResult<Vec<PathBuf>> {
    record_access(directory);
    let read_name = |entry: io::Result<DirEntry>| {
        let entry = entry?;
        // The target of a link can change while the directory does not.
        if entry.file_type().ok().is_none_or(|file_type| file_type.is_symlink()) {
            record_access(&entry.path());
        }
        Ok(entry.file_name().into())
    };
    let names = fs::read_dir(directory).and_then(|entries| entries.map(read_name).collect());
    names.map_err(|error| build_read_error(pattern.with_value(&directory.to_string_lossy()), &error))
}

impl<'a> ComponentPattern<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        match name {
            "**" => Some(Self::AnyDirectories),
            _ if !name.contains(['*', '?', '[', '{', '\\']) => Some(Self::Literal(name)),
            _ => compile_name_pattern(name).map(Self::Pattern),
        }
    }
}

/// Compiles the glob pattern of one path component. Returns `None` if it is not valid.
pub fn compile_name_pattern(name: &str) -> Option<Regex> {
    Regex::new(&format!("(?s)^{}$", translate_pattern(name)?)).ok()
}

/// Translates the component pattern `name` to a regular expression.
fn translate_pattern(name: &str) -> Option<String> {
    let (mut regex, mut chars, mut open_braces) = (String::new(), name.chars(), 0);
    while let Some(c) = chars.next() {
        regex += &match c {
            '*' => ".*".into(),
            '?' => ".".into(),
            '[' => translate_class(&mut chars)?,
            '{' => {
                open_braces += 1;
                "(?:".into()
            }
            ',' if open_braces > 0 => "|".into(),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                ")".into()
            }
            '\\' => escape_literal(chars.next()?),
            _ => escape_literal(c),
        };
    }
    Some(regex)
}

/// Translates a character class. `chars` starts after its `[`.
fn translate_class(chars: &mut Chars) -> Option<String> {
    let consume = |chars: &mut Chars, c| chars.as_str().starts_with(c) && chars.next().is_some();
    let read_member = |chars: &mut Chars| match chars.next()? {
        '\\' => chars.next(),
        '-' | ']' => None,
        c => Some(c),
    };
    // A slash matches no component character, and keeps the class valid if all its ranges are empty.
    let mut class = String::from(if consume(chars, '^') { "[^/" } else { "[/" });
    loop {
        let first = read_member(chars)?;
        let last = if consume(chars, '-') { read_member(chars)? } else { first };
        if first <= last {
            class += &format!("{}-{}", escape_literal(first), escape_literal(last));
        }
        if consume(chars, ']') {
            return Some(class + "]");
        }
    }
}

fn escape_literal(c: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(c))
}
