//! Values for the root variables, from the environment, files, a deployment and the caller.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use config::{InputSources, Locals};
use lang::{CollectSorted, Diagnostic, Expr, Failed, Marks, Span, Step, Str, Type, Value};
use state::{PlanHeader, Values, VariableSource};

use super::VariableDeclaration;
use crate::Variable;
use crate::report::{Reporter, collect_results};

/// The root variables by name.
pub(crate) type Declarations = BTreeMap<Str, Arc<dyn VariableDeclaration>>;

/// The root variables' values for one phase. An absent variable evaluates to unknown.
#[derive(Clone, Default)]
pub(crate) struct RootVariables {
    pub values: Values,
    pub value_spans: BTreeMap<Str, Span>,
    pub sources: BTreeMap<Str, VariableSource>,
    /// The ephemeral variables that were assigned a non-null value.
    pub ephemeral: BTreeSet<Str>,
}

/// The collected root variable assignments. Each source overrides those added before it.
pub(crate) struct VariableAssignments<'a> {
    declarations: &'a Declarations,
    reporter: &'a Reporter,
    entries: BTreeMap<Str, Entry>,
    input_sources: Option<InputSources<'a>>,
}

struct Entry {
    value: RawValue,
    span: Option<Span>,
    /// The caller assigned it explicitly for this run, so it must not be ignored.
    is_explicit: bool,
}

/// An assigned value. Text is parsed only if no later source overrides it.
enum RawValue {
    Text(String),
    Value(Value),
    /// An entry of a deployment's inputs.
    Input(Value),
    /// An entry of a variable file, with its expression.
    File(Value, Expr),
}

impl<'a> VariableAssignments<'a> {
    /// Creates the assignments from the `TF_VAR_*` entries of `environment`.
    pub fn new(
        declarations: &'a Declarations,
        environment: &BTreeMap<String, String>,
        reporter: &'a Reporter,
    ) -> Self {
        let entries = declarations.keys().filter_map(|name| {
            let text = environment.get(&format!("TF_VAR_{name}"))?;
            Some((
                name.clone(),
                Entry { value: RawValue::Text(text.clone()), span: None, is_explicit: false },
            ))
        });
        Self { declarations, reporter, entries: entries.collect_sorted(), input_sources: None }
    }

    /// Adds `terraform.tfvars` and `*.auto.tfvars`.
    pub fn add_automatic_files(&mut self, dir: &Path) -> Result<(), Failed> {
        let names = config::tfvars::list_automatic_files(dir)
            .map_err(|errors| self.reporter.report_errors(errors))?;
        collect_results(names.iter().map(|name| self.add_file(dir, name, false)))
    }

    /// Adds a deployment's inputs, which are written at `span`.
    pub fn add_inputs(&mut self, inputs: Values, span: &Span, sources: Option<InputSources<'a>>) {
        self.entries.extend(inputs.into_iter().map(|(name, value)| {
            let span =
                sources.as_ref().map_or_else(|| span.clone(), |sources| sources.find_value(&name, &[]));
            (name, Entry { value: RawValue::Input(value), span: Some(span), is_explicit: false })
        }));
        self.input_sources = sources;
    }

    pub fn add_arguments(&mut self, dir: &Path, variables: &[Variable]) -> Result<(), Failed> {
        collect_results(variables.iter().map(|variable| match variable {
            Variable::File(name) => self.add_file(dir, name, true),
            Variable::Text { name, text } => self.add_argument(name, RawValue::Text(text.clone())),
            Variable::Value { name, value } => self.add_argument(name, RawValue::Value(value.clone())),
        }))
    }

