//! The JSON document of a drift report.

use lang::{Diagnostic, Str};
use serde::Serialize;

use super::change::ResourceChangeDocument;
use crate::review::drift::{DriftReport, DriftStatus};

/// The drift of each checked deployment.
#[derive(Serialize)]
pub struct DriftDocument<'a> {
    drifted: bool,
    complete: bool,
    deployments: Vec<DeploymentDocument<'a>>,
}

#[derive(Serialize)]
struct DeploymentDocument<'a> {
    name: &'a Str,
    status: DriftStatus,
    resource_drift: Vec<ResourceChangeDocument<'a>>,
    side_effects: &'a [String],
    unchecked: &'a [String],
    errors: &'a [&'a Diagnostic],
}

impl<'a> DriftDocument<'a> {
    /// Describes `report`. Objects have the format of a plan's `resource_drift`.
    pub fn new(report: &'a DriftReport<'a>) -> Self {
        let deployments = report.deployments.iter().map(|deployment| {
            let is_root_module = deployment.plan.is_some_and(|plan| plan.header.root_module);
            let objects = deployment.objects.iter().map(|&(component, planned, change)| {
                let document =
                    ResourceChangeDocument::new(change, &planned.module.prior, report.secrets, None);
                if is_root_module { document } else { document.qualify_addresses(component) }
            });
            DeploymentDocument {
                name: deployment.name,
                status: deployment.get_status(),
                resource_drift: objects.collect(),
                side_effects: &deployment.side_effects,
                unchecked: &deployment.unchecked,
                errors: &deployment.errors,
            }
        });
        Self {
            drifted: report.has_drift(),
            complete: report.count_incomplete() == 0,
            deployments: deployments.collect(),
        }
    }
}
