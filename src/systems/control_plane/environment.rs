//! The other actors: kubeadm, etcd, the Machine controller, MachineHealthChecks and the user.

use super::planner::{DeletionPhase, MachineIndex};
use super::stacked_etcd::{FailureKind, Machine, MachineStep, Membership};
use super::state::{Action, State};
use super::{ControlPlane, properties::check_removal};
use crate::kubernetes::rollout::edits::Edit;
use crate::model::PropertyMonitor;

impl ControlPlane {
    /// Returns the reason that etcd rejects a new learner, or `None` if a Machine can join.
    pub(super) fn find_join_blocker(&self, state: &State) -> Option<&'static str> {
        let running_count = state.count_machines(Machine::is_running_voter);
        let is_voter_down = running_count != state.count_members(Membership::Voter);
        let has_members = |membership| state.count_members(membership) > 0;
        if has_members(Membership::Unstarted) || has_members(Membership::Learner) {
            Some("etcd already has a learner")
        } else if self.config.environment.join_needs_all_voters && is_voter_down {
            Some("an etcd voter is down")
        } else {
            (!state.is_available()).then_some("the control plane is unavailable")
        }
    }

    pub(super) fn collect_machine_steps(&self, state: &State, index: u8, output: &mut Vec<Action>) {
        let machine = &state.machines[usize::from(index)];
        let is_broken = state.desired.broken.contains(machine.revision);
        let is_absent = machine.member == Membership::Absent;
        let is_join_blocked = is_absent && self.find_join_blocker(state).is_some();
        // Upstream by design retries a broken template without limit; the model retries once.
        let may_retry = machine.revision != state.desired.current || !state.retried;
        let has_timed_out = is_join_blocked || (is_broken && machine.has_node && may_retry);
        let has_reported_failure = machine.failure.is_some() && !machine.has_stale_health;
        let has_health_check = self.config.health_check && machine.deleting == DeletionPhase::No;
        let is_enabled = |step: &MachineStep| match *step {
            MachineStep::Join => !is_join_blocked && state.has_quorum(),
            MachineStep::Serve => !is_broken,
            MachineStep::Mark => has_health_check && (has_reported_failure || has_timed_out),
            // Pending writes refer to Machines by index, and removing a Machine shifts the indices.
            MachineStep::Finalize => state.writes.is_empty(),
            MachineStep::Fail(failure) => {
                let allowed_kind = self.config.environment.failure_kind;
                state.failures_left > 0
                    && allowed_kind.is_none_or(|kind| kind == failure)
                    && is_recoverable(state, machine, failure)
            }
            MachineStep::Register | MachineStep::ReportFailure | MachineStep::Drain => true,
        };
        let steps = machine.list_enabled_steps().filter(is_enabled);
        output.extend(steps.map(|step| Action::Machine(index, step)));
    }

    pub(super) fn collect_user_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let desired = &state.desired;
        let rollbacks = (0..desired.revisions).filter(|&revision| revision != desired.current);
        desired.collect_edits(self.config.to_edit_budget(), rollbacks, |edit| match edit {
            Edit::Scale(by_one) => {
                let by_two = (2 * by_one).checked_sub(desired.replicas);
                let valid = by_two.filter(|&count| self.config.is_valid_replica_count(count));
                actions.extend(valid.map(|replicas| Action::Edit(Edit::Scale(replicas))));
            }
            other => actions.push(Action::Edit(other)),
        });
        actions.extend(desired.paused.then_some(Action::Edit(Edit::Resume)));
    }

    pub(super) fn apply_machine_step(
        &self,
        state: &mut State,
        index: MachineIndex,
        step: MachineStep,
        monitor: &mut impl PropertyMonitor,
    ) {
        let target = state.get_machine_mut(index);
        let machine = *target;
        target.apply_step(step, self.config.environment.health_lag);
        match step {
            MachineStep::Fail(_) => state.failures_left -= 1,
            MachineStep::Mark if machine.has_node && machine.failure.is_none() => {
                state.retried |= machine.revision == state.desired.current;
            }
            MachineStep::Finalize => check_removal(state, monitor, |state| {
                state.machines.remove(index.into());
                if let Some(orphans) = state.orphans.get_mut(machine.member as usize) {
                    *orphans = orphans.saturating_add(1);
                }
            }),
            _ => {}
        }
    }
}

/// Whether quorum and an API server survive `failure`. Unrecoverable failures are not explored.
fn is_recoverable(state: &State, machine: &Machine, failure: FailureKind) -> bool {
    let mut failed = *machine;
    failed.failure = Some(failure);
    let count_remaining = |predicate: fn(&Machine) -> bool| {
        state.count_machines(predicate) - i64::from(predicate(machine) && !predicate(&failed))
    };
    count_remaining(Machine::is_running_voter) >= state.compute_quorum()
        && count_remaining(Machine::is_api_serving) > 0
}

impl State {
    /// If no running voter is leader, elects the newest one, preferring Machines that are not
    /// deleting. Without quorum there is no leader.
    pub(super) fn elect_leader(&mut self) {
        let has_quorum = self.has_quorum();
        if has_quorum && self.has_running_leader() {
            return;
        }
        for machine in &mut self.machines {
            machine.is_leader = false;
        }
        let machines = self.machines.iter_mut();
        let voters = machines.filter(|machine| has_quorum && machine.is_running_voter());
        if let Some(leader) = voters.max_by_key(|machine| machine.deleting == DeletionPhase::No) {
            leader.is_leader = true;
        }
    }
}
