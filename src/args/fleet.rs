//! Arguments of `cairn fleet`.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};

use super::Json;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum FleetCommand {
    /// Take plans, applies or both from Temporal, until interrupted
    #[command(
        after_help = "Example:\n  cairn fleet worker apply --fleet network --plans s3://acme-plans/network"
    )]
    Worker(FleetWorker),
    /// Start a rollout, and follow it to its end
    #[command(
        after_help = "Examples:\n  cairn fleet apply --all\n  cairn fleet apply --group canary --group europe --detach"
    )]
    Apply(FleetApply),
    /// Show where each deployment stands, or with -d one's plan and diagnostics
    #[command(after_help = "Examples:\n  cairn fleet status --json\n  cairn fleet status -d production")]
    Status(FleetStatus),
    /// Approve or reject plans that wait for a person
    #[command(
        after_help = "Examples:\n  cairn fleet approve 3fa1c2d94b07\n  cairn fleet approve --all --reject"
    )]
    Approve(FleetApprove),
}

#[derive(Args)]
pub struct FleetName {
    /// What the stack's workflow and task queues are called in Temporal
    #[arg(long = "fleet", value_name = "NAME", env = "CAIRN_FLEET", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: String,
}

#[derive(Args)]
pub struct FleetPlans {
    /// The bucket's URL, or the directory, through which workers pass plans and diagnostics
    #[arg(long, value_name = "URL", env = "CAIRN_FLEET_PLANS", hide_env_values = true)]
    pub plans: Option<String>,
}

#[derive(Args)]
pub struct FleetWorker {
    /// The task queues to serve
    #[arg(required = true)]
    pub roles: Vec<FleetRole>,
    /// The most steps of each kind at once
    #[arg(long, value_name = "N", default_value_t = stackeval::DEFAULT_CONCURRENCY)]
    pub deployments_at_once: NonZeroUsize,
    /// The most provider calls and provisioners at once, in each step
    #[arg(long, value_name = "N")]
    pub parallelism: Option<NonZeroUsize>,
    #[command(flatten)]
    pub fleet: FleetName,
    #[command(flatten)]
    pub plans: FleetPlans,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FleetRole {
    /// Needs only read access, to state and to infrastructure
    Plan,
    /// Needs the privileged credentials
    Apply,
}

#[derive(Args)]
pub struct FleetApply {
    /// Every deployment of a group; several are rolled out in the order given
    #[arg(long, value_name = "NAME", conflicts_with_all = ["all", "deployment"])]
    pub group: Vec<String>,
    /// Every deployment, in the order in which the groups are declared
    #[arg(long, conflicts_with = "deployment")]
    pub all: bool,
    /// Apply without asking, whatever the approval rules say
    #[arg(long)]
    pub auto_approve: bool,
    /// Return once the rollout has started
    #[arg(long)]
    pub detach: bool,
    /// How long a worker may be silent before its work goes to another
    #[arg(long, value_name = "DURATION", value_parser = parse_worker_timeout, default_value = "1m")]
    pub worker_timeout: Duration,
    #[command(flatten)]
    pub fleet: FleetName,
}

#[derive(Args)]
pub struct FleetStatus {
    #[command(flatten)]
    pub format: Json,
    #[command(flatten)]
    pub fleet: FleetName,
    #[command(flatten)]
    pub plans: FleetPlans,
}

#[derive(Args)]
pub struct FleetApprove {
    /// Plans, as `cairn fleet status` names them
    #[arg(value_name = "PLAN", required_unless_present = "all")]
    pub ids: Vec<String>,
    /// Every plan that is waiting now, or with -d that deployment's
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    /// Refuse the plans, which counts as their deployments' failure
    #[arg(long)]
    pub reject: bool,
    #[command(flatten)]
    pub fleet: FleetName,
}

/// Parses `--worker-timeout`. The minimum exceeds the workers' heartbeat interval of two seconds.
fn parse_worker_timeout(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(5)..=Duration::from_secs(24 * 3600);
    humantime::parse_duration(text)
        .ok()
        .filter(|timeout| allowed.contains(timeout))
        .ok_or("expected a duration from 5s to 24h")
}
