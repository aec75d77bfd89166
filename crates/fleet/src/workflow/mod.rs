//! The rollout workflow with its query and update handlers. It is replayed from history, so it does no I/O.

mod deployment_run;

use serde::{Deserialize, Serialize};
use stackeval::FailureCounter;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::join_all;
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use self::deployment_run::DeploymentRun;
use crate::{Progress, Request, Stage, Status};

#[workflow]
#[derive(Default)]
pub(crate) struct Rollout {
    pub status: Status,
    /// The number of deployments in the current wave that hold a permit to apply.
    pub permit_count: usize,
    /// The failures of the current wave.
    pub failures: FailureCounter,
    /// Whether this or an earlier wave has exceeded its failure tolerance.
    pub is_halted: bool,
}

/// An approval or rejection. It lists `plans` by name, so that it cannot affect a plan the user has not reviewed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Decision {
    pub plans: Vec<String>,
    pub approves: bool,
}

// Temporal history stores the `name` values, so they must not change.
#[workflow_methods]
impl Rollout {
    #[run(name = "Rollout")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, request: Request) -> WorkflowResult<Status> {
        let initial_progress = request.waves.iter().flat_map(|wave| {
            wave.deployments.iter().map(|name| Progress {
                name: name.clone(),
                group: wave.group.clone(),
                ..Progress::default()
            })
        });
        ctx.state_mut(|rollout| rollout.status.deployments = initial_progress.collect());
        let (ctx, request, mut start_index) = (&*ctx, &request, 0);
        for wave in &request.waves {
            ctx.state_mut(|rollout| rollout.failures = FailureCounter::new(wave.failure_tolerance));
            let indices = start_index..start_index + wave.deployments.len();
            start_index = indices.end;
            join_all(indices.map(|index| {
                DeploymentRun { ctx, request, wave, index, has_permit: false }.run_to_completion()
            }))
            .await;
        }
        Ok(ctx.state(|rollout| rollout.status.clone()))
    }

    #[query(name = "status")]
    pub(crate) fn get_status(&self, _ctx: &WorkflowContextView) -> Status {
        self.status.clone()
    }

    /// Returns the names of the deployments that were waiting for approval of one of `decision.plans`.
    #[update(name = "decide")]
    pub(crate) fn decide_plans(
        &mut self,
        _ctx: &mut SyncWorkflowContext<Self>,
        decision: Decision,
    ) -> Vec<String> {
        let mut decided = Vec::new();
        for progress in
            self.status.deployments.iter_mut().filter(|progress| progress.stage == Stage::NeedsApproval)
        {
            if progress.plan.as_ref().is_some_and(|plan| decision.plans.contains(plan)) {
                progress.stage = if decision.approves { Stage::Waiting } else { Stage::Rejected };
                decided.push(progress.name.clone());
            }
        }
        decided
    }
}
