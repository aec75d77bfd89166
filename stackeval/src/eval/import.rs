//! A stack's `import` block, whose elements the component instances that they name plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::module::ImportId;
use lang::{Diagnostic, Expr, Failed, Type, Value};
use modeval::StackImport;
use stackaddrs::{Call, ComponentInstance, Key, ModuleInstance, ResourceInstance, StackInstance};
use state::PlanMode;

use super::removed::evaluate_step;
use super::scope::{Each, Scope};
use super::stack::StackId;
use super::{Lazy, Main, Pending, PhaseContext, join_results};
use crate::tree::ImportConfig;

/// One `import` block in one stack instance.
pub(super) struct Import {
    pub config: Arc<ImportConfig>,
    pub stack: StackId,
    elements: Lazy<Arc<Elements>>,
}

/// The evaluated elements of a block.
#[derive(Default)]
struct Elements {
    /// The resource instance and the `id` or `identity` of each element.
    by_component: BTreeMap<ComponentInstance, Vec<(ResourceInstance, Value)>>,
    /// Whether `for_each`, or the key of a stack or component, is unknown.
    has_unknown_target: bool,
}

/// The blocks of one stack instance that name one component. Their elements are indexed once for all its instances.
pub(super) struct ImportGroup {
    pub blocks: Vec<Arc<Import>>,
    targets: Lazy<Arc<Targets>>,
}

/// The evaluated elements of an [`ImportGroup`], in the order of its blocks.
#[derive(Default)]
struct Targets {
    by_component: BTreeMap<ComponentInstance, Vec<StackImport>>,
    /// One entry for each block that may name any instance.
    unknown: Vec<StackImport>,
}

impl ImportGroup {
    pub fn new(stack: StackId, configs: &[Arc<ImportConfig>]) -> Self {
        let create_block = |config: &Arc<ImportConfig>| {
            Arc::new(Import { config: config.clone(), stack, elements: Lazy::new() })
        };
        Self { blocks: configs.iter().map(create_block).collect(), targets: Lazy::new() }
    }

    async fn index_targets(self: Arc<Self>, main: Arc<Main>) -> Result<Arc<Targets>, Failed> {
        let mut targets = Targets::default();
        for import in &self.blocks {
            let elements = import.get_elements(&main).await?;
            let create_import = |target| StackImport { decl: import.config.decl.block.clone(), target };
            for (component, known) in &elements.by_component {
                let imports = known.iter().cloned().map(Some).map(create_import);
                targets.by_component.entry(component.clone()).or_default().extend(imports);
            }
            targets.unknown.extend(elements.has_unknown_target.then(|| create_import(None)));
        }
        Ok(Arc::new(targets))
    }
}

impl Import {
    /// Evaluates the block if the phase imports, and checks that each component instance that it names exists.
    pub async fn check_targets(self: &Arc<Self>, main: &Arc<Main>) -> Result<(), Failed> {
        if main.is_validating() {
            return self.get_elements(main).await.map(drop);
        }
        let is_removed = main.get_stack(self.stack).get_inherited_status().removal.is_some();
        if !main.plans_imports() || main.phase_context.has_targets() || is_removed {
            return Ok(());
        }
        let (elements, claims) = (self.get_elements(main).await?, main.get_claims().await?);
        let missing = elements.by_component.keys().filter(|addr| !claims.may_declare_instance(addr));
        main.reporter.check_diagnostics(missing.map(|addr| {
            let detail = format!("The configuration has no {addr} to import into.");
            Diagnostic::error("Configuration for import target does not exist", detail).at(&self
                .config
                .decl
                .block
                .to
                .span)
        }))
    }

    fn get_elements<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Arc<Elements>> {
        main.compute_once(&self.elements, self, Self::evaluate_elements)
    }

