//! Describes the opened units to the engine, and compares that description with the one in a saved plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use config::tree::{
    Configuration, OutputRead, SETTINGS_INPUT, Snapshot, Unit, UnitInput, UnitModuleSnapshot,
};
use lang::{CollectSorted, Diagnostic, Diagnostics, Span, Str};
use sha2::{Digest, Sha256};
use stackaddrs::ComponentInstance;
use state::Plan;

use super::Settings;
use super::graph::Node;
use super::module::LoadedUnit;
use super::opening::{OpenedUnit, Round};
use crate::language::{self, Reader, UnitOutline, get_relative_path};

/// The maximum number of changed units and files that the error lists.
const MAX_LISTED_CHANGES: usize = 10;

/// Builds the configuration of the selected units and of their direct dependencies.
pub(super) async fn lower_tree(round: &Round) -> Result<Configuration, Diagnostics> {
    let run = &round.run;
    let mut lowering = Lowering { round, snapshot: Snapshot::default(), file_digests: HashMap::new() };
    let (mut modules, mut warnings) = (BTreeMap::new(), Vec::new());
    for directory in &run.order {
        let (node, unit) = (run.get_node(directory)?, round.find_opened_unit(directory));
        let mut lowered =
            lowering.lower_unit(node.outline.as_ref().map_err(Clone::clone)?, unit.map(|unit| &**unit))?;
        if let Some(loaded) = unit.and_then(|unit| unit.loaded.as_ref()) {
            let configuration = loaded.module.configuration();
            let providers = run.loader.install_providers(&loaded.module).await?;
            lowered.digest.extend(providers.iter().map(|provider| format!(" {}", provider.checksum)));
            lowered.module = Some(UnitModuleSnapshot {
                directory: get_relative_path(&run.directory, loaded.module.directory()),
                snapshot: configuration.snapshot.clone(),
            });
            lowering.snapshot.dialect = configuration.dialect.dialect;
            modules.insert(node.addr.name.clone(), loaded.module.tree().clone());
            warnings.extend(configuration.warnings.iter().cloned());
        }
        lowering.snapshot.units.insert(node.addr.name.clone(), lowered);
    }
    let mut snapshot = lowering.snapshot;
    snapshot.unit_options = serde_json::to_string(&run.request.settings).unwrap_or_default();
    Ok(Configuration { warnings, ..Configuration::from_units(snapshot, modules) })
}

struct Lowering<'a> {
    round: &'a Round,
    snapshot: Snapshot,
    file_digests: HashMap<PathBuf, Vec<u8>>,
}

impl Lowering<'_> {
    fn lower_unit(&mut self, outline: &UnitOutline, unit: Option<&OpenedUnit>) -> Result<Unit, Diagnostics> {
        let run = &self.round.run;
        let mut dependencies = BTreeMap::new();
        for edge in &outline.dependencies {
            let node = run.get_node(&edge.directory)?;
            dependencies.insert(node.addr.name.clone(), self.snapshot.add_span(&edge.span));
            if !run.selected.contains(&edge.directory) {
                self.add_unselected_unit(node, &edge.span);
                for indirect in run.graph.find_nearest_selected(node, &run.selected) {
                    let range = self.snapshot.add_span(&edge.span);
                    dependencies.entry(indirect.addr.name.clone()).or_insert(range);
                }
            }
        }
        Ok(Unit {
            range: self.snapshot.add_span(&outline.span),
            is_selected: true,
            inputs: unit.map(|unit| self.lower_inputs(outline, unit)).unwrap_or_default(),
            digest: unit.map(|unit| self.hash_read_files(unit)).unwrap_or_default(),
            module: None,
            dependencies,
        })
    }

    fn add_unselected_unit(&mut self, node: &Node, referrer: &Span) {
        let range = self.snapshot.add_span(referrer);
        self.snapshot.units.entry(node.addr.name.clone()).or_insert_with(|| Unit {
            range,
            is_selected: false,
            dependencies: BTreeMap::new(),
            inputs: BTreeMap::new(),
            module: None,
            digest: String::new(),
        });
    }

    fn lower_inputs(&mut self, outline: &UnitOutline, unit: &OpenedUnit) -> BTreeMap<Str, UnitInput> {
        let config = &unit.config;
        let mut spans: BTreeMap<Str, &Span> =
            config.inputs.iter().map(|(name, input)| (name.clone(), &input.span)).collect_sorted();
        if !super::module::collect_inputs(config).is_known() {
            let variables =
                unit.loaded.iter().flat_map(|loaded| loaded.module.tree().module.variables.keys());
            spans.extend(variables.map(|name| (name.clone(), &config.span)));
        }
        spans.insert(SETTINGS_INPUT.into(), &config.span);
        let build_input = |(name, span): (Str, &Span)| {
            (name, UnitInput { range: self.snapshot.add_span(span), reads: Vec::new() })
        };
        let mut inputs: BTreeMap<Str, UnitInput> = spans.into_iter().map(build_input).collect_sorted();
        for language::OutputRead { reader, directory, output, span } in &outline.output_reads {
            let Some(node) = self.round.run.graph.nodes.get(directory) else { continue };
            let read = OutputRead {
                component: node.addr.name.clone(),
                output: output.clone(),
                range: self.snapshot.add_span(span),
            };
            let readers: Vec<_> = match reader {
                Reader::Input(name) => inputs.get_mut(name).into_iter().collect(),
                Reader::Settings => inputs.get_mut(SETTINGS_INPUT).into_iter().collect(),
                Reader::AnyInput => inputs
                    .iter_mut()
                    .filter(|(name, _)| name.as_str() != SETTINGS_INPUT)
                    .map(|(_, input)| input)
                    .collect(),
            };
            readers.into_iter().for_each(|input| input.reads.push(read.clone()));
        }
        inputs
    }

    /// Hashes the files that the unit's evaluation and its variables were read from.
    fn hash_read_files(&mut self, unit: &OpenedUnit) -> String {
        let variable_files = unit.loaded.as_ref().map(list_variable_files).unwrap_or_default();
        let mut hash = Sha256::new();
        for path in unit.config.read_files.iter().chain(&variable_files) {
            let compute =
                || std::fs::read(path).map(|bytes| Sha256::digest(bytes).to_vec()).unwrap_or_default();
            hash.update(self.file_digests.entry(path.clone()).or_insert_with(compute));
        }
        hex::encode(hash.finalize())
    }
}

