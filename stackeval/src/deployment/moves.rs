//! Applies a stack's `moved` blocks to a copy of the state, which a plan starts from and its apply stores.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Diagnostic, Failed};
use stackaddrs::{AddressIndex, AddressPattern, Call, ComponentInstance, Prefix, StackInstance, Target};
use state::{Action, ComponentPlan, DeferralReason, EditError, Mover, Reason, State};

use super::split;
use crate::report::Reporter;
use crate::tree::{Move, Tree};

/// The result of applying the `moved` blocks.
pub(super) struct MoveResult {
    /// The same `Arc` as the input if nothing moved.
    pub state: Arc<State>,
    /// The source and destination addresses of each move that matched an entry.
    pub moves: Vec<(String, String)>,
}

pub(super) fn apply_moves(tree: &Tree, state: Arc<State>, reporter: &Reporter) -> Result<MoveResult, Failed> {
    let mut moves = Vec::new();
    if tree.moves.is_empty() {
        return Ok(MoveResult { state, moves });
    }
    let mut mover = Mover::new(State::clone(&state));
    for block in &tree.moves {
        for stack in find_declaring_stacks(block, &mover.state().components) {
            let [from, to] = block.resolve_endpoints(&stack);
            let report_error = |detail: String| {
                reporter
                    .report_error(Diagnostic::error(format!("Cannot move {from}"), detail).at(&block.span))
            };
            for [from, to] in split::list_instance_moves(mover.state(), &from, &to).map_err(report_error)? {
                match mover.apply_move(&from, &to) {
                    Ok(moved) => split::assign_provider_slots(tree, &from, &to, &moved, &mut mover),
                    // The move is already applied, or this deployment never had the source address.
                    Err(EditError::NoMatch(_)) => continue,
                    Err(error) => return Err(report_error(error.to_string())),
                }
                moves.push((from.to_string(), to.to_string()));
            }
        }
    }
    let state = if moves.is_empty() { state } else { Arc::new(mover.into_state()) };
    Ok(MoveResult { state, moves })
}

/// Rejects a move whose source is still declared, because the source would be recreated and moved again.
pub(super) fn check_sources_are_undeclared(
    tree: &Tree,
    planned: &BTreeMap<ComponentInstance, ComponentPlan>,
    reporter: &Reporter,
) -> Result<(), Failed> {
    let kept_instances = &RefCell::new(KeptInstances::new());
    reporter.check_diagnostics(tree.moves.iter().flat_map(|block| {
        find_declaring_stacks(block, planned).into_iter().filter_map(move |stack| {
            let [from, _] = block.resolve_endpoints(&stack);
            find_entries_in_prefix(planned, &from)
                .any(|(addr, plan)| is_declared(block, &from, addr, plan, &mut kept_instances.borrow_mut()))
                .then(|| {
                    let detail = format!(
                        "{from} is still declared. Remove it from the configuration, or delete this block."
                    );
                    Diagnostic::error("Moved object still exists", detail).at(&block.span)
                })
        })
    }))
}

/// Rejects a plan that destroys an object which a `moved` block fails to match only because it omits an instance
/// key.
pub(super) fn check_instance_keys(
    tree: &Tree,
    planned: &BTreeMap<ComponentInstance, ComponentPlan>,
    reporter: &Reporter,
) -> Result<(), Failed> {
    if tree.moves.is_empty() {
        return Ok(());
    }
    let is_orphan = |reason| {
        matches!(reason, Some(Reason::DeleteBecauseNoResourceConfig | Reason::DeleteBecauseNoModule))
    };
    let changes = planned
        .iter()
        .flat_map(|(addr, plan)| plan.module.changes.iter().map(move |change| (addr, &change.header)));
    let orphans: Vec<_> = changes.filter(|(_, change)| is_orphan(change.reason)).collect();
    let mut index = AddressIndex::default();
    for (position, (addr, change)) in orphans.iter().enumerate() {
        let component =
            Some((Call::new(addr.name.clone(), addr.key.clone()), change.addr.instance.clone().into()));
        index.insert(AddressPattern::from_prefix(&Prefix { stack: addr.stack.clone(), component }), position);
    }
    reporter.check_diagnostics(tree.moves.iter().filter_map(|block| {
        let source = block.to_source_pattern()?;
        let matching = index.find_overlapping(&AddressPattern::from_prefix(&source).with_wildcard_last_key());
        let (addr, change) = orphans[*matching.into_iter().flatten().min()?];
        let detail = format!(
            "{} would be destroyed. To move it, write a block for each instance, with its keys.",
            addr.qualify_item(&change.addr)
        );
        Some(Diagnostic::error("Move without an instance key", detail).at(&block.span))
    }))
}

