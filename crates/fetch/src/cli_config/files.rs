//! Finds the files of the CLI configuration.

use std::path::PathBuf;

use lang::Dialect;

use crate::environment::InstallEnvironment;

/// Returns the files to read, in increasing order of precedence. They need not exist.
pub(super) fn list_config_files(environment: &InstallEnvironment) -> Vec<PathBuf> {
    let names = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"];
    if let Some(path) = names.into_iter().find_map(|name| environment.get_path_variable(name)) {
        return vec![path];
    }
    let Some(home) = environment.get_path_variable("HOME") else { return Vec::new() };
    let (mut main_files, mut directories) =
        (vec![home.join(".terraformrc")], vec![home.join(".terraform.d")]);
    if environment.get_dialect().dialect == Dialect::OpenTofu {
        let xdg_directory =
            environment.get_path_variable("XDG_CONFIG_HOME").map(|path| path.join("opentofu"));
        main_files.insert(0, home.join(".tofurc"));
        main_files.extend(xdg_directory.as_ref().map(|directory| directory.join("tofurc")));
        directories.extend(xdg_directory);
    }
    let [main_file, directory] =
        [main_files, directories].map(|paths| paths.into_iter().find(|path| path.exists()));
    let extra_files = directory.iter().flat_map(|directory| {
        let names =
            config::list_files(directory, |name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"));
        names.into_iter().flatten().map(|name| directory.join(name))
    });
    main_file.into_iter().chain(extra_files).collect()
}
