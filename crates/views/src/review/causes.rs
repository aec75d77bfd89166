//! The root causes of a plan, each with its effects and the objects that it changes.

use std::cmp::Reverse;

use foldhash::HashMap;
use stackaddrs::ComponentInstance;
use state::{Action, ChangeHeader, Plan, PlanCause, PlanMode};

use super::listing::{Mark, format_count, join_phrases};
use super::wording::AddressFormatter;

/// The maximum number of causes at the start of a plan.
const MAX_LEADING_CAUSES: usize = 10;
/// Up to this many objects are listed individually, and more by block.
const MAX_OBJECT_LINES: usize = 20;
/// The number of lines for each cause's objects, however many causes share `MAX_OBJECT_LINES`.
const MIN_OBJECT_LINES: usize = 3;
/// The verb of each effect, most destructive first.
const VERBS: [&str; 8] =
    ["destroys", "replaces", "forgets", "updates", "creates", "imports", "moves", "reads"];

/// The causes of a plan, most destructive first.
#[derive(Default)]
pub struct CauseList {
    /// The listed causes.
    pub items: Vec<CauseItem>,
    /// The number of causes that are not listed.
    pub omitted_count: usize,
    /// Whether `items` names each destroyed object.
    pub names_all_destroyed: bool,
}

/// One cause and its effects.
pub struct CauseItem {
    /// The cause and the numbers of objects, such as `a new value for var.cidr replaces 14 objects in 3 components`.
    pub sentence: String,
    /// Further lines about the cause, such as a variable's values.
    pub details: Vec<String>,
    /// Whether the cause destroys an object.
    pub destroys: bool,
    /// The listed objects.
    pub objects: Vec<ObjectLine>,
}

/// One object, or several instances of one block.
pub struct ObjectLine {
    /// The kind of change. `Comment` for the line that counts the objects that are not listed.
    pub mark: Mark,
    /// The address of the first object.
    pub address: String,
    /// The number of other objects.
    pub other_count: usize,
}

type Object<'a> = (&'a ComponentInstance, &'a ChangeHeader);

impl ObjectLine {
    /// Returns the address and the number of other objects.
    pub fn format_text(&self) -> String {
        match self.other_count {
            0 => self.address.clone(),
            count => format!("{} and {count} more", self.address).trim_start().to_owned(),
        }
    }
}

impl CauseList {
    /// Lists the most destructive of the causes that `plan` stores, with the objects that they destroy.
    pub fn from_leading_causes(plan: &Plan) -> Self {
        let mut causes = resolve_causes(plan, &plan.header.causes);
        let omitted = causes.split_off(causes.len().min(MAX_LEADING_CAUSES));
        let destroyed_counts: Vec<_> = causes.iter().map(|(_, objects)| count_destroyed(objects)).collect();
        let is_short = destroyed_counts.iter().sum::<usize>() <= MAX_OBJECT_LINES;
        let destructive_count = destroyed_counts.iter().filter(|count| **count > 0).count().max(1);
        let max_lines = if is_short {
            MAX_OBJECT_LINES
        } else {
            (MAX_OBJECT_LINES / destructive_count).max(MIN_OBJECT_LINES)
        };
        let build_item = |(cause, objects): &(&PlanCause, Vec<Object<'_>>)| {
            let mut destroyed = objects.clone();
            destroyed.retain(|object| is_destroyed(object) && plan.header.mode != PlanMode::Destroy);
            let mut lines = list_objects(plan, &destroyed, max_lines);
            if lines.len() > max_lines {
                let other_count = lines.drain(max_lines - 1..).map(|line| 1 + line.other_count).sum();
                lines.push(ObjectLine { mark: Mark::Comment, address: String::new(), other_count });
            }
            CauseItem::new(plan, cause, objects, lines)
        };
        Self {
            items: causes.iter().map(build_item).collect(),
            omitted_count: omitted.len(),
            names_all_destroyed: is_short
                && !causes.is_empty()
                && plan.header.mode != PlanMode::Destroy
                && omitted.iter().all(|(_, objects)| count_destroyed(objects) == 0),
        }
    }