    pub fn is_assigned(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    fn add_argument(&mut self, name: &str, value: RawValue) -> Result<(), Failed> {
        if !self.declarations.contains_key(name) {
            return Err(self.reporter.report_error(self.diagnose_undeclared_variable(
                name,
                None,
                Diagnostic::error,
            )));
        }
        self.entries.insert(name.into(), Entry { value, span: None, is_explicit: true });
        Ok(())
    }

    fn add_file(&mut self, dir: &Path, file: &str, is_explicit: bool) -> Result<(), Failed> {
        let assignments =
            config::tfvars::read_file(dir, file).map_err(|errors| self.reporter.report_errors(errors))?;
        self.reporter.check_diagnostics(
            assignments
                .values()
                .next()
                .and_then(|assignment| lang::check_line_endings(assignment.span.file())),
        )?;
        for (name, assignment) in assignments {
            if self.declarations.contains_key(&name) {
                self.entries.insert(
                    name,
                    Entry {
                        value: RawValue::File(assignment.value, assignment.expr),
                        span: Some(assignment.span),
                        is_explicit,
                    },
                );
            } else {
                self.reporter.report_diagnostic(self.diagnose_undeclared_variable(
                    &name,
                    Some(&assignment.span),
                    Diagnostic::warning,
                ));
            }
        }
        Ok(())
    }

    fn diagnose_undeclared_variable(
        &self,
        name: &str,
        span: Option<&Span>,
        build_diagnostic: fn(&'static str, String) -> Diagnostic,
    ) -> Diagnostic {
        let detail = format!("The configuration has no root variable named {name:?}.");
        Diagnostic { span: span.cloned(), ..build_diagnostic("Value for undeclared variable", detail) }
            .with_suggestion(name, self.declarations.keys().map(|name| &**name))
            .with_suggested_declaration(|name| Some(self.declarations.get(name)?.span()))
    }

    /// Resolves the variables for a plan. Every variable needs a value or a default.
    pub fn resolve_for_plan(self) -> Result<RootVariables, Failed> {
        self.resolve_variables(|name, decl| self.convert_assignment(name, decl).map(Some))
    }

    /// Resolves the variables for applying `plan`: ephemeral ones from the assignments, the others from `plan`.
    pub fn resolve_for_apply(self, plan: &PlanHeader) -> Result<RootVariables, Failed> {
        self.resolve_variables(|name, decl| {
            let (entry, planned) = (self.entries.get(name), plan.variables.get(name));
            // An error uses the span of the `variable` block in a stack, and that of the value in a root module.
            let given_at = entry.and_then(|entry| entry.span.as_ref()).filter(|_| plan.root_module);
            let span = given_at.unwrap_or(decl.span());
            let fail = |summary, detail| self.reporter.report_error(Diagnostic::error(summary, detail).at(span));
            if !decl.marks().contains(Marks::EPHEMERAL) {
                if entry.is_some_and(|entry| entry.is_explicit) && Some(&self.convert_assignment(name, decl)?) != planned
                {
                    let detail = format!(
                        "The plan was made with another value for var.{name}. Plan again, or leave it out."
                    );
                    return Err(fail("Variable changed since the plan", detail));
                }
                return Ok(planned.cloned());
            }
            let value = match entry {
                // The variable was null during the plan.
                None if !decl.has_default() => Value::null(Type::Dynamic).marked(decl.marks()),
                _ => self.convert_assignment(name, decl)?,
            };
            if plan.ephemeral_variables.contains(name) && (entry.is_none() || value.is_null()) {
                let detail =
                    format!("var.{name} is ephemeral, so the plan does not hold its value. Set it again for the apply.");
                return Err(fail("No value for required variable", detail));
            }
            Ok(Some(value))
        })
    }

    /// Resolves the variables for inspection. An unassigned variable takes its `applied` value, else its default,
    /// else is unknown.
    pub fn resolve_for_inspect(self, applied: &Values) -> Result<RootVariables, Failed> {
        self.resolve_variables(|name, decl| {
            let applied = applied.get(name).filter(|_| !decl.marks().contains(Marks::EPHEMERAL));
            match (self.entries.get(name), applied) {
                (None, Some(value)) => Ok(decl.convert_value(Some(value.clone()), None).ok()),
                (None, None) if !decl.has_default() => Ok(None),
                _ => self.convert_assignment(name, decl).map(Some),
            }
        })
    }

    fn resolve_variables(
        &self,
        value: impl Fn(&Str, &dyn VariableDeclaration) -> Result<Option<Value>, Failed>,
    ) -> Result<RootVariables, Failed> {
        let values: Vec<_> = collect_results(
            self.declarations.iter().map(|(name, decl)| Ok((name.clone(), value(name, &**decl)?))),
        )?;
        let values: Values =
            values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect_sorted();
        let is_set_ephemeral = |name: &&Str| {
            values
                .get(*name)
                .is_some_and(|value| value.marks().contains(Marks::EPHEMERAL) && !value.is_null())
        };
        Ok(RootVariables {
            ephemeral: self.entries.keys().filter(is_set_ephemeral).cloned().collect_sorted(),
            value_spans: self
                .entries
                .iter()
                .filter_map(|(name, entry)| Some((name.clone(), entry.span.clone()?)))
                .collect_sorted(),
            sources: values.keys().map(|name| (name.clone(), self.get_source(name))).collect_sorted(),
            values,
        })
    }

    fn get_source(&self, name: &str) -> VariableSource {
        match self.entries.get(name) {
            None => VariableSource::Default,
            Some(Entry { span: Some(span), .. }) => VariableSource::File(span.to_string()),
            Some(Entry { is_explicit: true, .. }) => VariableSource::Argument,
            Some(_) => VariableSource::Environment,
        }
    }

    fn convert_assignment(&self, name: &str, decl: &dyn VariableDeclaration) -> Result<Value, Failed> {
        let entry = self.entries.get(name);
        let assigned = match entry.map(|entry| &entry.value) {
            None => None,
            Some(RawValue::Value(value) | RawValue::Input(value) | RawValue::File(value, _)) => {
                Some(value.clone())
            }
            Some(RawValue::Text(text)) => {
                Some(decl.parse_text(text).map_err(|errors| self.reporter.report_errors(errors))?)
            }
        };
        let locate = |path: &[Step]| match &entry?.value {
            RawValue::Input(_) => Some(self.input_sources.as_ref()?.find_value(name, path)),
            RawValue::File(_, expr) => Some(config::find_value_part(expr, path, &Locals::new()).span.clone()),
            RawValue::Text(_) | RawValue::Value(_) => None,
        };
        let given_at = entry.and_then(|entry| entry.span.as_ref());
        decl.convert_located_value(assigned, given_at, &locate).map_err(|error| {
            let note = match self.get_source(name) {
                VariableSource::Environment => format!("the value is that of TF_VAR_{name}"),
                VariableSource::Argument => "the value is an argument of this run".into(),
                VariableSource::Default => {
                    format!("set it in a deployment's inputs, a variable file, TF_VAR_{name} or an argument of this run")
                }
                VariableSource::File(_) => return self.reporter.report_error(*error),
            };
            self.reporter.report_error(error.refine(|error| error.with_note(note)))
        })
    }
}
