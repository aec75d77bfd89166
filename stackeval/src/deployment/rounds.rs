//! Plans, approves and applies until nothing is deferred.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use lang::{Diagnostic, Failed};
use stackaddrs::{InComponent, ObjectAddr};
use state::{Action, ComponentPlan, Plan, PlanMode, State, Writer};

use super::request::Request;
use super::{Deployment, report_store_error, unlock_state};
use crate::bindings::{ApprovalResult, RuleContext};
use crate::report::Reporter;
use crate::{Applied, Changes, EventKind, MAX_ROUNDS, Phase, PlanOptions, RoundOutcome, RoundState};

/// The maximum number of deferred objects that the "No progress" error lists.
const MAX_LISTED_DEFERRALS: usize = 10;

/// Decides whether a plan may be applied.
#[async_trait]
pub trait Approver: Send + Sync {
    /// Called only if `plan` has changes and no approval rule has passed. `reasons` are the failed checks' messages.
    async fn approve(&self, plan: &Arc<Plan>, reasons: &[String]) -> bool;

    /// Whether [`Self::approve`] returns immediately. If not, the plan's input files are rechecked after it.
    fn is_immediate(&self) -> bool {
        false
    }

    /// Whether [`Self::approve`] reports a refusal to the user. If so, the run fails without emitting an error.
    fn reports_refusal(&self) -> bool {
        false
    }

    /// Whether a user declined the plan of `deployment`, which then does not count towards a `failure_tolerance`.
    fn has_declined(&self, _deployment: &str) -> bool {
        false
    }
}

/// Approves every plan.
pub struct AutoApprove;

#[async_trait]
impl Approver for AutoApprove {
    async fn approve(&self, _: &Arc<Plan>, _: &[String]) -> bool {
        true
    }

    fn is_immediate(&self) -> bool {
        true
    }
}

/// One round's plan, before approval.
pub struct Round {
    /// The changes planned in this round.
    pub plan: Arc<Plan>,
    /// If the plan needs manual approval, the messages of the failed checks.
    pub failed_checks: Option<Vec<String>>,
    /// If another round must follow, a digest of this round's changes and deferrals. A repeated digest means
    /// that the run makes no progress.
    pub digest: Option<String>,
}

impl Deployment {
    /// Repeats plan, approve and apply until nothing is deferred, holding the state's lock throughout.
    pub async fn converge(&self, options: &PlanOptions, approver: &dyn Approver) -> Result<Applied, Failed> {
        let reporter = self.create_reporter();
        let request = self.build_plan_request(options, &reporter)?;
        self.project.prepare_for_planning().await?;
        let mut writer = Some(self.lock_state(&reporter, get_lock_description(&request)).await?);
        let result = self.clone().run_rounds(request, approver, &mut writer, &reporter).await;
        match writer {
            Some(writer) => unlock_state(writer, &reporter, result).await,
            None => result,
        }
    }

    /// Plans as [`Deployment::converge`] does, without locking the state, for callers that run the rounds.
    /// `round` counts from 1, and `digests` is [`RoundState::digests`].
    pub async fn plan_round(
        &self,
        options: &PlanOptions,
        round: usize,
        digests: &[String],
    ) -> Result<Round, Failed> {
        let reporter = self.create_reporter();
        let mut request = self.build_plan_request(options, &reporter)?;
        self.project.prepare_for_planning().await?;
        let state = Arc::new(self.read_state(&reporter).await?);
        self.plan_next_round(&state, &mut request, round, digests, &reporter).await
    }

    /// Applies the plan of [`Deployment::plan_round`], and also returns whether a `replan` rule passed.
    pub async fn apply_round(&self, plan: Arc<Plan>, round: usize) -> (Result<Applied, Failed>, bool) {
        let reporter = self.create_reporter();
        let applied = self.apply_saved_plan(&plan, &[], &reporter).await;
        let replans = self.should_replan(&plan, round, applied.is_ok(), &reporter);
        (applied, replans)
    }

