//! `cairn test`.

use std::io::Write;
use std::path::Path;

use lang::{Diagnostic, Hint};
use stackeval::Options;
use testrunner::report::{self, JsonReport, JunitReport, OpenTofuOrder};
use testrunner::{RunDetails, Summary, TestEvent, TestOptions, Watcher};
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use super::Exit;
use crate::args::{Test, TestAction};
use crate::directory::get_working_directory;
use crate::error::{Result, WithSummary};
use crate::report::hints::Hints;
use crate::session::Session;

pub fn run_test(session: &Session<'_>, args: &Test) -> Result<Exit> {
    let project = Options { parallelism: args.parallelism, ..session.build_options() };
    let defaults = TestOptions::new(get_working_directory()?, project);
    let mut options = TestOptions {
        test_directory: args.test_directory.clone(),
        is_recursive: args.recursive,
        filters: args.filter.clone(),
        allows_unmatched_filters: session.frontend.is_terraform(),
        run_names: args.run.clone(),
        deployment: session.global.deployment.clone(),
        seed: args.seed.unwrap_or(defaults.seed),
        run_parallelism: args.run_parallelism,
        collects_coverage: args.coverage || args.lcov.is_some(),
        keeps_details: args.verbose,
        ..defaults
    };
    let dialect = session.frontend.get_dialect().unwrap_or_default();
    let printer = Printer { session, json: args.format.json.then_some(JsonReport { dialect }) };
    options.stop = watch_stop_signals(session, printer.json, options.clone())?;
    // Terraform's renderer has already written the version.
    if let Some(json) = printer.json.filter(|_| !session.frontend.is_terraform()) {
        session.write_stdout(|out| json.write_start(out))?;
    }
    session.block_on(async {
        if let Some(TestAction::Cleanup) = args.action {
            return clean_up_objects(&printer, options).await;
        }
        let mut watcher = args.watch.then(|| Watcher::new(options.clone()));
        loop {
            let summary = run_selected_tests(&printer, args, options.clone()).await?;
            let is_success = summary.is_success() && (args.watch || !options.stop.is_cancelled());
            let exit = if is_success { Exit::Success } else { Exit::Failure };
            let Some(watcher) = &mut watcher else { return Ok(exit) };
            session.reporter.print_notice("\nWaiting for an edit. Interrupt to exit.");
            let Some(next_options) = watcher.wait_for_edit(summary).await else { return Ok(exit) };
            options = next_options;
        }
    })
}

/// A first signal skips the remaining runs. A second one abandons the cleanup, and lists what remains.
fn watch_stop_signals(
    session: &Session<'_>,
    json: Option<JsonReport>,
    options: TestOptions,
) -> Result<tokio_util::sync::CancellationToken> {
    let notice = "Stopping: finishing the current run, then destroying its objects.";
    crate::signals::watch_signals(session.reporter, notice, move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let remaining = runtime.map(|runtime| runtime.block_on(testrunner::list_remaining_objects(&options)));
        let remaining = remaining.unwrap_or_default();
        json.iter().for_each(|json| _ = json.write_interrupt(&mut std::io::stdout(), &remaining));
        let lists: String =
            remaining.iter().map(|objects| report::format_remaining_objects(objects) + "\n").collect();
        let detail = format!("{lists}Destroy what the tests created with {}.", Hint::CleanUpTests);
        Diagnostic::error("Interrupted", detail).with_hints([Hint::CleanUpTests])
    })
}

async fn run_selected_tests(printer: &Printer<'_>, args: &Test, options: TestOptions) -> Result<Summary> {
    let (session, mut junit, mut printed) = (printer.session, JunitReport::default(), Ok(()));
    let mut order =
        (session.frontend.get_dialect() == Some(lang::Dialect::OpenTofu)).then(OpenTofuOrder::default);
    let summary = testrunner::run_tests(options, |mut event| {
        printer.resolve_hints(&mut event);
        junit.handle_event(&event);
        let events = match &mut order {
            Some(order) => order.reorder_event(event),
            None => vec![event],
        };
        // The tests continue after a write error, so that their objects are destroyed.
        let result = events.iter().try_for_each(|event| printer.print_event(event));
        printed = std::mem::replace(&mut printed, Ok(())).and(result);
    })
    .await;
    printed?;
    match printer.json {
        Some(json) => session.write_stdout(|out| json.write_summary(out, &summary))?,
        // Nothing has run after an invalid selection or configuration.
        None if summary.file_count == 0 && !summary.is_success() => {}
        None => printer.print_summary(&summary, args.coverage)?,
    }
    if let Some(path) = &args.junit_xml {
        let format_diagnostic = |diagnostic: &Diagnostic| match session.frontend.get_dialect() {
            Some(dialect) => {
                views::terraform::format_diagnostic(diagnostic, views::terraform::Style::new(dialect, false))
            }
            None => diagnostic.render(false),
        };
        write_file(path, &junit.format_document(&format_diagnostic))?;
    }
    if let Some((path, coverage)) = args.lcov.as_ref().zip(summary.coverage.as_ref()) {
        write_file(path, &report::format_lcov(coverage))?;
    }
    Ok(summary)
}

