//! The provider's schema and its protobuf encoding.

use std::collections::BTreeMap;

use lang::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};
use lang::{Str, Type};
use prost::Message;
use prost::bytes::Bytes;
use providers::wire::{Protocol, proto};

pub(crate) const COMPUTED_BLOCK: &str = "computed";
/// If set, the block has an attribute that is not computed, which the protocol forbids.
const INVALID_SCHEMA_VARIABLE: &str = "TEST_PROVIDER_INVALID_COMPUTED_BLOCK";

/// The version of the resources' schema and of their identity's.
const VERSION: u64 = 1;

const NESTINGS: [(&str, Nesting, proto::Nesting); 5] = [
    ("single", Nesting::Single, proto::Nesting::Single),
    ("group", Nesting::Group, proto::Nesting::Group),
    ("list", Nesting::List, proto::Nesting::List),
    ("set", Nesting::Set, proto::Nesting::Set),
    ("map", Nesting::Map, proto::Nesting::Map),
];

/// The body of each kind of block.
pub(crate) struct Schema {
    protocol: Protocol,
    pub(crate) provider: Block,
    pub(crate) meta: Block,
    pub(crate) resource: Block,
    pub(crate) identity: Block,
    pub(crate) data: Block,
    pub(crate) ephemeral: Block,
    pub(crate) action: Block,
    pub(crate) list: Block,
}

fn build_optional_string() -> Attribute {
    Attribute::optional(Type::String)
}

fn build_computed_string() -> Attribute {
    Attribute::computed(Type::String)
}

fn build_block_with_faults<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    let texts = [
        "block_on",
        "release_file",
        "release_step",
        "delay_on",
        "warn_on",
        "fail_on",
        "crash_on",
        "fail_with",
        "only_if",
        "defer_until",
        "violate",
    ];
    let typed =
        [("delay_ms", Type::Number), ("late", Type::Bool), ("abandon", Type::Bool), ("legacy", Type::Bool)];
    let faults = texts.map(|name| (name, Type::String)).into_iter().chain(typed);
    Block::of(faults.map(|(name, ty)| (name, Attribute::optional(ty))).chain(attributes))
}

fn build_named_block<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    build_block_with_faults(
        [("name", build_optional_string()), ("value", build_optional_string())].into_iter().chain(attributes),
    )
}

fn build_resource_block(protocol: Protocol) -> Block {
    let members = || {
        [
            ("value", build_optional_string()),
            ("secret", build_optional_string().sensitive()),
            ("generated", build_computed_string()),
        ]
    };
    let mut block = build_named_block([
        ("id", build_computed_string()),
        ("output", build_computed_string()),
        ("trigger", build_optional_string()),
        ("data", Attribute::optional(Type::Dynamic)),
        ("tags", Attribute::optional(Type::map(Type::String))),
        ("secret", build_optional_string().sensitive()),
        ("password", build_optional_string().write_only()),
    ]);
    for (name, nesting, _) in NESTINGS {
        block = block.with_block(name, NestedBlock::new(nesting, Block::of(members())));
        if protocol == Protocol::V6 && nesting != Nesting::Group {
            let nested = build_optional_string().with_nested(NestedType::new(nesting, members()));
            block.attributes.insert(format!("nested_{name}").into(), nested);
        }
    }
    block
}

impl Schema {
    pub(crate) fn new(protocol: Protocol, has_computed_block: bool) -> Self {
        let resource = build_resource_block(protocol);
        Self {
            protocol,
            provider: build_block_with_faults([
                ("dir", build_optional_string()),
                ("role", build_optional_string()),
                ("rate_limit", Attribute::optional(Type::Number)),
                ("rate_burst", Attribute::optional(Type::Number)),
                ("max_retries", Attribute::optional(Type::Number)),
                ("token", build_optional_string().sensitive()),
            ]),
            meta: Block::of([("label", build_optional_string())]),
            resource: if has_computed_block { add_computed_block(resource) } else { resource },
            list: build_named_block([]),
            identity: Block::of([("id", Attribute::required(Type::String))]),
            data: build_named_block([
                ("secret", build_optional_string().sensitive()),
                ("output", build_computed_string()),
                ("role", build_computed_string()),
            ]),
            ephemeral: build_named_block([
                ("renew_ms", Attribute::optional(Type::Number)),
                ("token", build_computed_string()),
            ]),
            action: build_named_block([("messages", Attribute::optional(Type::list(Type::String)))]),
        }
    }

    /// The schema of a provider whose types start with `prefix`.
    pub(crate) fn build_response(&self, prefix: &str, has_capabilities: bool) -> proto::SchemaResponse {
        let schema = |version, block| proto::Schema { version, block: Some(self.encode_block(block)) };
        proto::SchemaResponse {
            provider: Some(schema(0, &self.provider)),
            provider_meta: Some(schema(0, &self.meta)),
            resources: encode_types(prefix, &["resource", "other"], &schema(VERSION, &self.resource)),
            data_sources: encode_types(prefix, &["data"], &schema(0, &self.data)),
            ephemeral_resources: encode_types(prefix, &["ephemeral"], &schema(0, &self.ephemeral)),
            actions: encode_types(
                prefix,
                &["action"],
                &proto::ActionSchema { schema: Some(schema(0, &self.action)) },
            ),
            list_resources: encode_types(prefix, &["resource"], &schema(0, &self.list)),
            functions: build_function_schemas(),
            capabilities: Some(proto::ServerCapabilities {
                plan_destroy: has_capabilities,
                get_provider_schema_optional: has_capabilities,
                move_resource_state: has_capabilities,
                generate_resource_config: false,
            }),
            diagnostics: Vec::new(),
        }
    }

