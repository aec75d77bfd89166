//! Tests for decoding one directory's files.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod deployments;
mod lock;
mod modules;
mod sources;
mod versions;

use lang::{Diagnostics, SourceFile};

fn build_files(texts: &[(&str, &str)]) -> Vec<config::File> {
    texts.iter().map(|(name, text)| SourceFile::new(*name, *text)).collect()
}

fn list_summaries(diagnostics: &Diagnostics) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| diagnostic.summary.as_str()).collect()
}
