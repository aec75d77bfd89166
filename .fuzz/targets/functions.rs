//! Functions that parse text must return a value or an error. None of those called here reads a file.

#![no_main]

use lang::{Diagnostic, Diagnostics, Host, Phase, Reference, Scope, Value};

struct EmptyScope(Host);

impl Scope for EmptyScope {
    fn resolve_reference(&self, _: &Reference) -> Result<(Value, usize), Diagnostics> {
        Err(Diagnostic::error("Unknown name", "").into())
    }

    fn host(&self) -> &Host {
        &self.0
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let scope = EmptyScope(Host::new(".", Phase::Plan, None));
    let call = |name, args: &[Value]| {
        lang::functions::find_function(name).expect("the function is defined").call(args, &scope).ok()
    };
    let (text, timestamp) = (Value::string(text), Value::string("2030-01-31T23:59:00Z"));
    for decode in ["csvdecode", "jsondecode", "yamldecode"] {
        let value = call(decode, std::slice::from_ref(&text));
        value.and_then(|value| call("yamlencode", &[value]));
    }
    call("cidrhost", &[text.clone(), Value::number(-1)]);
    call("formatdate", &[text.clone(), timestamp.clone()]);
    call("regexall", &[text.clone(), timestamp.clone()]);
    call("timeadd", &[timestamp, text]);
});
