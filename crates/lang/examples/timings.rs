//! Parses files, evaluates their top-level arguments in order, and prints how long each step took.
//!
//! An argument may refer to earlier arguments by name. Use this program for profiling: `cargo run --release -p lang
//! --example timings FILE...`

#![allow(clippy::print_stdout)]

use std::collections::HashMap;
use std::time::Instant;

use lang::codec::msgpack;
use lang::{Diagnostic, Diagnostics, Host, Phase, Reference, Scope, Str, Type, Value};

struct PrecedingValues {
    values: HashMap<Str, Value>,
    host: Host,
}

impl Scope for PrecedingValues {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        let missing =
            || Diagnostic::error("Unknown name", "No earlier argument has this name.").at(&reference.span);
        Ok((self.values.get(&reference.root).ok_or_else(missing)?.clone(), 0))
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        let errors = time_file(&path, &std::fs::read_to_string(&path)?).err().unwrap_or_default();
        errors.iter().for_each(|error| println!("{}", error.render(false)));
    }
    Ok(())
}

fn time_file(path: &str, text: &str) -> Result<(), Diagnostics> {
    let body = time_step(path, || lang::parse_file(path, text))?;
    let mut scope = PrecedingValues { values: HashMap::new(), host: Host::new(".", Phase::Plan, None) };
    for argument in body.extract_attributes(&mut Vec::new()) {
        let value = time_step(&argument.name, || lang::eval_expr(&argument.expr, &scope))?;
        if argument.name.starts_with("send_") {
            let round_trip = || msgpack::decode(&msgpack::encode(&value, &Type::Dynamic)?, &Type::Dynamic);
            drop(time_step("  to MessagePack and back", round_trip));
        }
        scope.values.insert(argument.name, value);
    }
    Ok(())
}

fn time_step<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = step();
    println!("{:>10.3} ms  {name}", start.elapsed().as_secs_f64() * 1e3);
    result
}
