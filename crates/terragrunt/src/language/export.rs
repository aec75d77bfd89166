//! Converts an evaluated file to the object that `read_terragrunt_config`, an exposed include and `render` return.

use lang::{Str, Type, Value};

use super::schema::Kind;
use super::section::Section;

/// Returns the object for the top level `root` of a file. `dependencies` is the value of its `dependency` variable.
pub(super) fn export_file(root: &Section, locals: &Value, dependencies: Option<&Value>) -> Value {
    let mut entries = export_arguments(root);
    // Terragrunt omits these keys if they are unset.
    entries.retain(|(name, value)| {
        !value.is_null() || !matches!(name.as_str(), "prevent_destroy" | "remote_state" | "generate")
    });
    entries.push(("locals".into(), if locals.length() == Some(0) { build_null() } else { locals.clone() }));
    entries.push(("dependencies".into(), build_null()));
    entries.extend(export_blocks(root, dependencies));
    Value::object(entries)
}

/// Returns the object for one block. `variable` is the value of `dependency.LABEL`, for a `dependency` block.
pub(super) fn export_block(section: &Section, variable: Option<&Value>) -> Value {
    if let Some(instances) = &section.instances {
        let export_instance = |(key, instance): &(Str, Section)| {
            (key.clone(), export_block(instance, variable.and_then(|variable| variable.get(key))))
        };
        return Value::object(instances.iter().map(export_instance));
    }
    let mut entries = export_arguments(section);
    if section.schema.is_labeled && section.schema.name != "generate" {
        entries.push(("name".into(), Value::string(&section.label)));
    }
    if section.schema.name == "dependency" {
        let outputs = variable
            .and_then(|variable| if variable.is_known() { variable.get("outputs") } else { Some(variable) });
        entries.push(("outputs".into(), outputs.cloned().unwrap_or_else(build_null)));
    }
    entries.extend(export_blocks(section, None));
    Value::object(entries)
}

fn export_blocks(section: &Section, dependencies: Option<&Value>) -> Vec<(Str, Value)> {
    let mut entries = Vec::new();
    for schema in section.schema.blocks {
        let blocks = section.iter_blocks(schema.name).map(|block| {
            let variable = dependencies.and_then(|dependencies| dependencies.get(&block.label));
            (block.label.clone(), export_block(block, variable))
        });
        let mut blocks: Vec<_> = blocks.collect();
        let value = match schema.name {
            "retry" | "ignore" if blocks.is_empty() => Some(build_null()),
            "retry" | "ignore" => Some(Value::tuple(blocks.into_iter().map(|(_, value)| value).collect())),
            _ if schema.is_labeled => Some(Value::object(blocks)),
            _ => blocks.pop().map(|(_, value)| value),
        };
        entries.extend(value.map(|value| (Str::from(schema.name), value)));
    }
    entries
}

fn export_arguments(section: &Section) -> Vec<(Str, Value)> {
    let export_argument = |&(name, kind): &(&str, Kind)| {
        let value = section.get_value(name).cloned().or_else(|| get_default(section.schema.name, name, kind));
        match value {
            None if matches!(
                name,
                "mutable" | "version" | "update_source_with_cas" | "no_dot_terragrunt_cache"
            ) =>
            {
                None
            }
            value => Some((Str::from(name), value.unwrap_or_else(build_null))),
        }
    };
    section.schema.arguments.iter().filter_map(export_argument).collect()
}

fn get_default(block_type: &str, name: &str, kind: Kind) -> Option<Value> {
    Some(match (block_type, name, kind) {
        ("generate", "comment_prefix", _) => Value::string("# "),
        ("generate", "if_disabled", _) => Value::string("skip"),
        ("generate", "disable" | "disable_signature", _) | ("remote_state" | "exclude", _, Kind::Bool) => {
            false.into()
        }
        ("" | "ignore", _, Kind::Text) => Value::string(""),
        ("ignore", "signals", _) => Value::object([]),
        _ => return None,
    })
}

pub(super) fn build_null() -> Value {
    Value::null(Type::Dynamic)
}
