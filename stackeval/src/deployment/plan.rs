//! Creates one plan.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use lang::{CollectSorted, Failed, Host};
use stackaddrs::{InComponent, ParseError, Prefix, ResourceInstance};
use state::{Action, ComponentPlan, Plan, PlanHeader, PlanMode, State};

use super::reinterpretation::Candidate;
use super::request::Request;
use super::{Deployment, moves, outputs, report_store_error};
use crate::digests::Digests;
use crate::eval::PhaseContext;
use crate::report::{Reporter, collect_results};
use crate::variables::{check_loaded_values, nullify_ephemeral_values};
use crate::{EventKind, Phase, PlanOptions};

impl Deployment {
    /// Plans one round of changes without modifying the state. Only Terraform's state is locked meanwhile.
    pub async fn plan(&self, options: &PlanOptions) -> Result<Arc<Plan>, Failed> {
        let reporter = self.create_reporter();
        let mut request = self.build_plan_request(options, &reporter)?;
        let output_file = self.prepare_generated_file(options, &mut request, &reporter)?;
        let (validated, read) =
            tokio::join!(self.project.prepare_for_planning(), self.read_prior_state(&reporter));
        let (state, writer) = read?;
        let planned = async {
            validated?;
            self.run_until_interrupted(self.check_plannable(&state, &reporter), &reporter).await??;
            let plan = self.plan_from_state(state.clone(), &request, &reporter).await;
            if let Some((file, generated)) = output_file {
                let blocks = generated.list_blocks();
                if !blocks.is_empty() {
                    reporter.report_diagnostic(super::generated::build_experimental_warning());
                }
                file.write_blocks(&blocks, &reporter)?;
            }
            let plan = plan?;
            self.run_until_interrupted(self.warn_of_unfinished_changes(&state, &plan, &reporter), &reporter)
                .await??;
            Ok::<_, Failed>(plan)
        };
        let planned = planned.await;
        let plan = match writer {
            Some(writer) => {
                // The providers then exit while the backend releases the lock.
                if self.project.configuration().deployments.is_none() {
                    self.project.plugins().expect_no_later_phase();
                }
                super::unlock_state(writer, &reporter, planned).await?
            }
            None => planned?,
        };
        reporter.emit_event(EventKind::Planned { plan: plan.clone(), round: 1 });
        Ok(plan)
    }

    /// Also returns the writer that holds the lock, if a plan needs that.
    async fn read_prior_state(
        &self,
        reporter: &Reporter,
    ) -> Result<(Arc<State>, Option<state::Writer>), Failed> {
        if !self.project.storage().locks_for_plan() {
            return Ok((Arc::new(self.read_state(reporter).await?), None));
        }
        let writer = self.lock_state(reporter, "plan").await?;
        Ok((writer.read_state().await.map_err(report_store_error(reporter))?, Some(writer)))
    }

