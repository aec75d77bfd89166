//! Decodes MessagePack.

use rmp::Marker;
use rmp::decode as mp;

use super::{IS_NULL, MAX, MAX_LENGTH, MAX_REFINEMENT_BYTES, MIN, MIN_LENGTH, PREFIX, REFINED_UNKNOWN};
use crate::codec::json::decode_type;
use crate::codec::{build_mapping, decode_entry, decode_sequence, increment_depth};
use crate::limits::check_value;
use crate::value::{Bound, Refinements};
use crate::{Number, PathError, Type, Value};

type ReadResult<T> = Result<T, PathError>;

/// Decodes a value of type `ty`. An object must contain every attribute.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, PathError> {
    let mut reader = Reader(bytes);
    let value = reader.read_value(ty, 0)?;
    check_value(&value).map_err(PathError::new)?;
    if reader.0.is_empty() { Ok(value) } else { Err(PathError::new("there are extra bytes after the value")) }
}

/// The unread input.
struct Reader<'b>(&'b [u8]);

fn map_to_type_error<E>(expected: &'static str) -> impl FnOnce(E) -> PathError {
    move |_| PathError::new(format!("{expected} is required"))
}

fn build_truncation_error() -> PathError {
    PathError::new("the data is truncated")
}

impl<'b> Reader<'b> {
    fn read_value(&mut self, ty: &Type, depth: usize) -> ReadResult<Value> {
        match (self.peek_marker()?, ty) {
            (Marker::Null, _) => self.take_bytes(1).map(|_| Value::null(ty.without_optional())),
            (marker, _) if is_extension(marker) => self.read_unknown(ty.without_optional()),
            (_, Type::Bool) => self.read_bool().map(Value::bool),
            (_, Type::Number) => self.read_number().map(Value::number),
            (_, Type::String) => self.read_string().map(Value::string),
            (_, Type::Dynamic) => self.read_dynamic_value(depth),
            (_, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                let (length, depth) = (self.read_array_length()?, increment_depth(depth)?);
                decode_sequence(ty, length, |ty| self.read_value(ty, depth))
            }
            (_, Type::Map(_) | Type::Object(_)) => self.read_mapping(ty, increment_depth(depth)?),
            (_, Type::Capsule(name)) => Err(PathError::new(format!("a {name} cannot be received"))),
        }
    }

    fn read_mapping(&mut self, ty: &Type, depth: usize) -> ReadResult<Value> {
        let length = self.read_map_length()?;
        let mut entries = Vec::with_capacity(ty.attributes().map_or(0, <[_]>::len));
        for _ in 0..length {
            entries.push(decode_entry(ty, self.read_string()?, |ty| self.read_value(ty, depth))?);
        }
        if let Some(attributes) = ty.attributes() {
            entries = crate::value::sort_entries(entries);
            if entries.len() < attributes.len() {
                let mut names = attributes.iter().map(|(name, _)| name.as_str());
                let missing = names.find(|name| crate::value::find_sorted_entry(&entries, name).is_none());
                return Err(PathError::new(format!(
                    "the attribute {:?} is required",
                    missing.unwrap_or_default()
                )));
            }
        }
        build_mapping(ty, entries)
    }

    fn read_dynamic_value(&mut self, depth: usize) -> ReadResult<Value> {
        self.read_pair_header()?;
        match decode_type(self.read_bytes()?)? {
            Type::Dynamic => self.read_value(&Type::Dynamic, increment_depth(depth)?),
            ty => self.read_value(&ty, depth),
        }
    }

    fn read_unknown(&mut self, ty: Type) -> ReadResult<Value> {
        let (code, payload) = self.read_extension()?;
        if code != REFINED_UNKNOWN || payload.len() <= 1 {
            return Ok(Value::unknown(ty));
        }
        if payload.len() > MAX_REFINEMENT_BYTES {
            return Err(PathError::new("the refinements of an unknown value are too long"));
        }
        Ok(match Reader(payload).read_refinements()? {
            Some(refinements) => Value::refined(ty, refinements),
            None => Value::null(ty),
        })
    }

