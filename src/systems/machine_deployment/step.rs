//! The enabled actions and the transition function.

use super::strategies::{by_strategy, in_place};
use super::{Action, MachineDeployment, MachineHealth, State, environment, races};
use super::{machine_set::REMEDIATES, machine_set_planner::CreateFailure};
use crate::kubernetes::rollout::revisions::RevisionSet;
use crate::model::PropertyMonitor;

impl MachineDeployment {
    /// Whether `state` needs none of the optional features below. `actions` and `step` branch on
    /// this, so that the compiler emits a specialized copy without those features.
    #[inline(always)]
    pub(super) fn is_fast_path(&self, state: &State) -> bool {
        state.races.is_none()
            && state.faults.create_failure.is_none()
            && !self.layout.in_place
            && !self.full_status
            && self.machine_set_planner.external().is_none()
            && self.config.capacity.is_none()
            && self.config.environment.count_deleting
    }

    #[inline(always)]
    pub fn for_each_action(&self, state: &State, mut add: impl FnMut(Action)) {
        self.collect_deployment_actions(state, &mut add);
        let Some(races) = &state.races else {
            return self.collect_machine_actions(state, &mut add);
        };
        races::collect_race_actions(state, races, &mut add);
        let mut split = |action| races::split_victim_action(state, action, &mut add);
        self.collect_machine_actions(state, &mut split);
    }

    #[inline(always)]
    fn collect_machine_actions(&self, state: &State, add: &mut impl FnMut(Action)) {
        for set in state.revisions() {
            self.collect_machine_set_actions(state, set, add);
            (state.machine_set(set).moved_in.updating > 0).then(|| add(Action::Updated(set)));
            (state.count_startable_machines(set) > 0).then(|| add(Action::Ready(set)));
            environment::collect_drain_actions(state, set, add);
            self.collect_fault_actions(state, set, add);
        }
        self.collect_user_actions(state, add);
    }

    #[inline(never)]
    pub(super) fn collect_actions_slow(&self, state: &State, actions: &mut Vec<Action>) {
        self.for_each_action(state, |action| actions.push(action));
    }

    #[inline(never)]
    pub(super) fn apply_action_slow(
        &self,
        state: &mut State,
        action: Action,
        monitor: &mut impl PropertyMonitor,
    ) {
        self.apply_action(state, action, monitor);
    }

    #[inline(always)]
    pub(super) fn apply_action(
        &self,
        state: &mut State,
        action: Action,
        monitor: &mut impl PropertyMonitor,
    ) {
        let action = match action {
            Action::Victim(set, event) => races::track_victim(state, set, event),
            other => other,
        };
        match action {
            Action::Plan | Action::Read => {
                let strategy = self.get_strategy_type(state);
                by_strategy!(strategy, S => self.plan_writes::<S>(state, monitor));
                if action == Action::Plan {
                    self.apply_next_write(state, monitor);
                }
            }
            Action::Write => self.apply_next_write(state, monitor),
            Action::Crash => state.writes.discard_all(),
            Action::Annotate => state.annotated_revision = state.desired.current,
            Action::CleanUp(set) => self.remove_machine_set(state, set),
            Action::Sync(set, victims) => self.sync_machine_set(state, set, victims, monitor),
            Action::List(set, victims) => self.begin_reconcile(state, set, victims, monitor),
            Action::Continue(set, step) => self.continue_reconcile(state, set, step, monitor),
            Action::Remediate(set) => {
                self.delete_machines(state, set, MachineHealth::Failed.to_removal());
                monitor.report(REMEDIATES, format_args!("a failed Machine is deleted"));
            }
            Action::Ready(set) => {
                state.machine_set_mut(set).machines.starting -= 1;
                state.machine_set_mut(set).machines.available += 1;
            }
            Action::Updated(set) => {
                state.machine_set_mut(set).moved_in.updating -= 1;
                let message = format_args!("a Machine is updated in place");
                monitor.report(in_place::UPDATES_IN_PLACE, message);
            }
            Action::Fail(set) => {
                state.machine_set_mut(set).machines.available -= 1;
                state.machine_set_mut(set).machines.failed += 1;
                state.faults.failures_left -= 1;
                state.relaxation.failed_count += 1;
            }
            Action::MarkUnavailable(set) => {
                state.machine_set_mut(set).machines.deleting_available -= 1;
                state.machine_set_mut(set).machines.deleting += 1;
            }
            Action::Finalize(set) => state.machine_set_mut(set).machines.deleting -= 1,
            Action::Refresh(set) => races::refresh_machine_set(state, set),
            Action::RefreshRevision => races::refresh_revision(state),
            Action::Victim(..) => unreachable!("track_victim returns the underlying action"),
            Action::BlockDrain(set) => {
                state.machine_set_mut(set).blocked_drains += 1;
                state.faults.blocked_drains_left -= 1;
            }
            Action::Block(set, failure) => {
                state.faults.blocked.set_membership(set, true);
                state.faults.create_failure = Some(failure);
            }
            // Normalize `create_failure`, so that states that differ only in its cause are equal.
            Action::Unblock => {
                state.faults.blocked = RevisionSet::default();
                state.faults.create_failure = Some(CreateFailure::Preflight);
            }
            Action::ChangeStrategy => state.faults.strategy_changes_left -= 1,
            Action::Delete(set, health) => self.apply_user_deletion(state, set, health),
            Action::Edit(edit) => self.apply_edit(state, edit),
        }
        self.tighten_bounds(state);
    }
}
