//! The `cairn` command: arguments, prompts, progress and dispatch to the `stackeval` and `views` libraries.

mod args;
mod commands;
mod directory;
mod error;
mod frontend;
mod invocation;
mod logging;
mod plan_output;
mod prompt;
mod report;
mod session;
mod signals;
mod stored;
#[cfg(feature = "opentelemetry")]
mod telemetry;
mod terraform;
mod tree;
mod view;

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use lang::Diagnostic;

use args::{Arguments, Global, Invocation, UsageError};
use error::Exit;
use error::{Error, Result, WithSummary, ignore_broken_pipe};
use report::{Operation, Reporter};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // mimalloc disables huge pages with a process flag that providers would inherit, so clear the flag.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);
    let exit = match invocation::parse_invocation() {
        Ok(Invocation { command_name, arguments: Arguments { global, command } }) => {
            let (channel, operation) =
                (commands::select_channel(&command), commands::get_operation(&command));
            let reporter = Reporter::new(channel, operation, &global);
            let run = AssertUnwindSafe(|| run_command(&global, &command, &command_name, &reporter));
            let result = panic::catch_unwind(run).unwrap_or(Err(lang::Failed.into()));
            terragrunt::unit::hide_data_directories();
            report_result(&reporter, result)
        }
        Err(UsageError { channel, global, error }) => {
            report_result(&Reporter::new(channel, Operation::Other, &global), Err(error))
        }
    };
    std::process::exit(exit as i32);
}

fn run_command(global: &Global, command: &args::Command, name: &str, reporter: &Reporter) -> Result<Exit> {
    let working_directory = std::env::current_dir().ok();
    if let Some(dir) = &global.dir {
        std::env::set_current_dir(dir).with_summary(&format!("Cannot enter {}", dir.display()))?;
    }
    if let args::Command::Plan(args::Plan { out: Some(path), .. }) = command {
        plan_output::prepare_path(path)?;
    }
    signals::handle_file_size_limit()?;
    let variables = if global.variables.is_empty() { command.variables() } else { &global.variables };
    let frontend = frontend::Frontend::get_current();
    let tree = tree::TreeRun::detect(command, name, global, reporter)?;
    let session = session::Session { frontend, global, reporter, working_directory, variables, tree };
    // Commands that load no project print values too.
    config::environment::register_credentials(&stackeval::Options::default().environment);
    logging::start_logging()?;
    start_tracing(&session, name)?;
    commands::dispatch_command(command, &session)
}

/// As in Terraform, spans are exported only if `OTEL_TRACES_EXPORTER` is `otlp`.
fn start_tracing(session: &session::Session<'_>, command: &str) -> Result {
    if std::env::var_os("OTEL_TRACES_EXPORTER").is_some_and(|exporter| exporter == "otlp") {
        #[cfg(feature = "opentelemetry")]
        telemetry::start_trace(command)?;
        if cfg!(not(feature = "opentelemetry")) {
            session.report_warning(
                &format!("{command} is not traced"),
                "This Cairn was built without `--features opentelemetry`.",
            );
        }
    }
    Ok(())
}

fn report_result(reporter: &Reporter, result: Result<Exit>) -> Exit {
    let (exit, written) = match result {
        Ok(exit) => (exit, Ok(())),
        Err(Error::Output(error)) => (Exit::Failure, Err(error)),
        Err(Error::Diagnostics(diagnostics)) => {
            diagnostics.into_iter().for_each(|diagnostic| reporter.report_diagnostic(None, diagnostic));
            if !reporter.has_errors() {
                let detail = "The command failed without reporting an error. This is a bug in Cairn.";
                reporter.report_diagnostic(None, Diagnostic::error("Internal error", detail));
            }
            (Exit::Failure, Ok(()))
        }
    };
    #[cfg(feature = "opentelemetry")]
    telemetry::finish_trace().into_iter().for_each(|warning| reporter.report_diagnostic(None, warning));
    match ignore_broken_pipe(reporter.finish_output()).and(written) {
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: Cannot write the output: {error}");
            Exit::Failure
        }
        Ok(()) => exit,
    }
}
