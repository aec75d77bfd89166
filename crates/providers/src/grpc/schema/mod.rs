//! Decodes a provider's schema, one resource type at a time.

mod documentation;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use lang::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use lang::{Str, Type};
use prost::Message;
use stackaddrs::Mode;

use crate::error::PluginError;
use crate::protocol::Protocol;
use crate::protocol::proto;
use crate::{Capabilities, FunctionSchema, IdentitySchema, Parameter, ProviderSchema, ResourceSchema};

/// The maximum nesting depth of blocks, and separately of attributes.
const MAX_NESTING_DEPTH: usize = 64;

#[derive(Debug, thiserror::Error)]
enum SchemaError {
    #[error(transparent)]
    Message(#[from] prost::DecodeError),
    #[error("invalid type: {0}")]
    Type(#[from] serde_json::Error),
    #[error("unknown nesting mode")]
    Nesting,
    #[error("it is nested more than {MAX_NESTING_DEPTH} deep")]
    Depth,
    #[error("the computed block {0:?} has {1}")]
    ComputedBlock(String, &'static str),
}

impl SchemaError {
    fn into_plugin_error(self, part: &str) -> PluginError {
        PluginError::Schema(format!("{part}: {self}"))
    }
}

/// Decodes the provider's own blocks and its functions. Resource types are decoded lazily.
pub(crate) fn index_schema(description: proto::Description) -> Result<ProviderSchema, PluginError> {
    let (protocol, response) = split_description(&description)?;
    let own_block = |name, schema: &proto::Schema| {
        Decoder::new(protocol).decode_root_block(schema).map_err(|error| error.into_plugin_error(name))
    };
    let provider = response.provider.as_ref().map(|schema| own_block("provider", schema)).transpose()?;
    let capabilities = response.capabilities.unwrap_or_default();
    let capabilities = Capabilities {
        plan_destroy: capabilities.plan_destroy,
        get_provider_schema_optional: capabilities.get_provider_schema_optional,
        move_resource_state: capabilities.move_resource_state,
        generate_resource_config: capabilities.generate_resource_config,
    };
    let mut schema = ProviderSchema::new(provider.unwrap_or_default(), capabilities);
    if let Some(meta) = response.provider_meta.as_ref().filter(|meta| meta.block.is_some()) {
        schema = schema.with_provider_meta(own_block("provider_meta", meta)?);
    }
    for (name, signature) in &response.functions {
        schema = schema.with_function(
            name.as_str(),
            decode_function(signature).map_err(|error| error.into_plugin_error(name))?,
        );
    }
    for (name, encoded) in list_resources(response, &description.identities) {
        let mode = encoded.mode;
        let decode = move || Decoder::new(protocol).decode_resource(encoded).ok().map(Arc::new);
        schema = schema.with_lazy_resource(mode, name.into(), Box::new(decode));
    }
    schema.documentation =
        Some(Box::new(move |resource, path| documentation::find_documentation(&description, resource, path)));
    Ok(schema)
}

/// Fails unless every resource type can be decoded.
pub(crate) fn validate_schema(description: &proto::Description) -> Result<(), PluginError> {
    let (protocol, response) = split_description(description)?;
    let mut decoder = Decoder { protocol, checked: Some(HashMap::default()) };
    list_resources(response, &description.identities).try_for_each(|(name, encoded)| {
        decoder.decode_resource(encoded).map(drop).map_err(|error| error.into_plugin_error(name))
    })
}

fn split_description(
    description: &proto::Description,
) -> Result<(Protocol, &proto::SchemaResponse), PluginError> {
    let protocol = Protocol::from_version(description.protocol);
    protocol.zip(description.schema.as_ref()).ok_or_else(|| PluginError::Schema("it is empty".to_owned()))
}

struct EncodedResource {
    mode: Mode,
    schema: Bytes,
    identity: Option<Bytes>,
}

fn list_resources<'a>(
    response: &'a proto::SchemaResponse,
    identities: &'a BTreeMap<String, Bytes>,
) -> impl Iterator<Item = (&'a str, EncodedResource)> {
    let modes = [
        (Mode::Managed, &response.resources),
        (Mode::Data, &response.data_sources),
        (Mode::Ephemeral, &response.ephemeral_resources),
        (Mode::Action, &response.actions),
        (Mode::List, &response.list_resources),
    ];
    modes.into_iter().flat_map(move |(mode, types)| {
        types.iter().map(move |(name, schema)| {
            let identity = (mode == Mode::Managed).then(|| identities.get(name).cloned()).flatten();
            (name.as_str(), EncodedResource { mode, schema: schema.clone(), identity })
        })
    })
}

struct Decoder {
    protocol: Protocol,
    /// Set when only validating: the nested blocks already visited, with their depth. Large schemas consist mostly
    /// of duplicates. The value is the block's `computed` flag.
    checked: Option<HashMap<(usize, Bytes), bool>>,
}

impl Decoder {
    fn new(protocol: Protocol) -> Self {
        Self { protocol, checked: None }
    }

    fn decode_resource(&mut self, encoded: EncodedResource) -> Result<ResourceSchema, SchemaError> {
        let schema = match encoded.mode {
            Mode::Action => proto::ActionSchema::decode(encoded.schema)?.schema.unwrap_or_default(),
            _ => proto::Schema::decode(encoded.schema)?,
        };
        Ok(ResourceSchema {
            version: schema.version,
            block: Arc::new(self.decode_root_block(&schema)?),
            identity: encoded.identity.map(decode_identity).transpose()?,
        })
    }

    fn decode_root_block(&mut self, schema: &proto::Schema) -> Result<Block, SchemaError> {
        schema.block.as_ref().map_or_else(|| Ok(Block::default()), |block| self.decode_block(block, 0))
    }

    fn decode_block(&mut self, block: &proto::Block, depth: usize) -> Result<Block, SchemaError> {
        if depth > MAX_NESTING_DEPTH {
            return Err(SchemaError::Depth);
        }
        let blocks: Result<Vec<_>, _> =
            block.blocks.iter().map(|nested| self.decode_nested_block(nested, depth + 1)).collect();
        Ok(Block::new(self.decode_attributes(&block.attributes, 0)?, blocks?)
            .with_deprecated(block.deprecated)
            .with_computed(block.computed && self.protocol == Protocol::V6))
    }

    fn decode_nested_block(
        &mut self,
        nested: &proto::NestedBlock,
        depth: usize,
    ) -> Result<(Str, NestedBlock), SchemaError> {
        let key = (depth, nested.block.clone());
        let body = match self.checked.as_ref().and_then(|checked| checked.get(&key)) {
            Some(&is_computed) => Block::default().with_computed(is_computed),
            None => self.decode_block(&proto::Block::decode(nested.block.clone())?, depth)?,
        };
        if let Some(checked) = &mut self.checked {
            checked.insert(key, body.computed);
        }
        let block = NestedBlock {
            min_items: nested.min_items.try_into().unwrap_or(usize::MAX),
            max_items: nested.max_items.try_into().unwrap_or(usize::MAX),
            ..NestedBlock::new(decode_nesting(nested.nesting())?, body)
        };
        match find_computed_block_conflict(&block) {
            Some(conflict) => Err(SchemaError::ComputedBlock(nested.name.clone(), conflict)),
            None => Ok((nested.name.as_str().into(), block)),
        }
    }

    fn decode_attributes(
        &self,
        encoded: &[Bytes],
        depth: usize,
    ) -> Result<Vec<(Str, Attribute)>, SchemaError> {
        if depth > MAX_NESTING_DEPTH {
            return Err(SchemaError::Depth);
        }
        encoded.iter().map(|attribute| self.decode_attribute(attribute, depth)).collect()
    }

    fn decode_attribute(&self, encoded: &Bytes, depth: usize) -> Result<(Str, Attribute), SchemaError> {
        let shared = proto::Attribute::decode(encoded.clone())?;
        let proto::Attribute6 { nested_type, write_only } = match self.protocol {
            Protocol::V5 => {
                let write_only = proto::Attribute5::decode(encoded.clone())?.write_only;
                proto::Attribute6 { nested_type: None, write_only }
            }
            Protocol::V6 => proto::Attribute6::decode(encoded.clone())?,
        };
        let typed = match nested_type {
            Some(nested) => {
                let members = self.decode_attributes(&nested.attributes, depth + 1)?;
                Attribute::new(Type::Dynamic)
                    .with_nested(NestedType::new(decode_nesting(nested.nesting())?, members))
            }
            None => Attribute::new(serde_json::from_slice(&shared.r#type)?),
        };
        let proto::Attribute { name, required, optional, computed, sensitive, deprecated, .. } = shared;
        Ok((
            name.into(),
            Attribute { required, optional, computed, sensitive, write_only, deprecated, ..typed },
        ))
    }
}

/// Returns the property that a computed block must not have, since only a configuration can satisfy it.
fn find_computed_block_conflict(nested: &NestedBlock) -> Option<&'static str> {
    let block = &nested.block;
    match nested.nesting {
        _ if !block.computed => None,
        Nesting::Group => Some("group nesting"),
        _ if nested.min_items > 0 => Some("a minimum count"),
        _ if !block.attributes.values().all(|attribute| attribute.computed) => {
            Some("an attribute that is not computed")
        }
        _ => {
            block.blocks.values().any(|child| !child.block.computed).then_some("a block that is not computed")
        }
    }
}

fn decode_nesting(nesting: proto::Nesting) -> Result<Nesting, SchemaError> {
    Ok(match nesting {
        proto::Nesting::Invalid => return Err(SchemaError::Nesting),
        proto::Nesting::Single => Nesting::Single,
        proto::Nesting::List => Nesting::List,
        proto::Nesting::Set => Nesting::Set,
        proto::Nesting::Map => Nesting::Map,
        proto::Nesting::Group => Nesting::Group,
    })
}

fn decode_identity(encoded: Bytes) -> Result<IdentitySchema, SchemaError> {
    let schema = proto::IdentitySchema::decode(encoded)?;
    let attribute = |attribute: proto::IdentityAttribute| {
        let ty = serde_json::from_slice(&attribute.r#type)?;
        let flagged = if attribute.required_for_import { Attribute::required } else { Attribute::optional };
        Ok((attribute.name.into(), flagged(ty)))
    };
    let attributes = schema.attributes.into_iter().map(attribute).collect::<Result<Vec<_>, SchemaError>>()?;
    Ok(IdentitySchema { version: schema.version, block: Arc::new(Block::new(attributes, [])) })
}

fn decode_function(signature: &proto::Function) -> Result<FunctionSchema, SchemaError> {
    let parameter = |parameter: &proto::Parameter| -> Result<Parameter, SchemaError> {
        Ok(Parameter {
            name: parameter.name.as_str().into(),
            ty: serde_json::from_slice(&parameter.r#type)?,
            allow_null: parameter.allow_null,
            allow_unknown: parameter.allow_unknown,
        })
    };
    Ok(FunctionSchema {
        parameters: signature.parameters.iter().map(parameter).collect::<Result<_, _>>()?,
        variadic: signature.variadic.as_ref().map(parameter).transpose()?,
        returns: serde_json::from_slice(signature.returns.as_ref().map_or(&[], |returns| &returns.r#type))?,
    })
}

#[cfg(test)]
mod tests;
