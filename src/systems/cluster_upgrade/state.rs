//! State and actions of the `cluster-upgrade` system.

use serde::{Deserialize, Serialize};

use super::planner::ControlPlanePhase;
use crate::model::clone_by_field;
use crate::systems::machine_deployment;

/// Index into `State::workers`: MachineDeployments, then those the user may add, then MachinePools.
pub type WorkerIndex = u16;

/// A worker's upgrade stage. With `detail: machines`, only `Old` and `Rolling` are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum UpgradeStage {
    /// Not in the topology until the user adds it.
    NotInTopology,
    /// In the topology, but not yet created.
    PendingCreation,
    /// The template has the old version.
    #[default]
    Old,
    /// The template has the new version, and some Machine's spec does not.
    Rolling,
    /// Every spec has the new version, but an in-place update is still running.
    Updating,
    /// No Machine runs the old version.
    Upgraded,
}

/// Aggregate health of a summarised worker's Machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum WorkerHealth {
    #[default]
    Healthy,
    /// One Machine has failed.
    Failed,
    /// Remediation has deleted the last Machine.
    NoMachines,
    /// One Machine exists but is not yet available.
    Starting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct UpgradeAnnotations {
    pub defer: bool,
    pub hold: bool,
}

/// A write to a worker that the current reconcile has planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkerWrite {
    /// Sets the new version.
    Version,
    /// Applies the changed template, without the new version.
    Template,
    /// Creates the object at the new version.
    Creation,
}

/// A MachineDeployment or MachinePool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkerState {
    pub stage: UpgradeStage,
    pub health: WorkerHealth,
    /// Whether the status reports a rollout or unavailability. Only for status-based slot rules.
    pub reported_unavailable: bool,
    pub annotations: UpgradeAnnotations,
    pub pending_write: Option<WorkerWrite>,
    /// Whether the template change was rolled out without the new version.
    pub template_applied: bool,
}

impl WorkerState {
    /// Whether the template has the new version.
    #[inline]
    pub fn has_new_version(self) -> bool {
        use UpgradeStage::{Rolling, Updating, Upgraded};
        matches!(self.stage, Rolling | Updating | Upgraded)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClusterState {
    pub control_plane: ControlPlanePhase,
    pub concurrency: u32,
    /// The `concurrency` at the time the pending writes were planned, or 0 without pending writes.
    pub planned_concurrency: u32,
    /// Whether the current reconcile has applied some but not all of its writes.
    pub is_partially_written: bool,
    pub failures_left: u8,
    pub edits_left: u8,
}

impl ClusterState {
    /// Lowering `concurrency` does not affect writes that were planned before the edit.
    pub(super) fn get_concurrency_limit(self) -> i64 {
        self.concurrency.max(self.planned_concurrency).into()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub(super) cluster: ClusterState,
    pub(super) workers: Vec<WorkerState>,
    /// With `detail: machines`, the nested state of each configured MachineDeployment.
    pub(super) machines: Vec<machine_deployment::State>,
}

clone_by_field! { State { cluster, workers, machines } }

impl State {
    #[inline]
    pub(super) fn is_reconciling(&self) -> bool {
        self.cluster.planned_concurrency > 0
    }

    pub(super) fn has_pending_writes(&self) -> bool {
        let mut workers = self.workers.iter();
        workers.any(|worker| worker.pending_write.is_some())
    }

    pub(super) fn clear_pending_writes(&mut self) {
        self.cluster.planned_concurrency = 0;
        self.cluster.is_partially_written = false;
        for worker in &mut self.workers {
            worker.pending_write = None;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The topology controller plans its writes, and starts the control plane upgrade if allowed.
    Plan,
    /// The topology controller applies one pending write.
    Write(WorkerIndex),
    /// The topology controller crashes and drops its pending writes.
    Crash,
    ControlPlaneDone,
    /// A step of a worker with `detail: summary`.
    Summary(WorkerIndex, SummaryStep),
    /// A step of a MachineDeployment with `detail: machines`.
    Machines(WorkerIndex, machine_deployment::Action),
    #[serde(rename = "mark")]
    AddAnnotation(WorkerIndex, UpgradeAnnotation),
    #[serde(rename = "lift")]
    RemoveAnnotation(WorkerIndex, UpgradeAnnotation),
    /// The user sets `upgrade-concurrency`.
    Concurrency(u32),
    /// The user adds a MachineDeployment.
    Add(WorkerIndex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SummaryStep {
    /// An in-place update sets the new version in the last outdated Machine spec.
    Rewrite,
    /// The last old-version Machine is deleted or updated.
    Finish,
    Fail,
    /// The status reports the unavailable Machine.
    Report,
    /// The old MachineSet's status omits its only, new Machine, so the rollout appears complete.
    #[serde(rename = "overlook")]
    ReportStale,
    /// The new MachineSet deletes the omitted Machine during its in-place update, and updates its
    /// status in the same reconcile.
    Discard,
    /// Remediation or an early user deletion removes the last Machine.
    #[serde(rename = "vacate")]
    DeleteLast,
    Replace,
    /// All Machines become available.
    Recover,
}

/// An annotation that postpones an upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpgradeAnnotation {
    Defer,
    Hold,
}

impl UpgradeAnnotation {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Defer => "defer-upgrade",
            Self::Hold => "hold-upgrade-sequence",
        }
    }
}
