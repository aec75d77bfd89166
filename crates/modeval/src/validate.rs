//! Checks each module of a tree once, with every variable and resource unknown.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::module::{
    IgnoreChanges, Import, ImportId, ModuleCall, ProviderBlock, Resource, Variable, prepare_argument_value,
};
use foldhash::HashSet;
use futures::future::BoxFuture;
use lang::{Diagnostic, Failed, Marks, Path, Phase, Span, Step, Type, Value};
use stackaddrs::Mode;

use crate::eval::{Bindings, EvalContext, Outcome, RepetitionData, ResourceEvaluator};
use crate::program::{Item, NodeId};
use crate::resource::{ProvisionerRunner, ResourceContext, validate_config};
use crate::{Environment, Instance, Observer, Program, locate_diagnostics, prepare_variable_value};

/// Reports every error that is detectable without variable values or state. It starts
/// providers, but does not configure them.
///
/// Before a plan, pass `provider_blocks: false`: planning checks those blocks with their real values.
pub async fn validate_program(
    program: &Arc<Program>,
    environment: &Arc<Environment>,
    observer: Arc<dyn Observer>,
    provider_blocks: bool,
) -> Result<(), Failed> {
    let instance = Instance {
        component: stackaddrs::ComponentInstance::main(),
        allows_provider_deferral: true,
        program: program.clone(),
        environment: environment.clone(),
        observer,
        paths: crate::InstancePaths::default(),
        providers: None,
        exchange: None,
        inputs: BTreeMap::new(),
        input_spans: BTreeMap::new(),
        locate_input: None,
    };
    let root = EvalContext::start_run(instance, Phase::Validate, Arc::new(Validator));
    let used_providers: HashSet<_> =
        program.iter_resources().filter_map(|(_, block)| program.provider_blocks.get(&block.slot)).collect();
    let mut seen = HashSet::default();
    let mut tasks = Vec::new();
    for (id, module) in program.modules.iter().enumerate() {
        if seen.insert(Arc::as_ptr(&module.outline).addr()) {
            let cx = if id == 0 { root.clone() } else { root.with_detached_frame(id) };
            tasks.extend(module.nodes.clone().map(|node| {
                promising::spawn(cx.clone().validate_node(
                    node,
                    used_providers.contains(&node),
                    provider_blocks,
                ))
            }));
        }
    }
    let outcome = root.join_tasks(tasks).await.and(if program.is_valid { Ok(()) } else { Err(Failed) });
    if outcome.is_ok()
        && let (outputs, Ok(())) = root.evaluate_outputs(|_| false).await
    {
        program.output_type.get_or_init(|| Value::object(outputs).ty());
    }
    root.finish_run(outcome).await
}

struct Validator;

impl ResourceEvaluator for Validator {
    fn evaluate_resource(
        self: Arc<Self>,
        cx: EvalContext,
        node: NodeId,
    ) -> BoxFuture<'static, Outcome<Value>> {
        Box::pin(async move {
            let ty = EvalContext { is_advisory: false, ..cx }.resolve_node_type(node).await?;
            if ty.mode == Mode::List {
                return Ok(crate::query::build_list_value(Value::unknown(Type::Dynamic)));
            }
            Ok(ty.build_unknown().marked(if ty.mode == Mode::Ephemeral {
                Marks::EPHEMERAL
            } else {
                Marks::NONE
            }))
        })
    }
}

impl EvalContext {
    async fn validate_node(self, node: NodeId, is_used_provider: bool, provider_blocks: bool) -> Outcome<()> {
        match &self.node(node).item {
            Item::Variable(_) | Item::Local(_) | Item::Output(_) | Item::Check(_) => {
                self.get_value(node).await.map(drop)
            }
            Item::Resource(decl) => Box::pin(self.validate_resource(node, decl)).await,
            Item::Call(decl) => Box::pin(self.validate_call(node, decl)).await,
            // An empty block may receive its settings from the environment or from a calling module.
            Item::Provider(decl) if decl.is_empty || !is_used_provider => {
                self.get_expansion(node).await.map(drop)
            }
            Item::Provider(decl) => Box::pin(self.validate_provider(node, decl, provider_blocks)).await,
            Item::Import(decl) => Box::pin(self.validate_import(decl)).await,
            Item::WholeModule => Box::pin(self.validate_removed_blocks()).await,
        }
    }

    async fn validate_call(&self, node: NodeId, decl: &ModuleCall) -> Outcome<()> {
        let mut outcome = self.get_expansion(node).await.map(drop);
        let bindings = Bindings::from_repetition(RepetitionData::unknown(&decl.repetition));
        let called = self.node(node).callee.map(|module| self.with_detached_frame(module));
        for (name, argument) in &decl.arguments {
            outcome =
                outcome.and(match (self.evaluate_expression(&argument.expr, &bindings).await, &called) {
                    (Ok(given), Some(called)) => {
                        let locals = &self.outline().module().locals;
                        let prepare =
                            |decl: &Variable| prepare_argument_value(decl, given, &argument.expr, locals);
                        called.validate_argument(name, prepare, &argument.expr.span).await
                    }
                    (given, _) => given.map(drop),
                });
        }
        let Some(called) = called else { return outcome };
        for (name, variable) in &called.outline().module().variables {
            if variable.default.is_some()
                && !variable.validations.is_empty()
                && !decl.arguments.contains_key(name)
            {
                let prepare = |variable: &Variable| prepare_variable_value(variable, None, None);
                outcome = outcome.and(called.validate_argument(name, prepare, &decl.span).await);
            }
        }
        outcome
    }

