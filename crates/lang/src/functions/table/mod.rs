//! The function table, and the argument handling that all calls share.

mod body;
mod param;
mod signature;

use std::borrow::Cow;

use body::Body;
pub(super) use param::{Arg, Bools, Call, List, OrUnknown, Set, StringLists, Strings};
use param::{Arity, Parameter, ParameterType};
pub use signature::{NamedParameter, Signature, find_signature};

use super::error::{CallError, CallResult};
use crate::{Marks, Phase, Scope, Type, Value, convert_value, limits};

/// A built-in function.
///
/// By default it rejects null arguments, returns a non-null unknown if an argument is unknown, passes unmarked
/// arguments to its body, and applies all marks of its arguments to its result.
pub struct Function {
    name: &'static str,
    parameters: Vec<Parameter>,
    /// The minimum argument count, and the maximum unless the function is variadic.
    arity: (usize, Option<usize>),
    result_type: Type,
    body: BoxedBody,
    unknowns: UnknownHandling,
    marking: MarkPropagation,
    takes_nulls: bool,
    may_be_null: bool,
    pub(super) effect: Effect,
    is_unknown_until_apply: bool,
    may_vary: bool,
}

type BoxedBody = Box<dyn Fn(Call<'_>) -> CallResult<Value> + Send + Sync>;

/// What the result of a function depends on besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Neither file contents, the clock nor randomness.
    Pure,
    /// The clock or a random number generator, so the result differs between runs.
    Impure,
    /// The contents or the existence of files.
    ReadsFiles,
}

/// Which unknown values are passed to a function's body.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnknownHandling {
    /// None, including those nested in a known collection.
    None,
    /// Only unknowns that are nested in a known collection.
    Nested,
    /// All, except where the parameter is a string or number that is not `OrUnknown`.
    All,
}

/// Which marks move from a function's arguments to its result as a whole.
#[derive(Clone, Copy)]
pub(super) enum MarkPropagation {
    /// The marks at any depth.
    Deep,
    /// The marks on the top level of an argument. Nested values keep their marks.
    Top,
    /// Only the marks on string and number arguments. The body handles the others.
    Manual,
}

