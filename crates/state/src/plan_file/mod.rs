//! Saved plans.
//!
//! A file is a text line with its version, then length-prefixed frames, then a checksum.
//! Headers are JSON. Values are MessagePack, driven by schemas that are each written once.

mod body;
mod frames;
mod prefixes;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::record::{CodecError, from_json, to_json};
use crate::version::Version;
use crate::{Plan, PlanHeader, State, StoreError, TooNew};

/// The prefix of every plan file, encrypted or not.
const FILE_PREFIX: &[u8] = b"cairn ";

/// A failure to save, load or apply a plan. `Display` produces the complete user-facing message.
#[derive(Debug, thiserror::Error)]
pub enum PlanFileError {
    /// Reading or writing the file failed.
    #[error("Cannot use the plan file {}: {source}.", path.display())]
    Io { path: PathBuf, source: io::Error },
    /// The storage rejected the operation, for example for a missing key.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The plan contains a value that cannot be serialized.
    #[error("Cannot save the plan: {0}.")]
    Unencodable(String),
    /// The file lacks the prefix of a plan file.
    #[error("{} is not a plan that Cairn saved.", .0.display())]
    NotAPlan(PathBuf),
    /// The file is truncated or corrupt.
    #[error("The plan file {} is damaged ({reason}). Make a new plan.", path.display())]
    Damaged { path: PathBuf, reason: String },
    /// A newer Cairn wrote the file.
    #[error("The plan file {} {reason}.", path.display())]
    TooNew { path: PathBuf, reason: TooNew },
    /// The plan is for a different deployment.
    #[error("The plan was made for the deployment {planned:?}, not {given:?}.")]
    OtherDeployment { planned: String, given: String },
    /// The state's lineage differs from the plan's.
    #[error("The plan was made from another state than this deployment has now. Make a new plan.")]
    OtherLineage,
    /// The state's serial differs from the plan's.
    #[error(
        "The plan is stale: it was made at serial {planned}, and the state is now at {current}. Make a new plan."
    )]
    Stale { planned: u64, current: u64 },
}

impl lang::HintedError for PlanFileError {
    fn list_hints(&self) -> Vec<lang::Hint> {
        match self {
            Self::Store(error) => error.list_hints(),
            _ => Vec::new(),
        }
    }
}

impl Plan {
    /// The first bytes of the unencrypted file format.
    pub const MAGIC: &[u8] = b"cairn plan ";

    /// Serializes the plan in the unencrypted file format.
    pub fn to_bytes(&self) -> Result<Vec<u8>, PlanFileError> {
        self.encode_file().map_err(|error| PlanFileError::Unencodable(error.0))
    }

    fn encode_file(&self) -> Result<Vec<u8>, CodecError> {
        let (format, body) = body::write_plan(self)?;
        let mut bytes = [Self::MAGIC, to_json(&Version::new(format))?.as_bytes(), b"\n", &body].concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Reads the plan file at `path`. For a file without Cairn's prefix, which may be unbounded, reads only the
    /// first bytes.
    pub fn read_file(path: &Path) -> Result<Vec<u8>, PlanFileError> {
        read_if_cairn_file(path).map_err(|source| PlanFileError::Io { path: path.into(), source })
    }

    /// Deserializes the output of [`Plan::to_bytes`]. `path` is used only in errors.
    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Plan, PlanFileError> {
        let rest = bytes.strip_prefix(Self::MAGIC).ok_or_else(|| PlanFileError::NotAPlan(path.into()))?;
        let damaged = |error: CodecError| PlanFileError::Damaged { path: path.into(), reason: error.0 };
        let mut lines = rest.splitn(2, |byte| *byte == b'\n');
        let version: Version =
            frames::decode_text(lines.next().unwrap_or_default()).and_then(from_json).map_err(damaged)?;
        version.check_supported().map_err(|reason| PlanFileError::TooNew { path: path.into(), reason })?;
        match (bytes.split_last_chunk(), lines.next().and_then(<[u8]>::split_last_chunk::<8>)) {
            (Some((checksummed_bytes, checksum)), Some((body, _)))
                if xxh3_64(checksummed_bytes).to_le_bytes() == *checksum =>
            {
                body::read_plan(version.format(), body).map_err(damaged)
            }
            _ => Err(damaged(CodecError::from_reason("it does not match its checksum"))),
        }
    }
}

fn read_if_cairn_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let mut bytes = Vec::new();
    file.by_ref().take(FILE_PREFIX.len() as u64).read_to_end(&mut bytes)?;
    if bytes == FILE_PREFIX {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl PlanHeader {
    /// Checks that `deployment` and the lineage and serial of `state` match the plan. Call it while holding the
    /// lock.
    pub fn check_matches_state(&self, deployment: &str, state: &State) -> Result<(), PlanFileError> {
        if *self.deployment != *deployment {
            Err(PlanFileError::OtherDeployment {
                planned: self.deployment.to_string(),
                given: deployment.into(),
            })
        } else if !self.lineage.is_empty() && self.lineage != state.lineage {
            Err(PlanFileError::OtherLineage)
        } else if self.serial != state.serial {
            Err(PlanFileError::Stale { planned: self.serial, current: state.serial })
        } else {
            Ok(())
        }
    }
}
