//! Resolves occurrences to symbols, across calls of modules and stacks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use lang::Item;

use super::Analysis;
use crate::document::Document;
use crate::items::{find_child, read_string_argument};
use crate::language::Language;
use crate::symbols::{Namespace, Occurrence, PROJECT_CALL, Symbol, get_block_address, get_root};
use crate::workspace::Workspace;

/// Resolves names during one request, and caches the declarations of the namespaces that it visits.
pub(crate) struct Resolver<'a> {
    pub workspace: &'a Workspace,
    /// The latest analysis of each project. They know the directories of installed modules.
    pub analyses: &'a [Arc<Analysis>],
    declarations: RefCell<BTreeMap<Namespace, Rc<Declarations>>>,
}

/// The declarations of one namespace, by address.
type Declarations = BTreeMap<String, Declaration>;

/// A top-level block, or an argument of a `locals` block.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub document: Arc<Document>,
    block_index: usize,
    local_index: Option<usize>,
}

impl Declaration {
    pub fn get_item(&self) -> &Item {
        let block = &self.document.get_items()[self.block_index];
        self.local_index.map_or(block, |index| &block.children()[index])
    }

    pub fn get_name_range(&self) -> std::ops::Range<usize> {
        let item = self.get_item();
        item.labels.last().map_or(item.name_range(), |(_, range)| range.clone())
    }
}

impl<'a> Resolver<'a> {
    pub fn new(workspace: &'a Workspace, analyses: &'a [Arc<Analysis>]) -> Self {
        Self { workspace, analyses, declarations: RefCell::default() }
    }

    pub fn get_namespace(&self, document: &Document) -> Namespace {
        let path = if document.language.is_configuration() { document.directory() } else { &document.path };
        Namespace { path: path.into(), language: document.language }
    }

    pub fn list_documents(&self, namespace: &Namespace) -> Vec<Arc<Document>> {
        match namespace.language.is_configuration() {
            true => self.workspace.list_documents(&namespace.path, namespace.language),
            false => self.workspace.get_document(&namespace.path).into_iter().collect(),
        }
    }

    pub fn get_declarations(&self, namespace: &Namespace) -> Rc<Declarations> {
        let mut cache = self.declarations.borrow_mut();
        cache
            .entry(namespace.clone())
            .or_insert_with(|| Rc::new(self.collect_declarations(namespace)))
            .clone()
    }

    pub fn find_declaration(&self, symbol: &Symbol) -> Option<Declaration> {
        self.get_declarations(&symbol.namespace).get(&symbol.address).cloned()
    }

    /// Returns the symbol that `occurrence`, in `document`, names. It need not be declared.
    pub fn resolve_occurrence(&self, document: &Document, occurrence: &Occurrence) -> Option<Symbol> {
        let follow_call = |caller: Namespace, call: &String| self.resolve_call(&caller, call);
        let namespace = occurrence.calls.iter().try_fold(self.get_namespace(document), follow_call)?;
        Some(Symbol { namespace, address: occurrence.address.clone() })
    }

    /// Returns the module or stack that the block `call` of `caller` instantiates.
    pub fn resolve_call(&self, caller: &Namespace, call: &str) -> Option<Namespace> {
        let declaration = self.get_declarations(caller).get(call).cloned();
        let block = declaration.as_ref().map(Declaration::get_item);
        let (base, block, language) = match get_root(call) {
            "deployment" => return Some(Namespace { language: Language::Stack, ..caller.clone() }),
            "run" if let Some(module) = block.and_then(|run| find_child(run, "module")) => {
                (self.resolve_call(caller, PROJECT_CALL)?.path, module, Language::Module)
            }
            root if root == "run" || call == PROJECT_CALL => {
                let path =
                    self.workspace.find_project_directory(&*self.workspace.get_document(&caller.path)?);
                return Some(Namespace { language: self.workspace.find_project_language(&path)?, path });
            }
            "stack" => (caller.path.clone(), block?, Language::Stack),
            "module" | "component" => (caller.path.clone(), block?, Language::Module),
            _ => return None,
        };
        let path = match read_string_argument(block, "source").filter(|source| is_local_source(source)) {
            Some(source) => base.join(source).canonicalize().ok()?,
            None => self.analyses.iter().find_map(|analysis| analysis.find_callee(caller, call))?,
        };
        Some(Namespace { path, language })
    }

    /// Returns the analysis of a project that includes `namespace`.
    pub fn find_analysis(&self, namespace: &Namespace) -> Option<&'a Analysis> {
        self.analyses
            .iter()
            .map(|analysis| &**analysis)
            .find(|analysis| analysis.includes_directory(&namespace.path))
    }

    /// Whether the project in `root` calls a module or stack in `directory`, directly or indirectly.
    pub fn reaches_directory(&self, root: &Path, directory: &Path) -> bool {
        let language = self.workspace.find_project_language(root);
        let mut pending = Vec::from_iter(language.map(|language| Namespace { path: root.into(), language }));
        let mut visited = std::collections::BTreeSet::new();
        while let Some(namespace) = pending.pop() {
            if namespace.path == directory {
                return true;
            }
            if visited.insert(namespace.clone()) {
                let declarations = self.get_declarations(&namespace);
                pending.extend(declarations.keys().filter_map(|call| self.resolve_call(&namespace, call)));
            }
        }
        false
    }

    fn collect_declarations(&self, namespace: &Namespace) -> Declarations {
        let mut declarations = Declarations::new();
        let mut documents = self.list_documents(namespace);
        documents.sort_by_key(|document| config::module::is_override(&document.file.name));
        for document in documents {
            for (block_index, block) in document.get_items().iter().enumerate() {
                let mut declare = |address, local_index| {
                    let declaration = Declaration { document: document.clone(), block_index, local_index };
                    declarations.entry(address).or_insert(declaration);
                };
                if let Some(address) = get_block_address(block, namespace.language) {
                    declare(address, None);
                } else if block.name == "locals" {
                    let locals =
                        block.children().iter().enumerate().filter(|(_, local)| !local.name.is_empty());
                    locals.for_each(|(index, local)| declare(format!("local.{}", local.name), Some(index)));
                }
            }
        }
        declarations
    }
}

fn is_local_source(source: &str) -> bool {
    matches!(source.parse(), Ok(config::Source::Local(_)))
}
