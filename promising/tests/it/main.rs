//! The public API on tokio.
#![allow(clippy::unwrap_used)]

mod basics;
mod cycles;
mod graph;
mod scale;
