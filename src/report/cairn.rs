//! Cairn's own format of progress, plans and diagnostics.

use std::io::{self, Write};

use stackeval::{Event, EventKind};
use state::Plan;
use views::json;
use views::render::text::{Palette, TextWriter};
use views::review::Review;
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use super::diagnostics::DiagnosticBuffer;
use super::progress::Progress;
use super::{Channel, RenderSettings, Renderer, Streams};

pub struct CairnRenderer {
    channel: Channel,
    palette: Palette,
    diagnostics: DiagnosticBuffer,
    progress: Progress,
    /// If set, each plan is printed with this redaction policy before it is applied.
    review_secrets: Option<Secrets>,
}

impl CairnRenderer {
    pub fn new(settings: RenderSettings) -> Self {
        let palette = Palette { colour: settings.colour };
        Self {
            channel: settings.channel,
            palette,
            diagnostics: DiagnosticBuffer::new(settings.stderr_colour, settings.compact_warnings),
            progress: Progress::new(palette, settings.is_live),
            review_secrets: None,
        }
    }

    fn write_plan_review(&mut self, streams: &mut Streams, plan: &Plan, round: usize) -> io::Result<()> {
        let Some(secrets) = self.review_secrets else { return Ok(()) };
        self.progress.set_expected_changes(plan);
        self.start_text(streams);
        let mut text = TextWriter { out: &mut streams.out, palette: self.palette };
        if round > 1 {
            writeln!(text.out, "\nRound {round}: planning what was deferred.\n")?;
        }
        text.write_review(&Review::new(plan, secrets))?;
        writeln!(text.out)
    }
}

impl Renderer for CairnRenderer {
    fn handle_event(&mut self, streams: &mut Streams, event: Event) -> io::Result<()> {
        match (self.channel, &event.kind) {
            (Channel::Events, _) => json::event::write_event(&mut streams.out, &event),
            (_, EventKind::Diagnostic(diagnostic)) => {
                self.diagnostics.push(event.deployment.clone(), diagnostic.clone());
                match self.channel {
                    Channel::Text => self.progress.handle_event(&mut streams.out, event),
                    _ => Ok(()),
                }
            }
            (Channel::Text, EventKind::PhaseStarted { phase }) => {
                // The warnings about a saved plan must precede its changes.
                if *phase == lang::Phase::Apply && self.review_secrets.is_none() {
                    self.flush_diagnostics(streams)?;
                }
                self.progress.handle_event(&mut streams.out, event)
            }
            (Channel::Text, EventKind::Planned { plan, round }) => {
                self.write_plan_review(streams, plan, *round)
            }
            (Channel::Text, _) => self.progress.handle_event(&mut streams.out, event),
            (Channel::ValidationResult | Channel::Quiet | Channel::Silent, _) => Ok(()),
        }
    }

    fn handle_tick(&mut self, streams: &mut Streams) -> io::Result<()> {
        self.progress.write_heartbeats(&mut streams.out)
    }

    fn flush_diagnostics(&mut self, streams: &mut Streams) -> io::Result<()> {
        if self.channel == Channel::ValidationResult {
            return Ok(());
        }
        streams.err.write_all(self.diagnostics.take_rendered().as_bytes())
    }

    fn finish_output(&mut self, streams: &mut Streams) -> io::Result<()> {
        match self.channel {
            Channel::ValidationResult => self.diagnostics.write_validation_result(&mut streams.out),
            _ => Ok(()),
        }
    }

    fn enable_plan_reviews(&mut self, secrets: Secrets) {
        self.review_secrets = Some(secrets);
    }

    fn precedes_plan_with_diagnostics(&self) -> bool {
        self.review_secrets.is_some()
    }

    fn start_saved_plan(&mut self, _: &mut Streams, plan: &Plan) -> io::Result<()> {
        self.progress.set_expected_changes(plan);
        Ok(())
    }

    fn start_text(&mut self, streams: &mut Streams) {
        if std::mem::take(&mut self.progress.has_printed) {
            streams.out.push(b'\n');
        }
    }

    fn set_address_format(&mut self, names: AddressFormatter, several_deployments: bool) {
        self.progress.names = names;
        self.progress.show_deployment_names = several_deployments;
        self.diagnostics.show_deployment_names = several_deployments;
    }

    fn format_status_lines(&self) -> Vec<String> {
        self.progress.format_status_lines()
    }
}
