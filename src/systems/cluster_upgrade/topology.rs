//! The topology controller: plans which workers to upgrade, then applies the writes in any order.

use super::planner::{ControlPlanePhase, View, WorkerView};
use super::properties::{CONTROL_PLANE_FIRST, DEFERRED_STAY, ONE_ROLLOUT};
use super::state::WorkerWrite::{Creation, Template, Version};
use super::state::{Action, State, UpgradeStage};
use super::{ClusterUpgrade, config::SlotRule, workers::WorkerKind};
use crate::model::{PLANNER_TOTAL, PropertyMonitor};
use crate::planner::ReplicaCount;

impl ClusterUpgrade {
    #[inline]
    pub(super) fn collect_topology_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.is_reconciling() {
            let workers = (0..).zip(&state.workers);
            let pending = workers.filter(|(_, worker)| worker.pending_write.is_some());
            actions.extend(pending.map(|(index, _)| Action::Write(index)));
        } else {
            actions.push(Action::Plan);
        }
        if state.cluster.is_partially_written {
            actions.push(Action::Crash);
        }
        if state.cluster.control_plane == ControlPlanePhase::Upgrading {
            actions.push(Action::ControlPlaneDone);
        }
    }

    /// The concurrency limit that the controller applies to each `WorkerKind`.
    #[inline]
    pub(super) fn get_slot_count(&self, state: &State) -> ReplicaCount {
        match self.slot_rule {
            SlotRule::Before8432 => 1,
            _ => state.cluster.concurrency.into(),
        }
    }

    /// A MachinePool is evaluated by its nodes' kubelet versions under every slot rule.
    #[inline]
    pub(super) fn is_using_slot(&self, state: &State, index: usize) -> bool {
        let status = self.get_upgrade_status(state, index);
        match (self.profiles[index].traits.kind, self.slot_rule) {
            (WorkerKind::Pools, _) | (_, SlotRule::Current) => status.upgrading,
            (_, SlotRule::Before13876) => status.has_outdated_specs,
            (_, SlotRule::Before8464 | SlotRule::Before8432) => status.reported_unready,
        }
    }

    /// The control plane upgrade starts in the first reconcile in which no upgrade slot is in use.
    #[inline]
    fn compute_control_plane_phase(&self, state: &State) -> ControlPlanePhase {
        let is_using_slot = |index| self.is_using_slot(state, index);
        let are_slots_free = || !(0..state.workers.len()).any(is_using_slot);
        match state.cluster.control_plane {
            ControlPlanePhase::Pending if are_slots_free() => ControlPlanePhase::Starting,
            other => other,
        }
    }

    /// A MachineDeployment that is not yet created needs no slot, so it is listed as up to date.
    #[inline]
    pub(super) fn build_view(&self, state: &State, kind: WorkerKind) -> View {
        let indices = self.get_worker_range(kind);
        let is_listed = |index: &usize| state.workers[*index].stage != UpgradeStage::NotInTopology;
        let build_entry = |index: usize| WorkerView {
            at_new_version: state.workers[index].stage != UpgradeStage::Old,
            upgrading: self.is_using_slot(state, index),
            defer: state.workers[index].annotations.defer,
            hold_sequence: state.workers[index].annotations.hold,
        };
        View {
            concurrency: self.get_slot_count(state),
            control_plane: self.compute_control_plane_phase(state),
            deployments: indices.filter(is_listed).map(build_entry).collect(),
        }
    }

    pub(super) fn plan_writes(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        for kind in self.iter_worker_kinds() {
            let (first, mut has_error) = (self.get_worker_range(kind).start, false);
            let view = self.build_view(state, kind);
            self.planner.with_plan(&view, |plan| match plan {
                Ok(plan) => plan.pick_up.iter().for_each(|&entry| {
                    self.enqueue_upgrade(state, first + usize::from(entry), monitor)
                }),
                Err(_) => has_error = true,
            });
            if has_error {
                state.clear_pending_writes();
                return monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error"));
            }
        }

        let is_stable = state.cluster.control_plane == ControlPlanePhase::Stable;
        let applies_early = self.template_changed && !self.delay_changes;
        for worker in &mut state.workers[self.get_worker_range(WorkerKind::Deployments)] {
            worker.pending_write = worker.pending_write.or(match worker.stage {
                UpgradeStage::PendingCreation if is_stable || !self.delay_changes => Some(Creation),
                UpgradeStage::Old if applies_early && !worker.template_applied => Some(Template),
                _ => None,
            });
        }
        if state.has_pending_writes() {
            state.cluster.planned_concurrency = state.cluster.concurrency;
        }
        if self.compute_control_plane_phase(state) == ControlPlanePhase::Starting {
            state.cluster.control_plane = ControlPlanePhase::Upgrading;
            if !self.preflight_checks {
                for machines in &mut state.machines {
                    machines.break_old_template();
                }
            }
        }
    }

    /// Queues the version write. Annotations added after this call do not cancel it.
    fn enqueue_upgrade(&self, state: &mut State, index: usize, monitor: &mut impl PropertyMonitor) {
        if state.workers[index].stage != UpgradeStage::Old {
            return;
        }
        state.workers[index].pending_write = Some(Version);
        if let Some(blocker) = self.find_blocker(state, index) {
            let (name, annotation) = (&self.profiles[index].name, blocker.as_str());
            let message = format_args!("{name} is selected for upgrade despite {annotation}");
            monitor.report(DEFERRED_STAY, message);
        }
    }

    pub(super) fn apply_write(
        &self,
        state: &mut State,
        index: usize,
        monitor: &mut impl PropertyMonitor,
    ) {
        let (profile, worker) = (&self.profiles[index], &mut state.workers[index]);
        let (name, write) = (&profile.name, worker.pending_write.take());
        if write == Some(Template) {
            worker.template_applied = true;
        } else {
            if state.cluster.control_plane != ControlPlanePhase::Stable {
                let message = format_args!("{name} has the new version before the control plane");
                monitor.report(CONTROL_PLANE_FIRST, message);
            }
            if std::mem::take(&mut worker.template_applied) && !profile.traits.empty {
                let message = format_args!("one edit causes two rollouts of {name}");
                monitor.report(ONE_ROLLOUT, message);
            }
            worker.stage = UpgradeStage::Rolling;
            worker.reported_unavailable = self.is_status_observed(profile.traits);
            if profile.nested_system.is_some() {
                self.apply_machine_action(state, index, self.get_version_edit(index), monitor);
            } else if write == Some(Creation) || profile.traits.empty {
                self.finish_upgrade(worker, profile.traits);
            }
            self.check_upgrade_start(state, index, monitor);
        }
        state.cluster.is_partially_written = true;
        if !state.has_pending_writes() {
            state.clear_pending_writes();
        }
    }
}
