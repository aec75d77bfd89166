//! Selects the directories whose `key_command` a `terraform_remote_state` block may run.

use config::tree::Root;
use lang::{Expr, Str};

use crate::Project;

/// Trusts each literal `config.path` in the root module. A called module's blocks, and computed paths, which a
/// module may supply, are excluded.
pub(super) fn trust_literal_paths(project: &Project) {
    find_literal_paths(&project.configuration().root)
        .iter()
        .for_each(|path| project.storage().trust_directory(path));
}

fn find_literal_paths(root: &Root) -> Vec<Str> {
    let Root::Module(tree) = root else { return Vec::new() };
    let blocks =
        tree.module.resources.values().filter(|block| block.addr.type_name == "terraform_remote_state");
    let attributes = blocks.flat_map(|block| block.body.extract_attributes(&mut Vec::new()));
    attributes
        .filter(|attribute| attribute.name == "config")
        .filter_map(|config| find_path(&config.expr))
        .collect()
}

fn find_path(config: &Expr) -> Option<Str> {
    if let Some(value) = config.as_constant() {
        return value.get("path")?.as_str().map(Str::from);
    }
    let get_text = |expr: &Expr| expr.as_constant()?.as_str().map(Str::from);
    let mut items = config.as_map()?.iter();
    get_text(&items.find(|item| get_text(&item.key).is_some_and(|key| key == "path"))?.value)
}