    async fn run_rounds(
        mut self,
        mut request: Request,
        approver: &dyn Approver,
        writer: &mut Option<Writer>,
        reporter: &Reporter,
    ) -> Result<Applied, Failed> {
        let mut rounds = RoundState::default();
        let mut total_changes = Changes::default();
        while let Some(round) = rounds.start_round() {
            if round > 1 {
                Box::pin(self.reopen_units(writer, get_lock_description(&request), reporter)).await?;
            }
            let writer = writer.as_ref().ok_or(Failed)?;
            let state = writer.read_state().await.map_err(report_store_error(reporter))?;
            let Round { plan, failed_checks, digest } =
                self.plan_next_round(&state, &mut request, round, rounds.digests(), reporter).await?;
            if let Some(reasons) = failed_checks {
                self.request_approval(&plan, &reasons, approver, reporter).await?;
            }

            self.prelaunch_plan_providers(&plan);
            let applied = self.apply_to_state(state, &plan, &request.variables, writer, reporter).await;
            let replans = self.should_replan(&plan, round, applied.is_ok(), reporter)
                || (applied.is_err() && self.should_retry_units(reporter).await);
            if let Ok(applied) = &applied {
                total_changes += applied.changes;
                total_changes.defer = applied.changes.defer;
                request.replace.retain(|addr| !has_change_for(&plan, addr));
            }
            if rounds.finish_round(applied.is_ok(), digest, replans) != RoundOutcome::Continue {
                return applied.map(|applied| Applied { changes: total_changes, ..applied });
            }
        }
        Err(reporter.report_failure(
            "Too many rounds",
            format!("The deployment has not converged after {MAX_ROUNDS} rounds."),
        ))
    }

    async fn plan_next_round(
        &self,
        state: &Arc<State>,
        request: &mut Request,
        round: usize,
        digests: &[String],
        reporter: &Reporter,
    ) -> Result<Round, Failed> {
        self.run_until_interrupted(self.check_plannable(state, reporter), reporter).await??;
        request.is_later_round = round > 1;
        let plan = self.plan_from_state(state.clone(), request, reporter).await?;
        reporter.check_diagnostics(self.diagnose_in_doubt_objects(state, &plan, Diagnostic::error))?;
        reporter.emit_event(EventKind::Planned { plan: plan.clone(), round });
        // A refresh resolves no unknown values, so another round would defer the same changes.
        let digest = (request.mode != PlanMode::RefreshOnly
            && plan.components.values().any(ComponentPlan::has_deferrals))
        .then(|| hash_round(&plan));
        if digest.as_ref().is_some_and(|digest| !plan.header.applyable || digests.contains(digest)) {
            return Err(reporter.report_error(diagnose_no_progress(&plan)));
        }
        let context = RuleContext {
            plan: &plan,
            replans: round.saturating_sub(1),
            operation: Phase::Plan,
            success: true,
            reporter,
        };
        let failed_checks =
            match plan.header.applyable.then(|| context.evaluate_approval_rules(&self.project)) {
                Some(ApprovalResult::Undecided(reasons)) => Some(reasons),
                Some(ApprovalResult::Approved) | None => None,
            };
        Ok(Round { plan, failed_checks, digest })
    }

    async fn request_approval(
        &self,
        plan: &Arc<Plan>,
        reasons: &[String],
        approver: &dyn Approver,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        match self.project.0.options.cancel.run_until_cancelled(approver.approve(plan, reasons)).await {
            Some(true) if approver.is_immediate() => Ok(()),
            Some(true) => self.check_file_inputs(plan, reporter),
            Some(false) if approver.reports_refusal() => Err(Failed),
            Some(false) | None => {
                Err(reporter.report_failure("Apply cancelled", "The plan was not approved."))
            }
        }
    }

    fn should_replan(&self, plan: &Arc<Plan>, round: usize, success: bool, reporter: &Reporter) -> bool {
        let context = RuleContext {
            plan,
            replans: round.saturating_sub(1),
            operation: Phase::Apply,
            success,
            reporter,
        };
        plan.header.applyable
            && !self.project.0.options.cancel.is_cancelled()
            && context.should_replan(&self.project)
    }
}

