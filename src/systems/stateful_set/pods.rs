//! Pod transitions caused by the scheduler, the kubelets, the user and faults.

use super::{Action, PodSlot, State, StatefulSet};
use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase, PodStep, PodTransition};

impl StatefulSet {
    pub(super) fn add_pod_actions(&self, state: &State, actions: &mut Vec<Action>) {
        use PodStep::{Bind, Evict, Fail, Ready, Terminated};
        let (nodes, fault_budget) = (&state.nodes, state.fault_budget);
        let is_budget_exhausted = fault_budget.failures == 0 && fault_budget.evictions == 0;
        for (ordinal, slot) in state.iter_slots() {
            let mut push_if =
                |enabled: bool, step| actions.extend(enabled.then_some(Action::Pod(ordinal, step)));
            let revision = slot.revision;
            let host_groups = state.iter_host_groups(slot);
            match slot.phase {
                None => {}
                Some(Phase::Unscheduled) => {
                    let feasible_groups = self.scheduler.find_candidate_groups(revision, nodes);
                    feasible_groups.for_each(|group| push_if(true, Bind(revision, group)));
                }
                Some(Phase::Starting) => host_groups.for_each(|group| {
                    let can_mount = self.scheduler.can_start(revision, nodes.get(group), nodes);
                    let is_broken = state.desired.broken.contains(revision);
                    push_if(can_mount && !is_broken, Ready(revision, group));
                }),
                Some(Phase::Ready) if is_budget_exhausted => {}
                Some(Phase::Ready) => host_groups.for_each(|group| {
                    push_if(fault_budget.failures > 0, Fail(revision, group));
                    push_if(fault_budget.evictions > 0, Evict(revision, group));
                }),
                Some(_) => host_groups.for_each(|group| push_if(true, Terminated(revision, group))),
            }
        }
    }

    /// Appends the user's edits and, with OnDelete, the deletion of the highest outdated pod that
    /// is unready, or of the highest outdated pod if all pods are ready.
    pub(super) fn add_user_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let desired = &state.desired;
        let add_edit = |edit| actions.push(Action::Edit(edit));
        self.config.environment.collect_edits(desired, add_edit);
        if self.config.is_rolling_update() {
            return;
        }
        let are_all_ready = state.count_ready_pods(desired.replicas) == desired.replicas;
        let is_deletable = |&(ordinal, slot): &(u16, PodSlot)| {
            let is_unready = matches!(slot.phase, Some(Phase::Unscheduled | Phase::Starting));
            let is_outdated = ordinal < desired.replicas && slot.revision != desired.current;
            is_outdated && (are_all_ready || is_unready)
        };
        if let Some((ordinal, slot)) = state.iter_slots().rfind(is_deletable) {
            let groups = state.iter_host_groups(slot);
            actions.extend(groups.map(|group| Action::UserDelete(ordinal, group)));
        }
    }
}

impl State {
    /// Yields each node group that has a pod with the revision and phase of `slot`, because nodes
    /// do not record ordinals. Yields group 0 as a placeholder for an unscheduled pod.
    pub(super) fn iter_host_groups(&self, slot: PodSlot) -> impl Iterator<Item = NodeGroupIndex> {
        self.nodes.iter_groups().filter_map(move |(group, node)| {
            let has_pod = |phase| node.count_pods(slot.revision, phase) > 0;
            let is_host = slot.get_scheduled_phase().map_or(group == 0, has_pod);
            is_host.then_some(group)
        })
    }

    /// An unscheduled pod is removed immediately.
    pub(super) fn terminate_pod(&mut self, ordinal: u16, group: NodeGroupIndex) {
        match self.get_slot(ordinal).to_deletion(group) {
            Some(transition) => self.apply_transition(ordinal, transition),
            None => self.slots[usize::from(ordinal)] = PodSlot::default(),
        }
    }

    pub(super) fn apply_pod_step(&mut self, ordinal: u16, step: PodStep) {
        self.fault_budget.record_step(step, &mut self.relaxation);
        self.apply_transition(ordinal, step.to_in_place_transition());
    }

    /// Overwrites the slot at `ordinal`, for conformance checking on pooled nodes.
    pub(super) fn set_slot(&mut self, ordinal: u16, mut slot: PodSlot) {
        let before = self.get_slot(ordinal);
        self.nodes.apply_change(PodTransition {
            revision: before.revision.max(slot.revision),
            group: 0,
            from: before.get_scheduled_phase(),
            to: slot.get_scheduled_phase(),
        });
        slot.marked_for_deletion = before.marked_for_deletion && slot.is_in(Phase::Starting);
        self.slots[usize::from(ordinal)] = slot;
    }

    fn apply_transition(&mut self, ordinal: u16, transition: PodTransition) {
        self.nodes.apply_change(transition);
        let slot = &mut self.slots[usize::from(ordinal)];
        match transition.to {
            None => *slot = PodSlot::default(),
            phase => slot.phase = phase,
        }
        slot.marked_for_deletion &= !slot.is_in(Phase::Terminating);
    }
}
