//! `templatefile` and `templatestring`.

use super::TemplateKind;
use super::cache::CompileCache;
use super::error::{CallError, CallResult};
use super::files::read_text;
use super::table::{Arg, Call, Effect, FunctionTable};
use crate::eval::eval_nested;
use crate::{
    Diagnostic, Diagnostics, Expr, Host, ProviderCall, Reference, Scope, Type, Value, is_identifier,
    parse_template,
};

struct Template {
    expr: Expr,
    references: Vec<Reference>,
}

/// The scope of a template, in which only `variables` are defined.
struct TemplateScope<'a> {
    kind: TemplateKind,
    variables: &'a Value,
    outer: &'a dyn Scope,
}

thread_local! {
    static TEMPLATES: CompileCache<Template> = CompileCache::new();
}

pub(super) fn register_functions(table: &mut FunctionTable) {
    table
        .add_function("templatefile", render_template_file)
        .allow_null_result()
        .allow_varying_result()
        .with_effect(Effect::ReadsFiles);
    table
        .add_function("templatestring", render_template_string)
        .with_result_type(Type::String)
        .allow_varying_result();
}

/// A template that consists of a single interpolation may evaluate to any type.
fn render_template_file(path: Arg<&str>, variables: Arg<&Value>, call: Call) -> CallResult<Value> {
    render_template(TemplateKind::File, path.with_value(&read_text(path, call)?), variables, call)
}

/// Unlike other string parameters, `source` does not accept a number or a bool.
fn render_template_string(source: Arg<&Value>, variables: Arg<&Value>, call: Call) -> CallResult<Value> {
    let source = source.with_value(source.value.as_str().ok_or_else(|| source.build_type_error("a string"))?);
    source
        .with_value(&render_template(TemplateKind::String, source, variables, call)?)
        .convert_to_type(&Type::String)
}

fn render_template(
    kind: TemplateKind,
    source: Arg<&str>,
    variables: Arg<&Value>,
    call: Call,
) -> CallResult<Value> {
    if call.scope.template_kind().is_some() {
        return Err(CallError::new("a template cannot render another template"));
    }
    let template = TEMPLATES.with(|templates| templates.get_or_compile(&source, Template::parse));
    let template = template.map_err(|diagnostics| build_template_error(source, &diagnostics))?;
    template.check_variables(variables)?;
    let scope = TemplateScope { kind, variables: &variables, outer: call.scope };
    let (result, is_fatal) = eval_nested(&template.expr, &scope);
    match result {
        Ok(result) if result.is_null() => Err(source.build_error("the template's result is null")),
        Ok(result) => Ok(result),
        Err(diagnostics) if is_fatal => Err(build_template_error(source, &diagnostics).into_fatal()),
        Err(diagnostics) => Err(build_template_error(source, &diagnostics)),
    }
}

/// Converts the first of a template's `diagnostics` to an error in the `source` argument.
fn build_template_error(source: Arg<&str>, diagnostics: &[Diagnostic]) -> CallError {
    let Some(first) = diagnostics.first() else { return source.build_error("the template is invalid") };
    let start = first.span.as_ref().map(|span| span.start());
    let location =
        start.map(|start| format!(" at line {}, column {}", start.line, start.column)).unwrap_or_default();
    let detail = format!("{}; {}", first.summary, first.detail.trim_end_matches('.'));
    source.build_error(format!("the template has an error{location}")).with_detail(detail)
}

impl Template {
    fn parse(source: &str) -> Result<Self, Vec<Diagnostic>> {
        let expr = parse_template("template", source)?;
        Ok(Self { references: expr.collect_references(), expr })
    }

    /// Checks that `variables` defines every referenced name, including those in unevaluated branches.
    fn check_variables(&self, variables: Arg<&Value>) -> CallResult<()> {
        let entries = variables.entries().ok_or_else(|| variables.build_type_error("a map or object"))?;
        if let Some((name, _)) = entries.iter().find(|(name, _)| !is_identifier(name)) {
            return Err(variables
                .build_error("the name of a variable is not an identifier")
                .with_detail(format!("{name:?}")));
        }
        match self.references.iter().find(|reference| variables.get(&reference.root).is_none()) {
            Some(Reference { root, span, .. }) => {
                let message =
                    format!("a variable used on line {} of the template is missing", span.start().line);
                Err(variables.build_error(message).with_detail(root))
            }
            None => Ok(()),
        }
    }
}

impl Scope for TemplateScope<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        let missing = || Diagnostic::error("Unknown variable", "The template was not given this variable.");
        let value = self.variables.get(&reference.root).ok_or_else(|| missing().at(&reference.span))?;
        Ok((value.clone(), 0))
    }

    fn host(&self) -> &Host {
        self.outer.host()
    }

    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        self.outer.call_provider(call)
    }

    fn get_function_names(&self) -> &[&str] {
        self.outer.get_function_names()
    }

    fn record_file_read(&self, path: &std::path::Path) {
        self.outer.record_file_read(path);
    }

    fn template_kind(&self) -> Option<TemplateKind> {
        Some(self.kind)
    }
}
