//! Pod transitions caused by the scheduler, the kubelets, the user and faults.

use super::state::{NodeChange, Pod};
use super::{Action, DaemonSet, State};
use crate::kubernetes::rollout::{edits::Edit, pods::Phase, pods::PodStep};

impl DaemonSet {
    /// Appends the user's edits and, with OnDelete, deletions of outdated pods. A ready pod is
    /// deleted only if every node has a ready pod.
    pub(super) fn add_user_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let desired = &state.desired;
        self.config.environment.collect_edits(desired, |edit| {
            actions.extend((!matches!(edit, Edit::Scale(_))).then_some(Action::Edit(edit)));
        });
        if self.config.is_rolling_update() {
            return;
        }
        let are_all_available = state.count_available_nodes() == i64::from(desired.replicas);
        let is_deletable = |(_, pod): &(u8, Pod)| {
            let is_outdated = pod.revision != desired.current && pod.phase.is_active();
            is_outdated && (are_all_available || pod.phase != Phase::Ready)
        };
        for (group, node, _) in state.iter_groups() {
            let pods = node.iter_pods().filter(is_deletable);
            actions.extend(pods.map(|(pod_index, _)| Action::UserDelete(group, pod_index)));
        }
    }
}

impl State {
    pub(super) fn iter_pod_steps(&self) -> impl Iterator<Item = PodStep> {
        use PodStep::{Bind, Evict, Fail, Ready, Terminated};
        let steps = self.iter_groups().flat_map(move |(group, node, _)| {
            let list_steps = move |(_, Pod { revision, phase })| match phase {
                Phase::Unscheduled => [node.can_bind_pod().then_some(Bind(revision, group)), None],
                Phase::Starting if self.desired.broken.contains(revision) => [None, None],
                Phase::Starting => [Some(Ready(revision, group)), None],
                Phase::Ready => [
                    (self.fault_budget.failures > 0).then_some(Fail(revision, group)),
                    (self.fault_budget.evictions > 0).then_some(Evict(revision, group)),
                ],
                _ => [Some(Terminated(revision, group)), None],
            };
            node.iter_pods().flat_map(list_steps)
        });
        steps.flatten()
    }

    pub(super) fn compute_node_change(&self, step: PodStep) -> NodeChange {
        let transition = step.to_in_place_transition();
        let node = self.get_node(transition.group);
        let phase = transition.from.unwrap_or(Phase::Unscheduled);
        let target = Pod::new(transition.revision, phase);
        let entry = node.iter_pods().find(|&(_, pod)| pod == target);
        let (pod_index, _) = entry.expect("the step is enabled");
        (node, node.with_pod_phase(pod_index, transition.to), 1)
    }
}
