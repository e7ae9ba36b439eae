//! The MachineSet controller: builds the planner input and applies the plan.

use super::machine_set_planner::{CreateFailure, MachineCounts, Plan, RemovalCounts, View};
use super::state::{MachineSetStatus, PendingReconcile};
use super::strategies::in_place::{self, build_in_place_view};
use super::{Action, MachineDeployment, State, VictimCounts};
use crate::kubernetes::rollout::revisions::Revision;
use crate::model::{PLANNER_TOTAL, Property, PropertyMonitor};
use crate::planner::{PlannerError, ReplicaCount};

pub const REMEDIATES: Property =
    Property::new_witness("remediates", "a failed Machine is deleted for remediation");

/// Collects the actions that start a reconcile, for each removal alternative in `plan`.
#[inline(always)]
pub fn collect_reconciles(state: &State, set: Revision, plan: &Plan, mut add: impl FnMut(Action)) {
    plan.remove.for_each(
        #[inline(always)]
        |removal| {
            add(Action::Sync(set, removal.into()));
            if state.races.is_some() {
                add(Action::List(set, removal.into()));
            }
        },
    );
}

impl MachineDeployment {
    /// Returns the planner input for `revision`, with `machines` as its listed Machines.
    #[inline(always)]
    pub(super) fn build_machine_set_view(
        &self,
        state: &State,
        revision: Revision,
        mut machines: MachineCounts,
    ) -> View {
        let (environment, cached) = (&self.config.environment, state.get_cached_object(revision));
        let failure = state.get_create_failure(revision);
        let unlisted = state.machine_set(revision).machines.count_total() - machines.count_total();
        let spare_capacity = self.compute_spare_capacity(state).saturating_add(unlisted);
        let races = state.races.as_ref();
        let current = races.map_or(state.annotated_revision, |races| races.cached_revision);
        if !environment.count_deleting {
            (machines.deleting, machines.deleting_available) = (0, 0);
        }
        let build_in_place = || build_in_place_view(environment, state, revision, machines);
        View {
            spec: cached.spec,
            machines,
            deletion_order: environment.deletion_order,
            current: revision == current,
            no_create: cached.annotations.no_create,
            in_place: self.layout.in_place.then(build_in_place),
            cannot_create: failure.or((spare_capacity <= 0).then_some(CreateFailure::Template)),
            ready_before_available: environment.ready_before_available,
        }
    }

    #[inline(always)]
    pub(super) fn compute_spare_capacity(&self, state: &State) -> ReplicaCount {
        let capacity = self.config.capacity.map(ReplicaCount::from);
        capacity.map_or(ReplicaCount::MAX, |limit| limit - state.count_machines())
    }

    /// Calls `callback` with the plan for `revision`, with `machines` as its listed Machines.
    #[inline(always)]
    pub(super) fn with_machine_set_plan<T>(
        &self,
        state: &State,
        revision: Revision,
        machines: MachineCounts,
        callback: impl FnOnce(Result<Plan, PlannerError>) -> T,
    ) -> T {
        let view = self.build_machine_set_view(state, revision, machines);
        self.machine_set_planner.with_plan_inline(&view, callback)
    }

    /// Returns `None` on a planner error.
    pub(super) fn plan_machine_set(&self, state: &State, revision: Revision) -> Option<Plan> {
        let machines = state.machine_set(revision).machines;
        self.with_machine_set_plan(state, revision, machines, Result::ok)
    }

    /// Returns the status of `plan`, with the fields that no planner reads set to 0.
    #[inline(always)]
    fn compute_status(&self, state: &State, revision: Revision, plan: &Plan) -> MachineSetStatus {
        let (reported, stored) = (plan.status, &state.machine_set(revision).stored);
        let is_behind =
            || reported.unobserved || state.get_cached_object(revision).spec != stored.spec;
        let has_up_to_date = self.layout.in_place && revision == state.desired.current;
        let only_ready = reported.ready.saturating_sub(reported.available);
        MachineSetStatus {
            replicas: reported.replicas,
            available: reported.available,
            up_to_date: reported.up_to_date * u16::from(has_up_to_date),
            only_ready: only_ready * u16::from(self.full_status),
            unobserved: stored.status.unobserved && is_behind(),
            unset: false,
        }
    }

    /// Whether applying `plan` would change `state`.
    #[inline(always)]
    pub(super) fn has_work(&self, state: &State, revision: Revision, plan: &Plan) -> bool {
        let set = state.machine_set(revision);
        plan.has_machine_changes()
            || self.compute_status(state, revision, plan) != set.stored.status
            || self.layout.in_place && in_place::start_updates(state, revision) != set.moved_in
    }

