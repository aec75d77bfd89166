//! Calls the test's [`Interceptor`], if there is one.

use std::collections::BTreeMap;

use config::module::{Output, Repetition};
use lang::{Diagnostic, Marks, Span, Str, Type, Value};
use stackaddrs::Mode;
use state::CheckStatus;

use super::{EvalContext, Outcome};
use crate::program::{Item, NodeId};
use crate::{ConditionRecord, Interceptor, Role};

impl EvalContext {
    pub fn get_interceptor(&self) -> Option<&dyn Interceptor> {
        self.environment().interceptor.as_deref()
    }

    /// Returns the outputs that replace this frame's module.
    pub(super) fn find_replacement_outputs(&self) -> Option<Value> {
        self.get_interceptor()?.find_module_outputs(&self.run.instance.component, &self.frame.addr)
    }

    /// Returns the value of `node` if its module is replaced. A resource or call has no instances there instead.
    pub(super) fn find_replacement_value(&self, node: NodeId) -> Option<Outcome<Value>> {
        let outputs = self.find_replacement_outputs()?;
        match &self.node(node).item {
            Item::Output(decl) => Some(self.convert_replacement_output(decl, &outputs)),
            // A component's inputs remain observable.
            Item::Variable(_) if self.frame.addr.is_root() => None,
            Item::Variable(_) | Item::Local(_) | Item::Check(_) => Some(Ok(Value::unknown(Type::Dynamic))),
            _ => None,
        }
    }

    fn convert_replacement_output(&self, decl: &Output, outputs: &Value) -> Outcome<Value> {
        let mut value = outputs.get(&decl.name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
        if let Some(constraint) = &decl.constraint {
            value = constraint.convert_value(&value).map_err(|error| {
                let detail = format!("The override of \"{}\" does not fit its type: {error}.", decl.name);
                self.report_error(Diagnostic::error("Invalid output value", detail).at(&decl.span))
            })?;
        }
        Ok(value.marked(outputs.marks() | Marks::from_flags(decl.sensitive, decl.ephemeral)))
    }

    /// Fails if the test does not let the unknown `repetition` at `span` defer its block.
    pub(super) fn check_deferral_is_allowed(&self, repetition: &Repetition, span: &Span) -> Outcome<()> {
        if self.get_interceptor().is_none_or(|interceptor| interceptor.allows_deferral()) {
            return Ok(());
        }
        let argument = if matches!(repetition, Repetition::Count(_)) { "count" } else { "for_each" };
        let detail = format!(
            "The {argument} value depends on attributes that are not known until apply, and a module test has one \
             plan. Apply what it depends on in an earlier run, or supply those attributes with \
             `override_during = plan`."
        );
        Err(self.report_error(Diagnostic::error(format!("Invalid {argument} argument"), detail).at(span)))
    }

    pub(super) fn record_condition(
        &self,
        address: &str,
        span: &Span,
        is_advisory: bool,
        status: CheckStatus,
        failure: Option<&Diagnostic>,
    ) {
        if let Some(interceptor) = self.get_interceptor() {
            let record =
                ConditionRecord { address, span, is_advisory, status, failure, phase: self.run.phase };
            interceptor.record_condition(Some(&self.run.instance.component), record);
        }
    }

    /// Records an `error` of a `check` block's data source as a failure of that data source.
    pub(super) fn record_advisory_error(&self, error: &Diagnostic) {
        if let Some(span) = error.span.as_ref().filter(|_| error.is_error()) {
            let address = error.address.as_deref().unwrap_or_default();
            self.record_condition(address, span, true, CheckStatus::Fail, Some(error));
        }
    }

    /// Passes the named values of this frame to the interceptor.
    pub async fn record_scope(&self) {
        let Some(interceptor) = self.get_interceptor() else { return };
        let mut scope = ScopeBuilder::default();
        for node in self.program().modules[self.module()].nodes.clone() {
            let item = &self.node(node).item;
            let has_value = match item {
                Item::Resource(decl) => matches!(decl.addr.mode, Mode::Managed | Mode::Data),
                Item::Variable(_) | Item::Local(_) | Item::Output(_) | Item::Call(_) | Item::Check(_) => true,
                _ => false,
            };
            if !has_value {
                continue;
            }
            let address = item.format_name();
            let is_root_output = matches!(item, Item::Output(_)) && self.program().role == Role::Root;
            // A resource's value is its object, even if its write-only arguments read an ephemeral resource.
            if (is_root_output || matches!(item, Item::Resource(_)) || !self.node(node).opens_ephemeral)
                && interceptor.observes_declaration(&address)
            {
                _ = self.get_value(node).await;
            }
            let value = match (self.frame.get_promises(node).value.peek(), item) {
                (_, Item::Check(_)) => continue,
                (Some(Ok(value)), _) => Some(value.clone()),
                (_, Item::Variable(decl)) => self.run.instance.inputs.get(&decl.name).cloned(),
                _ => None,
            };
            scope.insert_value(&address, value.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
        }
        scope.insert_value("path.module", Value::string(self.get_module_path(self.module())));
        scope.insert_value("path.root", Value::string(self.get_module_path(0)));
        scope.insert_value("path.cwd", Value::string(self.get_working_directory()));
        scope.insert_value("terraform.workspace", Value::string(self.environment().workspace.clone()));
        interceptor.record_module_scope(&self.run.instance.component, scope.into_value());
    }
}

/// Nested objects, built from the dotted addresses of their leaves.
#[derive(Default)]
struct ScopeBuilder {
    leaves: BTreeMap<Str, Value>,
    children: BTreeMap<Str, ScopeBuilder>,
}

impl ScopeBuilder {
    fn insert_value(&mut self, address: &str, value: Value) {
        match address.split_once('.') {
            Some((name, rest)) => self.children.entry(name.into()).or_default().insert_value(rest, value),
            None => _ = self.leaves.insert(address.into(), value),
        }
    }

    fn into_value(self) -> Value {
        let children = self.children.into_iter().map(|(name, child)| (name, child.into_value()));
        Value::object(self.leaves.into_iter().chain(children))
    }
}
