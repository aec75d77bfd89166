//! Evaluates `list` blocks, which discover existing objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Diagnostic, Expr, Marks, Type, Value, convert_value};
use parking_lot::Mutex;
use providers::{ListRequest, ListedObject};
use stackaddrs::{Mode, Resource, ResourceInstance, Target};

use crate::Program;
use crate::eval::{EvalContext, Outcome};
use crate::generate::format_import_block;
use crate::program::NodeId;
use crate::resource::{ResourceClient, ResourceContext, ResourceType};

const DEFAULT_LIMIT: i64 = 100;

/// The settings and the collected results of one query.
#[derive(Debug, Default)]
pub struct Query {
    generates_config: bool,
    results: Mutex<BTreeMap<ResourceInstance, ListResult>>,
}

/// The result of one instance of a `list` block.
#[derive(Clone, Debug)]
pub struct ListResult {
    /// The address of the instance.
    pub addr: ResourceInstance,
    /// The value of its `config` block, with marks.
    pub config: Value,
    /// The version of the resource type's identity schema.
    pub identity_version: u64,
    /// The objects, in the provider's order.
    pub objects: Vec<FoundObject>,
}

/// An existing object that a `list` block found.
#[derive(Clone, Debug)]
pub struct FoundObject {
    /// The provider's label for the object.
    pub display_name: String,
    /// The object's resource identity.
    pub identity: Value,
    /// The whole object with its sensitive marks, or null unless it was requested.
    pub state: Value,
    /// The generated `resource` block.
    pub resource_block: Option<String>,
    /// The generated `import` block.
    pub import_block: Option<String>,
}

impl Query {
    /// Creates a query. If `generates_config` is set, it generates a `resource` and an `import` block per object.
    pub fn new(generates_config: bool) -> Self {
        Self { generates_config, ..Self::default() }
    }

    /// Takes the results, sorted by address.
    pub fn take_results(&self) -> Vec<ListResult> {
        std::mem::take(&mut *self.results.lock()).into_values().collect()
    }

    /// Returns the address of each `list` block of `program`.
    pub(crate) fn list_targets(program: &Program) -> Vec<Target> {
        let lists = program.module().resources.keys().filter(|addr| addr.mode == Mode::List);
        lists.map(|addr| Target { resource: Some((addr.clone(), None)), ..Target::default() }).collect()
    }

    /// Evaluates every `list` block.
    pub(crate) async fn run_lists(root: &EvalContext) -> Outcome<()> {
        let lists = root.program().iter_resources().filter(|(_, block)| block.mode() == Mode::List);
        let started: Vec<_> = lists.map(|(node, _)| root.start_evaluation(node)).collect();
        if started.is_empty() {
            let detail =
                "No `list` block is declared in a .tfquery.hcl or .tfquery.json file of the root module.";
            return Err(root.report_error(Diagnostic::error("No resources to query", detail)));
        }
        let mut outcome = Ok(());
        for value in started {
            outcome = outcome.and(root.unwrap_promise(value.await).map(drop));
        }
        outcome
    }

    /// Returns the value of the `list` block `node`, and records the result of each instance.
    pub(crate) async fn evaluate_list(self: &Arc<Self>, cx: &EvalContext, node: NodeId) -> Outcome<Value> {
        let (block, ty) = (cx.get_resource_node(node)?, cx.resolve_node_type(node).await?);
        let managed = Resource { mode: Mode::Managed, ..block.decl.addr.clone() };
        let object_type = cx.resolve_resource_type(&managed, &block.slot, Some(&block.decl)).await?;
        let expansion = cx.get_expansion(node).await?;
        let jobs = expansion.iter_instances().enumerate().map(|(position, (key, each))| {
            let mut target = managed.clone();
            if key.is_some() {
                target.name = format!("{}_{position}", target.name).into();
            }
            let list = ResourceContext::new(cx, &ty, &block.decl, key, each);
            let (query, object_type) = (self.clone(), object_type.clone());
            move || async move {
                let list = list.select_provider_instance(node, None).await?;
                query.evaluate_instance(&list, &object_type, &target).await
            }
        });
        Ok(expansion.assemble_value(cx.run_jobs(jobs.collect()).await?))
    }

