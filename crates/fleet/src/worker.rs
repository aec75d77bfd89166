//! The worker, which polls Temporal for plan tasks, apply tasks or both.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::future::try_join_all;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio_util::sync::CancellationToken;

use crate::activities::{ApplyActivities, HEARTBEAT_INTERVAL, PlanActivities};
use crate::error::to_temporal_error;
use crate::workflow::Rollout;
use crate::{Error, Fleet, Role, WorkerConfig};

/// A fleet runs one rollout at a time, but queries of earlier rollouts also need workflow task slots.
const WORKFLOW_SLOTS: usize = 8;

impl Fleet {
    /// Polls the task queues of `roles`, running up to `concurrency` activities from each. Once `stop` is cancelled,
    /// it waits for the running activities and returns.
    pub async fn run_worker(
        &self,
        worker_config: WorkerConfig,
        roles: &[Role],
        concurrency: NonZeroUsize,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        crate::request::require_shared_storage(&worker_config.open_storage()?)?;
        let (worker_config, runtime) = (
            Arc::new(worker_config),
            Runtime::from_current_tokio(Default::default()).map_err(to_temporal_error)?,
        );
        let run_role = async |role: Role| {
            let slots = FixedSizeSlotSupplier::new;
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
                .activity_task_slot_supplier(slots(concurrency.get()))
                .local_activity_task_slot_supplier(slots(1))
                .nexus_task_slot_supplier(slots(1));
            let options = WorkerOptions::new(role.format_queue_name(&self.name))
                .tuner(tuner.build())
                .max_heartbeat_throttle_interval(2 * HEARTBEAT_INTERVAL);
            let options = match role {
                Role::Plan => options
                    .register_workflow::<Rollout>()
                    .map_err(to_temporal_error)?
                    .register_activities(PlanActivities(worker_config.clone())),
                Role::Apply => options.register_activities(ApplyActivities(worker_config.clone())),
            };
            let mut worker =
                Worker::new(&runtime, self.client.clone(), options.build()).map_err(to_temporal_error)?;
            let shut_down = worker.shutdown_handle();
            (worker_config.log)(&format!("Taking work from the task queue {}.", worker.task_queue()));
            let mut running = std::pin::pin!(worker.run());
            match stop.run_until_cancelled(&mut running).await {
                Some(result) => result.map_err(to_temporal_error),
                None => {
                    shut_down();
                    running.await.map_err(to_temporal_error)
                }
            }
        };
        try_join_all(roles.iter().copied().map(run_role)).await.map(drop)
    }
}
