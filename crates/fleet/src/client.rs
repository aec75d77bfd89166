//! The client that starts, queries and approves a rollout.

use std::time::Duration;

use temporalio_client::errors::{WorkflowGetResultError, WorkflowQueryError, WorkflowStartError};
use temporalio_client::{Client, ClientOptions, Connection, WorkflowHandle, WorkflowStartOptions};

use crate::error::to_temporal_error;
use crate::workflow::{Decision, Rollout};
use crate::{Error, Request, Role, Status};

/// Longer than Temporal takes to reassign a task from an unresponsive worker.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(25);

/// A Temporal client for one stack. The fleet's name is the workflow ID and the prefix of the task queues.
pub struct Fleet {
    pub(crate) client: Client,
    pub(crate) name: String,
}

impl Fleet {
    /// Connects to the fleet `name` using the `TEMPORAL_*` environment variables or `temporal.toml`.
    pub async fn connect(name: &str) -> Result<Self, Error> {
        let (connection, options) =
            ClientOptions::load_from_config(Default::default()).map_err(to_temporal_error)?;
        let client = Client::new(Connection::connect(connection).await.map_err(to_temporal_error)?, options)
            .map_err(to_temporal_error)?;
        Ok(Fleet { client, name: name.into() })
    }

    /// Starts a rollout, unless one is already running.
    pub async fn start_rollout(&self, request: Request) -> Result<(), Error> {
        let options = WorkflowStartOptions::new(Role::Plan.format_queue_name(&self.name), &self.name).build();
        match self.client.start_workflow(Rollout::run, request, options).await {
            Ok(_) => Ok(()),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Err(Error::AlreadyRunning),
            Err(error) => Err(to_temporal_error(error)),
        }
    }

    /// Waits for the latest rollout to end, and returns its final status.
    pub async fn wait_for_result(&self) -> Result<Status, Error> {
        self.get_workflow_handle().get_result(Default::default()).await.map_err(|error| match error {
            WorkflowGetResultError::NotFound(_) => Error::NoRollout,
            error => to_temporal_error(error),
        })
    }

    /// Returns the status of the latest rollout. Querying a running rollout requires a plan worker.
    pub async fn query_status(&self) -> Result<Status, Error> {
        let rollout = self.get_workflow_handle();
        tokio::select! {
            Ok(status) = self.wait_for_result() => Ok(status),
            response = await_with_timeout(rollout.query(Rollout::get_status, (), Default::default())) => response?.map_err(|error| match error {
                WorkflowQueryError::NotFound(_) => Error::NoRollout,
                error => to_temporal_error(error),
            }),
        }
    }

    /// Approves or rejects `plans`, and returns the names of the deployments that were waiting for them.
    pub async fn submit_decision(&self, plans: Vec<String>, approves: bool) -> Result<Vec<String>, Error> {
        let rollout = self.get_workflow_handle();
        await_with_timeout(rollout.execute_update(
            Rollout::decide_plans,
            Decision { plans, approves },
            Default::default(),
        ))
        .await?
        .map_err(to_temporal_error)
    }

    fn get_workflow_handle(&self) -> WorkflowHandle<Client, Rollout> {
        self.client.get_workflow_handle(&self.name)
    }
}

async fn await_with_timeout<T>(request: impl Future<Output = T>) -> Result<T, Error> {
    tokio::time::timeout(RESPONSE_TIMEOUT, request).await.map_err(|_| Error::NoWorker)
}
