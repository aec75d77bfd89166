//! Applies one plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use config::tree::Root;
use lang::{CollectSorted, Diagnostic, Failed, Host};
use stackaddrs::{InComponent, Prefix, ResourceInstance};
use state::{Operation, Plan, PlanFileError, PlanMode, State, Write, Writer};

use super::check_results::build_check_results;
use super::plan::parse_address;
use super::request::Request;
use super::{Deployment, moves, outputs, report_store_error, unlock_state};
use crate::digests::Digests;
use crate::eval::{ApplyContext, Import, Main, PhaseContext, StageRunner};
use crate::report::Reporter;
use crate::{Applied, Changes, EventKind, Outcome, Phase, Variable, bindings};

impl Deployment {
    /// Applies `plan` if the state has not changed since it was created. `variables` supplies the ephemeral
    /// variables, which a plan does not store.
    pub async fn apply(&self, plan: Arc<Plan>, variables: &[Variable]) -> Result<Applied, Failed> {
        self.apply_saved_plan(&plan, variables, &self.create_reporter()).await
    }

    pub(super) async fn apply_saved_plan(
        &self,
        plan: &Arc<Plan>,
        variables: &[Variable],
        reporter: &Reporter,
    ) -> Result<Applied, Failed> {
        self.check_same_project(plan, reporter)?;
        self.check_same_store(plan, reporter)?;
        self.prelaunch_plan_providers(plan);
        self.check_compiles(reporter)?;
        let writer = self.lock_state(reporter, "apply").await?;
        let result = async {
            let state = writer.read_state().await.map_err(report_store_error(reporter))?;
            plan.header.check_matches_state(&self.name, &state).map_err(|error| {
                // Wrappers of Terraform match the first summary.
                if self.project.has_units() {
                    let detail = "The state of a unit has changed since the plan was made. Plan again.";
                    return reporter.report_failure("Saved plan is stale", detail);
                }
                let is_stale =
                    matches!(error, PlanFileError::Stale { .. }) && self.project.storage().is_in_place();
                reporter.report_failure(
                    if is_stale { "Saved plan is stale" } else { "Cannot apply this plan" },
                    error,
                )
            })?;
            self.check_state_is_current(&state, reporter).await?;
            reporter.check_diagnostics(self.diagnose_in_doubt_objects(&state, plan, Diagnostic::error))?;
            self.check_file_inputs(plan, reporter)?;
            self.apply_to_state(state, plan, variables, &writer, reporter).await
        };
        let result = result.await;
        self.project.plugins().expect_no_later_phase();
        unlock_state(writer, reporter, result).await
    }

    /// Imports the existing object `id` as the resource instance `addr`, which the configuration must declare.
    pub async fn import(&self, addr: &str, id: &str, variables: &[Variable]) -> Result<(), Failed> {
        let reporter = self.create_reporter();
        let addr: InComponent<ResourceInstance> = parse_address(addr, &reporter)?;
        let request = Request {
            mode: PlanMode::RefreshOnly,
            targets: vec![parse_address::<Prefix>(&addr.to_string(), &reporter)?],
            import: Some(Import { addr: addr.clone(), id: id.into() }),
            variables: variables.to_vec(),
            ..Request::default()
        };
        self.project.prepare_for_planning().await?;
        let writer = self.lock_state(&reporter, "import").await?;
        let result = async {
            let state = writer.read_state().await.map_err(report_store_error(&reporter))?;
            self.check_state_is_authoritative(&state, &reporter).await?;
            let plan = self.plan_from_state(state.clone(), &request, &reporter).await?;
            if plan.components.get(&addr.component).is_none_or(|planned| planned.header.deferral.is_some()) {
                let detail =
                    format!("The configuration has no {}, or its keys are not known yet.", addr.component);
                return Err(reporter.report_error(Diagnostic::error("Cannot import", detail)));
            }
            self.apply_to_state(state, &plan, variables, &writer, &reporter).await.map(drop)
        };
        let result = result.await;
        unlock_state(writer, &reporter, result).await
    }

    /// As in OpenTofu, a destroy of a root module fails if it leaves objects behind.
    fn check_forgotten_objects(
        &self,
        plan: &Plan,
        changes: Changes,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        let is_enforced = self.project.dialect() == lang::Dialect::OpenTofu
            && plan.header.root_module
            && !self.project.0.options.suppress_forget_errors;
        if !is_enforced || plan.header.mode != PlanMode::Destroy || changes.forget == 0 {
            return Ok(());
        }
        let detail = format!(
            "Objects removed from state that still exist, as `destroy` is false: {}.",
            changes.forget
        );
        Err(reporter.report_failure("Destroy was successful but left behind forgotten instances", detail))
    }

    /// Launches the providers that the plan's steps need, and no others.
    pub(super) fn prelaunch_plan_providers(&self, plan: &Plan) {
        if self.project.is_test_run() {
            return;
        }
        let steps = plan.components.values().flat_map(|component| &component.module.summary.graph.steps);
        let sources = steps.filter_map(|step| match &step.operation {
            Operation::Configure(slot) => Some(&slot.source),
            _ => None,
        });
        let sources: BTreeSet<_> = sources.collect_sorted();
        sources
            .into_iter()
            .filter_map(|source| self.project.plugins().get(source))
            .for_each(|plugin| plugin.start_in_background());
    }

