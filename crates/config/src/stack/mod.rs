//! The stack language: `*.tfcomponent.hcl` and `*.tfcomponent.json` files.

mod calls;
mod decls;
mod providers;
mod refactoring;
mod values;

use std::sync::Arc;

use lang::{Block, BodySpec, Diagnostics, Span};

pub use decls::*;
pub use providers::format_provider_requirement;

use crate::read::declared;
use crate::{File, Reader};

declared!(Provider, Variable, Output, Component, StackCall);

const NAME: &[&str] = &["name"];

const FILE: BodySpec = BodySpec::new(
    &["language"],
    &[
        ("required_providers", &[]),
        ("provider", &["type", "name"]),
        ("variable", NAME),
        ("locals", &[]),
        ("output", NAME),
        ("component", NAME),
        ("stack", NAME),
        ("removed", &[]),
        ("moved", &[]),
        ("import", &[]),
    ],
);

impl Stack {
    /// Reads the files of one directory, given in name order.
    pub fn parse(files: &[File]) -> (Stack, Diagnostics) {
        let mut reader = Reader::default();
        let blocks: Vec<Block> =
            files.iter().flat_map(|file| read_top_level_blocks(&mut reader, file)).collect();
        let required_providers = providers::decode_requirements(&mut reader, &blocks);
        let mut stack = Stack { required_providers, ..Stack::default() };
        for block in &blocks {
            stack.add_block(&mut reader, block);
        }
        stack.incomplete = lang::has_errors(&reader.diagnostics);
        (stack, reader.diagnostics)
    }

    fn add_block(&mut self, reader: &mut Reader, block: &Block) -> Option<()> {
        let kind = &*block.kind;
        match kind {
            "locals" => reader.declare_locals(&mut self.locals, block),
            "provider" => {
                let decl = providers::decode_provider(reader, block, self)?;
                let key = (decl.local_name.clone(), decl.name.clone());
                reader.add_declaration(&mut self.providers, key, Arc::new(decl), "provider configuration");
            }
            "variable" => {
                let decl = values::decode_variable(reader, block, self)?;
                reader.add_declaration(&mut self.variables, decl.name.clone(), Arc::new(decl), kind);
            }
            "output" => {
                let decl = values::decode_output(reader, block, self)?;
                reader.add_declaration(&mut self.outputs, decl.name.clone(), Arc::new(decl), kind);
            }
            "component" => {
                let decl = calls::decode_component(reader, block)?;
                reader.add_declaration(&mut self.components, decl.name.clone(), Arc::new(decl), kind);
            }
            "stack" => {
                let decl = calls::decode_stack_call(reader, block)?;
                reader.add_declaration(&mut self.stacks, decl.name.clone(), Arc::new(decl), kind);
            }
            "removed" => self.removed.push(Arc::new(refactoring::decode_removed(reader, block)?)),
            "moved" => self.moved.push(refactoring::decode_moved(reader, block)?),
            "import" => self.imports.push(Arc::new(refactoring::decode_import(reader, block)?)),
            _ => {}
        }
        Some(())
    }
}

fn read_top_level_blocks(reader: &mut Reader, file: &File) -> Vec<Block> {
    if file.name.ends_with(".tfstack.hcl") || file.name.ends_with(".tfstack.json") {
        let detail = format!("Rename {} so that it has .tfcomponent in place of .tfstack.", file.name);
        reader.report_warning(&Span::from_name(file.name.clone()), "Deprecated file name", detail);
    }
    let content = reader.parse_file(file, &FILE);
    if let Some(expr) = content.expr("language") {
        reader.decode_keyword(expr, &[("TFStack2023", ())]);
    }
    content.blocks
}
