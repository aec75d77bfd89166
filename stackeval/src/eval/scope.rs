//! Evaluates a stack's expressions: awaits the referenced values, then calls the `lang` evaluator.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::ready;
use lang::schema::Block;
use lang::{
    Body, CollectSorted, Diagnostic, Diagnostics, Expr, Failed, Host, Marks, ProviderCall, Reference, Str,
    Value,
};
use modeval::Calls;
use stackaddrs::{Referenceable, StackReference};

use super::ephemeral::Read;
use super::stack::{Stack, StackId};
use super::{Main, Pending, join_results};
use crate::report::collect_results;

/// The evaluation scope of an expression: its stack instance and the `each` values of its block.
#[derive(Clone)]
pub(super) struct Scope {
    pub stack: StackId,
    pub each: Option<Each>,
}

/// `each.key` and `each.value`.
#[derive(Clone)]
pub(super) struct Each {
    pub key: Value,
    pub value: Value,
    /// The expression that produced them.
    pub for_each: Option<Expr>,
}

/// The values of the objects that an expression refers to.
pub(super) type ResolvedValues = BTreeMap<Referenceable, Value>;

impl Scope {
    /// Creates the scope of `stack`, without `each` values.
    pub fn from_stack(stack: StackId) -> Self {
        Self { stack, each: None }
    }

    pub async fn evaluate_expression(&self, main: &Arc<Main>, expr: &Expr) -> Result<Value, Failed> {
        let bound = self.resolve_references(main, &expr.collect_references()).await?;
        self.evaluate_with_values(main, &bound, expr).await
    }

    /// Evaluates an expression whose references are all in `bound`.
    pub async fn evaluate_with_values(
        &self,
        main: &Main,
        bound: &ResolvedValues,
        expr: &Expr,
    ) -> Result<Value, Failed> {
        self.run_evaluation(main, bound, |scope| lang::eval_expr(expr, scope)).await
    }

    pub async fn decode_body(&self, main: &Arc<Main>, body: &Body, schema: &Block) -> Result<Value, Failed> {
        let bound = self.resolve_references(main, &body.collect_references()).await?;
        self.run_evaluation(main, &bound, |scope| lang::decode_body(body, schema, scope)).await
    }

    /// Like [`Scope::decode_body`], with every ephemeral output that `body` reads opened.
    pub async fn open_body(&self, main: &Arc<Main>, body: &Body, schema: &Block) -> Result<Value, Failed> {
        let bound = self.resolve_references(main, &body.collect_references()).await?;
        let bound = self.open_reads(main, bound, Read::collect_from_body(body)).await?;
        self.run_evaluation(main, &bound, |scope| lang::decode_body(body, schema, scope)).await
    }

    async fn run_evaluation(
        &self,
        main: &Main,
        bound: &ResolvedValues,
        work: impl Fn(&dyn lang::Scope) -> Result<Value, Diagnostics> + Sync,
    ) -> Result<Value, Failed> {
        self.try_evaluate(main, bound, work).await.map_err(|errors| main.reporter.report_errors(errors))
    }

    /// Runs `work` with the values in `bound`, and returns its errors without reporting them.
    pub async fn try_evaluate(
        &self,
        main: &Main,
        bound: &ResolvedValues,
        work: impl Fn(&dyn lang::Scope) -> Result<Value, Diagnostics> + Sync,
    ) -> Result<Value, Diagnostics> {
        let stack = main.get_stack(self.stack);
        let host = &main.environment.host;
        let checks_reference_types = main.phase_context.checks_reference_types();
        let functions = &main.environment.functions;
        functions
            .evaluate_with_calls(|calls| {
                work(&Bindings { bound, stack, host, calls, checks_reference_types })
            })
            .await
    }

    pub async fn resolve_references(
        &self,
        main: &Arc<Main>,
        references: &[Reference],
    ) -> Result<ResolvedValues, Failed> {
        let mut futures = BTreeMap::new();
        let started: Result<(), Failed> = collect_results(references.iter().map(|reference| {
            let mut start = || {
                let reference = StackReference::from_reference(reference)?;
                let future = self.resolve_reference(main, &reference)?;
                futures.insert(reference.target, future);
                Ok(())
            };
            start().map_err(|error: Box<Diagnostic>| main.reporter.report_error(*error))
        }));
        let (targets, futures): (Vec<_>, Vec<_>) = futures.into_iter().unzip();
        let values: Vec<_> = join_results(futures).await?;
        started.map(|()| targets.into_iter().zip(values).collect_sorted())
    }

