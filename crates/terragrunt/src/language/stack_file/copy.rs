//! Copies the source of a unit or stack into its generated directory.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::language::discovery::SKIPPED_DIRECTORIES;
use crate::manifest::Manifest;

/// Lists the files that the last generation wrote. Other files, such as a local state, are never removed.
const MANIFEST_FILE: &str = ".terragrunt-stack-manifest";

/// A generated directory that is being updated.
pub(super) struct Output<'a> {
    directory: &'a Path,
    written_names: BTreeSet<String>,
}

impl<'a> Output<'a> {
    pub fn new(directory: &'a Path) -> Self {
        Self { directory, written_names: BTreeSet::new() }
    }

    /// Copies the files below `source` whose names have not been written yet, and returns their paths.
    pub fn copy_directory(&mut self, source: &Path) -> io::Result<Vec<PathBuf>> {
        let directory = self.directory;
        let is_included = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_generated = matches!(&*name, super::OUTPUT_DIRECTORY | MANIFEST_FILE);
            entry.depth() == 0
                || !(is_generated || SKIPPED_DIRECTORIES.contains(&&*name) || entry.path() == directory)
        };
        let mut paths = Vec::new();
        for entry in walkdir::WalkDir::new(source).follow_links(true).into_iter().filter_entry(is_included) {
            let entry = entry.map_err(config::convert_traversal_error)?;
            let name =
                entry.path().strip_prefix(source).unwrap_or(entry.path()).to_string_lossy().into_owned();
            if entry.file_type().is_file() {
                if !self.written_names.contains(&name) {
                    self.write_file(
                        &name,
                        &fs::read(entry.path())?,
                        fs::metadata(entry.path())?.permissions().mode() | 0o200,
                    )?;
                }
                paths.push(entry.into_path());
            }
        }
        Ok(paths)
    }

    /// Writes the file `name` with the permissions `mode`, unless it is up to date.
    pub fn write_file(&mut self, name: &str, contents: &[u8], mode: u32) -> io::Result<()> {
        self.written_names.insert(name.into());
        write_if_changed(&self.directory.join(name), contents, mode)
    }

    /// Removes the files of the last generation, and those in `stale_names`, that were not written again.
    pub fn remove_stale_files(self, stale_names: &[&str]) -> io::Result<()> {
        let manifest = Manifest::read_file(self.directory, MANIFEST_FILE);
        let written: BTreeSet<_> = self.written_names.iter().map(|name| self.directory.join(name)).collect();
        for path in
            manifest.files.iter().cloned().chain(stale_names.iter().map(|name| self.directory.join(name)))
        {
            if !written.contains(&path) {
                remove_file(&path)?;
            }
        }
        if manifest.files == written { Ok(()) } else { manifest.replace_files(&written) }
    }
}

fn write_if_changed(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let has_mode =
        || fs::metadata(path).is_ok_and(|metadata| (metadata.permissions().mode() ^ mode) & 0o100 == 0);
    match fs::read(path) {
        Ok(existing) if existing == contents && has_mode() => return Ok(()),
        // Terragrunt may have left a read-only hard link into its shared store, which must not be written through.
        Ok(_) => remove_file(path)?,
        Err(_) => fs::create_dir_all(crate::paths::get_parent(path))?,
    }
    fs::OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode & 0o777)
        .open(path)?
        .write_all(contents)
}

fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
