//! The values of a unit's variables, as Terraform receives them from Terragrunt.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::early::VariableSource;
use config::module::{Module, Variable};
use config::tfvars;
use lang::codec::json::encode_untyped;
use lang::{Diagnostic, Diagnostics, Kind, Span, Str, Type, Value};

use super::arguments::{CommandArguments, EngineArguments};
use super::{Environment, PreparedUnit, build_error};

/// The file in which Terragrunt passes null inputs. Its name determines its precedence.
const NULL_INPUTS_FILE: &str = ".terragrunt-null-vars.auto.tfvars.json";

/// The values that take precedence over a unit's `inputs`.
#[derive(Clone)]
pub struct UnitVariables {
    /// The other arguments of the command, and those of `init`.
    pub arguments: EngineArguments,
    declarations: BTreeMap<Str, Arc<Variable>>,
    overrides: BTreeMap<Str, Override>,
}

#[derive(Clone)]
struct Override {
    /// An error matters only if no later source sets the variable.
    value: Result<Value, Diagnostics>,
    precedes_null_inputs: bool,
}

impl PreparedUnit {
    /// Returns the arguments of `init`, which apply before the module is loaded.
    pub fn read_init_arguments(&self) -> Result<EngineArguments, Diagnostics> {
        Ok(self.parse_arguments("init", &self.build_environment("init"))?.engine)
    }

    /// Reads the values for the variables of `module` in the environment, in files and in the arguments of `command`.
    pub fn read_variables(&self, module: &Module, command: &str) -> Result<UnitVariables, Diagnostics> {
        let environment = self.build_environment(command);
        let CommandArguments { engine, variables: mut sources, .. } =
            self.parse_arguments(command, &environment)?;
        let init = self.read_init_arguments()?;
        let arguments = EngineArguments {
            upgrades_providers: init.upgrades_providers,
            is_lock_file_read_only: init.is_lock_file_read_only,
            ..engine
        };
        let mut variables =
            UnitVariables { arguments, declarations: module.variables.clone(), overrides: BTreeMap::new() };
        for (source, span) in &sources {
            if let VariableSource::Text { name, .. } = source
                && !module.variables.contains_key(name.as_str())
            {
                let detail = format!("The module has no variable {name:?}, which a -var argument sets.");
                return Err(build_error("Value for undeclared variable", detail, span));
            }
        }
        let mut own_arguments = CommandArguments::default();
        own_arguments.add_arguments(&self.run.options.arguments, "The command line", &self.config.span)?;
        sources.extend(own_arguments.variables.into_iter().map(|(source, span)| match source {
            VariableSource::File(path) => {
                (VariableSource::File(self.run.root.join(path).display().to_string()), span)
            }
            source => (source, span),
        }));

        for (name, text) in
            environment.iter().filter_map(|(name, text)| Some((name.strip_prefix("TF_VAR_")?, text)))
        {
            variables.set_text(name, text, true);
        }
        for name in tfvars::list_automatic_files(&self.working_directory)?
            .iter()
            .filter(|name| *name != NULL_INPUTS_FILE)
        {
            let precedes_null_inputs = !name.contains(".auto.tfvars") || name.as_str() < NULL_INPUTS_FILE;
            self.read_variable_file(&mut variables, name, precedes_null_inputs, &self.config.span)?;
        }
        for (source, span) in &sources {
            match source {
                VariableSource::File(path) => self.read_variable_file(&mut variables, path, false, span)?,
                VariableSource::Text { name, text } => variables.set_text(name, text, false),
                VariableSource::Value { name, value } => variables.set_value(name, Ok(value.clone()), false),
            }
        }
        Ok(variables)
    }

    fn read_variable_file(
        &self,
        variables: &mut UnitVariables,
        path: &str,
        precedes_null_inputs: bool,
        span: &Span,
    ) -> Result<(), Diagnostics> {
        let text = config::read_text(&self.working_directory, path).map_err(|error| vec![error.at(span)])?;
        // Errors name the user's file instead of its copy.
        let original = Some(self.config.directory.join(path)).filter(|original| original.exists());
        let name = original.unwrap_or_else(|| self.working_directory.join(path));
        let name = name.strip_prefix(&self.run.root).unwrap_or(&name).to_string_lossy();
        for (name, assignment) in tfvars::parse_file(&name, &text)? {
            variables.set_value(&name, Ok(assignment.value), precedes_null_inputs);
        }
        Ok(())
    }
}

impl UnitVariables {
    fn set_text(&mut self, name: &str, text: &str, precedes_null_inputs: bool) {
        if let Some(variable) = self.declarations.get(name) {
            let value = tfvars::parse_argument(name, text, &variable.constraint.ty, variable.typed);
            self.set_value(name, value, precedes_null_inputs);
        }
    }

    fn set_value(&mut self, name: &str, value: Result<Value, Diagnostics>, precedes_null_inputs: bool) {
        self.overrides.insert(name.into(), Override { value, precedes_null_inputs });
    }

