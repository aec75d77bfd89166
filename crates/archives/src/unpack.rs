//! Unpacks zip and tar archives, with size limits and without writing outside the destination.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use lzma_rust2::XzReader;

/// The maximum total size of the files in one archive.
pub const MAX_UNPACKED_BYTES: u64 = 8 << 30;

/// The maximum number of files and directories in one archive.
pub const MAX_ARCHIVE_ENTRIES: usize = 200_000;

const MAX_LINK_BYTES: u64 = 4096;

/// The highest preset of `xz` needs 65 MiB to decompress.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

/// An archive format.
#[derive(Clone, Copy)]
pub enum Format {
    /// `.zip`
    Zip,
    /// `.tar`
    Tar,
    /// `.tar.gz`
    TarGz,
    /// `.tar.bz2`
    TarBz2,
    /// `.tar.xz`
    TarXz,
}

/// Unpacks `archive` into the new directory `destination`.
pub fn unpack_archive(format: Format, mut archive: File, destination: &Path) -> io::Result<()> {
    archive.rewind()?;
    let mut unpacker = Unpacker::create_root(destination)?;
    let archive = BufReader::with_capacity(1 << 16, &mut archive);
    match format {
        Format::Zip => unpacker.unpack_zip(archive)?,
        Format::Tar => unpacker.unpack_tar(Box::new(archive))?,
        Format::TarGz => unpacker.unpack_tar(Box::new(flate2::bufread::MultiGzDecoder::new(archive)))?,
        Format::TarBz2 => unpacker.unpack_tar(Box::new(bzip2::bufread::MultiBzDecoder::new(archive)))?,
        Format::TarXz => {
            unpacker.unpack_tar(Box::new(XzReader::new_mem_limit(archive, true, MAX_XZ_MEMORY_KIB)))?
        }
    }
    unpacker.create_links()
}

/// Writes entries into one directory.
pub struct Unpacker {
    root: PathBuf,
    byte_count: u64,
    entry_count: usize,
    /// Symbolic links are created last, so that no file is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

fn build_escape_error(name: &Path) -> io::Error {
    io::Error::other(format!("the entry {name:?} leads outside the archive"))
}

impl Unpacker {
    /// Creates the directory `destination`.
    pub fn create_root(destination: &Path) -> io::Result<Self> {
        fs::create_dir(destination)?;
        Ok(Unpacker { root: destination.canonicalize()?, byte_count: 0, entry_count: 0, links: Vec::new() })
    }

    /// Writes a regular file at the relative path `name`.
    pub fn add_file(&mut self, name: &Path, contents: &[u8]) -> io::Result<()> {
        let path = self.prepare_entry_path(name)?;
        self.write_file(&path, 0, contents.len() as u64, contents)
    }

    fn unpack_zip(&mut self, archive: impl Read + Seek) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(archive)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let path = self.prepare_entry_path(Path::new(&entry.name()?.replace('\\', "/")))?;
            if entry.is_dir() {
                fs::create_dir_all(path)?;
            } else if entry.is_symlink() {
                self.links.push((path, io::read_to_string(entry.take(MAX_LINK_BYTES))?.into()));
            } else {
                self.write_file(&path, entry.unix_mode().unwrap_or(0), entry.size(), entry)?;
            }
        }
        Ok(())
    }

    fn unpack_tar(&mut self, archive: Box<dyn Read + '_>) -> io::Result<()> {
        use tar::EntryType::{Directory, Link, Regular, Symlink, XGlobalHeader};
        for entry in tar::Archive::new(archive).entries()? {
            let entry = entry?;
            let path = self.prepare_entry_path(&entry.path()?)?;
            let link = entry.link_name()?.unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                Directory => fs::create_dir_all(path)?,
                Regular => self.write_file(&path, entry.header().mode()?, entry.size(), entry)?,
                Symlink => self.links.push((path, link)),
                Link => fs::hard_link(self.prepare_entry_path(&link)?, path)?,
                XGlobalHeader => {}
                kind => {
                    return Err(io::Error::other(format!(
                        "{:?} is a special file ({kind:?})",
                        entry.path()?
                    )));
                }
            }
        }
        Ok(())
    }

    /// Returns the destination path of the entry `name`, and creates its parent directories.
    fn prepare_entry_path(&mut self, name: &Path) -> io::Result<PathBuf> {
        self.entry_count += 1;
        if self.entry_count > MAX_ARCHIVE_ENTRIES {
            return Err(io::Error::other(format!("it has more than {MAX_ARCHIVE_ENTRIES} entries")));
        }
        if !name.components().all(|component| matches!(component, Component::Normal(_) | Component::CurDir)) {
            return Err(build_escape_error(name));
        }
        let path = self.root.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(path)
    }

    fn write_file(&mut self, path: &Path, mode: u32, size: u64, contents: impl Read) -> io::Result<()> {
        self.byte_count = self.byte_count.saturating_add(size);
        if self.byte_count > MAX_UNPACKED_BYTES {
            return Err(io::Error::other(format!("it contains more than {} GiB", MAX_UNPACKED_BYTES >> 30)));
        }
        let mode = if mode & 0o100 == 0 { 0o644 } else { 0o755 };
        let file = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
        let mut file = io::BufWriter::with_capacity(1 << 16, file);
        if io::copy(&mut contents.take(size + 1), &mut file)? != size {
            return Err(io::Error::other("an entry's size is not the one it declares"));
        }
        io::Write::flush(&mut file)
    }

    fn create_links(&self) -> io::Result<()> {
        self.links.iter().try_for_each(|(path, link_target)| symlink(link_target, path))?;
        for (path, _) in &self.links {
            match path.canonicalize() {
                Ok(resolved) if resolved.starts_with(&self.root) => {}
                Ok(_) => return Err(build_escape_error(path.strip_prefix(&self.root).unwrap_or(path))),
                // A dangling link could resolve to any path after the directory is renamed.
                Err(_) => fs::remove_file(path)?,
            }
        }
        Ok(())
    }
}
