//! Builds module and stack trees by following calls.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use config::SourceRef;
use config::early::{EarlyContext, EarlyReads, EarlyScope, GetRootValue};
use config::module::{Module, ModuleCall, Variable};
use config::parallel;
use config::stack::{Kind, Stack};
use config::tree::{CallSources, ModuleTree, Requirements, Root, StackTree};
use fetch::DeprecationFilter;
use fetch::paths::ROOT;
use lang::{Diagnostic, Span};

use super::directories::{DirectoryLoader, Parsed};
use super::location::Location;
use super::nesting::{MAX_MODULE_DEPTH, MAX_STACK_DEPTH, Nesting};
use super::{early, removed};

/// Builds each tree once. A method that returns `None` has reported an error.
pub(super) struct Linker<'a> {
    directories: &'a DirectoryLoader<'a>,
    early_context: &'a EarlyContext,
    modules: Nesting<ModuleTree>,
    stacks: Nesting<StackTree>,
    is_in_stack: bool,
    pub requirements: Requirements,
}

/// With fewer local directories than this per thread, starting the thread costs more than it saves.
const DIRECTORIES_PER_THREAD: usize = 4;

impl<'a> Linker<'a> {
    pub(super) fn new(directories: &'a DirectoryLoader<'a>, early_context: &'a EarlyContext) -> Self {
        Self {
            directories,
            early_context,
            modules: Nesting::new(MAX_MODULE_DEPTH),
            stacks: Nesting::new(MAX_STACK_DEPTH),
            is_in_stack: false,
            requirements: Requirements::default(),
        }
    }

    pub(super) fn link_root_stack(&mut self) -> Arc<StackTree> {
        self.is_in_stack = true;
        self.stacks.enter_tree(ROOT, |_| true).ok();
        self.build_stack(&Location::root(), self.directories.load_stack(ROOT).unwrap_or_default())
    }

    pub(super) fn link_root_module(&mut self) -> Arc<ModuleTree> {
        self.link_root_at(&Location::root(), self.directories.load_module(ROOT).unwrap_or_default())
    }

    fn link_root_at(&mut self, location: &Location, module: Arc<Module>) -> Arc<ModuleTree> {
        let directories = self.directories;
        self.modules.enter_tree(&location.dir, |_| true).ok();
        self.build_module(location, module, &|variable: &Variable| directories.read_root_value(variable))
    }

    /// Links the module at `source` as the root. It is empty if it cannot be loaded.
    pub(super) fn link_module_as_root(&mut self, source: &SourceRef) -> Arc<ModuleTree> {
        let loaded =
            self.read_source(&Location::root(), source, "Cannot load module", DirectoryLoader::load_module);
        let (location, module) = loaded.unwrap_or_else(|| (Location::root(), Arc::default()));
        self.link_root_at(&location, module)
    }

    fn build_stack(&mut self, location: &Location, stack: Arc<Stack>) -> Arc<StackTree> {
        self.requirements.add_stack(&stack);
        let components = stack.components.values().map(|block| (Kind::Component, &block.source));
        self.prefetch_sources(
            location,
            components.chain(stack.stacks.values().map(|block| (Kind::Stack, &block.source))),
        );
        let mut tree = StackTree {
            stack: Arc::clone(&stack),
            dir: location.dir.as_str().into(),
            components: BTreeMap::new(),
            stacks: BTreeMap::new(),
            removed: BTreeMap::new(),
            call_sources: CallSources::default(),
        };
        for (name, block) in &stack.components {
            tree.components.extend(
                self.link_component(location, &block.source, &block.span).map(|child| (name.clone(), child)),
            );
        }
        for (name, block) in &stack.stacks {
            tree.stacks.extend(
                self.link_stack(location, &block.source, &block.span).map(|child| (name.clone(), child)),
            );
        }
        for (index, block) in stack.removed.iter().enumerate() {
            let source = match block.from.component {
                Some(_) => self.link_component(location, &block.source, &block.span).map(Root::Module),
                None => self.link_stack(location, &block.source, &block.span).map(Root::Stack),
            };
            tree.removed.extend(source.map(|source| (index, source)));
        }
        tree.call_sources = self.directories.collect_stack_sources(&tree);
        self.directories.report_diagnostics(removed::check_removed_blocks(&tree));
        self.stacks.leave_tree(tree, EarlyReads::default())
    }

    fn link_stack(&mut self, from: &Location, source: &SourceRef, block: &Span) -> Option<Arc<StackTree>> {
        let (location, stack) =
            self.read_source(from, source, "Cannot load stack", DirectoryLoader::load_stack)?;
        let finished =
            enter_tree_or_report(self.directories, &mut self.stacks, &location.dir, |_| true, block)?;
        Some(finished.unwrap_or_else(|| self.build_stack(&location, stack)))
    }

    fn link_component(
        &mut self,
        from: &Location,
        source: &SourceRef,
        block: &Span,
    ) -> Option<Arc<ModuleTree>> {
        let (location, module) =
            self.read_source(from, source, "Cannot load module", |directories, dir| {
                let module = directories.load_module(dir)?;
                let is_module = module.incomplete || directories.has_module_files(dir);
                is_module
                    .then_some(module)
                    .ok_or_else(|| format!("The directory {dir} contains no .tf or .tf.json file."))
            })?;
        let reject_input = |variable: &Variable| {
            let detail =
                format!("The input {} is not known while the component's sources are loaded.", variable.name);
            Err(vec![Diagnostic::error("Unknown module source", detail).at(block)])
        };
        self.link_module(&location, module, &reject_input, block)
    }