    /// Applies `plan` to `state`, which must be the plan's prior state and be locked by `writer`.
    pub(super) async fn apply_to_state(
        &self,
        state: Arc<State>,
        plan: &Arc<Plan>,
        arguments: &[Variable],
        writer: &Writer,
        reporter: &Reporter,
    ) -> Result<Applied, Failed> {
        reporter.emit_event(EventKind::PhaseStarted { phase: Phase::Apply });
        let header = &plan.header;
        let inputs = self.evaluate_inputs(reporter, Phase::Apply, Some(&header.upstream), arguments).await?;
        let variables = self.collect_assignments(reporter, &inputs, arguments)?.resolve_for_apply(header)?;
        let host = Host::new(self.project.0.dir.clone(), Phase::Apply, Some(header.timestamp));
        let host = host.with_expected_reads(header.file_reads.clone());
        let environment =
            self.project.create_environment(self.name.clone(), host, header.function_results.clone());

        // The plan has already reported the diagnostics of the moves.
        let moved = moves::apply_moves(self.project.get_tree(), state.clone(), &Reporter::new_silent())?;
        let work = PhaseContext::Apply(Box::new(ApplyContext {
            plan: plan.clone(),
            writer: writer.clone(),
            digests: Digests::new(&self.project, &self.name, &inputs.tokens),
            stages: StageRunner::new(&header.order),
            finished: Default::default(),
            checks: Default::default(),
        }));
        let main = self.create_evaluator(work, environment, reporter, moved.state, variables);
        main.run_to_completion(main.check_variables()).await?;
        writer.enqueue_writes(build_initial_writes(plan, &state, &main.state));

        let mut evaluated = BTreeMap::new();
        let walk = main.run_to_completion(async {
            let walked = main.walk_stacks().await.map(drop);
            if header.mode != PlanMode::Destroy {
                evaluated = main.evaluate_outputs().await;
            }
            walked
        });
        let walked = walk.await;
        let result = report_skipped_instances(&main, plan, walked.is_ok()).and(walked);

        // Only a root module's outputs are read back from the store, because the read forces a commit.
        let state = if header.root_module {
            writer.read_state().await.map_err(report_store_error(reporter))?
        } else {
            state
        };
        let declassified = main.environment.host.get_declassified();
        let mut root = outputs::build_root_record(plan, &state, evaluated, declassified, result.is_ok());
        root.provenance = state.root.provenance.clone();
        outputs::record_deprecations(&mut root, &self.project.configuration().root);
        header.store.iter().for_each(|binding| root.provenance.set_stack(&binding.stack));
        if let (Root::Module(tree), PhaseContext::Apply(applying)) =
            (&self.project.configuration().root, &main.phase_context)
            && self.project.storage().is_in_place()
        {
            let (applied, previous) = (applying.checks.lock(), &state.root.check_results);
            root.check_results = build_check_results(tree, plan, &applied, result.is_ok(), previous);
        }
        if self.project.has_units() {
            let state = writer.read_state().await.map_err(report_store_error(reporter))?;
            root.outputs = super::units::collect_unit_outputs(&state, plan);
        }
        let applied = Applied {
            changes: Changes::of_plan(plan),
            outputs: root.outputs.clone(),
            complete: header.complete || header.invoked_action.is_some(),
        };
        writer.commit_writes(vec![Write::Root(root)]).await.map_err(report_store_error(reporter))?;
        self.record_identity(&*writer.read_state().await.map_err(report_store_error(reporter))?, reporter);
        result?;
        self.check_forgotten_objects(plan, applied.changes, reporter)?;
        if applied.changes.defer == 0 {
            bindings::publish_outputs(&self.project, &self.name, reporter).await?;
        }
        reporter.emit_event(EventKind::Applied(applied.clone()));
        Ok(applied)
    }
}

/// Returns the writes that apply the stack's moves and delete empty component entries, for a single transaction.
fn build_initial_writes(plan: &Plan, stored: &Arc<State>, moved: &Arc<State>) -> Vec<Write> {
    let mut writes = if Arc::ptr_eq(stored, moved) { Vec::new() } else { stored.compute_diff(moved) };
    for addr in &plan.header.dropped {
        let data = moved.components.get(addr).into_iter().flat_map(|component| component.objects.keys());
        writes.extend(data.map(|object| Write::Object(addr.clone(), object.clone(), None)));
        writes.push(Write::Component(addr.clone(), None));
    }
    writes
}

/// Emits an outcome for each planned instance that did not start. Fails if a successful walk omitted an instance
/// that has changes.
fn report_skipped_instances(main: &Main, plan: &Plan, succeeded: bool) -> Result<(), Failed> {
    let mut result = Ok(());
    for (addr, planned) in plan.components.iter().filter(|(addr, _)| !main.has_finished(addr)) {
        let outcome = if planned.header.deferral.is_some() { Outcome::Deferred } else { Outcome::Skipped };
        main.reporter.emit_event(EventKind::ComponentApplied { component: addr.clone(), outcome });
        if succeeded && outcome == Outcome::Skipped && planned.module.has_changes() {
            let detail = format!(
                "The plan has changes for {addr}, but the configuration no longer produces it. Plan again."
            );
            result =
                Err(main.reporter.report_error(Diagnostic::error("Planned instance not applied", detail)));
        }
    }
    result
}
