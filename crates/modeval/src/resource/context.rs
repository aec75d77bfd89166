//! The context of one resource instance: its configuration, conditions and diagnostics.

use std::sync::Arc;

use config::module::Resource;
use lang::{Diagnostic, Failed, Marks, PathError, Value};
use providers::{ProviderDiagnostics, Reply};
use stackaddrs::{Key, Mode, ObjectAddr, ResourceInstance};

use super::ResourceType;
use crate::eval::{Bindings, ConditionKind, EvalContext, Outcome, RepetitionData, redact_secrets};
use crate::{locate_diagnostics, objchange};

/// One object, with the data required to evaluate its block and to locate its diagnostics.
#[derive(Clone)]
pub(crate) struct ResourceContext {
    pub cx: EvalContext,
    pub ty: Arc<ResourceType>,
    pub addr: ObjectAddr,
    /// `None` if the block is no longer declared.
    pub decl: Option<Arc<Resource>>,
    pub bindings: Bindings,
}

impl ResourceContext {
    /// Creates the context of the instance `key` of `decl` in the frame of `cx`.
    pub fn new(
        cx: &EvalContext,
        ty: &Arc<ResourceType>,
        decl: &Arc<Resource>,
        key: Option<Key>,
        each: RepetitionData,
    ) -> Self {
        let addr = ResourceInstance { module: cx.frame.addr.clone(), resource: decl.addr.clone(), key };
        let (addr, bindings) = (ObjectAddr::current(addr), Bindings::from_repetition(each));
        Self { cx: cx.clone(), ty: ty.clone(), addr, decl: Some(decl.clone()), bindings }
    }

    pub fn decl(&self) -> Outcome<&Resource> {
        self.decl.as_deref().ok_or_else(|| {
            self.cx.report_internal_error(format_args!("{} has no block to evaluate", self.addr))
        })
    }

    /// Decodes the block's body. Managed and data resources accept ephemeral
    /// values only in write-only arguments.
    pub async fn evaluate_config(&self) -> Outcome<Value> {
        let (body, block) = (&self.decl()?.body, self.ty.block());
        let config = self.cx.decode_body(body, block, &self.bindings).await?;
        if matches!(self.ty.mode, Mode::Managed | Mode::Data)
            && config.deep_marks().contains(Marks::EPHEMERAL)
        {
            let allowed = block.find_write_only_paths(&config);
            let invalid_paths = config.find_marked_paths(Marks::EPHEMERAL).into_iter().filter(|path| {
                let is_null = path.select_descendant(&config).is_some_and(Value::is_null);
                !is_null && !allowed.iter().any(|allowed| path.0.starts_with(&allowed.0))
            });
            self.cx.report_diagnostics(invalid_paths.map(|path| {
                let detail = format!(
                    "{}{path} is stored, so it cannot be ephemeral. Only write-only arguments can.",
                    self.addr
                );
                let span = body.find_span(&path).unwrap_or_else(|| body.span().clone());
                Diagnostic::error("Invalid use of ephemeral value", detail).at(&span)
            }))?;
        }
        Ok(config)
    }

    /// Awaits the references of the body and the conditions.
    pub async fn wait_for_references(&self) -> Outcome<()> {
        let decl = self.decl()?;
        let mut references = decl.body.collect_references();
        for check in decl.preconditions.iter().chain(&decl.postconditions) {
            references.extend(
                check
                    .condition
                    .collect_references()
                    .into_iter()
                    .chain(check.error_message.collect_references()),
            );
        }
        self.cx.wait_for_references(&references, &self.bindings).await
    }

    pub fn report_unknown_config(&self) -> Failed {
        self.report_error(
            "Configuration is still unknown",
            "It refers to something that was not applied. Plan again.",
        )
    }

