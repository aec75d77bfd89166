//! The backend with which a directory was last initialized, by Terraform or by Cairn.
//!
//! Terraform's record is `terraform.tfstate` in the data directory. Its checksum of the block covers that release's
//! whole schema, so Cairn reads that file and writes its own beside it.

use std::fs;
use std::path::Path;

use config::module::BackendBlock;
use lang::codec::json::{decode_untyped, to_untyped_json};
use lang::{Diagnostics, Type, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use state::StoreError;
use state::backend::files::ignore_not_found;
use state::terraform::compute_digest;

use super::argument::find_argument;
use super::clients::local;
use super::{Argument, ArgumentType, BackendSettings};
use crate::Environment;

const TERRAFORM_FILE: &str = "terraform.tfstate";
const CAIRN_FILE: &str = "cairn-backend.json";

/// The settings of an initialized backend.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BackendRecord {
    #[serde(rename = "type")]
    pub kind: String,
    /// The arguments of the block and of its overrides. Terraform lists each unset argument as null.
    config: Json,
    /// Terraform's checksum of the block without overrides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hash: Option<u64>,
    /// The arguments of the block without overrides, in Cairn's record.
    #[serde(default)]
    block: Option<Json>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    /// `None` after an initialization without a `backend` block.
    #[serde(default)]
    backend: Option<BackendRecord>,
    /// The checksum of Terraform's file when Cairn wrote its own. If it differs now, Terraform's file is newer.
    #[serde(default)]
    terraform_digest: u64,
}

impl BackendRecord {
    /// Records that `block` and its overrides amount to `settings`.
    pub fn new(block: &BackendSettings, settings: &BackendSettings) -> Self {
        let [block, config] = [block, settings].map(|settings| to_untyped_json(&settings.to_value()));
        Self { kind: settings.kind().name.into(), config, hash: None, block: Some(block) }
    }

    /// Reads the newer of the two records in `data_directory`.
    pub fn read_latest(data_directory: &Path) -> Result<Option<Self>, StoreError> {
        let parse = |name: &str, bytes: &[u8]| {
            let location = data_directory.join(name);
            let damaged =
                |_| StoreError::damaged(location.display(), "it is not the record of an initialization");
            serde_json::from_slice::<RecordFile>(bytes).map_err(damaged)
        };
        let terraform_bytes = read_file(data_directory, TERRAFORM_FILE)?;
        let cairn_bytes = read_file(data_directory, CAIRN_FILE)?;
        if !cairn_bytes.is_empty() {
            let file = parse(CAIRN_FILE, &cairn_bytes)?;
            if terraform_bytes.is_empty() || file.terraform_digest == compute_digest(&terraform_bytes) {
                return Ok(file.backend);
            }
        }
        if terraform_bytes.is_empty() {
            return Ok(None);
        }
        Ok(parse(TERRAFORM_FILE, &terraform_bytes)?.backend.filter(|record| !record.kind.is_empty()))
    }

    /// Writes Cairn's record, which has the overrides' secrets in the clear, as Terraform's does.
    pub fn write_file(record: Option<Self>, data_directory: &Path) -> Result<(), StoreError> {
        let terraform_digest = compute_digest(&read_file(data_directory, TERRAFORM_FILE)?);
        let path = data_directory.join(CAIRN_FILE);
        let write = || {
            fs::create_dir_all(data_directory)?;
            state::write_private_file(
                &path,
                &serde_json::to_vec_pretty(&RecordFile { backend: record, terraform_digest })?,
            )
        };
        write().map_err(|error| StoreError::unavailable(path.display(), error))
    }

    /// Returns the recorded settings.
    pub fn to_settings(&self, dir: &Path, environment: &Environment) -> Result<BackendSettings, Diagnostics> {
        let config = convert_json(&self.config);
        let values = config.entries().unwrap_or_default().iter().filter(|(_, value)| !value.is_null());
        BackendSettings::from_values(&self.kind, values.cloned(), dir, environment)
    }

    /// Whether the recorded block and overrides amount to `settings`.
    pub fn has_settings(&self, settings: &BackendSettings) -> bool {
        self.kind == settings.kind().name
            && normalize_json(&self.config) == normalize_json(&to_untyped_json(&settings.to_value()))
    }