async fn clean_up_objects(printer: &Printer<'_>, options: TestOptions) -> Result<Exit> {
    let (stop, mut printed) = (options.stop.clone(), Ok(()));
    let summary = testrunner::clean_up_remaining_objects(options, |mut event| {
        printer.resolve_hints(&mut event);
        printed = std::mem::replace(&mut printed, Ok(())).and(printer.print_event(&event));
    })
    .await;
    printed?;
    let is_success = summary.is_success() && !stop.is_cancelled();
    match printer.json {
        Some(json) => printer.session.write_stdout(|out| json.write_summary(out, &summary))?,
        None if is_success => {
            printer.session.write_stdout(|out| writeln!(out, "No object of an earlier test remains."))?
        }
        None => {}
    }
    Ok(if is_success { Exit::Success } else { Exit::Failure })
}

fn write_file(path: &Path, text: &str) -> Result {
    let create_parent = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    create_parent
        .and_then(|()| std::fs::write(path, text))
        .with_summary(&format!("Cannot write {}", path.display()))
}

/// Prints the events of tests as text or as JSON.
struct Printer<'a> {
    session: &'a Session<'a>,
    json: Option<JsonReport>,
}

impl Printer<'_> {
    fn resolve_hints(&self, event: &mut TestEvent) {
        let diagnostics = match event {
            TestEvent::Diagnostic { diagnostic, .. } => std::slice::from_mut(diagnostic),
            TestEvent::RunFinished { report, .. } => &mut std::sync::Arc::make_mut(report).diagnostics,
            _ => return,
        };
        let hints = Hints::new(self.session.global);
        diagnostics
            .iter_mut()
            .for_each(|diagnostic| diagnostic.resolve_hints(|hint| hints.format_hint(hint, None)));
    }

    fn print_event(&self, event: &TestEvent) -> Result {
        let Self { session, json } = self;
        if let Some(json) = json {
            return session.write_stdout(|out| json.write_event(out, event));
        }
        if let Some(line) = report::format_progress(event, session.reporter.palette()) {
            session.write_stdout(|out| writeln!(out, "{line}"))?;
        }
        let report_diagnostic =
            |diagnostic: &Diagnostic| session.reporter.report_diagnostic(None, diagnostic.clone());
        match event {
            TestEvent::Diagnostic { diagnostic, .. } => report_diagnostic(diagnostic),
            TestEvent::RunFinished { report, .. } => {
                report.details.iter().try_for_each(|details| self.print_details(details))?;
                report.expected_failures.iter().chain(&report.diagnostics).for_each(report_diagnostic);
                session.reporter.flush();
            }
            TestEvent::CleanupFailed(objects) => {
                session.reporter.flush();
                session.reporter.print_notice(&report::format_remaining_objects(objects));
                if objects.is_stored {
                    let command = Hints::new(session.global).format_hint(&Hint::CleanUpTests, None);
                    session
                        .reporter
                        .print_notice(&format!("Their state is saved. Destroy them with {command}."));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn print_details(&self, details: &RunDetails) -> Result {
        let (session, secrets) = (self.session, Secrets::from_show_flag(false));
        match details {
            RunDetails::Plan(plan, _) => session.get_view().print_saved_plan(session, plan, secrets),
            RunDetails::State(state, is_module) => session.get_view().print_state(
                session,
                state,
                AddressFormatter { root_module: *is_module },
                secrets,
            ),
        }
    }

    fn print_summary(&self, summary: &Summary, shows_coverage: bool) -> Result {
        let session = self.session;
        // Terraform's output has no such line, so it is added only when it is needed.
        let seed = summary.seed.filter(|_| !session.frontend.is_terraform() || !summary.is_success());
        session.write_stdout(|out| {
            if summary.file_count > 0 {
                writeln!(out)?;
            }
            if let Some(coverage) = summary.coverage.as_ref().filter(|_| shows_coverage) {
                writeln!(out, "{}", report::format_coverage(coverage))?;
            }
            if let Some(seed) = seed {
                writeln!(
                    out,
                    "To generate the same mock values again: {}={seed}",
                    session.frontend.format_option("seed")
                )?;
            }
            writeln!(out, "{}", report::format_summary(summary, session.reporter.palette()))
        })
    }
}
