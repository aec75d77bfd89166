//! Runs one deployment's rounds and approvals. This is workflow code, so it does no I/O.

use std::time::Duration;

use stackeval::{MAX_ROUNDS, RoundOutcome, RoundState};
use temporalio_common::RetryPolicy;
use temporalio_sdk::{ActivityCancellationType, ActivityOptions, WorkflowContext};

use super::Rollout;
use crate::activities::{ApplyActivities, PlanActivities};
use crate::messages::{ApplyResult, ApplyTask, PlanResult, PlanTask, Reported};
use crate::request::Wave;
use crate::{Progress, Request, Role, Stage};

/// Creating an object can take hours, so in practice only the heartbeat timeout ends an activity early.
const STEP_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_ATTEMPTS: u32 = 5;
/// The maximum number of replans caused by an outdated plan or a worker timeout.
const MAX_RESTARTS: usize = 3;
/// Far enough below Temporal's history limit for every running activity to complete.
const MAX_HISTORY_EVENTS: u32 = 38_000;

/// The run of one deployment in a wave. `index` is its position in `Status::deployments`.
pub(super) struct DeploymentRun<'a> {
    pub ctx: &'a WorkflowContext<Rollout>,
    pub request: &'a Request,
    pub wave: &'a Wave,
    pub index: usize,
    /// The permit is held until the run ends, so that a halt does not stop a deployment between rounds.
    pub has_permit: bool,
}

