//! Validates projects in the background, and keeps what the engine found out about their types and values.

mod diagnostics;
mod resolver;
mod run;
mod scheduler;
mod scope;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::module::{Module, Repetition};
use config::tree::{ModuleTree, Root, StackTree};
use lang::{Expr, Marks, SourceLog, Str, Type, Value};
use providers::{ProviderSchema, ResourceSchema};
use stackaddrs::{ModuleReferenceable, ProviderSource, Referenceable};

pub(crate) use self::resolver::{Declaration, Resolver};
pub(crate) use scheduler::Scheduler;
pub(crate) use scope::CursorScope;

use crate::language::Language;
use crate::symbols::Namespace;

/// One project's declarations, schemas and the values that validation computed.
pub(crate) struct Analysis {
    root: PathBuf,
    trees: BTreeMap<Namespace, Root>,
    schemas: BTreeMap<ProviderSource, Arc<ProviderSchema>>,
    log: Arc<SourceLog>,
}

impl Analysis {
    fn new(
        root: &Path,
        tree: &Root,
        schemas: BTreeMap<ProviderSource, Arc<ProviderSchema>>,
        log: Arc<SourceLog>,
    ) -> Self {
        let mut analysis = Self { root: root.into(), trees: BTreeMap::new(), schemas, log };
        let (mut pending, mut visited) = (vec![tree.clone()], std::collections::BTreeSet::new());
        while let Some(tree) = pending.pop() {
            let (dir, language) = get_tree_key(&tree);
            if !visited.insert((dir.to_owned(), language)) {
                continue;
            }
            match &tree {
                Root::Module(module) => pending.extend(module.children.values().cloned().map(Root::Module)),
                Root::Stack(stack) => {
                    pending.extend(stack.components.values().cloned().map(Root::Module));
                    pending.extend(
                        stack
                            .stacks
                            .values()
                            .cloned()
                            .map(Root::Stack)
                            .chain(stack.removed.values().cloned()),
                    );
                }
            }
            if let Ok(path) = root.join(dir).canonicalize() {
                analysis.trees.insert(Namespace { path, language }, tree);
            }
        }
        analysis
    }

    pub fn includes_directory(&self, directory: &Path) -> bool {
        self.root == directory || self.trees.keys().any(|namespace| namespace.path == directory)
    }

    /// Returns the directory of the module or stack that the block `call` of `caller` instantiates.
    pub fn find_callee(&self, caller: &Namespace, call: &str) -> Option<PathBuf> {
        let dir = match (self.trees.get(caller)?, call.split_once('.')?) {
            (Root::Module(tree), ("module", name)) => &tree.children.get(name)?.dir,
            (Root::Stack(tree), ("component", name)) => &tree.components.get(name)?.dir,
            (Root::Stack(tree), ("stack", name)) => &tree.stacks.get(name)?.dir,
            _ => return None,
        };
        self.root.join(dir.as_str()).canonicalize().ok()
    }

    /// Returns the schema of the provider that `local_name` denotes in `namespace`.
    pub fn find_provider(&self, namespace: &Namespace, local_name: &str) -> Option<&Arc<ProviderSchema>> {
        match self.trees.get(namespace)? {
            Root::Module(tree) => self.schemas.get(&tree.module.resolve_provider_source(local_name)),
            Root::Stack(tree) => self.schemas.get(&tree.stack.required_providers.get(local_name)?.source),
        }
    }

    pub fn iter_providers(&self) -> impl Iterator<Item = (&ProviderSource, &Arc<ProviderSchema>)> {
        self.schemas.iter()
    }

    /// Returns the value of the object at `address`, which is unknown as far as it depends on inputs or providers.
    pub fn get_value(&self, namespace: &Namespace, address: &str) -> Option<Value> {
        match self.trees.get(namespace)? {
            Root::Module(tree) => self.get_module_value(tree, address),
            Root::Stack(tree) => self.get_stack_value(tree, address),
        }
    }

    /// Returns one instance's object of the outputs of `namespace`.
    pub fn get_outputs(&self, namespace: &Namespace) -> Option<Value> {
        Some(match self.trees.get(namespace)? {
            Root::Module(tree) => self.get_module_outputs(&tree.module),
            Root::Stack(tree) => get_stack_outputs(tree),
        })
    }

