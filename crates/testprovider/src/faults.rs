//! Fault injection for one step of one block, as configured by its arguments.

use std::sync::atomic::Ordering;
use std::time::Duration;

use lang::Value;
use providers::wire::proto::{self, deferred::Reason, diagnostic::Severity};

use crate::object_directory::Call;
use crate::provider::TestProvider;
use crate::values::get_string;

/// The maximum duration of `block_on`, which only a failing test reaches.
const BLOCK_TIMEOUT: Duration = Duration::from_mins(5);
const RELEASE_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A call in progress. An argument is looked up on the block first, then on the provider.
pub(crate) struct Step<'a> {
    provider: &'a TestProvider,
    block: Value,
    call: Call,
}

/// The diagnostics of a step, and whether it failed.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) diagnostics: Vec<proto::Diagnostic>,
    pub(crate) failed: bool,
}

impl<'a> Step<'a> {
    /// Logs the start of `call`.
    pub(crate) fn log_start(provider: &'a TestProvider, call: Call, block: &Value) -> Self {
        let call = Call { name: get_string(block, "name").unwrap_or_default().to_owned(), ..call };
        provider.log_call(call.clone());
        Self { provider, block: block.clone(), call }
    }

    /// Logs that a change has taken effect.
    pub(crate) fn log_effect(&self) {
        self.provider.log_call(Call { step: format!("{}d", self.call.step), ..self.call.clone() });
    }

    pub(crate) fn get_argument(&self, name: &str) -> Option<&Value> {
        let blocks = std::iter::once(&self.block).chain(self.provider.config());
        blocks.filter_map(|block| block.get(name)).find(|value| !value.is_null())
    }

    fn get_string_argument(&self, name: &str) -> Option<&str> {
        self.get_argument(name)?.as_str()
    }

    pub(crate) fn is_flag_set(&self, name: &str) -> bool {
        self.get_argument(name).and_then(Value::as_bool) == Some(true)
    }

    fn are_faults_enabled(&self) -> bool {
        self.get_argument("only_if").is_none() || self.is_file_present("only_if")
    }

    /// Whether the file that `argument` names exists in the object directory.
    fn is_file_present(&self, argument: &str) -> bool {
        let file = self.provider.get_object_directory().zip(self.get_string_argument(argument));
        file.is_some_and(|(directory, name)| directory.has_file(name))
    }

    fn is_listed(&self, argument: &str) -> bool {
        self.get_string_argument(argument)
            .is_some_and(|steps| steps.split(',').any(|step| step.trim() == self.call.step))
    }

    pub(crate) fn should_violate(&self, rule: &str) -> bool {
        self.get_string_argument("violate") == Some(rule) && self.are_faults_enabled()
    }

    pub(crate) fn compute_deferral(&self) -> Option<proto::Deferred> {
        if !self.provider.may_defer.load(Ordering::Relaxed) {
            return None;
        }
        let reason = if self.provider.config().is_some_and(|config| !config.is_wholly_known()) {
            Reason::ProviderConfigUnknown
        } else {
            match self.get_argument("defer_until")?.as_str() {
                None => Reason::ResourceConfigUnknown,
                Some(name) if self.provider.has_object_named(name) => return None,
                Some(_) => Reason::AbsentPrereq,
            }
        };
        Some(proto::Deferred { reason: reason.into() })
    }

    /// Injects the configured blocking, delay, crash, warning and error.
    pub(crate) async fn inject_faults(&self) -> Outcome {
        if !self.are_faults_enabled() {
            return Outcome::default();
        }
        let waited = tokio::select! {
            biased;
            result = self.inject_waits() => result,
            () = self.provider.wait_for_stop() => Err("Stopped"),
        };
        if let Err(summary) = waited {
            return Outcome {
                diagnostics: vec![self.build_diagnostic(Severity::Error, summary)],
                failed: true,
            };
        }
        if self.is_listed("crash_on") {
            simulate_crash(&self.call.step);
        }
        let requested = [
            ("warn_on", Severity::Warning, "Requested warning"),
            (
                "fail_on",
                Severity::Error,
                self.get_string_argument("fail_with").unwrap_or("Requested failure"),
            ),
        ];
        let requested = requested.into_iter().filter(|(argument, ..)| self.is_listed(argument));
        let diagnostics =
            requested.map(|(_, severity, summary)| self.build_diagnostic(severity, summary)).collect();
        Outcome { diagnostics, failed: self.is_listed("fail_on") }
    }

    /// Blocks if `block_on` lists the step, applies the rate limit, then sleeps for `delay_ms`. An error is the
    /// summary of a diagnostic.
    async fn inject_waits(&self) -> Result<(), &'static str> {
        if self.is_listed("block_on") {
            let released = tokio::time::timeout(BLOCK_TIMEOUT, self.wait_for_release()).await;
            released.map_err(|_| "Timed out waiting for release")?;
        }
        if let Some(limit) = self.provider.get_rate_limit().filter(|_| self.call.step == "read")
            && !limit.acquire_token().await
        {
            self.provider.log_call(Call { step: "throttled".into(), ..self.call.clone() });
            return Err("Throttling: Rate exceeded");
        }
        let is_delayed = if self.get_string_argument("delay_on").is_some() {
            self.is_listed("delay_on")
        } else {
            self.call.step != "validate"
        };
        if is_delayed && let Some(delay) = self.get_argument("delay_ms").and_then(parse_milliseconds) {
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    /// Waits until `release_file` exists or another call of `release_step` is logged.
    async fn wait_for_release(&self) {
        let initial_count = self.count_release_calls();
        while !self.is_file_present("release_file") && self.count_release_calls() <= initial_count {
            tokio::time::sleep(RELEASE_POLL_INTERVAL).await;
        }
    }

    fn count_release_calls(&self) -> usize {
        let release = self.provider.get_object_directory().zip(self.get_string_argument("release_step"));
        release.map_or(0, |(directory, step)| {
            directory.read_calls().iter().filter(|call| call.step == step).count()
        })
    }

    fn build_diagnostic(&self, severity: Severity, summary: &str) -> proto::Diagnostic {
        let echo = |name| Some(format!(" Its {name} is {}.", self.get_string_argument(name)?));
        let echoes: String = ["value", "secret", "password", "token"].into_iter().filter_map(echo).collect();
        proto::Diagnostic {
            severity: severity.into(),
            summary: summary.to_owned(),
            detail: format!("This happened at the {} step.{echoes}", self.call.step),
            attribute: get_string(&self.block, "value").map(|_| build_attribute_path("value")),
        }
    }
}

pub(crate) fn parse_milliseconds(value: &Value) -> Option<Duration> {
    value.as_number()?.to_u64().map(Duration::from_millis)
}

pub(crate) fn build_attribute_path(name: &str) -> proto::AttributePath {
    let selector = Some(proto::path_step::Selector::Attribute(name.to_owned()));
    proto::AttributePath { steps: vec![proto::PathStep { selector }] }
}

/// Exits like a panicking Go provider, after a log line that Cairn must not display.
#[expect(clippy::print_stderr, reason = "a panic is reported on stderr")]
fn simulate_crash(step: &str) -> ! {
    eprintln!(
        "[DEBUG] private log line\npanic: requested crash at the {step} step\n\ngoroutine 1 [running]:"
    );
    std::process::exit(2)
}
