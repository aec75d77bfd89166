//! Brings a working directory up to date, and writes only what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use lang::{CollectSorted, Diagnostics, Span};

use super::generate::{GeneratedFile, plan_files};
use super::listing::{CopyRules, Listing};
use super::{build_error, describe_io_error};
use crate::language::Generate;
use crate::manifest::{Manifest, SOURCE_MANIFEST, UNIT_MANIFEST};

/// The layers of a working directory, from the lowest to the highest.
pub(super) struct Layers<'a> {
    /// The directory that receives `source`.
    pub package_directory: &'a Path,
    /// The directory that receives `unit_files` and `generate`.
    pub working_directory: &'a Path,
    /// `None` if the copy of the source is not to be updated.
    pub source: Option<&'a Listing>,
    /// Whether `source` is a downloaded package, of which no manifest lists the previous files.
    pub is_package: bool,
    pub unit_files: &'a Listing,
    pub generate: &'a [&'a Generate],
    pub span: &'a Span,
}

/// What the layers require of the files on disk.
struct Targets<'a> {
    /// The listing, and its entry, that is copied to each path.
    copies: BTreeMap<PathBuf, (&'a Listing, &'a (PathBuf, Metadata))>,
    generated: Vec<GeneratedFile<'a>>,
}

impl<'a> Layers<'a> {
    /// Whether a file of the source differs from its copy.
    pub fn is_source_outdated(&self) -> Result<bool, Diagnostics> {
        let Some(source) = self.source else { return Ok(false) };
        let targets = self.plan_targets()?;
        let mut copies = targets.copies.iter().filter(|(_, (listing, _))| std::ptr::eq(*listing, source));
        Ok(copies.any(|(target, (_, (path, metadata)))| {
            !self.is_current(&source.root.join(path), metadata, target, false)
        }))
    }

    /// Returns whether any file changed.
    pub fn update_files(&self) -> Result<bool, Diagnostics> {
        let fail = |path: &Path, error| build_error(COPY_ERROR, describe_io_error(path, error), self.span);
        // The copy may have secrets and state.
        let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(self.working_directory);
        created.map_err(|error| fail(self.working_directory, error))?;
        let Targets { copies, generated } = self.plan_targets()?;
        let mut manifests = vec![(self.working_directory, UNIT_MANIFEST, self.unit_files)];
        manifests.extend(
            self.source
                .filter(|_| !self.is_package)
                .map(|source| (self.package_directory, SOURCE_MANIFEST, source)),
        );
        let (mut stale_files, mut outdated_manifests) = (self.list_previous_module_files(), Vec::new());
        for (directory, name, listing) in manifests {
            let manifest = Manifest::read_file(directory, name);
            let files = listing.entries.iter().filter(|(_, metadata)| !metadata.is_dir());
            let files = files.map(|(path, _)| directory.join(path)).filter(|path| !self.is_state_file(path));
            let files: BTreeSet<_> = files.collect_sorted();
            if manifest.files != files {
                stale_files.extend(manifest.files.iter().cloned());
                outdated_manifests.push((directory, manifest, files));
            }
        }
        // A path may now receive another file, which can have the same size and time.
        let compares_contents = self.is_package || !outdated_manifests.is_empty();
        let mut has_changed = false;
        for path in stale_files.iter().filter(|path| !copies.contains_key(*path) && !self.is_state_file(path))
        {
            has_changed |= fs::remove_file(path).is_ok();
        }
        // A file that is listed before it exists cannot become stale unnoticed.
        for (directory, manifest, files) in outdated_manifests {
            manifest.replace_files(&files).map_err(|error| fail(directory, error))?;
        }
        for (target, (listing, (path, metadata))) in &copies {
            let path = listing.root.join(path);
            if !self.is_current(&path, metadata, target, compares_contents) {
                copy_entry(&path, metadata, target).map_err(|error| fail(&path, error))?;
                has_changed = true;
            }
        }
        for file in generated {
            has_changed |= file.update_file()?;
        }
        Ok(has_changed)
    }

