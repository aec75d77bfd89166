//! The wait-for graph of one run. It contains only unfinished tasks and waits.

use std::sync::Arc;
use std::task::{Poll, Waker};

use foldhash::HashMap;
use petgraph::graph::NodeIndex;
use slotmap::{SlotMap, new_key_type};
use smallvec::SmallVec;

use crate::Cycle;
use crate::cycles::{self, WaitEdge, WaitGraph};
use crate::task::TaskState;

/// Each task computes one promise, so a wait is an edge between two tasks. Keys are generational, so lists may keep
/// stale ones.
#[derive(Default)]
pub(crate) struct Graph {
    tasks: SlotMap<TaskKey, TaskNode>,
    waits: SlotMap<WaitKey, WaitNode>,
    /// The number of tasks with at least one pending wait.
    waiting_tasks: usize,
    /// Tasks with edges added since the last search. Every new cycle passes through one of them.
    unsearched: Vec<TaskKey>,
    pub(crate) empty_waker: Option<Waker>,
    pub(crate) statistics: Statistics,
}

/// Cumulative counters of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Tasks started, the main one included.
    pub tasks: usize,
    /// Waits registered while their promise was unresolved.
    pub waits: usize,
    /// Nodes and edges visited while detecting and listing cycles.
    pub search_steps: usize,
}

new_key_type! {
    pub(crate) struct TaskKey;
    pub(crate) struct WaitKey;
}

/// Waking or dropping a waker runs arbitrary code, so both happen after the graph's lock is released.
pub(crate) type Wakers = SmallVec<Waker, 2>;

struct TaskNode {
    state: Arc<TaskState>,
    /// The waits for this task's promise.
    incoming_waits: SmallVec<WaitKey, 2>,
    /// The waits that this task has registered.
    waits: SmallVec<WaitKey, 2>,
    pending_waits: usize,
    unsearched: bool,
}

enum WaitNode {
    Pending { task: Option<TaskKey>, target: TaskKey, waker: Waker },
    Failed(Cycle),
}

impl Graph {
    pub(crate) fn add_task(&mut self, state: impl FnOnce(TaskKey) -> Arc<TaskState>) -> Arc<TaskState> {
        self.statistics.tasks += 1;
        let key = self.tasks.insert_with_key(|key| TaskNode {
            state: state(key),
            incoming_waits: SmallVec::new(),
            waits: SmallVec::new(),
            pending_waits: 0,
            unsearched: false,
        });
        Arc::clone(&self.tasks[key].state)
    }

    /// Removes a task and wakes the pending waits for its promise.
    pub(crate) fn end_task(&mut self, key: TaskKey, wakers: &mut Wakers) {
        let Some(task) = self.tasks.remove(key) else { return };
        self.waiting_tasks -= usize::from(task.pending_waits > 0);
        for wait in task.incoming_waits {
            // A failed wait stays in the graph until its next poll returns the cycle.
            if matches!(self.waits.get(wait), Some(WaitNode::Pending { .. })) {
                wakers.extend(self.remove_wait(wait));
            }
        }
        if self.tasks.is_empty() {
            wakers.extend(self.empty_waker.take());
        }
    }

    pub(crate) fn tasks(&self) -> impl ExactSizeIterator<Item = &Arc<TaskState>> {
        self.tasks.values().map(|task| &task.state)
    }

    pub(crate) fn is_every_task_waiting(&self) -> bool {
        self.waiting_tasks == self.tasks.len()
    }

    /// Registers or updates the wait in `slot`. `Ready(Ok)` means that `target` has ended.
    pub(crate) fn poll_wait(
        &mut self,
        slot: &mut Option<WaitKey>,
        task: Option<TaskKey>,
        target: TaskKey,
        waker: &Waker,
        replaced: &mut Option<Waker>,
    ) -> Poll<Result<(), Cycle>> {
        let cycle_to_report = match slot.and_then(|key| self.waits.get(key)) {
            Some(WaitNode::Pending { task: registered_task, waker: registered_waker, .. })
                if *registered_task == task && registered_waker.will_wake(waker) =>
            {
                return Poll::Pending;
            }
            Some(WaitNode::Failed(cycle)) => Some(cycle.clone()),
            _ => None,
        };
        *replaced = slot.take().and_then(|key| self.remove_wait(key));
        if let Some(cycle) = cycle_to_report {
            return Poll::Ready(Err(cycle));
        }
        *slot = self.add_wait(task, target, waker);
        if slot.is_some() { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn add_wait(&mut self, task: Option<TaskKey>, target: TaskKey, waker: &Waker) -> Option<WaitKey> {
        let node = self.tasks.get_mut(target)?;
        let key = self.waits.insert(WaitNode::Pending { task, target, waker: waker.clone() });
        node.incoming_waits.push(key);
        self.statistics.waits += 1;
        if let Some(task) = task
            && let Some(node) = self.tasks.get_mut(task)
        {
            self.waiting_tasks += usize::from(node.pending_waits == 0);
            node.pending_waits += 1;
            node.waits.push(key);
            self.mark_unsearched(task);
        }
        Some(key)
    }

    pub(crate) fn remove_wait(&mut self, key: WaitKey) -> Option<Waker> {
        let wait = self.waits.remove(key)?;
        self.release_wait(wait)
    }

    /// Decrements `pending_waits` of the task that registered `wait`, and returns the wait's waker.
    fn release_wait(&mut self, wait: WaitNode) -> Option<Waker> {
        let WaitNode::Pending { task, waker, .. } = wait else { return None };
        if let Some(task) = task.and_then(|key| self.tasks.get_mut(key)) {
            task.pending_waits -= 1;
            if task.pending_waits == 0 {
                task.waits.clear();
                self.waiting_tasks -= 1;
            }
        }
        Some(waker)
    }

    fn mark_unsearched(&mut self, key: TaskKey) {
        if self.tasks.get_mut(key).is_some_and(|task| !std::mem::replace(&mut task.unsearched, true)) {
            self.unsearched.push(key);
        }
    }

    /// Fails every wait that lies on a cycle.
    pub(crate) fn break_cycles(&mut self, wakers: &mut Wakers) {
        let reachable = self.build_unsearched_subgraph();
        for (key, cycle) in cycles::find_cycles(&reachable, &mut self.statistics.search_steps) {
            let wait = std::mem::replace(&mut self.waits[key], WaitNode::Failed(cycle));
            wakers.extend(self.release_wait(wait));
        }
    }

    fn build_unsearched_subgraph(&mut self) -> WaitGraph {
        let mut graph = WaitGraph::new();
        let mut nodes = HashMap::<TaskKey, NodeIndex>::default();
        for key in self.unsearched.drain(..) {
            if let Some(task) = self.tasks.get_mut(key) {
                task.unsearched = false;
                nodes.insert(key, graph.add_node(key));
            }
        }
        let mut next = 0;
        while let Some(&key) = graph.node_weight(NodeIndex::new(next)) {
            self.tasks[key]
                .waits
                .retain(|wait| matches!(self.waits.get(*wait), Some(WaitNode::Pending { .. })));
            for &wait in &self.tasks[key].waits {
                let WaitNode::Pending { target, .. } = self.waits[wait] else { continue };
                let promise = self.tasks[target].state.promise_id;
                let target_node = *nodes.entry(target).or_insert_with(|| graph.add_node(target));
                graph.add_edge(NodeIndex::new(next), target_node, WaitEdge { wait, promise });
            }
            next += 1;
        }
        graph
    }
}
