//! The JUnit XML file, in Terraform's format.

use std::fmt::Write;
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, replace_control_characters};

use crate::{RunReport, Status, TestEvent};

/// Collects the results of an execution.
#[derive(Default)]
pub struct JunitReport {
    files: Vec<FileResults>,
}

#[derive(Default)]
struct FileResults {
    path: String,
    runs: Vec<Arc<RunReport>>,
    /// The errors that belong to no run.
    errors: Diagnostics,
}

impl JunitReport {
    /// Records `event`.
    pub fn handle_event(&mut self, event: &TestEvent) {
        match (event, self.files.last_mut()) {
            (TestEvent::FileStarted { path }, _) => {
                self.files.push(FileResults { path: path.clone(), ..FileResults::default() })
            }
            (TestEvent::RunFinished { report, .. }, Some(file)) => file.runs.push(report.clone()),
            (TestEvent::Diagnostic { diagnostic, .. }, _) if !diagnostic.is_error() => {}
            (TestEvent::Diagnostic { path: Some(_), diagnostic }, Some(file)) => {
                file.errors.push(diagnostic.clone())
            }
            (TestEvent::Diagnostic { diagnostic, .. }, _) => {
                let path = diagnostic.span.as_ref().map_or(".", |span| span.file_name()).to_owned();
                self.files.push(FileResults { path, runs: Vec::new(), errors: vec![diagnostic.clone()] });
            }
            _ => {}
        }
    }

    /// Returns the document. `format_diagnostic` must redact secrets.
    pub fn format_document(&self, format_diagnostic: &dyn Fn(&Diagnostic) -> String) -> String {
        let format_diagnostics = |diagnostics: &[Diagnostic]| {
            format_cdata(
                &diagnostics
                    .iter()
                    .map(|entry| format!("\n{}\n", format_diagnostic(entry).trim()))
                    .collect::<String>(),
            )
        };
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?><testsuites>\n");
        for FileResults { path, runs, errors } in &self.files {
            let count_runs = |status| runs.iter().filter(|run| run.status == status).count();
            let (path, skipped, failures) =
                (escape_attribute(path), count_runs(Status::Skip), count_runs(Status::Fail));
            // A file's own error counts, so that a reader of the totals does not take the file for a success.
            let error_count = count_runs(Status::Error).max(usize::from(!errors.is_empty()));
            _ = writeln!(
                xml,
                "  <testsuite name=\"{path}\" tests=\"{}\" skipped=\"{skipped}\" failures=\"{failures}\" errors=\"{error_count}\">",
                runs.len()
            );
            let mut failed_name = None;
            for run in runs {
                _ = write!(
                    xml,
                    "    <testcase name=\"{}\" classname=\"{path}\"",
                    escape_attribute(&run.name)
                );
                if let Some((timestamp, elapsed)) = run.timing {
                    let timestamp = timestamp.strftime("%Y-%m-%dT%H:%M:%SZ");
                    _ = write!(xml, " time=\"{:.6}\" timestamp=\"{timestamp}\"", elapsed.as_secs_f64());
                }
                let child = match run.status {
                    Status::Fail => {
                        Some(("failure", describe_failure(run), format_diagnostics(&run.diagnostics)))
                    }
                    Status::Error => {
                        Some(("error", "Encountered an error".into(), format_diagnostics(&run.diagnostics)))
                    }
                    Status::Skip | Status::Pending => {
                        let (message, text) = describe_skip(failed_name, !errors.is_empty());
                        Some(("skipped", message.into(), format_cdata(&text)))
                    }
                    Status::Pass => None,
                };
                match child {
                    Some((tag, message, text)) => {
                        _ = write!(
                            xml,
                            ">\n      <{tag} message=\"{}\">{text}</{tag}>\n    ",
                            escape_attribute(&message)
                        );
                    }
                    None => xml.push('>'),
                }
                xml.push_str("</testcase>\n");
                failed_name = failed_name.or((run.status == Status::Error).then_some(&*run.name));
            }
            if !errors.is_empty() {
                _ = writeln!(xml, "    <system-err>{}</system-err>", format_diagnostics(errors));
            }
            xml.push_str("  </testsuite>\n");
        }
        xml + "</testsuites>\n"
    }
}

fn describe_failure(run: &RunReport) -> String {
    let failed: Vec<_> =
        run.diagnostics.iter().filter(|entry| entry.summary == crate::event::FAILED_ASSERTION).collect();
    let Some(first) = failed.first() else {
        return run
            .diagnostics
            .iter()
            .find(|entry| entry.is_error())
            .map(|error| error.summary.clone())
            .unwrap_or_default();
    };
    let separator = if failed.len() > 1 { ", including:" } else { ":" };
    format!(
        "{} of {} assertions failed{separator} {}",
        failed.len(),
        run.assertion_count,
        first.to_redacted().detail
    )
}

fn describe_skip(failed_name: Option<&str>, has_file_errors: bool) -> (&'static str, String) {
    match failed_name {
        Some(name) => (
            "Testcase skipped due to a previous testcase error",
            format!(
                "Previous testcase \"{name}\" ended in error, which caused the remaining tests in the file to be skipped"
            ),
        ),
        None if has_file_errors => {
            ("Testcase skipped due to file-level errors", "The test file has an error".into())
        }
        None => (
            "Testcase skipped due to an interrupt",
            "The tests were interrupted before this one started".into(),
        ),
    }
}

/// Replaces the characters that XML cannot contain in any form.
fn replace_invalid_characters(text: &str) -> String {
    replace_control_characters(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn escape_attribute(text: &str) -> String {
    html_escape::encode_double_quoted_attribute(&replace_invalid_characters(text)).replace('\n', "&#xA;")
}

fn format_cdata(text: &str) -> String {
    format!("<![CDATA[{}]]>", replace_invalid_characters(text).replace("]]>", "]]]]><![CDATA[>"))
}
