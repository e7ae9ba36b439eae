//! Partial-order and symmetry reduction for pods without placement constraints.
//!
//! `docs/systems/stateful-set.md` has the soundness argument.

use super::planner::PodManagementPolicy::Parallel;
use super::{Action, PodSlot, State, StatefulSet};
use crate::kubernetes::rollout::pods::{Phase, PodStep};
use crate::model::{ReducedEdges, System};

impl StatefulSet {
    /// Whether the reduction is sound. It requires the built-in planner, and pods that never wait
    /// for capacity or quota.
    pub(super) fn is_reducible(&self) -> bool {
        let environment = self.config.environment;
        (!self.uses_current_replicas() || (environment.evictions, environment.edits) == (0, 0))
            && self.planner.external().is_none()
            && self.scheduler.is_pooled()
            && !self.scheduler.has_quotas()
    }

    /// Among pods with equal slots, keeps only the actions of the lowest or the highest ordinal.
    pub(super) fn add_representative_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        let is_equivalent = |one: u16, other: u16| {
            state.get_slot(one) == state.get_slot(other)
                && self.is_below_partition(one) == self.is_below_partition(other)
        };
        let uses_counts_only = self.config.policy == Parallel && self.config.is_gate_enabled();
        let is_representative = |action| match action {
            Action::Pod(ordinal, step) if ordinal < state.desired.replicas => {
                let is_counted =
                    uses_counts_only && step.to_transition().revision == state.desired.current;
                let matches_pod = |other| is_equivalent(other, ordinal);
                let is_lowest = || !(0..ordinal).rev().any(matches_pod);
                let is_highest = || !(ordinal + 1..state.desired.replicas).any(matches_pod);
                match step {
                    PodStep::Ready(..) => !is_counted || is_highest(),
                    _ => is_lowest() || (!is_counted && is_highest()),
                }
            }
            _ => true,
        };
        edges.push_each(|actions| {
            self.actions(state, actions);
            actions.retain(|&action| !is_rollout_only(state) || is_representative(action));
        });
    }
}

fn is_rollout_only(state: &State) -> bool {
    state.desired.remaining_edits == 0 && !state.is_blocked_by_hook
}

/// Eager actions: the pending writes of a reconcile, binding a pod, and removing a terminating pod.
pub(super) fn find_eager_action(state: &State) -> Option<Action> {
    if !is_rollout_only(state) {
        return None;
    }
    let find_last =
        |predicate: fn(PodSlot) -> bool| state.iter_slots().rfind(|&(_, slot)| predicate(slot));
    if let Some((ordinal, _)) = find_last(|slot| slot.marked_for_creation) {
        return Some(Action::Create(ordinal));
    }
    let (ordinal, slot) = find_last(|slot| {
        slot.marked_for_deletion || slot.is_in(Phase::Unscheduled) || slot.is_in(Phase::Terminating)
    })?;
    Some(match slot.phase {
        _ if slot.marked_for_deletion => Action::Delete(ordinal, 0),
        Some(Phase::Unscheduled) => Action::Pod(ordinal, PodStep::Bind(slot.revision, 0)),
        _ => Action::Pod(ordinal, PodStep::Terminated(slot.revision, 0)),
    })
}
