//! The result of a partial evaluation: what orders and selects a unit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lang::{Expr, Span, Str};

use super::evaluation::{Evaluation, Record};
use super::inputs::split_inputs;
use super::scope::get_name;
use super::section::Section;
use super::{Exclude, Spanned};

/// The settings of a unit that do not depend on outputs.
#[derive(Clone, Debug)]
pub struct UnitOutline {
    /// The unit's absolute directory.
    pub directory: PathBuf,
    /// The start of the unit's file.
    pub span: Span,
    /// One edge for each unit that must run first, sorted by directory.
    pub dependencies: Vec<DependencyEdge>,
    /// The references to outputs of other units.
    pub output_reads: Vec<OutputRead>,
    /// The `exclude` block.
    pub exclude: Option<Exclude>,
    /// `prevent_destroy`, if it is set and known.
    pub prevent_destroy: Option<Spanned<bool>>,
    /// `terraform.source`, if it is set and known.
    pub source: Option<Spanned<String>>,
    /// The absolute paths of the included files.
    pub included_files: Vec<PathBuf>,
    /// The absolute path of each file that the evaluation read, including the unit's own.
    pub read_files: BTreeSet<PathBuf>,
}

/// A dependency of a unit on another.
#[derive(Clone, Debug)]
pub struct DependencyEdge {
    /// The other unit's absolute directory.
    pub directory: PathBuf,
    /// The label of the `dependency` block, if there is one.
    pub name: Option<Str>,
    /// Whether the other unit's outputs are read, and not only its order observed.
    pub reads_outputs: bool,
    /// The expression that names the other unit.
    pub span: Span,
}

/// A reference to the outputs of another unit.
#[derive(Clone, Debug)]
pub struct OutputRead {
    /// The setting that contains the reference.
    pub reader: Reader,
    /// The other unit's absolute directory.
    pub directory: PathBuf,
    /// The name of the output, or `None` for all of them.
    pub output: Option<Str>,
    /// The reference.
    pub span: Span,
}

/// The part of a unit's configuration that reads an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reader {
    /// The input with this name.
    Input(Str),
    /// Inputs whose names cannot be determined from the syntax.
    AnyInput,
    /// A setting other than `inputs`.
    Settings,
}

impl Evaluation<'_> {
    pub(super) fn build_outline(&self, merged: &Section) -> UnitOutline {
        self.check_version(merged);
        let mut edges = self.collect_ordering_edges(merged);
        let record = self.record.borrow().clone();
        edges.splice(0..0, record.edges.iter().chain(&record.indirect_edges).cloned());
        let mut dependencies = BTreeMap::<PathBuf, DependencyEdge>::new();
        for edge in edges {
            let reads_outputs = edge.reads_outputs;
            dependencies.entry(edge.directory.clone()).or_insert(edge).reads_outputs |= reads_outputs;
        }
        UnitOutline {
            directory: self.directory().into(),
            span: merged.span.clone(),
            dependencies: dependencies.into_values().collect(),
            output_reads: self.collect_output_reads(&record),
            exclude: self.decode_exclude(merged),
            prevent_destroy: super::decode::decode_prevent_destroy(merged),
            source: merged.find_block("terraform").and_then(|terraform| self.decode_source(terraform)),
            included_files: self.get_includes().iter().map(|frame| frame.file.path.clone()).collect(),
            read_files: record.read_files,
        }
    }

    pub(super) fn collect_ordering_edges(&self, merged: &Section) -> Vec<DependencyEdge> {
        let mut edges = Vec::new();
        for Spanned { value: path, span } in self.decode_ordering_paths(merged) {
            let Some(target) = self.find_target(&path, &span, 0) else { continue };
            target.visit_units(&mut |directory| {
                edges.push(DependencyEdge {
                    directory: directory.into(),
                    name: None,
                    reads_outputs: false,
                    span: span.clone(),
                });
            });
        }
        edges
    }

    fn collect_output_reads(&self, record: &Record) -> Vec<OutputRead> {
        let edges: Vec<_> = record.edges.iter().filter(|edge| edge.reads_outputs).collect();
        let mut edges_by_name = foldhash::HashMap::<_, Vec<_>>::default();
        edges.iter().for_each(|edge| edges_by_name.entry(edge.name.clone()).or_default().push(*edge));
        let build_read =
            |reader: &Reader, edge: &DependencyEdge, output: Option<&Str>, span: &Span| OutputRead {
                reader: reader.clone(),
                directory: edge.directory.clone(),
                output: output.cloned(),
                span: span.clone(),
            };
        let mut reads = Vec::new();
        let mut add_reads = |reader: Reader, expr: &Expr| {
            for reference in expr.collect_references() {
                let names = [0, 1, 2].map(|index| get_name(&reference, index));
                let (targets, output) = match (reference.root.as_str(), names) {
                    ("include", [first, second, ..])
                        if [first, second].iter().flatten().any(|name| **name == "locals") =>
                    {
                        continue;
                    }
                    ("include", _) | ("dependency", [None, ..]) => (&edges[..], None),
                    ("dependency", [label, attribute, output]) => {
                        let targets = edges_by_name.get(&label.cloned()).map_or(&[][..], Vec::as_slice);
                        let is_unit = !label.is_some_and(|label| record.stack_labels.contains(label));
                        (
                            targets,
                            output.filter(|_| is_unit && attribute.is_some_and(|name| *name == "outputs")),
                        )
                    }
                    _ => continue,
                };
                reads.extend(targets.iter().map(|edge| build_read(&reader, edge, output, &reference.span)));
            }
        };
        for frame in self.list_merged_frames().into_iter().filter(|_| !edges.is_empty()) {
            frame.file.locals.iter().for_each(|local| add_reads(Reader::AnyInput, &local.expr));
            frame.file.root.visit_attributes(&mut |attribute| match attribute.name == "inputs" {
                true => split_inputs(&attribute.expr).into_iter().for_each(|(name, expr)| {
                    add_reads(name.cloned().map_or(Reader::AnyInput, Reader::Input), expr)
                }),
                false => add_reads(Reader::Settings, &attribute.expr),
            });
        }
        let indirect_edges = record.indirect_edges.iter().filter(|edge| edge.reads_outputs);
        reads.extend(indirect_edges.map(|edge| build_read(&Reader::AnyInput, edge, None, &edge.span)));
        reads
    }
}