    pub(super) fn build_plan_request(
        &self,
        options: &PlanOptions,
        reporter: &Reporter,
    ) -> Result<Request, Failed> {
        let is_destroyed =
            self.evaluate_flag(self.find_declaration().and_then(|decl| decl.destroy.as_ref()), reporter)?;
        let mode =
            if is_destroyed && options.mode == PlanMode::Normal { PlanMode::Destroy } else { options.mode };
        if mode != PlanMode::Normal && !options.replace.is_empty() {
            return Err(reporter.report_failure("Invalid options", "Only a normal plan can replace objects."));
        }
        if options.mode != PlanMode::Normal && options.changed_only {
            return Err(reporter
                .report_failure("Invalid options", "Only a normal plan can skip unchanged components."));
        }
        if mode == PlanMode::RefreshOnly && options.skip_refresh {
            return Err(
                reporter.report_failure("Invalid options", "A refresh-only plan cannot skip refreshing.")
            );
        }
        let targets = self.collect_addresses(&options.targets, &options.target_files, reporter)?;
        let excludes = self.collect_addresses(&options.excludes, &options.exclude_files, reporter)?;
        if !targets.is_empty() && !excludes.is_empty() {
            let detail = "A plan can have either targets or exclusions.";
            return Err(reporter.report_failure("Invalid combination of arguments", detail));
        }
        let replace: Vec<InComponent<ResourceInstance>> =
            collect_results(options.replace.iter().map(|text| parse_address(text, reporter)))?;
        if let Some(addr) = replace.iter().find(|addr| addr.item.resource.mode != stackaddrs::Mode::Managed) {
            let detail = format!("Only a managed resource can be replaced, and {} is not one.", addr.item);
            return Err(reporter.report_failure("Invalid address", detail));
        }
        let request = Request {
            mode,
            minimal_refresh: options.minimal_refresh,
            task: modeval::PlanTask::Changes,
            targets,
            excludes,
            replace,
            skip_refresh: options.skip_refresh,
            changed_only: options.changed_only && mode == PlanMode::Normal,
            is_later_round: false,
            uses_legacy_paths: false,
            import: None,
            variables: options.variables.clone(),
        };
        request.check_refresh_options(reporter)?;
        match &options.invoke {
            Some(action) => request.into_invocation(action, reporter),
            None => Ok(request),
        }
    }

    /// Creates a plan from `state`. The project must already be validated.
    pub(super) async fn plan_from_state(
        &self,
        state: Arc<State>,
        request: &Request,
        reporter: &Reporter,
    ) -> Result<Arc<Plan>, Failed> {
        // The objects that a partial plan does not refresh are shown and evaluated as they are stored.
        let state = match self.project.storage().is_in_place() && request.is_partial() {
            true => Arc::new(self.attach_schemas(State::clone(&state), reporter).await?),
            false => state,
        };
        let candidate = self.build_candidate(state.clone(), request, reporter).await?;
        self.check_dialect_change(&candidate, reporter)?;
        let moved_state = candidate.moved_state.clone();
        let mut plan = Box::pin(self.keep_legacy_paths(candidate, state, request, reporter)).await?;
        plan.header.generated_files = self.find_generated_files(&plan);
        plan.header.warnings = reporter.get_plan_warnings();
        if let config::tree::Root::Module(tree) = &self.project.configuration().root {
            let modules = plan.components.values_mut().map(|component| &mut component.module);
            for module in modules.filter(|module| !module.drift.is_empty()) {
                module.summary.relevant_attributes =
                    crate::find_relevant_attributes(tree, &plan.header, module);
            }
        }
        if let Some(find_causes) = self.project.0.options.find_causes.filter(|_| !self.project.is_test_run())
        {
            plan.header.causes =
                find_causes(&plan, &moved_state, self.project.configuration(), request.is_later_round);
        }
        Ok(Arc::new(plan))
    }

