//! Splitting a root module into components changes neither the actions nor their order.

use std::collections::{BTreeMap, BTreeSet};

use stackeval::{Activity, EventKind, Plan, PlanOptions};
use state::{Action, ApplyStage, ModulePlan, Operation};

use crate::random_split::RandomSplit;
use crate::support::Stack;

const SEED_COUNT: u64 = 20;
const EDIT_COUNT: usize = 3;

/// An object's address without its component, and whether the step deletes it.
type StepName = (String, bool);

#[test]
fn a_random_split_keeps_the_actions_and_every_ordering_of_the_root_module() {
    let seed_count = std::env::var("SPLIT_SEEDS").map_or(SEED_COUNT, |count| count.parse().unwrap());
    let mut used_stages = BTreeSet::new();
    for seed in 0..seed_count {
        let mut split = RandomSplit::new(seed);
        let (root, stack) =
            (Stack::from_files(&split.render_root_module()), Stack::from_files(&split.render_stack()));
        for edit in 0..=EDIT_COUNT {
            let context = format!("seed {seed}, edit {edit}:\n{}", split.render_stack());
            let [root_plan, stack_plan] =
                [&root, &stack].map(|fixture| fixture.create_plan(&PlanOptions::default()).expect(&context));
            assert_eq!(collect_actions(&stack_plan), collect_actions(&root_plan), "{context}");
            root.apply_plan(&root_plan).expect(&context);
            stack.apply_plan(&stack_plan).expect(&context);

            let orderings = collect_orderings(&root_plan.components.values().next().unwrap().module);
            let spans = collect_event_spans(&stack.events());
            for (first, second) in &orderings {
                // An update whose unknown values resolve to the prior values emits no events.
                if let (Some((_, finished)), Some((started, _))) = (spans.get(first), spans.get(second)) {
                    assert!(finished < started, "{first:?} must finish before {second:?} starts; {context}");
                }
            }
            for ModulePlan { summary, changes, .. } in stack_plan.components.values().map(|plan| &plan.module)
            {
                for (step, stage) in &summary.stages {
                    used_stages.insert(*stage);
                    let name =
                        get_step_name(&summary.graph.steps[*step as usize].operation, changes).unwrap();
                    assert!(spans.contains_key(&name), "{name:?} did not run; {context}");
                    let precedes_another =
                        orderings.iter().any(|(first, second)| *first == name && second.0 != name.0);
                    assert!(
                        *stage != ApplyStage::Early || precedes_another,
                        "{name:?} is needlessly early; {context}"
                    );
                }
            }
            assert_eq!(stack.list_stored_addresses().len(), root.list_stored_addresses().len(), "{context}");
            split.edit_blocks();
            root.directory.write_files(&split.render_root_module());
            stack.directory.write_files(&split.render_stack());
        }
    }
    assert_eq!(used_stages, [ApplyStage::Early, ApplyStage::Late].into());
}

fn collect_actions(plan: &Plan) -> BTreeMap<String, Action> {
    let changes = plan.components.values().flat_map(|component| &component.module.changes);
    changes.map(|change| (change.header.addr.to_string(), change.header.action)).collect()
}

fn get_step_name(operation: &Operation, changes: &[state::ResourceChange]) -> Option<StepName> {
    let (index, is_delete) = match operation {
        Operation::Create(index) | Operation::Update(index) => (index, false),
        Operation::Delete(index) => (index, true),
        _ => return None,
    };
    Some((changes[*index as usize].header.addr.instance.to_string(), is_delete))
}

/// Returns every pair of steps that are connected by a path in the execution graph.
fn collect_orderings(plan: &ModulePlan) -> BTreeSet<(StepName, StepName)> {
    let mut ancestors: Vec<BTreeSet<StepName>> = Vec::new();
    let mut orderings = BTreeSet::new();
    for step in &plan.summary.graph.steps {
        let mut names: BTreeSet<_> =
            step.after.iter().flat_map(|index| ancestors[*index as usize].clone()).collect();
        if let Some(name) = get_step_name(&step.operation, &plan.changes) {
            orderings.extend(names.iter().map(|earlier| (earlier.clone(), name.clone())));
            names.insert(name);
        }
        ancestors.push(names);
    }
    orderings
}

/// The indices of the events at which each step started and finished.
fn collect_event_spans(events: &[EventKind]) -> BTreeMap<StepName, (usize, usize)> {
    let mut spans = BTreeMap::new();
    for (index, event) in events.iter().enumerate() {
        if let EventKind::ObjectStarted { addr, activity, .. }
        | EventKind::ObjectFinished { addr, activity, .. } = event
        {
            let name = (addr.instance.to_string(), *activity == Activity::Delete);
            spans.entry(name).or_insert((index, index)).1 = index;
        }
    }
    spans
}
