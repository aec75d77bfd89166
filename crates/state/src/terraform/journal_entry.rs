//! The entries of the write-ahead journal, which holds a run's intents and results until the backend has them.

use serde::{Deserialize, Serialize};
use stackaddrs::ComponentInstance;

use super::Error;
use super::export::build_outputs;
use super::unknown_fields::UnknownFields;
use crate::record::{self, CodecError, Decoder, Encoder, from_json, to_json};
use crate::version::Version;
use crate::{Attributes, BASE_FORMAT, Object, RootRecord, State, Write};

/// Identifies one version of a state file. The default represents a missing file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentVersion {
    /// The file's lineage.
    pub lineage: String,
    /// The file's serial.
    pub serial: u64,
    /// The checksum of the stored bytes, which distinguishes two writers' files with one serial.
    pub digest: u64,
}

/// Returns the checksum of a stored file or of a journal entry.
pub fn compute_digest(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

/// One entry of a journal.
#[derive(Debug)]
pub enum JournalEntry {
    /// The first entry: the version to which the commits apply.
    Base(DocumentVersion),
    /// The writes of one commit.
    Commit(Vec<Write>),
    /// A file with the journal's first `commit_count` commits is about to be sent.
    Upload { version: DocumentVersion, commit_count: usize },
    /// The backend has stored the file of the latest [`JournalEntry::Upload`].
    Confirmation,
}

/// Separates the keys and bodies of a commit. Addresses and JSON escape it.
const SEPARATOR: char = '\0';

impl JournalEntry {
    /// Serializes the entry as one letter for its kind, followed by its content.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let text = match self {
            Self::Base(version) => {
                to_json(&(Version::new(BASE_FORMAT), version)).map(|json| format!("B{json}"))
            }
            Self::Commit(writes) => encode_commit(writes),
            Self::Upload { version, commit_count } => {
                to_json(&(version, commit_count)).map(|json| format!("U{json}"))
            }
            Self::Confirmation => Ok("C".into()),
        };
        text.map(String::into_bytes).map_err(|error| Error::Unencodable(error.0))
    }

    /// Deserializes the output of [`JournalEntry::to_bytes`]. The error is a reason that quotes no value.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let decode = |text: &str| match text.split_at_checked(1) {
            Some(("B", json)) => {
                let (format, version): (Version, DocumentVersion) = from_json(json)?;
                format.check_supported().map_err(|reason| CodecError(format!("it {reason}")))?;
                Ok(Self::Base(version))
            }
            Some(("W", text)) => decode_commit(text).map(Self::Commit),
            Some(("U", json)) => {
                from_json(json).map(|(version, commit_count)| Self::Upload { version, commit_count })
            }
            Some(("C", "")) => Ok(Self::Confirmation),
            _ => Err(CodecError::from_reason("it has an entry of an unknown kind")),
        };
        decode(str::from_utf8(bytes).map_err(|error| error.to_string())?).map_err(|error| error.0)
    }
}

fn encode_commit(writes: &[Write]) -> Result<String, CodecError> {
    let (mut encoder, mut records) = (Encoder::self_contained(), Vec::with_capacity(writes.len()));
    for write in writes {
        match write {
            Write::Root(RootRecord { outputs, deprecated_outputs, check_results, .. }) => {
                let root = RootRecord {
                    outputs: outputs.clone(),
                    deprecated_outputs: deprecated_outputs.clone(),
                    check_results: check_results.clone(),
                    ..Default::default()
                };
                record::encode_write(&mut encoder, &Write::Root(root), &mut records)?;
            }
            _ => record::encode_write(&mut encoder, write, &mut records)?,
        }
    }
    let mut text = String::from("W");
    for part in records.iter().flat_map(|(key, body)| [key.as_str(), body.as_deref().unwrap_or_default()]) {
        text.push_str(part);
        text.push(SEPARATOR);
    }
    Ok(text)
}

fn decode_commit(text: &str) -> Result<Vec<Write>, CodecError> {
    let (mut decoder, parts) = (Decoder::default(), Vec::from_iter(text.split_terminator(SEPARATOR)));
    let records = parts.as_chunks::<2>().0.iter();
    records
        .map(|&[key, body]| {
            record::decode_write(&mut decoder, key, Some(body).filter(|body| !body.is_empty()))
        })
        .collect()
}

impl State {
    /// Whether `write` changes an intent, or a part of this state that a state file stores.
    pub fn is_changed_in_document_by(&self, write: &Write) -> bool {
        let main = || self.components.get(&ComponentInstance::main());
        match write {
            Write::Component(..) => false,
            Write::Intent(_, addr, intent) => {
                main().and_then(|main| main.in_doubt.get(addr)) != intent.as_ref()
            }
            Write::Object(_, addr, object) => {
                match (main().and_then(|main| main.objects.get(addr)), object) {
                    (Some(old), Some(new)) => !is_stored_identically(old, new),
                    (old, new) => old.is_some() || new.is_some(),
                }
            }
            Write::Root(root) => {
                let encode = |root: &RootRecord| {
                    to_json(&build_outputs(
                        &root.outputs,
                        &root.deprecated_outputs,
                        &UnknownFields::default(),
                    )?)
                };
                let is_equal =
                    || encode(root).is_ok_and(|new| encode(&self.root).is_ok_and(|old| old == new));
                root.check_results != self.root.check_results || !is_equal()
            }
        }
    }
}

/// A state file has no schemas and no shared sets, and the order of its sensitive paths has no meaning.
fn is_stored_identically(old: &Object, new: &Object) -> bool {
    let (old_paths, new_paths) = (&old.attributes.sensitive, &new.attributes.sensitive);
    let has_same_paths = old_paths == new_paths
        || foldhash::HashSet::from_iter(old_paths) == foldhash::HashSet::from_iter(new_paths);
    let attributes = Attributes {
        sensitive: old_paths.clone(),
        has_unmarked_secrets: old.attributes.has_unmarked_secrets,
        schema: old.attributes.schema.clone(),
        ..new.attributes.clone()
    };
    let has_same_dependencies = old.dependencies == new.dependencies
        || old.dependencies.list_members() == new.dependencies.list_members();
    has_same_paths
        && has_same_dependencies
        && *old == Object { attributes, dependencies: old.dependencies.clone(), ..new.clone() }
}
