//! Prompts for plan approval if the session is interactive.

use std::io::Write;
use std::sync::Arc;

use lang::{Diagnostic, Str, replace_control_characters};
use parking_lot::Mutex;
use stackeval::Approver;
use state::{Plan, PlanMode};
use tokio_util::sync::CancellationToken;
use views::render::text::{BOLD, RED};

use super::messages::format_approval_question;
use crate::frontend::Frontend;
use crate::prompt::{read_answer, write_question};
use crate::report::Reporter;
use crate::report::hints::Hints;
use crate::session::Session;

pub struct Prompt {
    pub is_interactive: bool,
    reporter: Reporter,
    hints: Hints,
    cancel: CancellationToken,
    frontend: Frontend,
    /// The deployments whose plan was not approved at the prompt.
    declined: Mutex<Vec<Str>>,
}

impl Prompt {
    pub fn new(session: &Session<'_>, cancel: CancellationToken) -> Self {
        // Terraform asks for approval on a pipe and under `-input=false` too.
        let has_input = session.frontend.is_terraform() || session.can_prompt();
        Self {
            is_interactive: session.reporter.is_text() && has_input,
            frontend: session.frontend,
            declined: Mutex::default(),
            reporter: session.reporter.clone(),
            hints: Hints::new(session.global),
            cancel,
        }
    }

    async fn request_approval(&self, plan: &Plan, reasons: &[String]) -> bool {
        let deployment = &plan.header.deployment;
        let question = match plan.header.mode {
            PlanMode::Destroy => {
                format!("Destroy these objects of deployment {deployment}? There is no undo.")
            }
            _ => format!("Apply this plan to deployment {deployment}?"),
        };
        let failures = self.reporter.with_tally(|tally| {
            let failed = tally.0.iter().filter(|(name, tally)| *name != deployment && tally.has_failed());
            failed
                .map(|(name, tally)| format!("Deployment {name} failed: {}.", tally.describe_failure()))
                .collect::<Vec<_>>()
        });
        self.reporter.write_text(|text| {
            for failure in failures.iter().flatten() {
                writeln!(text.out, "{}", text.palette.apply_style(RED.bold(), failure))?;
            }
            reasons.iter().try_for_each(|reason| {
                writeln!(text.out, "Not approved by rule: {}", replace_control_characters(reason))
            })?;
            write!(text.out, "{}\nOnly 'yes' approves: ", text.palette.apply_style(BOLD, question))
        });
        let answer = self.read_answer().await;
        self.reporter.write_text(|text| writeln!(text.out));
        let is_approved = answer.is_some_and(|line| line.trim() == "yes");
        self.reporter.with_tally(|tally| tally.get_deployment(deployment).is_declined = !is_approved);
        is_approved
    }

    async fn request_terraform_approval(&self, plan: &Plan) -> bool {
        let (question, explanation) = format_approval_question(self.frontend, plan);
        self.reporter.write_text(|text| {
            writeln!(text.out)?;
            write_question(text, &question, &explanation)
        });
        let answer = self.read_answer().await;
        let verb = if plan.header.mode == PlanMode::Destroy { "Destroy" } else { "Apply" };
        match answer.as_deref().map(str::trim) {
            Some("yes") => {
                self.reporter.write_text(|text| writeln!(text.out));
                return true;
            }
            Some(_) => self.reporter.write_text(|text| writeln!(text.out, "\n{verb} cancelled.")),
            None => {
                let reason = if self.cancel.is_cancelled() { "interrupted" } else { "EOF" };
                let error = Diagnostic::error(format!("error asking for approval: {reason}"), "");
                self.reporter.report_diagnostic(None, error);
            }
        }
        false
    }

    /// Returns `None` at the end of the input, or if the run is interrupted.
    async fn read_answer(&self) -> Option<String> {
        let answer = tokio::task::spawn_blocking(|| read_answer(false));
        self.cancel.run_until_cancelled(answer).await?.ok()?
    }

    pub fn has_refused(&self) -> bool {
        !self.declined.lock().is_empty()
    }
}

#[async_trait::async_trait]
impl Approver for Prompt {
    async fn approve(&self, plan: &Arc<Plan>, reasons: &[String]) -> bool {
        if self.is_interactive {
            let is_approved = match self.frontend {
                Frontend::Cairn => self.request_approval(plan, reasons).await,
                Frontend::Terraform(_) => self.request_terraform_approval(plan).await,
            };
            self.declined.lock().extend((!is_approved).then(|| plan.header.deployment.clone()));
            return is_approved;
        }
        let command = self.hints.format_command("plan --out FILE", Some(&plan.header.deployment));
        let detail = format!(
            "Cairn cannot ask for it without a terminal, or with --json or --input=false. Pass --auto-approve, or \
             save the plan with `{command}` and apply that."
        );
        let mut error = Diagnostic::error("The plan needs approval", detail);
        error.notes.extend(reasons.iter().map(|reason| format!("not approved by rule: {reason}")));
        self.reporter.report_diagnostic(Some(&plan.header.deployment), error);
        false
    }

    fn reports_refusal(&self) -> bool {
        true
    }

    fn has_declined(&self, deployment: &str) -> bool {
        self.declined.lock().iter().any(|name| name.as_str() == deployment)
    }
}
