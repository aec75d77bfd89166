//! The names that a test file's expressions can read: `var`, `local` and `run`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use config::settings::Dialect;
use config::test::TestFile;
use config::tree::Root;
use lang::{
    Diagnostic, Diagnostics, Expr, Host, LazyValues, Phase, Reference, Scope, Span, Step, Str, Value,
};
use parking_lot::Mutex;
use state::Values;

use crate::suite::Suite;
use crate::variables::{Input, Inputs};

/// Evaluates each variable and local value of one file at most once, so that all runs read the same value.
pub(crate) struct FileScope {
    suite: Arc<Suite>,
    file: Arc<TestFile>,
    /// Whether the variable files of the test directory apply.
    reads_test_directory: bool,
    host: Host,
    values: Mutex<LazyValues<Name>>,
    pub dialect: Dialect,
    /// The outputs of each finished run, as an object.
    pub run_outputs: Mutex<Values>,
    /// The values of an earlier execution, for variables that now have none.
    pub fallback_inputs: Mutex<Inputs>,
}

/// An object that a test file declares.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Name {
    Variable(Str),
    Local(Str),
    Run(Str),
}

impl Name {
    pub fn from_reference(reference: &Reference) -> Option<Self> {
        let name = reference.steps.first().and_then(Step::name)?.clone();
        match &*reference.root {
            "var" => Some(Self::Variable(name)),
            "local" => Some(Self::Local(name)),
            "run" => Some(Self::Run(name)),
            _ => None,
        }
    }

    /// Returns the names that `references` start with.
    pub fn from_references(references: Vec<Reference>) -> Vec<(Self, Span)> {
        references
            .into_iter()
            .filter_map(|reference| Some((Self::from_reference(&reference)?, reference.span)))
            .collect()
    }
}

impl FileScope {
    pub fn new(suite: &Arc<Suite>, file: &Arc<TestFile>, dialect: Dialect) -> Self {
        Self {
            reads_test_directory: dialect == Dialect::OpenTofu || file.source.name.contains('/'),
            host: Host::new(&suite.directory, Phase::Apply, Some(jiff::Timestamp::now()))
                .with_dialect(dialect),
            suite: suite.clone(),
            file: file.clone(),
            values: Mutex::default(),
            dialect,
            run_outputs: Mutex::default(),
            fallback_inputs: Mutex::default(),
        }
    }

    /// Returns the value that a variable file or an argument gives to `name`.
    pub fn find_argument(&self, name: &str) -> Option<Input> {
        let values = &self.suite.external_values;
        if self.reads_test_directory { &values.in_test_directory } else { &values.root }.get(name).cloned()
    }

    /// Returns the value of `TF_VAR_name`.
    pub fn find_environment_value(&self, name: &str) -> Option<Input> {
        self.suite
            .session
            .options
            .project
            .environment
            .get(&format!("TF_VAR_{name}"))
            .cloned()
            .map(Input::Text)
    }

    /// Returns the position at which the file sets or declares the variable `name`.
    pub fn find_variable(&self, name: &str) -> Option<&Span> {
        let declared = || self.file.declarations.get(name).map(|decl| &decl.span);
        self.file.variables.get(name).map(|attribute| &attribute.name_span).or_else(declared)
    }

    /// Returns the runs whose outputs `names` read, directly or through variables and local values.
    pub fn list_run_dependencies(&self, names: Vec<(Name, Span)>) -> BTreeSet<Str> {
        let pending = LazyValues::default().find_pending(names, |name, _| self.list_dependencies(name));
        pending
            .order
            .into_iter()
            .filter_map(|(name, _)| if let Name::Run(run) = name { Some(run) } else { None })
            .collect()
    }

    /// Returns those of `names` that read no run without outputs, directly or through variables and local values.
    pub fn select_available_names(&self, mut names: Vec<(Name, Span)>) -> Vec<(Name, Span)> {
        let pending =
            LazyValues::default().find_pending(names.clone(), |name, _| self.list_dependencies(name));
        let mut unavailable = HashSet::new();
        for (name, _) in pending.order {
            let is_unavailable = match &name {
                Name::Run(run) => !self.run_outputs.lock().contains_key(run),
                _ => self.list_dependencies(&name).iter().any(|(other, _)| unavailable.contains(other)),
            };
            unavailable.extend(is_unavailable.then_some(name));
        }
        names.retain(|(name, _)| !unavailable.contains(name));
        names
    }

    /// Returns the value of `name`, which is read at `span`.
    pub fn get_value(&self, name: &Name, span: &Span) -> Result<Value, Diagnostics> {
        let mut values = self.values.lock();
        let pending =
            values.find_pending(vec![(name.clone(), span.clone())], |name, _| self.list_dependencies(name));
        for cycle in pending.cycles {
            let detail =
                "This value depends on itself, through the variables or local values of the test file.";
            values.insert(cycle.name, Err(Diagnostic::error("Cycle", detail).at(&cycle.closing_span).into()));
        }
        for (pending_name, _) in pending.order {
            if values.get(&pending_name).is_none()
                && let Some(result) =
                    self.compute_value(&pending_name, &Resolved { scope: self, values: &values })
            {
                values.insert(pending_name, result);
            }
        }
        Resolved { scope: self, values: &values }.read_value(name, span)
    }

