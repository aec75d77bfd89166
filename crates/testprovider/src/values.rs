//! Encodes, decodes and edits the values in protocol messages.

use lang::codec::msgpack;
use lang::{Type, Value};
use providers::wire::proto;
use tonic::{Result, Status};

pub(crate) fn to_invalid_argument(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(error.to_string())
}

pub(crate) fn decode_value(value: Option<proto::DynamicValue>, ty: &Type) -> Result<Value> {
    match value.filter(|value| !value.msgpack.is_empty()) {
        Some(value) => msgpack::decode(&value.msgpack, ty).map_err(to_invalid_argument),
        None => Ok(Value::null(ty.clone())),
    }
}

pub(crate) fn encode_value(value: &Value, ty: &Type) -> Result<Option<proto::DynamicValue>> {
    Ok(Some(proto::DynamicValue {
        msgpack: msgpack::encode(value, ty).map_err(to_invalid_argument)?,
        json: Vec::new(),
    }))
}

pub(crate) fn get_string<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

/// A string attribute, which is null in a null object.
pub(crate) fn get_attribute(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or(Value::null(Type::String))
}

/// `object` with one attribute replaced.
pub(crate) fn replace_attribute(object: &Value, name: &str, value: Value) -> Value {
    object.map_children(|step, old| match step {
        lang::Step::Attr(attribute_name) if &*attribute_name == name => value.clone(),
        _ => old.clone(),
    })
}
