//! Groups a plan's edges into task nodes. One worker applies all tasks of a node.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::ManifestName;
use super::{Manifest, Plan, View};

/// The cluster-version operator's sync mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SyncMode {
    /// Applies run levels in sequence.
    Update,
    /// Applies all run levels in parallel.
    Install,
    /// Applies two components at a time, in any order.
    Reconcile,
}

/// Manifests that one worker applies in order.
#[derive(Debug)]
pub struct TaskNode {
    /// Indices into the payload's manifests.
    pub tasks: Range<usize>,
    /// Index 0 is for `SyncMode::Update`, index 1 for the other modes. Equal lists of adjacent
    /// nodes share one allocation.
    predecessors: [Arc<[usize]>; 2],
}

impl TaskNode {
    /// Returns the predecessor nodes in `mode`, in descending index order.
    pub fn get_predecessors(&self, mode: SyncMode) -> &[usize] {
        &self.predecessors[usize::from(mode != SyncMode::Update)]
    }
}

#[derive(Debug, Default)]
pub struct SyncGraph {
    /// The task nodes, sorted by their first task index.
    pub nodes: Vec<TaskNode>,
    pub node_by_task: Vec<usize>,
}

impl SyncGraph {
    pub fn get_node(&self, task: usize) -> &TaskNode {
        &self.nodes[self.node_by_task[task]]
    }

    /// The indices in `plan` must be in range. Cycles are allowed: their nodes never become ready.
    pub fn new(view: &View, plan: &Plan) -> Self {
        let tasks = &view.manifests;
        let orderings = [&plan.update, &plan.install];
        let [update, install] = orderings.map(|pairs| find_chain_links(pairs, tasks.len()));
        let mut graph = Self::default();
        for (index, task) in tasks.iter().enumerate() {
            let extends_node = |previous: &Manifest| {
                let [a, b] = [previous, task].map(|manifest| ManifestName::parse(&manifest.name));
                a == b && !previous.job && !task.job
            };
            let is_linked = update[index] && install[index];
            match graph.nodes.last_mut() {
                Some(node) if is_linked && extends_node(&tasks[index - 1]) => node.tasks.end += 1,
                _ => graph.nodes.push(TaskNode {
                    tasks: index..index + 1,
                    predecessors: Default::default(),
                }),
            }
            graph.node_by_task.push(graph.nodes.len() - 1);
        }
        for (ordering, pairs) in orderings.into_iter().enumerate() {
            let mut lists = vec![Vec::new(); tasks.len()];
            for &[first, then] in pairs.iter().rev() {
                lists[then].push(graph.node_by_task[first]);
            }
            let mut shared: Arc<[usize]> = Arc::default();
            for node in &mut graph.nodes {
                let list = lists[node.tasks.start].as_slice();
                if *shared != *list {
                    shared = list.into();
                }
                node.predecessors[ordering] = shared.clone();
            }
        }
        graph
    }
}

/// Whether each task's only predecessor is the previous task, which has no other successor.
fn find_chain_links(pairs: &[[usize; 2]], task_count: usize) -> Vec<bool> {
    let (mut linked, mut has_other_edge) = (vec![false; task_count], vec![false; task_count + 1]);
    for &[first, then] in pairs {
        if first + 1 == then {
            linked[then] = true;
        } else {
            has_other_edge[first + 1] = true;
            has_other_edge[then] = true;
        }
    }
    let flags = linked.into_iter().zip(has_other_edge);
    Vec::from_iter(flags.map(|(linked, has_other_edge)| linked && !has_other_edge))
}
