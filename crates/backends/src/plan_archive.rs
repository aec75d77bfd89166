//! A saved plan as a zip archive with the entry `tfplan`, by which tools recognize Terraform's plans.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const ENTRY_NAME: &str = "tfplan";

/// Returns an archive that contains `plan`.
pub(crate) fn pack_plan(plan: &[u8]) -> io::Result<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .start_file(ENTRY_NAME, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
    writer.write_all(plan)?;
    Ok(writer.finish()?.into_inner())
}

/// Returns the plan in the archive at `path`, or `None` if that is not a plan archive.
pub(crate) fn read_archived_plan(path: &Path) -> Option<io::Result<Vec<u8>>> {
    let mut archive = open_archive(path)?;
    Some(archive.by_name(ENTRY_NAME).map_err(io::Error::from).and_then(state::read_bounded_file))
}

pub(crate) fn open_archive(path: &Path) -> Option<ZipArchive<File>> {
    let (mut file, mut magic) = (path.is_file().then(|| File::open(path))?.ok()?, [0; 2]);
    file.read_exact(&mut magic).ok().filter(|()| magic == *b"PK")?;
    ZipArchive::new(file).ok().filter(|archive| archive.index_for_name(ENTRY_NAME).is_some())
}
