//! Runs the expression cases through the binary, each as a root output in a file of its own.
//!
//! A batch is planned until the plan succeeds. After each failed plan, the cases with errors are recorded and removed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::Result;

const SENSITIVE_OUTPUT: &str = "Output refers to sensitive values";

/// The cases of one `.jsonl` file, by output name.
struct Batch {
    directory: tempfile::TempDir,
    cases: BTreeMap<String, Value>,
    /// The actual result of each case so far, in the format of the recorded results.
    results: BTreeMap<String, Value>,
}

pub fn list_case_files(corpus: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(corpus)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    Ok(paths)
}

pub fn check_case_file(corpus: &Path, path: &Path) -> Result<()> {
    let mut batch = Batch::from_case_file(corpus, path)?;
    while !batch.try_plan()? {}
    batch.read_plan()?;
    let kept_sensitive = fs::read_to_string(corpus.join("kept-sensitive.txt"))?;
    let mut differences = Vec::new();
    for (name, case) in &batch.cases {
        let mut expected = build_expected_result(case);
        if kept_sensitive.lines().any(|id| case["id"] == id) {
            expected["sensitive"] = true.into();
        }
        let actual = &batch.results[name];
        // Cairn's syntax error messages differ from Terraform's.
        let has_syntax_error = || lang::parse_expression("case.tf", get_text(&case["expr"])).is_err();
        let is_syntax_error =
            expected["error"].is_string() && actual["error"].is_string() && has_syntax_error();
        if *actual != expected && !is_syntax_error {
            differences
                .push(format!("{} {}\n  expected {expected}\n  actual   {actual}", case["id"], case["expr"]));
        }
    }
    match differences.len() {
        0 => Ok(()),
        count => {
            Err(format!("{}\n{count} of {} cases disagree", differences.join("\n"), batch.cases.len()).into())
        }
    }
}

impl Batch {
    fn from_case_file(corpus: &Path, path: &Path) -> Result<Self> {
        let mut cases = BTreeMap::new();
        for (index, line) in fs::read_to_string(path)?.lines().enumerate() {
            cases.insert(format!("case_{index:04}"), serde_json::from_str(line)?);
        }
        let results = cases.keys().map(|name| (name.clone(), json!({}))).collect();
        let batch = Self { directory: tempfile::tempdir()?, cases, results };
        for entry in walkdir::WalkDir::new(corpus.join("files")) {
            let entry = entry?;
            let copy = batch.directory.path().join(entry.path().strip_prefix(corpus)?);
            if entry.file_type().is_dir() { fs::create_dir(copy)? } else { _ = fs::copy(entry.path(), copy)? }
        }
        fs::write(batch.directory.path().join("scope.tf"), build_scope(corpus)?)?;
        batch.cases.keys().try_for_each(|name| batch.write_case(name, false))?;
        Ok(batch)
    }

    /// The loop binds `var` to the scope. `jsonencode` formats numbers as in the recorded results.
    fn write_case(&self, name: &str, is_sensitive: bool) -> Result<()> {
        let expression = get_text(&self.cases[name]["expr"]);
        let text = format!(
            "output \"{name}\" {{\n  sensitive = {is_sensitive}\n  \
             value = [for v in [for var in local.scope : (\n{expression}\n)] : [v, try(jsonencode(v), null)]][0]\n}}\n"
        );
        Ok(fs::write(self.directory.path().join(format!("{name}.tf")), text)?)
    }

