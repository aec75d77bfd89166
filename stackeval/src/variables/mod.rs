//! Input variables of stacks and modules: value conversion, and the sources of root variable values.

mod constants;
mod inputs;
mod root;

use std::sync::Arc;

use config::{module, stack};
use lang::{CollectSorted, Diagnostic, Marks, PathError, Span, Step, Type, Value};
use state::Values;

pub use config::early::VariableSource as Variable;

pub(crate) use self::constants::check_loaded_values;
pub(crate) use self::inputs::{locate_inputs, redact_inputs_span, split_inputs};
pub(crate) use self::root::{Declarations, RootVariables, VariableAssignments};

/// Returns the span of the part of a value at a path.
pub(crate) type Locator<'a> = dyn Fn(&[Step]) -> Option<Span> + 'a;

/// A `variable` block of a stack or a module.
pub(crate) trait VariableDeclaration: Send + Sync {
    fn has_default(&self) -> bool;
    /// The marks that its value always has.
    fn marks(&self) -> Marks;
    fn span(&self) -> &Span;
    /// Parses the `text` of `--var` or `TF_VAR_*`.
    fn parse_text(&self, text: &str) -> Result<Value, Vec<Diagnostic>>;
    /// Converts `assigned` to the value of this root variable. An error points at `given_at`, or else at the
    /// declaration.
    fn convert_value(
        &self,
        assigned: Option<Value>,
        given_at: Option<&Span>,
    ) -> Result<Value, Box<Diagnostic>> {
        self.convert_located_value(assigned, given_at, &|_| None)
    }
    /// As [`Self::convert_value`]. An error points at the span that `locate` returns for the path of the invalid part.
    fn convert_located_value(
        &self,
        assigned: Option<Value>,
        given_at: Option<&Span>,
        locate: &Locator<'_>,
    ) -> Result<Value, Box<Diagnostic>>;
}

impl VariableDeclaration for stack::Variable {
    fn has_default(&self) -> bool {
        self.default.is_some()
    }

    fn marks(&self) -> Marks {
        Marks::from_flags(self.sensitive, self.ephemeral)
    }

    fn span(&self) -> &Span {
        &self.span
    }

    fn parse_text(&self, text: &str) -> Result<Value, Vec<Diagnostic>> {
        config::tfvars::parse_argument(&self.name, text, &self.constraint.ty, true)
    }

    fn convert_located_value(
        &self,
        assigned: Option<Value>,
        given_at: Option<&Span>,
        locate: &Locator<'_>,
    ) -> Result<Value, Box<Diagnostic>> {
        convert_stack_variable(self, assigned).map_err(|error| {
            let given_at = given_at.filter(|_| !matches!(error, VariableError::Missing));
            let diagnostic = error.to_diagnostic(&self.name).at(given_at.unwrap_or(&self.span));
            Box::new(diagnostic.at_input(locate(error.get_path(self)), &self.span))
        })
    }
}

impl VariableDeclaration for module::Variable {
    fn has_default(&self) -> bool {
        self.default.is_some()
    }

    fn marks(&self) -> Marks {
        Marks::from_flags(self.sensitive, self.ephemeral)
    }

    fn span(&self) -> &Span {
        &self.span
    }

    fn parse_text(&self, text: &str) -> Result<Value, Vec<Diagnostic>> {
        config::tfvars::parse_argument(&self.name, text, &self.constraint.ty, self.typed)
    }

    fn convert_located_value(
        &self,
        assigned: Option<Value>,
        given_at: Option<&Span>,
        locate: &Locator<'_>,
    ) -> Result<Value, Box<Diagnostic>> {
        Ok(module::prepare_located_value(self, assigned, given_at, locate)?)
    }
}

/// The reason why a value is invalid for a variable.
pub(crate) enum VariableError {
    /// The value is absent or null, and there is no default.
    Missing,
    Ephemeral,
    WrongType(PathError),
}

/// Converts and marks `assigned` for the stack variable `decl`. An absent or null value selects the default.
pub(crate) fn convert_stack_variable(
    decl: &stack::Variable,
    assigned: Option<Value>,
) -> Result<Value, VariableError> {
    let value = match assigned.filter(|assigned| !assigned.is_null()) {
        Some(assigned) if !decl.ephemeral && assigned.deep_marks().contains(Marks::EPHEMERAL) => {
            return Err(VariableError::Ephemeral);
        }
        // Marks are applied before conversion, so that a conversion error does not include a secret.
        Some(assigned) => {
            decl.constraint.convert_value(&assigned.marked(decl.marks())).map_err(VariableError::WrongType)?
        }
        None => decl.default.clone().ok_or(VariableError::Missing)?,
    };
    let value = value.marked(decl.marks());
    if !decl.marks().is_empty() {
        lang::secrets::register_value(&value);
    }
    Ok(value)
}

impl VariableError {
    /// The path of the invalid part. It is empty if `decl` is secret, because its parts must not be quoted.
    pub fn get_path(&self, decl: &stack::Variable) -> &[Step] {
        match self {
            Self::WrongType(error) if decl.marks().is_empty() => &error.path.0,
            _ => &[],
        }
    }

    /// Builds the error for the variable `name`, without a span.
    pub fn to_diagnostic(&self, name: &str) -> Diagnostic {
        match self {
            Self::Missing => Diagnostic::error(
                "No value for required variable",
                format!("The variable {name:?} has no default, so it needs a value that is not null."),
            ),
            Self::Ephemeral => Diagnostic::error(
                "Ephemeral value not allowed",
                format!(
                    "The variable {name:?} is given an ephemeral value, but is not declared `ephemeral = true`."
                ),
            ),
            Self::WrongType(error) => Diagnostic::error(
                "Invalid value for input variable",
                format!("The value does not match the type of the variable {name:?}: {error}."),
            ),
        }
    }
}

/// Returns `values` with each ephemeral value replaced by null, for storage in a plan or state.
pub(crate) fn nullify_ephemeral_values(values: &Values) -> Values {
    let stored = |value: &Value| {
        if value.deep_marks().contains(Marks::EPHEMERAL) { Value::null(Type::Dynamic) } else { value.clone() }
    };
    values.iter().map(|(name, value)| (name.clone(), stored(value))).collect_sorted()
}

/// Returns the variable declarations of `root`.
pub(crate) fn collect_declarations(root: &config::tree::Root) -> Declarations {
    fn erase_type<D: VariableDeclaration + 'static>(
        (name, decl): (&lang::Str, &Arc<D>),
    ) -> (lang::Str, Arc<dyn VariableDeclaration>) {
        (name.clone(), decl.clone())
    }
    match root {
        config::tree::Root::Stack(tree) => tree.stack.variables.iter().map(erase_type).collect_sorted(),
        config::tree::Root::Module(tree) => tree.module.variables.iter().map(erase_type).collect_sorted(),
    }
}
