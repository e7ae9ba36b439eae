//! The state and the actions of `reconcilers`.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use ustr::Ustr;

use super::config::FaultBudgets;
use super::objects::Cluster;
use super::position::{Position, ReconcileStart};
use super::protocol::{BoundRelaxation, CallFault, QueueItem};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub(super) cluster: Cluster,
    /// Sorted by name, without idle tasks.
    pub(super) tasks: Vec<Task>,
    /// The task whose call has just failed. It takes the next step, unless that preempts it.
    pub(super) running_task: Option<Ustr>,
    /// `timers` is unused: `cluster` counts them.
    pub(super) spent_faults: FaultBudgets,
    /// Stays 0 if preemptions are unlimited.
    pub(super) preemption_count: u8,
    pub(super) edit_count: u8,
    pub(super) relaxation: BoundRelaxation,
    /// Whether the last step wrote, and left the objects converged.
    pub(super) has_just_written: bool,
    pub(super) exceeds_creation_limit: bool,
    /// Whether the suite did not answer a request of the last step. No action is enabled.
    pub(super) is_aborted: bool,
}

/// One key in one controller's work queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// `CONTROLLER NAMESPACE/NAME`.
    pub name: Ustr,
    /// The payload of each queued request, oldest first. A standard request has an empty one.
    pub queue: SmallVec<Ustr, 1>,
    /// Whether the last reconcile returned an error that is retried.
    pub has_failed: bool,
    /// The number of objects that the key's reconciles have created. It seeds generated names.
    pub created_count: u16,
    /// Set while a reconcile is suspended.
    pub position: Option<Position>,
    /// The end of the last reconcile that wrote, if its reconciler is kept.
    pub memory: Option<Position>,
}

impl Task {
    pub fn new(name: Ustr) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub fn enqueue_request(&mut self, payload: Ustr) {
        if self.queue.last() != Some(&payload) {
            self.queue.push(payload);
        }
    }

    pub fn describe_start(&self, cluster: &Cluster) -> ReconcileStart {
        ReconcileStart {
            task: self.name,
            payload: self.queue.first().copied().unwrap_or_default(),
            created_count: self.created_count,
            timer_count: cluster.timer_count,
            stale_kind: cluster.get_stale_kind(),
            memory: self.memory.clone(),
        }
    }
}

impl State {
    /// Returns the task `name`, after adding it if it is idle.
    pub(super) fn get_task(&mut self, name: Ustr) -> &mut Task {
        match self.tasks.iter().position(|task| task.name == name) {
            Some(index) => &mut self.tasks[index],
            None => {
                let index = self.tasks.partition_point(|task| task.name < name);
                self.tasks.insert_mut(index, Task::new(name))
            }
        }
    }

    pub(super) fn enqueue_tasks(&mut self, items: &[QueueItem]) {
        for item in items {
            self.get_task(item.task).enqueue_request(item.payload);
        }
    }

    pub(super) fn remove_idle_tasks(&mut self) {
        self.tasks.retain(|task| *task != Task::new(task.name));
    }
}

/// Names are the same in every run and build, so a stored trace replays after a change.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Action {
    #[serde(rename = "type")]
    pub action_type: ActionType,
    /// The task, the rule's object or the stale kind.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub subject: Ustr,
    /// The API call at which the reconcile is suspended or fails, or the rule's name.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub target: Ustr,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum ActionType {
    /// Starts or resumes a reconcile, and runs it to the end or suspends it before `target`.
    #[default]
    Reconcile,
    /// Runs a reconcile through `target`, which fails before it takes effect.
    Error,
    /// Runs a reconcile through `target`, which fails after it takes effect.
    Timeout,
    /// Runs a reconcile through `target`, which is rejected with a conflict.
    Conflict,
    /// Runs a reconcile through `target`, and restarts the process.
    Crash,
    Restart,
    Environment,
    Edit,
    StaleCache,
    SyncCache,
    Timer,
}

impl ActionType {
    pub(super) fn get_call_fault(self) -> Option<CallFault> {
        match self {
            Self::Error => Some(CallFault::Error),
            Self::Timeout => Some(CallFault::Timeout),
            Self::Conflict => Some(CallFault::Conflict),
            _ => None,
        }
    }

    pub(super) fn to_action(self, subject: Ustr, target: Ustr) -> Action {
        Action {
            action_type: self,
            subject,
            target,
        }
    }
}
