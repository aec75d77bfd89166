//! The schema of a provider's configuration, resource types and functions.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use lang::schema::Block;
use lang::{Str, Type};
use stackaddrs::Mode;

/// A provider's schema. Each resource type is decoded on first access.
pub struct ProviderSchema {
    /// The optional protocol features that the provider supports.
    pub capabilities: Capabilities,
    provider: Arc<Block>,
    provider_meta: Option<Arc<Block>>,
    resources: BTreeMap<Mode, BTreeMap<Str, LazyResource>>,
    functions: BTreeMap<Str, FunctionSchema>,
    pub(crate) documentation: Option<Box<FindDocumentation>>,
}

type FindDocumentation = dyn Fn(Option<(Mode, &str)>, &[&str]) -> Option<String> + Send + Sync;
type Decode = Box<dyn FnOnce() -> Option<Arc<ResourceSchema>> + Send>;
type LazyResource = LazyLock<Option<Arc<ResourceSchema>>, Decode>;

impl ProviderSchema {
    /// Creates a schema with the configuration block `provider` and no resource types or functions.
    pub fn new(provider: Block, capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            provider: Arc::new(provider),
            provider_meta: None,
            resources: BTreeMap::new(),
            functions: BTreeMap::new(),
            documentation: None,
        }
    }

    /// Declares the body of `provider_meta` blocks.
    pub fn with_provider_meta(mut self, block: Block) -> Self {
        self.provider_meta = Some(Arc::new(block));
        self
    }

    /// Adds a resource, data source, ephemeral resource or action type.
    pub fn with_resource(self, mode: Mode, type_name: impl Into<Str>, schema: ResourceSchema) -> Self {
        self.with_lazy_resource(mode, type_name.into(), Box::new(|| Some(Arc::new(schema))))
    }

    pub(crate) fn with_lazy_resource(mut self, mode: Mode, type_name: Str, decode: Decode) -> Self {
        self.resources.entry(mode).or_default().insert(type_name, LazyLock::new(decode));
        self
    }

    /// Adds a function.
    pub fn with_function(mut self, name: impl Into<Str>, function: FunctionSchema) -> Self {
        self.functions.insert(name.into(), function);
        self
    }

    /// The body of the provider's configuration.
    pub fn provider(&self) -> &Arc<Block> {
        &self.provider
    }

    /// The body of `provider_meta` blocks, if the provider takes them.
    pub fn provider_meta(&self) -> Option<&Arc<Block>> {
        self.provider_meta.as_ref()
    }

    /// Returns the schema of the type `type_name` in `mode`, decoding it on first access.
    pub fn get_resource(&self, mode: Mode, type_name: &str) -> Option<Arc<ResourceSchema>> {
        LazyLock::force(self.resources.get(&mode)?.get(type_name)?).clone()
    }

    /// Returns the provider's description of the attribute or block at `path` in the type `resource`, or in the
    /// provider's configuration if that is `None`. An empty `path` selects the type itself.
    pub fn find_documentation(&self, resource: Option<(Mode, &str)>, path: &[&str]) -> Option<String> {
        self.documentation.as_ref()?(resource, path)
    }

    /// The names of the types of one mode, sorted.
    pub fn type_names(&self, mode: Mode) -> impl Iterator<Item = &str> {
        self.resources.get(&mode).into_iter().flat_map(BTreeMap::keys).map(|name| &**name)
    }

    /// Returns the signature of the function `name`.
    pub fn get_function(&self, name: &str) -> Option<&FunctionSchema> {
        self.functions.get(name)
    }

    /// The names of the functions, sorted.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(|name| &**name)
    }
}

/// Optional parts of the protocol that a provider supports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// The provider expects a plan call for deletes.
    pub plan_destroy: bool,
    /// A process accepts calls without a prior schema request.
    pub get_provider_schema_optional: bool,
    /// The provider can convert objects of other resource types.
    pub move_resource_state: bool,
    /// The provider can generate the configuration of an object.
    pub generate_resource_config: bool,
}

/// One resource, data source, ephemeral resource or action type.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceSchema {
    /// The schema version.
    pub version: u64,
    /// The attributes and nested blocks.
    pub block: Arc<Block>,
    /// The identity schema, if the type has one.
    pub identity: Option<IdentitySchema>,
}

impl ResourceSchema {
    /// A type at version 0 with no identity.
    pub fn new(block: Block) -> Self {
        Self { version: 0, block: Arc::new(block), identity: None }
    }
}

/// The attributes that identify a managed object. The required ones are needed to import it.
#[derive(Clone, Debug, PartialEq)]
pub struct IdentitySchema {
    /// The schema version.
    pub version: u64,
    /// The attributes and nested blocks.
    pub block: Arc<Block>,
}

/// A function's signature.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionSchema {
    /// The positional parameters.
    pub parameters: Vec<Parameter>,
    /// The parameter that accepts any further arguments.
    pub variadic: Option<Parameter>,
    /// The return type.
    pub returns: Type,
}

impl FunctionSchema {
    /// The parameter that takes the argument at `position`.
    pub fn get_parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}

/// One parameter of a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The name declared in the schema.
    pub name: Str,
    /// The type that arguments are converted to.
    pub ty: Type,
    /// Whether a null argument is accepted.
    pub allow_null: bool,
    /// If false, an argument that contains an unknown value makes the result unknown without a call.
    pub allow_unknown: bool,
}

/// Whether the provider's configuration schema has no attributes or blocks.
pub(crate) fn has_no_settings(config: &lang::Value) -> bool {
    config.entries().is_some_and(<[_]>::is_empty)
}
