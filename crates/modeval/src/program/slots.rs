//! Resolves the provider configuration of each resource.

use config::module::{Module, ModuleCall, PassedProvider};
use lang::{CollectSorted, Diagnostic, Diagnostics, Span, Str};
use stackaddrs::{ConfigResource, ProviderSlot, ProviderSource};

use super::{Item, ModuleId, NodeId, Program, ProviderKey, ResourceNode, Role};

impl Program {
    pub(super) fn assign_slots(&mut self, diagnostics: &mut Diagnostics) {
        self.find_provider_blocks(diagnostics);
        let aliases = self.module().required_providers.values().flat_map(|required| {
            required
                .aliases
                .iter()
                .map(|alias| ProviderSlot::root(required.source.clone(), Some(alias.clone())))
        });
        self.slots = aliases.collect_sorted();
        for id in 0..self.nodes.len() {
            match self.nodes[id].item.clone() {
                Item::Call(call) => self.check_passed_providers(id, &call, diagnostics),
                Item::Resource(decl) => {
                    let module = self.nodes[id].module;
                    let source =
                        self.get_declarations(module).resolve_provider_source(&decl.provider.local_name);
                    let span = decl.provider_span.as_ref().unwrap_or(&decl.span);
                    let (slot, passed_key) =
                        self.require_slot(module, source, decl.provider.alias.clone(), span, diagnostics);
                    let own_key = decl.provider_key.clone().map(|expr| ProviderKey { expr, call: None });
                    self.providers.insert(slot.source.clone());
                    if slot.module.is_root() {
                        self.slots.insert(slot.clone());
                    }
                    self.nodes[id].resource = Some(Box::new(ResourceNode {
                        addr: ConfigResource {
                            module: self.modules[module].path.clone(),
                            resource: decl.addr.clone(),
                        },
                        create_before_destroy: decl.lifecycle.create_before_destroy,
                        decl,
                        slot,
                        provider_key: own_key.or(passed_key),
                        dependencies: Default::default(),
                        postponed_by: Default::default(),
                        imports: Vec::new(),
                    }));
                }
                _ => {}
            }
        }
    }

    fn get_declarations(&self, module: ModuleId) -> &Module {
        self.modules[module].outline.module()
    }

    fn find_provider_blocks(&mut self, diagnostics: &mut Diagnostics) {
        for (id, node) in self.nodes.iter().enumerate() {
            let Item::Provider(block) = &node.item else { continue };
            let module = &self.modules[node.module];
            let source = module.outline.module().resolve_provider_source(&block.name.local_name);
            let alias = block.name.alias.clone();
            // An empty block in a called module is a proxy for a configuration of its caller.
            let is_proxy = block.is_empty
                && !module.path.is_root()
                && (alias.is_none() || self.find_passed_provider(node.module, &source, &alias).is_some());
            if is_proxy || self.role == Role::Component {
                continue;
            }
            diagnostics.extend(
                self.iter_enclosing_calls(node.module)
                    .find_map(|call| self.check_call_allows_providers(call)),
            );
            if self.find_passed_provider(node.module, &source, &alias).is_some() {
                let detail =
                    format!("{} configures {} itself, so it cannot be passed one.", module.path, block.name);
                diagnostics.push(
                    Diagnostic::error("Cannot override provider configuration", detail).at(&block.span),
                );
            }
            self.provider_blocks
                .insert(ProviderSlot { module: module.path.clone(), source, alias, key: None }, id);
        }
    }

    /// Returns an error if `call` has `count`, `for_each`, `enabled` or `depends_on`, which a module
    /// with a provider configuration forbids.
    fn check_call_allows_providers(&self, call: NodeId) -> Option<Diagnostic> {
        let Item::Call(call) = &self.nodes[call].item else { return None };
        let span = match call.repetition.expr() {
            Some(expr) => &expr.span,
            None => &call.depends_on.first()?.span,
        };
        let detail = format!(
            "module.{} holds a provider configuration of its own. Move that to the caller and pass it in.",
            call.name
        );
        Some(
            Diagnostic::error("Module is incompatible with count, for_each, and depends_on", detail).at(span),
        )
    }