    /// Returns an object with the unconverted value of each declared variable that has one. `inputs` is an object
    /// whose values may be unknown or marked, and `span` is its expression.
    pub fn resolve_inputs(&self, inputs: &Value, span: &Span) -> Result<Value, Diagnostics> {
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for (name, variable) in &self.declarations {
            let input = match inputs.is_known() {
                true => inputs.get(name).map(|input| input.marked(inputs.marks())),
                false => Some(Value::unknown(Type::Dynamic).marked(inputs.marks())),
            };
            match self.resolve_variable(variable, input.as_ref(), span) {
                Ok(value) => values.extend(value.map(|value| (name.clone(), value))),
                Err(found) => errors.extend(found),
            }
        }
        if errors.is_empty() { Ok(Value::object(values)) } else { Err(errors) }
    }

    /// Returns the unconverted value of `variable`, whose entry in `inputs` is `input`, at `span`.
    pub fn resolve_variable(
        &self,
        variable: &Variable,
        input: Option<&Value>,
        span: &Span,
    ) -> Result<Option<Value>, Diagnostics> {
        let is_null = input.is_some_and(Value::is_null);
        if let Some(given) =
            self.overrides.get(&variable.name).filter(|given| !(is_null && given.precedes_null_inputs))
        {
            return given.value.clone().map(Some);
        }
        input.map(|input| convert_input(variable, input)).transpose().map_err(|errors| {
            let reason = errors.first().map_or("", |error| error.summary.as_str());
            let detail = format!(
                "The input {:?} is passed as text, which is parsed as an expression because of the variable's type. \
                 That failed: {reason}.",
                variable.name.as_str()
            );
            vec![Diagnostic::error("Invalid input", detail).at(span).with_label(&variable.span, "declared here")]
        })
    }
}

/// Returns the `TF_VAR_*` variable of each known, non-null entry of the object `inputs`.
pub fn format_input_variables(inputs: &Value) -> Environment {
    let entries = inputs.entries().unwrap_or_default().iter().filter(|(_, input)| !input.is_null());
    entries.filter_map(|(name, input)| Some((format!("TF_VAR_{name}"), format_input(input)?))).collect()
}

/// Returns a string as it is and any other value as JSON, or `None` if `input` is not wholly known.
fn format_input(input: &Value) -> Option<String> {
    match input.as_str() {
        Some(text) => Some(text.into()),
        None => encode_untyped(&input.unmarked_deep()).ok().map(|json| escape_interpolations(&json)),
    }
}

fn escape_interpolations(text: &str) -> String {
    text.replace("$${", "${").replace("${", "$${")
}

/// Returns what Terraform reads from the environment variable of `input`.
fn convert_input(variable: &Variable, input: &Value) -> Result<Value, Diagnostics> {
    let ty = &variable.constraint.ty;
    if input.is_null() {
        return Ok(Value::null(Type::Dynamic));
    }
    let is_text = !variable.typed || matches!(ty, Type::String | Type::Number | Type::Bool);
    if !is_text && input.ty() != Type::String {
        return round_trip_json(&variable.name, input);
    }
    let value = match format_input(input) {
        Some(text) => tfvars::parse_argument(&variable.name, &text, ty, variable.typed)?,
        None if !is_text => Value::unknown(Type::Dynamic),
        None if input.ty() == Type::String => input.clone(),
        None if input.is_not_null() => Value::unknown_not_null(Type::String),
        None => Value::unknown(Type::String),
    };
    Ok(value.marked(input.deep_marks()))
}

/// Returns the result of parsing the JSON of `value` as an expression, keeping its unknown parts and marks.
fn round_trip_json(name: &str, value: &Value) -> Result<Value, Diagnostics> {
    let convert_elements = |elements: &[Value]| -> Result<Value, Diagnostics> {
        Ok(Value::tuple(
            elements.iter().map(|element| round_trip_json(name, element)).collect::<Result<_, _>>()?,
        ))
    };
    let converted = match value.kind() {
        Kind::Null(_) => Value::null(Type::Dynamic),
        Kind::Unknown(_) if matches!(value.ty(), Type::String | Type::Number | Type::Bool) => value.clone(),
        Kind::Unknown(_) if value.is_not_null() => Value::unknown_not_null(Type::Dynamic),
        Kind::Unknown(_) => Value::unknown(Type::Dynamic),
        // The order and the number of its elements are not known.
        Kind::Set(_) if !value.is_wholly_known() => Value::unknown(Type::Dynamic),
        // Template directives are not escaped.
        Kind::String(text) if text.contains("%{") || text.contains("$${") => {
            let json = encode_untyped(&value.unmarked()).unwrap_or_default();
            tfvars::parse_argument(name, &escape_interpolations(&json), &Type::Dynamic, true)?
        }
        _ if let Some(elements) = value.elements() => convert_elements(elements)?,
        _ if let Some(entries) = value.entries() => {
            let entries = entries.iter().map(|(key, entry)| Ok((key.clone(), round_trip_json(name, entry)?)));
            Value::object(entries.collect::<Result<Vec<_>, Diagnostics>>()?)
        }
        _ => value.clone(),
    };
    Ok(converted.marked(value.marks()))
}
