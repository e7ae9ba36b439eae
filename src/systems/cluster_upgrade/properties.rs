//! Properties of `cluster-upgrade`, evaluated on the versions that Machines actually run.

use super::state::UpgradeStage::{NotInTopology, Old, Rolling, Updating, Upgraded};
use super::state::{State, UpgradeAnnotation, WorkerHealth};
use super::{ClusterUpgrade, planner::ControlPlanePhase, workers::WorkerKind};
use crate::kubernetes::rollout::bounds::{AVAILABILITY_FLOOR, HALTS_WHEN_BROKEN, SURGE_BOUND};
use crate::model::{Progress, Property, PropertyMonitor, System};
use crate::planner::ReplicaCount;

pub(super) const CONCURRENCY_BOUND: Property = Property::new_safety(
    "concurrency-bound",
    "at most upgrade-concurrency MachineDeployments upgrade at once; MachinePools are counted separately",
);
pub(super) const DEFERRED_STAY: Property = Property::new_safety(
    "deferred-stay",
    "workers postponed by defer-upgrade or hold-upgrade-sequence keep their version",
);
pub(super) const CONTROL_PLANE_FIRST: Property = Property::new_safety(
    "control-plane-first",
    "no worker has a newer version than the control plane",
);
pub(super) const ONE_ROLLOUT: Property = Property::new_safety(
    "one-rollout",
    "an edit of both version and template causes one rollout per MachineDeployment",
);
pub(super) const REACHES_CONCURRENCY: Property = Property::new_witness(
    "reaches-concurrency",
    "the number of upgrading workers reaches upgrade-concurrency",
);
pub(super) const REMEDIATES: Property = Property::new_witness(
    "remediates",
    "some failed Machine is deleted by remediation",
);

/// The properties checked for each MachineDeployment with `detail: machines`.
pub(super) const ROLLOUT_BOUNDS: [Property; 3] =
    [SURGE_BOUND, AVAILABILITY_FLOOR, HALTS_WHEN_BROKEN];

pub(super) fn report_remediation(monitor: &mut impl PropertyMonitor) {
    monitor.report(REMEDIATES, format_args!("a failed Machine is deleted"));
}

/// A worker's upgrade status, independent of `Config::detail`.
#[derive(Clone, Copy)]
pub(super) struct UpgradeStatus {
    /// The template has the new version, and some Machine's spec has the old one.
    pub has_outdated_specs: bool,
    /// The template has the new version, and some Machine actually runs the old one.
    pub upgrading: bool,
    /// The reported status is not fully up to date and ready.
    pub reported_unready: bool,
}

impl ClusterUpgrade {
    #[inline]
    pub(super) fn get_upgrade_status(&self, state: &State, index: usize) -> UpgradeStatus {
        let worker = state.workers[index];
        let has_machines = worker.health != WorkerHealth::NoMachines;
        match state.machines.get(index) {
            Some(machines) => UpgradeStatus {
                has_outdated_specs: worker.has_new_version() && machines.has_old_version_spec(),
                upgrading: worker.has_new_version() && machines.is_running_old_version(),
                reported_unready: !machines.is_reported_complete(),
            },
            None => UpgradeStatus {
                has_outdated_specs: worker.stage == Rolling && has_machines,
                upgrading: matches!(worker.stage, Rolling | Updating) && has_machines,
                reported_unready: worker.reported_unavailable,
            },
        }
    }

    #[inline]
    fn count_workers(&self, kind: WorkerKind, predicate: impl Fn(usize) -> bool) -> ReplicaCount {
        let indices = self.get_worker_range(kind);
        indices.filter(|&index| predicate(index)).count() as ReplicaCount
    }

    pub(super) fn count_upgrading_workers(&self, state: &State, kind: WorkerKind) -> ReplicaCount {
        let is_upgrading = |index| self.get_upgrade_status(state, index).upgrading;
        self.count_workers(kind, is_upgrading)
    }

