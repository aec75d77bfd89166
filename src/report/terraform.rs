//! Prints the library's events as Terraform does: as text, or as its `-json` event stream.

use std::io::{self, Write};
use std::sync::Arc;

use lang::{Diagnostic, Dialect, Phase};
use stackeval::{Applied, Event, EventKind};
use state::Plan;
use views::secrets::Secrets;
use views::terraform::progress::Progress;
use views::terraform::{self, Style, Summary, SummaryKind, event, json};

use super::{Channel, Operation, RenderSettings, Renderer, Streams};

pub struct TerraformRenderer {
    settings: RenderSettings,
    style: Style,
    progress: Progress,
    /// As in Terraform, diagnostics are printed after the progress and the plan of their phase.
    diagnostics: Vec<Diagnostic>,
    phase: Phase,
    /// Whether a plan has passed validation and has not been completed.
    is_planning: bool,
    /// The plan that the next apply phase applies.
    plan: Option<PlanFacts>,
}

/// The parts of a plan that are reported when it is applied.
struct PlanFacts {
    import_lines: Vec<u8>,
    is_targeted: bool,
}

/// Returns the style of a command's output.
pub fn build_style(settings: &RenderSettings) -> Style {
    let style = Style::new(settings.frontend.get_dialect().unwrap_or(Dialect::Terraform), settings.colour);
    let terminal = console::Term::stdout();
    let width = terminal.size_checked().filter(|_| terminal.is_term()).map(|(_, columns)| columns.into());
    Style {
        width: width.unwrap_or(style.width),
        in_automation: settings.in_automation,
        secrets: settings.secrets,
        ..style
    }
}

impl TerraformRenderer {
    pub fn new(settings: RenderSettings) -> Self {
        let style = build_style(&settings);
        let progress = Progress::new(style, settings.channel == Channel::Events);
        Self {
            settings,
            style,
            progress,
            diagnostics: Vec::new(),
            phase: Phase::Validate,
            is_planning: false,
            plan: None,
        }
    }

    fn has_progress(&self) -> bool {
        matches!(self.settings.channel, Channel::Text | Channel::Events)
    }

    fn record_plan(&mut self, plan: &Plan) -> io::Result<()> {
        let mut import_lines = Vec::new();
        if self.settings.operation != Operation::Import {
            self.progress.write_imports(&mut import_lines, plan)?;
        }
        self.plan = Some(PlanFacts { import_lines, is_targeted: is_targeted(plan) });
        Ok(())
    }

    fn write_plan(&mut self, streams: &mut Streams, plan: &Arc<Plan>) -> io::Result<()> {
        self.is_planning = false;
        self.record_plan(plan)?;
        if is_targeted(plan) {
            self.diagnostics.insert(0, terraform::build_targeting_warning(Phase::Plan, self.style));
        }
        match (self.settings.channel, self.settings.operation) {
            (_, Operation::Refresh | Operation::Import | Operation::Other) => return Ok(()),
            (Channel::Events, _) => event::write_plan(&mut streams.out, self.style.dialect, plan)?,
            (Channel::Text, _) => streams.out.extend(terraform::format_plan(plan, self.style).bytes()),
            _ => {}
        }
        Ok(())
    }

    fn write_partial_plan(&mut self, streams: &mut Streams, plan: &Plan) -> io::Result<()> {
        match (self.settings.channel, self.settings.operation) {
            (_, Operation::Refresh | Operation::Import | Operation::Other) => return Ok(()),
            (Channel::Events, _) => event::write_plan(&mut streams.out, self.style.dialect, plan)?,
            (Channel::Text, _) => {
                streams.out.extend(terraform::format_partial_plan(plan, self.style).bytes())
            }
            _ => {}
        }
        self.is_planning = false;
        Ok(())
    }

    fn start_apply(&mut self, streams: &mut Streams) {
        let Some(PlanFacts { import_lines, is_targeted }) = self.plan.take() else { return };
        streams.out.extend(import_lines);
        if is_targeted {
            self.diagnostics.push(terraform::build_targeting_warning(Phase::Apply, self.style));
        }
    }

