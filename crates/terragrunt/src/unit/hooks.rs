//! `before_hook`, `after_hook` and `error_hook` blocks.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use lang::secrets::{OutputKind, redact_text};
use lang::{Diagnostics, Value};
use rustix::process::{Pid, Signal, kill_process};

use super::error_rules::matches_pattern;
use super::{PreparedUnit, build_error, format_input_variables};
use crate::language::Hook;

/// The pseudo-commands whose hooks run in the unit's directory, before there is a working directory.
const EARLY_COMMANDS: [&str; 3] = ["terragrunt-read-config", "read-config", "init-from-module"];
/// The number of last lines that the error of a failed hook quotes.
const QUOTED_LINE_COUNT: usize = 20;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// One line that a hook has printed, with secrets redacted.
pub struct HookOutput<'a> {
    /// The directory of the hook's unit.
    pub unit_directory: &'a Path,
    /// The hook's label.
    pub hook: &'a str,
    /// The text, without its line break.
    pub line: &'a str,
    /// Whether it went to standard error.
    pub is_stderr: bool,
}

impl PreparedUnit {
    /// Whether any hook runs for `command`.
    pub fn has_hooks(&self, command: &str) -> bool {
        let settings = &self.config.terraform;
        let mut hooks =
            settings.before_hooks.iter().chain(&settings.after_hooks).chain(&settings.error_hooks);
        hooks.any(|hook| self.is_triggered(hook, command))
    }

    /// Runs the `before_hook` blocks of `command` that satisfy `filter`. If it fails, the command must not run, and
    /// [`Self::run_after_hooks`] receives the error.
    pub fn run_before_hooks(
        &self,
        command: &str,
        inputs: &Value,
        filter: &dyn Fn(&Hook) -> bool,
    ) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        for hook in self
            .config
            .terraform
            .before_hooks
            .iter()
            .filter(|hook| self.is_triggered(hook, command) && filter(hook))
        {
            if errors.is_empty() || hook.run_on_error {
                errors.extend(self.run_hook(hook, command, inputs).err().unwrap_or_default());
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Runs the `after_hook` blocks of `command`, then the `error_hook` blocks that match `error`, which is the text of
    /// the command's errors.
    pub fn run_after_hooks(
        &self,
        command: &str,
        inputs: &Value,
        error: Option<&str>,
    ) -> Result<(), Diagnostics> {
        let (settings, mut errors) = (&self.config.terraform, Diagnostics::new());
        for hook in settings.after_hooks.iter().filter(|hook| self.is_triggered(hook, command)) {
            if (error.is_none() && errors.is_empty()) || hook.run_on_error {
                errors.extend(self.run_hook(hook, command, inputs).err().unwrap_or_default());
            }
        }
        if let Some(error) = error {
            for hook in settings.error_hooks.iter().filter(|hook| self.is_triggered(hook, command)) {
                errors.extend(self.run_error_hook(hook, command, inputs, error).err().unwrap_or_default());
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn is_triggered(&self, hook: &Hook, command: &str) -> bool {
        hook.is_enabled
            && hook.commands.iter().any(|name| name == command)
            && !crate::settings::is_enabled(&self.run.options.environment, "NO_HOOKS")
    }

    fn run_error_hook(
        &self,
        hook: &Hook,
        command: &str,
        inputs: &Value,
        error: &str,
    ) -> Result<(), Diagnostics> {
        for pattern in &hook.on_errors {
            if matches_pattern(pattern, error, &hook.span)? {
                return self.run_hook(hook, command, inputs);
            }
        }
        Ok(())
    }

    fn run_hook(&self, hook: &Hook, command: &str, inputs: &Value) -> Result<(), Diagnostics> {
        let Some((program, arguments)) = hook.execute.split_first() else { return Ok(()) };
        let mut environment = format_input_variables(inputs);
        environment.extend(self.build_environment(command));
        let binary = self.run.options.select_binary(Some(&self.config));
        for (name, value) in [("TF_PATH", binary), ("COMMAND", command), ("HOOK_NAME", hook.name.as_str())] {
            environment.insert(format!("TG_CTX_{name}"), value.into());
        }
        let directory = match hook.working_dir.as_deref().filter(|path| !path.is_empty()) {
            Some(path) => self.run.root.join(path),
            None if EARLY_COMMANDS.contains(&command) => self.config.directory.clone(),
            None => self.working_directory.clone(),
        };
        environment.insert("PWD".into(), directory.display().to_string());
        let path = if program.contains('/') { directory.join(program) } else { program.into() };
        let arguments = arguments.iter().filter(|argument| *argument != "--terragrunt-external-tflint");
        let mut process = config::environment::build_command(path, &environment);
        process
            .args(arguments)
            .current_dir(&directory)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let fail = |reason: String| {
            build_error("Hook failed", format!("The hook {:?} {reason}", hook.name.as_str()), &hook.span)
        };
        // A hook that starts after an interrupt cleans up, so it is left to finish.
        let is_interrupted = self.run.options.is_interrupted.as_deref().filter(|check| !check());
        let mut child = process.spawn().map_err(|error| {
            fail(format!("could not start {program} in {}: {error}.", directory.display()))
        })?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let pid = Pid::from_child(&child);
        let (output, error_output) = std::thread::scope(|scope| {
            let (_running, finished) = mpsc::channel();
            if let Some(is_interrupted) = is_interrupted {
                scope.spawn(move || forward_interrupt(pid, is_interrupted, &finished));
            }
            let reader = scope.spawn(|| stderr.map(|mut stream| self.forward_lines(hook, &mut stream, true)));
            let output = stdout.map(|mut stream| self.forward_lines(hook, &mut stream, false));
            (output.unwrap_or_default(), reader.join().ok().flatten().unwrap_or_default())
        });
        let status = child.wait().map_err(|error| fail(format!("could not be awaited: {error}.")))?;
        if status.success() {
            return Ok(());
        }
        let ending = status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}"));
        let quoted = if error_output.is_empty() && !hook.suppress_stdout { output } else { error_output };
        Err(fail(format!("ran {program}, which ended with {ending}.\n{quoted}").trim_end().into()))
    }

    /// Reports each line of `stream`, and returns the last ones.
    fn forward_lines(&self, hook: &Hook, stream: &mut dyn Read, is_stderr: bool) -> String {
        let mut last_lines = VecDeque::new();
        for bytes in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            let text = String::from_utf8_lossy(&bytes);
            let line = redact_text(text.trim_end_matches('\r'), OutputKind::External).into_owned();
            if let Some(on_output) =
                self.run.options.on_output.as_ref().filter(|_| is_stderr || !hook.suppress_stdout)
            {
                on_output(&HookOutput {
                    unit_directory: &self.config.directory,
                    hook: &hook.name,
                    line: &line,
                    is_stderr,
                });
            }
            if last_lines.len() == QUOTED_LINE_COUNT {
                last_lines.pop_front();
            }
            last_lines.push_back(line);
        }
        Vec::from(last_lines).join("\n")
    }
}

/// Sends SIGINT to the unreaped process `pid` if the run is interrupted before `finished` is disconnected.
fn forward_interrupt(pid: Pid, is_interrupted: &dyn Fn() -> bool, finished: &mpsc::Receiver<()>) {
    while finished.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        if is_interrupted() {
            // It may have exited.
            let _ = kill_process(pid, Signal::INT);
            return;
        }
    }
}
