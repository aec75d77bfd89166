//! Hides the data directory from Terragrunt between runs, unless Terraform has initialized it.
//!
//! Terragrunt reads the outputs of a dependency that has `remote_state` without an initialization if its data directory
//! exists, which fails if that has only the modules that Cairn installed. Those must be there during a run, because
//! `path.module` is part of the state.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

/// The data directory's path between runs, relative to the working directory.
const HIDDEN_PATH: &str = ".cairn/data";
/// The files in a data directory that only Terraform writes.
const TERRAFORM_FILES: [&str; 3] = ["terraform.tfstate", "environment", "providers"];

/// By working directory, its data directory and a shared lock that keeps another run from hiding that.
static DIRECTORIES_IN_USE: Mutex<BTreeMap<PathBuf, (PathBuf, File)>> = Mutex::new(BTreeMap::new());

/// Restores `data_directory`, which is in `working_directory`, until [`hide_data_directories`] is called.
pub(super) fn restore_data_directory(working_directory: &Path, data_directory: &Path) -> io::Result<()> {
    let mut directories = DIRECTORIES_IN_USE.lock();
    if directories.contains_key(working_directory) {
        return Ok(());
    }
    // Each unit may also keep its state file and its journal open.
    config::environment::raise_open_file_limit(3 * directories.len() as u64);
    let lock = File::open(working_directory)?;
    // Some network file systems cannot lock a directory. The data directory then stays in place.
    let _ = lock.lock_shared();
    let hidden_path = working_directory.join(HIDDEN_PATH);
    if hidden_path.exists() && !data_directory.exists() {
        // Another run may have restored it meanwhile.
        fs::rename(&hidden_path, data_directory)
            .or_else(|error| data_directory.exists().then_some(()).ok_or(error))?;
    }
    directories.insert(working_directory.into(), (data_directory.into(), lock));
    Ok(())
}

/// Hides the data directories that only Cairn has written. Call it when the process has finished with all units.
pub fn hide_data_directories() {
    for (working_directory, (data_directory, lock)) in std::mem::take(&mut *DIRECTORIES_IN_USE.lock()) {
        let is_own =
            data_directory.exists() && !TERRAFORM_FILES.iter().any(|name| data_directory.join(name).exists());
        if is_own && lock.unlock().is_ok() && lock.try_lock().is_ok() {
            let hidden_path = working_directory.join(HIDDEN_PATH);
            // After a failure, Terragrunt's own initialization of the unit has the same effect.
            let _ = fs::remove_dir_all(&hidden_path);
            let _ = fs::create_dir_all(hidden_path.with_file_name(""))
                .and_then(|()| fs::rename(data_directory, &hidden_path));
        }
    }
}
