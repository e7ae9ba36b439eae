//! One reconcile of a KubeadmControlPlane. The first phase that returns an intent ends it.

use std::{cmp::Reverse, fmt::Arguments};

use super::protocol::{BlockReason, Decision, DeletionPhase, DomainIndex, Machine, MachineIndex};
use super::protocol::{MemberStatus, Operation, RemediationBlocker, View};
use super::{Algorithm, health::MembershipChange};
use crate::planner::{ReasonSink, ReasonSubject, ReplicaCount};

const NO_HEALTHY_PODS: &str = "no other Machine has healthy pods";
const NO_QUORUM: &str = "member removal fails the etcd quorum check";
const NO_MEMBER_LIST: &str = "cannot list etcd members";

pub(super) struct Reconciler<'a, Sink> {
    algorithm: Algorithm,
    view: &'a View,
    /// The failure domain that wins a tie. Among the others, the lowest index wins.
    preferred_domain: DomainIndex,
    reasons: &'a mut Sink,
    leader_to: Option<MachineIndex>,
    remediation_blocker: Option<RemediationBlocker>,
    has_compared_domains: bool,
}

impl<'a, Sink: ReasonSink> Reconciler<'a, Sink> {
    /// Returns the decision, and whether a different `preferred_domain` could change it.
    pub fn reconcile(
        algorithm: Algorithm,
        view: &'a View,
        preferred_domain: DomainIndex,
        reasons: &'a mut Sink,
    ) -> (Decision, bool) {
        let mut reconciler = Self {
            algorithm,
            view,
            preferred_domain,
            reasons,
            leader_to: None,
            remediation_blocker: None,
            has_compared_domains: false,
        };
        let intent = reconciler.reconcile_etcd_members();
        let intent = intent
            .or_else(|| reconciler.reconcile_pre_terminate_hook())
            .or_else(|| reconciler.reconcile_unhealthy_machines())
            .unwrap_or_else(|| reconciler.reconcile_replicas());
        let decision = Decision {
            intent,
            leader_to: reconciler.leader_to,
            refused: reconciler.remediation_blocker,
            // `remediation-in-progress` stays set until a Machine is created, even if the
            // remediated Machine needs no replacement.
            remediating: match intent {
                Operation::Remediate { .. } => true,
                Operation::Create { .. } => false,
                _ => view.remediating,
            },
        };
        (decision, reconciler.has_compared_domains)
    }

    fn record_reason(&mut self, message: Arguments) {
        self.reasons.add_reason(ReasonSubject::Plan, message);
    }

    fn record_machine_reason(&mut self, machine: MachineIndex, message: impl std::fmt::Display) {
        let subject = ReasonSubject::Entry(machine.into());
        self.reasons.add_reason(subject, format_args!("{message}"));
    }

    fn wait_for_machine(
        &mut self,
        machine: MachineIndex,
        why: BlockReason,
        message: &str,
    ) -> Option<Operation> {
        self.record_machine_reason(machine, message);
        Some(Operation::Wait { why })
    }

    /// Upstream's `reconcileEtcdMembers`. Skipped while a Machine has no Node, because a member
    /// that appears orphaned may belong to that Machine.
    fn reconcile_etcd_members(&mut self) -> Option<Operation> {
        let view = self.view;
        if !view.can_list_members() || view.machines.iter().any(|machine| !machine.node) {
            return None;
        }
        let find_stray = |unstarted: bool| {
            let mut members = view.strays.iter().map(|stray| stray.member);
            let index = members.position(|member| (member == MemberStatus::Unstarted) == unstarted);
            index.map(|index| index as MachineIndex)
        };
        if let Some(stray) = find_stray(true).filter(|_| self.algorithm > Algorithm::Before13685) {
            self.record_reason(format_args!("unstarted member; every Machine has a Node"));
            return Some(Operation::RemoveStray { stray });
        }
        let stray = find_stray(false)?;
        if !view.has_quorum_after(MembershipChange::RemoveOrphan(stray)) {
            self.record_reason(format_args!("stray {NO_QUORUM}"));
            let why = BlockReason::Quorum;
            return Some(Operation::Error { why });
        }
        self.record_reason(format_args!("the etcd member matches no Machine's Node"));
        Some(Operation::RemoveStray { stray })
    }