/// The resource instances that the plan of each component instance keeps or creates. Entries are added on demand.
type KeptInstances = BTreeMap<ComponentInstance, AddressIndex<stackaddrs::ResourceInstance>>;

/// Whether `plan`, the plan of `addr`, keeps or creates an object that matches the source address `from` of
/// `block`.
fn is_declared(
    block: &Move,
    from: &Prefix,
    addr: &ComponentInstance,
    plan: &ComponentPlan,
    kept_instances: &mut KeptInstances,
) -> bool {
    let is_retained = |action| !matches!(action, Action::Delete | Action::Forget);
    let is_uncertain = plan
        .header
        .deferral
        .as_ref()
        .is_some_and(|deferral| deferral.reason == DeferralReason::InstanceCountUnknown);
    let Some(target) = from.select_target(addr).filter(|_| is_retained(plan.header.action) && !is_uncertain)
    else {
        return false;
    };
    if target == Target::default() {
        let is_exact = from
            .to_component_instance()
            .map_or_else(|| addr.stack.starts_with(&from.stack), |named| named == *addr);
        return block.keeps_keys() || is_exact;
    }
    let kept = kept_instances.entry(addr.clone()).or_insert_with(|| {
        let mut index = AddressIndex::default();
        for header in plan
            .module
            .changes
            .iter()
            .map(|change| &change.header)
            .filter(|header| is_retained(header.action))
        {
            index.insert(AddressPattern::from_instance(&header.addr.instance), header.addr.instance.clone());
        }
        index
    });
    let candidates = kept.find_overlapping(&AddressPattern::from_target(&target).with_wildcard_last_key());
    candidates.into_iter().flatten().filter(|instance| target.contains(instance)).any(|instance| {
        let is_exact = target
            .to_instance()
            .map_or_else(|| instance.module.starts_with(&target.module), |named| named == *instance);
        block.keeps_keys() || is_exact
    })
}

/// Returns the instances of the stack that declares `block` that have an entry in `components`.
fn find_declaring_stacks<T>(
    block: &Move,
    components: &BTreeMap<ComponentInstance, T>,
) -> BTreeSet<StackInstance> {
    let path = block.declared_in.steps();
    let Some(outermost) = path.first() else { return [StackInstance::root()].into() };
    let outermost = Prefix {
        stack: StackInstance::root().with_step(Call::new(outermost.clone(), None)),
        component: None,
    };
    let stacks = find_entries_in_prefix(components, &outermost)
        .filter_map(|(addr, _)| addr.stack.steps().get(..path.len()));
    let declaring = stacks.filter(|steps| steps.iter().map(|call| &call.name).eq(path));
    declaring.map(|steps| StackInstance::from_steps(steps.to_vec())).collect_sorted()
}

/// Returns the contiguous range of `components` in the stack that `prefix` names, or of all instances of its
/// component.
fn find_entries_in_prefix<'a, T>(
    components: &'a BTreeMap<ComponentInstance, T>,
    prefix: &'a Prefix,
) -> impl Iterator<Item = (&'a ComponentInstance, &'a T)> {
    let name = prefix.component.as_ref().map(|(call, _)| &call.name);
    let first = ComponentInstance {
        stack: prefix.stack.clone(),
        name: name.cloned().unwrap_or_else(|| "".into()),
        key: None,
    };
    components.range(first..).take_while(move |(addr, _)| match name {
        Some(name) => addr.stack == prefix.stack && addr.name == *name,
        None => prefix.select_target(addr).is_some(),
    })
}
