//! Matches the instances in state to the blocks that claim them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Diagnostic, Failed, Span};
use state::ComponentState;

use super::address::InstanceAddress;
use super::component::Component;
use super::instance::ComponentInstance;
use super::order::RemovalOrder;
use super::removed::{InstanceRef, Removed, Target};
use super::stack::StackId;
use super::unclaimed::diagnose_unclaimed;
use super::{Main, Pending, PhaseContext};

/// Every instance of the deployment, once all blocks have been expanded.
pub(crate) struct Claims {
    /// Stored instances that hold no object and that no block claims.
    pub dropped: BTreeSet<stackaddrs::ComponentInstance>,
    /// Instances that are deferred by a `removed` block with unknown keys. The walk does not visit them through
    /// their stack.
    pub(super) deferred: Vec<InstanceRef>,
    pub(super) order: RemovalOrder,
    pub(super) instances: BTreeMap<stackaddrs::ComponentInstance, Arc<ComponentInstance>>,
}

/// Collects the claims of all blocks.
#[derive(Default)]
struct ClaimCollector {
    /// The span of the block that claims each instance.
    claims: BTreeMap<InstanceAddress, Span>,
    /// The instances that `component` and `stack` blocks are known to produce.
    declared: BTreeSet<InstanceAddress>,
    targets: Vec<(Arc<Removed>, Target)>,
    components: Vec<Arc<Component>>,
    instances: Vec<Arc<ComponentInstance>>,
    unvisited: Vec<StackId>,
    visited: Vec<StackId>,
    conflicts: Vec<Diagnostic>,
}

impl Main {
    /// Returns the claims. It awaits only `for_each` expansions, so an instance that is being destroyed can await
    /// it without a cycle.
    pub fn get_claims<'a>(self: &'a Arc<Self>) -> Pending<'a, Arc<Claims>> {
        self.compute_once(&self.claims, self, |_, main| async move {
            ClaimCollector::collect_claims(&main).await.map(Arc::new)
        })
    }
}

impl Claims {
    /// Returns the address of every component instance, whether or not the phase acts on it.
    pub fn iter_addresses(&self) -> impl Iterator<Item = &stackaddrs::ComponentInstance> {
        self.instances.keys()
    }

    /// Whether a `component` block produces the instance `addr`, or may once its keys are known.
    pub(super) fn may_declare_instance(&self, addr: &stackaddrs::ComponentInstance) -> bool {
        if let Some(instance) = self.instances.get(addr) {
            return instance.status.removal.is_none();
        }
        let mut deferred = self.instances.values().filter(|instance| instance.status.deferral.is_some());
        deferred.any(|instance| instance.addr.to_component().to_config() == addr.to_component().to_config())
    }
}

impl ClaimCollector {
    async fn collect_claims(main: &Arc<Main>) -> Result<Claims, Failed> {
        let mut collector = Self { unvisited: vec![StackId::ROOT], ..Self::default() };
        collector.visit_pending_stacks(main).await?;
        let mut deferred = Vec::new();
        let mut dropped = BTreeSet::new();
        // An apply skips these checks, which its plan has passed. As in Terraform, only a plan compares the keys of
        // a `removed` block with the declared keys.
        if !matches!(main.phase_context, PhaseContext::Apply(_))
            && !main.phase_context.checks_reference_types()
        {
            deferred = collector.defer_unclaimed_instances(main).await?;
            collector.check_targets(main)?;
            dropped = collector.check_unclaimed(main).await?;
        }
        let order = RemovalOrder::new(main, &collector.components, &collector.instances).await?;
        let instances = collector.instances.into_iter().map(|instance| (instance.addr.clone(), instance));
        Ok(Claims { dropped, deferred, order, instances: instances.collect_sorted() })
    }

    async fn visit_pending_stacks(&mut self, main: &Arc<Main>) -> Result<(), Failed> {
        while let Some(id) = self.unvisited.pop() {
            self.visited.push(id);
            let stack = main.get_stack(id);
            for component in stack.components.values() {
                self.components.push(component.clone());
                for instance in component.get_instances(main).await?.iter() {
                    self.add_declared_instance(main, InstanceRef::Component(instance.clone()));
                }
            }
            for call in stack.calls.values() {
                call.get_instances(main)
                    .await?
                    .iter()
                    .for_each(|id| self.add_declared_instance(main, InstanceRef::Stack(*id)));
            }
            for block in &stack.removed {
                self.targets.extend(
                    block.get_targets(main).await?.iter().map(|target| (block.clone(), target.clone())),
                );
                if !main.is_validating() {
                    block
                        .get_instances(main)
                        .await?
                        .iter()
                        .for_each(|instance_ref| drop(self.claim_instance(main, instance_ref.clone())));
                }
            }
        }
        Ok(())
    }

