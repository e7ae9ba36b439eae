//! Builds the DaemonSet planner's input and applies its plan.

use super::planner::{self, NodeGroupView, NodeWrites, PodRevision, View};
use super::state::{NodeChange, Pod};
use super::{Action, DaemonSet, Node, State};
use crate::kubernetes::rollout::bounds::{BoundRelaxation, RolloutBounds};
use crate::kubernetes::rollout::pods::{NodeGroupIndex, Phase};
use crate::model::{PLANNER_TOTAL, PropertyMonitor};
use crate::planner::PlannerError;

impl DaemonSet {
    pub(super) fn build_view(&self, state: &State, first: NodeGroupIndex) -> View {
        use PodRevision::{New, Old};
        let (desired, limits) = (state.desired, self.config.get_limits());
        let is_rolling = self.config.is_rolling_update();
        let is_new = |pod: Pod| pod.revision == desired.current;
        let to_pod_view = |(_, pod): (u8, Pod)| planner::Pod {
            revision: if is_new(pod) { New } else { Old },
            // A pod targets one node, so the controller treats an unscheduled pod as unready.
            phase: pod.phase.max(Phase::Starting),
        };
        let to_node_group = |(node, size): &(Node, u16)| NodeGroupView {
            pods: node.iter_pods().map(to_pod_view).collect(),
            count: (*size).into(),
        };
        View {
            strategy: self.config.strategy,
            max_unavailable: is_rolling.then_some(limits.max_unavailable),
            max_surge: is_rolling.then_some(limits.max_surge),
            rollback: desired.current + 1 < desired.revisions,
            nodes: state.iter_groups_from(first).map(to_node_group).collect(),
        }
    }

    /// Returns the node changes of `action` on `group`, which are all or part of a plan.
    pub(super) fn plan_node_changes(
        &self,
        state: &State,
        action: Action,
        group: NodeGroupIndex,
    ) -> Result<Vec<NodeChange>, PlannerError> {
        let first = state.select_first_group(group);
        let target = state.get_node(group);
        let plan = self.planner.compute_plan(&self.build_view(state, first))?;
        let group_outcomes = state.iter_groups_from(first).zip(&plan.nodes);
        let mut planned = group_outcomes.flat_map(|((node, _), outcomes)| {
            let writes = outcomes.iter().filter(|outcome| outcome.has_writes());
            writes.map(move |outcome| (*node, outcome))
        });
        let current = state.desired.current;
        let new_pod = Pod::new(current, Phase::Unscheduled);
        let count_pods = |revision| state.count_quota_pods(revision);
        let mut admitted = self.scheduler.count_admissible_pods(current, count_pods);
        let mut changes = Vec::new();
        match action {
            Action::Delete(_, pod_index) => {
                let includes_pod = |outcome: &NodeWrites| outcome.delete.contains(&pod_index);
                if planned.any(|(node, outcome)| node == target && includes_pod(outcome)) {
                    changes.push((target, target.with_pod_deleted(pod_index), 1));
                }
            }
            Action::Create(_, count) => {
                // Redundant pods on a node are deleted before another pod is created there.
                let covers = |outcome: &NodeWrites| {
                    outcome.create && outcome.delete.is_empty() && outcome.count >= count.into()
                };
                let is_planned = planned.any(|(node, outcome)| node == target && covers(outcome));
                if is_planned && count <= admitted {
                    changes.push((target, target.with_pod(new_pod), count));
                }
            }
            _ => planned.for_each(|(node, outcome)| {
                let pod_indices = 0..node.count_pods(|_| true) as u8;
                let deleted = pod_indices.filter(|pod_index| outcome.delete.contains(pod_index));
                let after_deletions = deleted.rfold(node, Node::with_pod_deleted);
                let count = outcome.count as u16;
                let created = count.min(admitted) * u16::from(outcome.create);
                admitted -= created;
                changes.push((node, after_deletions.with_pod(new_pod), created));
                changes.push((node, after_deletions, count - created));
            }),
        }
        changes.retain(|&(from, to, count)| from != to && count > 0);
        Ok(changes)
    }

