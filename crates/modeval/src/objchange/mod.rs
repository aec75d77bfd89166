//! The rules that relate an object's configuration, prior state, plan and result.
//!
//! Everything here is pure, and compares values without regard to their marks.

mod compatible;
mod computed_blocks;
mod errors;
mod ignore;
mod normalize;
mod propose;
mod replace;
mod set_index;
mod shape;
#[cfg(test)]
mod tests;
mod valid;

pub(crate) use compatible::check_compatible;
pub(crate) use computed_blocks::{find_null_blocks, nullify_omitted_blocks};
pub(crate) use ignore::{ignore_changes, ignore_changes_in_plan};
pub(crate) use normalize::{drop_unknown_attributes, normalize_blocks};
pub(crate) use propose::{propose_data_state, propose_new_state};
pub(crate) use replace::find_replace_paths;
pub(crate) use valid::check_plan;
