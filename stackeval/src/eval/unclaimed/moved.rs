//! Infers the `moved` blocks for unclaimed instances from the resources that the declared instances have.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::Str;
use stackaddrs::{Call, ConfigResource, ModulePath, StackInstance};

use super::{Group, format_block, get_file_name, iter_managed_instances};
use crate::eval::Main;
use crate::eval::instance::ComponentInstance;
use crate::eval::stack::StackId;

/// The maximum number of `moved` blocks in one error.
const MAX_LISTED_MOVES: usize = 50;
/// Stands for a destination that cannot be inferred.
const PLACEHOLDER: &str = "NEW_NAME";

/// A top-level module call or resource of a stored component instance.
#[derive(Default)]
struct Part {
    /// The name of the module call, or `None` for a resource.
    module: Option<Str>,
    has_keys: bool,
    /// The addresses that its resources would have in a component.
    resources: Vec<ConfigResource>,
}

impl Group<'_> {
    /// Returns a sentence and the `moved` blocks that it introduces, or `None` if there is no destination.
    pub(super) fn describe_moves(&self, main: &Main, instances: &[Arc<ComponentInstance>]) -> Option<String> {
        let is_declared = |instance: &&ComponentInstance| {
            instance.status.removal.is_none() && !instance.addr.has_unknown_key()
        };
        let declared: Vec<_> = instances.iter().map(|instance| &**instance).filter(is_declared).collect();
        let placeholder = || {
            let to = format!("{}{}.{PLACEHOLDER}", self.parent.addr.as_prefix(), self.keyword);
            vec![[format!("{}{}", self.parent.addr.as_prefix(), self.format_address(&self.keys[0])), to]]
        };
        let mut moves = (self.infer_rename(main, &declared).map(|endpoints| vec![endpoints]))
            .or_else(|| self.infer_split(main, &declared))
            .or_else(|| declared.iter().any(|instance| is_new(main, instance)).then(placeholder))?;

        let prefix = self.parent.addr.as_prefix().to_string();
        let is_local = moves.iter().flatten().all(|address| address.starts_with(&prefix));
        let file_name = get_file_name(if is_local { self.parent } else { main.get_stack(StackId::ROOT) });
        let prefix_length = if is_local { prefix.len() } else { 0 };
        let unlisted_count = moves.len().saturating_sub(MAX_LISTED_MOVES);
        moves.truncate(MAX_LISTED_MOVES);
        let mut blocks: Vec<_> = (moves.iter())
            .map(|[from, to]| {
                format_block(
                    "moved",
                    &[("from", from[prefix_length..].into()), ("to", to[prefix_length..].into())],
                )
            })
            .collect();
        blocks.extend((unlisted_count > 0).then(|| format!("# The next plan lists {unlisted_count} more.")));
        Some(format!(
            "To keep the objects at a new address, add this to {file_name}:\n\n{}",
            blocks.join("\n\n")
        ))
    }

    /// Finds the one instance without state that declares every resource of the first unclaimed one.
    fn infer_rename(&self, main: &Main, declared: &[&ComponentInstance]) -> Option<[String; 2]> {
        let (addr, stored) = self.first;
        // The steps below the instance, which a move of a stack does not change.
        let inner_steps = addr.stack.steps().get(self.parent.addr.steps().len() + 1..).unwrap_or_default();
        let candidates = declared.iter().filter(|instance| is_new(main, instance)).filter_map(|instance| {
            let (target, program) = (&instance.addr, &instance.config.program);
            let (parent, call) = match self.is_stack() {
                true if (&target.name, &target.key) != (&addr.name, &addr.key) => return None,
                true => {
                    let (call, parent) = target.stack.steps().strip_suffix(inner_steps)?.split_last()?;
                    (StackInstance::from_steps(parent.to_vec()), call.clone())
                }
                false => (target.stack.clone(), Call::new(target.name.clone(), target.key.clone())),
            };
            let rank = (parent == self.parent.addr, call.key == self.keys[0], call.name == self.name);
            iter_managed_instances(stored)
                .all(|object| program.declares_block(&object.to_config()))
                .then_some((rank, (parent, call)))
        });
        let (parent, mut call) = select_best(candidates)?;
        let mut key = self.keys[0].clone();
        // A block without keys moves every instance, which is valid only if the old block is gone.
        if call.key == key && self.find_block().is_none() {
            (key, call.key) = (None, None);
        }
        let from = format!("{}{}", self.parent.addr.as_prefix(), self.format_address(&key));
        Some([from, format!("{}{}.{call}", parent.as_prefix(), self.keyword)])
    }

    /// Finds a destination for each module call and resource of a component that has been split.
    fn infer_split(&self, main: &Main, declared: &[&ComponentInstance]) -> Option<Vec<[String; 2]>> {
        let (addr, stored) = (!self.is_stack()).then_some(self.first)?;
        let mut parts = BTreeMap::<String, Part>::new();
        for object in iter_managed_instances(stored) {
            let ConfigResource { module, resource } = object.to_config();
            let call = object.module.steps().first();
            let part = parts
                .entry(call.map_or_else(|| resource.to_string(), |call| format!("module.{}", call.name)));
            let part = part.or_default();
            part.module = call.map(|call| call.name.clone());
            part.has_keys |= call.is_some_and(|call| call.key.is_some());
            let module = ModulePath::from_steps(module.steps().iter().skip(1).cloned().collect());
            part.resources.push(ConfigResource { module, resource });
        }
        // The addresses of a former root module need no component.
        let prefix = if addr.is_main() { String::new() } else { format!("{addr}.") };
        let mut has_destination = addr.is_main();
        let mut moves = Vec::new();
        for (name, part) in &parts {
            let destination = part.find_destination(main, declared);
            has_destination |= destination.is_some();
            let component = destination.unwrap_or_else(|| format!("component.{PLACEHOLDER}"));
            let to = if part.module.is_some() { component } else { format!("{component}.{name}") };
            moves.push([format!("{prefix}{name}"), to]);
        }
        (has_destination && !moves.is_empty()).then_some(moves)
    }
}

