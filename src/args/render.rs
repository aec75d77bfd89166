//! The arguments of `cairn render`.

use clap::Args;

use super::Reveal;
use super::units::parse_assignment;

#[derive(Args)]
pub struct Render {
    /// Print every unit at or below the directory, by path; the default outside a unit
    #[arg(long)]
    pub all: bool,
    /// Use each dependency's mock_outputs instead of reading its state
    #[arg(long)]
    pub mock_outputs: bool,
    /// Set a feature flag
    #[arg(long = "feature", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    pub features: Vec<(String, String)>,
    /// Accepted because Terragrunt needs it; there is no other format
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub reveal: Reveal,
}
