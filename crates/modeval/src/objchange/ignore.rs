//! Implements `ignore_changes`: replaces configured values with prior values.

use config::module::IgnoreChanges;
use foldhash::{HashMap, HashSet};
use lang::schema::Block;
use lang::{Kind, Step, Str, Value};

use super::shape::{Member, ObjectSchema};

/// Returns the configuration to send to the provider. `prior` is null for a create, which ignores nothing.
pub(crate) fn ignore_changes(block: &Block, prior: &Value, config: &Value, ignore: &IgnoreChanges) -> Value {
    match ignore {
        IgnoreChanges::All if !prior.is_null() => {
            strip_computed_attributes(ObjectSchema::from_block(block), prior)
        }
        _ => ignore_changes_in_plan(prior, config, ignore),
    }
}

/// Applies `ignore` to the plan of a legacy provider, keeping computed attributes.
pub(crate) fn ignore_changes_in_plan(prior: &Value, planned: &Value, ignore: &IgnoreChanges) -> Value {
    match ignore {
        _ if prior.is_null() => planned.clone(),
        IgnoreChanges::All => prior.clone(),
        IgnoreChanges::Paths(paths) => {
            let paths: Vec<_> = paths.iter().map(|(path, _)| path.0.as_slice()).collect();
            restore_paths(prior, planned, &paths).unwrap_or_else(|| planned.clone())
        }
    }
}

fn strip_computed_attributes(shape: ObjectSchema<'_>, object: &Value) -> Value {
    shape.map_members(object, |_, member, value| match member {
        Member::Attribute(attribute) if attribute.computed && !attribute.optional => {
            Value::null(attribute.ty.clone())
        }
        _ => member.map_objects(value, strip_computed_attributes),
    })
}

/// Returns `config` with the values of `prior` at `paths`, or `None` if it is unchanged.
fn restore_paths(prior: &Value, config: &Value, paths: &[&[Step]]) -> Option<Value> {
    if paths.is_empty() || prior.eq_unmarked(config) {
        return None;
    }
    let (mut keys, mut paths_by_step) = (HashSet::default(), HashMap::<_, Vec<_>>::default());
    for path in paths {
        match path {
            [Step::Key(key)] if matches!(config.ty(), lang::Type::Map(_)) => _ = keys.insert(key),
            // As in Terraform, a final key step on a non-map value selects the whole value.
            [] | [Step::Key(_)] => return Some(prior.clone()),
            [step, rest @ ..] => paths_by_step.entry(step).or_default().push(rest),
        }
    }
    let children: HashMap<_, _> = paths_by_step
        .into_iter()
        .filter_map(|(step, paths)| Some((step, restore_child(prior, config, step, &paths)?)))
        .collect();
    let restored = (!children.is_empty())
        .then(|| config.map_children(|step, child| children.get(&step).unwrap_or(child).clone()));
    restore_entries(prior, restored.as_ref().unwrap_or(config), keys).or(restored)
}

fn restore_child(prior: &Value, config: &Value, step: &Step, paths: &[&[Step]]) -> Option<Value> {
    let inherited = get_child(prior, step)?.marked(prior.marks());
    let restored = restore_paths(&inherited, get_child(config, step)?, paths)?;
    // In a dynamically typed list or map, the prior element may not conform to the new element type.
    config
        .ty()
        .element()
        .is_none_or(|element| restored.check_conformance(element).is_ok())
        .then_some(restored)
}

/// Stricter than [`Step::apply`]: an attribute step does not apply to a map, nor an index step to a set.
fn get_child<'v>(value: &'v Value, step: &Step) -> Option<&'v Value> {
    match (value.kind(), step) {
        (Kind::Object(_), Step::Attr(_))
        | (Kind::Map(_), Step::Key(_))
        | (Kind::List(_) | Kind::Tuple(_), Step::Index(_)) => step.select_child(value),
        _ => None,
    }
}

/// Restores the map entries at `keys` from `prior`, removing those that it lacks.
fn restore_entries(prior: &Value, config: &Value, mut keys: HashSet<&Str>) -> Option<Value> {
    let element = config.ty().element()?.clone();
    let find_prior = |key: &Str| prior.get(key).map(|value| value.marked(prior.marks()));
    keys.retain(|key| {
        let before = find_prior(key);
        before.as_ref() != config.get(key)
            && before.is_none_or(|value| value.check_conformance(&element).is_ok())
    });
    if !config.is_known() || keys.is_empty() {
        return None;
    }
    let others =
        config.entries().unwrap_or_default().iter().filter(|(name, _)| !keys.contains(name)).cloned();
    let restored = keys.iter().filter_map(|&key| Some((key.clone(), find_prior(key)?)));
    Some(Value::map(element, others.chain(restored)).marked(config.marks()))
}