    /// Validates the value that `prepare` computes for the variable `name`.
    async fn validate_argument(
        &self,
        name: &str,
        prepare: impl FnOnce(&Variable) -> Result<Value, lang::Diagnostic>,
        span: &Span,
    ) -> Outcome<()> {
        let outline = self.outline();
        let Some((item, decl)) = outline.variables.get(name).zip(outline.module().variables.get(name)) else {
            return Ok(());
        };
        let value = prepare(decl).map_err(|error| self.report_error(error))?;
        if value.is_known() {
            self.check_variable(self.get_node_id(*item), decl, &value, span).await
        } else {
            Ok(())
        }
    }

    async fn validate_resource(&self, node: NodeId, decl: &Arc<Resource>) -> Outcome<()> {
        let expansion = self.get_expansion(node).await.map(drop);
        let this = self.get_value(node).await?.clone();
        let resource = ResourceContext::new(
            self,
            &self.resolve_node_type(node).await?,
            decl,
            None,
            RepetitionData::unknown(&decl.repetition),
        );
        let provisioning = ProvisionerRunner {
            cx: self,
            provisioners: &decl.provisioners,
            connection: decl.connection.as_ref(),
            bindings: Bindings { self_value: Some(this.clone()), ..resource.bindings.clone() },
        };
        let body = async {
            match decl.addr.mode {
                _ if decl.is_placeholder => Ok(()),
                Mode::List => Box::pin(resource.validate_list()).await,
                _ => validate_config(&resource, &resource.evaluate_config().await?).await,
            }
        };
        let mut conditions = Ok(());
        for trigger in &decl.lifecycle.action_triggers {
            conditions = conditions.and(resource.evaluate_trigger_condition(trigger, &this).await.map(drop));
        }
        expansion
            .and(conditions)
            .and(body.await)
            .and(resource.check_preconditions().await)
            .and(resource.check_postconditions(&this).await)
            .and(provisioning.validate_provisioners().await)
            .and(self.evaluate_prevent_destroy(decl).await.map(drop))
            .and(validate_ignore_changes(&resource, decl))
    }

    async fn validate_provider(
        &self,
        node: NodeId,
        decl: &ProviderBlock,
        validate_with_provider: bool,
    ) -> Outcome<()> {
        self.get_expansion(node).await?;
        let source = self.outline().module().resolve_provider_source(&decl.name.local_name);
        let (plugin, schema) = self.load_plugin(&source, Some(&decl.span)).await?;
        let bindings = Bindings::from_repetition(RepetitionData::unknown(&decl.repetition));
        let config = self.decode_body(&decl.body, schema.provider(), &bindings).await?;
        if !validate_with_provider {
            return Ok(());
        }
        let config = schema.provider().mark_sensitive(&config);
        let reply = plugin.validate_provider(config.clone()).await;
        self.report_diagnostics(locate_diagnostics(reply.diagnostics, &decl.body, &[&config]))
    }

    async fn validate_import(&self, decl: &Import) -> Outcome<()> {
        let (ImportId::Id(id) | ImportId::Identity(id)) = &decl.id;
        let mut outcome = Ok(());
        if let Some(for_each) = &decl.for_each {
            outcome = self.evaluate_expression(for_each, &Bindings::default()).await.map(drop);
        }
        let key = self.evaluate_expression(id, &Bindings::default()).await?;
        let target = self.program().find_resource(&self.program().get_import_target(self.module(), decl));
        if let Some((node, _)) = target.filter(|_| key.is_wholly_known()) {
            self.convert_import_key(decl, node, key).await?;
        }
        outcome
    }

    async fn validate_removed_blocks(&self) -> Outcome<()> {
        let mut outcome = Ok(());
        for removed in &self.outline().module().removed {
            let (provisioners, connection) = (&removed.provisioners[..], removed.connection.as_ref());
            let provisioning =
                ProvisionerRunner { cx: self, provisioners, connection, bindings: Bindings::default() };
            outcome = outcome.and(provisioning.validate_provisioners().await);
        }
        outcome
    }
}

fn validate_ignore_changes(resource: &ResourceContext, decl: &Resource) -> Outcome<()> {
    let IgnoreChanges::Paths(paths) = &decl.lifecycle.ignore_changes else { return Ok(()) };
    let block = resource.ty.block();
    resource.cx.report_diagnostics(paths.iter().filter_map(|(path, span)| {
        let attribute = path.0.first().and_then(Step::name).and_then(|name| block.attributes.get(name));
        let problem = match find_missing_attribute(block.ty(), path) {
            Some(name) => {
                let detail = format!(
                    "ignore_changes names \"{name}\", which a {} does not have there.",
                    resource.ty.name
                );
                let known = block.attributes.keys().chain(block.blocks.keys()).map(|known| &**known);
                Diagnostic::error("Unsupported attribute", detail).with_suggestion(name, known)
            }
            None if attribute.is_some_and(|attribute| attribute.computed && !attribute.optional) => {
                let detail =
                    "Only the provider sets this attribute, so there is no configured value to ignore.";
                Diagnostic::warning("Redundant ignore_changes element", detail)
            }
            None => return None,
        };
        Some(problem.at(span))
    }))
}

/// Returns the first attribute name in `path` that the corresponding object type in `ty` lacks.
fn find_missing_attribute<'p>(mut ty: &Type, path: &'p Path) -> Option<&'p str> {
    for step in &path.0 {
        ty = match (ty, step.name()) {
            (Type::Object(_), Some(name)) => match ty.attribute(name) {
                Some(inner) => inner,
                None => return Some(name),
            },
            _ => ty.element()?,
        };
    }
    None
}
