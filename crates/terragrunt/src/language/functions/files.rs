//! Functions that read files or record them as read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::{Diagnostics, Str, Type, Value};
use regex::Regex;

use super::paths::find_repository_root;
use super::values::call_built_in;
use super::{Call, CallResult};
use crate::language::discovery::{STACK_FILE, VALUES_FILE};
use crate::language::evaluation::{Depth, Evaluation, Record, Request};
use crate::language::file::FileKind;
use crate::paths::{get_parent, resolve_path, to_path_value};

/// The maximum nesting depth of `read_terragrunt_config`, which bounds the use of the stack.
const MAX_READ_DEPTH: usize = 16;

pub(super) fn read_config(call: &Call<'_>) -> CallResult {
    let (tree, request) = (call.tree(), call.evaluation().request);
    let path = resolve_path(call.directory(), call.get_text(0));
    let path = match tree.find_entry(&path) {
        Some(true) => tree.find_unit_file(&path).unwrap_or_else(|| path.join(crate::language::UNIT_FILE)),
        _ => path,
    };
    call.evaluation().record.borrow_mut().read_files.insert(path.clone());
    if !tree.is_file(&path) {
        let build_error =
            || call.build_argument_error(0, format!("there is no file {}", tree.format_path(&path)));
        return call.request.args.get(1).cloned().ok_or_else(build_error);
    }
    let key = (path.clone(), request.command.to_owned());
    let (value, record) = match tree.functions.configs.get(&key) {
        Some(cached) => cached,
        None => {
            let (value, record) = evaluate_config(call, &path)?;
            let result = (value, Arc::new(record));
            if !result.1.is_varying {
                tree.functions.configs.insert(key, result.clone());
            }
            result
        }
    };
    let mut own = call.evaluation().record.borrow_mut();
    own.read_files.extend(record.read_files.iter().cloned());
    own.indirect_edges.extend(record.edges.iter().chain(&record.indirect_edges).cloned());
    own.is_varying |= record.is_varying;
    own.uses_identity |= record.uses_identity;
    Ok(value)
}

fn evaluate_config(call: &Call<'_>, path: &Path) -> Result<(Value, Record), Diagnostics> {
    let (tree, outer) = (call.tree(), call.evaluation().request);
    let mut chain = outer.reading_files.to_vec();
    chain.push(call.evaluation().own.file.path.clone());
    if chain.iter().any(|reading| reading == path) || chain.len() > MAX_READ_DEPTH {
        let names: Vec<_> =
            chain.iter().map(PathBuf::as_path).chain([path]).map(|path| tree.format_path(path)).collect();
        let problem = if chain.len() > MAX_READ_DEPTH { "are nested too deeply" } else { "read each other" };
        return Err(call.build_error(format!("these files {problem}: {}", names.join(" -> "))));
    }
    let request = Request { reading_files: &chain, ..outer };
    let result = if path.ends_with(STACK_FILE) {
        request.load_stack(get_parent(path)).map(|stack| (stack.exported.clone(), stack.record.clone()))
    } else if path.ends_with(VALUES_FILE) {
        tree.load_file(path, FileKind::Values).and_then(|file| {
            let evaluation = Evaluation::new(request, &file);
            let values = evaluation.evaluate_values(&file);
            evaluation.take_errors().map(|()| (values, evaluation.record.take()))
        })
    } else {
        tree.load_file(path, FileKind::Unit).and_then(|file| {
            request.evaluate_file(&file, Depth::Full, &|evaluation, merged| {
                (evaluation.export_merged(merged), evaluation.record.take())
            })
        })
    };
    result.map_err(|errors| {
        errors
            .into_iter()
            .map(|error| error.with_label(&call.request.span, "the file is read here"))
            .collect()
    })
}

