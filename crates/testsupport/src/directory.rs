//! A temporary directory of configuration files.

use std::fs;
use std::path::PathBuf;

/// A temporary directory that is deleted on drop.
pub struct TestDirectory(tempfile::TempDir);

impl Default for TestDirectory {
    fn default() -> Self {
        Self::new()
    }
}

impl TestDirectory {
    /// Creates an empty directory.
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("failed to create a temporary directory"))
    }

    /// Returns the absolute path of `name`.
    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes the files in `fixture`. A line `#- PATH` starts a file; any leading text is `main.tfcomponent.hcl`.
    pub fn write_files(&self, fixture: &str) {
        let mut parts = fixture.trim_start().split("#- ");
        let main = parts.next().filter(|text| !text.is_empty()).map(|text| ("main.tfcomponent.hcl", text));
        for (name, text) in
            main.into_iter().chain(parts.map(|part| part.split_once('\n').unwrap_or((part, ""))))
        {
            let path = self.resolve_path(name);
            fs::create_dir_all(path.with_file_name("")).expect("failed to create a fixture directory");
            fs::write(path, format!("{}\n", text.trim_end())).expect("failed to write a fixture file");
        }
    }
}
