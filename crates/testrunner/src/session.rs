//! The data that all directories of one execution share.

use std::sync::Arc;

use parking_lot::Mutex;
use providers::SharedPlugins;

use crate::{Coverage, TestOptions};

pub(crate) struct Session {
    pub options: TestOptions,
    pub coverage: Mutex<Coverage>,
    /// The providers of isolated directories.
    pub shared_plugins: SharedPlugins,
}

impl Session {
    pub fn new(options: TestOptions) -> Arc<Self> {
        Arc::new(Self { options, coverage: Mutex::default(), shared_plugins: SharedPlugins::default() })
    }
}
