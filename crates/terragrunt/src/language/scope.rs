//! The variables and functions of an expression in a Terragrunt file.

use std::path::Path;

use lang::{Diagnostic, Diagnostics, Expr, Host, ProviderCall, Reference, Scope, Str, Type, Value};

use super::evaluation::Evaluation;
use super::frame::Frame;
use super::functions;
use crate::paths::normalize_path;

/// The part of a file that is being evaluated. Each may refer to the results of the earlier ones.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Include,
    Feature,
    Locals,
    Dependency,
    Settings,
}

/// The scope of the expressions of one file.
#[derive(Clone, Copy)]
pub(super) struct FileScope<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub frame: &'a Frame,
    pub stage: Stage,
    /// Further variables, such as `each`.
    pub variables: &'a [(&'static str, Value)],
}

type Resolved = Result<(Value, usize), Diagnostics>;

pub(super) fn build_unknown() -> Value {
    Value::unknown(Type::Dynamic)
}

impl<'a> FileScope<'a> {
    pub fn with_variables<'s>(&self, variables: &'s [(&'static str, Value)]) -> FileScope<'s>
    where
        'a: 's,
    {
        FileScope { evaluation: self.evaluation, frame: self.frame, stage: self.stage, variables }
    }

    /// Evaluates `expr`. If that fails, the errors are reported and the result is unknown.
    pub fn evaluate_expr(&self, expr: &Expr) -> Value {
        lang::eval_expr(expr, self).unwrap_or_else(|errors| {
            self.evaluation.diagnostics.borrow_mut().extend(errors);
            build_unknown()
        })
    }

    /// Reports `error`, and returns an unknown to continue with.
    pub fn report_error(&self, error: Diagnostic) -> Value {
        self.evaluation.report_error(error);
        build_unknown()
    }

    fn resolve_local(&self, reference: &Reference) -> Resolved {
        let Some(name) = get_name(reference, 0) else { return Ok((self.frame.build_locals(), 0)) };
        if let Some(value) = self.frame.locals.borrow().get(name) {
            return Ok((value.clone(), 1));
        }
        let names = self.frame.file.locals.iter().map(|local| local.name.as_str());
        if names.clone().any(|declared| *name == declared) {
            // The local is on a cycle, which has been reported.
            return Ok((build_unknown(), 1));
        }
        let detail = format!("This file declares no local named {name:?}.");
        Err(Diagnostic::error("Undeclared local", detail)
            .at(&reference.span)
            .with_suggestion(name, names)
            .into())
    }

    /// Resolves a reference to one of the labeled blocks in `blocks`.
    fn resolve_block(&self, reference: &Reference, blocks: &Value) -> Resolved {
        let is_incomplete = self.evaluation.is_incomplete.get();
        match get_name(reference, 0) {
            None if is_incomplete => Ok((build_unknown(), 0)),
            None => Ok((blocks.clone(), 0)),
            Some(name) if let Some(block) = blocks.get(name) => Ok((block.clone(), 1)),
            Some(_) if is_incomplete => Ok((build_unknown(), 0)),
            Some(name) => {
                let (kind, labels) = (&reference.root, blocks.entries().unwrap_or_default());
                let error = Diagnostic::error(
                    format!("Undeclared {kind}"),
                    format!("No {kind} block has the label {name:?}."),
                );
                Err(error
                    .at(&reference.span)
                    .with_suggestion(name, labels.iter().map(|(label, _)| label.as_str()))
                    .into())
            }
        }
    }

    fn resolve_include(&self, reference: &Reference) -> Resolved {
        let evaluation = self.evaluation;
        let get_label =
            |frame: &'a Frame| frame.include.as_ref().map_or("", |include| include.label.as_str());
        let includes = if self.frame.include.is_none() { evaluation.get_includes() } else { &[] };
        // An include without a label is the variable itself, if it is the only one.
        let (frame, consumed) = match (includes, get_name(reference, 0)) {
            ([only], _) if get_label(only).is_empty() => (Some(only), 0),
            (_, Some(name)) => (includes.iter().find(|frame| *name == get_label(frame)), 1),
            (_, None) if evaluation.is_incomplete.get() => return Ok((build_unknown(), 0)),
            (_, None) => {
                let exposed = includes.iter().filter(|frame| frame.is_exposed());
                let entries =
                    exposed.map(|frame| (get_label(frame).into(), evaluation.export_frame(frame, None)));
                return Ok((Value::object(entries), 0));
            }
        };
        match frame {
            Some(frame) if frame.is_exposed() => {
                Ok((evaluation.export_frame(frame, get_name(reference, consumed)), consumed))
            }
            Some(_) => {
                let detail = "Set expose = true in the include block to refer to the included file.";
                Err(Diagnostic::error("Include is not exposed", detail).at(&reference.span).into())
            }
            None => self.resolve_block(
                reference,
                &Value::object(includes.iter().map(|frame| (get_label(frame).into(), build_unknown()))),
            ),
        }
    }

    fn resolve_dependency(&self, reference: &Reference) -> Resolved {
        if get_name(reference, 1).is_some_and(|name| *name == "inputs") {
            let detail = "Terragrunt 1.0 removed the inputs of a dependency. Read its outputs instead.";
            return Err(Diagnostic::error("Unsupported attribute", detail).at(&reference.span).into());
        }
        let (block, consumed) =
            self.resolve_block(reference, &self.evaluation.get_dependencies(self.frame))?;
        if let [Some(label), Some(attribute), Some(name)] = [0, 1, 2].map(|index| get_name(reference, index))
            && *attribute == "outputs"
            && let Some(outputs) = block.get("outputs").filter(|outputs| outputs.marks().is_empty())
            && let Some(entries) = outputs.entries().filter(|_| outputs.get(name).is_none())
        {
            let detail =
                format!("The dependency {label:?} has no output named {name:?}, or its value is null.");
            let error = Diagnostic::error("Missing output", detail).at(&reference.span);
            let error = error.with_suggestion(name, entries.iter().map(|(name, _)| name.as_str()));
            let note =
                "mock_outputs sets it, but mocks are never planned or applied. Use try() for a default.";
            return Err(
                if self.evaluation.has_mock(label, name) { error.with_note(note) } else { error }.into()
            );
        }
        Ok((block, consumed))
    }

    fn resolve_values(&self, reference: &Reference) -> Resolved {
        match &self.evaluation.values {
            Some(values) => Ok((values.clone(), 0)),
            None if self.evaluation.request.tree.is_sandboxed() => Ok((build_unknown(), 0)),
            None => {
                let name = self.evaluation.own.file.root.span.file_name();
                let detail = format!(
                    "There is no terragrunt.values.hcl beside {name}. A stack file generates it from values."
                );
                Err(Diagnostic::error("No values", detail).at(&reference.span).into())
            }
        }
    }
}

/// Returns the name in step `index` of `reference`, if that is `.name` or `["name"]`.
pub(super) fn get_name(reference: &Reference, index: usize) -> Option<&Str> {
    match reference.steps.get(index)? {
        lang::Step::Attr(name) | lang::Step::Key(name) => Some(name),
        lang::Step::Index(_) => None,
    }
}

impl Scope for FileScope<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Resolved {
        let root = reference.root.as_str();
        if let Some((_, value)) = self.variables.iter().find(|(name, _)| *name == root) {
            return Ok((value.clone(), 0));
        }
        let fail = |summary: &str, detail: String| Diagnostic::error(summary, detail).at(&reference.span);
        match root {
            "values" => self.resolve_values(reference),
            "include" if self.stage > Stage::Include => self.resolve_include(reference),
            "feature" if let Some(features) = self.frame.features.get() => {
                self.resolve_block(reference, features)
            }
            "local" if self.stage >= Stage::Locals => self.resolve_local(reference),
            "dependency" if self.stage > Stage::Dependency => self.resolve_dependency(reference),
            "include" | "feature" | "local" | "dependency" => {
                let order = "include, feature, locals, dependency, and then everything else";
                let detail =
                    format!("{root:?} is not available here. Blocks are evaluated in this order: {order}.");
                Err(fail("Reference not allowed", detail).into())
            }
            "path" | "commands" => {
                let detail = format!(
                    "The variable {root:?} is an experiment of Terragrunt that Cairn does not support."
                );
                Err(fail("Unknown variable", detail).into())
            }
            _ => {
                let error = fail("Unknown variable", format!("There is no variable named {root:?}."));
                Err(error
                    .with_suggestion(root, ["local", "dependency", "feature", "include", "values"])
                    .into())
            }
        }
    }

    fn host(&self) -> &Host {
        &self.frame.host
    }

    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        functions::call_function(self, &call)
    }

    fn get_function_names(&self) -> &[&str] {
        functions::list_function_names()
    }

    fn has_suppressible_errors(&self) -> bool {
        true
    }

    fn record_file_read(&self, path: &Path) {
        let mut record = self.evaluation.record.borrow_mut();
        record.read_files.insert(normalize_path(path));
        // A hook or another unit may write the file during the run.
        record.is_varying = true;
    }
}