impl DeploymentRun<'_> {
    pub async fn run_to_completion(mut self) {
        let stage = match self.run_rounds().await {
            Ok(()) => Stage::Converged,
            // A cancelled activity reports a failure.
            Err(Stage::Failed) if self.is_cancelled() => Stage::Stopped,
            Err(stage) => stage,
        };
        self.ctx.state_mut(|rollout| {
            rollout.status.deployments[self.index].stage = stage;
            rollout.permit_count -= usize::from(self.has_permit);
            if stage.is_failure() {
                rollout.failures.record_failure();
            }
            rollout.is_halted |= rollout.failures.is_exceeded();
        });
    }

    async fn run_rounds(&mut self) -> Result<(), Stage> {
        if !self.wave.eager_plan || self.ctx.state(|rollout| rollout.is_halted) {
            self.acquire_permit().await?;
        }
        let mut rounds = RoundState::default();
        while let Some(round) = rounds.start_round() {
            let (plan, digest) = self.create_approved_plan(round, rounds.digests()).await?;
            self.acquire_permit().await?;
            let outcome = match self.apply_plan(plan, round).await? {
                ApplyResult::Applied { changes, replans } => {
                    self.update_progress(|progress| {
                        progress.applied += stackeval::Changes { defer: 0, ..changes }
                    });
                    rounds.finish_round(true, digest, replans)
                }
                ApplyResult::Failed { replans } => rounds.finish_round(false, digest, replans),
                ApplyResult::InDoubt => return Err(Stage::InDoubt),
                ApplyResult::Outdated if rounds.discarded_count() < MAX_RESTARTS => {
                    rounds.discard_round();
                    RoundOutcome::Continue
                }
                ApplyResult::Outdated => {
                    return Err(self.mark_failed(&format!(
                        "The plan was outdated after {MAX_RESTARTS} restarts: the state changed or a worker timed out."
                    )));
                }
            };
            match outcome {
                RoundOutcome::Converged => return Ok(()),
                RoundOutcome::Failed => return Err(Stage::Failed),
                RoundOutcome::Continue => {}
            }
        }
        Err(self.mark_failed(&format!("It has not converged after {MAX_ROUNDS} rounds.")))
    }

    /// Returns the name of an approved plan, and the round's digest if another round must follow.
    async fn create_approved_plan(
        &self,
        round: usize,
        digests: &[String],
    ) -> Result<(String, Option<String>), Stage> {
        let options = self.prepare_activity(Stage::Planning, Role::Plan)?;
        let deployment = self.update_progress(|progress| {
            progress.round += 1;
            progress.name.clone()
        });
        let task = PlanTask {
            deployment,
            configuration: self.request.configuration.clone(),
            round,
            digests: digests.into(),
        };
        match self
            .record_response(self.ctx.execute_activity(PlanActivities::plan_round, task, options).await)?
        {
            PlanResult::Planned { plan, changes, digest, needs_approval } => {
                self.update_progress(|progress| {
                    (progress.plan, progress.planned) = (Some(plan.clone()), changes)
                });
                if needs_approval && !self.request.auto_approve {
                    self.wait_for_approval().await?;
                }
                Ok((plan, digest))
            }
            PlanResult::InDoubt => Err(Stage::InDoubt),
            PlanResult::Failed => Err(Stage::Failed),
        }
    }

    async fn wait_for_approval(&self) -> Result<(), Stage> {
        self.update_progress(|progress| progress.stage = Stage::NeedsApproval);
        let stage = |rollout: &Rollout| rollout.status.deployments[self.index].stage;
        let is_resolved = |rollout: &Rollout| {
            stage(rollout) != Stage::NeedsApproval || (rollout.is_halted && !self.has_permit)
        };
        self.ctx.wait_condition(is_resolved).await.map_err(|_| Stage::Stopped)?;
        match self.ctx.state(stage) {
            Stage::Waiting => Ok(()),
            Stage::Rejected => Err(Stage::Rejected),
            _ => Err(Stage::Stopped),
        }
    }

    /// Waits until the wave's failure tolerance allows another deployment to run. Fails if the rollout is halted.
    async fn acquire_permit(&mut self) -> Result<(), Stage> {
        if self.has_permit {
            return Ok(());
        }
        self.update_progress(|progress| progress.stage = Stage::Waiting);
        let is_ready = |rollout: &Rollout| {
            rollout.is_halted || rollout.permit_count < rollout.failures.concurrency_limit()
        };
        self.ctx.wait_condition(is_ready).await.map_err(|_| Stage::Stopped)?;
        if self.ctx.state(|rollout| rollout.is_halted) {
            return Err(Stage::Stopped);
        }
        self.ctx.state_mut(|rollout| rollout.permit_count += 1);
        self.has_permit = true;
        Ok(())
    }

    async fn apply_plan(&self, plan: String, round: usize) -> Result<ApplyResult, Stage> {
        let options = self.prepare_activity(Stage::Applying, Role::Apply)?;
        let task =
            ApplyTask { deployment: self.update_progress(|progress| progress.name.clone()), plan, round };
        let response = self.ctx.execute_activity(ApplyActivities::apply_round, task, options).await;
        self.update_progress(|progress| (progress.plan, progress.planned) = Default::default());
        self.record_response(response)
    }

    fn prepare_activity(&self, stage: Stage, role: Role) -> Result<ActivityOptions, Stage> {
        if self.is_cancelled() {
            return Err(Stage::Stopped);
        }
        if self.ctx.history_length() > MAX_HISTORY_EVENTS {
            self.mark_failed("The rollout's history is full. Start another rollout to continue.");
            return Err(Stage::Stopped);
        }
        self.update_progress(|progress| progress.stage = stage);
        Ok(ActivityOptions::with_start_to_close_timeout(STEP_TIMEOUT)
            .task_queue(role.format_queue_name(self.ctx.workflow_id()))
            .heartbeat_timeout(self.request.worker_timeout)
            .retry_policy(RetryPolicy::builder().maximum_attempts(MAX_ATTEMPTS).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .build())
    }

    fn record_response<T, E>(&self, response: Result<Reported<T>, E>) -> Result<T, Stage> {
        match response {
            Ok(Reported { result, report }) => {
                self.update_progress(|progress| progress.report = report);
                Ok(result)
            }
            Err(_) if self.is_cancelled() => Err(Stage::Stopped),
            Err(_) => Err(self.mark_failed("No worker could finish its step. See the workers' logs.")),
        }
    }

    fn is_cancelled(&self) -> bool {
        self.ctx.cancellation_token().is_cancelled()
    }

    fn mark_failed(&self, reason: &str) -> Stage {
        self.update_progress(|progress| progress.reason = Some(reason.into()));
        Stage::Failed
    }

    fn update_progress<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        self.ctx.state_mut(|rollout| change(&mut rollout.status.deployments[self.index]))
    }
}
