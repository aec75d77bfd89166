//! The units of a tree and of its dependencies, from their partial evaluation.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use config::FileKind;
use lang::{CollectSorted, Diagnostic, Diagnostics};
use stackaddrs::ComponentInstance;

use crate::language::{DependencyEdge, Tree, UnitOutline, find_unit_file, get_relative_path};

/// Every unit that a run may select or read, by directory.
pub(super) struct Graph {
    pub nodes: BTreeMap<PathBuf, Node>,
    /// Whether the run is in one unit, and ignores the units below it.
    pub is_single_unit: bool,
}

pub(super) struct Node {
    pub addr: ComponentInstance,
    /// An error is reported only if the run needs the unit.
    pub outline: Result<UnitOutline, Diagnostics>,
    /// Whether the unit was reached only as a dependency.
    pub is_external: bool,
}

impl Node {
    /// Returns `terraform.source` as a path from the unit's `directory`. It does not exist if the source is remote.
    pub fn resolve_source(&self, directory: &Path) -> Option<PathBuf> {
        let source = self.outline.as_ref().ok()?.source.as_ref()?;
        Some(crate::language::normalize_path(&directory.join(&source.value)))
    }

    /// The path from the run's directory.
    pub fn get_path(&self) -> &str {
        self.addr.get_unit_path().unwrap_or_default()
    }

    pub fn list_edges(&self) -> &[DependencyEdge] {
        self.outline.as_ref().map_or(&[], |outline| &outline.dependencies)
    }
}

impl Graph {
    /// Finds the units at or below the directory of `tree`, and their transitive dependencies. Unless `is_recursive`
    /// is set, a unit in that directory hides those below it. `generate_stacks` is called before a search. Blocks.
    pub fn discover(
        tree: &Tree,
        command: &str,
        is_recursive: bool,
        generate_stacks: &dyn Fn() -> Result<(), Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        let root = &tree.options().directory;
        let mut graph = Self { nodes: BTreeMap::new(), is_single_unit: false };
        if !is_recursive && find_unit_file(root).is_some() {
            graph.add_units(tree, command, vec![root.clone()], false);
            graph.is_single_unit = !graph.may_be_shared_parent(root);
        }
        if !graph.is_single_unit {
            generate_stacks()?;
            graph.add_units(tree, command, tree.discover_units()?, false);
            graph.remove_shared_parents();
            if !is_recursive && graph.nodes.contains_key(root) {
                graph.nodes.retain(|directory, _| directory == root);
                graph.is_single_unit = true;
            }
        }
        let mut pending: Vec<_> = graph.nodes.keys().cloned().collect();
        while !pending.is_empty() {
            let edges =
                pending.iter().filter_map(|directory| graph.nodes.get(directory)).flat_map(Node::list_edges);
            let missing =
                edges.map(|edge| &edge.directory).filter(|target| !graph.nodes.contains_key(*target));
            pending = missing.cloned().collect_sorted::<BTreeSet<_>>().into_iter().collect();
            graph.add_units(tree, command, pending.clone(), true);
        }
        Ok(graph)
    }

    fn add_units(&mut self, tree: &Tree, command: &str, mut directories: Vec<PathBuf>, is_external: bool) {
        directories.retain(|directory| !self.nodes.contains_key(directory));
        let outlines =
            config::parallel::map_items(&directories, count_threads(directories.len()), |directory| {
                tree.outline_unit(directory, command)
            });
        for (directory, outline) in directories.into_iter().zip(outlines) {
            let addr =
                ComponentInstance::from_unit_path(&get_relative_path(&tree.options().directory, &directory));
            self.nodes.insert(directory, Node { addr, outline, is_external });
        }
    }

    /// Whether the unit in `directory` has no module, as the `terragrunt.hcl` that older trees include has none.
    fn may_be_shared_parent(&self, directory: &Path) -> bool {
        let outline = self.nodes.get(directory).and_then(|node| node.outline.as_ref().ok());
        let module_files =
            || config::list_files(directory, |name| FileKind::from_path(name) == Some(FileKind::Module));
        outline.is_none_or(|outline| outline.source.is_none())
            && module_files().is_ok_and(|names| names.is_empty())
    }

