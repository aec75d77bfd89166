//! Encodes state as keyed JSON records, the only representation that backends and recovery files use.
//!
//! | Key | Body |
//! | --- | --- |
//! | `root` | the root stack's variables and outputs |
//! | `component ADDRESS` | a component instance's inputs, outputs and dependencies |
//! | `object ADDRESS` | one resource object |
//! | `intent ADDRESS` | `"create"`, `"update"` or `"delete"` |
//! | `schema ID` | a resource schema, named by a hash of this body |
//! | `set ID` | the direct members and the subsets of a large [`SharedSet`](crate::SharedSet) |

mod json;
mod object;

use std::fmt::Display;
use std::sync::Arc;

use stackaddrs::{ComponentInstance, InComponent, ObjectAddr};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(crate) use json::{from_json, to_json};
pub(crate) use object::{Decoder, Encoder};

use crate::shared_set::SetReader;
use crate::{BASE_FORMAT, FORMAT, State, Write};

const SET_PREFIX: &str = "set ";

/// A key with its new body, or with `None` to remove it.
pub type Record = (String, Option<String>);

/// An encoding or decoding error. Its message never includes a value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct CodecError(pub String);

impl CodecError {
    pub fn from_reason(reason: impl Display) -> Self {
        CodecError(reason.to_string())
    }

    pub fn with_context(self, context: impl Display) -> Self {
        CodecError(format!("{context}: {self}"))
    }
}

/// Appends the record for `write` to `records`, preceded by the records of any new schemas and sets.
pub(crate) fn encode_write(
    encoder: &mut Encoder,
    write: &Write,
    records: &mut Vec<Record>,
) -> Result<(), CodecError> {
    let (key, body) = encoder.collect_sets(|encoder| match write {
        Write::Root(root) => ("root".into(), Some(to_json(root))),
        Write::Component(addr, record) => (format!("component {addr}"), record.as_ref().map(to_json)),
        Write::Object(component, addr, object) => (
            format!("object {component}.{addr}"),
            object.as_ref().map(|object| encoder.encode_object(object)),
        ),
        Write::Intent(component, addr, intent) => {
            (format!("intent {component}.{addr}"), intent.as_ref().map(to_json))
        }
    });
    let body = body.transpose().map_err(|error| error.with_context(&key))?;
    records.extend(encoder.take_schemas().into_iter().map(|(id, json)| (format!("schema {id}"), Some(json))));
    records
        .extend(encoder.take_sets().into_iter().map(|(id, json)| (format!("{SET_PREFIX}{id}"), Some(json))));
    records.push((key, body));
    Ok(())
}

/// Returns the canonical form of the stored `key`, as [`encode_write`] formats it, if it differs from `key`.
///
/// Cairn 0.1.0 escaped the non-ASCII characters of an instance key using its compiler's Unicode tables.
pub(crate) fn find_canonical_key(key: &str) -> Option<String> {
    if key.is_ascii() && !key.contains('\\') {
        return None;
    }
    let canonical = match key.split_once(' ')? {
        ("component", addr) => format!("component {}", addr.parse::<ComponentInstance>().ok()?),
        (kind, addr) => {
            let InComponent::<ObjectAddr> { component, item } = addr.parse().ok()?;
            format!("{kind} {component}.{item}")
        }
    };
    (canonical != key).then_some(canonical)
}

/// Whether the record sets an intent, which precedes a change.
pub(crate) fn is_intent_start((key, body): &Record) -> bool {
    key.starts_with("intent ") && body.is_some()
}

/// Whether the record writes or removes a resource object. Only the first word of its key is checked.
pub fn is_object((key, _): &Record) -> bool {
    key.starts_with("object ")
}

/// Whether `key` is that of a large set. Its body never changes, and it is removed once nothing refers to it.
pub(crate) fn is_set_key(key: &str) -> bool {
    key.starts_with(SET_PREFIX)
}

/// Returns the oldest format that can have records with `keys`.
pub fn select_format<'k>(keys: impl IntoIterator<Item = &'k String>) -> u32 {
    if keys.into_iter().any(|key| is_set_key(key)) { FORMAT } else { BASE_FORMAT }
}

/// Decodes `records` into a state with an empty lineage and serial 0. Also returns the keys of unreferenced sets.
pub(crate) fn decode_state(records: &[(String, String)]) -> Result<(State, Vec<String>), CodecError> {
    let sets =
        records.iter().filter_map(|(key, body)| Some((key.strip_prefix(SET_PREFIX)?.into(), body.clone())));
    let mut reader = SetReader::new(sets.collect());
    let state = reader.run(|| decode_entries(records))?;
    Ok((state, reader.into_unreferenced_ids().map(|id| format!("{SET_PREFIX}{id}")).collect()))
}

fn decode_entries(records: &[(String, String)]) -> Result<State, CodecError> {
    let schemas =
        records.iter().filter_map(|(key, body)| Some((key.strip_prefix("schema ")?, body.as_str())));
    let mut decoder = Decoder::new(schemas);
    let mut state = State::default();
    for (key, body) in records.iter().filter(|(key, _)| !key.starts_with("schema ") && !is_set_key(key)) {
        match decode_write(&mut decoder, key, Some(body)).map_err(|error| error.with_context(key))? {
            // Most records are objects, so their addresses are moved instead of cloned.
            Write::Object(component, addr, Some(object)) => {
                state.components.entry(component).or_default().objects.insert(addr, object);
            }
            write => state.apply_write(&write),
        }
    }
    state.register_secrets();
    Ok(state)
}

/// Decodes the record that [`encode_write`] made for a write.
pub(crate) fn decode_write<'r>(
    decoder: &mut Decoder<'r>,
    key: &str,
    body: Option<&'r str>,
) -> Result<Write, CodecError> {
    let (kind, addr) = key.split_once(' ').unwrap_or((key, ""));
    let parse_object_addr = || addr.parse::<InComponent<ObjectAddr>>().map_err(CodecError::from_reason);
    Ok(match kind {
        "root" => Write::Root(from_json(body.unwrap_or_default())?),
        "component" => {
            Write::Component(addr.parse().map_err(CodecError::from_reason)?, body.map(from_json).transpose()?)
        }
        "object" => {
            let InComponent { component, item } = parse_object_addr()?;
            Write::Object(
                component,
                item,
                body.map(|body| decoder.decode_object(body)).transpose()?.map(Arc::new),
            )
        }
        "intent" => {
            let InComponent { component, item } = parse_object_addr()?;
            Write::Intent(component, item, body.map(from_json).transpose()?)
        }
        _ => return Err(CodecError::from_reason("no such kind of record")),
    })
}

/// Hashes one record. A state's digest is the wrapping sum of the hashes of all its records.
pub(crate) fn hash_record(key: &str, body: &str) -> u64 {
    xxh3_64_with_seed(body.as_bytes(), xxh3_64(key.as_bytes()))
}
