//! Type constraints, as written in a `type` argument.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{
    Diagnostic, Diagnostics, Expr, FunctionCall, Kind, PathError, Span, Step, Str, Type, Value,
    convert_value, eval_constant,
};

/// A type, with the defaults of its `optional` attributes. Cloning is O(1).
#[derive(Clone, Debug)]
pub struct Constraint {
    /// The type of the result of [`Constraint::convert_value`], in which no attribute is optional.
    pub ty: Type,
    declared: Type,
    defaults: Option<Arc<Defaults>>,
    last_conversion: LastConversion,
}

/// The latest large value and its conversion. All instances of a module often receive the same one.
#[derive(Clone, Default)]
struct LastConversion(Arc<parking_lot::Mutex<Option<(Value, Value)>>>);

/// Omits the values, which may be secret.
impl std::fmt::Debug for LastConversion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LastConversion").finish_non_exhaustive()
    }
}

/// The default values within a type. A node exists only if an attribute at or below it has a default.
#[derive(Debug)]
enum Defaults {
    Collection(Arc<Defaults>),
    Tuple(Vec<Option<Arc<Defaults>>>),
    Object { values: Vec<(Str, Value)>, inner: BTreeMap<Str, Arc<Defaults>> },
}

/// Returns the type of `providerconfig(NAME)`, if NAME is a declared provider.
type ProviderTypes<'a> = &'a dyn Fn(&str) -> Option<Type>;

impl From<Type> for Constraint {
    fn from(declared: Type) -> Self {
        Self::new(declared, None)
    }
}

impl Constraint {
    fn new(declared: Type, defaults: Option<Defaults>) -> Self {
        Self {
            ty: declared.without_optional(),
            declared,
            defaults: defaults.map(Arc::new),
            last_conversion: LastConversion::default(),
        }
    }

    /// Parses a type in the module language, where a bare `list` or `map` has the element type `any`.
    pub fn parse(expr: &Expr) -> Result<Self, Diagnostics> {
        match expr.as_keyword().as_deref() {
            Some("list") => Ok(Type::list(Type::Dynamic).into()),
            Some("map") => Ok(Type::map(Type::Dynamic).into()),
            _ => TypeParser { providers: None, errors: Vec::new() }.parse_constraint(expr),
        }
    }

    /// Parses a type in the stack language, which has `providerconfig(NAME)` and no `any`.
    pub fn parse_for_stack(expr: &Expr, providers: ProviderTypes<'_>) -> Result<Self, Diagnostics> {
        TypeParser { providers: Some(providers), errors: Vec::new() }.parse_constraint(expr)
    }

    /// The type as written, optional attributes included.
    pub fn declared(&self) -> &Type {
        &self.declared
    }

    /// Applies the defaults to `value` and converts it to the declared type.
    pub fn convert_value(&self, value: &Value) -> Result<Value, PathError> {
        const MIN_CACHED_SIZE: usize = 64;
        let convert = || convert_value(&apply_defaults(self.defaults.as_ref(), value), &self.declared);
        if value.size() < MIN_CACHED_SIZE || self.declared == Type::Dynamic {
            return convert();
        }
        if let Some((last, converted)) = &*self.last_conversion.0.lock()
            && last.is_identical(value)
        {
            return Ok(converted.clone());
        }
        let converted = convert()?;
        *self.last_conversion.0.lock() = Some((value.clone(), converted.clone()));
        Ok(converted)
    }
}

