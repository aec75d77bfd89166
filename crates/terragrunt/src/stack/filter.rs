//! Terragrunt's filter expressions, which select units by name, path, attribute, dependency or Git history.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use config::parallel::Memo;
use lang::CollectSorted;
use regex::Regex;
use walkdir::WalkDir;

use super::changes::find_changed_units;
use super::graph::{Graph, Node};
use crate::language::{STACK_FILE, normalize_path};
use crate::settings::find_setting;

/// The files of a local `source` that count as read by its unit.
const MODULE_SUFFIXES: [&str; 5] = [".tf", ".tf.json", ".hcl", ".tofu", ".tofu.json"];

/// Unit directories.
pub(super) type UnitSet<'a> = BTreeSet<&'a PathBuf>;

/// Evaluates filter expressions. Each error is the detail of a diagnostic.
pub(super) struct FilterContext<'a> {
    pub graph: &'a Graph,
    /// The directory that relative paths start at.
    pub root: &'a Path,
    pub environment: &'a BTreeMap<String, String>,
}

impl<'a> FilterContext<'a> {
    /// Returns the units that `expression` matches. Each term after a `|` narrows the result.
    pub fn evaluate_filter(&self, expression: &str) -> Result<UnitSet<'a>, String> {
        let mut result: Option<UnitSet<'a>> = None;
        for term in expression.split('|').map(str::trim) {
            let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim()));
            let matches = self.evaluate_term(term, result.as_ref())?;
            result = Some(match is_negated {
                true => &result.unwrap_or_else(|| self.list_internal_units()) - &matches,
                false => matches,
            });
        }
        Ok(result.unwrap_or_default())
    }

    pub fn list_internal_units(&self) -> UnitSet<'a> {
        let nodes = self.graph.nodes.iter().filter(|(_, node)| !node.is_external);
        nodes.map(|(directory, _)| directory).collect_sorted()
    }

    /// Evaluates `[LIMIT]...[^]TARGET...[LIMIT]`, whose target is limited to `candidates`.
    fn evaluate_term(&self, term: &str, candidates: Option<&UnitSet<'a>>) -> Result<UnitSet<'a>, String> {
        let dependents = split_leading_limit(term);
        let term = dependents.map_or(term, |(_, rest)| rest);
        let dependencies = split_trailing_limit(term);
        let term = dependencies.map_or(term, |(_, rest)| rest);
        let mut targets = self.match_units(term.strip_prefix('^').unwrap_or(term))?;
        targets.retain(|directory| candidates.is_none_or(|candidates| candidates.contains(directory)));

        let mut result = if term.starts_with('^') { UnitSet::new() } else { targets.clone() };
        for (operand, is_reversed) in [(dependencies, false), (dependents, true)] {
            if let Some((limit, _)) = operand {
                let boundary = limit.boundary.or(find_setting(self.environment, "DISCOVERY_BOUNDARY"));
                let boundary = normalize_path(&self.root.join(boundary.unwrap_or("/")));
                if !boundary.is_dir() {
                    return Err(format!("Its boundary, {}, is not a directory.", boundary.display()));
                }
                result.extend(self.find_related_units(&targets, limit.depth, &boundary, is_reversed));
            }
        }
        Ok(result)
    }

    /// Returns the transitive dependencies of `units`.
    pub fn find_dependencies(&self, units: &UnitSet<'a>) -> UnitSet<'a> {
        self.find_related_units(units, usize::MAX, Path::new("/"), false)
    }

    /// Returns the dependencies of `units` up to `depth` edges away, or their dependents if `is_reversed` is set. The
    /// traversal stops at each unit outside the directory `boundary`.
    fn find_related_units(
        &self,
        units: &UnitSet<'a>,
        depth: usize,
        boundary: &Path,
        is_reversed: bool,
    ) -> UnitSet<'a> {
        let mut neighbors = BTreeMap::<&PathBuf, Vec<&'a PathBuf>>::new();
        for (directory, node) in &self.graph.nodes {
            for edge in node.list_edges() {
                let (from, to) =
                    if is_reversed { (&edge.directory, directory) } else { (directory, &edge.directory) };
                neighbors.entry(from).or_default().push(to);
            }
        }
        let (mut related, mut frontier) = (UnitSet::new(), Vec::from_iter(units.iter().copied()));
        for _ in 0..depth {
            let reached = frontier.iter().filter_map(|directory| neighbors.get(directory)).flatten();
            frontier = reached
                .copied()
                .filter(|&directory| directory.starts_with(boundary) && related.insert(directory))
                .collect();
            if frontier.is_empty() {
                break;
            }
        }
        related
    }

    fn match_units(&self, target: &str) -> Result<UnitSet<'a>, String> {
        if let Some(range) = target.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return find_changed_units(self, range);
        }
        let (attribute, pattern) = match target.split_once('=') {
            _ if let Some(path) = target.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) => {
                ("path", path)
            }
            Some((attribute, pattern)) => (attribute.trim(), pattern.trim()),
            None if target.starts_with('.') || target.contains('/') => ("path", target),
            None => ("name", target),
        };
        if pattern.is_empty() {
            return Err("It has an empty term.".into());
        }
        let regex = match attribute {
            "path" | "reading" => compile_glob(&self.resolve_pattern(pattern))?,
            _ => compile_glob(pattern)?,
        };
        let matches_path = |path: &Path| regex.is_match(&path.to_string_lossy());
        let source_matches = Memo::default();
        let predicate: &dyn Fn(&PathBuf, &Node) -> bool = match (attribute, pattern) {
            ("name", _) => &|directory, node| {
                !node.is_external && directory.file_name().is_some_and(|name| matches_path(Path::new(name)))
            },
            // The path of a stack selects the units that it generates.
            ("path", _) => &|directory, _| {
                let mut stacks = directory.ancestors().skip(1).filter(|parent| matches_path(parent));
                matches_path(directory) || stacks.any(|parent| parent.join(STACK_FILE).is_file())
            },
            ("reading", _) => &|directory, node| {
                let has_match = |source: PathBuf| {
                    source_matches
                        .get_or_compute(source.clone(), || has_matching_file(&source, &matches_path))
                };
                node.outline.iter().flat_map(|outline| &outline.read_files).any(|file| matches_path(file))
                    || node.resolve_source(directory).is_some_and(has_match)
            },
            ("source", _) => &|_, node| {
                node.outline
                    .iter()
                    .flat_map(|outline| &outline.source)
                    .any(|source| regex.is_match(&source.value))
            },
            ("type", "unit") | ("external", "false") => &|_, node| !node.is_external,
            ("external", "true") => &|_, node| node.is_external,
            _ => {
                return Err(format!(
                    "{target:?} is not supported. The attributes are name, path, reading, source, type=unit and external."
                ));
            }
        };
        let nodes = self.graph.nodes.iter().filter(|(directory, node)| predicate(directory, node));
        Ok(nodes.map(|(directory, _)| directory).collect_sorted())
    }

    /// Makes `pattern` absolute. The special characters of the root directory's path are escaped.
    fn resolve_pattern(&self, pattern: &str) -> String {
        let escape = |c: char| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
        let root: String = self.root.to_string_lossy().chars().flat_map(escape).collect();
        normalize_path(&Path::new(&root).join(pattern)).to_string_lossy().into_owned()
    }
}

