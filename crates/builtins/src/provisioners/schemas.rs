//! The arguments of each provisioner, and of `connection` blocks.

use std::sync::LazyLock;

use lang::Type;
use lang::schema::{Attribute, Block};

/// Returns the schema of the provisioner `type_name`, if it exists.
pub(crate) fn get_schema(type_name: &str) -> Option<&'static Block> {
    match type_name {
        "local-exec" => Some(&LOCAL_EXEC),
        "remote-exec" => Some(&REMOTE_EXEC),
        "file" => Some(&FILE),
        _ => None,
    }
}

/// Returns the schema of `connection` blocks. No attribute is required, since a provisioner's block is merged
/// with its resource's.
pub(crate) fn get_connection_schema() -> &'static Block {
    &CONNECTION
}

static LOCAL_EXEC: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("command", Attribute::required(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
        ("working_dir", Attribute::optional(Type::String)),
    ])
});

static REMOTE_EXEC: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("inline", Attribute::optional(Type::list(Type::String))),
        ("script", Attribute::optional(Type::String)),
        ("scripts", Attribute::optional(Type::list(Type::String))),
    ])
});

static FILE: LazyLock<Block> = LazyLock::new(|| {
    Block::of([
        ("content", Attribute::optional(Type::String)),
        ("destination", Attribute::required(Type::String)),
        ("source", Attribute::optional(Type::String)),
    ])
});

static CONNECTION: LazyLock<Block> = LazyLock::new(|| {
    let strings = "type host user password private_key certificate host_key agent_identity timeout script_path \
        target_platform bastion_host bastion_user bastion_password bastion_private_key bastion_certificate \
        bastion_host_key proxy_scheme proxy_host proxy_user_name proxy_user_password cacert";
    let by_type = [
        (Type::String, strings),
        (Type::Number, "port bastion_port proxy_port"),
        (Type::Bool, "agent https insecure use_ntlm"),
    ];
    Block::of(
        by_type
            .iter()
            .flat_map(|(ty, names)| names.split(' ').map(|name| (name, Attribute::optional(ty.clone())))),
    )
});