/// Applies `defaults` to `value`. Collections become tuples and objects, since element types may then differ.
fn apply_defaults(defaults: Option<&Arc<Defaults>>, value: &Value) -> Value {
    let Some(defaults) = defaults.filter(|_| value.length().is_some()) else { return value.clone() };
    let filled =
        value.children().map(|(step, child)| (apply_defaults(defaults.get_child(&step), child), step));
    let rebuilt = match (value.kind(), &**defaults) {
        (Kind::Set(elements), _) if !elements.is_empty() => {
            // A set with unknown elements has no known order or length, so it must not become a tuple.
            let tuple = Value::tuple(filled.map(|(child, _)| child).collect());
            convert_value(&tuple, &Type::set(Type::Dynamic)).unwrap_or(tuple)
        }
        (Kind::List(elements) | Kind::Tuple(elements), _) if !elements.is_empty() => {
            Value::tuple(filled.map(|(child, _)| child).collect())
        }
        (Kind::Map(_) | Kind::Object(_), Defaults::Object { values, .. }) => {
            let defaulted = values
                .iter()
                .map(|(name, default)| (name.clone(), select_value_or_default(value.get(name), default)));
            let provided = value.entries().unwrap_or_default().iter().cloned();
            let object = Value::object(provided.chain(defaulted));
            object.map_children(|step, child| apply_defaults(defaults.get_child(&step), child))
        }
        (Kind::Map(entries) | Kind::Object(entries), _) if !entries.is_empty() => {
            Value::object(filled.filter_map(|(child, step)| Some((step.name()?.clone(), child))))
        }
        _ => return value.clone(),
    };
    rebuilt.with_marks(value.marks())
}

fn select_value_or_default(provided: Option<&Value>, default: &Value) -> Value {
    match provided.filter(|provided| !provided.is_null()) {
        None => default.clone(),
        Some(provided) if default.is_null() || provided.is_untyped() => provided.clone(),
        Some(provided) => provided.clone().refine_not_null(),
    }
}

impl Defaults {
    fn get_child(&self, step: &Step) -> Option<&Arc<Defaults>> {
        match (self, step) {
            (Self::Collection(element), _) => Some(element),
            (Self::Tuple(elements), Step::Index(index)) => elements.get(*index)?.as_ref(),
            (Self::Object { inner, .. }, _) => inner.get(step.name()?),
            _ => None,
        }
    }
}

/// Parses a type expression. An invalid part is reported and replaced by `any`.
struct TypeParser<'a> {
    /// Present in the stack language.
    providers: Option<ProviderTypes<'a>>,
    errors: Diagnostics,
}

