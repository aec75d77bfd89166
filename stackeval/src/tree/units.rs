//! The tree of a stack whose components are units.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use config::tree::{ModuleTree, Root};
use lang::{CollectSorted, Str};
use modeval::{Program, Role};

use super::{Block, ComponentConfig, StackConfig, Tree};
use crate::{UnitHost, UnitLoader};

/// The front end that binds the units of a [`Tree`].
pub(crate) struct Units {
    pub host: Arc<dyn UnitHost>,
    pub loader: Arc<UnitLoader>,
    /// The component names of the units that are only read.
    pub unselected: BTreeSet<Str>,
}

impl Tree {
    /// Gives each component of `root` an empty module, because each phase binds the real one.
    pub fn from_units(root: &Root, units: Units) -> Self {
        let module = Arc::<ModuleTree>::default();
        let (program, diagnostics) = Program::compile(&module, Role::Root);
        let decl = match root {
            Root::Stack(tree) => tree.stack.clone(),
            Root::Module(_) => Arc::default(),
        };
        let components = decl.components.iter().map(|(name, decl)| {
            let block = Block::new(&None, &decl.inputs, [], &decl.depends_on, &decl.span);
            let config = program.clone().map(|program| ComponentConfig {
                module: module.clone(),
                providers: BTreeMap::new(),
                block,
                program,
            });
            (name.clone(), config.map(Arc::new))
        });
        Self {
            root: Arc::new(StackConfig {
                components: components.collect_sorted(),
                decl: decl.clone(),
                ..StackConfig::default()
            }),
            programs: Vec::new(),
            root_module: None,
            moves: Vec::new(),
            has_ephemeral_outputs: false,
            units: Some(units),
            diagnostics,
        }
    }
}
