//! Evaluates `path.module`, `path.root` and `path.cwd`.

use lang::Str;

use super::EvalContext;
use crate::program::ModuleId;

impl EvalContext {
    pub fn get_module_path(&self, module: ModuleId) -> Str {
        let (module, directories) =
            (&self.program().modules[module], &self.environment().paths.call_directories);
        let tree = &module.outline.tree;
        if directories.is_empty() {
            return tree.dir.clone();
        }
        let root_key = self.run.instance.paths.key.clone();
        let key = module.path.steps().iter().fold(root_key, |key, name| key.join_module(name));
        self.select_path(&tree.dir, directories.get_directory(key, tree))
    }

    pub fn get_working_directory(&self) -> Str {
        let paths = &self.environment().paths;
        self.select_path(&paths.root_directory, &paths.working_directory)
    }

    fn select_path(&self, legacy_path: &Str, path: &Str) -> Str {
        if self.run.instance.paths.is_legacy || legacy_path == path {
            return legacy_path.clone();
        }
        self.environment()
            .paths
            .changed_paths
            .lock()
            .entry(legacy_path.clone())
            .or_default()
            .insert(path.clone());
        path.clone()
    }
}
