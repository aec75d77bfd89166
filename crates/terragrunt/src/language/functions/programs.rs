//! Functions that run a program.

use std::path::Path;
use std::process::Stdio;

use lang::{Marks, Value};

use super::{Call, CallResult};

pub(super) fn run_command(call: &Call<'_>) -> CallResult {
    let is_option = |text: &&String| {
        matches!(text.as_str(), "--terragrunt-quiet" | "--terragrunt-global-cache" | "--terragrunt-no-cache")
    };
    let (options, arguments) = call.texts.split_at(call.texts.iter().take_while(is_option).count());
    let has_option = |name: &str| options.iter().any(|option| option == name);
    let run = || run_program(call, call.directory(), arguments);
    let programs = &call.tree().functions.programs;
    let output = match (has_option("--terragrunt-global-cache"), has_option("--terragrunt-no-cache")) {
        (true, true) => {
            Err("--terragrunt-global-cache and --terragrunt-no-cache cannot both be given".into())
        }
        (false, true) => {
            call.mark_varying();
            run()
        }
        (is_global, false) => {
            programs.get_or_compute(((!is_global).then(|| call.directory().into()), arguments.to_vec()), run)
        }
    };
    let output = output.map_err(|reason| call.build_error(reason))?;
    Ok(Value::string(output.strip_suffix('\n').unwrap_or(&output)))
}

pub(super) fn decrypt_file(call: &Call<'_>) -> CallResult {
    let path = call.record_path_argument(0);
    if !path.is_file() {
        return Err(
            call.build_argument_error(0, format!("there is no file {}", call.tree().format_path(&path)))
        );
    }
    let arguments = vec!["sops".into(), "--decrypt".into(), path.to_string_lossy().into_owned()];
    let run = || run_program(call, &call.tree().options().directory, &arguments);
    let text = call.tree().functions.programs.get_or_compute((None, arguments.clone()), run);
    let value = Value::string(text.map_err(|reason| call.build_error(reason))?).with_marks(Marks::SENSITIVE);
    lang::secrets::register_value(&value);
    Ok(value)
}

/// Runs the program and arguments in `arguments` without a shell, and returns its standard output.
fn run_program(call: &Call<'_>, directory: &Path, arguments: &[String]) -> Result<String, String> {
    let (name, arguments) = arguments
        .split_first()
        .filter(|(name, _)| !name.is_empty())
        .ok_or("the name of a program is required")?;
    let program = if name.contains('/') { directory.join(name) } else { name.into() };
    let mut command = config::environment::build_command(program, &call.tree().options().environment);
    command.args(arguments).current_dir(directory).env("PWD", directory).stdin(Stdio::null());
    let output =
        command.output().map_err(|error| format!("the program {name:?} could not be started: {error}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let stderr = lang::secrets::redact_text(stderr.trim(), lang::secrets::OutputKind::External);
        let separator = if stderr.is_empty() { "" } else { ": " };
        return Err(format!("the program {name:?} failed ({}){separator}{stderr}", output.status));
    }
    String::from_utf8(output.stdout)
        .map_err(|_| format!("the output of the program {name:?} is not UTF-8 text"))
}
