//! Addresses, through the crate's public interface.
#![cfg(test)]

mod moves;
mod round_trip;
mod selection;
mod text;
