//! The module language: `.tf` and `.tf.json` files.

mod backend;
mod call;
mod decls;
mod encryption;
mod files;
mod ignored_attributes;
mod language;
mod lifecycle;
mod list;
mod meta_arguments;
mod provider_selection;
mod provisioner;
mod refactoring;
mod references;
mod requirements;
mod resource;
mod settings;
mod triggers;
mod values;
mod variable_value;

use std::sync::Arc;

use lang::{Diagnostics, Dialect};

pub use backend::{Backend, BackendArgument, BackendBlock};
pub use decls::*;
pub use encryption::{Encryption, EncryptionTarget};
pub use files::is_override;
pub use list::ListArguments;
pub(crate) use refactoring::{can_move, decode_import_id, read_import_target};
pub use requirements::ComputedRequirement;
pub use settings::check_version_constraint;
pub use triggers::{ActionEvent, ActionTrigger, FailureMode};
pub use values::RESERVED_NAMES;
pub use variable_value::{prepare_argument_value, prepare_located_value, prepare_variable_value};

pub use crate::address::{AddressStep, ResourceExpr};
use crate::read::declared;
use crate::{File, Reader};
use files::{Blocks, MergedBlock};

declared!(Resource, RequiredProvider);

/// Decodes a `variable` block that is not part of a module.
pub(crate) fn decode_variable_block(reader: &mut Reader, block: &lang::Block) -> Option<Variable> {
    values::decode_variable(reader, &MergedBlock::new(block.clone()))
}

impl Module {
    /// Reads the files of one directory, given in name order.
    pub fn parse(files: &[File], dialect: Dialect) -> (Module, Diagnostics) {
        Self::parse_with_reader(files, Reader { dialect, ..Reader::default() })
    }

    /// Like [`Module::parse`], with the dialect and the parsed files of `reader`.
    pub fn parse_with_reader(files: &[File], mut reader: Reader) -> (Module, Diagnostics) {
        let dialect = reader.dialect;
        let blocks = Blocks::from_files(&mut reader, files);
        // Other errors in an incompatible module may be valid syntax of a later release.
        if let Some(error) = language::check_compatibility(&blocks.unnamed) {
            return (Module { dialect, incomplete: true, ..Module::default() }, vec![error]);
        }
        let mut module = Module { dialect, locals: blocks.locals, ..Module::default() };
        settings::decode_settings(&mut reader, &blocks.settings, &mut module);
        for merged in blocks.named.values() {
            module.add_named_block(&mut reader, merged);
        }
        for block in &blocks.unnamed {
            match &*block.kind {
                "language" => language::check_language(&mut reader, block),
                "symbols" => reader.diagnostics.push(language::build_symbols_error(&block.span)),
                "moved" => module.moved.extend(refactoring::decode_moved(&mut reader, block)),
                "import" => {
                    module.imports.extend(refactoring::decode_import(&mut reader, block).map(Arc::new))
                }
                _ => module.removed.extend(refactoring::decode_removed(&mut reader, block).map(Arc::new)),
            }
        }
        provider_selection::check_instance_keys(&mut reader, &module);
        if module.computed_requirements.is_empty() {
            reader.diagnostics.extend(module.check_provider_metas());
        }
        for import in &module.imports {
            if !module.resources.contains_key(&import.to.resource)
                && let Some(placeholder) = resource::build_placeholder(&mut reader, import)
            {
                module.resources.insert(placeholder.addr.clone(), Arc::new(placeholder));
            }
        }
        module.incomplete = lang::has_errors(&reader.diagnostics);
        reader.diagnostics.sort_by(|a, b| a.span.cmp(&b.span));
        (module, reader.diagnostics)
    }

    fn add_named_block(&mut self, reader: &mut Reader, merged: &MergedBlock) -> Option<()> {
        let block = &merged.block;
        match &*block.kind {
            "variable" => {
                let variable = values::decode_variable(reader, merged)?;
                self.variables.insert(variable.name.clone(), Arc::new(variable));
            }
            "output" => {
                let output = values::decode_output(reader, block)?;
                self.outputs.insert(output.name.clone(), Arc::new(output));
            }
            "module" => {
                let call = call::decode_module_call(reader, merged)?;
                self.calls.insert(call.name.clone(), Arc::new(call));
            }
            "provider" => {
                let provider = call::decode_provider(reader, block)?;
                self.providers.insert(provider.name.clone(), Arc::new(provider));
            }
            "check" => {
                let (check, data) = resource::decode_check(reader, block)?;
                self.checks.insert(check.name.clone(), Arc::new(check));
                self.add_resource(reader, data?);
            }
            _ => {
                let resource = resource::decode_resource(reader, merged)?;
                self.add_resource(reader, resource);
            }
        }
        Some(())
    }

    /// Data sources inside and outside `check` blocks share one namespace.
    fn add_resource(&mut self, reader: &mut Reader, resource: Resource) {
        reader.add_declaration(&mut self.resources, resource.addr.clone(), Arc::new(resource), "data source");
    }
}
