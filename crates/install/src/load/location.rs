//! Resolves a source to a directory, and downloads its package if necessary.

use std::io;
use std::path::Path;
use std::sync::Arc;

use config::parallel::Memo;
use config::tree::{CallSource, InstalledPackage};
use config::{Constraints, Package, RegistryModule, Source, SourceRef};
use fetch::paths::{ROOT, join_path};
use fetch::{Context, PackageMetadata, packages};
use lang::Str;

use super::directories::{DirectoryLoader, Origin};

/// A directory of configuration. Paths use `/`, and are relative to the root directory or absolute.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub dir: String,
    /// The root of the downloaded package that contains `dir`. Local sources may not resolve outside it.
    package: Option<String>,
}

/// The memoized resolutions. Each error is the detail of a diagnostic.
#[derive(Default)]
pub(super) struct LocationCache {
    directories: Memo<Location, Result<Location, String>>,
    packages: Memo<String, Result<(String, Arc<InstalledPackage>), String>>,
}

impl Location {
    pub(super) fn root() -> Self {
        Self { dir: ROOT.into(), package: None }
    }

    pub(super) fn is_in_package(&self) -> bool {
        self.package.is_some()
    }
}

impl DirectoryLoader<'_> {
    /// Resolves `source`, which is declared in the directory `from`.
    pub(super) fn resolve_source(&self, from: &Location, source: &SourceRef) -> Result<Location, String> {
        self.reject_ambiguous_source(from, source)?;
        let unresolved = match &source.source {
            Source::Local(path) => {
                Location { dir: join_path(&from.dir, path), package: from.package.clone() }
            }
            Source::Remote { package, subdir } => {
                self.resolve_remote_source(package, &source.version, subdir)?
            }
        };
        self.location_cache.directories.get_or_compute(unresolved.clone(), || self.follow_links(unresolved))
    }

    /// A path without `./` can parse as a registry address, which would fetch an unrelated module.
    fn reject_ambiguous_source(&self, from: &Location, source: &SourceRef) -> Result<(), String> {
        if let Source::Remote { package: Package::Registry(RegistryModule { path, .. }), .. } = &source.source
            && let Origin::Disk(root) = self.origin
            && source.version.is_empty()
            && root.join(&from.dir).join(path).is_dir()
        {
            return Err(format!(
                "This reads as a registry address, but {path} is also a directory here. Write \"./{path}\" for the \
                 directory, or add a version for the registry."
            ));
        }
        Ok(())
    }

    fn resolve_remote_source(
        &self,
        package: &Package,
        version: &Constraints,
        subdir: &str,
    ) -> Result<Location, String> {
        let context = self.get_context()?;
        let (package_subdir, installed) = self.fetch_package(package, version)?;
        let package_root = installed.directory.to_string();
        let mut segments = package_subdir.split('/').chain(subdir.split('/'));
        let dir = segments.try_fold(package_root.clone(), |dir, segment| {
            expand_wildcard(&context.environment.root, &dir, segment)
        })?;
        Ok(Location { dir, package: Some(package_root) })
    }

    /// Returns the origin of the files of a call whose `source` resolved to `directory`. A call with a relative
    /// source has no directory of its own.
    pub(super) fn get_call_source(&self, source: &SourceRef, directory: &Str) -> Option<CallSource> {
        match &source.source {
            Source::Remote { package, .. } => self
                .fetch_package(package, &source.version)
                .ok()
                .map(|(_, package)| CallSource::Package(package)),
            Source::Local(path) => path.starts_with('/').then(|| CallSource::Link(directory.clone())),
        }
    }

    fn get_context(&self) -> Result<&Context, String> {
        Ok(self.context.ok_or("An in-memory configuration can use local sources only.")?)
    }

    /// Returns the package, and the subdirectory that its registry or web page names.
    fn fetch_package(
        &self,
        package: &Package,
        version: &Constraints,
    ) -> Result<(String, Arc<InstalledPackage>), String> {
        let context = self.get_context()?;
        let name = packages::compute_directory_name(package, version);
        self.location_cache.packages.get_or_compute(name.clone(), || {
            let pin = match self.origin {
                Origin::Saved(snapshot) => snapshot.pins.get(&name),
                Origin::Disk(_) => None,
            };
            let (PackageMetadata { subdir, pin, digest }, directory) =
                match context.environment.options.is_read_only() {
                    true => {
                        packages::find_installed(context, package, version).ok_or("It is not installed.")?
                    }
                    false => {
                        let metadata = packages::ensure_installed(context, package, version, pin);
                        (
                            metadata.map_err(|error| error.to_string())?,
                            packages::format_content_directory(&name).into(),
                        )
                    }
                };
            self.snapshot.lock().pins.extend(pin.clone().map(|pin| (name.clone(), pin)));
            Ok((subdir, Arc::new(InstalledPackage { source: package.clone(), directory, pin, digest })))
        })
    }

    /// Canonicalizes `unresolved`, so that a module's local sources are relative to the target of a symbolic link.
    fn follow_links(&self, unresolved: Location) -> Result<Location, String> {
        if unresolved
            .package
            .as_ref()
            .is_some_and(|package_root| !Path::new(&unresolved.dir).starts_with(package_root))
        {
            return Err(OUTSIDE_PACKAGE_MESSAGE.into());
        }
        let dir = match self.origin {
            Origin::Saved(snapshot) => snapshot.links.get(&unresolved.dir).unwrap_or(&unresolved.dir).clone(),
            Origin::Disk(root) => canonicalize_directory(root, &unresolved)?,
        };
        if dir != unresolved.dir {
            self.snapshot.lock().links.insert(unresolved.dir, dir.clone());
        }
        Ok(Location { dir, package: unresolved.package })
    }
}

