//! Evaluates references a second time, with the ephemeral outputs that they read opened.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::ready;
use lang::{Expr, ExprKind, Failed, Str, Value};
use stackaddrs::{Key, Referenceable, StackReference};

use super::reads::{Read, ReadPath, is_known_at, may_select, select_read_entries};
use crate::eval::call::StackCall;
use crate::eval::component::Component;
use crate::eval::scope::{ResolvedValues, Scope};
use crate::eval::stack::StackId;
use crate::eval::{Main, Pending, join_results};
use crate::tree::Block;

/// The names that lead to one output in the value of a block: the instance key, if any, and the output's name.
type OutputPath = Vec<Str>;

impl Main {
    /// Whether a second evaluation may make more of `value` known.
    pub(in crate::eval) fn may_contain_placeholder(&self, value: &Value) -> bool {
        self.tree.has_ephemeral_outputs && !self.is_validating() && !value.is_wholly_known()
    }
}

impl Scope {
    /// Evaluates `expr` with every ephemeral output that it reads opened.
    pub async fn open_expression(&self, main: &Arc<Main>, expr: &Expr) -> Result<Value, Failed> {
        self.open_reads_of_expression(main, expr, Read::collect_from_expression(expr)).await
    }

    /// Evaluates `expr` with the ephemeral outputs that `reads` select opened.
    pub async fn open_reads_of_expression(
        &self,
        main: &Arc<Main>,
        expr: &Expr,
        reads: Vec<Read>,
    ) -> Result<Value, Failed> {
        let bound = self.resolve_references(main, &expr.collect_references()).await?;
        self.evaluate_with_values(main, &self.open_reads(main, bound, reads).await?, expr).await
    }

    /// Replaces the placeholders in `bound` that `reads` select. Unless there are none, `reads` must cover every
    /// reference that is then evaluated.
    pub async fn open_reads(
        &self,
        main: &Arc<Main>,
        mut bound: ResolvedValues,
        reads: Vec<Read>,
    ) -> Result<ResolvedValues, Failed> {
        let mut paths_by_target = BTreeMap::<Referenceable, (Vec<ReadPath>, Vec<ReadPath>)>::new();
        for read in reads {
            let Ok(StackReference { target, .. }) = StackReference::from_reference(&read.reference) else {
                continue;
            };
            let Some(value) = bound.get(&target).filter(|value| !value.is_wholly_known()) else { continue };
            let path = read.evaluate_path(main, self, &bound, &target).await;
            let (opened_paths, other_paths) = paths_by_target.entry(target).or_default();
            if read.opens_outputs && !is_known_at(value, &path) { opened_paths } else { other_paths }
                .push(path);
        }
        let mut futures = Vec::new();
        for (target, (paths, other_paths)) in
            paths_by_target.into_iter().filter(|(_, (paths, _))| !paths.is_empty())
        {
            let Some(value) = bound.remove(&target) else { continue };
            // Each instance of a reader would otherwise copy all instances of the block that it reads.
            let value = select_read_entries(&value, paths.iter().chain(&other_paths)).unwrap_or(value);
            let opened = self.open_target(main, &target, value, paths);
            futures.push(async move { Ok((target, opened.await?)) });
        }
        bound.extend(join_results::<_, Vec<_>>(futures).await?);
        Ok(bound)
    }

    /// Returns `value`, the ordinary value of `target`, with at least the parts at `paths` opened.
    fn open_target<'a>(
        &'a self,
        main: &'a Arc<Main>,
        target: &Referenceable,
        value: Value,
        paths: Vec<ReadPath>,
    ) -> Pending<'a, Value> {
        let stack = main.get_stack(self.stack);
        match target {
            Referenceable::Local(name) if let Some(local) = stack.locals.get(name) => local.open_value(main),
            Referenceable::Variable(name) if let Some(variable) = stack.variables.get(name) => {
                variable.open_value(main)
            }
            Referenceable::Component(name) if let Some(component) = stack.components.get(name) => {
                open_component(main, component, value, paths).boxed()
            }
            Referenceable::StackCall(name) if let Some(call) = stack.calls.get(name) => {
                open_stack_call(main, call, value, paths).boxed()
            }
            Referenceable::EachValue => self.open_each_value(main, value, paths).boxed(),
            _ => ready(Ok(value)).boxed(),
        }
    }

    async fn open_each_value(
        &self,
        main: &Arc<Main>,
        value: Value,
        paths: Vec<ReadPath>,
    ) -> Result<Value, Failed> {
        let each = self.each.as_ref();
        let Some((expr, key)) = each.and_then(|each| each.for_each.as_ref().zip(each.key.as_string())) else {
            return Ok(value);
        };
        let mut reads = Vec::new();
        // With `for_each = component.NAME`, only the outputs of this key's instance are read.
        if matches!(expr.kind, ExprKind::Variable(_)) {
            for path in paths {
                for mut read in Read::collect_from_expression(expr) {
                    read.append_path([Some(key.clone())].into_iter().chain(path.iter().cloned()));
                    reads.push(read);
                }
            }
        } else {
            reads = Read::collect_from_expression(expr);
        }
        let collection = Self::from_stack(self.stack).open_reads_of_expression(main, expr, reads).await?;
        Ok(collection.get(key).cloned().unwrap_or(value))
    }
}