    fn link_module(
        &mut self,
        location: &Location,
        module: Arc<Module>,
        get_value: &GetRootValue<'_>,
        block: &Span,
    ) -> Option<Arc<ModuleTree>> {
        let finished = enter_tree_or_report(
            self.directories,
            &mut self.modules,
            &location.dir,
            |reads| early::has_same_inputs(&module, reads, get_value),
            block,
        )?;
        Some(finished.unwrap_or_else(|| self.build_module(location, module, get_value)))
    }

    fn build_module(
        &mut self,
        location: &Location,
        module: Arc<Module>,
        get_value: &GetRootValue<'_>,
    ) -> Arc<ModuleTree> {
        let scope = EarlyScope::for_sources(&module, &location.dir, self.early_context, get_value);
        let module = self.resolve_requirements(&module, &scope);
        self.requirements.add_module(&module, self.is_in_stack);
        let calls: Vec<(&Arc<ModuleCall>, SourceRef)> = module
            .calls
            .values()
            .filter_map(|call| Some((call, self.directories.evaluate_source(call, &scope)?)))
            .collect();
        self.prefetch_sources(location, calls.iter().map(|(_, source)| (Kind::Component, source)));
        let children = calls.iter().filter_map(|(call, source)| {
            let (child_location, child) =
                self.read_source(location, source, "Cannot load module", DirectoryLoader::load_module)?;
            let get_argument = |variable: &Variable| early::evaluate_argument(call, variable, &scope);
            Some((call.name.clone(), self.link_module(&child_location, child, &get_argument, &call.span)?))
        });
        let children = children.collect();
        let call_sources = self.directories.collect_module_sources(&calls, &children);
        let reads = scope.into_reads();
        if reads.has_workspace {
            self.directories.snapshot.lock().workspace.clone_from(&self.early_context.workspace);
        }
        let filter = self.directories.context.map(|context| context.environment.options.deprecations);
        let tree = ModuleTree {
            module: Arc::clone(&module),
            dir: location.dir.as_str().into(),
            children,
            call_sources,
            reports_deprecations: match filter.unwrap_or_default() {
                DeprecationFilter::All => true,
                DeprecationFilter::Local => !location.is_in_package(),
                DeprecationFilter::None => false,
            },
        };
        self.modules.leave_tree(tree, reads)
    }

    fn resolve_requirements(&self, module: &Arc<Module>, scope: &dyn lang::Scope) -> Arc<Module> {
        if module.computed_requirements.is_empty() {
            return Arc::clone(module);
        }
        let (resolved, diagnostics) = module.resolve_requirements((!self.is_in_stack).then_some(scope));
        self.directories.report_diagnostics(diagnostics);
        Arc::new(resolved)
    }

    fn read_source<T>(
        &self,
        from: &Location,
        source: &SourceRef,
        summary: &str,
        parse: impl FnOnce(&DirectoryLoader<'a>, &str) -> Parsed<T>,
    ) -> Option<(Location, Arc<T>)> {
        let result = self
            .directories
            .resolve_source(from, source)
            .and_then(|location| Ok((location.clone(), parse(self.directories, &location.dir)?)));
        result
            .map_err(|detail| {
                self.directories.report_diagnostics([Diagnostic::error(summary, detail).at(&source.span)])
            })
            .ok()
    }

    /// Fetches and parses sibling sources concurrently. Errors are memoized, and reported by [`Self::read_source`].
    fn prefetch_sources<'s>(&self, from: &Location, sources: impl Iterator<Item = (Kind, &'s SourceRef)>) {
        let mut seen = HashSet::new();
        let sources: Vec<_> =
            sources.filter(|(_, reference)| seen.insert((&reference.source, &reference.version))).collect();
        let remote_count = sources
            .iter()
            .filter(|(_, reference)| matches!(reference.source, config::Source::Remote { .. }))
            .count();
        let thread_count = match sources.len() / DIRECTORIES_PER_THREAD {
            _ if remote_count > 1 => remote_count.min(parallel::MAX_CONCURRENT_DOWNLOADS),
            0 | 1 => return,
            useful_count => useful_count.min(std::thread::available_parallelism().map_or(1, usize::from)),
        };
        let directories = self.directories;
        parallel::map_items(&sources, thread_count, |(kind, source)| {
            directories.resolve_source(from, source).and_then(|location| match kind {
                Kind::Component => directories.load_module(&location.dir).map(drop),
                Kind::Stack => directories.load_stack(&location.dir).map(drop),
            })
        });
    }
}

/// As [`Nesting::enter_tree`], but reports an error at `block`.
fn enter_tree_or_report<T>(
    directories: &DirectoryLoader<'_>,
    nesting: &mut Nesting<T>,
    dir: &str,
    is_reusable: impl Fn(&EarlyReads) -> bool,
    block: &Span,
) -> Option<Option<Arc<T>>> {
    if nesting.has_overflowed() {
        return None;
    }
    let report = |error: super::nesting::NestingError| {
        directories.report_diagnostics([Diagnostic::error("Too much nesting", error.to_string()).at(block)]);
    };
    nesting.enter_tree(dir, is_reusable).map_err(report).ok()
}
