//! A stack's `import` blocks, linked to the components that they name.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::module::ImportId;
use config::stack::Import;
use lang::{Diagnostic, Diagnostics, Expr, Str};
use stackaddrs::StackReference;

use super::{StackConfig, parse_stack_references};

/// An `import` block whose target is declared.
pub(crate) struct ImportConfig {
    pub decl: Arc<Import>,
    /// The references in all of its expressions. The component that it names depends on them.
    pub references: Vec<StackReference>,
}

/// A stack's imports, by the names on the path from that stack to their component.
pub(crate) type ImportGroups = BTreeMap<Vec<Str>, Vec<Arc<ImportConfig>>>;

/// Links the `import` blocks of `config`, whose other blocks are compiled.
pub(super) fn compile_imports(config: &StackConfig, diagnostics: &mut Diagnostics) -> ImportGroups {
    let mut groups = ImportGroups::new();
    for decl in &config.decl.imports {
        if let Some(detail) = find_target_problem(config, decl) {
            let error = Diagnostic::error("Configuration for import target does not exist", detail);
            diagnostics.push(error.at(&decl.block.to.span));
            continue;
        }
        let block = &decl.block;
        let (ImportId::Id(id) | ImportId::Identity(id)) = &block.id;
        let outer_keys = decl.stacks.iter().chain([&decl.component]).map(|step| &step.key);
        let keys = outer_keys.chain(block.module.iter().map(|(_, key)| key)).chain([&block.to.key]).flatten();
        let references = parse_stack_references(
            keys.chain(&block.for_each).chain([id]).flat_map(Expr::collect_references),
        );
        let names = decl.stacks.iter().chain([&decl.component]).map(|step| step.name.clone()).collect();
        groups.entry(names).or_default().push(Arc::new(ImportConfig { decl: decl.clone(), references }));
    }
    groups
}

/// Returns `None` also if a source on the path failed to compile, which has its own error.
fn find_target_problem(mut stack: &StackConfig, decl: &Import) -> Option<String> {
    for step in &decl.stacks {
        let Some(call) = stack.calls.get(&step.name) else {
            return Some(format!("stack.{} is not declared.", step.name));
        };
        stack = &call.as_ref()?.stack;
    }
    let (name, block) = (&decl.component.name, modeval::get_imported_block(&decl.block));
    let Some(component) = stack.components.get(name) else {
        return Some(format!("component.{name} is not declared."));
    };
    (!component.as_ref()?.program.declares_block(&block))
        .then(|| format!("The module of component.{name} does not declare {block}. Write its resource block, then import it."))
}