    fn find_expression(&self, name: &Name) -> Option<&Expr> {
        match name {
            Name::Variable(name) => self.file.variables.get(name).map(|attribute| &attribute.expr),
            Name::Local(name) => self.file.locals.get(name).map(|local| &local.expr),
            Name::Run(_) => None,
        }
    }

    fn list_dependencies(&self, name: &Name) -> Vec<(Name, Span)> {
        self.find_expression(name)
            .map(|expr| Name::from_references(expr.collect_references()))
            .unwrap_or_default()
    }

    /// Returns `None` for a run, and for a name that has no value.
    fn compute_value(&self, name: &Name, scope: &Resolved<'_>) -> Option<Result<Value, Diagnostics>> {
        let evaluated = self.find_expression(name).map(|expr| lang::eval_expr(expr, scope));
        let Name::Variable(name) = name else { return evaluated };
        let given = evaluated.or_else(|| self.parse_external_value(name));
        let Some(decl) = self.file.declarations.get(name) else { return given };
        Some(given.transpose().and_then(|given| Ok(modeval::prepare_variable_value(decl, given, None)?)))
    }

    fn parse_external_value(&self, name: &Str) -> Option<Result<Value, Diagnostics>> {
        let input = (self.find_argument(name).or_else(|| self.find_environment_value(name)))
            .or_else(|| self.fallback_inputs.lock().get(name).cloned())?;
        let text = match input {
            Input::Value(value) => return Some(Ok(value)),
            Input::Text(text) => text,
        };
        let parse_text = |ty, is_typed| config::tfvars::parse_argument(name, &text, ty, is_typed);
        let parsed = match (self.file.declarations.get(name), &self.suite.project.configuration().root) {
            (Some(decl), _) => Some(parse_text(&decl.constraint.ty, decl.typed)),
            (None, Root::Module(tree)) => {
                tree.module.variables.get(name).map(|decl| parse_text(&decl.constraint.ty, decl.typed))
            }
            (None, Root::Stack(tree)) => {
                tree.stack.variables.get(name).map(|decl| parse_text(&decl.constraint.ty, true))
            }
        };
        parsed.or_else(|| Some(Ok(Value::string(text.as_str()))))
    }

    fn build_undeclared_error(&self, name: &Name) -> Diagnostic {
        match name {
            Name::Variable(name) => Diagnostic::error(
                "Reference to unavailable variable",
                format!("Neither this test file nor a variable file or argument sets the variable {name:?}."),
            )
            .with_suggestion(name, self.file.variables.keys().map(|known| &**known)),
            Name::Local(name) => Diagnostic::error(
                "Reference to undeclared local value",
                format!("There is no local value named {name:?}."),
            )
            .with_suggestion(name, self.file.locals.keys().map(|known| &**known)),
            Name::Run(name) if self.file.runs.iter().any(|run| run.name == *name) => Diagnostic::error(
                "Reference to unavailable run block",
                format!("The run {name:?} has not been executed, so it has no outputs."),
            ),
            Name::Run(name) => Diagnostic::error(
                "Reference to unknown run block",
                format!("This file has no run named {name:?}."),
            )
            .with_suggestion(name, self.file.runs.iter().map(|run| &*run.name)),
        }
    }
}

impl Scope for FileScope {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        Ok((self.get_value(&parse_name(reference)?, &reference.span)?, 1))
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

/// The scope of a variable or local value whose dependencies are in `values`.
struct Resolved<'a> {
    scope: &'a FileScope,
    values: &'a LazyValues<Name>,
}

impl Resolved<'_> {
    fn read_value(&self, name: &Name, span: &Span) -> Result<Value, Diagnostics> {
        let result = match name {
            Name::Run(run) => self.scope.run_outputs.lock().get(run).cloned().map(Ok),
            _ => self.values.get(name).cloned(),
        };
        result.unwrap_or_else(|| Err(self.scope.build_undeclared_error(name).at(span).into()))
    }
}

impl Scope for Resolved<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        Ok((self.read_value(&parse_name(reference)?, &reference.span)?, 1))
    }

    fn host(&self) -> &Host {
        &self.scope.host
    }
}

fn parse_name(reference: &Reference) -> Result<Name, Diagnostic> {
    let detail = "Outside an `assert` block, a test file can read only var.NAME, local.NAME and run.NAME.";
    Name::from_reference(reference)
        .ok_or_else(|| Diagnostic::error("Invalid reference", detail).at(&reference.span))
}

/// Returns the names of the root variables of `root`, each with whether it is ephemeral.
pub(crate) fn list_root_variables(root: &Root) -> BTreeMap<&Str, bool> {
    match root {
        Root::Module(tree) => {
            tree.module.variables.iter().map(|(name, decl)| (name, decl.ephemeral)).collect()
        }
        Root::Stack(tree) => tree.stack.variables.iter().map(|(name, decl)| (name, decl.ephemeral)).collect(),
    }
}
