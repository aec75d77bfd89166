//! The plan and apply activities. Temporal history stores their `name` values, so those must not change.

use std::sync::Arc;
use std::time::Duration;

use lang::HintedError;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio_util::sync::CancellationToken;

use crate::messages::{ApplyResult, ApplyTask, PlanResult, PlanTask, Reported};
use crate::step::Step;
use crate::{Error, WorkerConfig};

pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct PlanActivities(pub Arc<WorkerConfig>);
pub(crate) struct ApplyActivities(pub Arc<WorkerConfig>);

#[activities]
impl PlanActivities {
    #[activity(name = "Planning::plan")]
    pub(crate) async fn plan_round(
        self: Arc<Self>,
        ctx: ActivityContext,
        task: PlanTask,
    ) -> Result<Reported<PlanResult>, ActivityError> {
        let cancel = CancellationToken::new();
        let work = async { Step::new(&self.0, &task.deployment, cancel.clone())?.run_plan(&task).await };
        run_with_heartbeat(&ctx, &cancel, work)
            .await
            .map_err(|error| redact_error(&self.0, &task.deployment, &error))
    }
}

#[activities]
impl ApplyActivities {
    #[activity(name = "Applying::apply")]
    pub(crate) async fn apply_round(
        self: Arc<Self>,
        ctx: ActivityContext,
        task: ApplyTask,
    ) -> Result<Reported<ApplyResult>, ActivityError> {
        let (cancel, is_first_attempt) = (CancellationToken::new(), ctx.info().attempt == 1);
        let work = async {
            Step::new(&self.0, &task.deployment, cancel.clone())?.run_apply(&task, is_first_attempt).await
        };
        run_with_heartbeat(&ctx, &cancel, work)
            .await
            .map_err(|error| redact_error(&self.0, &task.deployment, &error))
    }
}

/// Awaits `work` while sending heartbeats. If Temporal cancels or reassigns the activity, this triggers `cancel`
/// and keeps waiting, so that `work` can record its in-flight changes.
async fn run_with_heartbeat<T>(
    ctx: &ActivityContext,
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let (ctx, cancel) = (ctx.clone(), cancel.clone());
    // A separate task, because `work` may block its thread for longer than the heartbeat timeout.
    let heartbeat_task = tokio::spawn(async move {
        while ctx.record_heartbeat(()).await.is_ok() {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            if ctx.is_cancelled() {
                cancel.cancel();
            }
        }
    });
    let _heartbeat_guard = AbortOnDrop(heartbeat_task.abort_handle());
    work.await
}

struct AbortOnDrop(tokio::task::AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Logs `error` and returns a generic one: its text may name objects or hosts, which Temporal history must not hold.
fn redact_error(worker_config: &WorkerConfig, deployment: &str, error: &Error) -> ActivityError {
    let message =
        lang::replace_hints(&error.to_string(), &error.list_hints(), (worker_config.options)().format_hint);
    (worker_config.log)(&format!("{deployment}: {message}"));
    std::io::Error::other("the step failed; see the worker's log").into()
}
