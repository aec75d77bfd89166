//! Files that data sources write during a plan, such as the archive of `archive_file`. The apply does not read those
//! data sources again, so the files are missing in another checkout.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use lang::{CollectSorted, Diagnostic, Value};
use sha2::Sha256;
use stackaddrs::{ComponentInstance, ConfigResource, Mode};
use state::{Action, ComponentPlan, GeneratedFile, Plan, ResourceChange};

use super::Deployment;
use super::file_inputs::{is_token_file, list_with_limit};

/// The clock of file timestamps lags behind the system clock by up to one scheduler tick.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(10);
const MAX_PATH_LENGTH: usize = 1024;
/// The length of an MD5 digest in base64. A shorter result of a data source does not identify its file.
const MIN_DIGEST_LENGTH: usize = 24;
/// The resource types whose purpose is to run provisioners, which can read a file that no attribute names.
const PROVISIONER_TYPES: [&str; 2] = ["null_resource", "terraform_data"];

impl Deployment {
    /// Finds the files that were written since `plan` started and that one of its data sources names.
    pub(super) fn find_generated_files(&self, plan: &Plan) -> BTreeMap<String, GeneratedFile> {
        let mut files = BTreeMap::new();
        if !plan.header.applyable || self.project.is_test_run() {
            return files;
        }
        let (directory, mut checked_paths) = (&self.project.0.dir, BTreeSet::new());
        // A unit's paths are relative to its working directory.
        let resolve_path =
            |component: &ComponentInstance, text: &str| match plan.header.unit_reads.get(component) {
                Some(reads) => {
                    reads.directory.join(text.trim_start_matches("./")).to_string_lossy().into_owned()
                }
                None => text.to_owned(),
            };
        let mut is_generated = |component: &ComponentInstance, text: &str| {
            may_be_path(text) && {
                let path = resolve_path(component, text);
                checked_paths.insert(path.clone())
                    && was_written_since(&directory.join(path), plan.header.timestamp)
            }
        };
        let changed_strings = LazyCell::new(|| -> BTreeSet<&str> {
            plan.components.values().flat_map(list_changed_strings).collect_sorted()
        });
        let mut add_file = |path: String, source: Option<String>, is_required: bool| {
            let digest = hash_file(&directory.join(&path));
            files.extend(digest.map(|digest| (path, GeneratedFile { source, digest, is_required })));
        };
        let mut runs_program = false;
        for (component, planned) in &plan.components {
            let provisioner_inputs = LazyCell::new(|| self.find_provisioner_inputs(component, planned));
            let objects = planned.module.prior.iter();
            for (addr, object) in objects.filter(|(addr, _)| addr.instance.resource.mode == Mode::Data) {
                runs_program |= &*addr.instance.resource.type_name == "external";
                // Few results name a file, so they are decoded only then.
                for path in object.attributes.json.split('"').filter(|text| is_generated(component, text)) {
                    let (Ok(value), mut results) = (object.attributes.decode_value(), Vec::new()) else {
                        continue;
                    };
                    collect_changed_strings(&value, None, &mut results);
                    let is_required = results
                        .iter()
                        .any(|text| text.len() >= MIN_DIGEST_LENGTH && changed_strings.contains(*text))
                        || changed_strings.contains(path)
                        || provisioner_inputs.contains(&addr.instance.to_config());
                    let source = match plan.header.root_module {
                        true => addr.to_string(),
                        false => component.qualify_item(addr).to_string(),
                    };
                    if results.contains(&path) {
                        add_file(resolve_path(component, path), Some(source), is_required);
                    }
                }
            }
        }
        // A program can write a file that its result does not name.
        for (component, planned) in plan.components.iter().filter(|_| runs_program) {
            for path in list_changed_strings(planned).into_iter().filter(|text| is_generated(component, text))
            {
                add_file(resolve_path(component, path), None, true);
            }
        }
        files
    }

