//! Recognises the differences that another managed object causes, and that are therefore not drift.
//!
//! Applying an `aws_route` adds an element to the `route` of its route table, whose stored value is then outdated
//! until the next refresh. A difference counts as such a side effect only if its content matches the other object.

use config::module::Resource;
use config::tree::Configuration;
use foldhash::{HashMap, HashSet};
use lang::{Kind, Path, Step, Value};
use stackaddrs::{ComponentInstance, Mode, ObjectAddr};
use state::{Action, Plan, ResourceChange};

use super::align::Pair;
use crate::sources;

/// The text of the strings, numbers and booleans in a value, apart from zero values.
type Leaves = HashSet<String>;

/// The contents of a deployment's managed objects that have not drifted.
pub(super) struct ObjectContents {
    objects: Vec<Leaves>,
    /// The indices in `objects` of those that contain each leaf.
    indices: HashMap<String, Vec<usize>>,
}

impl ObjectContents {
    /// Indexes the objects of `plan` that are not in `drifted`.
    pub fn new(plan: &Plan, drifted: &HashSet<(&ComponentInstance, &ObjectAddr)>) -> Self {
        let mut contents = Self { objects: Vec::new(), indices: HashMap::default() };
        for (component, planned) in &plan.components {
            for (addr, object) in &planned.module.prior {
                if addr.instance.resource.mode == Mode::Managed
                    && !drifted.contains(&(component, addr))
                    && let Ok(value) = object.attributes.decode_value()
                {
                    let leaves = collect_leaves(&value);
                    for leaf in &leaves {
                        contents.indices.entry(leaf.clone()).or_default().push(contents.objects.len());
                    }
                    contents.objects.push(leaves);
                }
            }
        }
        contents
    }

    /// Whether each difference in `drift` is in a computed attribute that the object's block does not set, and only
    /// adds what an object that has its `id` contains.
    pub fn is_side_effect(
        &self,
        configuration: &Configuration,
        component: &ComponentInstance,
        drift: &ResourceChange,
    ) -> bool {
        let id =
            drift.after.get("id").and_then(Value::as_str).filter(|_| drift.header.action == Action::Update);
        let referrers = id.and_then(|id| self.indices.get(id));
        let (Some(referrers), Some(block)) =
            (referrers, find_block(configuration, component, &drift.header.addr))
        else {
            return false;
        };
        Pair::new(&drift.before, &drift.after).align_children().into_iter().all(|(step, pair)| {
            let (Some(name), Some(before), Some(after)) = (step.name(), pair.before, pair.after) else {
                return false;
            };
            if before.eq_unmarked(after)
                || (collect_leaves(before).is_empty() && collect_leaves(after).is_empty())
            {
                return true;
            }
            // A schema does not say which nested blocks are computed.
            let is_computed = drift.schema.attributes.get(name).is_none_or(|attribute| attribute.computed);
            let is_set = block.body.find_span(&Path(vec![Step::Attr(name.clone())])).is_some();
            let is_referrer_count = || {
                let counts = parse_count(before).zip(parse_count(after));
                name.ends_with("_count")
                    && counts.is_some_and(|(old, new)| old < new && new <= referrers.len())
            };
            is_computed
                && !is_set
                && (is_referrer_count() || self.contains_additions(referrers, before, after))
        })
    }

    /// Whether `after` adds elements to `before`, and each is contained in one of `referrers`.
    fn contains_additions(&self, referrers: &[usize], before: &Value, after: &Value) -> bool {
        let previous = before.elements().unwrap_or_default();
        let elements = after.elements().unwrap_or(std::slice::from_ref(after));
        let mut added =
            elements.iter().filter(|element| !previous.iter().any(|old| old.eq_unmarked(element))).peekable();
        added.peek().is_some()
            && added.map(collect_leaves).all(|leaves| {
                !leaves.is_empty() && referrers.iter().any(|index| leaves.is_subset(&self.objects[*index]))
            })
    }
}

fn find_block<'a>(
    configuration: &'a Configuration,
    component: &ComponentInstance,
    addr: &ObjectAddr,
) -> Option<&'a Resource> {
    let tree = sources::find_module_tree(configuration, component, &addr.instance.module)?;
    Some(&**tree.module.resources.get(&addr.instance.resource)?)
}

fn parse_count(value: &Value) -> Option<usize> {
    value.as_number()?.to_string().parse().ok()
}

/// A JSON string contributes its own leaves, because services reformat policy documents.
fn collect_leaves(value: &Value) -> Leaves {
    let (mut leaves, mut pending) = (Leaves::default(), vec![value.clone()]);
    while let Some(value) = pending.pop() {
        match value.kind() {
            Kind::String(text)
                if text.starts_with('{')
                    && let Ok(document) = lang::codec::json::decode_untyped(text) =>
            {
                pending.push(document);
            }
            Kind::String(text) => _ = leaves.insert(text.to_string()),
            Kind::Number(number) => _ = leaves.insert(number.to_string()),
            _ if value.as_bool() == Some(true) => _ = leaves.insert("true".into()),
            _ => pending.extend(value.children().map(|(_, child)| child.clone())),
        }
    }
    leaves.retain(|leaf| !leaf.is_empty() && leaf != "0");
    leaves
}