    fn remove_shared_parents(&mut self) {
        let outlines = self.nodes.values().flat_map(|node| &node.outline);
        let included: BTreeSet<_> = outlines.flat_map(|outline| &outline.included_files).collect_sorted();
        // A unit below may fail to evaluate before its includes are known.
        let failed = self.nodes.iter().filter(|(_, node)| node.outline.is_err());
        let above_failed: BTreeSet<_> =
            failed.flat_map(|(directory, _)| directory.ancestors().skip(1)).collect_sorted();
        let is_parent = |directory: &&PathBuf| {
            above_failed.contains(directory.as_path())
                || find_unit_file(directory).is_some_and(|file| included.contains(&file))
        };
        let parents =
            self.nodes.keys().filter(is_parent).filter(|directory| self.may_be_shared_parent(directory));
        for directory in parents.cloned().collect::<Vec<_>>() {
            self.nodes.remove(&directory);
        }
    }

    /// Returns `roots` and their transitive dependencies, each after its own dependencies.
    pub fn sort_dependencies_first<'a>(
        &'a self,
        roots: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Vec<&'a PathBuf>, Diagnostics> {
        let mut order = Vec::new();
        // The value is whether the unit is finished, as opposed to being on `stack`.
        let mut visited = BTreeMap::<&PathBuf, bool>::new();
        for root in roots {
            if visited.contains_key(root) {
                continue;
            }
            visited.insert(root, false);
            let mut stack = vec![(root, 0_usize)];
            while let Some((directory, next_index)) = stack.last_mut() {
                let directory = *directory;
                let Some(edge) =
                    self.nodes.get(directory).and_then(|node| node.list_edges().get(*next_index))
                else {
                    visited.insert(directory, true);
                    order.push(directory);
                    stack.pop();
                    continue;
                };
                *next_index += 1;
                match visited.get(&edge.directory) {
                    Some(true) => {}
                    Some(false) => return Err(self.diagnose_cycle(&stack, edge).into()),
                    None => {
                        visited.insert(&edge.directory, false);
                        stack.push((&edge.directory, 0));
                    }
                }
            }
        }
        Ok(order)
    }

    /// Returns the `selected` units on which `start` depends directly, or only through units that are not selected.
    pub fn find_nearest_selected<'a>(
        &'a self,
        start: &'a Node,
        selected: &BTreeSet<PathBuf>,
    ) -> Vec<&'a Node> {
        let (mut pending, mut visited, mut found) = (vec![start], BTreeSet::new(), Vec::new());
        while let Some(node) = pending.pop() {
            for edge in node.list_edges().iter().filter(|edge| visited.insert(&edge.directory)) {
                let list = if selected.contains(&edge.directory) { &mut found } else { &mut pending };
                list.extend(self.nodes.get(&edge.directory));
            }
        }
        found
    }

    /// Each entry of `stack` has the index after that of the edge which it follows. `last_edge` closes the cycle.
    fn diagnose_cycle(&self, stack: &[(&PathBuf, usize)], last_edge: &DependencyEdge) -> Diagnostic {
        let cycle = stack.iter().skip_while(|(directory, _)| **directory != last_edge.directory);
        let steps: Vec<_> =
            cycle.filter_map(|(directory, index)| Some((self.nodes.get(*directory)?, index - 1))).collect();
        let paths: Vec<_> = steps.iter().chain(steps.first()).map(|(node, _)| node.get_path()).collect();
        let detail = format!("These units depend on each other: {}.", paths.join(" -> "));
        let mut error = Diagnostic::error("Dependency cycle", detail).at(&last_edge.span);
        for (node, index) in &steps[..steps.len().saturating_sub(1)] {
            error = error
                .with_label(&node.list_edges()[*index].span, format!("a dependency of {}", node.get_path()));
        }
        error
    }
}

/// With few units, starting a thread costs more than it saves.
fn count_threads(unit_count: usize) -> usize {
    (unit_count / 4).clamp(1, super::MAX_CONCURRENT_UNITS)
}
