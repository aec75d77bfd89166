//! Selects the units that a run may change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lang::{CollectSorted, Diagnostic, Diagnostics};

use super::changes::DEFAULT_BRANCH;
use super::filter::{FilterContext, UnitSet, reads_configuration};
use super::{Request, Settings};
use crate::language::normalize_path;
use crate::settings::{Environment, find_setting, is_enabled};

impl Settings {
    /// Returns the filter for the units that differ from the repository's default branch.
    pub fn build_affected_filter() -> String {
        format!("[{DEFAULT_BRANCH}]")
    }
}

/// Returns the filters of `request`, of the environment and of Terragrunt's files in the root directory.
pub(super) fn collect_filters(
    context: &FilterContext<'_>,
    request: &Request,
) -> Result<Vec<String>, Diagnostics> {
    let mut filters = request.settings.filters.clone();
    if context.graph.is_single_unit {
        return Ok(filters);
    }
    let get_variable = |name: &str| find_setting(context.environment, name);
    for (name, prefix, suffix) in [
        ("FILTER", "", ""),
        ("QUEUE_INCLUDE_DIR", "{", "}"),
        ("QUEUE_EXCLUDE_DIR", "!{", "}"),
        ("QUEUE_INCLUDE_UNITS_READING", "reading=", ""),
        ("UNITS_THAT_INCLUDE", "reading=", ""),
    ] {
        let values = get_variable(name).into_iter().flat_map(|value| value.split(','));
        filters.extend(values.map(|value| format!("{prefix}{}{suffix}", value.trim())));
    }
    filters.extend(is_enabled(context.environment, "FILTER_AFFECTED").then(Settings::build_affected_filter));
    for (variable, default, prefix, suffix) in [
        ("FILTERS_FILE", ".terragrunt-filters", "", ""),
        ("QUEUE_EXCLUDES_FILE", ".terragrunt-excludes", "!{", "}"),
    ] {
        if prefix.is_empty() && is_enabled(context.environment, "NO_FILTERS_FILE") {
            continue;
        }
        let text = config::read_optional_text(context.root, get_variable(variable).unwrap_or(default))?;
        let lines = text.iter().flat_map(|text| text.trim_start_matches('\u{feff}').lines()).map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        filters.extend(lines.map(|line| format!("{prefix}{line}{suffix}")));
    }
    Ok(filters)
}

/// Fails if the environment confines Terragrunt to another directory, since a run here would cover other units.
pub(super) fn check_working_directory(root: &Path, environment: &Environment) -> Result<(), Diagnostics> {
    match find_setting(environment, "WORKING_DIR") {
        Some(path) if normalize_path(&root.join(path)) != root => {
            let detail =
                format!("TG_WORKING_DIR names {path}. Unset it, and run the command in that directory.");
            Err(Diagnostic::error("Unsupported setting", detail).into())
        }
        _ => Ok(()),
    }
}

/// Returns the units that `filters` select and no `exclude` block omits.
pub(super) fn select_units(
    context: &FilterContext<'_>,
    request: &Request,
    filters: &[String],
) -> Result<BTreeSet<PathBuf>, Diagnostics> {
    if filters.iter().any(|filter| reads_configuration(filter)) {
        check_outlines(context, &context.list_internal_units())?;
    }
    let (mut included, mut excluded): (Option<UnitSet>, _) = (None, UnitSet::new());
    for filter in filters.iter().map(|filter| filter.trim()) {
        let evaluate = |expression| {
            let matches = context.evaluate_filter(expression);
            matches.map_err(|detail| Diagnostic::error(format!("Invalid filter {filter:?}"), detail))
        };
        // A filter whose terms are all negated removes their units from those that the other filters select.
        match filter.split('|').map(|term| term.trim().strip_prefix('!')).collect::<Option<Vec<_>>>() {
            Some(terms) => {
                for term in terms {
                    excluded.extend(evaluate(term)?);
                }
            }
            None => included.get_or_insert_default().extend(evaluate(filter)?),
        }
    }
    let mut selected = included.unwrap_or_else(|| context.list_internal_units());
    if request.settings.includes_external || is_enabled(context.environment, "QUEUE_INCLUDE_EXTERNAL") {
        let dependencies = context.find_dependencies(&selected);
        selected.extend(&dependencies - &context.list_internal_units());
    }
    let selected = &selected - &excluded;
    check_outlines(context, &selected)?;
    let selected = &selected - &find_excluded_units(context, request, &selected);
    Ok(selected.into_iter().cloned().collect_sorted())
}

fn find_excluded_units<'a>(
    context: &FilterContext<'a>,
    request: &Request,
    selected: &UnitSet<'a>,
) -> UnitSet<'a> {
    let (mut excluded, mut with_dependencies) = (UnitSet::new(), UnitSet::new());
    for &directory in selected {
        let outline = context.graph.nodes.get(directory).and_then(|node| node.outline.as_ref().ok());
        if let Some(exclude) = outline.and_then(|outline| outline.exclude.as_ref())
            && request.operation != super::Operation::Graph
            && exclude.applies_to(request.operation.get_evaluated_command())
            && (exclude.no_run || !context.graph.is_single_unit)
        {
            excluded.insert(directory);
            with_dependencies.extend(exclude.exclude_dependencies.then_some(directory));
        }
    }
    if !with_dependencies.is_empty() {
        excluded.extend(context.find_dependencies(&with_dependencies));
    }
    excluded
}

/// Fails if the partial evaluation of any of `units` did.
pub(super) fn check_outlines(context: &FilterContext<'_>, units: &UnitSet<'_>) -> Result<(), Diagnostics> {
    let nodes = units.iter().filter_map(|directory| context.graph.nodes.get(*directory));
    let errors: Diagnostics = nodes
        .filter_map(|node| {
            Some(super::opening::add_address(node.outline.as_ref().err()?.clone(), &node.addr))
        })
        .flatten()
        .collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Refuses to destroy a tree in which any of `units` sets `prevent_destroy`.
pub(super) fn check_destroyable(context: &FilterContext<'_>, units: &UnitSet<'_>) -> Result<(), Diagnostics> {
    let nodes = units.iter().filter_map(|directory| context.graph.nodes.get(*directory));
    let errors: Diagnostics = nodes
        .filter_map(|node| {
            let setting = node.outline.as_ref().ok()?.prevent_destroy.as_ref().filter(|setting| setting.value)?;
            let detail = format!(
                "The unit {} sets `prevent_destroy`, so nothing was destroyed. Set it to false, or leave the unit and \
                 its dependencies out of the selection.",
                node.get_path()
            );
            Some(Diagnostic::error("Unit cannot be destroyed", detail).at(&setting.span))
        })
        .collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
