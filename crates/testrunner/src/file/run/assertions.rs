//! Evaluates the `assert` blocks of a run.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use config::Condition;
use config::settings::Dialect;
use config::test::Command;
use config::tree::Root;
use lang::{Diagnostic, Diagnostics, Expr, Host, Phase, ProviderCall, Reference, Scope, Step, Type, Value};
use modeval::{Calls, ProviderFunctions, convert_condition_result, convert_error_message};
use state::{Plan, Values};

use super::explanation::{describe_inequality, describe_value, list_compared_operands, list_read_values};
use super::plan_value::build_plan_value;
use crate::Status;
use crate::file::FileRunner;
use crate::schedule::ScheduledRun;
use crate::scope::Name;
use crate::variables::{Input, Inputs};

/// The values that the assertions of one run can read.
pub(super) struct Assertions<'a> {
    runner: &'a FileRunner,
    scheduled: &'a ScheduledRun,
    /// The named values of the root module or stack.
    root_scope: &'a Value,
    plans: &'a [Arc<Plan>],
    plan_value: OnceLock<Value>,
    /// The variables that take precedence over those of `root_scope`.
    variables: Values,
    host: Host,
    functions: ProviderFunctions,
}

impl<'a> Assertions<'a> {
    pub fn new(
        runner: &'a FileRunner,
        scheduled: &'a ScheduledRun,
        root_scope: &'a Value,
        plans: &'a [Arc<Plan>],
        inputs: &Inputs,
        mut variables: Values,
    ) -> Self {
        // OpenTofu does not convert a variable to its declared type.
        if runner.dialect == Dialect::OpenTofu && matches!(scheduled.configuration.root, Root::Module(_)) {
            for (name, input) in inputs {
                if let (Input::Value(value), Some(converted)) =
                    (input, root_scope.get("var").and_then(|all| all.get(name)))
                {
                    variables.insert(name.clone(), add_defaults(value, converted));
                }
            }
        }
        let phase = if scheduled.run.command == Command::Plan { Phase::Plan } else { Phase::Apply };
        let timestamp = plans.last().map_or_else(jiff::Timestamp::now, |plan| plan.header.timestamp);
        Self {
            host: Host::new(&runner.suite.directory, phase, Some(timestamp)).with_dialect(runner.dialect),
            functions: ProviderFunctions::new(runner.suite.project.plugins().clone(), BTreeMap::new()),
            plan_value: OnceLock::new(),
            runner,
            scheduled,
            root_scope,
            plans,
            variables,
        }
    }

    /// Evaluates every assertion, and appends the errors to `diagnostics`.
    pub async fn check_all(&self, diagnostics: &mut Diagnostics) -> Status {
        let mut status = Status::Pass;
        for assertion in &self.scheduled.run.asserts {
            match self.check_assertion(assertion).await {
                Ok(None) => {}
                Ok(Some(failure)) => {
                    status = status.max(Status::Fail);
                    diagnostics.push(failure);
                }
                Err(errors) => {
                    status = Status::Error;
                    diagnostics.extend(errors);
                }
            }
        }
        status
    }

    /// Returns the diagnostic of `assertion` if its condition is false.
    async fn check_assertion(&self, assertion: &Condition) -> Result<Option<Diagnostic>, Diagnostics> {
        let Condition { condition, error_message, .. } = assertion;
        let result = convert_condition_result(&self.evaluate_expression(condition).await?, &condition.span)?;
        let message =
            convert_error_message(&self.evaluate_expression(error_message).await?, &error_message.span)?;
        match result {
            Some(true) => Ok(None),
            Some(false) => Ok(Some(
                self.add_values(Diagnostic::error(crate::event::FAILED_ASSERTION, message), condition).await,
            )),
            None => {
                let detail = "The condition reads a value that is not known until apply, or that an expected failure \
                              left unevaluated. Use `command = apply`, or supply the value in a mock or an override \
                              with `override_during = plan`.";
                Err(self
                    .add_values(Diagnostic::error("Unknown condition value", detail), condition)
                    .await
                    .into())
            }
        }
    }

