//! Property checks. They count the actual Machines, never a reported status.

use super::planner::{Plan, View};
use super::{MachineDeployment, State};
use super::{machine_set_planner::RemovalCounts, state::MachineSetObject};
use crate::kubernetes::rollout::bounds::{ObservedCounts, RolloutBounds};
use crate::kubernetes::rollout::{revisions::Revision, strategy::StrategyType};
use crate::model::{Property, PropertyMonitor};
use crate::planner::ReplicaCount;

pub const STAYS_PAUSED: Property = Property::new_safety(
    "stays-paused",
    "a paused reconcile may scale, but does not scale a new MachineSet up from 0 or remove required old replicas",
);

/// The class of actions that can change an invariant variable. A reduction of that class does not
/// preserve the variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChangedBy {
    /// Neither eager nor deferred actions.
    Unreduced,
    /// Eager actions, but no deferred action.
    Eager,
    Deferred,
}

/// Checks `stays-paused` for a paused reconcile, from `view` and `plan` only.
#[cold]
pub(super) fn check_pause(view: &View, plan: &Plan, monitor: &mut impl PropertyMonitor) {
    let (replicas, spec_sum) = (view.replicas, view.sum_by(|set| set.spec));
    let old_before = spec_sum - view.new.spec;
    let old_after: ReplicaCount = plan.old.iter().sum();
    let is_complete = view.new.spec >= replicas && view.new.available >= replicas;
    let scales_down =
        spec_sum > view.resolve_limits().max_total && old_after + plan.new >= replicas;
    let removed = old_before.min(replicas) - old_after;
    let new = plan.new;
    if view.new.spec == 0 && old_before > 0 && new > 0 {
        let message = format_args!(
            "the rollout is paused, but the new MachineSet is scaled up from 0 to {new}"
        );
        monitor.report_violation(STAYS_PAUSED, new, message);
    } else if removed > 0 && !is_complete && !scales_down {
        let message = format_args!(
            "the rollout is paused, but the old MachineSets are scaled down from {old_before} to {old_after}"
        );
        monitor.report_violation(STAYS_PAUSED, removed, message);
    }
}

impl MachineDeployment {
    #[inline]
    pub(super) fn get_bounds(&self, state: &State) -> RolloutBounds {
        RolloutBounds {
            noun: "Machines",
            strategy: self.limits,
            relaxation: state.relaxation,
        }
    }

    /// Checks `availability-floor` if the step removed `count` > 0 available Machines.
    #[inline(always)]
    pub(super) fn check_availability(
        &self,
        state: &State,
        count: u16,
        monitor: &mut impl PropertyMonitor,
    ) {
        if count > 0 {
            let available = state.count_available_machines();
            self.get_bounds(state).check_removal(available, monitor);
        }
    }

    /// Whether the only Machines are `replicas` available ones of the current revision, all specs
    /// and statuses match them, and no write is pending.
    #[inline]
    pub(super) fn is_done(&self, state: &State) -> bool {
        let desired = state.desired;
        let is_converged = |revision| {
            let set = state.machine_set(revision);
            let count = desired.replicas * u16::from(revision == desired.current);
            let matches_count = |object: &MachineSetObject| {
                [object.spec, object.status.replicas, object.status.available] == [count; 3]
            };
            set.machines.available == count
                && set.machines.count_total() == ReplicaCount::from(count)
                && matches_count(&set.stored)
                && matches_count(state.get_cached_object(revision))
                && state.get_reconcile(revision).is_none()
        };
        state.machine_set(desired.current).machines.available == desired.replicas
            && state.revisions().all(is_converged)
            && state.writes.is_empty()
    }

    /// Whether a paused MachineDeployment's specs are outside the limits for `replicas` (no surge
    /// at `replicas` 0). OnDelete is exempt because it scales only a single active MachineSet.
    #[inline]
    pub(super) fn is_paused_scale_pending(&self, state: &State) -> bool {
        state.desired.paused && self.get_strategy_type(state) != StrategyType::OnDelete && {
            let replicas = state.desired.replicas;
            let limits = self.limits.resolve_limits(replicas);
            let max_total = if replicas == 0 { 0 } else { limits.max_total };
            !(limits.min_available..=max_total).contains(&state.sum_by(|set| set.stored.spec))
        }
    }

