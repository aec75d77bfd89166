//! Initializes the data directory of a unit whose `remote_state` is in its working directory.
//!
//! Terragrunt reads the outputs of a dependency that has no data directory in a temporary one. It would find no state
//! there, and use mocks.

use std::path::Path;

use backends::terraform::{get_data_directory, read_selected_workspace, record_local_backend};
use config::module::Module;
use install::{InstallOptions, InstalledProvider, Installer};
use lang::{Diagnostics, Value};

use super::backend::merge_remote_state;
use super::synchronize::COPY_ERROR;
use super::{INIT_REQUIRED_FILE, PreparedUnit, build_error, describe_io_error};

impl PreparedUnit {
    /// Writes what `terraform output` needs, if Terragrunt can read the unit's state only in the working directory.
    pub fn initialize_data_directory(
        &self,
        module: &Module,
        providers: &[InstalledProvider],
    ) -> Result<(), Diagnostics> {
        let remote_state =
            self.config.remote_state.as_ref().filter(|remote_state| remote_state.backend == "local");
        let backend = module.backend.as_ref().filter(|backend| backend.kind.as_str() == "local");
        let Some((remote_state, backend)) = remote_state.zip(backend) else { return Ok(()) };
        let (directory, environment) = (&self.working_directory, self.build_environment("init"));
        let path = remote_state.config.get("path").and_then(Value::as_str).unwrap_or_default();
        let is_outside = Path::new(path).is_absolute()
            && read_selected_workspace(directory, &environment) == backends::terraform::DEFAULT_WORKSPACE;
        if is_outside || !self.parse_arguments("init", &environment)?.backend_overrides.is_empty() {
            return Ok(());
        }
        // An error in the block is reported when the state is opened.
        let Ok(block) = backend.evaluate_arguments(&mut lang::eval_constant) else { return Ok(()) };
        let mut merged = block.clone();
        merge_remote_state(remote_state, Some(&mut merged))?;
        let data_directory = get_data_directory(directory, &environment);
        // Terragrunt completes the initialization before it runs the unit itself.
        let require_init = || std::fs::write(directory.join(INIT_REQUIRED_FILE), "");
        record_local_backend(&block, &merged, &data_directory)
            .and_then(|is_new| if is_new { require_init() } else { Ok(()) })
            .map_err(|error| {
                build_error(COPY_ERROR, describe_io_error(&data_directory, error), &remote_state.span)
            })?;
        let options = InstallOptions { environment: Some(environment), ..InstallOptions::default() };
        Installer::new(directory.clone(), options).link_providers(providers)
    }
}