/// Installs `package`, and returns the absolute directory that its registry or web page names as its root.
pub(crate) fn fetch_package_directory(
    context: &Context,
    package: &Package,
    version: &Constraints,
) -> Result<std::path::PathBuf, String> {
    let metadata =
        packages::ensure_installed(context, package, version, None).map_err(|error| error.to_string())?;
    let content = packages::format_content_directory(&packages::compute_directory_name(package, version));
    let root = &context.environment.root;
    let directory =
        metadata.subdir.split('/').try_fold(content, |dir, segment| expand_wildcard(root, &dir, segment))?;
    Ok(root.join(directory))
}

const OUTSIDE_PACKAGE_MESSAGE: &str =
    "A source inside a downloaded package cannot name a directory outside that package.";

fn canonicalize_directory(root: &Path, unresolved: &Location) -> Result<String, String> {
    let canonicalize =
        |dir: &str| root.join(dir).canonicalize().map_err(|error| format_read_error(dir, &error));
    let dir = canonicalize(&unresolved.dir)?;
    if let Some(package_root) = &unresolved.package {
        let relative_path =
            dir.strip_prefix(canonicalize(package_root)?).map_err(|_| OUTSIDE_PACKAGE_MESSAGE)?;
        return Ok(join_path(package_root, &relative_path.to_string_lossy()));
    }
    if unresolved.dir.starts_with('/') {
        return Ok(dir.to_string_lossy().into_owned());
    }
    let common_count = root.components().zip(dir.components()).take_while(|(a, b)| a == b).count();
    let suffix: std::path::PathBuf = dir.components().skip(common_count).collect();
    Ok(join_path(&"../".repeat(root.components().count() - common_count), &suffix.to_string_lossy()))
}

/// Appends `segment` to `dir`. A segment that contains `*` must match exactly one directory.
fn expand_wildcard(root: &Path, dir: &str, segment: &str) -> Result<String, String> {
    let Some((start, end)) = segment.split_once('*') else { return Ok(join_path(dir, segment)) };
    let entries = root.join(dir).read_dir().map_err(|error| format_read_error(dir, &error))?;
    let names = entries
        .flatten()
        .filter(|entry| entry.path().is_dir())
        .flat_map(|entry| entry.file_name().into_string());
    let matches: Vec<_> =
        names.filter(|name| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))).collect();
    match matches.as_slice() {
        [name] => Ok(join_path(dir, name)),
        _ => Err(format!(
            "{segment:?} must match exactly one directory of the package, but matches {}.",
            matches.len()
        )),
    }
}

pub(super) fn format_read_error(dir: &str, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => format!("The directory {dir} does not exist."),
        _ => format!("The directory {dir} cannot be read: {error}."),
    }
}