    fn add_declared_instance(&mut self, main: &Main, instance: InstanceRef) {
        let is_certain = match &instance {
            InstanceRef::Component(instance) => instance.status.deferral.is_none(),
            InstanceRef::Stack(id) => main.get_stack(*id).get_inherited_status().deferral.is_none(),
        };
        let address = self.claim_instance(main, instance);
        if is_certain {
            self.declared.insert(address);
        }
    }

    fn claim_instance(&mut self, main: &Main, instance: InstanceRef) -> InstanceAddress {
        let (address, span) = match &instance {
            InstanceRef::Component(instance) => {
                (InstanceAddress::Component(instance.addr.clone()), Some(&instance.config.block.span))
            }
            InstanceRef::Stack(id) => {
                let stack = main.get_stack(*id);
                (
                    InstanceAddress::Stack(stack.addr.clone()),
                    stack.caller.as_ref().map(|caller| &caller.config.block.span),
                )
            }
        };
        match (self.claims.entry(address.clone()), span) {
            (_, None) => {}
            (Entry::Occupied(first), Some(span)) => {
                self.conflicts.push(build_duplicate_claim_error(&address, first.get(), span))
            }
            (Entry::Vacant(entry), Some(span)) => {
                entry.insert(span.clone());
                match instance {
                    InstanceRef::Component(instance) => self.instances.push(instance),
                    InstanceRef::Stack(id) => self.unvisited.push(id),
                }
            }
        }
        address
    }

    /// Assigns unclaimed instances to the `removed` blocks whose unknown keys may match them, and returns them as
    /// deferred.
    async fn defer_unclaimed_instances(&mut self, main: &Arc<Main>) -> Result<Vec<InstanceRef>, Failed> {
        let mut deferred = Vec::new();
        // A deferred stack may have its own `removed` blocks, which append to `self.targets`.
        let mut next_index = 0;
        while let Some((block, target)) = self.targets.get(next_index).cloned() {
            next_index += 1;
            if !target.address.is_pattern() {
                continue;
            }
            for address in main.state.components.keys().filter_map(|addr| target.address.match_instance(addr))
            {
                if !self.claims.contains_key(&address) {
                    let instance_ref = block.create_deferred_instance(main, address, &target)?;
                    self.claim_instance(main, instance_ref.clone());
                    deferred.push(instance_ref);
                }
            }
            self.visit_pending_stacks(main).await?;
        }
        Ok(deferred)
    }

    fn check_targets(&mut self, main: &Main) -> Result<(), Failed> {
        main.reporter
            .check_diagnostics(self.targets.iter().filter_map(|(block, Target { address, .. })| {
            let parent = address.parent();
            let detail = if self.declared.contains(address) {
                format!("{address} is still declared. Remove it from its block, or delete this one.")
            } else if !parent.is_root()
                && self.claims.contains_key(address)
                && !self.claims.contains_key(&InstanceAddress::Stack(parent.clone()))
            {
                format!(
                    "{address} is inside {parent}, which is no longer declared. Remove that stack instead."
                )
            } else {
                return None;
            };
            Some(Diagnostic::error("Invalid removed block", detail).at(block.span()))
        }))?;
        main.reporter.check_diagnostics(self.conflicts.drain(..))
    }

    async fn check_unclaimed(
        &self,
        main: &Arc<Main>,
    ) -> Result<BTreeSet<stackaddrs::ComponentInstance>, Failed> {
        let is_claimed = |addr: &stackaddrs::ComponentInstance| {
            self.claims.contains_key(&InstanceAddress::Component(addr.clone()))
        };
        let unclaimed = main.state.components.iter().filter(|(addr, _)| !is_claimed(addr));
        let (nonempty, empty): (Vec<_>, Vec<_>) =
            unclaimed.partition(|(_, stored)| has_managed_objects(stored));
        if !nonempty.is_empty() {
            let errors = Box::pin(diagnose_unclaimed(main, &nonempty, &self.visited, &self.instances)).await;
            return Err(main.reporter.report_errors(errors));
        }
        Ok(empty.into_iter().map(|(addr, _)| addr.clone()).collect_sorted())
    }
}

/// Whether `stored` has a managed or in-doubt object. Data source results do not count.
fn has_managed_objects(stored: &ComponentState) -> bool {
    !stored.in_doubt.is_empty()
        || stored.objects.keys().any(|addr| addr.instance.resource.mode == stackaddrs::Mode::Managed)
}

fn build_duplicate_claim_error(
    address: &InstanceAddress,
    first_span: &Span,
    second_span: &Span,
) -> Diagnostic {
    let mut blocks = [first_span, second_span];
    blocks.sort_by_key(|span| (span.file_name(), span.range().start));
    let [earlier, later] = blocks;
    Diagnostic::error(
        "Instance removed twice",
        format!("More than one block or for_each element claims {address}."),
    )
    .at(later)
    .with_label(earlier, "also claimed here")
}
