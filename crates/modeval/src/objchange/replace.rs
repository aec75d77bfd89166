//! Filters a provider's `requires_replace` paths to those that force a replacement.

use lang::{Path, PathError, Step, Value};

/// The paths of `requires_replace` at which the plan differs from `prior`, may differ, or is write-only.
pub(crate) fn find_replace_paths(
    requires_replace: &[Path],
    prior: &Value,
    planned: &Value,
    write_only: &[Path],
) -> Result<Vec<Path>, PathError> {
    if prior.is_null() {
        return Ok(Vec::new());
    }
    let mut changed = Vec::new();
    for path in requires_replace {
        let differs = match (resolve_path(prior, &path.0), resolve_path(planned, &path.0)) {
            (Some(before), Some(after)) => before.try_eq(after) != Some(true),
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
            (None, None) => {
                let message =
                    "the path is listed in `requires_replace`, but does not exist in the object".into();
                return Err(PathError { path: path.clone(), message });
            }
        };
        if differs || write_only.contains(path) {
            changed.push(path.clone());
        }
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}

/// Returns the value at `steps`, or the first unknown value along that path.
fn resolve_path<'v>(value: &'v Value, steps: &[Step]) -> Option<&'v Value> {
    steps
        .iter()
        .try_fold(value, |value, step| if value.is_known() { step.select_child(value) } else { Some(value) })
}