fn get_lock_description(request: &Request) -> &'static str {
    if request.mode == PlanMode::Destroy { "destroy" } else { "apply" }
}

/// Whether `plan` has a change for `addr`, in which case a later round must not replace it again.
fn has_change_for(plan: &Plan, addr: &InComponent<stackaddrs::ResourceInstance>) -> bool {
    let changes = plan.components.get(&addr.component).map(|component| &component.module.changes);
    changes.into_iter().flatten().any(|change| change.header.addr.instance == addr.item)
}

fn hash_round(plan: &Plan) -> String {
    // A deferred change has the action `None`.
    let mut entries = BTreeSet::<(InComponent<ObjectAddr>, Option<Action>)>::new();
    for (addr, ComponentPlan { module, .. }) in &plan.components {
        let changes = module.changes.iter().filter(|change| change.is_change());
        entries.extend(
            changes.map(|change| (addr.qualify_item(change.header.addr.clone()), Some(change.header.action))),
        );
        entries.extend(
            module
                .deferred
                .iter()
                .map(|deferred| (addr.qualify_item(deferred.change.header.addr.clone()), None)),
        );
    }
    // A unit whose module is not known yet has no changes to defer.
    let units = plan
        .components
        .iter()
        .filter(|(addr, plan)| addr.get_unit_path().is_some() && plan.header.deferral.is_some());
    let changes = entries.iter().map(|(addr, action)| format!("{addr} {}", get_action_name(*action)));
    crate::digests::hash_parts(changes.chain(units.map(|(addr, _)| addr.to_string())))
}

/// The text of `action` in a round digest. Temporal history stores these digests, so the text must not change.
fn get_action_name(action: Option<Action>) -> &'static str {
    match action {
        None => "None",
        Some(Action::NoOp) => "Some(NoOp)",
        Some(Action::Create) => "Some(Create)",
        Some(Action::Read) => "Some(Read)",
        Some(Action::Update) => "Some(Update)",
        Some(Action::DeleteThenCreate) => "Some(DeleteThenCreate)",
        Some(Action::CreateThenDelete) => "Some(CreateThenDelete)",
        Some(Action::Delete) => "Some(Delete)",
        Some(Action::Forget) => "Some(Forget)",
        Some(Action::ForgetThenCreate) => "Some(ForgetThenCreate)",
        Some(Action::CreateThenForget) => "Some(CreateThenForget)",
    }
}

fn diagnose_no_progress(plan: &Plan) -> Diagnostic {
    let mut deferrals = Vec::new();
    for (addr, component) in &plan.components {
        match &component.header.deferral {
            Some(deferral) => deferrals.push((addr.to_string(), deferral)),
            None => deferrals.extend(component.module.deferred.iter().map(|deferred| {
                let object = &deferred.change.header.addr;
                (
                    if plan.header.root_module {
                        object.to_string()
                    } else {
                        addr.qualify_item(object).to_string()
                    },
                    &deferred.deferral,
                )
            })),
        }
    }
    // List root causes before the deferrals that only depend on another deferral.
    deferrals.sort_by_key(|(_, deferral)| deferral.reason == state::DeferralReason::DeferredPrereq);
    let detail = "Another round would make no progress, because no applicable change makes these values known. \
                  A count or for_each that uses uuid, timestamp or an ephemeral resource never becomes known.";
    let mut error = Diagnostic::error("No progress", detail);
    error.notes.extend(
        deferrals
            .iter()
            .take(MAX_LISTED_DEFERRALS)
            .map(|(addr, deferral)| format!("{addr} waits for {}", deferral.blocked_by)),
    );
    error.notes.extend(
        (deferrals.len() > MAX_LISTED_DEFERRALS)
            .then(|| format!("and {} more", deferrals.len() - MAX_LISTED_DEFERRALS)),
    );
    error
}