    /// Returns the entry with which the call of `module` passes a configuration for `source` and `alias`, and the
    /// provider source that it has in the caller.
    fn find_passed_provider(
        &self,
        module: ModuleId,
        source: &ProviderSource,
        alias: &Option<Str>,
    ) -> Option<(ProviderSource, &PassedProvider)> {
        let call = &self.nodes[self.modules[module].call?];
        let Item::Call(decl) = &call.item else { return None };
        let entry = decl.providers.iter().find(|entry| {
            entry.in_child.alias == *alias
                && self.get_declarations(module).resolve_provider_source(&entry.in_child.local_name)
                    == *source
        })?;
        let source = self.get_declarations(call.module).resolve_provider_source(&entry.in_parent.local_name);
        Some((source, entry))
    }

    /// Resolves a slot through passed and inherited configurations toward the
    /// root. The result includes the passed instance key, if any. The error is the missing slot.
    fn resolve_slot(
        &self,
        mut module: ModuleId,
        mut source: ProviderSource,
        mut alias: Option<Str>,
    ) -> Result<(ProviderSlot, Option<ProviderKey>), ProviderSlot> {
        let mut passed_key = None;
        loop {
            let slot = ProviderSlot { module: self.modules[module].path.clone(), source, alias, key: None };
            if self.has_slot(&slot) {
                return Ok((slot, passed_key));
            }
            let Some(call) = self.modules[module].call else { return Err(slot) };
            (source, alias) = match self.find_passed_provider(module, &slot.source, &slot.alias) {
                Some((source, entry)) => {
                    passed_key = entry.key.clone().map(|expr| ProviderKey { expr, call: Some(call) });
                    (source, entry.in_parent.alias.clone())
                }
                None if slot.alias.is_none() => (slot.source, None),
                None => return Err(slot),
            };
            module = self.nodes[call].module;
        }
    }

    /// A root module has no caller, so to be planned it needs a block for each of its `configuration_aliases`.
    pub(crate) fn check_root_aliases(&self) -> Diagnostics {
        let mut errors = Vec::new();
        for (name, required) in &self.module().required_providers {
            for alias in &required.aliases {
                if !self.has_slot(&ProviderSlot::root(required.source.clone(), Some(alias.clone()))) {
                    let detail = format!(
                        "configuration_aliases declares {name}.{alias}, but no provider block has that alias."
                    );
                    errors.push(
                        Diagnostic::error("Undefined provider configuration", detail).at(&required.span),
                    );
                }
            }
        }
        errors
    }

    /// Whether a configuration exists at exactly this address.
    pub(crate) fn has_slot(&self, slot: &ProviderSlot) -> bool {
        let is_given = slot.alias.is_none() || self.role == Role::Component;
        (slot.module.is_root() && is_given) || self.provider_blocks.contains_key(slot)
    }

    fn require_slot(
        &self,
        module: ModuleId,
        source: ProviderSource,
        alias: Option<Str>,
        used_at: &Span,
        diagnostics: &mut Diagnostics,
    ) -> (ProviderSlot, Option<ProviderKey>) {
        self.resolve_slot(module, source, alias).unwrap_or_else(|missing| {
            let advice = if missing.module.is_root() {
                "Add a provider block with that alias."
            } else {
                "An aliased configuration is never inherited: pass it in the call's providers argument."
            };
            let detail = format!("There is no configuration {missing}. {advice}");
            diagnostics.push(Diagnostic::error("Provider configuration not present", detail).at(used_at));
            (missing, None)
        })
    }

    fn check_passed_providers(&self, id: NodeId, call: &ModuleCall, diagnostics: &mut Diagnostics) {
        let (caller, Some(callee)) = (self.nodes[id].module, self.nodes[id].callee) else { return };
        for entry in &call.providers {
            let actual = self.get_declarations(caller).resolve_provider_source(&entry.in_parent.local_name);
            let expected = self.get_declarations(callee).resolve_provider_source(&entry.in_child.local_name);
            if actual == expected {
                self.require_slot(
                    caller,
                    actual,
                    entry.in_parent.alias.clone(),
                    &entry.parent_span,
                    diagnostics,
                );
            } else {
                let detail = format!(
                    "{} is {actual} here, but module.{} needs {expected}.",
                    entry.in_parent, call.name
                );
                diagnostics.push(Diagnostic::error("Provider type mismatch", detail).at(&entry.parent_span));
            }
        }
        for (name, required) in &self.get_declarations(callee).required_providers {
            for alias in &required.aliases {
                if self.find_passed_provider(callee, &required.source, &Some(alias.clone())).is_none() {
                    let detail =
                        format!("module.{} needs {name}.{alias} in its providers argument.", call.name);
                    diagnostics.push(
                        Diagnostic::error("Missing required provider configuration", detail).at(&call.span),
                    );
                }
            }
        }
    }
}