    /// Returns `value` with the sensitive marks of `source` and of the schema.
    pub fn copy_sensitive_marks(&self, value: &Value, source: &Value) -> Value {
        self.ty
            .block()
            .mark_sensitive(&value.mark_paths(&source.find_marked_paths(Marks::SENSITIVE), Marks::SENSITIVE))
    }

    /// Estimates the planned value from `before` and `config`, without a provider call.
    pub fn estimate_planned_value(&self, before: &Value, config: &Value) -> Value {
        let block = self.ty.block();
        let proposed = before.is_wholly_known().then(|| objchange::propose_new_state(block, before, config));
        let unchanged = proposed.filter(|proposed| proposed.eq_unmarked(before));
        let value = unchanged.unwrap_or_else(|| objchange::propose_data_state(block, config));
        self.copy_sensitive_marks(&block.nullify_write_only(&value).unmarked_deep(), config)
    }

    pub async fn check_preconditions(&self) -> Outcome<()> {
        let addr = || self.addr.to_string();
        self.cx
            .check_conditions(ConditionKind::Precondition, &self.decl()?.preconditions, &self.bindings, &addr)
            .await
    }

    pub async fn check_postconditions(&self, value: &Value) -> Outcome<()> {
        let bindings = Bindings { self_value: Some(value.clone()), ..self.bindings.clone() };
        let addr = || self.addr.to_string();
        self.cx
            .check_conditions(ConditionKind::Postcondition, &self.decl()?.postconditions, &bindings, &addr)
            .await
    }

    /// Reports the diagnostics of `reply` and returns its value. Secrets in `sent`
    /// are redacted from the diagnostics.
    pub fn unwrap_reply<T>(&self, reply: Reply<T>, sent: &[&Value]) -> Outcome<T> {
        self.report_diagnostics(reply.diagnostics, sent)?;
        reply.value.ok_or_else(|| self.report_provider_fault("returned no result", &[]))
    }

    pub fn report_diagnostics(&self, diagnostics: ProviderDiagnostics, sent: &[&Value]) -> Outcome<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }
        let secrets: Vec<Value> = sent.iter().map(|value| self.mark_all_secrets(value)).collect();
        let secrets: Vec<&Value> = secrets.iter().collect();
        let located = match &self.decl {
            Some(decl) => locate_diagnostics(diagnostics, &decl.body, &secrets),
            None => diagnostics.into_iter().map(|entry| redact_secrets(entry.diagnostic, &secrets)).collect(),
        };
        self.cx.report_diagnostics(located.into_iter().map(|diagnostic| diagnostic.with_address(&self.addr)))
    }

    pub fn mark_all_secrets(&self, value: &Value) -> Value {
        let block = self.ty.block();
        block.mark_sensitive(value).mark_paths(&block.find_write_only_paths(value), Marks::SENSITIVE)
    }

    /// Adds this object's address to `diagnostic`, and the block's span if it has no span.
    pub fn locate_diagnostic(&self, diagnostic: Diagnostic) -> Diagnostic {
        let span = diagnostic.span.clone().or_else(|| Some(self.decl.as_ref()?.span.clone()));
        Diagnostic { span, ..diagnostic }.with_address(&self.addr)
    }

    pub fn report_error(&self, summary: &str, detail: impl Into<String>) -> Failed {
        self.cx.report_error(self.locate_diagnostic(Diagnostic::error(summary, detail)))
    }

    /// Reports a protocol violation. `violation` is a verb phrase, such as "produced an invalid plan".
    pub fn report_provider_fault(&self, violation: &str, problems: &[PathError]) -> Failed {
        let (source, addr) = (&self.ty.slot.source, &self.addr);
        let detail = format!(
            "For {addr}, {source} {violation}. This is a bug in the provider: report it to its authors."
        );
        let error = Diagnostic::error(format!("Provider {violation}"), detail);
        self.cx.report_error(self.locate_diagnostic(
            problems.iter().fold(error, |error, problem| error.with_note(problem.to_string())),
        ))
    }
}