    fn resolve_reference<'a>(
        &self,
        main: &'a Arc<Main>,
        reference: &StackReference,
    ) -> Result<Pending<'a, Value>, Box<Diagnostic>> {
        let stack = main.get_stack(self.stack);
        let make_ready = |value: &Value| ready(Ok(value.clone())).boxed();
        // A block whose source failed to compile is declared but has no object. Its error is already reported.
        let fail_if_declared = |declared: bool| declared.then(|| ready(Err(Failed)).boxed());
        let resolved = match &reference.target {
            Referenceable::Variable(name) => {
                stack.variables.get(name).map(|variable| variable.get_value(main))
            }
            Referenceable::Local(name) => stack.locals.get(name).map(|local| local.get_value(main)),
            Referenceable::Component(name) => {
                (stack.components.get(name).map(|component| component.get_value(main)))
                    .or_else(|| fail_if_declared(stack.config.components.contains_key(name)))
            }
            Referenceable::StackCall(name) => (stack.calls.get(name).map(|call| call.get_value(main)))
                .or_else(|| fail_if_declared(stack.config.calls.contains_key(name))),
            Referenceable::Provider { local_name, name } => stack
                .providers
                .get(&(local_name.clone(), name.clone()))
                .map(|provider| provider.get_value(main)),
            Referenceable::EachKey => self.each.as_ref().map(|each| make_ready(&each.key)),
            Referenceable::EachValue => self.each.as_ref().map(|each| make_ready(&each.value)),
            Referenceable::Applying => {
                Some(make_ready(&Value::bool(main.is_applying).marked(Marks::EPHEMERAL)))
            }
            #[cfg(test)]
            Referenceable::TestOnlyGlobal(name) => main.globals.get(name).map(make_ready),
            #[cfg(not(test))]
            Referenceable::TestOnlyGlobal(_) => None,
        };
        resolved.ok_or_else(|| Box::new(build_undeclared_error(stack, reference)))
    }
}

/// Builds the error for a `reference` that `stack` does not declare.
pub(super) fn build_undeclared_error(stack: &Stack, reference: &StackReference) -> Diagnostic {
    let decl = &stack.config.decl;
    let (kind, name, candidates): (_, _, Box<dyn Iterator<Item = &Str>>) = match &reference.target {
        Referenceable::Variable(name) => ("input variable", name, Box::new(decl.variables.keys())),
        Referenceable::Local(name) => ("local value", name, Box::new(decl.locals.keys())),
        Referenceable::Component(name) => ("component", name, Box::new(decl.components.keys())),
        Referenceable::StackCall(name) => ("embedded stack", name, Box::new(decl.stacks.keys())),
        Referenceable::Provider { local_name, name } => {
            let same_provider = decl.providers.keys().filter(move |(other, _)| other == local_name);
            ("provider configuration", name, Box::new(same_provider.map(|(_, name)| name)))
        }
        Referenceable::EachKey | Referenceable::EachValue => {
            let detail =
                "each.key and each.value exist only in the other arguments of a block that has for_each.";
            return Diagnostic::error("Invalid 'each' reference", detail).at(&reference.span);
        }
        Referenceable::Applying | Referenceable::TestOnlyGlobal(_) => {
            return Diagnostic::error("Invalid reference", "A stack has no object with this name.")
                .at(&reference.span);
        }
    };
    let detail = format!("This stack does not declare {}.", reference.target);
    Diagnostic::error(format!("Reference to undeclared {kind}"), detail)
        .at(&reference.span)
        .with_suggestion(name, candidates.map(|other| &**other))
}

struct Bindings<'a> {
    bound: &'a ResolvedValues,
    stack: &'a Stack,
    host: &'a Host,
    calls: &'a Calls<'a>,
    checks_reference_types: bool,
}

impl lang::Scope for Bindings<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        let reference = StackReference::from_reference(reference).map_err(|error| *error)?;
        let value = self
            .bound
            .get(&reference.target)
            .ok_or_else(|| build_undeclared_error(self.stack, &reference))?;
        Ok((value.clone(), reference.target.step_count()))
    }

    fn host(&self) -> &Host {
        self.host
    }

    fn checks_unreached_attributes(&self) -> bool {
        self.checks_reference_types
    }

    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        let Some(required) = self.stack.config.decl.required_providers.get(&call.provider) else {
            let detail =
                format!("This stack's required_providers block has no entry named {:?}.", &*call.provider);
            return Err(Diagnostic::error("Unknown provider function", detail).at(&call.span).into());
        };
        self.calls.get_result(required.source.clone(), call)
    }
}
