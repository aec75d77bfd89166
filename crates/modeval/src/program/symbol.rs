//! Resolves references in a module to symbols.

use config::module::Repetition;
use foldhash::HashMap;
use lang::{Diagnostic, Reference, Step, Str};
use stackaddrs::{Key, ModuleReferenceable, Resource};

use super::{Item, Outline};

/// The object that a reference starts with. The `usize` values are indices into the module's items.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Symbol {
    /// A variable, a local value, a resource or a whole module call.
    Item(usize),
    /// One output of one instance of a call, which depends on nothing else in that module.
    Output {
        call: usize,
        key: Option<Key>,
        name: Str,
    },
    CountIndex,
    EachKey,
    EachValue,
    SelfValue,
    Caller,
    PathModule,
    PathRoot,
    PathCwd,
    Workspace,
    Applying,
}

/// A symbol, and the number of reference steps that it consumes.
type Resolved = Result<(Symbol, usize), Diagnostic>;

impl Outline {
    pub fn resolve_reference(&self, reference: &Reference) -> Resolved {
        let find_item = |names: &HashMap<Str, usize>, kind: &str, name: &Str| {
            names.get(name).copied().ok_or_else(|| {
                build_undeclared_error(reference, kind, name)
                    .with_suggestion(name, names.keys().map(|known| &**known))
            })
        };
        let (target, step_count) = self.module().parse_reference(reference).map_err(|error| *error)?;
        let symbol = match target {
            ModuleReferenceable::Variable(name) => {
                Symbol::Item(find_item(&self.variables, "input variable", name)?)
            }
            ModuleReferenceable::Local(name) => Symbol::Item(find_item(&self.locals, "local value", name)?),
            ModuleReferenceable::ModuleCall(name) => {
                return Ok(self.resolve_call(find_item(&self.calls, "module", name)?, reference));
            }
            ModuleReferenceable::Resource(resource) => {
                Symbol::Item(self.find_resource(&resource).map_err(|error| error.at(&reference.span))?)
            }
            ModuleReferenceable::SelfObject => Symbol::SelfValue,
            ModuleReferenceable::Caller => Symbol::Caller,
            ModuleReferenceable::CountIndex => Symbol::CountIndex,
            ModuleReferenceable::EachKey => Symbol::EachKey,
            ModuleReferenceable::EachValue => Symbol::EachValue,
            ModuleReferenceable::PathModule => Symbol::PathModule,
            ModuleReferenceable::PathRoot => Symbol::PathRoot,
            ModuleReferenceable::PathCwd => Symbol::PathCwd,
            ModuleReferenceable::Workspace => Symbol::Workspace,
            ModuleReferenceable::Applying => Symbol::Applying,
        };
        Ok((symbol, step_count))
    }

    pub fn find_resource(&self, resource: &Resource) -> Result<usize, Diagnostic> {
        self.resources.get(resource).copied().ok_or_else(|| {
            let declared = &self.module().resources;
            let count = if self.suggestion_budget.try_spend(declared.len()) { declared.len() } else { 0 };
            let known: Vec<String> = declared.keys().take(count).map(ToString::to_string).collect();
            let name = resource.to_string();
            Diagnostic::error(
                "Reference to undeclared resource",
                format!("This module does not declare {name}."),
            )
            .with_suggestion(&name, known.iter().map(String::as_str))
        })
    }

    /// Resolves `reference` to a single output if its literal steps identify one,
    /// and otherwise to the whole call.
    fn resolve_call(&self, call: usize, reference: &Reference) -> (Symbol, usize) {
        let narrowed = || {
            let Item::Call(decl) = &self.items[call] else { return None };
            let (key, step_index) = match (&decl.repetition, reference.steps.get(1)?) {
                (Repetition::Single | Repetition::Enabled(_), _) => (None, 1),
                (Repetition::Count(_), Step::Index(index)) => (Some(Key::Int(*index as u64)), 2),
                (Repetition::ForEach(_), Step::Key(key) | Step::Attr(key)) => {
                    (Some(Key::Str(key.clone())), 2)
                }
                _ => return None,
            };
            let (Step::Attr(name) | Step::Key(name)) = reference.steps.get(step_index)? else { return None };
            let is_declared = self.tree.children.get(&decl.name)?.module.outputs.contains_key(name);
            is_declared.then(|| (Symbol::Output { call, key, name: name.clone() }, step_index + 1))
        };
        narrowed().unwrap_or((Symbol::Item(call), 1))
    }
}

fn build_undeclared_error(reference: &Reference, kind: &str, name: &str) -> Diagnostic {
    let detail = format!("This module declares no {kind} named \"{name}\".");
    Diagnostic::error(format!("Reference to undeclared {kind}"), detail).at(&reference.span)
}
