//! The input of the rollout workflow.
//!
//! Serialized names are stored in Temporal history: `wire_format.rs` asserts each one.

use std::time::Duration;

use lang::Str;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stackeval::{Deployment, GroupPolicy, Project};

use crate::{Error, MAX_DEPLOYMENTS};

/// The input of a rollout.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub(crate) waves: Vec<Wave>,
    /// A digest of the configuration. A worker whose configuration differs refuses to plan.
    pub(crate) configuration: String,
    /// Whether plans that no rule approves are applied without manual approval.
    pub auto_approve: bool,
    /// The heartbeat timeout, after which Temporal reassigns a worker's activity.
    pub worker_timeout: Duration,
}

/// Deployments that are rolled out together, after the previous wave has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Wave {
    /// `None` for the deployments that are in no group.
    pub group: Option<String>,
    pub deployments: Vec<String>,
    pub failure_tolerance: Option<usize>,
    pub eager_plan: bool,
}

impl Request {
    /// Creates a wave for each of `groups` that contains any of `deployments`, and a final wave for the remainder.
    pub fn new(
        project: &Project,
        deployments: &[Deployment],
        groups: &[GroupPolicy],
        worker_timeout: Duration,
    ) -> Result<Self, Error> {
        if deployments.len() > MAX_DEPLOYMENTS {
            return Err(Error::TooManyDeployments(deployments.len()));
        }
        require_shared_storage(project.storage())?;
        let members = |is_member: &dyn Fn(Str) -> bool| {
            deployments
                .iter()
                .filter(|deployment| is_member(deployment.group()))
                .map(|deployment| deployment.name().to_string())
                .collect()
        };
        let wave = |GroupPolicy { name, failure_tolerance, eager_plan }: &GroupPolicy| Wave {
            group: Some(name.to_string()),
            deployments: members(&|group| group == *name),
            failure_tolerance: *failure_tolerance,
            eager_plan: *eager_plan,
        };
        let ungrouped = members(&|group| groups.iter().all(|declared| declared.name != group));
        let ungrouped =
            Wave { group: None, deployments: ungrouped, failure_tolerance: None, eager_plan: true };
        let waves =
            groups.iter().map(wave).chain([ungrouped]).filter(|wave| !wave.deployments.is_empty()).collect();
        Ok(Request {
            waves,
            configuration: hash_configuration(project)?,
            auto_approve: false,
            worker_timeout,
        })
    }
}

pub(crate) fn hash_configuration(project: &Project) -> Result<String, serde_json::Error> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(&project.configuration().snapshot)?)))
}

/// Rejects local state: workers with separate stores would each create every object.
pub(crate) fn require_shared_storage(storage: &backends::Storage) -> Result<(), Error> {
    if storage.is_shared()? { Ok(()) } else { Err(Error::LocalState) }
}