/// The limit of a traversal: a depth, a directory in parentheses, or neither.
#[derive(Clone, Copy)]
struct Limit<'e> {
    depth: usize,
    boundary: Option<&'e str>,
}

fn parse_limit(text: &str) -> Option<Limit<'_>> {
    let boundary = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let depth = if text.is_empty() || boundary.is_some() { usize::MAX } else { text.parse().ok()? };
    Some(Limit { depth, boundary })
}

/// Splits `LIMIT...REST`.
fn split_leading_limit(term: &str) -> Option<(Limit<'_>, &str)> {
    let (limit, rest) = term.split_once("...")?;
    Some((parse_limit(limit)?, rest))
}

/// Splits `REST...LIMIT`.
fn split_trailing_limit(term: &str) -> Option<(Limit<'_>, &str)> {
    let (rest, limit) = term.rsplit_once("...")?;
    Some((parse_limit(limit)?, rest))
}

/// Whether the local module at `source` has a configuration file whose path satisfies `matches_path`.
fn has_matching_file(source: &Path, matches_path: &dyn Fn(&Path) -> bool) -> bool {
    config::iter_visible_entries(WalkDir::new(source), &[]).flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy();
        MODULE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) && matches_path(entry.path())
    })
}

/// Whether `expression` needs more than the names and paths of units.
pub(super) fn reads_configuration(expression: &str) -> bool {
    ["...", "reading", "source", "["].iter().any(|part| expression.contains(part))
}

/// Translates a pattern in which `*` and `?` match within a path segment, and `**` across segments.
fn compile_glob(pattern: &str) -> Result<Regex, String> {
    let (mut regex, mut brace_depth, mut rest) = (String::from("^"), 0, pattern);
    while let Some(first) = rest.chars().next() {
        let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
        let (length, part) = match first {
            '/' if rest.starts_with("/**/") => (4, "/(?:.*/)?".into()),
            '*' if rest.starts_with("**") => (2, ".*".into()),
            '*' => (1, "[^/]*".into()),
            '?' => (1, "[^/]".into()),
            '[' if let Some(end) = rest.find(']') => (end + 1, rest[..=end].replacen("[!", "[^", 1)),
            '{' => (1, "(?:".into()),
            ',' if brace_depth > 0 => (1, "|".into()),
            '}' if brace_depth > 0 => (1, ")".into()),
            '\\' if let Some(escaped) = rest[1..].chars().next() => {
                (1 + escaped.len_utf8(), literal(escaped))
            }
            other => (other.len_utf8(), literal(other)),
        };
        brace_depth += i32::from(first == '{') - i32::from(first == '}' && brace_depth > 0);
        regex += &part;
        rest = &rest[length..];
    }
    Regex::new(&(regex + "$")).map_err(|_| format!("{pattern:?} is not a valid glob pattern."))
}