    /// Returns the nearest dependencies of the objects of [`PROVISIONER_TYPES`] that `planned` creates.
    fn find_provisioner_inputs(
        &self,
        component: &ComponentInstance,
        planned: &ComponentPlan,
    ) -> BTreeSet<ConfigResource> {
        let Some(config) = self.project.get_tree().root.find_component(component) else {
            return BTreeSet::new();
        };
        let created = planned.module.changes.iter().filter(|change| creates_object(change));
        let blocks = created
            .map(|change| change.header.addr.instance.to_config())
            .filter(|block| PROVISIONER_TYPES.contains(&&*block.resource.type_name));
        config.program.find_nearest_dependencies(&blocks.collect_sorted())
    }

    /// Returns an error if a change needs a generated file that is missing or differs, or else a warning if there
    /// is such a file. Also returns the paths of those files.
    pub(super) fn diagnose_generated_files<'a>(&self, plan: &'a Plan) -> (Option<Diagnostic>, Vec<&'a str>) {
        let (mut paths, mut notes, mut is_required) = (Vec::new(), Vec::new(), false);
        for (path, file) in &plan.header.generated_files {
            let status = match hash_file(&self.project.0.dir.join(path)) {
                Some(digest) if digest == file.digest => continue,
                Some(_) => "has different contents",
                None => "is missing",
            };
            let source = file.source.as_ref().map(|source| format!(" (generated by {source})"));
            notes.push(format!("{path:?} {status}{}", source.unwrap_or_default()));
            paths.push(path.as_str());
            is_required |= file.is_required;
        }
        let mut diagnostic = match is_required {
            true => Diagnostic::error(
                "Cannot apply this plan",
                "Its changes need files that were generated during the plan, and an apply does not generate them \
                 again. Nothing was changed. Copy them from the directory in which the plan was made, or plan again.",
            ),
            false => Diagnostic::warning(
                "Generated files are not as planned",
                "These files were generated during the plan, and an apply does not generate them again. A change \
                 that reads one needs it copied from the directory in which the plan was made.",
            ),
        };
        diagnostic.notes = list_with_limit(notes);
        ((!paths.is_empty()).then_some(diagnostic), paths)
    }
}

fn creates_object(change: &ResourceChange) -> bool {
    change.header.action == Action::Create || change.header.action.is_replace()
}

/// Returns the strings of the new objects of `plan`, and those that its updates change.
fn list_changed_strings(plan: &ComponentPlan) -> Vec<&str> {
    let mut strings = Vec::new();
    for change in &plan.module.changes {
        if creates_object(change) {
            collect_changed_strings(&change.after, None, &mut strings);
        } else if change.header.action == Action::Update {
            collect_changed_strings(&change.after, Some(&change.before), &mut strings);
        }
    }
    strings
}

/// Appends the strings in `value` that differ from those in `before`. Secrets are skipped, as a path is printed.
fn collect_changed_strings<'a>(value: &'a Value, before: Option<&Value>, strings: &mut Vec<&'a str>) {
    if value.marks().is_empty() && before != Some(value) {
        strings.extend(value.as_str());
        for (step, child) in value.children() {
            collect_changed_strings(child, before.and_then(|before| step.select_child(before)), strings);
        }
    }
}

/// Excludes most strings without a system call. The files of virtual file systems always have a recent timestamp.
fn may_be_path(text: &str) -> bool {
    text.len() <= MAX_PATH_LENGTH
        && text.contains(['.', '/'])
        && !text.contains([':', '\n'])
        && !["/proc/", "/sys/"].iter().any(|prefix| text.starts_with(prefix))
        && !is_token_file(text)
}

/// Uses the status change time, because a reproducible build sets the modification time to a constant.
fn was_written_since(path: &Path, start: Timestamp) -> bool {
    let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else { return false };
    match metadata.ctime_nsec() {
        // The file system stores whole seconds.
        0 => metadata.ctime() >= start.as_second(),
        nanoseconds => Timestamp::new(metadata.ctime(), nanoseconds as i32)
            .is_ok_and(|changed_at| changed_at >= start - CLOCK_TOLERANCE),
    }
}

/// Returns `None` if the file cannot be read.
fn hash_file(path: &Path) -> Option<String> {
    let digest = lang::functions::hash_stream::<Sha256>(&mut std::fs::File::open(path).ok()?);
    Some(crate::digests::encode_digest(&digest.ok()?))
}
