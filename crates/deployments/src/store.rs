//! `store` blocks: values from a tfvars file or the environment.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use config::deploy::{Category, StoreKind};
use config::settings::Settings;
use config::tfvars::Assignment;
use lang::{Diagnostic, Diagnostics, Marks, Phase, Quoted, Span, Str, Type, Value};

use crate::ProjectHost;
use crate::evaluation::Evaluation;
use crate::name::{Name, StoreKey};
use crate::variables::{find_variable, to_shell_name};

/// The stores that one evaluation has opened, by type and label.
#[derive(Default)]
pub(crate) struct OpenStores(HashMap<(Str, Str), Result<Option<Store>, Diagnostics>>);

/// The sources of one store's values, in lookup order.
struct Store {
    file: Option<Str>,
    assignments: BTreeMap<Str, Assignment>,
    /// The prefixes of the environment variables that supply keys.
    prefixes: Vec<String>,
}

/// Returns the path of each file that is bound to a varset or named by a `tfvars` store. Errors are ignored.
pub fn list_store_files(project: &dyn ProjectHost) -> Vec<Str> {
    let settings = Settings::read(project.get_directory());
    let mut paths: Vec<Str> =
        settings.map(|settings| settings.varsets.into_values().collect()).unwrap_or_default();
    let mut evaluation = Evaluation::new(project, Phase::Validate);
    for store in evaluation.files.stores.values() {
        if let StoreKind::Tfvars { path } = &store.kind {
            paths
                .extend(evaluation.evaluate_expression(path).ok().and_then(|path| path.as_string().cloned()));
        }
    }
    paths
}

impl StoreKey {
    pub fn get_marks(&self) -> Marks {
        match (&*self.store.0, self.is_stable) {
            ("varset", false) => Marks::SENSITIVE | Marks::EPHEMERAL,
            ("varset", true) => Marks::SENSITIVE,
            _ => Marks::NONE,
        }
    }
}

impl OpenStores {
    /// Returns the value that `read` names. A missing key is reported at `span`.
    pub fn read_value(
        &mut self,
        evaluation: &Evaluation<'_>,
        read: &StoreKey,
        span: &Span,
    ) -> Result<Value, Diagnostics> {
        let opened = self.0.entry(read.store.clone()).or_insert_with(|| Store::open(evaluation, &read.store));
        let Some(store) = opened.as_ref().map_err(Clone::clone)? else {
            return Ok(Value::unknown(Type::Dynamic));
        };
        let environment = evaluation.project.get_environment();
        let value = match &read.key {
            Some(key) => store
                .get(key, environment)
                .ok_or_else(|| vec![store.build_missing_key_error(read, key).at(span)])?,
            None => store.get_all_values(environment),
        };
        Ok(value.with_marks(read.get_marks()))
    }
}

impl Store {
    fn open(evaluation: &Evaluation<'_>, id: &(Str, Str)) -> Result<Option<Self>, Diagnostics> {
        let Some(decl) = evaluation.files.stores.get(id) else { return Ok(None) };
        let (file, prefixes) = match &decl.kind {
            StoreKind::Tfvars { path } => {
                let Some(path) = evaluation.evaluate_string_argument(path)? else { return Ok(None) };
                (Some(path), Vec::new())
            }
            StoreKind::Varset { set, category } => {
                let Some(set) = evaluation.evaluate_string_argument(set)? else { return Ok(None) };
                let bindings = &Settings::read(evaluation.project.get_directory())?.varsets;
                let default_prefix = if *category == Category::Terraform { "TF_VAR_" } else { "" };
                let prefixes = vec![format!("CAIRN_STORE_{}_", decl.label), default_prefix.to_owned()];
                (bindings.get(&decl.label).or(bindings.get(&set)).cloned(), prefixes)
            }
        };
        let assignments =
            file.as_ref().map(|file| config::tfvars::read_file(evaluation.project.get_directory(), file));
        Ok(Some(Self { assignments: assignments.transpose()?.unwrap_or_default(), file, prefixes }))
    }

    fn get(&self, key: &str, environment: &BTreeMap<String, String>) -> Option<Value> {
        let in_environment = |prefix| find_variable(environment, &format!("{prefix}{key}"));
        let in_file = self.assignments.get(key).map(|assignment| assignment.value.clone());
        in_file.or_else(|| {
            self.prefixes.iter().find_map(in_environment).map(|text| Value::string(text.as_str()))
        })
    }

    /// Returns all values as an object, for a reference whose key is computed.
    fn get_all_values(&self, environment: &BTreeMap<String, String>) -> Value {
        let mut keys: BTreeSet<&str> = self.assignments.keys().map(|key| &**key).collect();
        for prefix in self.prefixes.iter().flat_map(|prefix| [prefix.clone(), to_shell_name(prefix)]) {
            keys.extend(environment.keys().filter_map(|name| name.strip_prefix(&prefix)));
        }
        Value::object(keys.into_iter().filter_map(|key| Some((key.into(), self.get(key, environment)?))))
    }

    fn build_missing_key_error(&self, read: &StoreKey, key: &str) -> Diagnostic {
        let name = Name::Store(read.clone());
        let variables: Vec<_> =
            self.prefixes.iter().map(|prefix| to_shell_name(&format!("{prefix}{key}"))).collect();
        let variables = variables.join(" or ");
        let detail = match &self.file {
            Some(file) if self.prefixes.is_empty() => {
                format!("{name} is not in {file}. Add `{key} = \"…\"` to it.")
            }
            Some(file) => format!(
                "{name} is not in {file}, nor in the environment as {variables}. Set one of those, or add \
                 `{key} = \"…\"` to the file."
            ),
            None => format!(
                "{name} is not in the environment as {variables}, and no file is bound to the store. Set one of \
                 those, or write `{key} = \"…\"` in a file and name it in {}:\n\n  varset {} {{\n    file = \
                 \"secrets.tfvars\"\n  }}",
                Settings::FILE_NAME,
                Quoted(&read.store.1)
            ),
        };
        Diagnostic::error("Missing store value", detail)
    }
}