    fn plan_targets(&self) -> Result<Targets<'a>, Diagnostics> {
        let mut copies: BTreeMap<PathBuf, (&'a Listing, &'a (PathBuf, Metadata))> = BTreeMap::new();
        let source = self.source.map(|source| (self.package_directory, source));
        for (directory, listing) in source.into_iter().chain([(self.working_directory, self.unit_files)]) {
            copies.extend(listing.entries.iter().map(|entry| (directory.join(&entry.0), (listing, entry))));
        }
        let find_copied =
            |target: &Path| copies.get(target).map(|(listing, (path, _))| listing.root.join(path));
        let generated = plan_files(self.generate, self.working_directory, &find_copied)?;
        generated.iter().for_each(|file| _ = copies.remove(&file.path));
        Ok(Targets { copies, generated })
    }

    /// Lists the module files that another version of a package may have left.
    fn list_previous_module_files(&self) -> Vec<PathBuf> {
        let listing =
            self.is_package.then(|| Listing::read_directory(self.package_directory, &CopyRules::default()));
        let entries = listing.and_then(Result::ok).unwrap_or_default().entries.into_iter();
        let is_loaded = |name: &str| {
            config::is_module_file(name) || name.ends_with(".tfvars") || name.ends_with(".tfvars.json")
        };
        let paths = entries.map(|(path, _)| self.package_directory.join(path));
        let generated =
            Vec::from_iter(self.generate.iter().map(|block| self.working_directory.join(&block.path)));
        paths.filter(|path| is_loaded(&path.to_string_lossy()) && !generated.contains(path)).collect()
    }

    /// Whether `path` may be the unit's state, which no copy may replace or remove.
    fn is_state_file(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "tfstate")
            && path.starts_with(self.working_directory)
    }

    /// Whether `target` needs no copy of the entry at `path`.
    fn is_current(&self, path: &Path, metadata: &Metadata, target: &Path, compares_contents: bool) -> bool {
        let Ok(copied) = target.symlink_metadata() else { return false };
        if metadata.is_dir() {
            return target.is_dir();
        }
        if metadata.is_symlink() {
            return path.read_link().ok() == target.read_link().ok();
        }
        let [time, copied_time] =
            [metadata, &copied].map(|metadata| (metadata.mtime(), metadata.mtime_nsec()));
        if self.is_state_file(target) {
            let is_default =
                target.parent() == Some(self.working_directory) && target.ends_with("terraform.tfstate");
            return is_default
                || copied_time >= time
                || target.starts_with(self.working_directory.join("terraform.tfstate.d"));
        }
        if !copied.is_file()
            || copied.len() != metadata.len()
            || (copied.mode() ^ metadata.mode()) & 0o100 != 0
        {
            return false;
        }
        let is_older = (metadata.ctime(), metadata.ctime_nsec()) < (copied.ctime(), copied.ctime_nsec());
        (is_older && time == copied_time && !compares_contents)
            || fs::read(path).is_ok_and(|contents| fs::read(target).is_ok_and(|copy| copy == contents))
    }
}

pub(super) const COPY_ERROR: &str = "Cannot prepare the working directory";

fn copy_entry(path: &Path, metadata: &Metadata, target: &Path) -> io::Result<()> {
    clear_path(target)?;
    if metadata.is_dir() {
        return fs::create_dir_all(target);
    }
    if metadata.is_symlink() {
        return std::os::unix::fs::symlink(path.read_link()?, target);
    }
    match fs::copy(path, target) {
        // It has been removed since it was listed.
        Err(_) if !path.exists() => Ok(()),
        result => result.and_then(|_| fs::File::open(target)?.set_modified(metadata.modified()?)),
    }
}

/// Removes the file at `path`, or else creates its parent directory.
pub(super) fn clear_path(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match path.parent() {
            Some(parent) if !parent.is_dir() => fs::create_dir_all(parent),
            _ => Ok(()),
        },
        // A directory replaces a file of the previous version.
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            fs::remove_file(path.ancestors().find(|ancestor| ancestor.is_file()).ok_or(error)?)?;
            clear_path(path)
        }
        Err(_) if path.is_dir() => fs::remove_dir(path),
        result => result,
    }
}
