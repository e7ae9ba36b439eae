//! Builds the planner input from the state, and applies the planner's decision.

use super::ControlPlane;
use super::planner::{Decision, MAX_MACHINES, MemberStatus, Operation, OrphanedMember, View};
use super::properties::{self, REMEDIATES};
use super::stacked_etcd::{Machine, Membership};
use super::state::{LISTED_MEMBERSHIPS, PendingWrite, RequestKind, State};
use crate::model::{PLANNER_TOTAL, PropertyMonitor};
use crate::planner::PlannerError;

/// The etcd members that match no Node, each with the write that removes it.
fn iter_orphaned_members(state: &State) -> impl Iterator<Item = (OrphanedMember, PendingWrite)> {
    let joining = (0..).zip(&state.machines).filter_map(|(index, machine)| {
        let write = (RequestKind::RemoveMember, index);
        (!machine.has_node).then_some((machine.member, machine.is_leader, write))
    });
    let orphans = (0..).zip(LISTED_MEMBERSHIPS).flat_map(|(index, member)| {
        let count = state.orphans[usize::from(index)].into();
        std::iter::repeat_n((member, false, (RequestKind::RemoveOrphan, index)), count)
    });
    let members = joining.chain(orphans);
    members.filter_map(|(member, leader, write)| {
        let member = member.to_member_status();
        (member != MemberStatus::None).then_some((OrphanedMember { member, leader }, write))
    })
}

pub(super) fn list_writes(
    state: &State,
    decision: Decision,
) -> impl Iterator<Item = PendingWrite> + use<> {
    let list_removal = |request, machine, member_removed: bool| {
        let first = member_removed.then_some((RequestKind::RemoveMember, machine));
        [first, Some((request, machine))]
    };
    let writes = match decision.intent {
        Operation::Create { domain } => [Some((RequestKind::Create, domain.unwrap_or(0))), None],
        Operation::Delete {
            machine,
            member_removed,
        }
        | Operation::Remediate {
            machine,
            member_removed,
        } => list_removal(RequestKind::Delete, machine, member_removed),
        Operation::Release {
            machine,
            member_removed,
        } => list_removal(RequestKind::Release, machine, member_removed),
        Operation::RemoveStray { stray } => {
            let member = iter_orphaned_members(state).nth(stray.into());
            [member.map(|(_, write)| write), None]
        }
        Operation::Wait { .. } | Operation::Error { .. } | Operation::None => [None; 2],
    };
    let is_annotated = state.remediating && !matches!(decision.intent, Operation::Create { .. });
    let annotate = (RequestKind::Annotate, decision.remediating.into());
    let annotate = (decision.remediating != is_annotated).then_some(annotate);
    writes.into_iter().flatten().chain(annotate)
}

impl ControlPlane {
    pub(super) fn build_view(&self, state: &State) -> View {
        let (has_quorum, domains) = (state.has_quorum(), self.config.failure_domains);
        let current = state.desired.current;
        let observe = |machine: &Machine| machine.to_input(current, domains > 0, has_quorum);
        let strays = iter_orphaned_members(state).map(|(stray, _)| stray);
        View {
            replicas: state.desired.replicas.into(),
            max_surge: self.config.max_surge.into(),
            domains,
            remediating: state.remediating,
            etcd_answers: has_quorum,
            machines: state.machines.iter().map(observe).collect(),
            strays: strays.take(MAX_MACHINES).collect(),
        }
    }

    pub(super) fn compute_decision(
        &self,
        state: &State,
        tie_index: u8,
    ) -> Result<Option<Decision>, PlannerError> {
        let plan = self.planner.compute_plan(&self.build_view(state))?;
        Ok(plan.iter_decisions().nth(tie_index.into()).copied())
    }

    pub(super) fn reconcile(
        &self,
        state: &mut State,
        tie_index: u8,
        monitor: &mut impl PropertyMonitor,
    ) {
        let Ok(decision) = self.compute_decision(state, tie_index) else {
            return monitor.report(PLANNER_TOTAL, format_args!("the planner returns an error"));
        };
        let Some(decision) = decision else { return };
        let remediation_message = format_args!("an unhealthy Machine is remediated");
        match decision.intent {
            Operation::Create { .. } | Operation::None => properties::check_orphans(state, monitor),
            Operation::Remediate { .. } => monitor.report(REMEDIATES, remediation_message),
            _ => {}
        }
        if let Some(leader) = decision.leader_to {
            for (index, machine) in (0..).zip(&mut state.machines) {
                machine.is_leader = index == leader;
            }
        }
        list_writes(state, decision).for_each(|write| state.writes.push(write));
        self.apply_next_write(state, monitor);
    }

    /// Member removal requires quorum. With `strictReconfigCheck`, etcd also rejects removing a
    /// running voter that is needed for quorum; learners and failed voters can be removed.
    pub(super) fn is_rejected_by_etcd(&self, state: &State, write: PendingWrite) -> bool {
        let (request, subject) = write;
        let is_needed = || {
            let remaining_voters = state.count_members(Membership::Voter) - 1;
            state.machines[usize::from(subject)].is_running_voter()
                && state.count_machines(Machine::is_running_voter) - 1 <= remaining_voters / 2
        };
        let is_strict = self.config.environment.strict_reconfig_check;
        match request {
            RequestKind::RemoveMember => !state.has_quorum() || (is_strict && is_needed()),
            RequestKind::RemoveOrphan => !state.has_quorum(),
            _ => false,
        }
    }

    pub(super) fn apply_next_write(&self, state: &mut State, monitor: &mut impl PropertyMonitor) {
        let Some(write @ (request, subject)) = state.writes.pop_front() else {
            return;
        };
        if self.is_rejected_by_etcd(state, write) {
            return state.writes.discard_all();
        }
        match request {
            RequestKind::Annotate => state.remediating = subject == 1,
            RequestKind::Create => {
                let machine = Machine {
                    revision: state.desired.current,
                    domain: subject,
                    ..Machine::default()
                };
                // `machines` reaches its capacity only after `surge-bound` is already violated.
                state.machines.try_push(machine).ok();
                // Upstream ignores a `remediation-in-progress` annotation older than a Machine, so
                // creation clears `remediating` even if the controller then crashes.
                state.remediating = false;
                let machines = state.machines.len() as i64;
                self.compute_bounds(state).check_creation(machines, monitor);
            }
            RequestKind::Delete => state.get_machine_mut(subject).start_deletion(),
            RequestKind::Release => state.get_machine_mut(subject).remove_pre_terminate_hook(),
            RequestKind::RemoveMember => properties::check_removal(state, monitor, |state| {
                state.get_machine_mut(subject).member = Membership::Removed;
            }),
            RequestKind::RemoveOrphan => state.orphans[usize::from(subject)] -= 1,
        }
    }
}
