//! Property tests over randomly generated stacks.

use std::collections::BTreeSet;

use lang::Diagnostic;
use stackeval::PlanOptions;

use crate::random_stack::RandomStack;
use crate::support::{Stack, get_error_summaries};

const SEED_COUNT: u64 = 60;

fn parse_cycle_nodes(error: &Diagnostic) -> Vec<String> {
    assert_eq!(error.summary, "Dependency cycle", "{error}");
    error.notes.iter().map(|link| link.split_once(" → ").unwrap().0.to_owned()).collect()
}

#[test]
fn a_random_stack_reports_exactly_its_cycles_or_else_converges_and_is_destroyed() {
    let mut kinds = BTreeSet::new();
    for seed in 0..SEED_COUNT {
        let random = RandomStack::new(seed);
        println!("seed {seed}");
        let stack = Stack::from_files(&random.files);
        let outcome = stack.converge_with_options(&PlanOptions::default());
        if !random.cycles.is_empty() {
            let mut reported_cycles: Vec<_> = outcome.unwrap_err().iter().map(parse_cycle_nodes).collect();
            reported_cycles.sort();
            assert_eq!(reported_cycles, Vec::from_iter(random.cycles), "{}", random.files);
            kinds.insert("cyclic");
        } else if random.fails {
            assert_eq!(
                BTreeSet::from_iter(get_error_summaries(outcome)),
                ["Resource postcondition failed".into()].into()
            );
            stack.destroy_all();
            kinds.insert("failing");
        } else {
            assert!(outcome.unwrap().complete);
            stack.assert_no_changes();
            let plan =
                stack.create_plan(&PlanOptions { changed_only: true, ..PlanOptions::default() }).unwrap();
            assert_eq!(plan.components.len(), 0);
            stack.destroy_all();
            kinds.insert("sound");
        }
    }
    assert_eq!(kinds.len(), 3);
}
