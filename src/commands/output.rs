//! `cairn output`.

use std::io::Write;

use lang::{Diagnostic, Type, Value};
use state::{State, Values};
use views::json::state::filter_visible_outputs;
use views::json::value::PlainValue;
use views::secrets::Secrets;

use crate::args;
use crate::error::{Error, Result};
use crate::frontend::Frontend;
use crate::session::Session;
use crate::stored::DeploymentStore;

pub fn run_output(session: &Session<'_>, args: &args::Output) -> Result {
    let (state, names) = DeploymentStore::load_read_only(session)?;
    let unit_outputs = session.tree.as_ref().map(|_| collect_unit_outputs(state, args.name.as_deref()));
    let outputs = unit_outputs.as_ref().unwrap_or(&state.root.outputs);
    let visible = || filter_visible_outputs(outputs, names.root_module);
    // Terraform only warns if the state has no outputs at all, unless JSON is requested.
    let has_no_outputs = session.frontend.is_terraform() && !args.format.json && visible().next().is_none();
    if has_no_outputs && args.raw {
        session.reporter.print_notice("Warning: No outputs found");
        return Ok(());
    }
    let Some(name) = args.name.as_ref().filter(|_| !has_no_outputs) else {
        let secrets = session.select_secrets(&args.reveal, args.format.json);
        return session.get_view().print_outputs(session, outputs, names, args.format.json, secrets);
    };
    let (_, output) = visible().find(|(other, _)| *other == name).ok_or_else(|| {
        let summary = match session.frontend {
            Frontend::Cairn => "No such output".into(),
            Frontend::Terraform(_) => format!("Output {name:?} not found"),
        };
        let missing = Diagnostic::error(summary, format!("The state has no output named {name:?}."));
        missing.with_suggestion(name, visible().map(|(name, _)| name.as_str()))
    })?;
    let output = output.replace_unknown_with_null().unmarked_deep();
    let value = args.key.as_ref().map_or(Ok(&output), |key| get_element(&output, name, key))?;
    if args.format.json && session.frontend.is_terraform() {
        session.write_stdout(|out| views::terraform::json::write_output_value(out, value))
    } else if args.format.json {
        session.print_json(&PlainValue(value.clone(), Secrets::Show))
    } else if args.raw {
        let text = lang::convert_value(value, &Type::String).ok().and_then(|text| text.as_string().cloned());
        let [raw, json] = ["raw", "json"].map(|name| session.frontend.format_option(name));
        let detail =
            format!("{raw} prints only a string, number or bool, and {name} is not one. Use {json}.");
        let text = text.ok_or_else(|| Error::new("Cannot print the output raw", detail))?;
        session.write_stdout(|out| out.write_all(text.as_bytes()))
    } else {
        session.get_view().print_value(session, value, Secrets::Show)
    }
}

/// Returns the outputs of every unit as `PATH.NAME`. If `name` is a unit's path, its outputs are also one object.
fn collect_unit_outputs(state: &State, name: Option<&str>) -> Values {
    let mut outputs = Values::new();
    for (addr, stored) in &state.components {
        let own = &stored.record.outputs;
        if let Some(path) = addr.get_unit_path().filter(|path| Some(*path) == name) {
            outputs.insert(path.into(), Value::object(own.clone()));
        }
        outputs.extend(
            own.iter().map(|(name, value)| (stackeval::format_unit_output(addr, name), value.clone())),
        );
    }
    outputs
}

fn get_element<'a>(output: &'a Value, name: &str, key: &str) -> Result<&'a Value> {
    let element = || output.elements()?.get(key.parse::<usize>().ok()?);
    let value = output.get(&lang::Str::from(key).into_normalized()).or_else(element);
    value.ok_or_else(|| Error::new("No such key", format!("The output {name} has no key or index {key:?}.")))
}
