//! Writes zip archives.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;

/// A failure to open a source file or to write the archive.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct PackError {
    /// The path of that file or archive.
    pub path: PathBuf,
    /// The cause.
    pub source: io::Error,
}

/// Writes the files with the relative paths `names` in `directory` to the zip archive `destination`.
pub fn pack_zip(directory: &Path, names: &[String], destination: &Path) -> Result<(), PackError> {
    let to_archive_error = |source| PackError { path: destination.into(), source };
    let mut writer = zip::ZipWriter::new(File::create(destination).map_err(to_archive_error)?);
    for name in names {
        let path = directory.join(name);
        let file = File::open(&path).map_err(|source| PackError { path, source })?;
        append_file(&mut writer, name, file).map_err(to_archive_error)?;
    }
    writer.finish().map(drop).map_err(|error| to_archive_error(error.into()))
}

fn append_file(writer: &mut zip::ZipWriter<File>, name: &str, mut file: File) -> io::Result<()> {
    let mode = file.metadata()?.permissions().mode();
    writer
        .start_file(name, SimpleFileOptions::default().unix_permissions(mode).compression_level(Some(1)))?;
    io::copy(&mut file, writer).map(drop)
}
