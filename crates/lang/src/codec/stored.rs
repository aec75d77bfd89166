//! Cairn's storage format for values: lossless, and decodable without a schema.
//!
//! Strings, bools, 64-bit integers and objects use their JSON equivalents, and `null` is the null string. Any other
//! value is an array that starts with a tag: `["number", "1.5"]`, `["null", TYPE]`, `["unknown", TYPE, REFINEMENTS]`,
//! `["tuple", ELEMENT...]`, `["list", TYPE, ELEMENT...]`, `["set", TYPE, ELEMENT...]`, `["map", TYPE, KEY,
//! ELEMENT...]` or `["sensitive", VALUE]`. A non-primitive `TYPE` is a string containing its JSON form, so that it
//! adds no nesting depth.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, Serialize, SerializeSeq, Serializer};

use super::type_json::read_next_element;
use crate::limits::{LimitError, MAX_VALUE_DEPTH};
use crate::value::Kind;
use crate::{Marks, Number, Str, Type, Value};

/// `serde_json` limits nesting to 128 levels, and a record adds a few levels around each value.
const MAX_LEVELS: usize = MAX_VALUE_DEPTH + 12;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.deep_marks().contains(Marks::EPHEMERAL) {
            return Err(ser::Error::custom("an ephemeral value cannot be stored"));
        }
        Stored { value: self, level: 0 }.serialize(serializer)
    }
}

struct Stored<'v> {
    value: &'v Value,
    level: usize,
}

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value.kind() {
            _ if self.level > MAX_LEVELS => Err(ser::Error::custom(LimitError::Depth)),
            _ if !self.value.marks().is_empty() => {
                ("sensitive", self.wrap_child(&self.value.unmarked())).serialize(serializer)
            }
            Kind::Null(Type::String) => serializer.serialize_unit(),
            Kind::Null(ty) => ("null", FlatType(ty.clone())).serialize(serializer),
            Kind::Unknown(unknown) => {
                ("unknown", FlatType(unknown.ty.clone()), &unknown.refinements).serialize(serializer)
            }
            Kind::Bool(value) => serializer.serialize_bool(*value),
            Kind::String(text) => serializer.serialize_str(text),
            Kind::Number(number) => match number.to_i64() {
                Some(integer) if number.has_minus_sign() == (integer < 0) => {
                    serializer.serialize_i64(integer)
                }
                _ => ("number", number).serialize(serializer),
            },
            Kind::Object(entries) => {
                serializer.collect_map(entries.iter().map(|(name, value)| (name, self.wrap_child(value))))
            }
            Kind::Capsule(_) => self.value.ty().serialize(serializer),
            Kind::Tuple(_) => self.serialize_tagged(serializer, "tuple", None),
            Kind::List(elements) => self.serialize_tagged(serializer, "list", Some(elements.element_type())),
            Kind::Set(elements) => self.serialize_tagged(serializer, "set", Some(elements.element_type())),
            Kind::Map(entries) => self.serialize_tagged(serializer, "map", Some(entries.element_type())),
        }
    }
}

impl Stored<'_> {
    fn wrap_child<'v>(&self, value: &'v Value) -> Stored<'v> {
        Stored { value, level: self.level + 1 }
    }

    fn serialize_tagged<S: Serializer>(
        &self,
        serializer: S,
        tag: &str,
        element: Option<&Type>,
    ) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(None)?;
        array.serialize_element(tag)?;
        if let Some(element) = element {
            array.serialize_element(&FlatType(element.clone()))?;
        }
        for (step, value) in self.value.children() {
            if let Some(key) = step.name() {
                array.serialize_element(key)?;
            }
            array.serialize_element(&self.wrap_child(value))?;
        }
        array.end()
    }
}

struct FlatType(Type);

impl Serialize for FlatType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_primitive() || self.0 == Type::Dynamic {
            return self.0.serialize(serializer);
        }
        serializer.serialize_str(&serde_json::to_string(&self.0).map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for FlatType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Str::deserialize(deserializer)?;
        if text.starts_with('[') {
            super::json::decode_type(text.as_bytes()).map(Self).map_err(de::Error::custom)
        } else {
            Type::deserialize(text.as_str().into_deserializer()).map(Self)
        }
    }
}

/// A number is stored as text. An integer keeps every digit.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_integer() {
            Some(integer) if !self.is_zero() => serializer.collect_str(&integer),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Str::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stored value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::null(Type::String))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Value, E> {
        Ok(Value::bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        Ok(Value::number(Number::from_literal(value)))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.visit_i64(value.try_into().map_err(E::custom)?)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::string(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<Vec<_>, _>>().map(Value::object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Value, A::Error> {
        let parts = &mut parts;
        let ty = |parts: &mut A| read_next_element(parts).map(|FlatType(ty)| ty);
        let rest =
            |parts: &mut A| std::iter::from_fn(|| parts.next_element().transpose()).collect::<Result<_, _>>();
        Ok(match read_next_element::<Str, A>(parts)?.as_str() {
            "sensitive" => read_next_element::<Value, A>(parts)?.with_marks(Marks::SENSITIVE),
            "number" => Value::number(read_next_element::<Number, A>(parts)?),
            "null" => Value::null(ty(parts)?),
            "unknown" => Value::refined(ty(parts)?, read_next_element(parts)?),
            "tuple" => Value::tuple(rest(parts)?),
            "list" => Value::list(ty(parts)?, rest(parts)?),
            "set" => Value::set(ty(parts)?, rest(parts)?),
            "map" => {
                let (element, mut entries) = (ty(parts)?, Vec::new());
                while let Some(key) = parts.next_element()? {
                    entries.push((key, read_next_element(parts)?));
                }
                Value::map(element, entries)
            }
            _ => return Err(de::Error::custom("a stored value has an unknown tag")),
        })
    }
}
