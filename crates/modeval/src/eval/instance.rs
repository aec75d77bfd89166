//! One instance of a module tree, with its evaluation inputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Span, Str};
use state::Values;

use crate::{Environment, InstancePaths, Observer, Program, ProviderSlots};

/// A program with its inputs and providers. Plan it, apply it or inspect it inside [`promising::run`].
#[derive(Clone)]
pub struct Instance {
    /// The address that identifies this instance to an [`Interceptor`](crate::Interceptor).
    pub component: stackaddrs::ComponentInstance,
    /// The compiled module tree.
    pub program: Arc<Program>,
    /// The settings shared by all instances in this phase.
    pub environment: Arc<Environment>,
    /// Determines the values of `path.*`.
    pub paths: InstancePaths,
    /// Receives diagnostics and progress events.
    pub observer: Arc<dyn Observer>,
    /// `None` for a plain root module, which has `provider` blocks of its own.
    pub providers: Option<Arc<dyn ProviderSlots>>,
    /// The root variables, each computed by
    /// [`prepare_variable_value`](crate::prepare_variable_value). A missing variable is
    /// unknown.
    pub inputs: Values,
    /// Set in a stack that has ephemeral outputs.
    pub exchange: Option<Arc<dyn crate::EphemeralExchange>>,
    /// The span of each input's value, for validation errors.
    pub input_spans: BTreeMap<Str, Span>,
    /// Finds the span of an input's value in a `component` block, for validation errors.
    pub locate_input: Option<InputLocator>,
    /// Whether a provider whose `provider` block has unknown values may defer its resources.
    pub allows_provider_deferral: bool,
}

/// Returns the span of the value of the input that has the given name.
type InputLocator = Arc<dyn Fn(&str) -> Option<Span> + Send + Sync>;
