//! Reads a plugin's stdout and stderr. The plugin blocks if either pipe fills up.

use std::collections::VecDeque;

use stackaddrs::ProviderSource;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;
use tokio::sync::watch;

use crate::PluginBinary;

/// Longer lines are split into chunks of this size.
const MAX_LINE_BYTES: u64 = 64 * 1024;

/// The maximum number of stderr lines that an error includes.
const MAX_TAIL_LINES: usize = 40;

/// Reads the next line, or returns `None` at EOF.
pub(super) async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
    (length > 0).then(|| String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
}

/// Forwards a plugin's output to `tracing` if `PluginBinary::logs` is set, and otherwise discards it.
#[derive(Clone)]
pub(crate) struct Log(Option<ProviderSource>);

impl Log {
    pub(crate) fn new(binary: &PluginBinary) -> Self {
        Self(binary.logs.then(|| binary.source.clone()))
    }

    pub(crate) fn write_line(&self, line: &str) {
        let Some(provider) = &self.0 else { return };
        let entry: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        let line = lang::secrets::redact_text(line, lang::secrets::OutputKind::External);
        match entry.get("@level").and_then(serde_json::Value::as_str) {
            Some("error") => tracing::error!(target: "provider", %provider, "{line}"),
            Some("warn") => tracing::warn!(target: "provider", %provider, "{line}"),
            Some("info") => tracing::info!(target: "provider", %provider, "{line}"),
            Some("trace") => tracing::trace!(target: "provider", %provider, "{line}"),
            _ => tracing::debug!(target: "provider", %provider, "{line}"),
        }
    }

    pub(super) async fn forward_lines(self, mut reader: impl AsyncBufRead + Unpin) {
        while let Some(line) = read_line(&mut reader).await {
            self.write_line(&line);
        }
    }
}

/// The last lines of a plugin's stderr, for crash reports.
pub(super) struct Stderr(watch::Receiver<Tail>);

impl Stderr {
    pub(super) fn spawn_reader(stderr: ChildStderr, log: Log) -> Self {
        let (tail, receiver) = watch::channel(Tail::default());
        tokio::spawn(async move {
            let mut reader = BufReader::new(stderr);
            while let Some(line) = read_line(&mut reader).await {
                log.write_line(&line);
                tail.send_modify(|tail| tail.push(line));
            }
        });
        Self(receiver)
    }

    /// Waits until stderr has been read to EOF.
    pub(super) async fn wait_for_eof(&self) {
        let _ = self.0.clone().wait_for(|_| false).await;
    }

    /// Formats the last lines as a suffix for an error message. They may contain secrets once the plugin has
    /// received a request.
    pub(super) fn format_last_lines(&self) -> String {
        let tail = self.0.borrow();
        if tail.lines.is_empty() {
            return String::new();
        }
        format!(" It printed:\n\n{}", Vec::from(tail.lines.clone()).join("\n"))
    }

    /// Formats the start of a Go panic, if there was one. Log lines are excluded because they may contain secrets.
    pub(super) fn format_panic(&self) -> String {
        let panicked = self.0.borrow().panicked;
        if panicked { self.format_last_lines() } else { String::new() }
    }
}

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    panicked: bool,
}

impl Tail {
    fn push(&mut self, line: String) {
        if !self.panicked && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            *self = Self { lines: VecDeque::new(), panicked: true };
        }
        let is_log_entry = line.starts_with('{');
        if is_log_entry || (self.panicked && self.lines.len() == MAX_TAIL_LINES) {
            return;
        }
        if self.lines.len() == MAX_TAIL_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(line);
    }
}
