//! Module sources that are built from variables and local values.

use config::early::{EarlyContext, EarlyReads, EarlyScope, GetRootValue};
use config::module::{CallSource, Module, ModuleCall, Variable};
use config::{Reader, SourceRef};
use lang::{Diagnostics, Expr, Value};

use super::directories::{DirectoryLoader, Origin};

impl DirectoryLoader<'_> {
    pub(super) fn build_early_context(&self) -> EarlyContext {
        let options = self.context.map(|context| &context.environment.options);
        let root = self.context.map(|context| context.environment.root.clone()).unwrap_or_default();
        let workspace = match self.origin {
            Origin::Saved(snapshot) => snapshot.workspace.clone(),
            Origin::Disk(_) => options.and_then(|options| options.workspace.clone()),
        };
        let working_directory = options.and_then(|options| options.working_directory.clone());
        EarlyContext {
            working_directory: working_directory.unwrap_or_else(|| root.clone()),
            root,
            workspace: workspace.or_else(|| Some(config::DEFAULT_DEPLOYMENT.into())),
            dialect: self.dialect.dialect,
        }
    }

    /// Returns the value that is given for `variable` of the root module, and records it in the snapshot.
    pub(super) fn read_root_value(&self, variable: &Variable) -> Result<Option<Value>, Diagnostics> {
        let get_value = self.context.and_then(|context| context.environment.options.const_value.as_ref());
        let value = match self.origin {
            Origin::Saved(snapshot) => snapshot.constants.get(&variable.name).cloned(),
            Origin::Disk(_) => get_value.map_or(Ok(None), |get_value| get_value(variable))?,
        };
        let mut snapshot = self.snapshot.lock();
        snapshot.source_variables.insert(variable.name.clone());
        snapshot.constants.extend(value.clone().map(|value| (variable.name.clone(), value)));
        Ok(value)
    }

    /// Evaluates the source of `call` in `scope`. Returns `None` after reporting an error.
    pub(super) fn evaluate_source(&self, call: &ModuleCall, scope: &EarlyScope<'_>) -> Option<SourceRef> {
        let (source, version) = match &call.source {
            CallSource::Fixed(source) => return Some(source.clone()),
            CallSource::Computed { source, version } => (source, version),
        };
        let mut reader = Reader { dialect: self.dialect.dialect, ..Reader::default() };
        let version = version.as_ref().and_then(|expr| evaluate_to_literal(&mut reader, expr, scope));
        let source = evaluate_to_literal(&mut reader, source, scope)
            .and_then(|source| reader.decode_module_source(&source, version.as_ref()));
        let source = source.filter(|_| reader.diagnostics.is_empty());
        self.report_diagnostics(reader.diagnostics);
        source
    }
}

/// Evaluates the argument of `call` for `variable`, if it has one.
pub(super) fn evaluate_argument(
    call: &ModuleCall,
    variable: &Variable,
    scope: &EarlyScope<'_>,
) -> Result<Option<Value>, Diagnostics> {
    call.arguments.get(&variable.name).map(|argument| lang::eval_expr(&argument.expr, scope)).transpose()
}

/// Whether `get_value` gives each variable of `module` in `reads` the same value, so that a tree can be reused.
pub(super) fn has_same_inputs(module: &Module, reads: &EarlyReads, get_value: &GetRootValue<'_>) -> bool {
    reads
        .variables
        .iter()
        .all(|(name, value)| module.variables.get(name).is_some_and(|decl| get_value(decl) == *value))
}

fn evaluate_to_literal(reader: &mut Reader, expr: &Expr, scope: &EarlyScope<'_>) -> Option<Expr> {
    let value = reader.record_errors(lang::eval_expr(expr, scope))?;
    if value.is_wholly_known() && value.deep_marks().is_empty() {
        return Some(Expr::literal(value, expr.span.clone()));
    }
    reader.fail_with_error(&expr.span, "Unknown module source", "This must be known, and not sensitive.")
}
