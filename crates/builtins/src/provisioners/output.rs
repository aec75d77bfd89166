//! Splits command output into lines, and retains its tail for error messages.

use std::collections::VecDeque;

use lang::secrets::{OutputKind, redact_bytes};

/// Longer lines are split, which bounds memory use.
const MAX_LINE_BYTES: usize = 64 << 10;
/// The number of bytes retained from a split line, which may end with the prefix of a secret.
const OVERLAP_BYTES: usize = 16 << 10;
/// The approximate amount of output that an error message includes.
const TAIL_BYTES: usize = 8 << 10;

pub(super) struct OutputBuffer<'s> {
    /// `None` when the output is hidden.
    sink: Option<&'s (dyn Fn(&str) + Send + Sync)>,
    partial: Vec<u8>,
    tail: VecDeque<u8>,
}

impl<'s> OutputBuffer<'s> {
    pub fn new(sink: &'s (dyn Fn(&str) + Send + Sync), hidden: bool) -> Self {
        if hidden {
            sink("(output hidden, as the configuration holds a sensitive or ephemeral value)");
        }
        OutputBuffer { sink: (!hidden).then_some(sink), partial: Vec::new(), tail: VecDeque::new() }
    }

    /// Emits a status line that is not command output.
    pub fn emit_line(&self, line: &str) {
        if let Some(sink) = self.sink {
            sink(line);
        }
    }

    /// Appends `bytes` of command output, and emits each complete line.
    pub fn append_bytes(&mut self, bytes: &[u8]) {
        for chunk in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend(chunk);
            if chunk.ends_with(b"\n") {
                self.end_line();
            } else if self.partial.len() >= MAX_LINE_BYTES {
                self.emit_partial_line(OVERLAP_BYTES);
            }
        }
    }

    pub fn end_line(&mut self) {
        self.emit_partial_line(0);
    }

    /// Emits the pending line except for its last `retained_bytes`. Redaction precedes any truncation, here or in
    /// the tail.
    fn emit_partial_line(&mut self, retained_bytes: usize) {
        let mut line = redact_bytes(&self.partial, OutputKind::External).into_owned();
        self.partial = line.split_off(line.len().saturating_sub(retained_bytes));
        if !line.is_empty() {
            self.emit_line(String::from_utf8_lossy(&line).trim_end());
            self.tail.extend(line);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
    }

    /// Emits the pending line, and returns the tail of the output.
    pub fn into_tail(mut self) -> String {
        self.end_line();
        String::from_utf8_lossy(self.tail.make_contiguous()).trim_end().into()
    }
}