/// Returns the reads in the `inputs` of `block`, which `stack` declares. Only those that may affect the variable `name`
/// open outputs.
pub(in crate::eval) fn select_reads(main: &Main, stack: StackId, block: &Block, name: &Str) -> Vec<Read> {
    let references = block.get_input_references(&main.get_stack(stack).config.decl);
    let mut reads: Vec<_> = block.inputs.iter().flat_map(Read::collect_from_expression).collect();
    for read in &mut reads {
        read.opens_outputs = !references.sets_other_variable(&read.reference, name);
    }
    reads
}

async fn open_component(
    main: &Arc<Main>,
    component: &Arc<Component>,
    value: Value,
    paths: Vec<ReadPath>,
) -> Result<Value, Failed> {
    let instances = component.get_instances(main).await?;
    let outputs = &component.config.program.module().outputs;
    let mut futures = Vec::new();
    for instance in select_instances(&instances, &value, |instance| instance.addr.key.as_ref()) {
        for name in outputs.values().filter(|decl| decl.ephemeral).map(|decl| &decl.name) {
            if let Some(path) = find_selected_output(&paths, instance.addr.key.as_ref(), name) {
                futures.push(async move { Ok((path, instance.open_output(main, name).await?)) });
            }
        }
    }
    Ok(replace_outputs(&value, &[], &join_results(futures).await?))
}

async fn open_stack_call(
    main: &Arc<Main>,
    call: &Arc<StackCall>,
    value: Value,
    paths: Vec<ReadPath>,
) -> Result<Value, Failed> {
    let instances = call.get_instances(main).await?;
    let get_key = |id: &StackId| main.get_stack(*id).addr.steps().last().and_then(|step| step.key.as_ref());
    let mut futures = Vec::new();
    for id in select_instances(&instances, &value, get_key) {
        for (name, output) in &main.get_stack(*id).outputs {
            if let Some(path) = find_selected_output(&paths, get_key(id), name) {
                futures.push(async move { Ok((path, output.open_value(main).await?)) });
            }
        }
    }
    Ok(replace_outputs(&value, &[], &join_results(futures).await?))
}

/// Returns those of a block's `instances`, which are sorted by key, that its `value` contains.
fn select_instances<'a, T>(
    instances: &'a [T],
    value: &Value,
    get_key: impl Fn(&'a T) -> Option<&'a Key>,
) -> Vec<&'a T> {
    let find_instance = |(name, _): &(Str, Value)| {
        instances.get(
            instances
                .binary_search_by(|instance| get_key(instance).and_then(Key::as_str).cmp(&Some(name)))
                .ok()?,
        )
    };
    match (instances, value.entries()) {
        (_, None) => Vec::new(),
        ([only], _) if get_key(only).is_none() => vec![only],
        (_, Some(entries)) => entries.iter().filter_map(find_instance).collect(),
    }
}

/// Returns the path of the output `name` of the instance `key`, if one of `paths` may select it.
fn find_selected_output(paths: &[ReadPath], key: Option<&Key>, name: &Str) -> Option<OutputPath> {
    let key = match key {
        Some(Key::Str(key)) => Some(key),
        Some(_) => return None,
        None => None,
    };
    let names = || key.into_iter().chain([name]);
    paths.iter().any(|path| may_select(path, names())).then(|| names().cloned().collect())
}

/// Returns `value`, which is at `prefix` in the value of a block, with `outputs` substituted.
fn replace_outputs(value: &Value, prefix: &[Str], outputs: &BTreeMap<OutputPath, Value>) -> Value {
    match outputs.range(prefix.to_vec()..).next() {
        Some((path, output)) if path == prefix => output.clone(),
        Some((path, _)) if path.starts_with(prefix) => value.map_children(|step, child| {
            let path: OutputPath = prefix.iter().chain(step.name()).cloned().collect();
            replace_outputs(child, &path, outputs)
        }),
        _ => value.clone(),
    }
}