    /// Lists all of `causes`, with all the objects of `plan` that they change.
    pub fn from_all_causes(plan: &Plan, causes: &[PlanCause]) -> Self {
        let build_item = |(cause, objects): &(&PlanCause, Vec<Object<'_>>)| {
            let (destroyed, others): (Vec<Object<'_>>, Vec<_>) =
                objects.iter().copied().partition(is_destroyed);
            let mut lines = list_objects(plan, &destroyed, MAX_OBJECT_LINES);
            lines.extend(list_objects(plan, &others, MAX_OBJECT_LINES));
            CauseItem::new(plan, cause, objects, lines)
        };
        Self { items: resolve_causes(plan, causes).iter().map(build_item).collect(), ..Self::default() }
    }

    /// Returns a line that counts the causes that are not listed, if there are any.
    pub fn format_omitted_count(&self) -> Option<String> {
        (self.omitted_count > 0)
            .then(|| format!("({} not shown)", format_count(self.omitted_count, "more cause")))
    }
}

impl CauseItem {
    fn new(plan: &Plan, cause: &PlanCause, objects: &[Object<'_>], lines: Vec<ObjectLine>) -> Self {
        let mut counts = [0; VERBS.len()];
        objects.iter().for_each(|(_, header)| counts[get_verb_index(header)] += 1);
        let effects = VERBS.into_iter().zip(counts).filter(|(_, count)| *count > 0).enumerate();
        let effects = effects.map(|(index, (verb, count))| match index {
            0 => format!("{verb} {}", format_count(count, "object")),
            _ => format!("{verb} {count}"),
        });
        let mut sentence = format!("{} {}", cause.subject, join_phrases(&effects.collect::<Vec<_>>(), "and"));
        if !plan.header.root_module {
            let component_count = objects.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).count();
            let is_unit = objects.first().is_some_and(|(component, _)| component.get_unit_path().is_some());
            sentence +=
                &format!(" in {}", format_count(component_count, if is_unit { "unit" } else { "component" }));
        }
        Self {
            sentence,
            details: cause.details.clone(),
            destroys: count_destroyed(objects) > 0,
            objects: lines,
        }
    }
}

/// Returns the subjects of the causes that `plan` stores, by component instance and index of the change.
pub(super) fn index_subjects(plan: &Plan) -> HashMap<&ComponentInstance, HashMap<u32, Vec<&str>>> {
    let mut subjects = HashMap::<_, HashMap<u32, Vec<&str>>>::default();
    for cause in &plan.header.causes {
        for (component, indices) in &cause.changes {
            let by_index = subjects.entry(component).or_default();
            indices.iter().for_each(|index| by_index.entry(*index).or_default().push(&cause.subject));
        }
    }
    subjects
}

/// Returns each of `causes` that has objects in `plan`, most destructive first.
fn resolve_causes<'a>(plan: &'a Plan, causes: &'a [PlanCause]) -> Vec<(&'a PlanCause, Vec<Object<'a>>)> {
    let mut resolved: Vec<(&PlanCause, Vec<Object<'a>>)> = Vec::new();
    for cause in causes {
        let mut objects: Vec<Object<'a>> = Vec::new();
        for (component, indices) in &cause.changes {
            let changes = plan.components.get(component).map_or(&[][..], |planned| &planned.module.changes);
            let selected = indices.iter().filter_map(|index| changes.get(*index as usize));
            objects.extend(selected.map(|change| (component, &change.header)));
        }
        resolved.extend((!objects.is_empty()).then_some((cause, objects)));
    }
    resolved.sort_by_cached_key(|(_, objects)| Reverse((count_destroyed(objects), objects.len())));
    resolved
}

/// Returns a line for each of `objects` or, if there are more than `max_count`, for each block and action.
fn list_objects(plan: &Plan, objects: &[Object<'_>], max_count: usize) -> Vec<ObjectLine> {
    let names = AddressFormatter { root_module: plan.header.root_module };
    let (mut lines, mut indices) = (Vec::<ObjectLine>::new(), HashMap::default());
    for (component, header) in objects {
        let mut index = lines.len();
        if objects.len() > max_count {
            let block =
                (component.to_component().to_config(), header.addr.instance.to_config(), header.action);
            index = *indices.entry(block).or_insert(index);
        }
        match lines.get_mut(index) {
            Some(line) => line.other_count += 1,
            None => lines.push(ObjectLine {
                mark: Mark::from_action(header.action),
                address: names.format_address(component, &header.addr).to_string(),
                other_count: 0,
            }),
        }
    }
    lines
}

fn is_destroyed((_, header): &Object<'_>) -> bool {
    Mark::from_action(header.action).is_destructive()
}

fn count_destroyed(objects: &[Object<'_>]) -> usize {
    objects.iter().filter(|object| is_destroyed(object)).count()
}

/// Returns the index in `VERBS` of the effect on one object.
fn get_verb_index(header: &ChangeHeader) -> usize {
    match header.action {
        Action::Delete => 0,
        Action::DeleteThenCreate
        | Action::CreateThenDelete
        | Action::ForgetThenCreate
        | Action::CreateThenForget => 1,
        Action::Forget => 2,
        Action::Update => 3,
        Action::Create => 4,
        Action::NoOp if header.importing.is_some() => 5,
        Action::NoOp => 6,
        Action::Read => 7,
    }
}
