//! One instance of a stack, and the objects that it declares.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{CollectSorted, Diagnostic, Failed, Str, Value};
use stackaddrs::StackInstance;
use state::{Deferral, Values};

use super::call::StackCall;
use super::component::Component;
use super::import::ImportGroup;
use super::provider::Provider;
use super::removed::{Removal, Removed};
use super::scope::Scope;
use super::values::{Local, Output, Variable};
use super::{Lazy, MAX_STACK_INSTANCES, Main, Pending, inputs, join_results};
use crate::tree::{CallConfig, StackConfig};

/// The root stack, or one instance of an embedded or removed one.
pub(super) struct Stack {
    pub addr: StackInstance,
    pub config: Arc<StackConfig>,
    /// `None` for the root.
    pub caller: Option<Caller>,
    pub variables: BTreeMap<Str, Arc<Variable>>,
    pub locals: BTreeMap<Str, Arc<Local>>,
    pub outputs: BTreeMap<Str, Arc<Output>>,
    pub providers: BTreeMap<(Str, Str), Arc<Provider>>,
    pub components: BTreeMap<Str, Arc<Component>>,
    pub calls: BTreeMap<Str, Arc<StackCall>>,
    pub removed: Vec<Arc<Removed>>,
    /// By the same keys as [`StackConfig::imports`].
    pub imports: BTreeMap<Vec<Str>, Arc<ImportGroup>>,
    pub inputs: Lazy<Arc<Values>>,
    /// The result of [`Stack::has_acyclic_references`].
    pub is_acyclic: std::sync::OnceLock<bool>,
}

/// The index of a stack instance in its [`Main`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StackId(pub usize);

impl StackId {
    pub const ROOT: Self = Self(0);
}

/// The block that produced a stack instance, and the scope of that block's expressions.
pub(super) struct Caller {
    pub config: Arc<CallConfig>,
    pub scope: Scope,
    pub status: InheritedStatus,
}

/// The `removal` and `deferral` that an instance's children inherit.
#[derive(Clone, Default)]
pub(super) struct InheritedStatus {
    pub removal: Option<Removal>,
    /// Set while it is not known whether the instance should exist.
    pub deferral: Option<Deferral>,
}

impl InheritedStatus {
    /// Sets `deferral` unless one is already inherited.
    pub fn with_deferral(mut self, deferral: Option<Deferral>) -> Self {
        self.deferral = self.deferral.or(deferral);
        self
    }
}

impl Stack {
    pub fn new_root(config: Arc<StackConfig>) -> Self {
        Self::new(StackId::ROOT, StackInstance::root(), config, None)
    }

    /// Adds an instance of the stack that `caller` calls.
    pub fn create_instance(main: &Main, addr: StackInstance, caller: Caller) -> Result<StackId, Failed> {
        if main.stacks.count() >= MAX_STACK_INSTANCES {
            let detail = format!("A deployment may have at most {MAX_STACK_INSTANCES} stack instances.");
            return Err(main
                .reporter
                .report_error(Diagnostic::error("Too many stacks", detail).at(&caller.config.block.span)));
        }
        let config = caller.config.stack.clone();
        Ok(StackId(
            main.stacks.push_with(|index| Arc::new(Self::new(StackId(index), addr, config, Some(caller)))),
        ))
    }

    fn new(id: StackId, addr: StackInstance, config: Arc<StackConfig>, caller: Option<Caller>) -> Self {
        let decl = &config.decl;
        Self {
            variables: create_objects(&decl.variables, |_, decl| Some(Variable::new(id, decl))),
            locals: create_objects(&decl.locals, |_, decl| Some(Local::new(id, decl))),
            outputs: create_objects(&decl.outputs, |_, decl| Some(Output::new(id, decl))),
            providers: create_objects(&decl.providers, |_, decl| Some(Provider::new(id, decl))),
            components: create_objects(&config.components, |name, config| {
                let addr = stackaddrs::Component { stack: addr.clone(), name: name.clone() };
                Some(Component::new(id, addr, config.clone()?))
            }),
            calls: create_objects(&config.calls, |name, config| {
                Some(StackCall::new(id, name.clone(), config.clone()?))
            }),
            removed: config.removed.iter().map(|config| Arc::new(Removed::new(id, config.clone()))).collect(),
            imports: config
                .imports
                .iter()
                .map(|(names, configs)| (names.clone(), Arc::new(ImportGroup::new(id, configs))))
                .collect_sorted(),
            inputs: Lazy::new(),
            is_acyclic: Default::default(),
            addr,
            config,
            caller,
        }
    }

    pub fn get_inherited_status(&self) -> InheritedStatus {
        self.caller.as_ref().map(|caller| caller.status.clone()).unwrap_or_default()
    }

    /// Returns the calling blocks of this stack and its ancestors, innermost first.
    pub fn iter_callers<'a>(&'a self, main: &'a Main) -> impl Iterator<Item = &'a Caller> {
        std::iter::successors(self.caller.as_ref(), |caller| {
            main.get_stack(caller.scope.stack).caller.as_ref()
        })
    }

    /// The values of the stack's variables, before their validation rules have run.
    pub fn get_inputs<'a>(self: &'a Arc<Self>, main: &'a Arc<Main>) -> Pending<'a, Arc<Values>> {
        main.compute_once(&self.inputs, self, |this, main| async move {
            match &this.caller {
                Some(caller) => inputs::evaluate_stack_inputs(&main, caller, None).await.map(Arc::new),
                None => Ok(Arc::new(main.variables.values.clone())),
            }
        })
    }

    /// Returns the stack's outputs as an object.
    pub async fn get_value(&self, main: &Arc<Main>) -> Result<Value, Failed> {
        let values: Vec<_> = join_results(self.outputs.values().map(|output| output.get_value(main))).await?;
        Ok(Value::object(self.outputs.keys().cloned().zip(values)))
    }
}

fn create_objects<K: Ord + Clone, D, O>(
    decls: &BTreeMap<K, D>,
    create: impl Fn(&K, &D) -> Option<O>,
) -> BTreeMap<K, Arc<O>> {
    decls.iter().filter_map(|(key, decl)| Some((key.clone(), Arc::new(create(key, decl)?)))).collect_sorted()
}
