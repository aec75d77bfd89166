//! Memoizes the provider instance of each provider slot.

use std::sync::Arc;

use dashmap::DashMap;
use promising::Promise;
use providers::ProviderInstance;
use stackaddrs::ProviderSlot;

use super::Outcome;
use crate::ProviderAssignment;

type SlotPromise = Arc<Promise<Outcome<ProviderAssignment>>>;

/// One promise per slot, so that a run evaluates each provider configuration at most once.
pub(super) struct ProviderResolver {
    promises: DashMap<ProviderSlot, SlotPromise, foldhash::fast::RandomState>,
}

impl ProviderResolver {
    pub fn new() -> Self {
        Self { promises: DashMap::with_hasher_and_shard_amount(Default::default(), 2) }
    }

    /// Returns the promise for `slot`, creating it on first use.
    pub fn get_promise(&self, slot: &ProviderSlot) -> SlotPromise {
        match self.promises.get(slot) {
            Some(promise) => promise.clone(),
            None => self.promises.entry(slot.clone()).or_default().clone(),
        }
    }

    /// Returns the slots that have resolved to a known provider instance.
    pub fn list_resolved(&self) -> Vec<(ProviderSlot, ProviderInstance)> {
        let resolved = self.promises.iter().filter_map(|entry| match entry.value().peek()? {
            Ok(ProviderAssignment::Known(instance)) => Some((entry.key().clone(), instance.clone())),
            _ => None,
        });
        resolved.collect()
    }
}
