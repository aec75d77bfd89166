//! `cairn render`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lang::{Type, Value};
use serde_json::Value as Json;
use terragrunt::language::{self, Outputs, Tree};
use terragrunt::stack::{self, Request, Settings};
use terragrunt::unit::{Preparer, UnitOptions};
use tokio::runtime::Handle;
use views::secrets::Secrets;

use crate::args::Render;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;

struct Renderer<'a> {
    session: &'a Session<'a>,
    args: &'a Render,
    tree: Tree,
    /// The stored outputs of each dependency that has been read.
    outputs: RefCell<BTreeMap<PathBuf, Value>>,
}

pub fn run_render(session: &Session<'_>, args: &Render) -> Result {
    let environment = session.build_options_without_events().environment;
    config::environment::register_credentials(&environment);
    let tree = Tree::new(language::Options {
        directory: crate::directory::find_logical_directory(session.global)?,
        environment,
        features: args.features.iter().cloned().collect(),
        cli_arguments: vec!["render".into()],
        ..Default::default()
    });
    let renderer = Renderer { session, args, tree, outputs: RefCell::default() };
    let directory = &renderer.tree.options().directory;
    let render = || match language::find_unit_file(directory) {
        Some(_) if !args.all => renderer.render_unit(directory),
        _ => renderer.render_tree(),
    };
    session.print_json(&session.block_on(async { tokio::task::block_in_place(render) })?)
}

impl Renderer<'_> {
    fn render_tree(&self) -> Result<Json> {
        let (directory, options) =
            (&self.tree.options().directory, self.session.build_options_without_events());
        let options =
            UnitOptions { environment: options.environment, install: options.install, ..Default::default() };
        let (mut documents, mut errors) = (serde_json::Map::new(), Vec::new());
        for unit in stack::list_units(&self.tree, "render", &Preparer::new(directory, options))? {
            match self.render_unit(&unit) {
                Ok(document) => {
                    drop(documents.insert(language::get_relative_path(directory, &unit), document))
                }
                Err(Error::Diagnostics(diagnostics)) => errors.extend(diagnostics),
                Err(error) => return Err(error),
            }
        }
        match (errors.is_empty(), documents.is_empty()) {
            (false, _) => Err(errors.into()),
            (true, true) => Err(Error::new(
                "No Terragrunt unit",
                "There is no terragrunt.hcl at or below this directory.",
            )),
            (true, false) => Ok(Json::Object(documents)),
        }
    }

    fn render_unit(&self, directory: &Path) -> Result<Json> {
        let read_error = RefCell::new(None);
        let result = self.tree.render_unit(directory, &|dependency| {
            self.read_outputs(dependency).map(Outputs::Stored).unwrap_or_else(|error| {
                read_error.replace(Some(error));
                Outputs::Actual(Value::unknown(Type::Dynamic))
            })
        });
        match read_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(convert_to_json(&result?, self.args.reveal.to_secrets_policy())),
        }
    }

    fn read_outputs(&self, directory: &Path) -> Result<Value> {
        if self.args.mock_outputs {
            return Ok(Value::object([]));
        }
        if let Some(outputs) = self.outputs.borrow().get(directory) {
            return Ok(outputs.clone());
        }
        let settings = Settings { features: self.tree.options().features.clone(), ..Settings::default() };
        let request = Request { settings, ..Request::default() };
        let storage = Handle::current().block_on(stack::open_storage(
            directory,
            self.session.build_options(),
            request,
        ))?;
        let store =
            storage.open_stores().and_then(|stores| stores.get_store(backends::terraform::DEFAULT_WORKSPACE));
        let store = store.with_summary("Cannot open the state")?;
        let state = Handle::current().block_on(store.read_state()).with_summary("Cannot read the state")?;
        let component = state.components.get(&stackaddrs::ComponentInstance::from_unit_path("."));
        let outputs =
            Value::object(component.into_iter().flat_map(|component| component.record.outputs.clone()));
        self.outputs.borrow_mut().insert(directory.into(), outputs.clone());
        Ok(outputs)
    }
}

fn convert_to_json(value: &Value, secrets: Secrets) -> Json {
    match (value.entries(), value.elements()) {
        _ if secrets.is_hidden(value) => lang::secrets::PLACEHOLDER.into(),
        (Some(entries), _) => Json::Object(
            entries.iter().map(|(key, value)| (key.to_string(), convert_to_json(value, secrets))).collect(),
        ),
        (_, Some(elements)) => {
            Json::Array(elements.iter().map(|element| convert_to_json(element, secrets)).collect())
        }
        _ => lang::codec::json::to_untyped_json(value),
    }
}