    /// Adds the values that `condition` reads to `diagnostic`, and the differences of the values that it compares.
    async fn add_values(&self, mut diagnostic: Diagnostic, condition: &Expr) -> Diagnostic {
        for expr in list_read_values(condition) {
            if let Ok(value) = self.evaluate_expression(expr).await {
                diagnostic.notes.push(describe_value(expr, &value));
            }
        }
        for (left, right) in list_compared_operands(condition) {
            if let (Ok(left_value), Ok(right_value)) =
                (self.evaluate_expression(left).await, self.evaluate_expression(right).await)
            {
                diagnostic.notes.extend(describe_inequality((left, &left_value), (right, &right_value)));
            }
        }
        diagnostic.at(&condition.span)
    }

    async fn evaluate_expression(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        self.functions
            .evaluate_with_calls(|calls| lang::eval_expr(expr, &AssertionScope { assertions: self, calls }))
            .await
    }

    fn find_value(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        let file_name = Name::from_reference(reference);
        if let Some(Name::Variable(name)) = &file_name
            && let Some(value) = self.variables.get(name)
        {
            return Ok((value.clone(), 1));
        }
        let step_count = if matches!(&*reference.root, "data" | "resource") { 2 } else { 1 };
        let names = || reference.steps.iter().take(step_count).map(Step::name);
        let group = if &*reference.root == "resource" {
            Some(self.root_scope)
        } else {
            self.root_scope.get(&reference.root)
        };
        let value = names()
            .fold(group, |value, name| value?.get(name?))
            .filter(|_| reference.steps.len() >= step_count);
        match (value, file_name) {
            (Some(value), _) => Ok((value.clone(), step_count)),
            (None, Some(name)) => Ok((self.runner.scope.get_value(&name, &reference.span)?, 1)),
            (None, None) if &*reference.root == "plan" => {
                Ok((self.plan_value.get_or_init(|| build_plan_value(self.plans)).clone(), 0))
            }
            (None, None) => {
                let kind = match &*reference.root {
                    "output" => "output value",
                    root @ ("module" | "component" | "stack") => root,
                    _ => "resource",
                };
                let address = names()
                    .flatten()
                    .fold(reference.root.to_string(), |address, name| format!("{address}.{name}"));
                let detail = format!("The configuration under test has no value named {address}.");
                let candidates =
                    group.and_then(Value::entries).unwrap_or_default().iter().map(|(name, _)| &**name);
                let error = Diagnostic::error(format!("Reference to undeclared {kind}"), detail)
                    .with_suggestion(names().flatten().next().map_or("", |name| name), candidates);
                Err(error.at(&reference.span).into())
            }
        }
    }
}

/// Returns `given` with the optional attributes and the marks that its conversion to `converted` added.
fn add_defaults(given: &Value, converted: &Value) -> Value {
    let value = match (given.entries().and(converted.entries()), given.elements().zip(converted.elements())) {
        (Some(entries), _) if matches!(given.ty(), Type::Object(_)) => {
            Value::object(entries.iter().map(|(name, member)| {
                let given_member = given.get(name).filter(|given| !given.is_null());
                (
                    name.clone(),
                    given_member.map_or_else(|| member.clone(), |given| add_defaults(given, member)),
                )
            }))
        }
        (_, Some((elements, converted_elements)))
            if matches!(given.ty(), Type::Tuple(_)) && !matches!(converted.ty(), Type::Set(_)) =>
        {
            Value::tuple(
                elements
                    .iter()
                    .zip(converted_elements)
                    .map(|(given, element)| add_defaults(given, element))
                    .collect(),
            )
        }
        _ => given.clone(),
    };
    value.marked(converted.marks())
}

struct AssertionScope<'a> {
    assertions: &'a Assertions<'a>,
    calls: &'a Calls<'a>,
}

impl Scope for AssertionScope<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        self.assertions.find_value(reference)
    }

    fn host(&self) -> &Host {
        &self.assertions.host
    }

    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        let source = match &self.assertions.scheduled.configuration.root {
            Root::Module(tree) => Some(tree.module.resolve_provider_source(&call.provider)),
            Root::Stack(tree) => {
                tree.stack.required_providers.get(&call.provider).map(|required| required.source.clone())
            }
        };
        let Some(source) = source else {
            let detail =
                format!("The stack's required_providers block has no entry named {:?}.", &*call.provider);
            return Err(Diagnostic::error("Unknown provider function", detail).at(&call.span).into());
        };
        self.calls.get_result(source, call)
    }
}
