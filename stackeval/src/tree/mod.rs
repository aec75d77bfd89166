//! Declarations linked to the modules and stacks that they call. Compiled once and shared by every phase.

mod compile;
mod disabled;
mod imports;
mod input_references;
mod modules;
mod moves;
mod units;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use config::ProviderRef;
use config::stack::{Dependency, Kind, Removed, Stack};
use config::tree::ModuleTree;
use lang::{Diagnostics, Expr, Span, Str};
use modeval::Program;
use stackaddrs::{ConfigProvider, Referenceable, StackReference};

pub(crate) use self::imports::ImportConfig;
use self::input_references::InputReferences;
pub(crate) use self::modules::list_distinct_modules;
pub use self::moves::MAX_MOVES;
pub(crate) use self::moves::Move;
pub(crate) use self::units::Units;

/// A compiled configuration.
pub(crate) struct Tree {
    pub root: Arc<StackConfig>,
    /// One compiled program per module source.
    pub programs: Vec<Arc<Program>>,
    /// The only component of a plain root module.
    pub root_module: Option<Arc<ComponentConfig>>,
    /// Sorted in application order.
    pub moves: Vec<Move>,
    /// Whether any component has an ephemeral output.
    pub has_ephemeral_outputs: bool,
    /// Set if the components are units.
    pub units: Option<Units>,
    pub diagnostics: Diagnostics,
}

/// One stack source. A block whose source could not be compiled is `None`, and has an error.
#[derive(Default)]
pub(crate) struct StackConfig {
    pub decl: Arc<Stack>,
    pub components: BTreeMap<Str, Option<Arc<ComponentConfig>>>,
    pub calls: BTreeMap<Str, Option<Arc<CallConfig>>>,
    pub removed: Vec<RemovedConfig>,
    pub imports: imports::ImportGroups,
    /// The moves of this stack and of the stacks that it embeds or removes.
    moves: Vec<Move>,
}

/// A use of a module as a component: by a `component` block, by a `removed` block, or as the root module.
pub(crate) struct ComponentConfig {
    pub block: Block,
    pub module: Arc<ModuleTree>,
    pub program: Arc<Program>,
    pub providers: BTreeMap<ProviderRef, Expr>,
}

/// A use of a stack: by a `stack` block or by a `removed` block.
pub(crate) struct CallConfig {
    pub block: Block,
    pub stack: Arc<StackConfig>,
}

/// The arguments common to `component`, `stack` and `removed` blocks.
pub(crate) struct Block {
    pub for_each: Option<Expr>,
    pub enabled: Option<Expr>,
    pub inputs: Option<Expr>,
    pub depends_on: Vec<StackReference>,
    /// All of its references, `depends_on` included.
    pub references: Vec<StackReference>,
    pub span: Span,
    /// The text that state records of the block.
    pub source_text: OnceLock<state::BlockSource>,
    input_references: OnceLock<InputReferences>,
}

/// A `removed` block with its source.
#[derive(Clone)]
pub(crate) struct RemovedConfig {
    pub decl: Arc<Removed>,
    pub source: RemovedSource,
    /// Whether a block with `enabled` implies it. It then applies only while that block is disabled.
    pub is_implied: bool,
}

/// The compiled source of a `removed` block.
#[derive(Clone)]
pub(crate) enum RemovedSource {
    Component(Arc<ComponentConfig>),
    Stack(Arc<CallConfig>),
}

impl StackConfig {
    /// Returns the component that has the instance `addr`, which is relative to this stack.
    pub fn find_component(&self, addr: &stackaddrs::ComponentInstance) -> Option<&Arc<ComponentConfig>> {
        let mut steps = addr.stack.steps().iter();
        let stack =
            steps.try_fold(self, |stack, step| Some(&*stack.calls.get(&step.name)?.as_ref()?.stack))?;
        stack.components.get(&addr.name)?.as_ref()
    }

    /// Whether the embedded or removed stack at the relative `path` declares the `provider` block `addr`.
    pub fn declares_provider(&self, path: &[Str], addr: &ConfigProvider) -> bool {
        let Some((name, rest)) = path.split_first() else {
            return self
                .decl
                .providers
                .values()
                .any(|decl| decl.source == addr.source && decl.name == addr.name);
        };
        let is_in_removed_stack = |removed: &RemovedConfig| match &removed.source {
            // The `from` address can have any number of steps.
            RemovedSource::Stack(call) => {
                (1..=path.len()).any(|step_count| call.stack.declares_provider(&path[step_count..], addr))
            }
            RemovedSource::Component(_) => false,
        };
        self.calls
            .get(name)
            .and_then(Option::as_ref)
            .is_some_and(|call| call.stack.declares_provider(rest, addr))
            || self.removed.iter().any(is_in_removed_stack)
    }
}

impl ComponentConfig {
    pub fn has_ephemeral_outputs(&self) -> bool {
        has_ephemeral_outputs(&self.program)
    }
}

fn has_ephemeral_outputs(program: &Program) -> bool {
    program.module().outputs.values().any(|decl| decl.ephemeral)
}

impl Block {
    fn new<'a>(
        for_each: &'a Option<Expr>,
        inputs: &'a Option<Expr>,
        providers: impl IntoIterator<Item = &'a Expr>,
        depends_on: &[Dependency],
        span: &Span,
    ) -> Self {
        let depends_on: Vec<_> = depends_on.iter().map(convert_dependency).collect();
        let expressions = for_each.iter().chain(inputs).chain(providers);
        let mut references = parse_stack_references(expressions.flat_map(Expr::collect_references));
        references.extend(depends_on.iter().cloned());
        Self {
            for_each: for_each.clone(),
            enabled: None,
            inputs: inputs.clone(),
            depends_on,
            references,
            span: span.clone(),
            source_text: OnceLock::new(),
            input_references: OnceLock::new(),
        }
    }

    fn with_enabled(mut self, enabled: &Option<Expr>) -> Self {
        self.references.extend(parse_stack_references(enabled.iter().flat_map(Expr::collect_references)));
        Self { enabled: enabled.clone(), ..self }
    }

    /// The expression that determines which instances exist: `for_each` or `enabled`.
    pub fn get_expansion(&self) -> Option<&Expr> {
        self.for_each.as_ref().or(self.enabled.as_ref())
    }

    /// The references of `inputs` by variable. `stack` is the one that declares this block.
    pub fn get_input_references(&self, stack: &Stack) -> &InputReferences {
        self.input_references.get_or_init(|| InputReferences::new(self.inputs.as_ref(), stack))
    }

    /// The span for errors in the inputs: the `inputs` argument, or the block header if it is absent.
    pub fn inputs_span(&self) -> &Span {
        self.inputs.as_ref().map_or(&self.span, |inputs| &inputs.span)
    }
}

/// Parses `references` as stack references and skips invalid ones, which evaluation reports.
pub(crate) fn parse_stack_references(
    references: impl IntoIterator<Item = lang::Reference>,
) -> Vec<StackReference> {
    references.into_iter().filter_map(|reference| StackReference::from_reference(&reference).ok()).collect()
}

fn convert_dependency(dependency: &Dependency) -> StackReference {
    let target = match dependency.kind {
        Kind::Component => Referenceable::Component(dependency.name.clone()),
        Kind::Stack => Referenceable::StackCall(dependency.name.clone()),
    };
    StackReference { target, span: dependency.span.clone() }
}
