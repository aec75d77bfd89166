//! Feature flags, which the merged files share, and which their locals may read.

use lang::{Diagnostic, Value};

use super::evaluation::Evaluation;
use super::export::build_null;
use super::frame::Frame;
use super::scope::Stage;
use super::section::Section;

impl Evaluation<'_> {
    /// Evaluates the features and then the locals of every file.
    pub fn evaluate_headers(&self) {
        let included = self.get_includes().iter().filter(|frame| frame.is_merged() || frame.is_exposed());
        // An included file cannot wait for a feature whose default reads that file.
        let (early, mut frames): (Vec<_>, Vec<_>) = included.partition(|frame| {
            !frame.is_merged() || (frame.is_exposed() && self.has_feature_reading_include())
        });
        for frame in early {
            self.evaluate_feature_blocks(frame);
            let _ = frame.features.set(self.build_features(&frame.get_feature_blocks()));
            self.evaluate_locals(frame);
        }
        frames.extend(self.autoinclude.iter().chain([&self.own]));
        frames.iter().for_each(|frame| self.evaluate_feature_blocks(frame));
        let features = self.build_features(&self.merge_frames(&Frame::get_feature_blocks));
        for frame in frames {
            let _ = frame.features.set(features.clone());
            self.evaluate_locals(frame);
        }
    }

    fn has_feature_reading_include(&self) -> bool {
        let attributes = self.own.file.root.iter_blocks("feature").flat_map(|block| &block.attributes);
        attributes
            .flat_map(|attribute| attribute.expr.collect_references())
            .any(|reference| reference.root == "include")
    }

    fn evaluate_feature_blocks(&self, frame: &Frame) {
        let is_feature = |block_type: &str, name: &str| block_type == "feature" || name == "feature";
        let blocks = self.build_scope(frame, Stage::Feature).evaluate_section(&frame.file.root, &is_feature);
        let _ = frame.feature_blocks.set(blocks);
    }

    /// Returns the `feature` variable for the blocks of `root`.
    fn build_features(&self, root: &Section) -> Value {
        Value::object(root.blocks.iter().map(|block| {
            let entries =
                [("name".into(), Value::string(&block.label)), ("value".into(), self.resolve_feature(block))];
            (block.label.clone(), Value::object(entries))
        }))
    }

    /// Returns the value of the `feature` block `block`, after overrides.
    pub fn resolve_feature(&self, block: &Section) -> Value {
        let (tree, name) = (self.request.tree, block.label.as_str());
        let default = block.get_value("default").cloned().unwrap_or_else(build_null);
        let find_variable = || {
            let mut assignments =
                tree.find_setting("FEATURE")?.rsplit(',').filter_map(|pair| pair.split_once('='));
            assignments.find(|(key, _)| key.trim() == name).map(|(_, text)| text.trim())
        };
        match tree.options().features.get(name).map(String::as_str).or_else(find_variable) {
            None if block.get_value("default").is_none()
                && !self.is_incomplete.get()
                && !tree.is_sandboxed() =>
            {
                let detail = format!("The feature {name:?} has no default, and the run does not set it.");
                self.report_error(Diagnostic::error("Missing feature value", detail).at(&block.span));
                default
            }
            None => default,
            Some(text) if default.as_bool().is_none() => Value::string(text),
            Some(text) if let Some(value) = config::environment::parse_bool(text) => value.into(),
            Some(text) => {
                let detail =
                    format!("The feature {name:?} has a bool default, so it cannot be set to {text:?}.");
                self.report_error(Diagnostic::error("Invalid feature value", detail).at(&block.span));
                default
            }
        }
    }
}
