//! Eager actions: the reduction immediately takes actions that the current planners cannot observe.
//!
//! Once no edit remains, those planners only scale the new MachineSet up and the old ones down, and
//! depend only on [`View::to_normalized`]. See `docs/reductions.md` for the soundness argument.
//!
//! [`View::to_normalized`]: crate::systems::machine_deployment::planner::View::to_normalized

use super::state::{Annotations, MachineSet, MachineSetWrite};
use super::{Action, CannotCreate, Config, MachineDeployment, MachineHealth, State, VictimCounts};
use super::{machine_set_planner::DeletionOrder, planner::Algorithm};
use crate::kubernetes::rollout::{revisions::Revision, strategy::StrategyType};
use crate::planner::ReplicaCount;

/// Soundness requires up-to-date caches, atomic reconciles, and unblocked creation and deletion.
pub(super) fn is_applicable(config: &Config, algorithm: Algorithm) -> bool {
    let environment = &config.environment;
    [Algorithm::Rolling, Algorithm::OnDelete].contains(&algorithm)
        && !config.full_pace
        && config.capacity.is_none()
        && config.count_blocked_drains() == 0
        && environment.count_deleting
        && environment.stale_cache != Some(true)
        && environment.strategy_changes == 0
        && environment.cannot_create == CannotCreate::default()
}

impl MachineDeployment {
    /// Enables eager actions for an external planner, which must satisfy the planner invariants.
    pub fn assume_planner_invariants(&mut self) {
        self.has_invariants = is_applicable(&self.config, self.planners[0].version().algorithm);
        self.full_status = false;
    }

    #[inline(always)]
    pub(super) fn select_eager_action(&self, state: &State) -> Option<Action> {
        if !self.is_monotonic(state) {
            return None;
        }
        let current = state.desired.current;
        let new = state.machine_set(current);
        let mut old = state.revisions().filter(|&set| set != current);
        if new.is_within_spec() {
            if old.clone().all(|set| is_scale_down_finished(state, set)) {
                return find_final_phase_action(state);
            }
            if new.is_available_reported()
                && let Some(step) = find_scale_up_action(state)
            {
                return Some(step);
            }
        }
        if self.strategy_types[0] == StrategyType::OnDelete {
            let find_action = |set| find_availability_action(state, set);
            return state.revisions().find_map(find_action);
        }
        let mut degraded = old.clone().filter(|&set| self.can_be_degraded(state, set));
        match (degraded.next(), degraded.next()) {
            (None, _) => old.find_map(|set| self.find_surplus_action(state, set)),
            (Some(only), None) => self.find_surplus_action(state, only),
            _ => None,
        }
    }

    /// Whether a failure in `revision` and its status update can form one edge.
    #[inline(always)]
    pub(super) fn can_report_failure_eagerly(&self, state: &State, revision: Revision) -> bool {
        let set = state.machine_set(revision);
        self.is_monotonic(state)
            && is_status_only(state, revision)
            && set.stored.status.available == set.machines.available
            && set.machines.deleting_available == 0
    }

    /// Whether the reconcile of `revision` can be deferred until the MachineDeployment's other
    /// writes finish. False if it might replace a Machine, which could reach the surge bound.
    #[inline(always)]
    pub(super) fn can_defer_reconcile(&self, state: &State, revision: Revision) -> bool {
        let is_current = revision == state.desired.current;
        !state.writes.is_empty()
            && self.is_monotonic(state)
            && is_status_only(state, revision)
            && state.writes.iter().all(|write| write.revision != revision)
            && !(is_current && state.faults.failures_left > 0)
    }

    /// Whether no planner reads availability and the user still has a Machine to delete.
    #[inline(always)]
    pub(super) fn can_defer_readiness(&self, state: &State) -> bool {
        let mut may_delete = false;
        if self.strategy_types[0] == StrategyType::OnDelete && self.is_monotonic(state) {
            self.collect_user_actions(state, &mut |_| may_delete = true);
        }
        may_delete
    }

    /// Whether, from `state` on, the new MachineSet only scales up and the old ones only down.
    #[inline(always)]
    fn is_monotonic(&self, state: &State) -> bool {
        let desired = &state.desired;
        let is_on_delete = self.strategy_types[0] == StrategyType::OnDelete;
        let is_old_scale_down = |write: &MachineSetWrite| {
            write.revision != desired.current
                && write.spec <= state.machine_set(write.revision).stored.spec
        };
        self.has_invariants
            && desired.remaining_edits == 0
            && !desired.paused
            && !state.missing.contains(desired.current)
            && state.machine_set(desired.current).stored.spec <= desired.replicas
            && state.relaxation.surge_replicas == desired.replicas
            && state.writes.iter().all(is_old_scale_down)
            && (!is_on_delete || state.sum_by(|set| set.stored.spec) <= desired.replicas.into())
    }

    /// Whether the old MachineSet `revision` reports `available < spec`, or can do so later.
    #[inline(always)]
    fn can_be_degraded(&self, state: &State, revision: Revision) -> bool {
        let set = state.machine_set(revision);
        let (machines, stored) = (&set.machines, &set.stored);
        let may_keep_unhealthy = self.config.environment.deletion_order == DeletionOrder::Any
            && machines.count_active_machines() > machines.available.into();
        stored.spec > 0
            && (state.faults.failures_left > 0
                || may_keep_unhealthy
                || machines.available.min(stored.status.available) < stored.spec)
    }