    /// Returns whether the command succeeded, and the JSON documents that it printed.
    fn run_cairn(&self, arguments: &[&str]) -> Result<(bool, Vec<Value>)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cairn"));
        command.current_dir(self.directory.path()).args(arguments).arg("--json").stdin(Stdio::null());
        let output = command.env("CAIRN_CACHE_DIR", self.directory.path().join("cache")).output()?;
        let documents = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        Ok((output.status.success(), documents.collect::<serde_json::Result<_>>()?))
    }

    /// Returns false after it has deleted each case that failed, or declared it sensitive.
    fn try_plan(&mut self) -> Result<bool> {
        let (has_succeeded, events) = self.run_cairn(&["plan", "--out", "saved.plan"])?;
        let mut first_errors = BTreeMap::new();
        for error in events
            .iter()
            .map(|event| &event["diagnostic"])
            .filter(|diagnostic| diagnostic["severity"] == "error")
        {
            let name = get_text(&error["range"]["filename"]).trim_end_matches(".tf");
            first_errors.entry(name).or_insert(error);
        }
        if !has_succeeded && first_errors.is_empty() {
            return Err("the plan failed without an error".into());
        }
        for (name, error) in first_errors {
            let result =
                self.results.get_mut(name).ok_or_else(|| format!("error outside any case: {error}"))?;
            if error["summary"] == SENSITIVE_OUTPUT && result["sensitive"].is_null() {
                result["sensitive"] = true.into();
                self.write_case(name, true)?;
            } else {
                *result = json!({"error": get_error_family(get_text(&error["summary"]))});
                fs::remove_file(self.directory.path().join(format!("{name}.tf")))?;
            }
        }
        Ok(has_succeeded)
    }

    fn read_plan(&mut self) -> Result<()> {
        let (_, mut documents) =
            self.run_cairn(&["show", "saved.plan", "--show-sensitive", "--component", "component.main"])?;
        let plan = documents.pop().unwrap_or_default();
        for (name, result) in self.results.iter_mut().filter(|(_, result)| result["error"].is_null()) {
            let change = &plan["output_changes"][name];
            if let Some(text) = change["after"][1].as_str() {
                result["value"] = serde_json::from_str(text)?;
                result["type"] = plan["planned_values"]["outputs"][name]["type"][1][0].clone();
            } else {
                result["value"] = remove_null_attributes(&change["after"][0]);
                result["unknown"] = change["after_unknown"][0].clone();
            }
        }
        Ok(())
    }
}

/// A JSON plan has no type for a value with unknown parts, and omits its unknown attributes.
fn build_expected_result(case: &Value) -> Value {
    if let Some(summary) = case["error"].as_str() {
        return json!({"error": get_error_family(summary)});
    }
    let mut result = match case.get("unknown") {
        Some(mask) => json!({"value": remove_null_attributes(&case["value"]), "unknown": mask}),
        None => json!({"value": case["value"], "type": case["type"]}),
    };
    if case["sensitive"] == true {
        result["sensitive"] = true.into();
    }
    result
}

fn remove_null_attributes(value: &Value) -> Value {
    match value {
        Value::Array(elements) => elements.iter().map(remove_null_attributes).collect(),
        Value::Object(attributes) => {
            let present = attributes.iter().filter(|(_, value)| !value.is_null());
            present.map(|(name, value)| (name.as_str(), remove_null_attributes(value))).collect()
        }
        _ => value.clone(),
    }
}

/// Maps equivalent error summaries to one. Cairn attributes an error to an argument whenever possible,
/// and to a provider only if the call names one.
fn get_error_family(summary: &str) -> &str {
    match summary {
        "Invalid function argument" | "Not enough function arguments" | "Too many function arguments" => {
            "Error in function call"
        }
        "Unknown provider function" => "Call to unknown function",
        _ => summary,
    }
}

/// `var.once` is unknown during validation, so only the plan evaluates the cases.
fn build_scope(corpus: &Path) -> Result<String> {
    let variables: BTreeMap<String, Value> = serde_json::from_slice(&fs::read(corpus.join("scope.json"))?)?;
    let mut bindings = String::new();
    for (name, variable) in variables {
        let source = match variable.get("value") {
            Some(value) => json!(value.to_string()).to_string().replace("${", "$${").replace("%{", "%%{"),
            None => "timestamp()".into(),
        };
        let function = if variable["sensitive"] == true { "sensitive" } else { "" };
        let constraint = format_constraint(&variable["type"]);
        bindings += &format!("{name} = {function}(convert(jsondecode({source}), {constraint}))\n");
    }
    Ok(format!(
        "variable \"once\" {{ default = [0] }}\nlocals {{\nscope = [for _ in var.once : {{\n{bindings}}}]\n}}\n"
    ))
}

/// Formats a cty JSON type as a type constraint.
fn format_constraint(ty: &Value) -> String {
    match (ty[0].as_str(), &ty[1]) {
        (Some("object"), Value::Object(attributes)) => {
            let attributes: Vec<_> =
                attributes.iter().map(|(name, ty)| format!("{name} = {}", format_constraint(ty))).collect();
            format!("object({{{}}})", attributes.join(", "))
        }
        (Some("tuple"), Value::Array(elements)) => {
            format!("tuple([{}])", elements.iter().map(format_constraint).collect::<Vec<_>>().join(", "))
        }
        (Some(kind), element) => format!("{kind}({})", format_constraint(element)),
        (None, _) if ty == "dynamic" => "any".into(),
        (None, _) => get_text(ty).into(),
    }
}

fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
