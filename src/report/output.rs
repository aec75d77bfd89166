//! The reporter's mutex-protected state: the renderer and its buffered output.

use std::io::{self, Write};

use stackeval::{Event, EventKind};

use super::event_file::EventFile;
use super::hints::Hints;
use super::live::StatusDisplay;
use super::tally::Tally;
use super::{RenderSettings, Renderer, Streams};

const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct Output {
    pub renderer: Box<dyn Renderer>,
    pub has_errors: bool,
    /// Whether the text of progress events is discarded.
    pub hides_progress: bool,
    pub event_file: Option<EventFile>,
    pub tally: Option<Tally>,
    streams: Streams,
    /// The first write error. The command continues, and reports it at the end.
    failure: Option<io::Error>,
    status_display: Option<StatusDisplay>,
    hints: Hints,
    is_finished: bool,
}

impl Output {
    pub fn new(settings: RenderSettings, hints: Hints) -> Self {
        let mut output = Self {
            renderer: super::create_renderer(settings),
            has_errors: false,
            hides_progress: false,
            event_file: None,
            tally: None,
            streams: Streams::default(),
            failure: None,
            status_display: settings.is_live.then(StatusDisplay::default),
            hints,
            is_finished: false,
        };
        output.render_with(|renderer, streams| renderer.start_output(streams));
        output
    }

    /// Calls `write` unless the output has ended, and records its error.
    pub fn render_with(&mut self, write: impl FnOnce(&mut dyn Renderer, &mut Streams) -> io::Result<()>) {
        if !self.is_finished {
            let written = write(&mut *self.renderer, &mut self.streams);
            self.record_write_result(written);
        }
    }

    /// Calls `write` for the event file, if there is one, and records its error.
    pub fn render_file(&mut self, write: impl FnOnce(&mut dyn Renderer, &mut Streams) -> io::Result<()>) {
        if let Some(event_file) = self.event_file.as_mut().filter(|_| !self.is_finished) {
            let written = event_file.render_with(write);
            self.record_write_result(written);
        }
    }

    /// Calls `write` for standard output and for the event file.
    pub fn render_all(&mut self, write: impl Fn(&mut dyn Renderer, &mut Streams) -> io::Result<()>) {
        self.render_file(&write);
        self.render_with(write);
    }

    /// Like [`Self::render`], for progress. A renderer counts the changes even if their text is hidden.
    fn render_progress(&mut self, write: impl FnOnce(&mut dyn Renderer, &mut Streams) -> io::Result<()>) {
        let length = self.streams.out.len();
        self.render_with(write);
        if self.hides_progress {
            self.streams.out.truncate(length);
        }
    }

    pub fn handle_event(&mut self, mut event: Event) {
        self.tally.iter_mut().for_each(|tally| tally.record_event(&event));
        if let EventKind::Diagnostic(diagnostic) = &mut event.kind {
            diagnostic.resolve_hints(|hint| self.hints.format_hint(hint, event.deployment.as_deref()));
            self.has_errors |= diagnostic.is_error();
        }
        crate::logging::log_event(&event);
        let is_plan = matches!(event.kind, EventKind::Planned { .. });
        if is_plan && self.renderer.precedes_plan_with_diagnostics() {
            self.flush_all();
        }
        self.render_file(|renderer, streams| renderer.handle_event(streams, event.clone()));
        if is_plan || matches!(event.kind, EventKind::Diagnostic(_) | EventKind::PhaseStarted { .. }) {
            self.render_with(|renderer, streams| renderer.handle_event(streams, event));
        } else {
            self.render_progress(|renderer, streams| renderer.handle_event(streams, event));
        }
        if is_plan || self.streams.out.len() >= BUFFER_BYTES || !self.streams.err.is_empty() {
            self.flush();
        }
    }

    pub fn handle_tick(&mut self) {
        self.render_file(|renderer, streams| renderer.handle_tick(streams));
        self.render_progress(|renderer, streams| renderer.handle_tick(streams));
        self.flush();
        if let Some(live) = &mut self.status_display {
            live.show_lines(self.renderer.format_status_lines());
        }
    }

    /// Prints the buffered output and diagnostics, and clears the status lines.
    pub fn flush_all(&mut self) {
        self.status_display.iter_mut().for_each(StatusDisplay::clear);
        self.render_all(|renderer, streams| renderer.flush_diagnostics(streams));
        self.flush();
    }

    pub fn flush(&mut self) {
        let Streams { out, err } = &mut self.streams;
        if out.is_empty() && err.is_empty() {
            return;
        }
        self.status_display.iter_mut().for_each(StatusDisplay::clear);
        let written = io::stdout().write_all(out).and_then(|()| io::stdout().flush());
        let written = written.and(io::stderr().write_all(err));
        out.clear();
        err.clear();
        self.record_write_result(written);
    }

    pub fn finish_output(&mut self) -> io::Result<()> {
        self.render_all(|renderer, streams| renderer.finish_output(streams));
        self.flush_all();
        self.is_finished = true;
        self.status_display = None;
        self.failure.take().map_or(Ok(()), Err)
    }

    fn record_write_result(&mut self, written: io::Result<()>) {
        self.failure = self.failure.take().or(written.err());
    }
}
