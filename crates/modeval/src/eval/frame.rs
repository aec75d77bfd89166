//! Module instances, and navigation between them.

use std::collections::BTreeSet;
use std::sync::Arc;

use lang::Value;
use parking_lot::Mutex;
use promising::Promise;
use stackaddrs::{Call, Key, ModuleInstance};

use super::{EvalContext, Expansion, Outcome, Presence, RepetitionData};
use crate::Program;
use crate::program::{Item, ModuleId, NodeId};

/// One instance of one module, holding a promise for each of its declarations.
pub(crate) struct Frame {
    pub module: ModuleId,
    /// A wildcard key denotes a placeholder for unknown instances.
    pub addr: ModuleInstance,
    pub(super) parent: Option<Arc<Frame>>,
    /// The values of `count` or `each` in the arguments of the module call.
    pub(super) each: RepetitionData,
    first_node: NodeId,
    promises: Box<[NodePromises]>,
    /// In the root frame of a refresh-only plan: the blocks whose values omit instances not created yet.
    pub(super) uncreated_blocks: Mutex<BTreeSet<NodeId>>,
}

#[derive(Default)]
pub(super) struct NodePromises {
    pub value: Promise<Outcome<Value>>,
    pub expansion: Promise<Outcome<Expansion>>,
}

impl Frame {
    /// Creates a frame with no parent: the root, or a module evaluated in isolation.
    pub fn new_detached(program: &Program, module: ModuleId) -> Self {
        let nodes = program.modules[module].nodes.clone();
        Self {
            module,
            addr: program.modules[module].path.to_unkeyed_instance(),
            parent: None,
            each: RepetitionData::None,
            first_node: nodes.start,
            promises: nodes.map(|_| NodePromises::default()).collect(),
            uncreated_blocks: Mutex::default(),
        }
    }

    pub(super) fn get_promises(&self, node: NodeId) -> &NodePromises {
        &self.promises[node - self.first_node]
    }
}

impl EvalContext {
    pub fn with_frame(&self, frame: Arc<Frame>) -> Self {
        Self { run: self.run.clone(), frame, is_advisory: false }
    }

    pub fn with_detached_frame(&self, module: ModuleId) -> Self {
        self.with_frame(Arc::new(Frame::new_detached(self.program(), module)))
    }

    pub fn get_parent(&self) -> Option<Self> {
        Some(self.with_frame(self.frame.parent.clone()?))
    }

    pub fn get_root(&self) -> Self {
        std::iter::successors(Some(self.clone()), Self::get_parent).last().unwrap_or_else(|| self.clone())
    }

    /// Returns the instance `key` of `call`, creating its frame on first use.
    /// `None` if the module failed to load.
    pub(super) fn get_child(&self, call: NodeId, key: Option<Key>, each: RepetitionData) -> Option<Self> {
        let node = self.node(call);
        let (Item::Call(decl), Some(module)) = (&node.item, node.callee) else { return None };
        let frame =
            self.run.frames.entry((Arc::as_ptr(&self.frame).addr(), call, key.clone())).or_insert_with(
                || {
                    Arc::new(Frame {
                        addr: self.frame.addr.with_step(Call::new(decl.name.clone(), key)),
                        parent: Some(self.frame.clone()),
                        each,
                        ..Frame::new_detached(self.program(), module)
                    })
                },
            );
        Some(self.with_frame(frame.clone()))
    }

    /// Returns every instance of `call`, or one placeholder if the expansion is unknown.
    pub async fn expand_call(&self, call: NodeId) -> Outcome<Vec<Self>> {
        let instances = self.get_expansion(call).await?.iter_instances();
        self.run.instance_counter.check_limits()?;
        Ok(instances.filter_map(|(key, each)| self.get_child(call, key, each)).collect())
    }

    /// Returns every instance of `module`, expanding each call from the root frame.
    pub async fn expand_module(&self, module: ModuleId) -> Outcome<Vec<Self>> {
        let calls: Vec<NodeId> = self.program().iter_enclosing_calls(module).collect();
        let mut frames = vec![self.get_root()];
        for &call in calls.iter().rev() {
            let mut children = Vec::new();
            for frame in &frames {
                children.extend(frame.expand_call(call).await?);
            }
            frames = children;
        }
        Ok(frames)
    }

    /// Returns the existing frames of the modules that `is_selected` accepts.
    pub fn list_evaluated_frames(&self, is_selected: impl Fn(ModuleId) -> bool) -> Vec<Self> {
        let frames = self.run.frames.iter().map(|entry| entry.value().clone()).chain([self.get_root().frame]);
        frames.filter(|frame| is_selected(frame.module)).map(|frame| self.with_frame(frame)).collect()
    }

    /// Resolves `addr` relative to this frame, evaluating the expansion of each call in it.
    pub async fn resolve_frame(&self, addr: &ModuleInstance) -> Outcome<Presence<Self>> {
        let mut cx = self.clone();
        for step in addr.steps() {
            if let Some(call) = cx.find_call(step) {
                cx.get_expansion(call).await?;
            }
            match cx.find_child_frame(step) {
                Presence::Present(child) => cx = child,
                other => return Ok(other),
            }
        }
        Ok(Presence::Present(cx))
    }

    /// Resolves `addr` relative to this frame, using only expansions that are already evaluated.
    pub fn find_frame(&self, addr: &ModuleInstance) -> Presence<Self> {
        addr.steps().iter().fold(Presence::Present(self.clone()), |value, step| {
            value.and_then(|cx| cx.find_child_frame(step))
        })
    }

    pub fn find_call(&self, step: &Call) -> Option<NodeId> {
        Some(self.get_node_id(*self.outline().calls.get(&step.name)?))
    }

    fn find_child_frame(&self, step: &Call) -> Presence<Self> {
        let Some(call) = self.find_call(step) else { return Presence::Absent };
        self.find_instance(call, &step.key).and_then(|each| {
            self.get_child(call, step.key.clone(), each).map_or(Presence::Undecided, Presence::Present)
        })
    }

    /// Looks up the instance `key` of `node`. The result is undecided unless the
    /// expansion is already evaluated.
    pub fn find_instance(&self, node: NodeId, key: &Option<Key>) -> Presence<RepetitionData> {
        match self.frame.get_promises(node).expansion.peek() {
            Some(Ok(expansion)) => expansion.find_instance(key),
            _ => Presence::Undecided,
        }
    }
}