    #[inline(always)]
    pub(super) fn tighten_bounds(&self, state: &mut State) {
        let replicas = state.desired.replicas;
        if !state.relaxation.is_reset(replicas) && state.writes.is_empty() {
            let (limits, counts) = (self.limits, summarize_machine_sets(state));
            state.relaxation.tighten_bounds(replicas, limits, counts);
        }
    }

    /// Calls `visit` with each variable that a user-defined invariant can read.
    pub(super) fn visit_variables(
        &self,
        state: &State,
        mut visit: impl FnMut(&'static str, ReplicaCount, ChangedBy),
    ) {
        use ChangedBy::{Deferred, Eager, Unreduced};
        let replicas = ReplicaCount::from(state.desired.replicas);
        let limits = self.limits.resolve_limits(state.desired.replicas);
        let (machines, available) = (state.count_machines(), state.count_available_machines());
        let new = state.machine_set(state.desired.current);
        let new_spec = ReplicaCount::from(new.stored.spec);
        let new_available = ReplicaCount::from(new.machines.available);
        let old_spec = state.sum_by(|set| set.stored.spec) - new_spec;
        let old_machines = machines - new.machines.count_total();
        let updating = state.sum_by(|set| set.moved_in.count_total());
        let starting = state.sum_by(|set| set.machines.starting) - updating;
        let deleting = machines - state.sum_by(|set| set.machines.count_active_machines());
        let reported = state.sum_by(|set| set.stored.status.replicas);
        let reported_available = state.sum_by(|set| set.stored.status.available);
        let is_blocked = state.faults.blocked.contains(state.desired.current);
        let active_sets = state.sum_by(|set| set.stored.spec > 0);
        visit("replicas", replicas, Unreduced);
        visit("maxSurge", limits.max_total - replicas, Unreduced);
        visit("maxUnavailable", replicas - limits.min_available, Unreduced);
        visit("machines", machines, Deferred);
        visit("available", available, Deferred);
        visit("starting", starting, Deferred);
        visit("updating", updating, Eager);
        visit("failed", state.sum_by(|set| set.machines.failed), Eager);
        visit("deleting", deleting, Deferred);
        visit("newSpec", new_spec, Unreduced);
        visit("newMachines", new.machines.count_total(), Deferred);
        visit("newAvailable", new_available, Deferred);
        visit("oldSpec", old_spec, Unreduced);
        visit("oldMachines", old_machines, Deferred);
        visit("oldAvailable", available - new_available, Deferred);
        visit("reportedMachines", reported, Eager);
        visit("reportedAvailable", reported_available, Eager);
        visit("newCannotCreate", is_blocked.into(), Unreduced);
        visit("activeSets", active_sets, Unreduced);
    }
}

pub(super) fn sum_healthy_specs(state: &State) -> ReplicaCount {
    let is_healthy = |&set: &Revision| !state.desired.broken.contains(set);
    let get_spec = |set| ReplicaCount::from(state.machine_set(set).stored.spec);
    state.revisions().filter(is_healthy).map(get_spec).sum()
}

/// Whether a stored, cached or pending status reports more available Machines than `revision` has.
#[inline]
pub(super) fn is_overreporting(state: &State, revision: Revision) -> bool {
    let (set, reconcile) = (state.machine_set(revision), state.get_reconcile(revision));
    let pending = reconcile.map_or(0, |reconcile| reconcile.status.available);
    let cached = state.get_cached_object(revision).status.available;
    set.stored.status.available.max(cached).max(pending) > set.machines.available
}

#[inline(always)]
fn summarize_machine_sets(state: &State) -> ObservedCounts {
    let mut summary = ObservedCounts {
        committed: 0,
        available: 0,
        is_in_sync: true,
    };
    for revision in state.revisions() {
        let machines = state.machine_set(revision).machines;
        let stored = state.machine_set(revision).stored.spec;
        let cached = state.get_cached_object(revision).spec;
        let reconcile = state.get_reconcile(revision);
        let creating = ReplicaCount::from(reconcile.map_or(0, |reconcile| reconcile.create_count));
        summary.committed += (machines.count_total() + creating).max(stored.max(cached).into());
        summary.available += ReplicaCount::from(machines.available);
        // Non-short-circuit `&` avoids unpredictable branches.
        summary.is_in_sync &= (machines.count_active_machines() + creating
            <= stored.min(cached).into())
            & !is_overreporting(state, revision)
            & reconcile.is_none_or(|reconcile| reconcile.victims == RemovalCounts::default())
            & (machines.deleting_available == 0);
    }
    summary
}
