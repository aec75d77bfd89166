//! Real providers against real servers on loopback. All of these need the environment of `tools/peers`.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod aws;
mod changed;
mod examples;
mod postgres;