    fn encode_block(&self, block: &Block) -> proto::Block {
        let nested = |(name, nested): (&Str, &NestedBlock)| proto::NestedBlock {
            name: name.to_string(),
            block: self.encode_block(&nested.block).encode_to_vec().into(),
            nesting: encode_nesting(nested.nesting),
            ..Default::default()
        };
        let blocks = block.blocks.iter().map(nested).collect();
        proto::Block {
            attributes: self.encode_attributes(&block.attributes),
            blocks,
            deprecated: false,
            computed: block.computed,
        }
    }

    fn encode_attributes(&self, attributes: &BTreeMap<Str, Attribute>) -> Vec<Bytes> {
        attributes.iter().map(|(name, attribute)| self.encode_attribute(name, attribute)).collect()
    }

    /// Concatenated protobuf messages decode as one message with the fields of both.
    fn encode_attribute(&self, name: &str, attribute: &Attribute) -> Bytes {
        let Attribute { required, optional, computed, sensitive, write_only, deprecated, .. } = *attribute;
        let r#type =
            if attribute.nested.is_some() { Bytes::new() } else { encode_type(&attribute.ty).into() };
        let shared = proto::Attribute {
            name: name.to_owned(),
            r#type,
            required,
            optional,
            computed,
            sensitive,
            deprecated,
        };
        let nested_type = attribute.nested.as_ref().map(|nested| proto::NestedType {
            attributes: self.encode_attributes(&nested.attributes),
            nesting: encode_nesting(nested.nesting),
        });
        let protocol_specific = match self.protocol {
            Protocol::V5 => proto::Attribute5 { write_only }.encode_to_vec(),
            Protocol::V6 => proto::Attribute6 { nested_type, write_only }.encode_to_vec(),
        };
        [shared.encode_to_vec(), protocol_specific].concat().into()
    }
}

/// Adds an unused resource type with one attribute whose name is two megabytes long.
pub(crate) fn add_large_type(prefix: &str, description: &mut proto::SchemaResponse) {
    let (name, r#type) = ("a".repeat(2 << 20), encode_type(&Type::String).into());
    let attribute = proto::Attribute { name, r#type, optional: true, ..Default::default() };
    let block = proto::Block { attributes: vec![attribute.encode_to_vec().into()], ..Default::default() };
    description.resources.extend(encode_types(
        prefix,
        &["large"],
        &proto::Schema { version: 0, block: Some(block) },
    ));
}

pub(crate) fn build_identity_schemas(prefix: &str) -> proto::IdentitySchemasResponse {
    let id = proto::IdentityAttribute {
        name: "id".to_owned(),
        r#type: encode_type(&Type::String),
        required_for_import: true,
        optional_for_import: false,
    };
    let identity = proto::IdentitySchema { version: VERSION, attributes: vec![id] };
    proto::IdentitySchemasResponse {
        identities: encode_types(prefix, &["resource", "other"], &identity),
        diagnostics: Vec::new(),
    }
}

fn build_function_schemas() -> BTreeMap<String, proto::Function> {
    let parameter = |name: &str, ty| proto::Parameter {
        name: name.to_owned(),
        r#type: encode_type(&ty),
        ..Default::default()
    };
    let returns = |ty| Some(proto::Return { r#type: encode_type(&ty) });
    let echo = proto::Function {
        parameters: vec![proto::Parameter { allow_null: true, ..parameter("value", Type::Dynamic) }],
        variadic: None,
        returns: returns(Type::Dynamic),
    };
    let join = proto::Function {
        parameters: vec![parameter("separator", Type::String)],
        variadic: Some(parameter("parts", Type::String)),
        returns: returns(Type::String),
    };
    [("echo".to_owned(), echo), ("join".to_owned(), join)].into()
}

fn encode_types(prefix: &str, names: &[&str], schema: &impl Message) -> BTreeMap<String, Bytes> {
    names.iter().map(|name| (format!("{prefix}_{name}"), schema.encode_to_vec().into())).collect()
}

fn encode_nesting(nesting: Nesting) -> i32 {
    NESTINGS.iter().find(|(_, candidate, _)| *candidate == nesting).map_or(0, |(_, _, wire)| *wire as i32)
}

fn encode_type(ty: &Type) -> Vec<u8> {
    serde_json::to_vec(ty).expect("a type serializes to JSON")
}

fn add_computed_block(resource: Block) -> Block {
    let is_invalid = std::env::var_os(INVALID_SCHEMA_VARIABLE).is_some();
    let value = if is_invalid { Attribute::optional } else { Attribute::optional_computed };
    let block = Block::of([("value", value(Type::String))]).with_computed(true);
    resource.with_block(COMPUTED_BLOCK, NestedBlock::new(Nesting::List, block))
}
