//! Environment actions: Machine lifecycle, faults and user edits.

use super::machine_set_planner::CreateFailure;
use super::strategies::{StrategyHooks, by_strategy};
use super::{Action, CannotCreate, MachineDeployment, MachineHealth, State};
use crate::kubernetes::rollout::{edits::Edit, revisions::Revision};
use crate::planner::AnyPlanner;

#[inline(always)]
pub(super) fn collect_drain_actions(state: &State, set: Revision, add: &mut impl FnMut(Action)) {
    let machines = &state.machine_set(set).machines;
    (machines.deleting_available > 0).then(|| add(Action::MarkUnavailable(set)));
    if machines.deleting > u16::from(state.machine_set(set).blocked_drains) {
        add(Action::Finalize(set));
        (state.faults.blocked_drains_left > 0).then(|| add(Action::BlockDrain(set)));
    }
}

#[inline(always)]
pub(super) fn can_fail(state: &State, revision: Revision) -> bool {
    state.faults.failures_left > 0 && state.machine_set(revision).machines.available > 0
}

impl MachineDeployment {
    #[inline(always)]
    pub(super) fn collect_fault_actions(
        &self,
        state: &State,
        revision: Revision,
        add: &mut impl FnMut(Action),
    ) {
        let (set, faults) = (state.machine_set(revision), &state.faults);
        can_fail(state, revision).then(|| add(Action::Fail(revision)));
        if self.config.environment.cannot_create != CannotCreate::Any(true) {
            return;
        }
        // A creation failure is unobservable until the MachineSet has to create or remediate.
        let spec = set.stored.spec.max(state.get_cached_object(revision).spec);
        let is_observable =
            set.machines.failed > 0 || set.machines.count_active_machines() < spec.into();
        if is_observable && !faults.blocked.contains(revision) {
            let failures = match faults.create_failure {
                None => &[CreateFailure::Preflight, CreateFailure::Template][..],
                Some(_) if faults.blocked.is_empty() => &[],
                Some(_) => faults.create_failure.as_slice(),
            };
            for &failure in failures {
                add(Action::Block(revision, failure));
            }
        }
    }

    #[inline]
    pub(super) fn collect_user_actions(&self, state: &State, add: &mut impl FnMut(Action)) {
        let (config, desired) = (&self.config, &state.desired);
        let strategy = self.get_strategy_type(state);
        by_strategy!(strategy, S => S::collect_user_actions(config, state, add));
        desired.paused.then(|| add(Action::Edit(Edit::Resume)));
        (!state.faults.blocked.is_empty()).then(|| add(Action::Unblock));
        let may_change_strategy = state.faults.strategy_changes_left > 0;
        if (desired.remaining_edits > 0 || may_change_strategy) && !self.is_done(state) {
            let targets = state.revisions().filter(|&set| set != desired.current);
            let budget = config.environment.to_edit_config();
            desired.collect_edits(budget, targets, |edit| add(Action::Edit(edit)));
            may_change_strategy.then(|| add(Action::ChangeStrategy));
        }
    }

    /// A deletion by the user relaxes the availability bound, because no controller caused it.
    pub(super) fn apply_user_deletion(
        &self,
        state: &mut State,
        revision: Revision,
        health: MachineHealth,
    ) {
        self.delete_machines(state, revision, health.to_removal());
        // Cap `failed_count` at `max_replicas`, where the availability bound is already 0.
        let max_replicas = self.config.compute_max_replicas();
        if health == MachineHealth::Available && state.relaxation.failed_count < max_replicas {
            state.relaxation.failed_count += 1;
        }
    }

    pub(super) fn apply_edit(&self, state: &mut State, edit: Edit) {
        let revisions = state.desired.revisions;
        state.desired.apply_edit(edit, &mut state.relaxation);
        self.handle_template_change(state, state.desired.revisions > revisions);
    }

    /// The built-in MachineSet planner reads the revision annotation only for remediation.
    pub(super) fn has_revision_lag(&self) -> bool {
        let is_read = self.config.can_have_failures() || self.machine_set_planner.is_external();
        self.config.environment.revision_lag && is_read
    }

    /// Updates `state` after an edit. `is_new` is true if the edit added the current revision.
    pub(super) fn handle_template_change(&self, state: &mut State, is_new: bool) {
        let current = state.desired.current;
        if is_new && self.layout.tracks_missing {
            self.remove_machine_set(state, current);
        }
        if !self.has_revision_lag() {
            state.annotated_revision = current;
            if let Some(races) = &mut state.races {
                races.cached_revision = current;
            }
        }
    }
}
