//! Builds the StatefulSet planner's input and applies its plan.

use super::planner::{Plan, Pod, View, resolve_max_unavailable};
use super::{Action, KEEPS_PARTITION, PodSlot, State, StatefulSet};
use crate::kubernetes::rollout::bounds::{RollingLimits, RolloutBounds};
use crate::kubernetes::rollout::{pods::NodeGroupIndex, pods::Phase, revisions::Revision};
use crate::model::{PLANNER_TOTAL, PropertyMonitor};

impl StatefulSet {
    pub(super) fn build_view(&self, state: &State) -> View {
        let config = &self.config;
        let has_partition = config.has_rolling_update_block();
        let current_replicas = state.current_replicas.into();
        let to_pod_view = |slot: &PodSlot| Some(Pod::new(slot.revision, slot.phase?));
        View {
            max_unavailable_gate: config.is_gate_enabled(),
            replicas: state.desired.replicas,
            policy: config.policy,
            strategy: config.strategy,
            partition: has_partition.then_some(config.partition),
            max_unavailable: config.get_stored_max_unavailable(),
            current_replicas: self.uses_current_replicas().then_some(current_replicas),
            revisions: state.desired.revisions,
            update: state.desired.current,
            current: state.current_revision,
            pods: state.slots.iter().map(to_pod_view).collect(),
        }
    }

    pub(super) fn uses_current_replicas(&self) -> bool {
        self.config.is_rolling_update() && !self.config.has_rolling_update_block()
    }

    /// A reconcile performs its creations concurrently, and then its deletions concurrently.
    pub(super) fn add_controller_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if !state.has_pending_writes() {
            return actions.push(Action::Plan);
        }
        let has_pending_creations = state.slots.iter().any(|slot| slot.marked_for_creation);
        for (ordinal, slot) in state.iter_slots() {
            if slot.marked_for_creation {
                actions.push(Action::Create(ordinal));
            } else if slot.marked_for_deletion && !has_pending_creations {
                let groups = state.iter_host_groups(slot);
                actions.extend(groups.map(|group| Action::Delete(ordinal, group)));
            }
        }
        actions.extend(state.has_written.then_some(Action::Crash));
    }

    pub(super) fn start_reconcile(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        let view = self.build_view(state);
        self.planner.with_plan(&view, |plan| match plan {
            Ok(plan) => self.apply_plan(state, plan),
            Err(_) => monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error")),
        });
    }

    fn apply_plan(&self, state: &mut State, plan: &Plan) {
        state.current_revision = plan.current;
        if self.uses_current_replicas() {
            state.current_replicas = plan.status.current.min(u16::MAX.into()) as u16;
        }
        // A creation that a ResourceQuota rejects aborts the reconcile.
        let first_creation = plan.create.first();
        if first_creation.is_some_and(|first| !self.can_create_pod(state, first.revision)) {
            return;
        }
        for creation in &plan.create {
            let slot = &mut state.slots[usize::from(creation.ordinal)];
            slot.marked_for_creation = true;
            slot.revision = creation.revision;
        }
        for &ordinal in &plan.delete {
            let slot = &mut state.slots[usize::from(ordinal)];
            slot.marked_for_deletion = !slot.is_in(Phase::Terminating);
        }
    }

    fn can_create_pod(&self, state: &State, revision: Revision) -> bool {
        let count_pods = |other| state.count_quota_pods(other);
        self.scheduler.count_admissible_pods(revision, count_pods) > 0
    }

    pub(super) fn create_pod(&self, state: &mut State, ordinal: u16) {
        if !self.can_create_pod(state, state.get_slot(ordinal).revision) {
            return state.abort_reconcile();
        }
        let slot = &mut state.slots[usize::from(ordinal)];
        slot.marked_for_creation = false;
        slot.phase = Some(Phase::Unscheduled);
        state.has_written = true;
    }

    pub(super) fn delete_pod(
        &self,
        state: &mut State,
        ordinal: u16,
        group: NodeGroupIndex,
        monitor: &mut impl PropertyMonitor,
    ) {
        let replicas = state.relaxation.availability_replicas;
        let is_excluded = !self.config.is_rolling_update() || self.is_below_partition(ordinal);
        if is_excluded && ordinal < replicas {
            let reason = "partition or OnDelete excludes it from the update";
            let message = format_args!("pod-{ordinal} is deleted although {reason}");
            monitor.report(KEEPS_PARTITION, message);
        }
        if state.get_slot(ordinal).is_in(Phase::Ready) && ordinal < replicas {
            let available = (state.count_ready_pods(replicas) - 1).into();
            self.compute_bounds(state).check_removal(available, monitor);
        }
        state.terminate_pod(ordinal, group);
        state.has_written = true;
    }

    pub(super) fn compute_bounds(&self, state: &State) -> RolloutBounds {
        let limit = self.config.get_stored_max_unavailable();
        let limit = resolve_max_unavailable(limit, state.relaxation.availability_replicas);
        RolloutBounds {
            noun: "pods",
            strategy: RollingLimits::from_counts(0, limit as u32),
            relaxation: state.relaxation,
        }
    }
}

impl State {
    pub(super) fn abort_reconcile(&mut self) {
        for slot in &mut self.slots {
            slot.marked_for_deletion = false;
            if slot.marked_for_creation {
                *slot = PodSlot::default();
            }
        }
    }
}
