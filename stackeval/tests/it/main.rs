//! Integration tests of the public API, with the test provider.

#![expect(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod changed;
mod deferral;
mod failure;
mod in_memory;
mod inspect;
mod moves;
mod properties;
mod provider_overrides;
mod providers;
mod random_split;
mod random_stack;
mod split_order;
mod support;
mod targets;
