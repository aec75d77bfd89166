//! The resources that `--target` or `--exclude` selects.

use foldhash::HashSet;
use lang::Diagnostic;
use stackaddrs::{ConfigResource, ResourceInstance, TargetSet};
use state::SetVisitor;

use super::PlanOptions;
use super::dependents::find_destroyed_instances;
use super::exclusion::Exclusion;
use super::moves::StoredState;
use crate::Program;
use crate::program::NodeId;

pub(super) enum Selection {
    Everything,
    Targeted(Targeted),
    Excluding(Exclusion),
}

pub(super) struct Targeted {
    targets: TargetSet,
    /// When destroying: the stored instances that `targets` names, and their dependents.
    destroyed: HashSet<ResourceInstance>,
    /// The blocks that a target names, wholly or in part, and those of `destroyed`.
    blocks: HashSet<ConfigResource>,
    /// The dependencies of `blocks`, which are planned in every instance. As in Terraform, a block that a target names
    /// is not among them, so that a target such as `module.app["a"]` leaves the other instances alone.
    dependencies: HashSet<ConfigResource>,
}

impl Selection {
    pub fn new(program: &Program, stored: &StoredState, options: &PlanOptions, is_destroy: bool) -> Self {
        let targets = match (&options.targets, &options.excludes[..]) {
            (Some(targets), _) => TargetSet::new(targets),
            (None, []) => return Self::Everything,
            (None, excludes) if is_destroy => {
                return Self::Excluding(Exclusion::with_dependencies(program, stored, excludes));
            }
            (None, excludes) => return Self::Excluding(Exclusion::with_dependents(program, excludes)),
        };
        let declared = program.iter_resources().map(|(_, node)| &node.addr);
        let is_named = |block: &ConfigResource| !targets.find_by_block(block).is_empty();
        let named = declared.chain(stored.blocks.keys()).filter(|block| is_named(block));
        let destroyed =
            if is_destroy { find_destroyed_instances(&stored.objects, &targets) } else { HashSet::default() };
        let blocks: HashSet<_> =
            named.cloned().chain(destroyed.iter().map(ResourceInstance::to_config)).collect();
        let (mut needed, mut visitor) = (HashSet::default(), SetVisitor::default());
        let mut worklist: Vec<ConfigResource> = blocks.iter().cloned().collect();
        while let Some(block) = worklist.pop() {
            let Some((id, node)) = program.find_resource(&block) else { continue };
            let for_actions = program.collect_trigger_dependencies(id);
            let mut reached = for_actions.list_members();
            reached.retain(|dependency| **dependency != block);
            reached.extend(visitor.visit_members(&node.dependencies));
            worklist
                .extend(reached.into_iter().filter(|&dependency| needed.insert(dependency.clone())).cloned());
        }
        needed.retain(|block| !is_named(block));
        Self::Targeted(Targeted { targets, destroyed, blocks, dependencies: needed })
    }

    pub fn is_untargeted(&self) -> bool {
        matches!(self, Self::Everything)
    }

    /// Whether any instance of a block is planned.
    pub fn includes_block(&self, block: &ConfigResource) -> bool {
        match self {
            Self::Everything => true,
            Self::Targeted(Targeted { blocks, dependencies, .. }) => {
                blocks.contains(block) || dependencies.contains(block)
            }
            Self::Excluding(exclusion) => !exclusion.contains_block(block),
        }
    }

    /// Like [`Self::includes_instance`]. If `addr` has an unknown key, whether that may hold once it is known.
    pub fn may_include_instance(&self, addr: &ResourceInstance) -> bool {
        self.includes_instance(addr)
            || (addr.has_unknown_key()
                && !matches!(self, Self::Targeted(targeted) if !targeted.targets.overlaps(addr)))
    }

    pub fn includes_instance(&self, addr: &ResourceInstance) -> bool {
        self.selects_instance(addr)
            || matches!(self, Self::Targeted(targeted) if targeted.dependencies.contains(&addr.to_config()))
    }

    /// Whether `addr` is selected, other than as a dependency of a target.
    pub fn selects_instance(&self, addr: &ResourceInstance) -> bool {
        match self {
            Self::Everything => true,
            Self::Targeted(Targeted { targets, destroyed, .. }) => {
                targets.contains(addr) || destroyed.contains(addr)
            }
            Self::Excluding(exclusion) => !exclusion.contains_instance(addr),
        }
    }

    /// Whether `output` depends on at least one resource, and only on selected resources.
    pub fn covers_output(&self, program: &Program, output: NodeId) -> bool {
        let upstream = program.expand_junctions(&program.nodes[output].upstream);
        let mut resources = upstream.iter().filter_map(|&id| program.nodes[id].resource.as_ref());
        !upstream.is_empty() && resources.all(|node| self.includes_block(&node.addr))
    }

    /// Moves apply to the whole state, so the source and destination of every move must be selected.
    pub fn check_moves(&self, stored: &StoredState) -> Option<Diagnostic> {
        let ends = stored.origins.iter().flat_map(|(to, from)| [from, to]);
        let missing: Vec<String> =
            ends.filter(|end| !self.includes_instance(end)).map(ToString::to_string).collect();
        (!missing.is_empty()).then(|| {
            let summary = "Moved resource instances excluded by targeting";
            if matches!(self, Self::Excluding(_)) {
                let detail =
                    format!("Some objects have moved, so a plan cannot exclude {}.", missing.join(", "));
                return Diagnostic::error(summary, detail);
            }
            let hint = lang::Hint::TargetOptions { addresses: missing };
            let detail = format!("Some objects have moved. Plan without targets first, or add {hint}.");
            Diagnostic::error(summary, detail).with_hints([hint])
        })
    }
}