    /// Returns the variables of `namespace` as an object type, in which those with defaults are optional.
    pub fn get_input_type(&self, namespace: &Namespace) -> Option<Type> {
        let variables: Vec<_> = match self.trees.get(namespace)? {
            Root::Module(tree) => tree
                .module
                .variables
                .values()
                .map(|v| (&v.name, &v.constraint, v.default.is_some()))
                .collect(),
            Root::Stack(tree) => {
                tree.stack.variables.values().map(|v| (&v.name, &v.constraint, v.default.is_some())).collect()
            }
        };
        let attributes =
            variables.iter().map(|(name, constraint, _)| ((*name).clone(), constraint.declared().clone()));
        let optional =
            variables.iter().filter(|(.., has_default)| *has_default).map(|(name, ..)| (*name).clone());
        Some(Type::object_with_optional(attributes, optional))
    }

    fn get_module_value(&self, tree: &ModuleTree, address: &str) -> Option<Value> {
        let module = &tree.module;
        let names: Vec<Str> = address.split('.').map(Str::from).collect();
        let (root, steps) = names.split_first()?;
        if root.as_str() == "output" {
            return self.get_module_outputs(module).get(steps.first()?).cloned();
        }
        let addr = match ModuleReferenceable::from_names(root, |index| steps.get(index)).ok()?.0 {
            ModuleReferenceable::Variable(name) => {
                let variable = module.variables.get(name)?;
                let marks = Marks::from_flags(variable.sensitive, variable.ephemeral);
                return Some(Value::unknown(variable.constraint.ty.clone()).with_marks(marks));
            }
            ModuleReferenceable::Local(name) => return self.log.get_value(&module.locals.get(name)?.expr),
            ModuleReferenceable::ModuleCall(name) => {
                let instance = self.get_module_outputs(&tree.children.get(name)?.module);
                return Some(repeat_instance(instance, &module.calls.get(name)?.repetition));
            }
            ModuleReferenceable::Resource(addr) => addr,
            _ => return None,
        };
        let resource = module.resources.get(&addr)?;
        let provider = self.schemas.get(&module.resolve_provider_source(&resource.provider.local_name))?;
        let schema: Arc<ResourceSchema> = provider.get_resource(addr.mode, &addr.type_name)?;
        Some(repeat_instance(Value::unknown(schema.block.ty().clone()), &resource.repetition))
    }

    fn get_stack_value(&self, tree: &StackTree, address: &str) -> Option<Value> {
        let stack = &tree.stack;
        let repeat = |instance, for_each: &Option<Expr>| {
            repeat_instance(instance, &for_each.clone().map_or(Repetition::Single, Repetition::ForEach))
        };
        if let Some(name) = address.strip_prefix("output.") {
            return get_stack_outputs(tree).get(name).cloned();
        }
        Some(match &address.parse::<Referenceable>().ok()? {
            Referenceable::Variable(name) => {
                let variable = stack.variables.get(name)?;
                let marks = Marks::from_flags(variable.sensitive, variable.ephemeral);
                Value::unknown(variable.constraint.ty.clone()).with_marks(marks)
            }
            Referenceable::Local(name) => self.log.get_value(&stack.locals.get(name)?.expr)?,
            Referenceable::Component(name) => repeat(
                self.get_module_outputs(&tree.components.get(name)?.module),
                &stack.components.get(name)?.for_each,
            ),
            Referenceable::StackCall(name) => {
                repeat(get_stack_outputs(tree.stacks.get(name)?), &stack.stacks.get(name)?.for_each)
            }
            _ => return None,
        })
    }

    fn get_module_outputs(&self, module: &Module) -> Value {
        Value::object(module.outputs.values().map(|output| {
            let value = self.log.get_value(&output.expr).unwrap_or(Value::unknown(Type::Dynamic));
            (output.name.clone(), value.with_marks(Marks::from_flags(output.sensitive, output.ephemeral)))
        }))
    }
}

fn get_tree_key(tree: &Root) -> (&str, Language) {
    match tree {
        Root::Module(module) => (&module.dir, Language::Module),
        Root::Stack(stack) => (&stack.dir, Language::Stack),
    }
}

fn get_stack_outputs(tree: &StackTree) -> Value {
    let outputs = tree.stack.outputs.values();
    Value::object(outputs.map(|output| (output.name.clone(), Value::unknown(output.constraint.ty.clone()))))
}

fn repeat_instance(instance: Value, repetition: &Repetition) -> Value {
    match repetition {
        Repetition::Count(_) => Value::unknown(Type::list(instance.ty())),
        Repetition::ForEach(_) => Value::unknown(Type::map(instance.ty())),
        _ => instance,
    }
}
