//! Values in Terraform's JSON formats: the plain value, and masks of its unknown and sensitive parts.

use lang::{Kind, Marks, Number, Step, Type, Value};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use stackaddrs::Key;

use crate::secrets::Secrets;

/// A value without type information. Redacted values are null; unknown ones are omitted, or null in an array.
pub struct PlainValue(pub Value, pub Secrets);

impl Serialize for PlainValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PlainValueRef(&self.0, self.1).serialize(serializer)
    }
}

struct PlainValueRef<'a>(&'a Value, Secrets);

impl Serialize for PlainValueRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, secrets) = *self;
        match value.kind() {
            _ if secrets.is_hidden(value) => serializer.serialize_none(),
            Kind::Null(_) | Kind::Unknown(_) | Kind::Capsule(_) => serializer.serialize_none(),
            Kind::Bool(flag) => flag.serialize(serializer),
            Kind::Number(value) => serialize_number(value, serializer),
            Kind::String(text) => text.serialize(serializer),
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
                serializer.collect_seq(elements.iter().map(|element| PlainValueRef(element, secrets)))
            }
            Kind::Map(entries) | Kind::Object(entries) => {
                let known = entries.iter().filter(|(_, value)| value.is_known());
                serializer.collect_map(known.map(|(name, value)| (name, PlainValueRef(value, secrets))))
            }
        }
    }
}

fn serialize_number<S: Serializer>(number: &Number, serializer: S) -> Result<S::Ok, S::Error> {
    match number.to_i64() {
        Some(small) => serializer.serialize_i64(small),
        None if number.is_infinite() => serializer.collect_str(number),
        None => {
            number.to_string().parse::<serde_json::Number>().map_err(S::Error::custom)?.serialize(serializer)
        }
    }
}

/// Serializes the structure of `value`, with `true` at each unknown or sensitive part, as `property` selects.
pub struct Mask {
    value: Value,
    property: Property,
    secrets: Secrets,
}

#[derive(Clone, Copy)]
enum Property {
    Unknown,
    Sensitive,
}

impl Mask {
    /// Creates the mask of the unknown parts of `value`.
    pub fn unknown(value: &Value, secrets: Secrets) -> Self {
        Self { value: value.clone(), property: Property::Unknown, secrets }
    }

    /// Creates the mask of the sensitive parts of `value`.
    pub fn sensitive(value: &Value) -> Self {
        Self { value: value.clone(), property: Property::Sensitive, secrets: Secrets::Hide }
    }

    fn with_value(&self, value: &Value) -> Self {
        Self { value: value.clone(), ..*self }
    }

    /// `None` if the mask is an array or object.
    fn get_leaf_flag(&self) -> Option<bool> {
        let value = &self.value;
        let is_collection = value.length().is_some();
        match self.property {
            Property::Sensitive if value.marks().contains(Marks::SENSITIVE) => Some(true),
            Property::Unknown if !value.is_known() => Some(true),
            // The keys of a hidden map are part of the secret.
            Property::Unknown if self.secrets.is_hidden(value) => Some(!value.is_wholly_known()),
            Property::Sensitive if !value.is_known() => {
                (!value.ty().is_mapping() && !value.ty().is_sequence()).then_some(false)
            }
            _ => (!is_collection).then_some(false),
        }
    }
}

impl Serialize for Mask {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(flag) = self.get_leaf_flag() {
            return flag.serialize(serializer);
        }
        let value = &self.value;
        if value.elements().is_some() || (!value.is_known() && value.ty().is_sequence()) {
            return serializer
                .collect_seq(value.elements().unwrap_or_default().iter().map(|part| self.with_value(part)));
        }
        let masks =
            value.entries().unwrap_or_default().iter().map(|(name, part)| (name, self.with_value(part)));
        serializer.collect_map(masks.filter(|(_, mask)| mask.get_leaf_flag() != Some(false)))
    }
}

/// An output in the JSON of `show` and `output`.
#[derive(Serialize)]
pub struct Output {
    sensitive: bool,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<PlainValue>,
}

impl Output {
    /// Creates a planned output. A `value` that is not wholly known is omitted.
    pub fn from_planned(value: &Value, secrets: Secrets) -> Self {
        let value = &secrets.mark_hidden(value);
        let known = Some(value).filter(|value| value.is_wholly_known());
        let sensitive = value.deep_marks().contains(Marks::SENSITIVE);
        Self {
            sensitive,
            ty: known.filter(|_| !sensitive || secrets == Secrets::Show).map(Value::ty),
            value: known.map(|value| PlainValue(value.clone(), secrets)),
        }
    }

    /// Creates a stored output, with unknown values as null.
    pub fn from_stored(value: &Value, secrets: Secrets) -> Self {
        Self::from_planned(&value.replace_unknown_with_null(), secrets)
    }
}

/// An instance key or a step of a path.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Index<'a> {
    Number(u64),
    Text(&'a str),
}

impl<'a> Index<'a> {
    /// Converts `key`. Returns `None` for an absent or wildcard key.
    pub fn from_key(key: Option<&'a Key>) -> Option<Self> {
        match key? {
            Key::Int(index) => Some(Self::Number(*index)),
            Key::Str(text) => Some(Self::Text(text)),
            Key::Any => None,
        }
    }

    /// Converts `step`.
    pub fn from_step(step: &'a Step) -> Self {
        match step {
            Step::Attr(name) | Step::Key(name) => Self::Text(name),
            Step::Index(index) => Self::Number(*index as u64),
        }
    }
}
