//! Unit tests of single language features. `_test_only_global.NAME` injects the input values.

mod blocks;
mod cycles;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Diagnostic, Host, Marks, Phase, Type, Value};
use parking_lot::Mutex;
use state::{PlanMode, Values};
use testsupport::TestDirectory;

use super::{Main, PhaseContext, PlanContext};
use crate::digests::Digests;
use crate::{EventKind, Events, Options, Project};

/// A stack in the plan phase, with no state. Only what an expression needs is evaluated.
struct Fixture {
    directory: TestDirectory,
    globals: Values,
}

impl Fixture {
    fn new(files: &str) -> Self {
        let directory = TestDirectory::new();
        directory.write_files(files);
        Self { directory, globals: Values::new() }
    }

    fn with_global(mut self, name: &str, value: Value) -> Self {
        self.globals.insert(name.into(), value);
        self
    }

    #[track_caller]
    fn get_value(&self, expression: &str) -> Value {
        self.evaluate_expression(expression).unwrap()
    }

    /// The summary and line of each error.
    #[track_caller]
    fn get_errors(&self, expression: &str) -> Vec<String> {
        let get_line = |error: &Diagnostic| error.span.as_ref().map_or(0, |span| span.start().line);
        let errors = self.evaluate_expression(expression).unwrap_err();
        errors.iter().map(|error| format!("{}: {}", get_line(error), error.summary)).collect()
    }

    #[tokio::main(flavor = "current_thread")]
    async fn evaluate_expression(&self, expression: &str) -> Result<Value, Vec<Diagnostic>> {
        let errors = Arc::new(Mutex::new(Vec::new()));
        let recorded_errors = errors.clone();
        let events = Events::new(move |event| match event.kind {
            EventKind::Diagnostic(diagnostic) if diagnostic.is_error() => {
                recorded_errors.lock().push(diagnostic)
            }
            _ => {}
        });
        let options = Options { events, cache_dir: None, ..Options::default() };
        let result = async {
            let main = self.create_evaluator(&Project::load(self.directory.resolve_path(""), options).await?);
            main.run_to_completion(
                main.evaluate_in_scope(None, &lang::parse_expression("test", expression).unwrap()),
            )
            .await
        };
        result.await.map_err(|_| errors.lock().clone())
    }

    fn create_evaluator(&self, project: &Project) -> Arc<Main> {
        let work = PhaseContext::Plan(Box::new(PlanContext::new(
            PlanMode::Normal,
            Digests::new(project, &"test".into(), &[]),
        )));
        let host = Host::new(self.directory.resolve_path(""), Phase::Plan, None);
        let environment = project.create_environment("test".into(), host, BTreeMap::new());
        let (tree, reporter) = (project.get_tree().clone(), project.0.reporter.clone());
        let main = Main::new(work, tree, environment, reporter, Arc::default(), Default::default());
        Arc::new(Main { globals: self.globals.clone(), ..main })
    }
}

fn evaluate_constant(expression: &str) -> Value {
    lang::eval_constant(&lang::parse_expression("test", expression).unwrap()).unwrap()
}

fn create_string_set(names: &[&str]) -> Value {
    Value::set(Type::String, names.iter().copied().map(Value::string).collect())
}

fn create_ephemeral_string(text: &str) -> Value {
    Value::string(text).marked(Marks::EPHEMERAL)
}
