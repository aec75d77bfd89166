//! Evaluates source text at a cursor, with the values from the latest analysis.

use std::ops::Range;

use lang::{Diagnostics, Host, Item, Phase, Reference, Scope, Str, Type, Value};

use super::Resolver;
use crate::cursor::Cursor;
use crate::items::find_child;
use crate::language::Language;
use crate::symbols::{Namespace, PROJECT_CALL, Symbol, count_address_names, get_block_address};

/// The names in scope at a cursor. One that the analysis has no value for is unknown.
pub(crate) struct CursorScope<'a> {
    resolver: &'a Resolver<'a>,
    own_namespace: Namespace,
    /// The namespace of `var`, `local` and resources: in a test file, that of the configuration under test.
    pub namespace: Namespace,
    /// The names that need no declaration, with inner ones last.
    pub bindings: Vec<(Str, Value)>,
    host: Host,
    text: &'a str,
}

impl<'a> CursorScope<'a> {
    pub fn new(resolver: &'a Resolver<'a>, cursor: &Cursor<'a>) -> Self {
        let document = cursor.document;
        let own_namespace = resolver.get_namespace(document);
        let address = cursor.blocks.first().and_then(|block| get_block_address(block, document.language));
        let subject = (document.language == Language::Test).then(|| {
            let call =
                address.as_deref().filter(|address| address.starts_with("run.")).unwrap_or(PROJECT_CALL);
            resolver.resolve_call(&own_namespace, call)
        });
        let mut scope = Self {
            resolver,
            namespace: subject.flatten().unwrap_or_else(|| own_namespace.clone()),
            own_namespace,
            bindings: Vec::new(),
            host: Host::new(document.directory(), Phase::Validate, None),
            text: document.text(),
        };
        scope.bind_built_in_names();
        for (depth, block) in cursor.blocks.iter().enumerate() {
            scope.bind_block_names(block, depth, address.as_deref());
        }
        for variable in cursor.list_loop_variables() {
            let (key, value) = get_loop_element(&scope.evaluate_range(variable.collection));
            scope.bindings.push((variable.name, if variable.is_key { key } else { value }));
        }
        scope
    }

    /// Evaluates `range` of the document. The result is unknown if that fails.
    pub fn evaluate_range(&self, range: Range<usize>) -> Value {
        let expr = lang::parse_expression("", &self.text[range]);
        expr.and_then(|expr| lang::eval_expr(&expr, self)).unwrap_or(Value::unknown(Type::Dynamic))
    }

    /// Returns the symbol that `address` names at the cursor.
    pub fn to_symbol(&self, address: &str) -> Symbol {
        let namespace = if address.starts_with("run.") { &self.own_namespace } else { &self.namespace };
        Symbol { namespace: namespace.clone(), address: address.into() }
    }

    /// Returns the addresses that expressions at the cursor can name.
    pub fn list_addresses(&self) -> Vec<String> {
        let is_test = self.own_namespace.language == Language::Test;
        let mut addresses: Vec<_> = self.resolver.get_declarations(&self.namespace).keys().cloned().collect();
        addresses
            .retain(|address| is_test || !(address.starts_with("output.") || address.starts_with("check.")));
        if is_test {
            addresses.extend(self.resolver.get_declarations(&self.own_namespace).keys().cloned());
        }
        addresses
    }

    fn bind_built_in_names(&mut self) {
        let build_object = |names: &[&str], ty: &Type| {
            Value::object(names.iter().map(|name| (Str::from(*name), Value::unknown(ty.clone()))))
        };
        if self.namespace.language == Language::Module {
            self.bindings.push(("path".into(), build_object(&["cwd", "module", "root"], &Type::String)));
            let terraform = [("applying", Type::Bool), ("workspace", Type::String)];
            let terraform = terraform.map(|(name, ty)| (Str::from(name), Value::unknown(ty)));
            self.bindings.push(("terraform".into(), Value::object(terraform)));
        }
    }

    fn bind_block_names(&mut self, block: &Item, depth: usize, top_level_address: Option<&str>) {
        let for_each =
            find_child(block, "for_each").and_then(|item| lang::eval_expr(&item.parse_value()?, self).ok());
        let iterator = match (depth, block.name.as_str()) {
            (0, _) if find_child(block, "count").is_some() => {
                return self
                    .bindings
                    .push(("count".into(), Value::object([("index".into(), Value::unknown(Type::Number))])));
            }
            (0, _) => find_child(block, "for_each").map(|_| Str::from("each")),
            (_, "dynamic") => {
                let renamed = find_child(block, "iterator").and_then(|item| item.parse_value()?.as_keyword());
                renamed.or_else(|| Some(block.labels.first()?.0.clone()))
            }
            (_, "provisioner" | "connection" | "postcondition") if let Some(address) = top_level_address => {
                let ty = self.get_value(address).ty();
                return self
                    .bindings
                    .push(("self".into(), Value::unknown(ty.element().unwrap_or(&ty).clone())));
            }
            _ => None,
        };
        let (key, value) = get_loop_element(&for_each.unwrap_or(Value::unknown(Type::Dynamic)));
        self.bindings.extend(
            iterator.map(|name| (name, Value::object([("key".into(), key), ("value".into(), value)]))),
        );
    }

    /// Returns the value of the object at `address`.
    pub fn get_value(&self, address: &str) -> Value {
        let Symbol { namespace, .. } = self.to_symbol(address);
        let value = match address.starts_with("run.") || address.starts_with("deployment.") {
            true => self
                .resolver
                .resolve_call(&namespace, address)
                .and_then(|callee| self.resolver.find_analysis(&callee)?.get_outputs(&callee)),
            false => self
                .resolver
                .find_analysis(&namespace)
                .and_then(|analysis| analysis.get_value(&namespace, address)),
        };
        value.unwrap_or(Value::unknown(Type::Dynamic))
    }
}

impl Scope for CursorScope<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        if let Some((_, value)) = self.bindings.iter().rfind(|(name, _)| *name == reference.root) {
            return Ok((value.clone(), 0));
        }
        let name_count = count_address_names(&reference.root).min(reference.steps.len());
        let names = (0..name_count).filter_map(|index| reference.get_attr(index));
        let address = names.fold(reference.root.to_string(), |address, name| format!("{address}.{name}"));
        Ok((self.get_value(address.strip_prefix("resource.").unwrap_or(&address)), name_count))
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

/// Returns a key and a value of `collection`, as unknowns of their types.
fn get_loop_element(collection: &Value) -> (Value, Value) {
    let ty = collection.ty();
    let first_type = || collection.children().next().map(|(_, element)| element.ty());
    let element_type = ty.element().cloned().or_else(first_type).unwrap_or(Type::Dynamic);
    let key_type = match &ty {
        Type::Set(_) => element_type.clone(),
        Type::Dynamic => Type::Dynamic,
        _ if ty.is_sequence() => Type::Number,
        _ => Type::String,
    };
    (Value::unknown(key_type), Value::unknown(element_type).with_marks(collection.deep_marks()))
}
