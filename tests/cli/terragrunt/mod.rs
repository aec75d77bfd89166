//! Terragrunt trees.

mod engine;
mod language;