    /// Upstream's `reconcilePreTerminateHook`. A deleting Machine blocks all later phases.
    fn reconcile_pre_terminate_hook(&mut self) -> Option<Operation> {
        let (view, machines) = (self.view, self.view.iter_machines());
        let mut deleting = machines.filter(|(_, machine)| machine.is_deleting());
        let (machine, oldest) = deleting.clone().next()?;
        let is_any_released = deleting.any(|(_, other)| other.deleting == DeletionPhase::Released);
        if oldest.deleting != DeletionPhase::AtHook || is_any_released {
            return self.wait_for_machine(machine, BlockReason::Deleting, "deletion in progress");
        }
        let release = |member_removed| Operation::Release {
            machine,
            member_removed,
        };
        if view.machines.len() == 1 || self.algorithm <= Algorithm::Before11137 {
            return Some(release(false));
        }
        let has_safety_checks = self.algorithm > Algorithm::Before13352;
        if has_safety_checks && !view.has_healthy_components(Some(machine)) {
            return self.wait_for_machine(machine, BlockReason::Components, NO_HEALTHY_PODS);
        }
        if !view.can_list_members() {
            return Some(self.report_missing_member_list());
        }
        if !oldest.node {
            self.record_machine_reason(machine, "no Node to match an etcd member");
            return Some(release(false));
        }
        if has_safety_checks && !view.has_quorum_after(MembershipChange::RemoveMemberOf(machine)) {
            return self.wait_for_machine(machine, BlockReason::Quorum, NO_QUORUM);
        }
        Some(self.forward_etcd_leadership(machine, release(oldest.member != MemberStatus::None)))
    }

    /// Upstream's `reconcileUnhealthyMachines`. Tries to remediate only the selected Machine.
    fn reconcile_unhealthy_machines(&mut self) -> Option<Operation> {
        let view = self.view;
        let rank_machine = |machine: &Machine| {
            let health = (view.has_healthy_member(machine), Reverse(machine.pods));
            let is_ranked = self.algorithm > Algorithm::Before11716;
            (machine.node, is_ranked.then_some(health))
        };
        let marked = view.iter_machines().filter(|(_, machine)| machine.marked);
        let (machine, _) = marked.min_by_key(|(_, machine)| rank_machine(machine))?;
        if let Some((blocker, message)) = self.find_blocker(machine) {
            self.record_machine_reason(machine, format_args!("remediation blocked: {message}"));
            self.remediation_blocker = Some(blocker);
            return None;
        }
        self.record_machine_reason(machine, "marked unhealthy by a MachineHealthCheck");
        let remediate = Operation::Remediate {
            machine,
            member_removed: self.should_remove_member_first(machine),
        };
        Some(self.forward_etcd_leadership(machine, remediate))
    }

    fn find_blocker(&self, target: MachineIndex) -> Option<(RemediationBlocker, &'static str)> {
        use RemediationBlocker::{LastMachine, NoMemberList, Provisioning, Remediating, Unsafe};
        let (view, removal) = (self.view, MembershipChange::RemoveMemberOf(target));
        let is_provisioning = |other: &Machine| !other.marked && !other.node;
        Some(if view.remediating {
            (Remediating, "no Machine created since the last remediation")
        } else if view.machines.len() == 1 {
            (LastMachine, "no other Machine exists")
        } else if view.machines.iter().any(is_provisioning) {
            (Provisioning, "another Machine has no Node yet")
        } else if !view.can_list_members() {
            (NoMemberList, NO_MEMBER_LIST)
        } else if !view.has_healthy_components(Some(target)) {
            (Unsafe, NO_HEALTHY_PODS)
        } else if view.get_machine(target).node && !view.has_quorum_after(removal) {
            (Unsafe, NO_QUORUM)
        } else {
            return None;
        })
    }

    /// Upstream's `rollingUpdate` while a Machine is outdated, otherwise scaling to `replicas`.
    fn reconcile_replicas(&mut self) -> Operation {
        let (replicas, surge) = (self.view.replicas, self.view.max_surge);
        let machines = &self.view.machines;
        let count = machines.len() as ReplicaCount;
        let outdated = machines.iter().filter(|entry| !entry.up_to_date).count();
        let should_scale_up = if outdated > 0 {
            self.record_reason(format_args!(
                "{outdated} of {count} Machines outdated, replicas {replicas} + maxSurge {surge}"
            ));
            count < replicas + surge
        } else if count != replicas {
            self.record_reason(format_args!("Machine count {count}, replicas {replicas}"));
            count < replicas
        } else {
            return Operation::None;
        };
        match should_scale_up {
            true => self.scale_up(),
            false => self.scale_down(),
        }
    }

