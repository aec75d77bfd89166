//! Selects a project's deployments and runs several concurrently.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use config::deploy::Group;
use futures::future::join_all;
use lang::{CollectSorted, Diagnostic, Diagnostics, Failed, Str};
use parking_lot::Mutex;
use state::Plan;
use tokio::sync::Semaphore;

use crate::report::collect_results;
use crate::{Applied, Approver, Deployment, FailureCounter, PlanOptions, Project};
use config::DEFAULT_DEPLOYMENT;

/// The default number of deployments that run concurrently.
pub const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// The summary of the error of a deployment that is not started because too many of its group have failed.
pub const ROLLOUT_HALTED: &str = "Rollout halted";

/// How a `deployment_group` is rolled out.
#[derive(Clone, Debug)]
pub struct GroupPolicy {
    /// The group's label.
    pub name: Str,
    /// How many of its deployments may fail before the rest are halted, if there is a limit.
    pub failure_tolerance: Option<usize>,
    /// Whether its deployments are planned before they are allowed to apply.
    pub eager_plan: bool,
}

/// Limits the concurrent deployments of a group according to its `failure_tolerance`.
struct GroupLimiter {
    failure_tolerance: usize,
    failures: Mutex<FailureCounter>,
    /// Has [`FailureCounter::concurrency_limit`] permits, and is closed once the tolerance is exceeded.
    running: Semaphore,
}

impl Project {
    /// Every deployment, in order of name. Without deployment files there is one: the selected
    /// workspace of Terraform's state, or else `default`.
    pub fn deployments(&self) -> Vec<Deployment> {
        let names = match &self.configuration().deployments {
            Some(files) => files.deployments.keys().cloned().collect(),
            None => vec![Str::from(self.storage().get_selected_workspace().unwrap_or(DEFAULT_DEPLOYMENT))],
        };
        names.into_iter().map(|name| Deployment::new(self.clone(), name)).collect()
    }

    /// Returns the deployment called `name`, or the only deployment if `name` is `None`. Without deployment files,
    /// `name` may be any workspace of Terraform's state.
    pub fn deployment(&self, name: Option<&str>) -> Result<Deployment, Failed> {
        let all = self.deployments();
        let names = || all.iter().map(|deployment| &**deployment.name());
        let listed = names().collect::<Vec<_>>().join(", ");
        let error = match (name, all.as_slice()) {
            (None, [only]) => return Ok(only.clone()),
            (Some(name), _) if self.storage().is_in_place() && self.configuration().deployments.is_none() => {
                return Ok(Deployment::new(self.clone(), name.into()));
            }
            (None, _) => {
                let hint = lang::Hint::DeploymentOption;
                Diagnostic::error("Which deployment?", format!("Choose one with {hint}: {listed}."))
                    .with_hints([hint])
            }
            (Some(name), _) => match all.iter().find(|deployment| &**deployment.name() == name) {
                Some(deployment) => return Ok(deployment.clone()),
                None => Diagnostic::error("No such deployment", format!("{name:?} is not one of: {listed}."))
                    .with_suggestion(name, names()),
            },
        };
        Err(self.0.reporter.start_operation(None).report_error(error))
    }

    /// Returns the deployments in the group `name`. An empty group is an error.
    pub fn find_group_deployments(&self, name: &str) -> Result<Vec<Deployment>, Failed> {
        let (members, others): (Vec<_>, Vec<_>) =
            self.deployments().into_iter().partition(|deployment| &*deployment.group() == name);
        if members.is_empty() {
            let groups: Vec<_> = others.iter().map(Deployment::group).collect();
            let error =
                Diagnostic::error("No such group", format!("No deployment is in a group named {name:?}."));
            return Err(self
                .0
                .reporter
                .start_operation(None)
                .report_error(error.with_suggestion(name, groups.iter().map(|group| &**group))));
        }
        Ok(members)
    }