fn list_variable_files(loaded: &LoadedUnit) -> Vec<PathBuf> {
    let directory: &Path = loaded.module.directory();
    let automatic = config::tfvars::list_automatic_files(directory).unwrap_or_default();
    let blocks = loaded.prepared.config.terraform.extra_arguments.iter();
    let named = blocks.flat_map(|block| {
        let arguments = block.arguments.iter().filter_map(|argument| argument.strip_prefix("-var-file="));
        block.required_var_files.iter().chain(&block.optional_var_files).map(String::as_str).chain(arguments)
    });
    // Terragrunt's own file of null inputs is derived from the others.
    let automatic = automatic.iter().map(String::as_str).filter(|name| !name.starts_with(".terragrunt"));
    automatic.chain(named).map(|name| directory.join(name)).collect()
}

pub(super) fn parse_snapshot(plan: &Plan) -> Result<Snapshot, Diagnostics> {
    serde_json::from_str(&plan.header.configuration).map_err(diagnose_damage)
}

pub(super) fn parse_settings(planned: &Snapshot) -> Result<Settings, Diagnostics> {
    if planned.unit_options.is_empty() {
        let detail = "It was made for a stack or a root module, but this directory is a Terragrunt tree.";
        return Err(Diagnostic::error("Cannot apply this plan", detail).into());
    }
    serde_json::from_str(&planned.unit_options).map_err(diagnose_damage)
}

fn diagnose_damage(error: serde_json::Error) -> Diagnostics {
    Diagnostic::error("Damaged plan", error.to_string()).into()
}

/// Fails unless the tree is as it was when it was planned.
pub(super) fn check_unchanged(planned: &Snapshot, current: &Snapshot) -> Result<(), Diagnostics> {
    if planned == current {
        return Ok(());
    }
    let names: BTreeSet<_> = planned.units.keys().chain(current.units.keys()).collect_sorted();
    let changed = names.into_iter().filter(|name| planned.units.get(*name) != current.units.get(*name));
    let changed: Vec<_> =
        changed.map(|name| ComponentInstance { name: name.clone(), ..ComponentInstance::main() }).collect();
    let detail = "The tree has changed since the plan was made: its units, their files, their providers or what they \
                  generate. Nothing was changed. Plan again.";
    let mut error = Diagnostic::error("Saved plan is stale", detail);
    error.notes.extend(changed.iter().take(MAX_LISTED_CHANGES).map(|addr| format!("{addr} differs")));
    error.notes.extend(
        (changed.len() > MAX_LISTED_CHANGES)
            .then(|| format!("and {} more", changed.len() - MAX_LISTED_CHANGES)),
    );
    Err(error.into())
}
