//! Builds the [`Tree`], compiling each source once, even if several blocks use it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use config::ProviderRef;
use config::stack::Removed;
use config::tree::{ModuleTree, Root, StackTree};
use lang::{Diagnostics, Expr, Span, Str};
use modeval::{Program, Role};
use stackaddrs::ComponentInstance;

use super::modules::check_component;
use super::moves::{self, MAX_MOVES, Move};
use super::{Block, CallConfig, ComponentConfig, RemovedConfig, RemovedSource, StackConfig, Tree};

#[derive(Default)]
struct Compiler {
    modules: HashMap<*const ModuleTree, Option<Arc<Program>>>,
    stacks: HashMap<*const StackTree, Arc<StackConfig>>,
    programs: Vec<Arc<Program>>,
    diagnostics: Diagnostics,
}

impl Tree {
    pub fn compile(root: &Root) -> Self {
        let mut compiler = Compiler::default();
        let (root, root_module) = match root {
            Root::Stack(stack) => (compiler.compile_stack(stack), None),
            Root::Module(module) => {
                let block = Block::new(&None, &None, [], &[], &Span::from_name(module.dir.clone()));
                let main = compiler.compile_component(block, module, &BTreeMap::new(), Role::Root);
                let components = [(ComponentInstance::main().name, main.clone())].into();
                (Arc::new(StackConfig { components, ..StackConfig::default() }), main)
            }
        };
        let moves = moves::sort_moves(&root.moves).unwrap_or_else(|error| {
            compiler.diagnostics.push(*error);
            Vec::new()
        });
        let Compiler { programs, diagnostics, .. } = compiler;
        let has_ephemeral_outputs =
            root_module.is_none() && programs.iter().any(|program| super::has_ephemeral_outputs(program));
        Self { root, programs, root_module, moves, has_ephemeral_outputs, units: None, diagnostics }
    }
}

impl Compiler {
    /// The loader limits the depth of this recursion.
    fn compile_stack(&mut self, tree: &Arc<StackTree>) -> Arc<StackConfig> {
        if let Some(compiled) = self.stacks.get(&Arc::as_ptr(tree)) {
            return compiled.clone();
        }
        let mut config = StackConfig { decl: tree.stack.clone(), ..StackConfig::default() };
        for (name, decl) in &tree.stack.components {
            let block = Block::new(
                &decl.for_each,
                &decl.inputs,
                decl.providers.values(),
                &decl.depends_on,
                &decl.span,
            )
            .with_enabled(&decl.enabled);
            let module = tree.components.get(name);
            let component = module
                .and_then(|module| self.compile_component(block, module, &decl.providers, Role::Component));
            config.components.insert(name.clone(), component);
        }
        for (name, decl) in &tree.stack.stacks {
            let block = Block::new(&decl.for_each, &decl.inputs, [], &decl.depends_on, &decl.span)
                .with_enabled(&decl.enabled);
            config
                .calls
                .insert(name.clone(), tree.stacks.get(name).map(|stack| self.compile_call(block, stack)));
        }
        for (index, decl) in tree.stack.removed.iter().enumerate() {
            config
                .removed
                .extend(tree.removed.get(&index).and_then(|source| self.compile_removed_block(decl, source)));
        }
        config.imports = super::imports::compile_imports(&config, &mut self.diagnostics);
        config.moves = collect_moves(&config);
        config.removed.extend(super::disabled::list_implied_removals(&config));
        self.stacks.entry(Arc::as_ptr(tree)).or_insert(Arc::new(config)).clone()
    }

    fn compile_removed_block(&mut self, decl: &Arc<Removed>, source: &Root) -> Option<RemovedConfig> {
        let block = Block::new(&decl.for_each, &decl.inputs, decl.providers.values(), &[], &decl.span);
        let source = match source {
            Root::Stack(stack) => RemovedSource::Stack(self.compile_call(block, stack)),
            Root::Module(module) => RemovedSource::Component(self.compile_component(
                block,
                module,
                &decl.providers,
                Role::Component,
            )?),
        };
        Some(RemovedConfig { decl: decl.clone(), source, is_implied: false })
    }

    fn compile_call(&mut self, block: Block, stack: &Arc<StackTree>) -> Arc<CallConfig> {
        Arc::new(CallConfig { block, stack: self.compile_stack(stack) })
    }

    fn compile_component(
        &mut self,
        block: Block,
        module: &Arc<ModuleTree>,
        providers: &BTreeMap<ProviderRef, Expr>,
        role: Role,
    ) -> Option<Arc<ComponentConfig>> {
        let program = self.modules.entry(Arc::as_ptr(module)).or_insert_with(|| {
            let (program, diagnostics) = Program::compile(module, role);
            self.diagnostics.extend(diagnostics);
            if role == Role::Component {
                self.diagnostics.extend(check_component(module));
            }
            self.programs.extend(program.clone());
            program
        });
        let program = program.clone()?;
        Some(Arc::new(ComponentConfig {
            block,
            module: module.clone(),
            program,
            providers: providers.clone(),
        }))
    }
}

/// Collects at most `MAX_MOVES + 1` moves, because nesting multiplies their number.
fn collect_moves(config: &StackConfig) -> Vec<Move> {
    let mut embedded: BTreeMap<Vec<Str>, &Arc<CallConfig>> = BTreeMap::new();
    for removed in &config.removed {
        if let RemovedSource::Stack(call) = &removed.source {
            embedded.insert(removed.decl.from.stacks.iter().map(|step| step.name.clone()).collect(), call);
        }
    }
    embedded
        .extend(config.calls.iter().filter_map(|(name, call)| Some((vec![name.clone()], call.as_ref()?))));
    let nested_moves = embedded
        .iter()
        .flat_map(|(names, call)| call.stack.moves.iter().map(|block| block.with_path_prefix(names)));
    config.decl.moved.iter().map(Move::new).chain(nested_moves).take(MAX_MOVES + 1).collect()
}
