//! Functions that return the paths of units, includes and the repository.

use std::path::Path;

use lang::Value;

use super::{Call, CallResult};
use crate::language::evaluation::{Depth, Request};
use crate::language::scope::build_unknown;
use crate::language::{Options, UNIT_FILE};
use crate::paths::{get_relative_path, resolve_path, to_path_value};
use crate::source::SourceOverrides;

/// Unlike the functions that read files, `abspath` starts at the directory in which the command runs.
pub(super) fn make_absolute_path(call: &Call<'_>) -> CallResult {
    Ok(to_path_value(&resolve_path(&call.tree().options().directory, call.get_text(0))))
}

pub(super) fn find_in_parent_directories(call: &Call<'_>) -> CallResult {
    let (tree, name) = (call.tree(), call.get_text(0).trim_start_matches('/'));
    let find_entry = |directory: &Path| match name {
        "" => tree.find_unit_file(directory),
        _ => Some(resolve_path(directory, name)).filter(|path| tree.find_entry(path).is_some()),
    };
    match (call.directory().ancestors().skip(1).find_map(find_entry), call.texts.get(1)) {
        (Some(path), _) => Ok(to_path_value(&path)),
        (None, Some(fallback)) => Ok(Value::string(fallback)),
        (None, None) => {
            let name = if name.is_empty() { UNIT_FILE } else { name };
            let start = tree.format_path(&call.evaluation().own.file.path);
            Err(call.build_error(format!("no directory above that of {start} contains {name:?}")))
        }
    }
}

pub(super) fn get_original_directory(call: &Call<'_>) -> CallResult {
    call.mark_varying();
    Ok(to_path_value(call.evaluation().request.original_directory))
}

/// Returns `describe` of the directory of the included file that `call` refers to, or of the unit if there is none.
fn describe_include(call: &Call<'_>, describe: &dyn Fn(&Path) -> Value) -> CallResult {
    let includes = call.evaluation().get_includes();
    let frame = match (includes, call.texts.first()) {
        _ if call.scope.frame.include.is_some() => call.scope.frame,
        _ if call.evaluation().is_incomplete.get() => return Ok(build_unknown()),
        ([], _) => call.scope.frame,
        ([only], _) => only,
        (_, None) => {
            return Err(
                call.build_error("the unit has several include blocks, so the label of one is required")
            );
        }
        (_, Some(label)) => includes
            .iter()
            .find(|frame| frame.include.as_ref().is_some_and(|include| include.label == label.as_str()))
            .ok_or_else(|| {
                call.build_argument_error(0, format!("no include block has the label {label:?}"))
            })?,
    };
    Ok(describe(frame.file.directory()))
}

pub(super) fn get_included_directory(call: &Call<'_>) -> CallResult {
    describe_include(call, &to_path_value)
}

pub(super) fn get_path_to_include(call: &Call<'_>) -> CallResult {
    describe_include(call, &|included| get_relative_path(included, call.directory()).into())
}

pub(super) fn get_path_from_include(call: &Call<'_>) -> CallResult {
    describe_include(call, &|included| get_relative_path(call.directory(), included).into())
}

pub(super) fn find_repository_root<'a>(call: &'a Call<'_>) -> Option<&'a Path> {
    call.directory().ancestors().find(|directory| call.tree().find_entry(&directory.join(".git")).is_some())
}

fn describe_repository(call: &Call<'_>, describe: &dyn Fn(&Path) -> Value) -> CallResult {
    find_repository_root(call)
        .map(describe)
        .ok_or_else(|| call.build_error("the unit is not in a Git repository"))
}

pub(super) fn get_repository_root(call: &Call<'_>) -> CallResult {
    describe_repository(call, &to_path_value)
}

pub(super) fn get_path_from_repository(call: &Call<'_>) -> CallResult {
    describe_repository(call, &|root| get_relative_path(root, call.directory()).into())
}

pub(super) fn get_path_to_repository(call: &Call<'_>) -> CallResult {
    describe_repository(call, &|root| get_relative_path(call.directory(), root).into())
}

/// Evaluates the unit again for its source. As in Terragrunt, the function returns an empty string meanwhile.
pub(super) fn get_working_directory(call: &Call<'_>) -> CallResult {
    call.mark_varying();
    let request = call.evaluation().request;
    if request.is_locating {
        return Ok(Value::string(""));
    }
    let file = request
        .tree
        .load_unit_file(request.original_directory)
        .map_err(|_| call.build_error("only a unit has a working directory"))?;
    let request = Request { is_locating: true, reading_files: &[], ..request };
    let config = request
        .evaluate_file(&file, Depth::Location, &|evaluation, merged| evaluation.build_config(merged))?;
    if !config.unknown_settings.is_empty() {
        return Ok(build_unknown());
    }
    let Options { directory: root, environment, source, source_map, .. } = request.tree.options();
    let overrides = SourceOverrides { root, environment, source: source.as_deref(), source_map };
    let [source, download_dir] = [&config.terraform.source, &config.download_dir]
        .map(|text| text.as_ref().map(|text| text.value.as_str()));
    let directory = overrides.locate_directory(&config.directory, source, download_dir);
    Ok(to_path_value(&directory.map_err(|reason| call.build_error(reason))?))
}
