//! Selects the files of a directory that Terragrunt copies.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use backends::terraform::JOURNAL_DIRECTORY;
use regex::Regex;

use super::{CACHE_DIRECTORY, LOCK_FILE, describe_io_error};
use crate::language::UNIT_FILE;

/// The settings that select files.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct CopyRules {
    /// `include_in_copy`.
    pub included: Vec<String>,
    /// `exclude_from_copy`.
    pub excluded: Vec<String>,
    /// The directory that receives the copy, if it is inside the listed one.
    pub skipped_directory: Option<PathBuf>,
    /// A downloaded package is copied whole, with its hidden files and with symbolic links as such.
    pub is_package: bool,
}

/// The files and empty directories to copy from one directory.
#[derive(Default)]
pub(super) struct Listing {
    pub root: PathBuf,
    /// Each path relative to `root`, with its metadata.
    pub entries: Vec<(PathBuf, Metadata)>,
}

/// A glob pattern by path component. `None` is `**`.
type Pattern = Vec<Option<Regex>>;

struct Walk<'a> {
    rules: &'a CopyRules,
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
    /// The device and inode of each directory that is being listed.
    ancestors: Vec<(u64, u64)>,
    listing: Listing,
}

impl Listing {
    /// The error is the detail of a diagnostic.
    pub fn read_directory(root: &Path, rules: &CopyRules) -> Result<Self, String> {
        let compile = |patterns: &[String]| {
            patterns.iter().map(|text| compile_pattern(text)).collect::<Result<Vec<_>, _>>()
        };
        let mut walk = Walk {
            rules,
            included: compile(&rules.included)?,
            excluded: compile(&rules.excluded)?,
            ancestors: Vec::new(),
            listing: Self { root: root.into(), entries: Vec::new() },
        };
        walk.visit_directory(Path::new(""), false)?;
        Ok(walk.listing)
    }
}

impl Walk<'_> {
    /// Returns whether all entries of the directory are hidden or excluded.
    fn visit_directory(&mut self, parent: &Path, is_in_hidden: bool) -> Result<bool, String> {
        let directory = self.listing.root.join(parent);
        let names = fs::read_dir(&directory)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: Vec<std::ffi::OsString> = names.map_err(|error| describe_io_error(&directory, error))?;
        let excluded_names = Vec::from_iter(
            names.iter().filter(|name| matches_any(&self.excluded, &parent.join(name), false)),
        );
        // If a source contains the whole tree, copying every unit for every unit would take quadratic time.
        let is_other_unit =
            !self.rules.is_package && !self.ancestors.is_empty() && has_only_unit_file(&names);
        for name in &names {
            let (relative_path, path, text) =
                (parent.join(name), directory.join(name), name.as_encoded_bytes());
            // In Terragrunt, an excluded name also excludes the names that start with it.
            if excluded_names.iter().any(|excluded| text.starts_with(excluded.as_encoded_bytes()))
                || name == CACHE_DIRECTORY
                || name == JOURNAL_DIRECTORY
                || self.rules.skipped_directory.as_ref() == Some(&path)
            {
                continue;
            }
            let is_hidden = match name == LOCK_FILE || name == UNIT_FILE {
                true => is_other_unit || (is_in_hidden && name != LOCK_FILE),
                false => !self.rules.is_package && (is_in_hidden || text.starts_with(b".")),
            };
            if is_hidden
                && !matches_any(&self.included, &relative_path, false)
                && !(matches_any(&self.included, &relative_path, true) && path.is_dir())
            {
                continue;
            }
            let metadata = if self.rules.is_package { path.symlink_metadata() } else { path.metadata() };
            let metadata = match metadata {
                // Another process has removed it.
                Err(_) if path.symlink_metadata().is_err() => continue,
                result => result.map_err(|error| describe_io_error(&path, error))?,
            };
            if metadata.is_dir() {
                let identity = (metadata.dev(), metadata.ino());
                if self.ancestors.contains(&identity) {
                    return Err(format!("The symbolic links in {} form a cycle.", path.display()));
                }
                self.ancestors.push(identity);
                let is_empty = self.visit_directory(&relative_path, is_hidden)?;
                self.ancestors.pop();
                self.listing.entries.extend((is_empty && !is_hidden).then_some((relative_path, metadata)));
            } else if metadata.is_file() || metadata.is_symlink() {
                self.listing.entries.push((relative_path, metadata));
            }
        }
        Ok(names
            .iter()
            .all(|name| name.as_encoded_bytes().starts_with(b".") || excluded_names.contains(&name)))
    }
}

/// Whether a directory with the entries `names` is a unit that has no module files.
fn has_only_unit_file(names: &[std::ffi::OsString]) -> bool {
    let is_module_file = |name: &std::ffi::OsString| config::is_module_file(&name.to_string_lossy());
    names.iter().any(|name| name == UNIT_FILE) && !names.iter().any(is_module_file)
}

fn compile_pattern(text: &str) -> Result<Pattern, String> {
    let components = text.split('/').filter(|name| !matches!(*name, "" | "."));
    let compiled = components.map(|name| match name {
        "**" => Some(None),
        name => lang::functions::compile_name_pattern(name).map(Some),
    });
    let mut pattern = compiled
        .collect::<Option<Pattern>>()
        .ok_or_else(|| format!("{text:?} is not a valid glob pattern."))?;
    pattern.dedup_by(|a, b| a.is_none() && b.is_none());
    Ok(pattern)
}

/// Whether one of `patterns` matches `path` or an ancestor of it or, with `allows_descendant`, may match below it.
fn matches_any(patterns: &[Pattern], path: &Path, allows_descendant: bool) -> bool {
    fn matches(pattern: &[Option<Regex>], names: &[&str], allows_descendant: bool) -> bool {
        match (pattern, names) {
            ([], _) => true,
            (_, []) => allows_descendant,
            ([Some(regex), rest @ ..], [name, names @ ..]) => {
                regex.is_match(name) && matches(rest, names, allows_descendant)
            }
            ([None, rest @ ..], [_, remaining @ ..]) => {
                matches(rest, names, allows_descendant) || matches(pattern, remaining, allows_descendant)
            }
        }
    }
    patterns.iter().any(|pattern| {
        matches(pattern, &Vec::from_iter(path.to_string_lossy().split('/')), allows_descendant)
    })
}