    /// Plans each deployment, at most `concurrency` at a time. A failure does not stop the others.
    pub async fn plan_deployments(
        &self,
        deployments: &[Deployment],
        options: &PlanOptions,
        concurrency: NonZeroUsize,
    ) -> Vec<Result<Arc<Plan>, Failed>> {
        let permits = create_semaphore(concurrency.get());
        let plans = deployments.iter().map(|deployment| async {
            let _permit = permits.acquire().await;
            deployment.plan(options).await
        });
        join_all(plans).await
    }

    /// Converges each deployment, at most `concurrency` at a time. A failure stops only the unstarted
    /// deployments of the same group, and only once failures exceed the group's `failure_tolerance`.
    pub async fn converge_deployments(
        &self,
        deployments: &[Deployment],
        options: &PlanOptions,
        approver: &dyn Approver,
        concurrency: NonZeroUsize,
    ) -> Vec<Result<Applied, Failed>> {
        let Ok(tolerances) = self.create_group_limiters() else {
            return vec![Err(Failed); deployments.len()];
        };
        let permits = create_semaphore(concurrency.get());
        let runs = deployments.iter().map(|deployment| async {
            let converge = async {
                let _permit = permits.acquire().await;
                deployment.converge(options, approver).await
            };
            match tolerances.get(&deployment.group()) {
                Some(tolerance) => tolerance.run_with_permit(deployment, approver, converge).await,
                None => converge.await,
            }
        });
        join_all(runs).await
    }

    /// The declared groups, in source order.
    pub fn evaluate_group_policies(&self) -> Result<Vec<GroupPolicy>, Failed> {
        let reporter = self.0.reporter.start_operation(None);
        let mut groups =
            Vec::from_iter(self.configuration().deployments.iter().flat_map(|files| files.groups.values()));
        groups.sort_by_key(|group| (group.span.file_name(), group.span.range().start));
        collect_results(
            groups.into_iter().map(|group| {
                evaluate_group_policy(self, group).map_err(|errors| reporter.report_errors(errors))
            }),
        )
    }

    fn create_group_limiters(&self) -> Result<BTreeMap<Str, GroupLimiter>, Failed> {
        let tolerance = |allowed: usize| {
            let failures = FailureCounter::new(Some(allowed));
            GroupLimiter {
                failure_tolerance: allowed,
                running: create_semaphore(failures.concurrency_limit()),
                failures: failures.into(),
            }
        };
        let to_entry = |group: GroupPolicy| Some((group.name, tolerance(group.failure_tolerance?)));
        Ok(self.evaluate_group_policies()?.into_iter().filter_map(to_entry).collect_sorted())
    }
}

impl GroupLimiter {
    async fn run_with_permit(
        &self,
        deployment: &Deployment,
        approver: &dyn Approver,
        work: impl Future<Output = Result<Applied, Failed>>,
    ) -> Result<Applied, Failed> {
        let Ok(permit) = self.running.acquire().await else {
            let detail = format!(
                "It was not started, because more than {} deployments of the group {:?} have failed.",
                self.failure_tolerance,
                &*deployment.group()
            );
            return Err(deployment.create_reporter().report_error(Diagnostic::error(ROLLOUT_HALTED, detail)));
        };
        let result = work.await;
        if result.is_err() && !approver.has_declined(deployment.name()) {
            permit.forget();
            let mut failures = self.failures.lock();
            failures.record_failure();
            if failures.is_exceeded() {
                self.running.close();
            }
        }
        result
    }
}

fn create_semaphore(permits: usize) -> Semaphore {
    Semaphore::new(permits.min(Semaphore::MAX_PERMITS))
}

/// Evaluates the rollout arguments of `group`.
fn evaluate_group_policy(project: &Project, group: &Group) -> Result<GroupPolicy, Diagnostics> {
    Ok(GroupPolicy {
        name: group.name.clone(),
        failure_tolerance: deployments::evaluate_failure_tolerance(project, group)?,
        eager_plan: deployments::evaluate_eager_plan(project, group)?,
    })
}
