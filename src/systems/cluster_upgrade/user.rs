//! User edits during the upgrade.

use super::state::UpgradeAnnotation::{Defer, Hold};
use super::state::UpgradeStage::{NotInTopology, PendingCreation};
use super::state::{Action, State, WorkerIndex};
use super::{ClusterUpgrade, config::EditKinds};
use crate::model::{Progress, System};

impl ClusterUpgrade {
    pub(super) fn collect_user_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.cluster.edits_left == 0 || self.progress(state) == Progress::Done {
            return;
        }
        let is_allowed = |kind| self.environment.get_edit_budget(kind) > 0;
        for (index, (worker, profile)) in (0..).zip(state.workers.iter().zip(&self.profiles)) {
            // Annotations have no effect on an added MachineDeployment: it is last in the topology
            // and is created at the new version.
            if profile.initial_state.stage == NotInTopology {
                continue;
            }
            let annotations = worker.annotations;
            for (annotation, is_set) in [(Defer, annotations.defer), (Hold, annotations.hold)] {
                if is_set && is_allowed(EditKinds::Lift) {
                    actions.push(Action::RemoveAnnotation(index, annotation));
                } else if !is_set && is_allowed(EditKinds::Mark) {
                    actions.push(Action::AddAnnotation(index, annotation));
                }
            }
        }
        if is_allowed(EditKinds::Concurrency) {
            let current = state.cluster.concurrency;
            let adjacent = [current - 1, current + 1].into_iter();
            actions.extend(adjacent.filter(|&slots| slots > 0).map(Action::Concurrency));
        }
        let mut workers = state.workers.iter();
        let next = workers.position(|worker| worker.stage == NotInTopology);
        actions.extend(next.map(|index| Action::Add(index as WorkerIndex)));
    }
}

pub(super) fn apply_edit(state: &mut State, edit: Action) {
    state.cluster.edits_left -= 1;
    match edit {
        Action::AddAnnotation(index, annotation) | Action::RemoveAnnotation(index, annotation) => {
            let annotations = &mut state.workers[usize::from(index)].annotations;
            let is_set = matches!(edit, Action::AddAnnotation(..));
            match annotation {
                Defer => annotations.defer = is_set,
                Hold => annotations.hold = is_set,
            }
        }
        Action::Concurrency(slots) => state.cluster.concurrency = slots,
        Action::Add(index) => state.workers[usize::from(index)].stage = PendingCreation,
        _ => unreachable!("{edit:?} is not an edit"),
    }
}