    /// Returns `None` if the refinements state that the value is null.
    fn read_refinements(&mut self) -> ReadResult<Option<Refinements>> {
        let mut refinements = Refinements::default();
        for _ in 0..self.read_map_length()? {
            match u8::try_from(self.read_integer::<i64>()?) {
                Ok(IS_NULL) if self.read_bool()? => return Ok(None),
                Ok(IS_NULL) => refinements.not_null = true,
                Ok(PREFIX) => refinements.prefix = self.read_string()?.into(),
                Ok(MIN) => refinements.min = Some(self.read_bound()?),
                Ok(MAX) => refinements.max = Some(self.read_bound()?),
                Ok(MIN_LENGTH) => refinements.min_length = self.read_integer()?,
                Ok(MAX_LENGTH) => refinements.max_length = Some(self.read_integer()?),
                _ => self.skip_item()?,
            }
        }
        Ok(Some(refinements))
    }

    fn read_bound(&mut self) -> ReadResult<Bound> {
        self.read_pair_header()?;
        Ok(Bound { value: self.read_number()?, inclusive: self.read_bool()? })
    }

    fn read_number(&mut self) -> ReadResult<Number> {
        let float = match self.peek_marker()? {
            Marker::F32 => mp::read_f32(&mut self.0).map(f64::from),
            Marker::F64 => mp::read_f64(&mut self.0),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                return Number::parse(self.read_string()?).map_err(PathError::new);
            }
            _ => return self.read_integer::<i128>().map(Number::from),
        };
        float.ok().and_then(Number::from_f64).ok_or(()).map_err(map_to_type_error("a number"))
    }

    fn read_integer<T: TryFrom<i128>>(&mut self) -> ReadResult<T> {
        let value: Option<i128> = mp::read_int(&mut self.0).ok();
        value.and_then(|value| T::try_from(value).ok()).ok_or(()).map_err(map_to_type_error("a number"))
    }

    fn read_bool(&mut self) -> ReadResult<bool> {
        mp::read_bool(&mut self.0).map_err(map_to_type_error("a bool"))
    }

    fn read_string(&mut self) -> ReadResult<&'b str> {
        str::from_utf8(self.read_bytes()?).map_err(map_to_type_error("UTF-8 text"))
    }

    /// Reads the content of a string or binary item.
    fn read_bytes(&mut self) -> ReadResult<&'b [u8]> {
        let length = match self.peek_marker()? {
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => mp::read_bin_len(&mut self.0),
            _ => mp::read_str_len(&mut self.0),
        };
        self.take_bytes(length.map_err(map_to_type_error("a string"))?)
    }

    fn read_extension(&mut self) -> ReadResult<(i8, &'b [u8])> {
        let meta = mp::read_ext_meta(&mut self.0).map_err(|_| build_truncation_error())?;
        Ok((meta.typeid, self.take_bytes(meta.size)?))
    }

    fn read_pair_header(&mut self) -> ReadResult<()> {
        if self.read_array_length()? == 2 {
            Ok(())
        } else {
            Err(PathError::new("an array of two elements is required"))
        }
    }

    fn read_array_length(&mut self) -> ReadResult<usize> {
        Ok(mp::read_array_len(&mut self.0).map_err(map_to_type_error("an array"))? as usize)
    }

    fn read_map_length(&mut self) -> ReadResult<usize> {
        Ok(mp::read_map_len(&mut self.0).map_err(map_to_type_error("a map"))? as usize)
    }

    /// Skips one item of any kind. `rmp` can compute an item's length, but panics on an extension.
    fn skip_item(&mut self) -> ReadResult<()> {
        use Marker::*;
        let mut remaining_items: u64 = 1;
        while remaining_items > 0 {
            remaining_items -= 1;
            match self.peek_marker()? {
                FixArray(_) | Array16 | Array32 => remaining_items += self.read_array_length()? as u64,
                FixMap(_) | Map16 | Map32 => remaining_items += 2 * self.read_map_length()? as u64,
                FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => _ = self.read_bytes()?,
                Null | True | False => _ = self.take_bytes(1)?,
                marker if is_extension(marker) => _ = self.read_extension()?,
                _ => _ = self.read_number()?,
            }
        }
        Ok(())
    }

    fn peek_marker(&self) -> ReadResult<Marker> {
        self.0.first().map(|byte| Marker::from_u8(*byte)).ok_or_else(build_truncation_error)
    }

    fn take_bytes(&mut self, length: u32) -> ReadResult<&'b [u8]> {
        self.0.split_off(..length as usize).ok_or_else(build_truncation_error)
    }
}

fn is_extension(marker: Marker) -> bool {
    matches!(marker.to_u8(), 0xc7..=0xc9 | 0xd4..=0xd8)
}
