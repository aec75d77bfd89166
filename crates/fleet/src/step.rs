//! Executes one plan or apply on a worker, independently of the Temporal SDK.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backends::{ArtifactStore, Storage};
use lang::{Diagnostic, Failed, Hint};
use parking_lot::Mutex;
use stackeval::{Changes, EventKind, Events, Options, PlanOptions, Project, Round};
use state::{LockOptions, Plan, State};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::messages::{ApplyResult, ApplyTask, PlanResult, PlanTask, Reported};
use crate::{Error, WorkerConfig};

/// Long enough for a crashed worker's lock to expire, and for a worker disconnected from Temporal to stop.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3600);

/// One plan or apply. An error means that the step may succeed later, or on another worker.
pub(crate) struct Step<'s> {
    config: &'s WorkerConfig,
    storage: Storage,
    deployment: &'s str,
    cancel: CancellationToken,
    /// Diagnostics may show addresses and values, so they go to the artifact store, not into Temporal history.
    report: Arc<Mutex<Vec<String>>>,
}

impl<'s> Step<'s> {
    pub fn new(
        worker_config: &'s WorkerConfig,
        deployment: &'s str,
        cancel: CancellationToken,
    ) -> Result<Self, Error> {
        Ok(Step {
            config: worker_config,
            storage: worker_config.open_storage()?,
            deployment,
            cancel,
            report: Arc::default(),
        })
    }

    pub async fn run_plan(&self, task: &PlanTask) -> Result<Reported<PlanResult>, Error> {
        if self.report_in_doubt_objects(&self.open_state_store()?.read_state().await?) {
            return self.report_outcome("in doubt", PlanResult::InDoubt);
        }
        let Ok(project) = Project::load(&self.config.dir, self.build_options()).await else {
            return self.report_outcome("cannot be loaded", PlanResult::Failed);
        };
        if crate::request::hash_configuration(&project)? != task.configuration {
            return Err(Error::ConfigurationMismatch);
        }
        let options = PlanOptions::default();
        let round = async {
            project.deployment(Some(self.deployment))?.plan_round(&options, task.round, &task.digests).await
        };
        let round = round.await;
        project.close().await;
        let Ok(Round { plan, failed_checks, digest }) = round else {
            return self.report_outcome("plan failed", PlanResult::Failed);
        };
        let needs_approval = failed_checks.is_some();
        let failed_checks = failed_checks
            .iter()
            .flatten()
            .map(|reason| format!("Not approved by rule: {}\n", lang::replace_control_characters(reason)));
        self.report.lock().extend(failed_checks);
        let (changes, plan) = (Changes::of_plan(&plan), self.store_artifact(plan.to_bytes()?)?);
        self.report_outcome("planned", PlanResult::Planned { plan, changes, digest, needs_approval })
    }

    /// Only the first attempt applies. An earlier attempt's progress is unknown, and state does not record every
    /// effect of a plan, so a retry only checks whether the deployment can be planned again.
    pub async fn run_apply(
        &self,
        task: &ApplyTask,
        is_first_attempt: bool,
    ) -> Result<Reported<ApplyResult>, Error> {
        let result =
            if is_first_attempt { self.apply_stored_plan(task).await? } else { ApplyResult::Outdated };
        let in_doubt = !matches!(result, ApplyResult::Applied { .. })
            && self.report_in_doubt_objects(&*self.read_state_under_lock().await?);
        if let Err(error) = block_in_place(|| self.open_artifact_store()?.remove_artifact(&task.plan)) {
            (self.config.log)(&format!("{}: {error}", self.deployment));
        }
        match result {
            _ if in_doubt => self.report_outcome("in doubt", ApplyResult::InDoubt),
            ApplyResult::Applied { .. } => self.report_outcome("applied", result),
            ApplyResult::Outdated => self.report_outcome("needs a new plan", result),
            _ => self.report_outcome("apply failed", result),
        }
    }

    async fn apply_stored_plan(&self, task: &ApplyTask) -> Result<ApplyResult, Error> {
        let bytes = block_in_place(|| self.open_artifact_store()?.read_artifact(&task.plan))?;
        let plan = Arc::new(Plan::from_bytes(&bytes, Path::new(&task.plan))?);
        if plan
            .header
            .check_matches_state(self.deployment, &self.open_state_store()?.read_state().await?)
            .is_err()
        {
            return Ok(ApplyResult::Outdated);
        }
        let applying = async {
            let project = Project::for_plan(&self.config.dir, &plan, self.build_options()).await?;
            let outcome =
                project.deployment(Some(self.deployment))?.apply_round(plan.clone(), task.round).await;
            project.close().await;
            Ok::<_, Failed>(outcome)
        };
        Ok(match applying.await.unwrap_or((Err(Failed), false)) {
            (Ok(applied), replans) => ApplyResult::Applied { changes: applied.changes, replans },
            (Err(Failed), replans) => ApplyResult::Failed { replans },
        })
    }

    /// Reads the state under its lock, so that another writer's in-flight change is not reported as in doubt.
    async fn read_state_under_lock(&self) -> Result<Arc<State>, Error> {
        let (store, options) =
            (self.open_state_store()?, LockOptions { description: "fleet".into(), timeout: LOCK_TIMEOUT });
        let writer = store.acquire_writer(options).await?;
        let state = writer.read_state().await?;
        writer.close().await?;
        Ok(state)
    }

    fn report_in_doubt_objects(&self, state: &State) -> bool {
        let addresses = state.components.iter().flat_map(|(component, stored)| {
            stored.in_doubt.keys().map(|addr| component.qualify_item(addr).to_string())
        });
        let addresses: Vec<_> = addresses.collect();
        if !addresses.is_empty() {
            let hint = Hint::PlanDeployment { deployment: self.deployment.into() };
            let detail = format!(
                "A run was interrupted while changing these objects. {hint} explains how to resolve them."
            );
            let error = Diagnostic::error("Objects in doubt", detail).with_hints([hint]);
            let mut error = addresses.iter().fold(error, Diagnostic::with_note);
            error.resolve_hints((self.config.options)().format_hint);
            self.report.lock().push(error.render(false));
        }
        !addresses.is_empty()
    }

    fn build_options(&self) -> Options {
        let (report, options) = (self.report.clone(), (self.config.options)());
        let format_hint = options.format_hint;
        let events = Events::new(move |event| {
            if let EventKind::Diagnostic(mut diagnostic) = event.kind {
                diagnostic.resolve_hints(format_hint);
                report.lock().push(diagnostic.render(false));
            }
        });
        Options { events, cancel: self.cancel.clone(), lock_timeout: LOCK_TIMEOUT, ..options }
    }

    fn report_outcome<T>(&self, outcome: &str, result: T) -> Result<Reported<T>, Error> {
        let report = self.report.lock().join("\n");
        (self.config.log)(format!("{}: {outcome}\n{report}", self.deployment).trim_end());
        let report = (!report.is_empty()).then(|| self.store_artifact(report.into())).transpose()?;
        Ok(Reported { result, report })
    }

    fn store_artifact(&self, bytes: Vec<u8>) -> Result<String, Error> {
        Ok(block_in_place(|| self.open_artifact_store()?.write_artifact(bytes))?)
    }

    fn open_artifact_store(&self) -> Result<ArtifactStore<'_>, state::StoreError> {
        ArtifactStore::open(&self.config.artifact_store_url, &self.storage)
    }

    fn open_state_store(&self) -> Result<state::Store, state::StoreError> {
        self.storage.open_stores()?.get_store(self.deployment)
    }
}