    #[inline(always)]
    pub(super) fn collect_machine_set_actions(
        &self,
        state: &State,
        revision: Revision,
        add: &mut impl FnMut(Action),
    ) {
        if state.missing.contains(revision) {
            return;
        }
        let machines = state.machine_set(revision).machines;
        self.with_machine_set_plan(
            state,
            revision,
            machines,
            #[inline(always)]
            |plan| {
                let Ok(plan) = plan else {
                    return add(Action::Sync(revision, VictimCounts::default()));
                };
                if state.get_reconcile(revision).is_none() && self.has_work(state, revision, &plan)
                {
                    collect_reconciles(state, revision, &plan, &mut *add);
                }
                (plan.remediate && machines.failed > 0).then(|| add(Action::Remediate(revision)));
            },
        );
    }

    /// Runs a complete reconcile atomically.
    #[inline(always)]
    pub(super) fn sync_machine_set(
        &self,
        state: &mut State,
        revision: Revision,
        victims: VictimCounts,
        monitor: &mut impl PropertyMonitor,
    ) {
        if let Some(reconcile) = self.plan_reconcile(state, revision, victims, monitor) {
            state.machine_set_mut(revision).stored.status = reconcile.status;
            if reconcile.victims != RemovalCounts::default() {
                self.delete_machines(state, revision, reconcile.victims);
                self.check_availability(state, reconcile.victims.available, monitor);
            }
            if reconcile.create_count > 0 {
                self.create_machines(state, revision, reconcile.create_count, monitor);
            }
        }
    }

    /// Plans, starts updates and moves Machines. Returns the remaining writes, or `None` on a
    /// planner error.
    #[inline(always)]
    pub(super) fn plan_reconcile(
        &self,
        state: &mut State,
        revision: Revision,
        victims: VictimCounts,
        monitor: &mut impl PropertyMonitor,
    ) -> Option<PendingReconcile> {
        let machines = state.machine_set(revision).machines;
        let planned = self.with_machine_set_plan(
            state,
            revision,
            machines,
            #[inline(always)]
            |plan| {
                let plan = plan.ok()?;
                let reconcile = PendingReconcile {
                    create_count: plan.create,
                    victims: plan.remove.select_removal(victims),
                    status: self.compute_status(state, revision, &plan),
                    ..PendingReconcile::default()
                };
                Some((reconcile, plan.moves))
            },
        );
        let Some((mut reconcile, moves)) = planned else {
            let message = format_args!("the MachineSet planner returns an error");
            monitor.report(PLANNER_TOTAL, message);
            return None;
        };
        if self.layout.in_place {
            state.machine_set_mut(revision).moved_in = in_place::start_updates(state, revision);
        }
        if moves {
            in_place::move_machines(state, revision, &mut reconcile);
            self.check_availability(state, victims.available, monitor);
        }
        Some(reconcile)
    }

    /// Creates `count` Machines, limited by `capacity`.
    #[inline(always)]
    pub(super) fn create_machines(
        &self,
        state: &mut State,
        revision: Revision,
        count: u16,
        monitor: &mut impl PropertyMonitor,
    ) {
        let count = self.compute_spare_capacity(state).clamp(0, count.into()) as u16;
        if count > 0 {
            let starting = &mut state.machine_set_mut(revision).machines.starting;
            let limit = self.encoder.get_count_limit();
            *starting = starting.saturating_add(count).min(limit);
            let total = state.count_machines();
            self.get_bounds(state).check_creation(total, monitor);
        }
    }

    /// Among starting Machines, those with an update in flight are deleted first.
    #[inline(always)]
    pub(super) fn delete_machines(&self, state: &mut State, set: Revision, removal: RemovalCounts) {
        let machine_set = state.machine_set_mut(set);
        let (machines, moved_in) = (&mut machine_set.machines, &mut machine_set.moved_in);
        machines.available -= removal.available;
        machines.starting -= removal.starting;
        machines.failed -= removal.failed;
        let has_lag = self.config.environment.availability_lag;
        let still_available = removal.available * u16::from(has_lag);
        let unavailable = removal.available - still_available + removal.starting + removal.failed;
        machines.deleting_available = machines.deleting_available.saturating_add(still_available);
        machines.deleting = machines.deleting.saturating_add(unavailable);
        if self.layout.in_place {
            let updating = moved_in.updating.min(removal.starting);
            let acknowledged = moved_in.acknowledged.min(removal.starting - updating);
            moved_in.updating -= updating;
            moved_in.acknowledged -= acknowledged;
            let remaining = removal.starting - updating - acknowledged;
            moved_in.moved = moved_in.moved.saturating_sub(remaining);
        }
    }
}