/// Caches `file`, as every unit may read one file whose size grows with the number of units.
pub(super) fn read_text(call: &Call<'_>) -> CallResult {
    let texts = &call.tree().functions.texts;
    let build_key = |argument: &Value| {
        let name = argument.as_str().filter(|name| argument.marks().is_empty() && !name.starts_with('~'))?;
        let path = resolve_path(call.scope.frame.file.directory(), name);
        let version = lang::FileVersion::from_metadata(&path.metadata().ok()?)?;
        Some((path, version))
    };
    let Some(key) = call.request.args.first().and_then(build_key) else { return call_built_in(call, "file") };
    if let Some(text) = texts.get(&key) {
        lang::Scope::record_file_read(call.scope, &key.0);
        return Ok(text);
    }
    call_built_in(call, "file").inspect(|text| texts.insert(key, text.clone()))
}

/// Returns the variables of a `.tfvars` file as JSON text.
pub(super) fn read_variables(call: &Call<'_>) -> CallResult {
    let path = call.record_path_argument(0);
    call.mark_varying();
    let text = call.tree().read_text(&path).map_err(|error| call.build_argument_error(0, error.detail))?;
    let assignments = config::tfvars::parse_file(&call.tree().format_path(&path), &text)?;
    let variables =
        Value::object(assignments.into_iter().map(|(name, assignment): (Str, _)| (name, assignment.value)));
    lang::codec::json::encode_untyped(&variables)
        .map(Value::string)
        .map_err(|error| call.build_error(error.to_string()))
}

pub(super) fn mark_file(call: &Call<'_>) -> CallResult {
    call.record_path_argument(0);
    Ok(Value::string(call.get_text(0)))
}

pub(super) fn mark_matching_files(call: &Call<'_>) -> CallResult {
    let index = call.texts.len() - 1;
    let boundary = match call.get_text(0).strip_prefix("--terragrunt-boundary=") {
        _ if index == 0 => find_repository_root(call).map(Path::to_path_buf),
        Some(directory) => Some(resolve_path(call.directory(), directory)),
        None => {
            return Err(call.build_argument_error(
                0,
                "the first of two arguments must be --terragrunt-boundary=DIRECTORY",
            ));
        }
    };
    let pattern = call.get_text(index);
    let literal_length = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (prefix, rest) = pattern.split_at(pattern[..literal_length].rfind('/').map_or(0, |slash| slash + 1));
    let start = resolve_path(call.directory(), prefix);
    if let Some(boundary) = boundary.filter(|boundary| !start.starts_with(boundary)) {
        return Err(
            call.build_argument_error(index, format!("the pattern starts outside {}", boundary.display()))
        );
    }
    let regex = translate_glob(rest)
        .ok_or_else(|| call.build_argument_error(index, "this is not a valid pattern"))?;
    let max_depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() + 1 };
    let entries = walkdir::WalkDir::new(&start).max_depth(max_depth).into_iter().flatten();
    let is_match = |path: &PathBuf| {
        path.strip_prefix(&start).is_ok_and(|name| regex.is_match(&name.to_string_lossy())) && path.is_file()
    };
    let paths: std::collections::BTreeSet<_> =
        entries.map(walkdir::DirEntry::into_path).filter(is_match).collect();
    let value = Value::list(Type::String, paths.iter().map(|path| to_path_value(path)).collect());
    call.evaluation().record.borrow_mut().read_files.extend(paths);
    Ok(value)
}

/// Translates a pattern of `mark_glob_as_read`, in which `**` also matches slashes inside a component.
fn translate_glob(pattern: &str) -> Option<Regex> {
    let (mut regex, mut brace_depth, mut is_in_class) = (String::from("(?s)^"), 0, false);
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
        regex += &match character {
            '\\' => literal(characters.next()?),
            '-' if is_in_class => "-".into(),
            ']' if std::mem::take(&mut is_in_class) => "]".into(),
            _ if is_in_class => literal(character),
            '[' => {
                is_in_class = true;
                if characters.next_if_eq(&'!').is_some() { "[^".into() } else { "[".into() }
            }
            '*' if characters.next_if_eq(&'*').is_some() => ".*".into(),
            '*' => "[^/]*".into(),
            '?' => "[^/]".into(),
            '{' => {
                brace_depth += 1;
                "(?:".into()
            }
            ',' if brace_depth > 0 => "|".into(),
            '}' if brace_depth > 0 => {
                brace_depth -= 1;
                ")".into()
            }
            _ => literal(character),
        };
    }
    Regex::new(&(regex + "$")).ok()
}
