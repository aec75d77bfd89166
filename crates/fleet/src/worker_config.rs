//! The configuration of a worker.

use std::path::{Path, PathBuf};

use backends::{ArtifactStore, Storage};
use lang::Diagnostic;
use stackeval::Options;
use state::Plan;

use crate::Error;

/// The stack directory, artifact store URL and options of a worker, which needs a multi-threaded runtime.
pub struct WorkerConfig {
    /// The stack's directory. It is reloaded for each plan.
    pub dir: PathBuf,
    /// The directory or URL of the artifact store through which workers exchange plans and reports.
    pub artifact_store_url: String,
    /// Creates the library's options for one step. Their `format_hint` also applies to reports and to the log.
    pub options: Box<dyn Fn() -> Options + Send + Sync>,
    /// Receives each step's outcome and diagnostics.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

impl WorkerConfig {
    pub(crate) fn open_storage(&self) -> Result<Storage, Error> {
        let invalid = |errors: Vec<Diagnostic>| {
            Error::Settings(errors.iter().map(|error| error.render(false)).collect())
        };
        Storage::open(&self.dir, (self.options)().environment).map_err(invalid)
    }

    /// Reads the plan `name` from the artifact store. This blocks.
    pub fn read_plan(&self, name: &str) -> Result<Plan, Error> {
        Ok(Plan::from_bytes(
            &ArtifactStore::open(&self.artifact_store_url, &self.open_storage()?)?.read_artifact(name)?,
            Path::new(name),
        )?)
    }

    /// Reads the report `name` from the artifact store. This blocks.
    pub fn read_report(&self, name: &str) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(
            &ArtifactStore::open(&self.artifact_store_url, &self.open_storage()?)?.read_artifact(name)?,
        )
        .into())
    }
}