    pub(super) async fn build_candidate(
        &self,
        state: Arc<State>,
        request: &Request,
        reporter: &Reporter,
    ) -> Result<Candidate, Failed> {
        reporter.emit_event(EventKind::PhaseStarted { phase: Phase::Plan });
        self.install_stored_providers(&state, reporter).await?;
        let inputs = self.evaluate_inputs(reporter, Phase::Plan, None, &request.variables).await?;
        let variables =
            self.collect_assignments(reporter, &inputs, &request.variables)?.resolve_for_plan()?;
        reporter.check_diagnostics(check_loaded_values(
            self.project.configuration(),
            &variables.values,
            &self.name,
        ))?;
        let (lineage, serial) = (state.lineage.clone(), state.serial);
        let moved = moves::apply_moves(self.project.get_tree(), state, reporter)?;
        let outline = if request.is_partial() { Some(self.project.outline().await?) } else { None };

        let timestamp = jiff::Timestamp::now();
        let host = Host::new(self.project.0.dir.clone(), Phase::Plan, Some(timestamp));
        let environment = self.project.create_environment(self.name.clone(), host, BTreeMap::new());
        let digests = Digests::new(&self.project, &self.name, &inputs.tokens);
        let work = PhaseContext::Plan(Box::new(request.to_planning(outline.as_ref(), &moved.state, digests)));
        let main = self.create_evaluator(work, environment.clone(), reporter, moved.state, variables);
        let evaluation = main.run_to_completion(async {
            let claims = main.walk_stacks().await?;
            let (components, skipped) = main.take_planned();
            let mut components = main.avoid_provider_deferral(components).await;
            moves::check_sources_are_undeclared(&main.tree, &components, reporter)?;
            moves::check_instance_keys(&main.tree, &components, reporter)?;
            let outputs =
                outputs::plan_outputs(&main, request, outline.as_ref(), &components, &skipped).await?;
            let order = main.order_components(&mut components).await?;
            Ok((claims, components, skipped, outputs, order))
        });
        let (claims, components, skipped, outputs, order) = evaluation.await?;
        request.warn_of_unmatched_addresses(
            components.keys().chain(&skipped).collect_sorted(),
            &claims,
            reporter,
        );

        let (unit_reads, mut declassified) = main.collect_unit_reads(&claims);
        declassified.extend(environment.host.get_declassified());
        let header = PlanHeader {
            unit_reads,
            invoked_action: request.check_invoked_action(&components, reporter)?,
            mode: request.mode,
            timestamp,
            deployment: self.name.clone(),
            lineage,
            serial,
            store: Some(
                self.project.storage().get_binding(&self.name).map_err(report_store_error(reporter))?,
            ),
            configuration: self
                .project
                .serialize_snapshot()
                .map_err(|error| reporter.report_failure("Cannot make a plan", error))?
                .clone(),
            provider_checksums: self.project.0.providers.get_checksums(),
            variables: nullify_ephemeral_values(&main.variables.values),
            variable_sources: main.variables.sources.clone(),
            declassified,
            warnings: reporter.get_plan_warnings(),
            causes: Vec::new(),
            ephemeral_variables: main.variables.ephemeral.clone(),
            targets: request.targets.iter().map(Prefix::to_string).collect(),
            excludes: request.excludes.iter().map(Prefix::to_string).collect(),
            dialect: self.project.dialect(),
            root_module: main.tree.root_module.is_some(),
            file_reads: environment.host.get_read_digests(),
            file_inputs: environment.host.get_file_inputs(),
            generated_files: BTreeMap::new(),
            function_results: environment.functions.get_digests(),
            applyable: !moved.moves.is_empty()
                || outputs.values().any(|change| change.action != Action::NoOp)
                || components.values().any(|component| component.module.has_changes()),
            complete: !request.is_partial() && components.values().all(ComponentPlan::is_complete),
            moves: moved.moves,
            upstream: inputs.upstream.clone(),
            dropped: claims.dropped.clone(),
            skipped,
            outputs,
            order,
        };
        let plan = Plan { header, components };
        plan.register_secrets();
        let changed_paths = environment.paths.get_changed_paths();
        Ok(Candidate { plan, moved_state: main.state.clone(), changed_paths })
    }

    /// Installs the providers of a root module's stored objects, whose blocks may have been deleted. A stack
    /// declares all of its providers.
    pub(super) async fn install_stored_providers(
        &self,
        state: &State,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        if self.project.get_tree().root_module.is_none() {
            return Ok(());
        }
        let objects = state.components.values().flat_map(|component| &component.objects);
        let managed = objects.filter(|(addr, _)| addr.instance.resource.mode == stackaddrs::Mode::Managed);
        let sources: BTreeSet<_> = managed.map(|(_, object)| &object.provider.source).collect_sorted();
        if sources.iter().any(|source| self.project.plugins().get(source).is_none()) {
            let sources = sources.into_iter().filter(|source| !source.is_builtin()).cloned().collect();
            self.project.install_providers(sources, reporter).await?;
        }
        Ok(())
    }
}

pub(super) fn parse_address<T: FromStr<Err = ParseError>>(
    text: &str,
    reporter: &Reporter,
) -> Result<T, Failed> {
    text.parse().map_err(|error| reporter.report_failure("Invalid address", error))
}
