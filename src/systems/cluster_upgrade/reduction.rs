//! Symmetry reduction: of interchangeable workers, only the lowest index takes a step. Unobservable
//! failures are also pruned. See `docs/systems/cluster-upgrade.md` for the soundness argument.

use super::state::{Action, State, SummaryStep, UpgradeAnnotations, UpgradeStage, WorkerState};
use super::{ClusterUpgrade, workers::WorkerKind};
use crate::model::System;

impl ClusterUpgrade {
    /// Whether pending workers of `kind` differ only in their annotations, in every reachable
    /// state. Workers with 0 replicas are excluded when `is_priority_write` handles them.
    pub(super) fn has_uniform_queue(&self, kind: WorkerKind) -> bool {
        let profiles = self.profiles[self.get_worker_range(kind)].iter();
        let traits = profiles.map(|profile| profile.traits);
        let mut traits = traits.filter(|traits| !traits.empty || self.slot_rule.is_status_based());
        let first = traits.next();
        self.environment.edits == 0
            && (self.environment.failures == 0 || self.can_ignore_old_failures())
            && !self.template_changed
            && traits.all(|candidate| Some(candidate) == first)
    }

    /// Whether a Machine failure at the old version is neither remediated nor read by the planner.
    fn can_ignore_old_failures(&self) -> bool {
        self.preflight_checks && !self.slot_rule.is_status_based()
    }

    fn is_unobservable_failure(&self, state: &State, action: Action) -> bool {
        let is_old = |index| state.workers[usize::from(index)].stage == UpgradeStage::Old;
        matches!(action, Action::Summary(index, SummaryStep::Fail) if is_old(index))
            && self.can_ignore_old_failures()
    }

    /// A write to a worker with 0 replicas only dequeues it, so it can be ordered first.
    fn is_priority_write(&self, action: Action) -> bool {
        let Action::Write(index) = action else {
            return false;
        };
        let traits = self.profiles[usize::from(index)].traits;
        let is_uniform = self.uniform_queues[traits.kind as usize];
        traits.empty && is_uniform && !self.slot_rule.is_status_based()
    }

    pub(super) fn collect_representative_actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.actions(state, actions);
        if let Some(&first) = actions.iter().find(|&&step| self.is_priority_write(step)) {
            let is_reconcile_step = |action| matches!(action, Action::Write(_) | Action::Crash);
            actions.retain(|&action| action == first || !is_reconcile_step(action));
        }
        actions.retain(|&action| {
            !self.is_unobservable_failure(state, action)
                && !self.has_earlier_equivalent(state, action)
        });
    }

    fn has_earlier_equivalent(&self, state: &State, action: Action) -> bool {
        let (Action::Summary(index, _) | Action::Write(index)) = action else {
            return false;
        };
        let index = usize::from(index);
        let (worker, traits) = (state.workers[index], self.profiles[index].traits);
        let interchangeable = match action {
            Action::Write(_) => {
                !self.is_priority_write(action)
                    && worker.stage == UpgradeStage::Old
                    && self.uniform_queues[traits.kind as usize]
            }
            _ => worker.has_new_version(),
        };
        // Annotations belong to a list index, and are not permuted when two workers are swapped.
        let without_annotations = |worker: WorkerState| WorkerState {
            annotations: UpgradeAnnotations::default(),
            ..worker
        };
        let is_equivalent = |other: usize| {
            without_annotations(state.workers[other]) == without_annotations(worker)
                && self.profiles[other].traits == traits
        };
        interchangeable && (0..index).rev().any(is_equivalent)
    }
}