    fn scale_up(&mut self) -> Operation {
        let view = self.view;
        let may_replace = view.remediating
            && self.algorithm > Algorithm::Before13352
            && view.has_healthy_components(None)
            && view.can_list_members()
            && view.has_quorum_after(MembershipChange::Add);
        if !may_replace && let Some(wait) = self.run_preflight_checks(None) {
            return wait;
        }
        self.has_compared_domains = true;
        let domain = (0..view.domains).min_by_key(|&domain| {
            let up_to_date = self.count_in_domain(domain, |machine| machine.up_to_date);
            let total = self.count_in_domain(domain, |_| true);
            (up_to_date, total, domain != self.preferred_domain)
        });
        Operation::Create { domain }
    }

    fn scale_down(&mut self) -> Operation {
        self.has_compared_domains = true;
        let machine = self.select_machine_to_delete();
        let exempt = (self.algorithm > Algorithm::Before3977).then_some(machine);
        if let Some(wait) = self.run_preflight_checks(exempt) {
            self.record_machine_reason(machine, "selected for scale-down");
            return wait;
        }
        let delete = Operation::Delete {
            machine,
            member_removed: self.should_remove_member_first(machine),
        };
        self.forward_etcd_leadership(machine, delete)
    }

    fn run_preflight_checks(&mut self, exempt: Option<MachineIndex>) -> Option<Operation> {
        let failing = self.view.find_preflight_failure(exempt)?;
        self.wait_for_machine(failing, BlockReason::Preflight, "preflight check failed")
    }

    /// Upstream's `selectMachineForInPlaceUpdateOrScaleDown`: the oldest candidate outside the
    /// listed failure domains, or else the oldest in the domain with the most candidates.
    fn select_machine_to_delete(&self) -> MachineIndex {
        let (view, prefers_unhealthy) = (self.view, self.algorithm > Algorithm::Before10196);
        let get_priority = |machine: &Machine| match (machine.delete_mark, !machine.up_to_date) {
            (true, true) => 4,
            (true, false) => 3,
            (false, true) if prefers_unhealthy && view.is_known_unhealthy(machine) => 2,
            (false, true) => 1,
            (false, false) => 0,
        };
        let max_priority = view.machines.iter().map(get_priority).max();
        let is_candidate = |machine: &Machine| Some(get_priority(machine)) == max_priority;
        let candidates = view.iter_machines().filter(|entry| is_candidate(entry.1));
        let selected = candidates.min_by_key(|(_, machine)| {
            let domain = machine.domain.filter(|&domain| domain < view.domains)?;
            let candidates = self.count_in_domain(domain, is_candidate);
            let counts = (candidates, self.count_in_domain(domain, |_| true));
            Some((Reverse(counts), domain != self.preferred_domain, domain))
        });
        selected.expect("scale-down requires a Machine").0
    }

    fn count_in_domain(&self, domain: DomainIndex, predicate: impl Fn(&Machine) -> bool) -> usize {
        let is_counted = |machine: &&Machine| machine.domain == Some(domain) && predicate(machine);
        self.view.machines.iter().filter(is_counted).count()
    }

    fn should_remove_member_first(&self, machine: MachineIndex) -> bool {
        self.algorithm <= Algorithm::Before11137
            && self.view.get_machine(machine).member != MemberStatus::None
    }

    /// Upstream's `forwardEtcdLeadership`. Returns `intent`, or an error if `source` is the leader
    /// and no other voter can become leader.
    fn forward_etcd_leadership(&mut self, source: MachineIndex, intent: Operation) -> Operation {
        let view = self.view;
        if !view.can_list_members() {
            return self.report_missing_member_list();
        }
        if !view.get_machine(source).leader {
            return intent;
        }
        let candidates = view.iter_machines().filter(|&(index, machine)| {
            let is_voter = matches!(machine.member, MemberStatus::Voter | MemberStatus::Alarm);
            index != source && is_voter && !machine.is_deleting()
        });
        let successor = candidates.max_by_key(|(_, machine)| {
            let healthy = view.has_healthy_member(machine);
            (healthy, !machine.marked, machine.up_to_date)
        });
        self.leader_to = successor.map(|(index, _)| index);
        if successor.is_none() {
            self.record_machine_reason(source, "no other voter to forward etcd leadership to");
            let why = BlockReason::Leadership;
            return Operation::Error { why };
        }
        intent
    }

    fn report_missing_member_list(&mut self) -> Operation {
        self.record_reason(format_args!("{NO_MEMBER_LIST}"));
        let why = BlockReason::NoMemberList;
        Operation::Error { why }
    }
}