/// The functions by name.
#[derive(Default)]
pub(super) struct FunctionTable(foldhash::HashMap<&'static str, Function>);

impl FunctionTable {
    /// Adds a function whose parameters and result type follow from the signature of `body`.
    pub(super) fn add_function<Signature, B: Body<Signature>>(
        &mut self,
        name: &'static str,
        body: B,
    ) -> &mut Function {
        let body = Box::new(move |call: Call<'_>| body.call_body(call));
        self.insert_function(name, B::describe_parameters(), B::result_type(), body)
    }

    /// Not generic and not inlined, so that it is compiled once for all functions.
    #[inline(never)]
    fn insert_function(
        &mut self,
        name: &'static str,
        parameters: Vec<Parameter>,
        result_type: Type,
        body: BoxedBody,
    ) -> &mut Function {
        let required = parameters.iter().filter(|parameter| parameter.arity == Arity::One).count();
        let variadic = parameters.last().is_some_and(|parameter| parameter.arity == Arity::Any);
        let function = Function {
            name,
            arity: (required, (!variadic).then_some(parameters.len())),
            parameters,
            result_type,
            body,
            unknowns: UnknownHandling::Nested,
            marking: MarkPropagation::Deep,
            takes_nulls: false,
            may_be_null: false,
            effect: Effect::Pure,
            is_unknown_until_apply: false,
            may_vary: false,
        };
        self.0.entry(name).insert_entry(function).into_mut()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Function> {
        self.0.get(name)
    }

    pub(super) fn iter_names(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }
}

impl Function {
    /// Declares the result type of a body that returns a `Value` of a fixed type.
    pub(super) fn with_result_type(&mut self, result: Type) -> &mut Self {
        self.result_type = result;
        self
    }

    pub(super) fn with_unknowns(&mut self, unknowns: UnknownHandling) -> &mut Self {
        self.unknowns = unknowns;
        self
    }

    pub(super) fn with_marking(&mut self, marking: MarkPropagation) -> &mut Self {
        self.marking = marking;
        self
    }

    /// Accepts null for parameters of type `&Value`.
    pub(super) fn accept_nulls(&mut self) -> &mut Self {
        self.takes_nulls = true;
        self
    }

    /// Disables the not-null refinement of an unknown result.
    pub(super) fn allow_null_result(&mut self) -> &mut Self {
        self.may_be_null = true;
        self
    }

    pub(super) fn with_effect(&mut self, effect: Effect) -> &mut Self {
        self.effect = effect;
        self
    }

    /// Declares an impure function whose result differs on every call, and is therefore unknown until apply.
    pub(super) fn defer_until_apply(&mut self) -> &mut Self {
        self.is_unknown_until_apply = true;
        self.with_effect(Effect::Impure).allow_varying_result()
    }

    /// Declares that equal arguments may give different results within one run.
    pub(super) fn allow_varying_result(&mut self) -> &mut Self {
        self.may_vary = true;
        self
    }

    /// Whether a result can be reused for another call with the same arguments.
    pub(crate) fn is_repeatable(&self) -> bool {
        !self.may_vary
    }

    pub(crate) fn reads_files(&self) -> bool {
        self.effect == Effect::ReadsFiles
    }

    /// Checks and converts the arguments, and computes the result.
    pub fn call(&self, args: &[Value], scope: &dyn Scope) -> Result<Value, CallError> {
        self.compute_result(args, scope).map_err(|error| error.resolve_detail(args))
    }

    fn compute_result(&self, raw_args: &[Value], scope: &dyn Scope) -> CallResult<Value> {
        self.check_arity(raw_args.len())?;
        let mut args = Cow::Borrowed(raw_args);
        let mut marks = Marks::NONE;
        let mut unknown = (self.is_unknown_until_apply
            && matches!(scope.host().phase(), Phase::Validate | Phase::Plan))
        .then_some(&self.result_type);
        for (position, arg) in raw_args.iter().enumerate() {
            let Some(parameter) = self.parameters.get(position).or(self.parameters.last()) else { break };
            let is_known_and_unmarked =
                arg.is_wholly_known() && !arg.is_null() && arg.deep_marks().is_empty();
            if is_known_and_unmarked && parameter.parameter_type.is_exact_match(arg) {
                continue;
            }
            let arg = self.prepare_argument(position, arg, parameter.parameter_type, &mut marks)?;
            if self.has_unaccepted_unknown(&arg, parameter) {
                unknown =
                    if arg.is_untyped() { Some(&Type::Dynamic) } else { unknown.or(Some(&self.result_type)) };
            }
            if let Cow::Owned(arg) = arg
                && let Some(slot) = args.to_mut().get_mut(position)
            {
                *slot = arg;
            }
        }
        let result = match unknown {
            Some(ty) => Value::unknown(ty.clone()),
            None => (self.body)(Call { name: self.name, args: &args, scope })?,
        };
        limits::check_value(&result)?;
        Ok(if self.may_be_null { result } else { result.refine_not_null() }.with_marks(marks))
    }

    fn check_arity(&self, arg_count: usize) -> CallResult<()> {
        let (min_count, max_count) = self.arity;
        let (position, bound, count) = match max_count {
            _ if arg_count < min_count => (arg_count, "at least ", min_count),
            Some(max_count) if arg_count > max_count => (max_count, "at most ", max_count),
            _ => return Ok(()),
        };
        let bound = if max_count == Some(min_count) { "" } else { bound };
        let plural = if count == 1 { "" } else { "s" };
        Err(CallError::from_argument(
            position,
            format!("{} takes {bound}{count} argument{plural}, not {arg_count}", self.name),
        ))
    }

    /// Converts an argument, and moves the marks that belong on the result to `result_marks`.
    fn prepare_argument<'v>(
        &self,
        position: usize,
        arg: &'v Value,
        parameter_type: ParameterType,
        result_marks: &mut Marks,
    ) -> CallResult<Cow<'v, Value>> {
        if arg.is_null() && !(self.takes_nulls && parameter_type == ParameterType::Any) {
            return Err(CallError::from_argument(position, "the value must not be null"));
        }
        let arg = if parameter_type.is_exact_match(arg) {
            Cow::Borrowed(arg)
        } else {
            Cow::Owned(convert_argument(position, arg, &parameter_type.to_type())?)
        };
        let (marks, strip): (_, fn(&Value) -> Value) = match self.marking {
            MarkPropagation::Deep => (arg.deep_marks(), Value::unmarked_deep),
            MarkPropagation::Manual if !parameter_type.is_scalar() => return Ok(arg),
            MarkPropagation::Top | MarkPropagation::Manual => (arg.marks(), Value::unmarked),
        };
        *result_marks |= marks;
        Ok(if marks.is_empty() { arg } else { Cow::Owned(strip(&arg)) })
    }

    /// Whether `arg` contains an unknown that the body does not accept, which makes the result unknown.
    fn has_unaccepted_unknown(&self, arg: &Value, parameter: &Parameter) -> bool {
        match self.unknowns {
            _ if parameter.parameter_type.is_scalar() => !arg.is_known() && !parameter.takes_unknown,
            UnknownHandling::None => !arg.is_wholly_known(),
            UnknownHandling::Nested => !arg.is_known(),
            UnknownHandling::All => false,
        }
    }
}

/// Converts `value`, the argument at `position` or a value nested in it, to `ty`.
fn convert_argument(position: usize, value: &Value, ty: &Type) -> CallResult<Value> {
    convert_value(value, ty).map_err(|error| {
        let message = format!("this {} cannot be converted to {}", value.ty().keyword(), ty.keyword());
        CallError::from_argument(position, message).with_detail(error)
    })
}
