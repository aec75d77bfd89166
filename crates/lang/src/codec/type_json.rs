//! Types in the JSON form that providers and Terraform's files use.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};

use crate::{Str, Type};

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Dynamic => serializer.serialize_str("dynamic"),
            Self::Bool | Self::Number | Self::String => serializer.serialize_str(self.keyword()),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                (self.keyword(), element).serialize(serializer)
            }
            Self::Tuple(elements) => ("tuple", elements).serialize(serializer),
            Self::Object(object) => match (Attributes(object.attributes()), object.optional()) {
                (attributes, []) => ("object", attributes).serialize(serializer),
                (attributes, optional) => ("object", attributes, optional).serialize(serializer),
            },
            Self::Capsule(name) => Err(ser::Error::custom(format!("a {name} cannot be stored or sent"))),
        }
    }
}

struct Attributes<'a>(&'a [(Str, Type)]);

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, ty)| (name, ty)))
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TypeVisitor)
    }
}

struct TypeVisitor;

impl<'de> Visitor<'de> for TypeVisitor {
    type Value = Type;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a type")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Type, E> {
        match name {
            "dynamic" => Ok(Type::Dynamic),
            "bool" => Ok(Type::Bool),
            "number" => Ok(Type::Number),
            "string" => Ok(Type::String),
            _ => Err(E::custom(format!("{name:?} is not a type"))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Type, A::Error> {
        match read_next_element::<Str, A>(&mut parts)?.as_str() {
            "list" => read_next_element(&mut parts).map(Type::list),
            "set" => read_next_element(&mut parts).map(Type::set),
            "map" => read_next_element(&mut parts).map(Type::map),
            "tuple" => read_next_element::<Vec<Type>, A>(&mut parts).map(Type::tuple),
            "object" => {
                let attributes: BTreeMap<Str, Type> = read_next_element(&mut parts)?;
                Ok(Type::object_with_optional(
                    attributes,
                    parts.next_element::<Vec<Str>>()?.unwrap_or_default(),
                ))
            }
            other => Err(de::Error::custom(format!("{other:?} is not a kind of type"))),
        }
    }
}

/// Reads the next element of `parts`, and fails if there is none.
pub(super) fn read_next_element<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(
    parts: &mut A,
) -> Result<T, A::Error> {
    parts.next_element()?.ok_or_else(|| de::Error::custom("the array is too short"))
}
