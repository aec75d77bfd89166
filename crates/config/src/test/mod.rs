//! The test language: `.tftest.hcl`, `.tofutest.hcl` and `.tfmock.hcl` files, and their JSON forms.

mod decls;
mod mocks;
mod pattern;
mod run;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use decls::*;
use lang::{Attribute, Block, BodySpec, Content, Diagnostics, Str};
pub use pattern::{AddressKind, AddressPattern, PatternIndex};

use crate::read::declared;
use crate::settings::Dialect;
use crate::{File, ProviderRef, Reader};

declared!(Run, SuppliedValues, TestProvider, crate::module::Variable);

const FILE: BodySpec = BodySpec::new(
    &[],
    &[
        ("test", &[]),
        ("run", &["name"]),
        ("provider", &["name"]),
        ("mock_provider", &["name"]),
        ("variables", &[]),
        ("variable", &["name"]),
        ("locals", &[]),
        ("override_resource", &[]),
        ("override_data", &[]),
        ("override_module", &[]),
        ("override_component", &[]),
    ],
);
const PROVIDER: BodySpec = BodySpec::new(&["alias", "version"], &[]);

const SUFFIXES: [(&str, Dialect); 4] = [
    (".tftest.hcl", Dialect::Terraform),
    (".tftest.json", Dialect::Terraform),
    (".tofutest.hcl", Dialect::OpenTofu),
    (".tofutest.json", Dialect::OpenTofu),
];

/// Returns the stem of the test file at `path` and the dialect of its suffix, or `None` for any other file.
pub fn split_test_name(path: &str) -> Option<(&str, Dialect)> {
    let name = path.rsplit('/').next().filter(|name| !name.starts_with('.'))?;
    SUFFIXES.iter().find_map(|(suffix, dialect)| Some((name.strip_suffix(suffix)?, *dialect)))
}

impl TestFile {
    /// Decodes `source`, and the mock files that it names relative to `root`.
    pub fn parse(source: &File, root: &Path) -> (Self, Diagnostics) {
        let mut reader = Reader::default();
        let content = reader.parse_file(source, &FILE);
        let mut file = Self {
            source: source.clone(),
            variables: decode_variables(&mut reader, &content),
            declarations: BTreeMap::new(),
            locals: BTreeMap::new(),
            providers: BTreeMap::new(),
            overrides: mocks::decode_overrides(&mut reader, &content, false),
            runs: Vec::new(),
        };
        for block in &content.blocks {
            file.add_block(&mut reader, block, root);
        }
        let defaults = run::decode_defaults(&mut reader, &content);
        let mut runs_by_name = BTreeMap::new();
        for block in content.iter_blocks("run") {
            let Some(run) = run::decode_run(&mut reader, block, &file, &defaults).map(Arc::new) else {
                continue;
            };
            reader.add_declaration(&mut runs_by_name, run.name.clone(), run.clone(), "run block");
            file.runs.push(run);
        }
        reader.diagnostics.sort_by(|a, b| a.span.cmp(&b.span));
        (file, reader.diagnostics)
    }

    fn add_block(&mut self, reader: &mut Reader, block: &Block, root: &Path) -> Option<()> {
        match &*block.kind {
            "locals" => reader.declare_locals(&mut self.locals, block),
            "variable" => {
                let variable = Arc::new(crate::module::decode_variable_block(reader, block)?);
                reader.add_declaration(&mut self.declarations, variable.name.clone(), variable, "variable");
            }
            "provider" | "mock_provider" => {
                let provider = Arc::new(decode_provider(reader, block, root)?);
                reader.add_declaration(
                    &mut self.providers,
                    provider.name.clone(),
                    provider,
                    "provider block",
                );
            }
            _ => {}
        }
        Some(())
    }
}

fn decode_provider(reader: &mut Reader, block: &Block, root: &Path) -> Option<TestProvider> {
    let (kind, content) = if &*block.kind == "mock_provider" {
        let (mock, content) = mocks::decode_mock(reader, block, root);
        (TestProviderKind::Mock(mock), content)
    } else {
        let (content, body) = reader.decode_partial_body(&block.body, &PROVIDER);
        if let Some(version) = content.attribute("version") {
            let detail = "Move the constraint to the module's required_providers.";
            reader.report_error(&version.span, "Version constraints are not allowed in test files", detail);
        }
        (TestProviderKind::Real(body), content)
    };
    let alias = match content.expr("alias") {
        Some(expr) => {
            let alias = reader.decode_string(expr)?;
            Some(reader.validate_identifier(&alias, &expr.span, "alias")?)
        }
        None => None,
    };
    let local_name = reader.validate_local_name(block.labels.first()?, &block.span)?;
    Some(TestProvider { name: ProviderRef { local_name, alias }, kind, span: block.span.clone() })
}

/// Returns the arguments of the `variables` block in `content`.
fn decode_variables(reader: &mut Reader, content: &Content) -> BTreeMap<Str, Attribute> {
    let block = reader.find_single_block(content, "variables");
    let attributes =
        block.map(|block| block.body.extract_attributes(&mut reader.diagnostics)).unwrap_or_default();
    attributes.into_iter().map(|attribute| (attribute.name.clone(), attribute)).collect()
}
