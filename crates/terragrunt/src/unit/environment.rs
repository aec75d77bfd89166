//! The environment variables of a unit's providers, backend and hooks.

use std::path::Path;

use super::{Environment, PreparedUnit, UnitOptions};
use crate::language::UnitConfig;

impl PreparedUnit {
    /// Returns the process's variables with those of the role and of the `extra_arguments` for `command`.
    pub fn build_environment(&self, command: &str) -> Environment {
        let mut environment = self.run.options.environment.clone();
        environment.extend(Environment::clone(&self.role_variables));
        self.add_argument_variables(&mut environment, command);
        environment
    }

    pub(super) fn add_argument_variables(&self, environment: &mut Environment, command: &str) {
        for block in self.list_argument_blocks(command) {
            config::environment::register_credentials(&block.env_vars);
            environment.extend(block.env_vars.clone());
        }
    }
}

impl UnitOptions {
    /// Returns the program that Terragrunt would run for the unit.
    pub(super) fn select_binary<'a>(&'a self, config: Option<&'a UnitConfig>) -> &'a str {
        let configured =
            config.and_then(|config| config.terraform_binary.as_ref()).map(|binary| binary.value.as_str());
        self.get_variable("TF_PATH").or(configured).unwrap_or_else(|| {
            let mut directories = self.environment.get("PATH").into_iter().flat_map(|path| path.split(':'));
            if directories.any(|directory| Path::new(directory).join("tofu").is_file()) {
                "tofu"
            } else {
                "terraform"
            }
        })
    }
}