    /// Whether `block` is unchanged since the initialization, so that the recorded overrides apply to it.
    pub fn has_block(&self, block: &BackendSettings) -> bool {
        let has_same_hash = |hash: u64| {
            let arguments = complete_arguments(block.kind().arguments, &block.to_value(), &self.config);
            compute_block_hash(&self.kind, arguments) == hash
        };
        self.kind == block.kind().name
            && (self.block == Some(to_untyped_json(&block.to_value()))
                || self.hash.is_some_and(has_same_hash))
    }
}

/// Returns Terraform's checksum of a block, whose `arguments` have a null for each one that is unset.
fn compute_block_hash(kind: &str, arguments: Value) -> u64 {
    crc32fast::hash(Value::tuple(vec![Value::string(kind), arguments]).format_set_key().as_bytes()).into()
}

/// Writes Terraform's own record of the `local` backend, whose schema is the same in all releases, unless there is
/// one. `merged` is `block` with its overrides. Returns whether it was written.
pub fn record_local_backend(
    block: &BackendBlock,
    merged: &BackendBlock,
    data_directory: &Path,
) -> std::io::Result<bool> {
    let path = data_directory.join(TERRAFORM_FILE);
    if path.exists() {
        return Ok(false);
    }
    let [block, merged] = [block, merged].map(|block| {
        Value::object(local::KIND.arguments.iter().map(|argument| {
            let value = block.arguments.get(argument.name).map(|argument| argument.value.unmarked_deep());
            (lang::Str::from(argument.name), value.unwrap_or_else(|| Value::null(Type::Dynamic)))
        }))
    });
    let (kind, hash) = (local::KIND.name, compute_block_hash(local::KIND.name, block));
    let record = serde_json::json!({"version": 3, "backend": {"type": kind, "config": to_untyped_json(&merged), "hash": hash}});
    fs::create_dir_all(data_directory)?;
    state::write_private_file(&path, &serde_json::to_vec_pretty(&record)?).map(|()| true)
}

/// Returns no bytes if the file is missing.
fn read_file(data_directory: &Path, name: &str) -> Result<Vec<u8>, StoreError> {
    let path = data_directory.join(name);
    let bytes =
        ignore_not_found(fs::read(&path)).map_err(|error| StoreError::unavailable(path.display(), error))?;
    Ok(bytes.unwrap_or_default())
}

fn convert_json(json: &Json) -> Value {
    decode_untyped(&json.to_string()).unwrap_or_else(|_| Value::null(Type::Dynamic))
}

/// Removes null members and sorts arrays, some of which are sets in Terraform's schemas.
fn normalize_json(json: &Json) -> Json {
    match json {
        Json::Object(members) => {
            let members = members.iter().filter(|(_, member)| !member.is_null());
            Json::Object(members.map(|(name, member)| (name.clone(), normalize_json(member))).collect())
        }
        Json::Array(elements) => {
            let mut elements = elements.clone();
            elements.sort_by_cached_key(Json::to_string);
            Json::Array(elements)
        }
        _ => json.clone(),
    }
}

/// Returns `block` as Terraform decodes it: with a null for each unset argument of its schema, which are the members
/// of `recorded`.
fn complete_arguments(arguments: &[Argument], block: &Value, recorded: &Json) -> Value {
    let unset = recorded.as_object().into_iter().flatten().filter(|(name, _)| block.get(name).is_none());
    let unset = unset.map(|(name, _)| (lang::Str::from(name.as_str()), Value::null(Type::Dynamic)));
    let configured = block.entries().unwrap_or_default().iter().map(|(name, value)| {
        let recorded = &recorded[name.as_str()];
        let value = match find_argument(arguments, name).map(|argument| argument.ty) {
            Some(ArgumentType::Object(members)) => complete_arguments(members, value, recorded),
            // The recorded order is that of the block if the argument is a list, and sorted if it is a set.
            Some(ArgumentType::StringList)
                if normalize_json(recorded) == normalize_json(&to_untyped_json(value)) =>
            {
                Value::list(Type::String, convert_json(recorded).elements().unwrap_or_default().to_vec())
            }
            _ => value.clone(),
        };
        (name.clone(), value)
    });
    Value::object(unset.chain(configured))
}