    async fn evaluate_elements(self: Arc<Self>, main: Arc<Main>) -> Result<Arc<Elements>, Failed> {
        let mut elements = Elements::default();
        let mut scopes = vec![Scope::from_stack(self.stack)];
        if let Some(expr) = &self.config.decl.block.for_each {
            let value = Scope::from_stack(self.stack).evaluate_expression(&main, expr).await?;
            let items = modeval::convert_import_for_each(&value, &expr.span)
                .map_err(|error| main.reporter.report_error(error))?;
            elements.has_unknown_target = items.is_none();
            // One placeholder checks the other arguments.
            let items =
                items.unwrap_or_else(|| vec![(Value::unknown(Type::Dynamic), Value::unknown(Type::Dynamic))]);
            let create_scope =
                |(key, value)| Scope { stack: self.stack, each: Some(Each { key, value, for_each: None }) };
            scopes = items.into_iter().map(create_scope).collect();
        }
        for scope in scopes {
            let (component, instance, id) = self.evaluate_element(&main, &scope).await?;
            if component.has_unknown_key() || elements.has_unknown_target {
                elements.has_unknown_target = true;
            } else {
                elements.by_component.entry(component).or_default().push((instance, id));
            }
        }
        Ok(Arc::new(elements))
    }

    async fn evaluate_element(
        &self,
        main: &Arc<Main>,
        scope: &Scope,
    ) -> Result<(ComponentInstance, ResourceInstance, Value), Failed> {
        let (decl, block) = (&self.config.decl, &self.config.decl.block);
        let stacks = join_results(decl.stacks.iter().map(|step| evaluate_step(main, scope, step))).await?;
        let stack = main.get_stack(self.stack).addr.join(&StackInstance::from_steps(stacks));
        let Call { name, key } = evaluate_step(main, scope, &decl.component).await?;
        let mut calls = Vec::new();
        for (name, key) in &block.module {
            calls.push(Call::new(name.clone(), evaluate_key(main, scope, key.as_ref()).await?));
        }
        let instance = ResourceInstance {
            module: ModuleInstance::from_steps(calls),
            resource: block.to.resource.clone(),
            key: evaluate_key(main, scope, block.to.key.as_ref()).await?,
        };
        let (ImportId::Id(id) | ImportId::Identity(id)) = &block.id;
        Ok((ComponentInstance { stack, name, key }, instance, scope.evaluate_expression(main, id).await?))
    }
}

async fn evaluate_key(main: &Arc<Main>, scope: &Scope, expr: Option<&Expr>) -> Result<Option<Key>, Failed> {
    let Some(expr) = expr else { return Ok(None) };
    let key = modeval::convert_instance_key(&scope.evaluate_expression(main, expr).await?, &expr.span);
    key.map(Some).map_err(|error| main.reporter.report_error(error))
}

impl Main {
    /// Returns the groups that import into `component`, which is declared in `stack`.
    pub(super) fn find_import_groups(
        &self,
        stack: StackId,
        component: &stackaddrs::Component,
    ) -> Vec<&Arc<ImportGroup>> {
        let callers = self.get_stack(stack).iter_callers(self).map(|caller| caller.scope.stack);
        let stacks = std::iter::once(stack).chain(callers).map(|id| self.get_stack(id));
        let mut groups = Vec::new();
        for stack in stacks.filter(|stack| !stack.imports.is_empty()) {
            let steps = component.stack.steps().iter().skip(stack.addr.steps().len());
            let names: Vec<_> = steps.map(|step| &step.name).chain([&component.name]).cloned().collect();
            groups.extend(stack.imports.get(&names));
        }
        groups
    }

    /// Evaluates the imports into the instance `addr` of a component in `stack`.
    pub(super) async fn evaluate_imports(
        self: &Arc<Self>,
        stack: StackId,
        addr: &ComponentInstance,
    ) -> Result<Vec<StackImport>, Failed> {
        let mut imports = Vec::new();
        if !self.plans_imports() {
            return Ok(imports);
        }
        for group in self.find_import_groups(stack, &addr.to_component()) {
            let targets = self.compute_once(&group.targets, group, ImportGroup::index_targets).await?;
            imports.extend(
                targets.by_component.get(addr).into_iter().flatten().chain(&targets.unknown).cloned(),
            );
        }
        Ok(imports)
    }

    fn plans_imports(&self) -> bool {
        matches!(&self.phase_context, PhaseContext::Plan(planning) if planning.mode == PlanMode::Normal)
    }
}
