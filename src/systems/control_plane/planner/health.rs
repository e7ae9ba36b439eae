//! Machine health conditions, and the preflight and remediation safety checks that read them.
//!
//! Follows `workload_cluster_conditions.go`, `preflight.go` and `remediation.go`'s safety checks.

use super::protocol::StaticPodHealth::{ApiDown, EtcdDown, Healthy};
use super::protocol::{DeletionPhase, Machine, MachineIndex, MemberStatus, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MembershipChange {
    Add,
    RemoveMemberOf(MachineIndex),
    RemoveOrphan(MachineIndex),
}

impl Machine {
    pub(super) fn is_deleting(&self) -> bool {
        self.deleting != DeletionPhase::No
    }

    fn is_active(&self) -> bool {
        self.node && !self.is_deleting()
    }

    pub(super) fn has_healthy_pods(&self) -> bool {
        self.is_active() && self.pods == Healthy
    }
}

impl View {
    pub(super) fn iter_machines(&self) -> impl Iterator<Item = (MachineIndex, &Machine)> + Clone {
        (0..).zip(&self.machines)
    }

    pub(super) fn get_machine(&self, index: MachineIndex) -> &Machine {
        &self.machines[usize::from(index)]
    }

    /// Whether the controller gets a non-empty member list, through the Node of an active Machine.
    pub(super) fn can_list_members(&self) -> bool {
        let has_member = |machine: &Machine| machine.member != MemberStatus::None;
        self.etcd_answers
            && self.machines.iter().any(Machine::is_active)
            && (self.machines.iter().any(has_member) || !self.strays.is_empty())
    }

    /// The controller does not probe members, so a voter whose process is down counts as healthy.
    pub(super) fn has_healthy_member(&self, machine: &Machine) -> bool {
        self.etcd_answers && machine.is_active() && machine.member == MemberStatus::Voter
    }

    /// Whether a static pod or the etcd member of `machine` is unhealthy. `Unknown` does not count.
    pub(super) fn is_known_unhealthy(&self, machine: &Machine) -> bool {
        let is_member_unhealthy = self.can_list_members() && !self.has_healthy_member(machine);
        machine.node && (is_member_unhealthy || matches!(machine.pods, ApiDown | EtcdDown))
    }

    /// Returns the first Machine other than `exempt` with an unhealthy pod or etcd member.
    pub(super) fn find_preflight_failure(
        &self,
        exempt: Option<MachineIndex>,
    ) -> Option<MachineIndex> {
        self.iter_machines().find_map(|(index, machine)| {
            let is_healthy = machine.has_healthy_pods() && self.has_healthy_member(machine);
            (!is_healthy && Some(index) != exempt).then_some(index)
        })
    }

    /// Whether all static pods are healthy on some Machine other than `excluded`.
    pub(super) fn has_healthy_components(&self, excluded: Option<MachineIndex>) -> bool {
        self.iter_machines()
            .any(|(index, machine)| Some(index) != excluded && machine.has_healthy_pods())
    }

    /// Whether, after `change`, every member is a voter and a majority of them is healthy.
    ///
    /// A new member counts as unhealthy, unless it joins a single-member cluster. With three voters
    /// of which one has an alarm, removing that voter passes (2 of 2 healthy), while removing
    /// another (1 of 2) or adding one (2 of 4) fails.
    pub(super) fn has_quorum_after(&self, change: MembershipChange) -> bool {
        let machines = self.iter_machines();
        let machine_members = machines
            .filter(|&(index, _)| change != MembershipChange::RemoveMemberOf(index))
            .map(|(_, machine)| (machine.member, self.has_healthy_member(machine)));
        let strays = (0..).zip(&self.strays);
        let stray_members = strays
            .filter(|&(index, _)| change != MembershipChange::RemoveOrphan(index))
            .map(|(_, stray)| (stray.member, stray.member == MemberStatus::Voter));
        let (mut voters, mut healthy) = (0, 0);
        for (member, is_healthy) in machine_members.chain(stray_members) {
            match member {
                MemberStatus::None => continue,
                MemberStatus::Unstarted | MemberStatus::Learner => return false,
                MemberStatus::Voter | MemberStatus::Alarm => voters += 1,
            }
            healthy += u32::from(is_healthy);
        }
        if change == MembershipChange::Add {
            healthy += u32::from(voters <= 1);
            voters += 1;
        }
        healthy > voters / 2
    }
}
