//! Properties of `control-plane`, evaluated on the actual members and pods, not the planner input.

use super::stacked_etcd::{Machine, Membership};
use super::{ControlPlane, planner::DeletionPhase, state::State};
use crate::kubernetes::rollout::IntOrPercent;
use crate::kubernetes::rollout::bounds::{BoundRelaxation, FINISHES, RollingLimits, RolloutBounds};
use crate::model::{Property, PropertyMonitor};

pub(super) const KEEPS_QUORUM: Property = Property::new_safety(
    "keeps-quorum",
    "removing an etcd member or deleting a Machine never causes etcd quorum loss",
);
pub(super) const KEEPS_API_SERVER: Property = Property::new_safety(
    "keeps-api-server",
    "removing an etcd member or deleting a Machine never stops the last API server",
);
pub(super) const DRAINING_KEEPS_MEMBER: Property = Property::new_safety(
    "draining-keeps-member",
    "a Machine keeps its etcd member until its Node is drained",
);
pub(super) const NO_MEMBER_LEAKS: Property = Property::new_safety(
    "no-member-leaks",
    "once every Machine has a Node, a deleted Machine's etcd member is removed before the next scale-up or idle reconcile",
);
pub(super) const SPREAD_OVER_DOMAINS: Property = Property::new_safety(
    "spread-over-domains",
    "after the rollout, the Machine counts of any two failure domains differ by at most 1",
);
pub(super) const REMEDIATES: Property =
    Property::new_witness("remediates", "some unhealthy Machine is remediated");

/// Applies `remove`, which removes a member or a host, then checks quorum and the API servers.
pub(super) fn check_removal(
    state: &mut State,
    monitor: &mut impl PropertyMonitor,
    remove: impl FnOnce(&mut State),
) {
    let had_quorum = state.has_quorum();
    let had_api_server = state.machines.iter().any(Machine::is_api_serving);
    remove(state);
    let running = state.count_machines(Machine::is_running_voter);
    let quorum = state.compute_quorum();
    if had_quorum && running < quorum {
        let voters = state.count_members(Membership::Voter);
        let message = format_args!("{running} of {voters} etcd voters running, quorum is {quorum}");
        monitor.report_violation(KEEPS_QUORUM, quorum - running, message);
    }
    if had_api_server && !state.machines.iter().any(Machine::is_api_serving) {
        let message = format_args!("no API server is running");
        monitor.report_violation(KEEPS_API_SERVER, 1, message);
    }
}

/// Checks `no-member-leaks`. Called when a reconcile creates a Machine or has no operation.
pub(super) fn check_orphans(state: &State, monitor: &mut impl PropertyMonitor) {
    let could_remove = state.orphans != [0; 3] && state.has_quorum();
    if could_remove && state.machines.iter().all(|machine| machine.has_node) {
        let message = format_args!("the controller leaks the etcd member of a deleted Machine");
        monitor.report(NO_MEMBER_LEAKS, message);
    }
}

impl ControlPlane {
    /// A reconcile reads and creates atomically, so the surge bound needs no relaxation.
    pub(super) fn compute_bounds(&self, state: &State) -> RolloutBounds {
        let surge = u32::from(self.config.max_surge);
        RolloutBounds {
            noun: "Machines",
            strategy: RollingLimits {
                max_surge: IntOrPercent::Count(surge),
                max_unavailable: IntOrPercent::Count(1 - surge),
            },
            relaxation: BoundRelaxation::new(state.desired.replicas, 0),
        }
    }

    pub(super) fn check_state_properties(&self, state: &State, monitor: &mut impl PropertyMonitor) {
        let is_draining_without_member = |machine: &Machine| {
            let is_draining = machine.has_node && machine.deleting == DeletionPhase::Draining;
            is_draining && machine.member == Membership::Removed
        };
        if state.machines.iter().any(is_draining_without_member) {
            let message = format_args!("a Machine is draining after its etcd member was removed");
            monitor.report(DRAINING_KEEPS_MEMBER, message);
        }
        if state.is_done() {
            monitor.report(FINISHES, format_args!("the rollout is complete"));
            let count_in_domain = |domain| state.count_machines(|machine| machine.domain == domain);
            let counts = (0..self.config.failure_domains).map(count_in_domain);
            if let (Some(min), Some(max)) = (counts.clone().min(), counts.max())
                && max - min > 1
            {
                let message = format_args!("failure domains have from {min} to {max} Machines");
                monitor.report_violation(SPREAD_OVER_DOMAINS, max - min - 1, message);
            }
        }
    }
}

impl State {
    pub(super) fn is_done(&self) -> bool {
        let is_up_to_date = |machine: &Machine| machine.revision == self.desired.current;
        self.machines.len() == usize::from(self.desired.replicas)
            && self.machines.iter().all(Machine::is_healthy)
            && self.machines.iter().all(is_up_to_date)
            && self.orphans == [0; 3]
            && self.writes.is_empty()
    }
}
