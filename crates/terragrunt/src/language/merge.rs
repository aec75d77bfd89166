//! Merges an included file with the file that includes it.

use lang::{Diagnostics, Str, Value};

use super::declaration::build_duplicate_error;
use super::scope::build_unknown;
use super::section::Section;

/// How the items of two files are combined.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    Shallow,
    Deep,
    /// As `Shallow`, but a `generate` block replaces one with the same label. It applies to an autoinclude file.
    Override,
}

/// Merges the top level of the file `child` into that of `parent`. `child` takes precedence.
pub(super) fn merge_files(
    parent: &mut Section,
    child: Section,
    strategy: Strategy,
    diagnostics: &mut Diagnostics,
) {
    let inherited_indexes = parent.index_blocks();
    for block in
        child.iter_blocks("generate").filter(|block| strategy == Strategy::Shallow && !block.label.is_empty())
    {
        if let Some(&index) = inherited_indexes.get(&block.to_key()) {
            let other = &parent.blocks[index];
            let note = "With merge_strategy = \"deep\", a generate block replaces an included one.";
            diagnostics.push(
                build_duplicate_error("generate", &block.label, &block.span, &other.span).with_note(note),
            );
        }
    }
    merge_sections(parent, child, strategy == Strategy::Deep);
}

fn merge_sections(parent: &mut Section, child: Section, is_deep: bool) {
    parent.span = child.span;
    for (name, mut argument) in child.arguments {
        if let Some(inherited) = parent.remove_argument(name) {
            argument.value = merge_argument(name, &inherited.value, argument.value, is_deep);
        }
        parent.arguments.push((name, argument));
    }
    let inherited_indexes = parent.index_blocks();
    for block in child.blocks {
        let Some(inherited) = inherited_indexes.get(&block.to_key()).map(|&index| &mut parent.blocks[index])
        else {
            parent.blocks.push(block);
            continue;
        };
        let merges_items = match block.schema.name {
            "terraform" | "dependencies" => true,
            "dependency" => is_deep && block.instances.is_none() && inherited.instances.is_none(),
            "feature" | "exclude" | "errors" | "retry" | "ignore" => is_deep,
            _ => false,
        };
        if merges_items { merge_sections(inherited, block, is_deep) } else { *inherited = block }
    }
}

fn merge_argument(name: &str, parent: &Value, child: Value, is_deep: bool) -> Value {
    match name {
        "inputs" if !is_deep => merge_entries(parent, &child, &|_, child| child.clone()),
        "paths" | "retryable_errors" | "ignorable_errors" => build_union(parent, &child),
        "config_path" if child.as_str() == Some("") => parent.clone(),
        "include_in_copy" | "exclude_from_copy" if is_deep => merge_deeply(&child, parent, true),
        "actions" if child.length() == Some(0) => parent.clone(),
        "actions" => child,
        _ if is_deep => merge_deeply(parent, &child, true),
        _ => child,
    }
}

/// Merges maps by key at any depth and, if `appends_lists`, concatenates lists. Otherwise `child` takes precedence.
pub(super) fn merge_deeply(parent: &Value, child: &Value, appends_lists: bool) -> Value {
    let may_be_collection = |value: &Value| match value.is_known() {
        true => value.length().is_some() && value.as_str().is_none(),
        false => !value.ty().is_primitive(),
    };
    if !may_be_collection(parent) || !may_be_collection(child) {
        return child.clone();
    }
    match (parent.elements(), child.elements()) {
        _ if !parent.is_known() || !child.is_known() => {
            build_unknown().with_marks(parent.deep_marks() | child.deep_marks())
        }
        (Some(first), Some(second)) if appends_lists => {
            Value::tuple([first, second].concat()).with_marks(parent.marks() | child.marks())
        }
        (None, None) => {
            merge_entries(parent, child, &|parent, child| merge_deeply(parent, child, appends_lists))
        }
        _ => child.clone(),
    }
}

/// Returns an object with the entries of both maps. `combine` computes the value of a key that both have.
pub(super) fn merge_entries(
    parent: &Value,
    child: &Value,
    combine: &dyn Fn(&Value, &Value) -> Value,
) -> Value {
    let (Some(inherited), Some(own)) = (parent.entries(), child.entries()) else {
        return build_unknown().with_marks(parent.deep_marks() | child.deep_marks());
    };
    let mut entries: Vec<(Str, Value)> =
        inherited.iter().map(|(key, value)| (key.clone(), value.marked(parent.marks()))).collect();
    for (key, value) in own {
        let value = value.marked(child.marks());
        let combined = parent.get(key).map(|inherited| combine(&inherited.marked(parent.marks()), &value));
        entries.push((key.clone(), combined.unwrap_or(value)));
    }
    Value::object(entries)
}

fn build_union(parent: &Value, child: &Value) -> Value {
    let (Some(first), Some(second)) = (parent.elements(), child.elements()) else { return build_unknown() };
    let mut seen = foldhash::HashSet::default();
    let is_new = |element: &&Value| element.as_string().is_none_or(|text| seen.insert(text.clone()));
    Value::tuple(first.iter().chain(second).filter(is_new).cloned().collect())
}
