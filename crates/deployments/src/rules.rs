//! Approval and replan rules, and the `context` that they read.

use std::sync::Arc;

use config::deploy::{Rule, RuleCheck};
use lang::{Diagnostic, Diagnostics, Phase, Severity, Str, Type, Value};
use state::{Changes, Plan, PlanMode};

use crate::conversion::convert_non_null;
use crate::evaluation::{self, Evaluation};
use crate::name::Name;
use crate::{ProjectHost, RuleReporter};

/// The plan and the operation that rules are evaluated against.
pub struct RuleContext<'a> {
    /// The plan of the current round.
    pub plan: &'a Arc<Plan>,
    /// The number of earlier plans in this run.
    pub replans: usize,
    /// The phase that has just ended.
    pub operation: Phase,
    /// Whether `operation` succeeded.
    pub success: bool,
    /// The diagnostics of the run.
    pub reporter: &'a dyn RuleReporter,
}

/// The result of evaluating the approval rules for a plan.
pub enum ApprovalResult {
    /// The rules approve the plan.
    Approved,
    /// The plan needs manual approval. Contains the reason of each failed check.
    Undecided(Vec<String>),
}

type Count = fn(&Changes) -> usize;

const COUNTS: [(&str, Count); 9] = [
    ("add", |changes| changes.add),
    ("change", |changes| changes.change),
    ("import", |changes| changes.import),
    ("remove", |changes| changes.remove),
    ("defer", |changes| changes.defer),
    ("move", |changes| changes.moved),
    ("forget", |changes| changes.forget),
    ("action_invocation", |changes| changes.invoke),
    ("total", Changes::total),
];

/// The data of the `context` value.
#[derive(Default)]
struct ContextData {
    is_apply: bool,
    success: bool,
    errors: Vec<(String, String)>,
    warnings: Vec<(String, String)>,
    mode: PlanMode,
    applyable: bool,
    changes: Changes,
    component_changes: Vec<(Str, Changes)>,
    replans: usize,
    deployment: Str,
}

impl RuleContext<'_> {
    /// Approves the plan if all rules of the deployment's group pass, or if any one `orchestrate` rule passes.
    pub fn evaluate_approval_rules(&self, project: &dyn ProjectHost) -> ApprovalResult {
        let Some(files) = project.get_deployment_files() else {
            return ApprovalResult::Undecided(Vec::new());
        };
        let decl = files.deployments.get(&self.plan.header.deployment);
        let group = decl.and_then(|decl| files.groups.get(decl.group.as_ref()?));
        let names = group.iter().flat_map(|group| &group.rules);
        let group_rules: Vec<&Rule> = names.filter_map(|name| files.auto_approve.get(name)).collect();
        let orchestrate_rules = files.orchestrate_approve.values().map(|rule| vec![rule]);
        let mut reasons = Vec::new();
        for rules in std::iter::once(group_rules).chain(orchestrate_rules).filter(|rules| !rules.is_empty()) {
            match self.list_failed_checks(project, &rules) {
                none if none.is_empty() => return ApprovalResult::Approved,
                failures => reasons.extend(failures),
            }
        }
        ApprovalResult::Undecided(reasons)
    }

    /// Whether an `orchestrate "replan"` rule requests another round.
    pub fn should_replan(&self, project: &dyn ProjectHost) -> bool {
        let mut rules =
            project.get_deployment_files().into_iter().flat_map(|files| files.orchestrate_replan.values());
        rules.any(|rule| self.list_failed_checks(project, &[rule]).is_empty())
    }

    /// Returns the reason of each failed check of `rules`. A check that cannot be evaluated fails.
    fn list_failed_checks(&self, project: &dyn ProjectHost, rules: &[&Rule]) -> Vec<String> {
        let mut evaluation = Evaluation::new(project, Phase::Apply);
        evaluation.set_result(Name::Context, Ok(self.collect_data().to_value()));
        let checks = rules.iter().flat_map(|rule| rule.checks.iter().map(move |check| (rule, check)));
        let reasons = checks.filter_map(|(rule, check)| {
            evaluate_check(&mut evaluation, check).unwrap_or_else(|errors| {
                let as_warning = |error| Diagnostic { severity: Severity::Warning, ..error };
                errors.into_iter().for_each(|error| self.reporter.report_warning(as_warning(error)));
                Some(format!("A check of the rule {:?} could not be evaluated.", &*rule.name))
            })
        });
        reasons.collect()
    }

    fn collect_data(&self) -> ContextData {
        let Plan { header, components } = &**self.plan;
        let by_component = components
            .iter()
            .map(|(addr, plan)| (Str::from_display(addr), Changes::from_module_plan(&plan.module)));
        ContextData {
            is_apply: self.operation == Phase::Apply,
            success: self.success,
            errors: self.reporter.list_messages(Severity::Error),
            warnings: self.reporter.list_messages(Severity::Warning),
            mode: header.mode,
            applyable: header.applyable,
            changes: Changes::of_plan(self.plan),
            component_changes: by_component.collect(),
            replans: self.replans,
            deployment: header.deployment.clone(),
        }
    }
}

fn evaluate_check(evaluation: &mut Evaluation<'_>, check: &RuleCheck) -> Result<Option<String>, Diagnostics> {
    let passes =
        convert_non_null(&evaluation.evaluate_expression(&check.condition)?, &Type::Bool, &check.condition)?;
    if passes.as_bool() == Some(true) {
        return Ok(None);
    }
    let reason =
        convert_non_null(&evaluation.evaluate_expression(&check.reason)?, &Type::String, &check.reason)?;
    Ok(Some(reason.as_str().filter(|_| reason.marks().is_empty()).unwrap_or("(sensitive)").to_owned()))
}

/// Returns the unknown value of `context` that validation uses.
pub(crate) fn build_unknown_context() -> Value {
    Value::unknown(ContextData::default().to_value().ty())
}

impl ContextData {
    fn to_value(&self) -> Value {
        let mode = match self.mode {
            PlanMode::Normal => "normal",
            PlanMode::Destroy => "destroy",
            PlanMode::RefreshOnly => "refresh-only",
        };
        let by_component =
            self.component_changes.iter().map(|(addr, changes)| (addr.clone(), build_changes_value(changes)));
        let plan = build_object([
            ("mode", Value::string(mode)),
            ("applyable", Value::bool(self.applyable)),
            ("changes", build_changes_value(&self.changes)),
            ("component_changes", Value::map(build_changes_value(&self.changes).ty(), by_component)),
            ("replans", Value::number(self.replans)),
            ("deployment", evaluation::build_deployment_value(&self.deployment)),
        ]);
        build_object([
            ("operation", Value::string(if self.is_apply { "apply" } else { "plan" })),
            ("success", Value::bool(self.success)),
            ("errors", build_messages_value(&self.errors)),
            ("warnings", build_messages_value(&self.warnings)),
            ("plan", plan),
        ])
    }
}

fn build_changes_value(changes: &Changes) -> Value {
    build_object(COUNTS.map(|(name, count)| (name, Value::number(count(changes)))))
}

fn build_messages_value(diagnostics: &[(String, String)]) -> Value {
    let message = |summary: &str, detail: &str| {
        build_object([("summary", Value::string(summary)), ("detail", Value::string(detail))])
    };
    Value::set(
        message("", "").ty(),
        diagnostics.iter().map(|(summary, detail)| message(summary, detail)).collect(),
    )
}

fn build_object<const N: usize>(attributes: [(&str, Value); N]) -> Value {
    Value::object(attributes.map(|(name, value)| (name.into(), value)))
}