    pub(super) fn apply_writes(
        &self,
        state: &mut State,
        action: Action,
        group: NodeGroupIndex,
        monitor: &mut impl PropertyMonitor,
    ) {
        let Ok(changes) = self.plan_node_changes(state, action, group) else {
            return monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error"));
        };
        let current = state.desired.current;
        let (mut lowers_availability, mut raises_surge) = (false, false);
        for change @ (from, to, _) in changes {
            state.apply_change(change);
            lowers_availability |= from.has_ready_pod() && !to.has_ready_pod();
            raises_surge |= to.count_surge_pods(current) > from.count_surge_pods(current);
        }
        if lowers_availability {
            let available = state.count_available_nodes();
            self.compute_bounds(state).check_removal(available, monitor);
        }
        if raises_surge {
            let total = state.count_pods_with_surge();
            self.compute_bounds(state).check_creation(total, monitor);
        }
    }

    /// A reconcile reads and writes atomically, so the bounds need no relaxation.
    pub(super) fn compute_bounds(&self, state: &State) -> RolloutBounds {
        RolloutBounds {
            noun: "pods",
            strategy: self.config.resolve_limits(state.desired.replicas),
            relaxation: BoundRelaxation::new(state.desired.replicas, 0),
        }
    }
}

impl State {
    /// The writes of a reconcile are concurrent, and the controller may crash after any of them.
    /// The next reconcile plans the remaining writes.
    pub(super) fn add_controller_actions(&self, actions: &mut Vec<Action>) {
        actions.extend(self.iter_first_groups().map(Action::Reconcile));
        for (group, node, size) in self.iter_groups() {
            actions.push(Action::Create(group, 1));
            actions.extend((size > 1 && node.is_empty()).then_some(Action::Create(group, size)));
            let active_pods = node.iter_pods().filter(|(_, pod)| pod.phase.is_active());
            actions.extend(active_pods.map(|(pod_index, _)| Action::Delete(group, pod_index)));
        }
    }

    /// Iterates over the node groups cyclically, starting at `first`.
    pub(super) fn iter_groups_from(&self, first: u16) -> impl Iterator<Item = &(Node, u16)> {
        let (earlier, later) = self.groups.split_at(first.into());
        later.iter().chain(earlier)
    }

    /// Yields each group with a ready old pod, or group 0 if there is none. Upstream selects among
    /// those nodes at random, so the search explores one planner input starting with each group.
    pub(super) fn iter_first_groups(&self) -> impl Iterator<Item = NodeGroupIndex> {
        let is_ready_old =
            |pod: Pod| pod.revision != self.desired.current && pod.phase == Phase::Ready;
        let mut candidates = self.iter_groups().filter_map(move |(group, node, _)| {
            (node.count_pods(is_ready_old) > 0).then_some(group)
        });
        std::iter::once(candidates.next().unwrap_or(0)).chain(candidates)
    }

    /// Returns the group that the planner input lists first, for an action on `group`.
    pub(super) fn select_first_group(&self, group: NodeGroupIndex) -> NodeGroupIndex {
        let matching = self.iter_first_groups().find(|&first| first == group);
        matching.or(self.iter_first_groups().next()).unwrap_or(0)
    }

    pub(super) fn count_available_nodes(&self) -> i64 {
        i64::from(self.sum_over_nodes(|node| node.has_ready_pod().into()))
    }

    /// Returns the node count plus the pods that count against `maxSurge`.
    pub(super) fn count_pods_with_surge(&self) -> i64 {
        let surge_count = self.sum_over_nodes(|node| node.count_surge_pods(self.desired.current));
        i64::from(self.desired.replicas) + i64::from(surge_count)
    }
}
