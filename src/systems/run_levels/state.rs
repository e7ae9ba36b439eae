//! The state and actions of the `run-levels` system.

use serde::{Deserialize, Serialize};

use crate::model::clone_by_field;

/// Progress of one graph node. Its tasks are applied in order, so counts are sufficient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeProgress {
    /// Number of tasks applied by any sync.
    pub applied: u16,
    /// Number of tasks applied by the current sync.
    pub visited: u16,
    /// Whether the next task failed in the current sync.
    pub failed: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub(super) cursors: Vec<NodeProgress>,
    /// For each task, whether it is a workload whose rollout is complete.
    pub(super) rolled_out: Vec<bool>,
    /// A sync was reported complete, so later syncs use `SyncMode::Reconcile`.
    pub(super) complete: bool,
    pub(super) failures_left: u8,
    pub(super) deadlines_left: u8,
}

clone_by_field! { State { cursors, rolled_out, complete, failures_left, deadlines_left } }

/// Each `usize` is a task index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// A worker applies the manifest. The node fails if a dependency is missing.
    Apply(usize),
    /// A worker attempts the manifest, and the node fails with a transient error.
    Fail(usize),
    /// A worker revisits a Deployment that exceeded its progress deadline, and the node fails.
    #[serde(rename = "overdue")]
    ProgressDeadlineExceeded(usize),
    RollOut(usize),
    /// The sync ends because no task is enabled.
    #[serde(rename = "end-pass")]
    EndSync,
    /// The sync times out.
    Deadline,
}

impl Action {
    pub(super) fn ends_sync(self) -> bool {
        matches!(self, Self::EndSync | Self::Deadline)
    }
}
