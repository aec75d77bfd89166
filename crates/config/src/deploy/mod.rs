//! The deployment language: `*.tfdeploy.hcl` files.

mod blocks;
mod decls;

use lang::{Block, BodySpec, Diagnostic, Diagnostics, Span, Str};

pub use decls::*;

use crate::read::declared;
use crate::{File, Reader};

declared!(Deployment, Store, IdentityToken, Group, Rule, PublishOutput, UpstreamInput);

const NAME: &[&str] = &["name"];

const FILE: BodySpec = BodySpec::new(
    &[],
    &[
        ("deployment", NAME),
        ("locals", &[]),
        ("store", &["type", "name"]),
        ("identity_token", NAME),
        ("deployment_group", NAME),
        ("deployment_auto_approve", NAME),
        ("orchestrate", &["type", "name"]),
        ("publish_output", NAME),
        ("upstream_input", NAME),
    ],
);

impl Deployments {
    /// Reads the files of the root stack's directory, given in name order.
    pub fn parse(files: &[File]) -> (Deployments, Diagnostics) {
        let mut reader = Reader::default();
        let mut blocks: Vec<Block> =
            files.iter().flat_map(|file| reader.parse_file(file, &FILE).blocks).collect();
        // Deployments refer to groups and groups refer to rules, so blocks are decoded in dependency order.
        blocks.sort_by_key(|block| (&*block.kind == "deployment", &*block.kind == "deployment_group"));
        let mut decoded = Deployments::default();
        for block in &blocks {
            decoded.add_block(&mut reader, block);
        }
        if let Some(file) = files.first()
            && decoded.deployments.is_empty()
            && !lang::has_errors(&reader.diagnostics)
        {
            let error = Diagnostic::error("No deployments", "Declare at least one deployment block.");
            reader.diagnostics.push(error.at(&Span::from_name(file.name.clone())));
        }
        (decoded, reader.diagnostics)
    }

    fn add_block(&mut self, reader: &mut Reader, block: &Block) -> Option<()> {
        let kind = &*block.kind;
        let Some(last_label) = block.labels.len().checked_sub(1) else {
            reader.declare_locals(&mut self.locals, block);
            return Some(());
        };
        let name: Str = reader.decode_label(block, last_label)?;
        match kind {
            "deployment" => {
                let decl = blocks::decode_deployment(reader, block, &name, &self.groups);
                reader.add_declaration(&mut self.deployments, name, decl, kind);
            }
            "store" => {
                let decl = blocks::decode_store(reader, block, &name)?;
                reader.add_declaration(&mut self.stores, (block.labels.first()?.clone(), name), decl, kind);
            }
            "identity_token" => {
                let decl = blocks::decode_identity_token(reader, block, &name)?;
                reader.add_declaration(&mut self.identity_tokens, name, decl, kind);
            }
            "deployment_group" => {
                let decl = blocks::decode_group(reader, block, &name, &self.auto_approve);
                reader.add_declaration(&mut self.groups, name, decl, kind);
            }
            "deployment_auto_approve" => {
                let decl = blocks::decode_rule(reader, block, &name);
                reader.add_declaration(&mut self.auto_approve, name, decl, kind);
            }
            "orchestrate" => self.add_orchestration(reader, block, name)?,
            "publish_output" => {
                let decl = blocks::decode_publish_output(reader, block, &name)?;
                reader.add_declaration(&mut self.published, name, decl, kind);
            }
            _ => {
                let decl = blocks::decode_upstream_input(reader, block, &name)?;
                reader.add_declaration(&mut self.upstream, name, decl, kind);
            }
        }
        Some(())
    }

    fn add_orchestration(&mut self, reader: &mut Reader, block: &Block, name: Str) -> Option<()> {
        let detail = "Use deployment_group and deployment_auto_approve blocks instead.";
        reader.report_warning(&block.span, "orchestrate blocks are deprecated", detail);
        let approves = reader.match_choice(
            block.labels.first()?,
            &block.span,
            &[("auto_approve", true), ("replan", false)],
        )?;
        let rules = if approves { &mut self.orchestrate_approve } else { &mut self.orchestrate_replan };
        let rule = blocks::decode_rule(reader, block, &name);
        reader.add_declaration(rules, name, rule, &block.kind);
        Some(())
    }
}