    /// Generated blocks are named after `target`, with the index of their object as a suffix.
    async fn evaluate_instance(
        &self,
        list: &ResourceContext,
        object_type: &ResourceType,
        target: &Resource,
    ) -> Outcome<Value> {
        let mut request = list.build_list_request().await?;
        let arguments = [&request.config, &request.include_resource, &request.limit];
        if list.addr.instance.has_unknown_key() || !arguments.iter().all(|value| value.is_wholly_known()) {
            return Err(list.report_unknown_config());
        }
        if self.generates_config {
            request.include_resource = Value::bool(true);
        }
        let (client, config) = (ResourceClient::connect(list).await?, list.mark_all_secrets(&request.config));
        let mut objects = Vec::new();
        for (index, listed) in client.list_objects(request).await?.into_iter().enumerate() {
            let ListedObject { display_name, identity, state } = listed;
            if self.generates_config {
                crate::generate::declassify_set_members(object_type.block(), &state);
            }
            let state = object_type.block().mark_sensitive(&state);
            let mut object =
                FoundObject { display_name, identity, state, resource_block: None, import_block: None };
            if self.generates_config {
                let addr = Resource { name: format!("{}_{index}", target.name).into(), ..target.clone() };
                let (generated, provider) =
                    (client.generate_config(object_type, &object.state, true).await?, &list.decl()?.provider);
                object.resource_block = Some(generated.format_block(&addr, Some(provider), &[]));
                object.import_block = Some(format_import_block(&addr, provider, &object.identity));
            }
            objects.push(object);
        }
        let value = build_list_value(Value::tuple(objects.iter().map(FoundObject::to_value).collect()));
        let identity_version = object_type.schema.identity.as_ref().map_or(0, |schema| schema.version);
        let addr = list.addr.instance.clone();
        self.results.lock().insert(addr.clone(), ListResult { addr, config, identity_version, objects });
        Ok(value)
    }
}

impl FoundObject {
    fn to_value(&self) -> Value {
        Value::object([
            ("display_name".into(), Value::string(self.display_name.as_str())),
            ("identity".into(), self.identity.clone()),
            ("state".into(), self.state.clone()),
        ])
    }
}

/// Returns the value of a `list` instance whose results are `data`.
pub(crate) fn build_list_value(data: Value) -> Value {
    Value::object([("data".into(), data)])
}

impl ResourceContext {
    /// Validates this `list` block with its provider.
    pub async fn validate_list(&self) -> Outcome<()> {
        let request = self.build_list_request().await?;
        let config = request.config.clone();
        self.unwrap_reply(self.ty.plugin.validate_list(request).await, &[&config])
    }

    async fn build_list_request(&self) -> Outcome<ListRequest> {
        let arguments = &self.decl()?.list;
        let include_resource =
            self.evaluate_list_argument(&arguments.include_resource, Value::bool(false)).await?;
        let limit = self.evaluate_list_argument(&arguments.limit, Value::number(DEFAULT_LIMIT)).await?;
        if let Some((number, expr)) = limit.as_number().zip(arguments.limit.as_ref())
            && number.to_i64().is_none_or(|limit| limit < 0)
        {
            let error =
                Diagnostic::error("Invalid list argument", "`limit` must be a whole number, zero or more.");
            return Err(self.cx.report_error(error.at(&expr.span)));
        }
        Ok(ListRequest {
            type_name: self.ty.name.clone(),
            config: self.evaluate_config().await?,
            include_resource,
            limit,
        })
    }

    /// Evaluates `expr` to the type of `default`.
    async fn evaluate_list_argument(&self, expr: &Option<Expr>, default: Value) -> Outcome<Value> {
        let Some(expr) = expr else { return Ok(default) };
        let (value, ty): (Value, Type) =
            (self.cx.evaluate_expression(expr, &self.bindings).await?, default.ty());
        let converted = convert_value(&value, &ty).ok().filter(|value| !value.is_null());
        converted.map(|value| value.remove_marks_deep(Marks::ALL)).ok_or_else(|| {
            let error = Diagnostic::error(
                "Invalid list argument",
                format!("The value must be a {ty}, and not null."),
            );
            self.cx.report_error(error.at(&expr.span))
        })
    }
}
