//! One module's declarations, indexed, with the references between them.

use std::sync::Arc;

use config::Local;
use config::module::{
    Check, Import, Module, ModuleCall, Output, ProviderBlock, Repetition, Resource, Variable,
};
use config::tree::ModuleTree;
use foldhash::HashMap;
use lang::{Diagnostic, Diagnostics, Reference, Span, Str};

use super::calls;
use super::links::Links;

/// Built once per module source and shared by all its calls. The `usize` values are indices into `items`.
pub(crate) struct Outline {
    pub tree: Arc<ModuleTree>,
    pub items: Vec<Item>,
    pub variables: HashMap<Str, usize>,
    pub locals: HashMap<Str, usize>,
    pub outputs: HashMap<Str, usize>,
    pub calls: HashMap<Str, usize>,
    pub resources: HashMap<stackaddrs::Resource, usize>,
    /// The references of each item.
    pub links: Vec<Links>,
    /// The error of each [latent](Links::latent_errors) invalid reference.
    pub latent_errors: HashMap<Reference, Diagnostic>,
    /// Warnings about deprecated variables and outputs, which a caller may suppress.
    pub deprecations: Diagnostics,
    pub suggestion_budget: lang::SuggestionBudget,
}

/// A declaration that can have dependencies.
#[derive(Clone)]
pub(crate) enum Item {
    Variable(Arc<Variable>),
    Local(Arc<Local>),
    Output(Arc<Output>),
    Resource(Arc<Resource>),
    Call(Arc<ModuleCall>),
    Provider(Arc<ProviderBlock>),
    Check(Arc<Check>),
    Import(Arc<Import>),
    /// Represents the whole module, so that a dependency on the module is a single edge. Always the last item.
    WholeModule,
}

impl Outline {
    pub fn new(tree: &Arc<ModuleTree>, diagnostics: &mut Diagnostics) -> Self {
        let module = &tree.module;
        let mut items = Vec::new();
        let mut outline = Self {
            tree: tree.clone(),
            variables: index_declarations(&module.variables, &mut items, Item::Variable),
            locals: index_declarations(&module.locals, &mut items, Item::Local),
            outputs: index_declarations(&module.outputs, &mut items, Item::Output),
            calls: index_declarations(&module.calls, &mut items, Item::Call),
            resources: index_declarations(&module.resources, &mut items, Item::Resource),
            items,
            links: Vec::new(),
            latent_errors: HashMap::default(),
            deprecations: Vec::new(),
            suggestion_budget: Default::default(),
        };
        outline.items.extend(module.providers.values().cloned().map(Item::Provider));
        outline.items.extend(module.checks.values().cloned().map(Item::Check));
        outline.items.extend(module.imports.iter().cloned().map(Item::Import));
        outline.items.push(Item::WholeModule);
        outline.links =
            (0..outline.items.len()).map(|item| Links::from_item(&outline, item, diagnostics)).collect();
        for links in &mut outline.links {
            outline.latent_errors.extend(links.latent_errors.drain(..));
            outline.deprecations.append(&mut links.deprecations);
        }
        calls::check_calls(tree, diagnostics, &mut outline.deprecations);
        diagnostics.extend(outline.check_trigger_references());
        outline
    }

    pub fn module(&self) -> &Module {
        &self.tree.module
    }

    /// Whether every declaration and every called module loaded.
    pub fn is_complete(&self) -> bool {
        !self.module().incomplete && self.tree.children.len() == self.calls.len()
    }
}

fn index_declarations<'a, K: Clone + Eq + std::hash::Hash + 'a, T: 'a>(
    declarations: impl IntoIterator<Item = (&'a K, &'a Arc<T>)>,
    items: &mut Vec<Item>,
    wrap: fn(Arc<T>) -> Item,
) -> HashMap<K, usize> {
    let numbered = declarations.into_iter().map(|(name, declaration)| {
        items.push(wrap(declaration.clone()));
        (name.clone(), items.len() - 1)
    });
    numbered.collect()
}

impl Item {
    /// Formats the item's address relative to its module.
    pub fn format_name(&self) -> String {
        match self {
            Self::Variable(decl) => format!("var.{}", decl.name),
            Self::Local(decl) => format!("local.{}", decl.name),
            Self::Output(decl) => format!("output.{}", decl.name),
            Self::Resource(decl) => decl.addr.to_string(),
            Self::Call(decl) => format!("module.{}", decl.name),
            Self::Provider(decl) => format!("provider.{}", decl.name),
            Self::Check(decl) => format!("check.{}", decl.name),
            Self::Import(decl) => format!("the import of {}", decl.to.resource),
            Self::WholeModule => "*".into(),
        }
    }

    pub fn span(&self) -> Option<&Span> {
        match self {
            Self::Variable(decl) => Some(&decl.span),
            Self::Local(decl) => Some(&decl.span),
            Self::Output(decl) => Some(&decl.span),
            Self::Resource(decl) => Some(&decl.span),
            Self::Call(decl) => Some(&decl.span),
            Self::Provider(decl) => Some(&decl.span),
            Self::Check(decl) => Some(&decl.span),
            Self::Import(decl) => Some(&decl.span),
            Self::WholeModule => None,
        }
    }

    pub fn repetition(&self) -> &Repetition {
        match self {
            Self::Resource(decl) => &decl.repetition,
            Self::Call(decl) => &decl.repetition,
            Self::Provider(decl) => &decl.repetition,
            _ => &Repetition::Single,
        }
    }

    /// Whether this is a `check` block or its scoped data source, whose errors are downgraded to warnings.
    pub fn is_advisory(&self) -> bool {
        match self {
            Self::Check(_) => true,
            Self::Resource(decl) => decl.check.is_some(),
            _ => false,
        }
    }
}
