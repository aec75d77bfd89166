//! Checks that the configuration declares the destination of a state command.
//!
//! Only local files are parsed, so the checks do not require `init`. Unreadable files are skipped.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use config::stack::Stack;
use config::{File, FileKind, Source};
use lang::{Diagnostic, SourceFile, Str};
use stackaddrs::{Call, ComponentInstance};
use state::{Edit, Write};

use crate::error::Result;

pub const FORCE_ADVICE: &str = "Pass --force if that is intended.";

/// Fails if `edit` writes to a component instance that the configuration in `directory` cannot have.
pub fn check_components(directory: &Path, edit: &Edit, is_root_module: bool) -> Result {
    let targets = edit.objects.iter().map(|(from, to)| &to.as_ref().unwrap_or(from).component);
    let mut targets = BTreeSet::from_iter(targets);
    if targets.is_empty() {
        // A component with outputs and no object.
        targets.extend(edit.writes.iter().find_map(|write| match write {
            Write::Component(addr, Some(_)) => Some(addr),
            _ => None,
        }));
    }
    let mut parsed = ParsedStacks::new();
    for addr in targets {
        // A stack's `moved` blocks start from `component.main`, and its plan fails until they claim every object.
        let problem = if addr.is_main() {
            None
        } else if is_root_module {
            Some("a root module has only component.main".into())
        } else {
            find_problem(&mut parsed, directory, addr)
        };
        if let Some(problem) = problem {
            let detail = format!("The objects would go to {addr}, but {problem}. {FORCE_ADVICE}");
            return Err(Diagnostic::error("Undeclared component", detail).into());
        }
    }
    Ok(())
}

/// Fails if the deployment files in `directory` do not declare `name`.
pub fn check_deployment(directory: &Path, name: &str) -> Result {
    let declared = install::summarize_project(directory)?
        .deployments
        .unwrap_or_else(|| vec![config::DEFAULT_DEPLOYMENT.into()]);
    if declared.iter().any(|candidate| candidate == name) {
        return Ok(());
    }
    let detail = format!("No deployment block is named {name:?}. {FORCE_ADVICE}");
    Err(Diagnostic::error("Undeclared deployment", detail)
        .with_suggestion(name, declared.iter().map(Str::as_str))
        .into())
}

type ParsedStacks = std::collections::BTreeMap<PathBuf, Option<Stack>>;

fn find_problem(
    parsed: &mut ParsedStacks,
    root_directory: &Path,
    addr: &ComponentInstance,
) -> Option<String> {
    let mut directory = root_directory.to_owned();
    let component_call = Call::new(addr.name.clone(), addr.key.clone());
    let stack_calls = addr.stack.steps().iter().map(|call| ("stack", call));
    for (kind, call) in stack_calls.chain([("component", &component_call)]) {
        let stack = parsed
            .entry(directory.clone())
            .or_insert_with_key(|directory| parse_stack(directory))
            .as_ref()?;
        if is_refactored(stack, kind, call) {
            return None;
        }
        let block = match kind {
            "stack" => stack.stacks.get(&call.name).map(|block| (block.for_each.is_some(), &block.source)),
            _ => stack.components.get(&call.name).map(|block| (block.for_each.is_some(), &block.source)),
        };
        let name = &call.name;
        match (block, call.key.is_some()) {
            (None, _) => return Some(format!("no {kind} block is named {:?}", name.as_str())),
            (Some((true, _)), false) => {
                return Some(format!("{kind}.{name} has for_each, and so needs a key"));
            }
            (Some((false, _)), true) => {
                return Some(format!("{kind}.{name} has no for_each, and so takes no key"));
            }
            (Some((_, source)), _) => match &source.source {
                Source::Local(path) => directory.push(path),
                Source::Remote { .. } => return None,
            },
        }
    }
    None
}

/// Returns whether the `from` address of a `removed` or `moved` block in `stack` starts with `call`.
fn is_refactored(stack: &Stack, kind: &str, call: &Call) -> bool {
    let removed = stack.removed.iter().map(|block| {
        (
            block.from.stacks.first().map(|step| &step.name),
            block.from.component.as_ref().map(|step| &step.name),
        )
    });
    let moved = stack.moved.iter().map(|block| {
        (
            block.from.stacks.first().map(|step| &step.name),
            block.from.component.as_ref().map(|step| &step.name),
        )
    });
    removed.chain(moved).any(|(stack_name, component_name)| match stack_name {
        Some(name) => kind == "stack" && *name == call.name,
        None => kind == "component" && component_name == Some(&call.name),
    })
}

fn parse_stack(directory: &Path) -> Option<Stack> {
    let files = read_files(directory, FileKind::Stack).filter(|files| !files.is_empty())?;
    Some(Stack::parse(&files).0).filter(|stack| !stack.incomplete)
}

pub fn read_files(directory: &Path, kind: FileKind) -> Option<Vec<File>> {
    let names = config::list_files(directory, |name| FileKind::from_path(name) == Some(kind)).ok()?;
    let read = |name: String| {
        let text = config::read_text(directory, &name).ok()?;
        Some(SourceFile::new(name, text))
    };
    names.into_iter().map(read).collect()
}