    /// Returns an action that affects only an old MachineSet's available Machines above its spec.
    #[inline(always)]
    fn find_surplus_action(&self, state: &State, revision: Revision) -> Option<Action> {
        let set = state.machine_set(revision);
        let (machines, spec, status) = (set.machines, set.stored.spec, set.stored.status);
        let reportable = machines.available + machines.deleting_available;
        let required = spec + u16::from(state.faults.failures_left) * spec.min(1);
        if machines.deleting_available > 0 && reportable > required {
            return Some(Action::MarkUnavailable(revision));
        }
        if machines.available.min(status.available) < spec || !set.is_total_reported() {
            return None;
        }
        if machines.count_active_machines() == ReplicaCount::from(spec) {
            let report = Action::Sync(revision, VictimCounts::default());
            return (reportable < status.available).then_some(report);
        }
        let unhealthy = machines.starting + machines.failed;
        let is_any_order = self.config.environment.deletion_order == DeletionOrder::Any;
        let has_choice = is_any_order && unhealthy > 0 && spec > 0;
        // The availability bound is checked only when an available Machine is deleted.
        let skips_check = machines.available == spec && machines.starting > 0;
        let victims = VictimCounts {
            available: machines.available - spec,
            starting: machines.starting,
        };
        (!has_choice && !skips_check).then_some(Action::Sync(revision, victims))
    }
}

/// Whether no controller will delete another Machine of the old MachineSet `revision`.
#[inline(always)]
fn is_scale_down_finished(state: &State, revision: Revision) -> bool {
    let set = state.machine_set(revision);
    let active = set.machines.count_active_machines();
    let deletes_nothing = |spec: u16, annotations: Annotations| match annotations.no_create {
        true => active <= spec.min(set.stored.status.replicas).into(),
        false => spec == 0 && active == 0,
    };
    let is_for_revision = |write: &&MachineSetWrite| write.revision == revision;
    let mut pending = state.writes.iter().filter(is_for_revision);
    deletes_nothing(set.stored.spec, set.stored.annotations)
        && pending.all(|write| deletes_nothing(write.spec, write.annotations))
}

/// Whether the non-eager reconciles of `revision` neither create nor delete until its spec changes.
#[inline(always)]
fn is_status_only(state: &State, revision: Revision) -> bool {
    let set = state.machine_set(revision);
    if revision == state.desired.current {
        return set.is_within_spec() && set.is_available_reported();
    }
    let spec = ReplicaCount::from(set.stored.spec);
    set.machines.count_active_machines() == spec && state.annotated_revision != revision
}

/// Returns an action by which the new MachineSet replaces or creates Machines. It changes only
/// `status.replicas` in the planner input.
#[inline(always)]
fn find_scale_up_action(state: &State) -> Option<Action> {
    let current = state.desired.current;
    let set = state.machine_set(current);
    let is_fully_scaled = set.is_total_reported() && set.stored.status.replicas == set.stored.spec;
    if set.machines.failed > 0 && state.annotated_revision == current {
        Some(Action::Remediate(current))
    } else if set.machines.deleting > 0 {
        Some(Action::Finalize(current))
    } else {
        (!is_fully_scaled).then_some(Action::Sync(current, VictimCounts::default()))
    }
}

/// Returns an action that corrects overreported availability, which OnDelete does not read.
fn find_availability_action(state: &State, revision: Revision) -> Option<Action> {
    let set = state.machine_set(revision);
    let stored = set.stored;
    let creates = set.machines.count_total() < stored.spec.into() && !stored.annotations.no_create;
    let is_idle = !creates && set.machines.count_active_machines() <= stored.spec.into();
    if set.machines.deleting_available > 0 {
        return Some(Action::MarkUnavailable(revision));
    }
    (is_idle && set.is_total_reported() && stored.status.available > set.machines.available)
        .then_some(Action::Sync(revision, VictimCounts::default()))
}

/// No planner reads availability in this phase, so only failures and old drains are not eager.
#[inline(never)]
fn find_final_phase_action(state: &State) -> Option<Action> {
    let find_action = |revision| {
        let set = state.machine_set(revision);
        let is_new = revision == state.desired.current;
        let can_become_available = is_new && state.count_startable_machines(revision) > 0;
        match MachineHealth::iter_from_counts(set.machines).next() {
            _ if set.machines.deleting_available > 0 => Some(Action::MarkUnavailable(revision)),
            _ if can_become_available => Some(Action::Ready(revision)),
            Some(health) if !is_new => Some(Action::Delete(revision, health)),
            _ => (!set.is_available_reported() && (is_new || set.is_total_reported()))
                .then_some(Action::Sync(revision, VictimCounts::default())),
        }
    };
    let action = state.revisions().find_map(find_action);
    action.or_else(|| find_scale_up_action(state))
}

impl MachineSet {
    /// Whether the actual and reported Machine counts are at most `spec`, and creation is enabled.
    #[inline(always)]
    fn is_within_spec(&self) -> bool {
        let reported = self.stored.status.replicas;
        self.machines.count_total().max(reported.into()) <= self.stored.spec.into()
            && !self.stored.annotations.no_create
    }

    #[inline(always)]
    fn is_total_reported(&self) -> bool {
        ReplicaCount::from(self.stored.status.replicas) == self.machines.count_total()
    }

    #[inline(always)]
    fn is_available_reported(&self) -> bool {
        self.stored.status.available == self.machines.available + self.machines.deleting_available
    }
}
