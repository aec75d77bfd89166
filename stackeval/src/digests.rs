//! Digests of a component instance's sources, inputs and state.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use config::tree::ModuleTree;
use dashmap::DashMap;
use lang::{Marks, Str, Type, Value, codec};
use sha2::{Digest, Sha256};
use state::{Objects, Values};

use crate::Project;
use crate::tree::{ComponentConfig, list_distinct_modules};

const DIGEST_BYTES: usize = 16;

/// Computes the digests of one phase of one deployment.
#[derive(Clone)]
pub(crate) struct Digests {
    project: Project,
    deployment: Str,
    /// Identity tokens. They differ in every phase, so they are excluded from digests.
    tokens: Vec<Str>,
    /// Cached source digests, keyed by the pointer to the module tree, which the project keeps alive.
    sources: DashMap<usize, String>,
}

impl Digests {
    pub fn new(project: &Project, deployment: &Str, tokens: &[Str]) -> Self {
        Self {
            project: project.clone(),
            deployment: deployment.clone(),
            tokens: tokens.to_vec(),
            sources: DashMap::new(),
        }
    }

    /// Hashes the module files of `config`, its provider checksums, the deployment name and Cairn's version.
    pub fn hash_sources(&self, config: &ComponentConfig) -> String {
        let compute = || {
            let checksums = self.project.0.providers.get_checksums();
            let providers = config.program.providers().iter().filter_map(|source| checksums.get(source));
            let trees = list_distinct_modules(&config.module);
            let files = trees.iter().flat_map(|tree| {
                let callees = tree.children.values().map(|child| &*child.dir);
                [&*tree.dir]
                    .into_iter()
                    .chain(callees)
                    .chain(self.list_module_files(tree).flat_map(<[&str; 2]>::from))
            });
            hash_parts(
                [env!("CARGO_PKG_VERSION"), &self.deployment]
                    .into_iter()
                    .chain(providers.map(String::as_str))
                    .chain(files),
            )
        };
        self.sources.entry(Arc::as_ptr(&config.module).addr()).or_insert_with(compute).clone()
    }

    /// Returns the dialect if it determined which of two conflicting files was loaded.
    pub fn get_deciding_dialect(&self) -> Option<config::settings::Dialect> {
        Some(self.project.configuration().file_conflict.as_ref()?.selection.dialect)
    }

    /// Hashes `value`, with the machine-local key if it has any mark in `secret_marks`. Returns `None` if `value`
    /// is not wholly known, or is secret and there is no cache directory for the key.
    pub fn hash_value(&self, value: &Value, secret_marks: Marks) -> Option<String> {
        let value = self.mask_tokens(value);
        let parts = encode_value(&value)?;
        if contains_secret(&value, secret_marks) {
            self.project
                .0
                .secrets
                .as_ref()?
                .compute_digest(&[&parts[0], &parts[1]])
                .map(|digest| encode_digest(&digest))
        } else {
            Some(hash_parts(parts))
        }
    }

    fn mask_tokens(&self, value: &Value) -> Value {
        match value.as_string() {
            _ if self.tokens.is_empty() && value.is_wholly_known() => value.clone(),
            // An unopened ephemeral output, which like an identity token differs in every phase.
            None if !value.is_known() && value.marks().contains(Marks::EPHEMERAL) => {
                value.replace_unknown_with_null()
            }
            Some(text) if self.tokens.contains(text) => Value::string("identity token"),
            _ => value.map_children(|_, child| self.mask_tokens(child)),
        }
    }

    fn list_module_files(&self, tree: &ModuleTree) -> impl Iterator<Item = (&str, &str)> {
        let files = self.project.configuration().snapshot.list_files(&tree.dir);
        files.filter(|(name, _)| config::FileKind::from_path(name) == Some(config::FileKind::Module))
    }
}

/// Hashes an instance's `objects` and `outputs`, to detect state edits. Returns `None` if an output is unknown.
pub(crate) fn hash_state(objects: &Objects, outputs: &Values) -> Option<String> {
    let mut hash = Sha256::new();
    encode_value(&Value::object(outputs.clone()))?.iter().for_each(|part| hash_part(&mut hash, part));
    for (addr, object) in objects {
        hash_part(&mut hash, format!("{addr} {} {}", object.provider, object.tainted).as_bytes());
        hash_part(&mut hash, object.attributes.json.as_bytes());
    }
    Some(encode_digest(&hash.finalize()))
}

pub(crate) fn hash_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    parts.into_iter().for_each(|part| hash_part(&mut hash, part.as_ref()));
    encode_digest(&hash.finalize())
}

fn hash_part(hash: &mut Sha256, part: &[u8]) {
    hash.update((part.len() as u64).to_le_bytes());
    hash.update(part);
}

pub(crate) fn encode_digest(digest: &[u8]) -> String {
    BASE64_STANDARD_NO_PAD.encode(&digest[..DIGEST_BYTES])
}

/// Ignores null values, because a schema marks its sensitive attributes even if they are null.
fn contains_secret(value: &Value, secret_marks: Marks) -> bool {
    let has_secret_child = || {
        value.deep_marks().intersects(secret_marks)
            && value.children().any(|(_, part)| contains_secret(part, secret_marks))
    };
    !value.is_null() && (value.marks().intersects(secret_marks) || has_secret_child())
}

/// Encodes `value` with its type, and its sensitive paths. Returns `None` unless `value` is wholly known.
fn encode_value(value: &Value) -> Option<[Vec<u8>; 2]> {
    let known = value.is_wholly_known().then(|| value.unmarked_deep())?;
    let sensitive = serde_json::to_vec(&value.find_marked_paths(Marks::SENSITIVE)).ok()?;
    Some([codec::msgpack::encode(&known, &Type::Dynamic).ok()?, sensitive])
}
