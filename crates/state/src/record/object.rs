//! The JSON encoding of a resource object. Each schema is stored once, in a record keyed by its content hash.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use lang::Path;
use lang::schema::Block;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stackaddrs::{ConfigResource, ProviderSlot};
use xxhash_rust::xxh3::xxh3_64;

use super::{CodecError, from_json, to_json};
use crate::shared_set::SetWriter;
use crate::{Attributes, Identity, Object, SharedSet};

/// Fields that many objects share are deserialized as raw JSON, so that each distinct value is parsed once.
#[derive(Serialize, Deserialize)]
struct StoredObject<'a, Provider, Dependencies> {
    provider: Provider,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<&'a str>,
    schema_version: u64,
    #[serde(borrow)]
    attributes: &'a RawValue,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_flat: bool,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    sensitive: Cow<'a, [Path]>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_unmarked_secrets: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    private: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Identity>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    tainted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    create_before_destroy: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skip_destroy: bool,
    dependencies: Dependencies,
}

/// Encodes objects and collects the schemas that they reference.
#[derive(Default)]
pub(crate) struct Encoder {
    /// Keyed by the schema's pointer. Storing the `Arc` prevents reuse of that address.
    ids: HashMap<usize, (Arc<Block>, String)>,
    new_schemas: Vec<(String, String)>,
    sets: SetWriter,
    is_self_contained: bool,
}

impl Encoder {
    /// Creates an encoder whose objects decode without other records: they have no schema, and list all dependencies.
    pub fn self_contained() -> Self {
        Self { is_self_contained: true, ..Self::default() }
    }

    pub fn encode_object(&mut self, object: &Object) -> Result<String, CodecError> {
        let Attributes { json, is_flat, sensitive, has_unmarked_secrets, schema_version, schema } =
            &object.attributes;
        let schema = schema.as_ref().filter(|_| !self.is_self_contained);
        to_json(&StoredObject {
            provider: &object.provider,
            schema: schema.map(|schema| self.intern_schema(schema)).transpose()?,
            schema_version: *schema_version,
            attributes: serde_json::from_str(json)?,
            is_flat: *is_flat,
            sensitive: Cow::Borrowed(sensitive),
            has_unmarked_secrets: *has_unmarked_secrets,
            private: BASE64_STANDARD.encode(&object.private),
            identity: object.identity.clone(),
            tainted: object.tainted,
            create_before_destroy: object.create_before_destroy,
            skip_destroy: object.skip_destroy,
            dependencies: &object.dependencies,
        })
    }

    pub fn intern_schema(&mut self, schema: &Arc<Block>) -> Result<&str, CodecError> {
        let (_, id) = get_or_try_insert(&mut self.ids, Arc::as_ptr(schema).addr(), || {
            let json = to_json(schema)?;
            let id = format!("{:016x}", xxh3_64(json.as_bytes()));
            self.new_schemas.push((id.clone(), json));
            Ok((schema.clone(), id))
        })?;
        Ok(id)
    }

    /// Calls `encode`, which refers to each large set by its ID unless the encoder is self-contained.
    pub fn collect_sets<R>(&mut self, encode: impl FnOnce(&mut Self) -> R) -> R {
        if self.is_self_contained {
            return encode(self);
        }
        let mut sets = std::mem::take(&mut self.sets);
        let result = sets.run(|| encode(self));
        self.sets = sets;
        result
    }

    /// Returns the ID and JSON of each large set first referenced since the previous call.
    pub fn take_sets(&mut self) -> Vec<(String, String)> {
        self.sets.take_entries()
    }

    /// Returns the ID and JSON of each schema first referenced since the previous call.
    pub fn take_schemas(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.new_schemas)
    }
}

/// Decodes objects, interning their schemas, providers and dependency lists.
#[derive(Default)]
pub(crate) struct Decoder<'r> {
    schema_texts: HashMap<&'r str, &'r str>,
    schemas: HashMap<&'r str, Arc<Block>>,
    providers: HashMap<&'r str, ProviderSlot>,
    dependencies: HashMap<&'r str, SharedSet<ConfigResource>>,
}

impl<'r> Decoder<'r> {
    /// Creates a decoder for `schemas`, given as (ID, JSON) pairs.
    pub fn new(schemas: impl IntoIterator<Item = (&'r str, &'r str)>) -> Self {
        Decoder { schema_texts: schemas.into_iter().collect(), ..Self::default() }
    }

    pub fn decode_object(&mut self, body: &'r str) -> Result<Object, CodecError> {
        let stored: StoredObject<&RawValue, &RawValue> = serde_json::from_str(body)?;
        Ok(Object {
            provider: parse_interned(&mut self.providers, stored.provider)?,
            attributes: Attributes {
                json: stored.attributes.get().into(),
                is_flat: stored.is_flat,
                sensitive: stored.sensitive.into_owned(),
                has_unmarked_secrets: stored.has_unmarked_secrets,
                schema_version: stored.schema_version,
                schema: stored.schema.map(|id| self.decode_schema(id)).transpose()?,
            },
            private: BASE64_STANDARD.decode(stored.private).map_err(CodecError::from_reason)?,
            identity: stored.identity,
            tainted: stored.tainted,
            dependencies: parse_interned(&mut self.dependencies, stored.dependencies)?,
            create_before_destroy: stored.create_before_destroy,
            skip_destroy: stored.skip_destroy,
        })
    }

    pub fn decode_schema(&mut self, id: &'r str) -> Result<Arc<Block>, CodecError> {
        let text =
            self.schema_texts.get(id).ok_or_else(|| CodecError(format!("the schema {id} is missing")))?;
        get_or_try_insert(&mut self.schemas, id, || from_json(text)).cloned()
    }
}

fn parse_interned<'r, T: Clone + Deserialize<'r>>(
    cache: &mut HashMap<&'r str, T>,
    raw: &'r RawValue,
) -> Result<T, CodecError> {
    get_or_try_insert(cache, raw.get(), || Ok(serde_json::from_str(raw.get())?)).cloned()
}

fn get_or_try_insert<K: Eq + std::hash::Hash, T>(
    cache: &mut HashMap<K, T>,
    key: K,
    create: impl FnOnce() -> Result<T, CodecError>,
) -> Result<&T, CodecError> {
    Ok(match cache.entry(key) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(create()?),
    })
}
