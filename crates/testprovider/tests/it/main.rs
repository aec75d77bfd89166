//! The `providers` crate against real processes.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod cache;
mod calls;
mod failures;
mod functions;
mod pool;
mod real;
mod support;
