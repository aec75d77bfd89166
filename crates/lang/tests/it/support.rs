//! A scope with the variables of the conformance cases, and helpers that evaluate in it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use lang::codec::json;
use lang::{Diagnostic, Diagnostics, Host, Marks, Phase, Reference, Scope, Str, Type, Value};
use serde_json::Value as Json;

pub fn get_corpus_directory() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance/expressions")
}

/// `var` from the corpus, and `token`, an ephemeral string.
pub struct CorpusScope {
    var: Value,
    host: Host,
}

pub static SCOPE: LazyLock<CorpusScope> = LazyLock::new(|| {
    let text = std::fs::read_to_string(get_corpus_directory().join("scope.json")).unwrap();
    let variables: BTreeMap<Str, Json> = serde_json::from_str(&text).unwrap();
    let var = Value::object(variables.into_iter().map(|(name, variable)| (name, read_variable(&variable))));
    CorpusScope {
        var,
        host: Host::new(get_corpus_directory(), Phase::Plan, "2026-01-02T03:04:05Z".parse().ok()),
    }
});

fn read_variable(variable: &Json) -> Value {
    let ty: Type = serde_json::from_value(variable["type"].clone()).unwrap();
    let value = match variable.get("value") {
        Some(value) => json::decode(&value.to_string(), &ty).unwrap(),
        None => Value::unknown(ty),
    };
    value.marked(if variable["sensitive"] == true { Marks::SENSITIVE } else { Marks::NONE })
}

impl Scope for CorpusScope {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        match reference.root.as_str() {
            "var" => Ok((self.var.clone(), 0)),
            "token" => Ok((Value::string("t0ken").marked(Marks::EPHEMERAL), 0)),
            _ => Err(Diagnostic::error("Invalid reference", "").at(&reference.span).into()),
        }
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

/// Resolves references like `SCOPE`, with its own `host`, and counts the lookups.
pub struct CountingScope {
    pub host: Host,
    pub lookup_count: Cell<usize>,
}

impl CountingScope {
    pub fn new(host: Host) -> Self {
        Self { host, lookup_count: Cell::new(0) }
    }
}

impl Scope for CountingScope {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        self.lookup_count.set(self.lookup_count.get() + 1);
        SCOPE.resolve_reference(reference)
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

pub fn evaluate_text(text: &str) -> Result<Value, Diagnostics> {
    lang::eval_expr(&lang::parse_expression("test.tf", text)?, &*SCOPE)
}

#[track_caller]
pub fn eval_value(text: &str) -> Value {
    evaluate_text(text).unwrap()
}

/// Evaluates `text` and returns its single error.
#[track_caller]
pub fn eval_error(text: &str) -> Diagnostic {
    let [error] = evaluate_text(text).unwrap_err().try_into().unwrap();
    error
}
