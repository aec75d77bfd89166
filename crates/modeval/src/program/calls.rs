//! Checks each `module` block against the module that it calls.

use config::module::{Module, ModuleCall};
use config::tree::ModuleTree;
use lang::{Diagnostic, Diagnostics, Dialect};

/// Checks the arguments of every call in `tree`. Warnings about deprecated variables go to `deprecations`.
pub(super) fn check_calls(tree: &ModuleTree, diagnostics: &mut Diagnostics, deprecations: &mut Diagnostics) {
    for (name, call) in &tree.module.calls {
        let Some(called) = tree.children.get(name).filter(|called| !called.module.incomplete) else {
            continue;
        };
        check_arguments(call, &called.module, diagnostics);
        if called.reports_deprecations {
            deprecations.extend(find_deprecated_arguments(call, &called.module));
        }
    }
}

fn find_deprecated_arguments(call: &ModuleCall, called: &Module) -> Diagnostics {
    let summary = match called.dialect {
        Dialect::Terraform => "Deprecated variable got a value",
        Dialect::OpenTofu => "Variable marked as deprecated by the module author",
    };
    let warnings = call.arguments.iter().filter_map(|(name, argument)| {
        let advice = called.variables.get(name)?.deprecated.as_ref()?;
        Some(Diagnostic::warning(summary, &**advice).at(&argument.name_span))
    });
    warnings.collect()
}

fn check_arguments(call: &ModuleCall, called: &Module, diagnostics: &mut Diagnostics) {
    let module = &call.name;
    for (name, argument) in &call.arguments {
        match called.variables.get(name) {
            Some(variable) => {
                diagnostics.extend(variable.find_ignored_attributes(&argument.expr, called.dialect))
            }
            None => diagnostics.push(
                Diagnostic::error(
                    "Unsupported argument",
                    format!("module.{module} has no variable \"{name}\"."),
                )
                .at(&argument.name_span)
                .with_suggestion(name, called.variables.keys().map(|known| &**known))
                .with_suggested_declaration(|name| Some(&called.variables.get(name)?.span)),
            ),
        }
    }
    for (name, variable) in &called.variables {
        if variable.default.is_none() && !call.arguments.contains_key(name) {
            let detail = format!("module.{module} needs a value for \"{name}\", which has no default.");
            let error = Diagnostic::error("Missing required argument", detail).at(&call.span);
            diagnostics.push(error.at_input(None, &variable.span));
        }
    }
}