impl TypeParser<'_> {
    fn parse_constraint(mut self, expr: &Expr) -> Result<Constraint, Diagnostics> {
        let constraint = self.parse_type(expr);
        if self.errors.is_empty() { Ok(constraint) } else { Err(self.errors) }
    }

    fn report_invalid_type(&mut self, span: &Span, detail: impl Into<String>) -> Constraint {
        self.errors.push(Diagnostic::error("Invalid type specification", detail).at(span));
        Type::Dynamic.into()
    }

    fn parse_type(&mut self, expr: &Expr) -> Constraint {
        if let Some(keyword) = expr.as_keyword() {
            return self.parse_keyword(&keyword, &expr.span);
        }
        match expr.as_call() {
            Some(call) if call.namespace.is_empty() && !call.expand_final => {
                self.parse_constructor(&call, &expr.span)
            }
            _ => self.report_invalid_type(
                &expr.span,
                "A type is a keyword such as string, or a call such as list(string), with no quotes.",
            ),
        }
    }

    fn parse_keyword(&mut self, keyword: &str, span: &Span) -> Constraint {
        match keyword {
            "string" => Type::String.into(),
            "number" => Type::Number.into(),
            "bool" => Type::Bool.into(),
            "any" if self.providers.is_none() => Type::Dynamic.into(),
            "any" => {
                self.report_invalid_type(span, "A stack's types must be exact, so \"any\" is not allowed.")
            }
            "list" | "set" | "map" => self.report_invalid_type(
                span,
                format!("Give the type of the elements, as in {keyword}(string)."),
            ),
            "object" => self.report_invalid_type(
                span,
                "Give the types of the attributes, as in object({ name = string }).",
            ),
            "tuple" => self
                .report_invalid_type(span, "Give the types of the elements, as in tuple([string, number])."),
            _ => {
                let suggestion = crate::suggest_name(keyword, ["string", "number", "bool"]);
                let hint =
                    suggestion.map(|suggestion| format!(" Did you mean {suggestion:?}?")).unwrap_or_default();
                self.report_invalid_type(span, format!("There is no type named {keyword:?}.{hint}"))
            }
        }
    }

    fn parse_constructor(&mut self, call: &FunctionCall, span: &Span) -> Constraint {
        let name = call.name.as_str();
        match (name, call.args.as_slice(), self.providers) {
            ("list", [element], _) => self.parse_collection(Type::list, element),
            ("set", [element], _) => self.parse_collection(Type::set, element),
            ("map", [element], _) => self.parse_collection(Type::map, element),
            ("tuple", [elements], _) => self.parse_tuple(elements),
            ("object", [attributes], _) => self.parse_object(attributes),
            ("providerconfig", [provider], Some(providers)) => {
                match provider.as_keyword().and_then(|name| providers(&name)) {
                    Some(ty) => ty.into(),
                    None => self.report_invalid_type(
                        &provider.span,
                        "This must be the name of a provider in required_providers, with no quotes.",
                    ),
                }
            }
            ("list" | "set" | "map" | "tuple" | "object", ..) | ("providerconfig", _, Some(_)) => {
                self.report_invalid_type(span, format!("The {name} type takes exactly one argument."))
            }
            ("optional", ..) => {
                self.report_invalid_type(span, "Only an attribute of an object type can be optional.")
            }
            ("string" | "number" | "bool" | "any", ..) => {
                self.report_invalid_type(span, format!("Write {name} with no parentheses."))
            }
            _ => self.report_invalid_type(&call.name_span, format!("There is no type named {name:?}.")),
        }
    }

    fn parse_collection(&mut self, collect: fn(Type) -> Type, element: &Expr) -> Constraint {
        let element = self.parse_type(element);
        Constraint::new(collect(element.declared), element.defaults.map(Defaults::Collection))
    }

    fn parse_tuple(&mut self, expr: &Expr) -> Constraint {
        let Some(elements) = expr.as_list() else { return self.parse_keyword("tuple", &expr.span) };
        let (types, defaults): (Vec<_>, Vec<_>) = elements
            .iter()
            .map(|element| self.parse_type(element))
            .map(|element| (element.declared, element.defaults))
            .unzip();
        Constraint::new(
            Type::tuple(types),
            defaults.iter().any(Option::is_some).then_some(Defaults::Tuple(defaults)),
        )
    }

    fn parse_object(&mut self, expr: &Expr) -> Constraint {
        let Some(items) = expr.as_map() else { return self.parse_keyword("object", &expr.span) };
        let (mut types, mut optional, mut values, mut inner) =
            (BTreeMap::new(), Vec::new(), Vec::new(), BTreeMap::new());
        for item in items {
            let Some(name) = item.key.as_keyword().filter(|name| !types.contains_key(name)) else {
                self.report_invalid_type(
                    &item.key.span,
                    "Each attribute of an object type needs a name of its own, with no quotes.",
                );
                continue;
            };
            let attribute = match item.value.as_call().filter(|call| call.name.as_str() == "optional") {
                Some(call) => {
                    let (attribute, default) = self.parse_optional(&call, &item.value.span);
                    optional.push(name.clone());
                    values.extend(default.map(|default| (name.clone(), default)));
                    attribute
                }
                None => self.parse_type(&item.value),
            };
            inner.extend(attribute.defaults.map(|defaults| (name.clone(), defaults)));
            types.insert(name, attribute.declared);
        }
        let defaults =
            (!values.is_empty() || !inner.is_empty()).then_some(Defaults::Object { values, inner });
        Constraint::new(Type::object_with_optional(types, optional), defaults)
    }

    fn parse_optional(&mut self, call: &FunctionCall, span: &Span) -> (Constraint, Option<Value>) {
        let (ty, default) = match call.args.as_slice() {
            [ty] => return (self.parse_type(ty), None),
            [ty, default] => (self.parse_type(ty), default),
            _ => {
                return (
                    self.report_invalid_type(span, "Write optional(TYPE) or optional(TYPE, DEFAULT)."),
                    None,
                );
            }
        };
        match eval_constant(default).map(|value| convert_value(&value, &ty.declared)) {
            Ok(Ok(value)) => return (ty, Some(value)),
            Ok(Err(error)) => {
                let detail = format!("The default does not fit the attribute's type: {error}.");
                self.errors.push(
                    Diagnostic::error("Invalid default value for optional attribute", detail)
                        .at(&default.span),
                );
            }
            Err(errors) => self.errors.extend(errors),
        }
        (ty, None)
    }
}
