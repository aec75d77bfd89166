//! Generates the configuration of existing objects.

mod set_members;
mod writer;

use std::collections::BTreeMap;

use lang::secrets::{OutputKind, mark_secrets};
use lang::{Dialect, Value};
use parking_lot::Mutex;
use stackaddrs::ResourceInstance;

pub(crate) use set_members::declassify_set_members;
pub(crate) use writer::{ObjectConfig, format_import_block};

/// Collects the `resource` blocks that a plan generates. They are kept even if the plan fails, so that the user can
/// correct them.
#[derive(Debug, Default)]
pub struct GeneratedConfig {
    blocks: Mutex<BTreeMap<ResourceInstance, GeneratedBlock>>,
}

/// The text of one generated block.
#[derive(Clone, Debug)]
pub struct GeneratedBlock {
    /// The import ID of the object, if it has one.
    pub import_id: Option<String>,
    /// The source text, without a final newline.
    pub text: String,
}

impl GeneratedConfig {
    pub(crate) fn insert(&self, addr: ResourceInstance, block: GeneratedBlock) {
        self.blocks.lock().insert(addr, block);
    }

    /// Returns the blocks, sorted by address.
    pub fn list_blocks(&self) -> Vec<GeneratedBlock> {
        self.blocks.lock().values().cloned().collect()
    }
}

/// Formats a file that holds `blocks`. Returns `None` if there are none.
pub fn format_generated_file(blocks: &[GeneratedBlock], dialect: Dialect) -> Option<String> {
    let marker = format!("# __generated__ by {}", dialect.product_name());
    let mut text = format!(
        "{marker}\n# Please review these resources and move them into your main configuration files.\n"
    );
    for block in blocks {
        let source = block.import_id.as_ref().map(|id| format!(" from {}", lang::Quoted(id)));
        text.extend(["\n", &marker, &source.unwrap_or_default(), "\n", &block.text, "\n"]);
    }
    (!blocks.is_empty()).then_some(text)
}

/// Marks the parts of `value` that contain a known secret, so that they are not written to a file.
fn mark_copied_secrets(value: &Value) -> Value {
    mark_secrets(value, OutputKind::Value)
}
