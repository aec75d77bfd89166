//! State edits, stores, plan files and Terraform state files, through the crate's public interface.
#![cfg(test)]

mod edit;
mod history;
mod plan_file;
mod shared_sets;
mod terraform;