    /// Writes the summary and outputs that follow an apply. A refresh has no summary.
    pub fn write_applied(&mut self, streams: &mut Streams, applied: &Applied) -> io::Result<()> {
        self.flush_diagnostics(streams)?;
        let kind = match self.settings.operation {
            Operation::Refresh => None,
            Operation::Destroy => Some(SummaryKind::Destroy),
            _ => Some(SummaryKind::Apply),
        };
        let changes = self.progress.count_changes(applied.changes);
        let summary = kind.map(|kind| Summary { kind, changes, style: self.style });
        let has_outputs = kind != Some(SummaryKind::Destroy);
        let out = &mut streams.out;
        match self.settings.channel {
            Channel::Events => {
                summary.iter().try_for_each(|summary| event::write_summary(out, summary))?;
                if has_outputs {
                    event::write_applied_outputs(out, self.style.dialect, &applied.outputs)?;
                }
            }
            Channel::Text => {
                out.extend(summary.iter().flat_map(|summary| summary.format_text().into_bytes()));
                if has_outputs {
                    out.extend(terraform::format_outputs_section(&applied.outputs, self.style).bytes());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn write_validated(&mut self, streams: &mut Streams) -> io::Result<()> {
        if self.settings.channel != Channel::Text {
            return Ok(());
        }
        let caveat = if self.diagnostics.is_empty() {
            ""
        } else {
            ", but there were some validation warnings as shown above"
        };
        self.flush_diagnostics(streams)?;
        let line_break = if self.style.dialect == Dialect::Terraform { "\n" } else { "" };
        let markup = format!("[green][bold]Success![reset] The configuration is valid{caveat}.{line_break}");
        writeln!(streams.out, "{}", self.style.apply_markup(&markup))
    }

    /// Returns the buffered diagnostics in a deterministic order: warnings first, and then by location.
    fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        diagnostics
            .sort_by(|a, b| (a.is_error(), &a.span, &a.address).cmp(&(b.is_error(), &b.span, &b.address)));
        diagnostics
    }

    fn write_diagnostic_text(&mut self, streams: &mut Streams, diagnostics: &[Diagnostic]) -> io::Result<()> {
        let has_errors = lang::has_errors(diagnostics);
        if has_errors && std::mem::take(&mut self.is_planning) && self.settings.channel == Channel::Text {
            streams.out.extend(terraform::format_planning_failure(self.style).bytes());
        }
        // A document that a program parses may be merged with standard error.
        let has_warnings = self.settings.channel != Channel::Silent;
        if self.settings.compact_warnings && has_warnings && !has_errors {
            return streams
                .out
                .write_all(terraform::format_compact_warnings(diagnostics, self.style).as_bytes());
        }
        let RenderSettings { merges_errors, merges_warnings, .. } = self.settings;
        let is_merged =
            |diagnostic: &Diagnostic| if diagnostic.is_error() { merges_errors } else { merges_warnings };
        for diagnostic in terraform::merge_similar_diagnostics(diagnostics, is_merged) {
            let stream = if diagnostic.is_error() { &mut streams.err } else { &mut streams.out };
            if diagnostic.is_error() || has_warnings {
                stream.extend(terraform::format_diagnostic(&diagnostic, self.style).bytes());
            }
        }
        Ok(())
    }
}

/// A direct invocation is stored with its action as the target, which the user did not request.
fn is_targeted(plan: &Plan) -> bool {
    plan.header.is_partial() && plan.header.invoked_action.is_none()
}

impl Renderer for TerraformRenderer {
    fn start_output(&mut self, streams: &mut Streams) -> io::Result<()> {
        match self.settings.channel {
            Channel::Events => event::write_version(&mut streams.out, self.style.dialect),
            _ => Ok(()),
        }
    }

    fn handle_event(&mut self, streams: &mut Streams, event: Event) -> io::Result<()> {
        match event.kind {
            EventKind::Diagnostic(mut diagnostic) => {
                super::summaries::translate_summary(&mut diagnostic);
                self.diagnostics.push(diagnostic);
            }
            EventKind::PhaseStarted { phase } => {
                self.phase = phase;
                if phase == Phase::Apply && self.has_progress() {
                    self.flush_diagnostics(streams)?;
                    self.start_apply(streams);
                }
            }
            EventKind::ComponentStarted { .. } => {
                self.is_planning = self.phase == Phase::Plan && self.settings.operation != Operation::Import
            }
            EventKind::Planned { plan, .. } => self.write_plan(streams, &plan)?,
            EventKind::PlanFailed { plan } => self.write_partial_plan(streams, &plan)?,
            kind if self.has_progress() => self.progress.write_event(&mut streams.out, kind)?,
            _ => {}
        }
        Ok(())
    }

    fn handle_tick(&mut self, streams: &mut Streams) -> io::Result<()> {
        self.progress.write_heartbeats(&mut streams.out)
    }

    fn flush_diagnostics(&mut self, streams: &mut Streams) -> io::Result<()> {
        if self.diagnostics.is_empty() || self.settings.channel == Channel::ValidationResult {
            return Ok(());
        }
        let diagnostics = self.take_diagnostics();
        if self.settings.channel != Channel::Events {
            return self.write_diagnostic_text(streams, &diagnostics);
        }
        let dialect = self.style.dialect;
        diagnostics
            .iter()
            .try_for_each(|diagnostic| event::write_diagnostic(&mut streams.out, dialect, diagnostic, ()))
    }

    fn finish_output(&mut self, streams: &mut Streams) -> io::Result<()> {
        if self.settings.channel != Channel::ValidationResult {
            return Ok(());
        }
        let diagnostics = self.take_diagnostics();
        json::write_indented(&mut streams.out, &terraform::describe_validation(&diagnostics))
    }

    /// The operation determines whether plans are printed.
    fn enable_plan_reviews(&mut self, _: Secrets) {}

    fn start_saved_plan(&mut self, streams: &mut Streams, plan: &Plan) -> io::Result<()> {
        if self.settings.channel == Channel::Events {
            event::write_saved_plan(&mut streams.out, self.style.dialect, plan)?;
        }
        self.record_plan(plan)
    }
}