impl Part {
    /// Whether `instance` can receive the part: a module needs the whole instance, and a resource only its address.
    fn is_vacant_in(&self, main: &Main, instance: &ComponentInstance) -> bool {
        let stored = main.state.components.get(&instance.addr);
        let mut objects = stored.into_iter().flat_map(iter_managed_instances);
        !objects.any(|object| self.module.is_some() || self.resources.first() == Some(&object.to_config()))
    }

    fn find_destination(&self, main: &Main, declared: &[&ComponentInstance]) -> Option<String> {
        let candidates = declared.iter().filter(|instance| {
            self.is_vacant_in(main, instance)
                && self.resources.iter().all(|resource| instance.config.program.declares_block(resource))
        });
        select_best(candidates.map(|instance| {
            let addr = &instance.addr;
            let address = if self.has_keys { addr.to_component().to_string() } else { addr.to_string() };
            (self.module.as_ref() == Some(&addr.name), address)
        }))
    }
}

/// Whether state has no managed object of `instance`.
fn is_new(main: &Main, instance: &ComponentInstance) -> bool {
    main.state
        .components
        .get(&instance.addr)
        .is_none_or(|stored| iter_managed_instances(stored).next().is_none())
}

/// Returns the candidate with the highest rank, unless a different one has the same rank.
fn select_best<R: Ord + Copy, T: PartialEq>(candidates: impl Iterator<Item = (R, T)>) -> Option<T> {
    let candidates: Vec<_> = candidates.collect();
    let best_rank = candidates.iter().map(|(rank, _)| *rank).max()?;
    let mut best = candidates.into_iter().filter(|(rank, _)| *rank == best_rank).map(|(_, item)| item);
    let first = best.next()?;
    best.all(|other| other == first).then_some(first)
}