    /// Checks the concurrency properties if worker `index`, previously not upgrading, now is.
    #[inline]
    pub(super) fn check_upgrade_start(
        &self,
        state: &State,
        index: usize,
        monitor: &mut impl PropertyMonitor,
    ) {
        if !self.get_upgrade_status(state, index).upgrading {
            return;
        }
        let kind = self.profiles[index].traits.kind;
        let upgrading = self.count_upgrading_workers(state, kind);
        let (limit, noun) = (state.cluster.get_concurrency_limit(), kind.as_str());
        let message = format_args!("{upgrading} {noun}s are upgrading, concurrency is {limit}");
        if upgrading >= limit {
            monitor.report(REACHES_CONCURRENCY, message);
        }
        if upgrading > limit {
            monitor.report_violation(CONCURRENCY_BOUND, upgrading - limit, message);
        }
    }

    /// Returns the annotation that postpones the upgrade of worker `index`, if any.
    pub(super) fn find_blocker(&self, state: &State, index: usize) -> Option<UpgradeAnnotation> {
        if state.workers[index].annotations.defer {
            return Some(UpgradeAnnotation::Defer);
        }
        let indices = self.get_worker_range(self.profiles[index].traits.kind);
        let prefix = &state.workers[indices.start..=index];
        let is_held = prefix.iter().any(|worker| worker.annotations.hold);
        is_held.then_some(UpgradeAnnotation::Hold)
    }

    pub(super) fn is_finished(&self, state: &State, index: usize) -> bool {
        let worker = state.workers[index];
        let Some(system) = &self.profiles[index].nested_system else {
            let is_final = matches!(worker.stage, NotInTopology | Upgraded);
            return is_final && worker.health == WorkerHealth::Healthy;
        };
        worker.has_new_version() && system.progress(&state.machines[index]) == Progress::Done
    }

    /// Returns `Waiting` only if every unfinished worker is blocked by an annotation, by its own
    /// broken template, or because workers with broken templates occupy every upgrade slot.
    pub(super) fn compute_progress(&self, state: &State) -> Progress {
        if state.cluster.control_plane != ControlPlanePhase::Stable || state.is_reconciling() {
            return Progress::Unfinished;
        }
        let has_new_version = |index: usize| state.workers[index].has_new_version();
        let is_broken = |index: usize| has_new_version(index) && self.profiles[index].traits.broken;
        let mut progress = Progress::Done;
        for kind in WorkerKind::ALL {
            let is_stuck = |index| is_broken(index) && self.is_using_slot(state, index);
            let mut blocked = self.count_workers(kind, is_stuck) >= self.get_slot_count(state);
            for index in self.get_worker_range(kind) {
                let worker = state.workers[index];
                blocked |= worker.annotations.hold;
                let is_postponed = blocked || worker.annotations.defer;
                if is_broken(index) || (worker.stage == Old && is_postponed) {
                    progress = Progress::Waiting;
                } else if !self.is_finished(state, index) {
                    return Progress::Unfinished;
                }
            }
        }
        progress
    }

    pub(super) fn visit_counts(&self, state: &State, mut visit: impl FnMut(&'static str, i64)) {
        let is_upgraded = state.cluster.control_plane == ControlPlanePhase::Stable;
        visit("concurrency", state.cluster.concurrency.into());
        visit("controlPlaneUpgraded", is_upgraded.into());
        let is_waiting = |index: usize| state.workers[index].stage == Old;
        let has_new_version = |index: usize| state.workers[index].has_new_version();
        let is_using_slot = |index| self.is_using_slot(state, index);
        let mut visit_kind = |kind, [waiting, upgrading, upgraded]: [_; 3], slots| {
            let upgrading_count = self.count_upgrading_workers(state, kind);
            let new_version_count = self.count_workers(kind, has_new_version);
            visit(waiting, self.count_workers(kind, is_waiting));
            visit(upgrading, upgrading_count);
            visit(upgraded, new_version_count - upgrading_count);
            visit(slots, self.count_workers(kind, is_using_slot));
        };
        let stages = ["waiting", "upgrading", "upgraded"];
        visit_kind(WorkerKind::Deployments, stages, "slotsHeld");
        let stages = ["poolsWaiting", "poolsUpgrading", "poolsUpgraded"];
        visit_kind(WorkerKind::Pools, stages, "poolSlotsHeld");
    }
}
