//! Partial-order reduction: defers `Ready`, `MarkUnavailable` and `Finalize` until just before the
//! Machine's MachineSet next reconciles. `eager` reduces further for the current built-in planners.
//!
//! No other actor observes these actions, and deferring them can only bring a state closer to
//! violating either bound. See `docs/reductions.md` for the soundness argument.

use super::environment::{can_fail, collect_drain_actions};
use super::machine_set_planner::{MachineCounts, Plan};
use super::races::{collect_race_actions, count_victims, split_victim_action};
use super::{Action, MachineDeployment, MachineHealth, State, VictimCounts, VictimEvent};
use super::{machine_set::collect_reconciles, properties::is_overreporting};
use crate::kubernetes::rollout::{revisions::Revision, strategy::StrategyType};
use crate::model::ReducedEdges;
use crate::planner::ReplicaCount;

#[derive(Clone, Copy, Default, PartialEq)]
struct DeferredSteps {
    ready: u16,
    unavailable: u16,
    finalized: u16,
}

impl DeferredSteps {
    #[inline(always)]
    fn new(ready: u16, unavailable: u16, finalized: u16) -> Self {
        Self {
            ready,
            unavailable,
            finalized,
        }
    }

    #[inline(always)]
    fn apply_to(self, mut machines: MachineCounts) -> MachineCounts {
        machines.starting -= self.ready;
        machines.available += self.ready;
        machines.deleting_available -= self.unavailable;
        machines.deleting = machines.deleting + self.unavailable - self.finalized;
        machines
    }

    #[inline(always)]
    fn append_actions(self, set: Revision, actions: &mut Vec<Action>) {
        (0..self.ready).for_each(|_| actions.push(Action::Ready(set)));
        (0..self.unavailable).for_each(|_| actions.push(Action::MarkUnavailable(set)));
        (0..self.finalized).for_each(|_| actions.push(Action::Finalize(set)));
    }

    /// Enumerates the valid subsets: a Machine can be finalized only once it is unavailable.
    fn iter_subsets(self) -> impl Iterator<Item = Self> {
        let already_unavailable = self.finalized - self.unavailable;
        (0..self.ready + 1).flat_map(move |ready| {
            (0..self.unavailable + 1).flat_map(move |unavailable| {
                let counts = 0..already_unavailable + unavailable + 1;
                counts.map(move |finalized| Self::new(ready, unavailable, finalized))
            })
        })
    }
}

impl MachineDeployment {
    pub(super) fn build_reduced_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        edges.push_each(|actions| {
            self.collect_undeferred_actions(state, &mut |action| actions.push(action))
        });
        let defers_readiness = self.can_defer_readiness(state);
        self.collect_tightening_edges(state, defers_readiness, edges);
        let is_undeferred = |&set: &Revision| !self.can_defer_reconcile(state, set);
        for set in state.revisions().filter(is_undeferred) {
            if state.get_reconcile(set).is_none() && !state.missing.contains(set) {
                self.collect_reconcile_edges(state, set, defers_readiness, edges);
            }
            let is_failure_eager = self.can_report_failure_eagerly(state, set);
            if is_failure_eager && can_fail(state, set) {
                let report = Action::Sync(set, VictimCounts::default());
                edges.push([Action::Fail(set), report]);
            }
            // An action on an available Machine also applies to one whose `Ready` is deferred.
            let non_victims = state.machine_set(set).machines.available
                - count_victims(state, set, MachineHealth::Available);
            if non_victims == 0 && self.count_deferred_steps(state, set).ready > 0 {
                if state.faults.failures_left > 0 && !is_failure_eager {
                    edges.push([Action::Ready(set), Action::Fail(set)]);
                }
                if self.get_strategy_type(state) == StrategyType::OnDelete && !defers_readiness {
                    let delete = Action::Delete(set, MachineHealth::Available);
                    self.collect_user_actions(state, &mut |action| {
                        if action == Action::Delete(set, MachineHealth::Starting) {
                            edges.push([Action::Ready(set), delete]);
                        }
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn collect_undeferred_actions(&self, state: &State, add: &mut impl FnMut(Action)) {
        self.collect_deployment_actions(state, add);
        if let Some(races) = &state.races {
            collect_race_actions(state, races, add);
        }
        for set in state.revisions() {
            let has_starting_victim = count_victims(state, set, MachineHealth::Starting) > 0;
            if has_starting_victim && state.count_startable_machines(set) > 0 {
                add(Action::Victim(set, VictimEvent::Ready));
            }
        }
        let add = &mut |action| split_victim_action(state, action, add);
        for set in state.revisions() {
            let machines = state.machine_set(set).machines;
            let remediates = |plan: Plan| plan.remediate;
            if machines.failed > 0 && self.plan_machine_set(state, set).is_some_and(remediates) {
                add(Action::Remediate(set));
            }
            (state.machine_set(set).moved_in.updating > 0).then(|| add(Action::Updated(set)));
            // `restores-capacity` is checked only while the statuses report the actual counts.
            let get_reported = || ReplicaCount::from(state.get_cached_object(set).status.replicas);
            if self.has_visible_drains()
                || self.layout.in_place && machines.count_total() > get_reported()
            {
                collect_drain_actions(state, set, add);
            }
            if !self.can_report_failure_eagerly(state, set) {
                self.collect_fault_actions(state, set, add);
            }
        }
        self.collect_user_actions(state, add);
    }

    /// Whether the time at which a deletion finishes affects other MachineSets.
    #[inline(always)]
    fn has_visible_drains(&self) -> bool {
        self.config.capacity.is_some() || self.config.count_blocked_drains() > 0
    }

    #[inline(always)]
    fn count_deferred_steps(&self, state: &State, set: Revision) -> DeferredSteps {
        let machines = state.machine_set(set).machines;
        let drains = u16::from(!self.has_visible_drains());
        let victims = count_victims(state, set, MachineHealth::Starting);
        DeferredSteps {
            ready: state.count_startable_machines(set).saturating_sub(victims),
            unavailable: machines.deleting_available * drains,
            finalized: (machines.deleting + machines.deleting_available) * drains,
        }
    }

    /// Adds the reconciles of `set`, each preceded by a subset of its deferred actions.
    #[inline(always)]
    fn collect_reconcile_edges(
        &self,
        state: &State,
        set: Revision,
        defers_readiness: bool,
        edges: &mut ReducedEdges<Action>,
    ) {
        let machines = state.machine_set(set).machines;
        let mut deferred = self.count_deferred_steps(state, set);
        let is_deleting =
            machines.count_active_machines() > state.get_cached_object(set).spec.into();
        deferred.ready *= u16::from(is_deleting || !defers_readiness);
        let mut add = |steps| self.push_reconcile_edges(state, set, steps, edges);
        let is_scaling = add(DeferredSteps::default());
        let environment = &self.config.environment;
        // With `availabilityLag`, a delete call changes no status count, so it commutes with
        // `MarkUnavailable` and `Finalize`.
        let hides_deletions = environment.availability_lag
            && environment.count_deleting
            && !environment.ready_before_available;
        if state.races.is_some()
            || state.faults.blocked.contains(set)
            || is_scaling && !(is_deleting && hides_deletions)
        {
            let subsets = deferred.iter_subsets().skip(1);
            subsets.for_each(|steps| _ = add(steps));
        } else if is_scaling {
            (1..deferred.ready + 1).for_each(|ready| _ = add(DeferredSteps::new(ready, 0, 0)));
        } else {
            // Several actions and one status update are equivalent to a status update after each.
            (deferred.ready > 0).then(|| add(DeferredSteps::new(1, 0, 0)));
            (deferred.unavailable > 0).then(|| add(DeferredSteps::new(0, 1, 0)));
            (1..deferred.finalized - deferred.unavailable + 1)
                .all(|finalized| add(DeferredSteps::new(0, 0, finalized)));
        }
    }

    /// Adds the reconciles of `set` after `steps`. Returns whether they create or delete Machines.
    #[inline]
    fn push_reconcile_edges(
        &self,
        state: &State,
        set: Revision,
        steps: DeferredSteps,
        edges: &mut ReducedEdges<Action>,
    ) -> bool {
        let mut push = |reconcile: Option<Action>| {
            edges.push_with(|actions| {
                steps.append_actions(set, actions);
                actions.extend(reconcile);
            });
        };
        let machines = steps.apply_to(state.machine_set(set).machines);
        self.with_machine_set_plan(
            state,
            set,
            machines,
            #[inline(always)]
            |plan| {
                let plan = plan.expect("the built-in MachineSet planner never fails");
                if self.has_work(state, set, &plan) {
                    collect_reconciles(state, set, &plan, |action| push(Some(action)));
                } else if steps != DeferredSteps::default() {
                    // `steps` make the outdated status correct again, so no reconcile is needed.
                    push(None);
                }
                plan.has_machine_changes()
            },
        )
    }

    /// Adds the deferred actions that lead to a state in which a relaxed bound tightens.
    #[inline]
    fn collect_tightening_edges(
        &self,
        state: &State,
        defers_readiness: bool,
        edges: &mut ReducedEdges<Action>,
    ) {
        if state.relaxation.is_reset(state.desired.replicas) || !state.writes.is_empty() {
            return;
        }
        let count_deferred = |set| self.count_deferred_steps(state, set);
        let mut later = state.clone();
        for set in state.revisions() {
            let machines = &mut later.machine_set_mut(set).machines;
            *machines = count_deferred(set).apply_to(*machines);
        }
        self.tighten_bounds(&mut later);
        let later_available = later.count_available_machines();
        let (now, later) = (state.relaxation, later.relaxation);
        let keeps_replicas = later.availability_replicas == now.availability_replicas;
        // If the relaxation ends only after all `Ready` actions, they form one edge.
        if defers_readiness
            && later_available == ReplicaCount::from(now.availability_replicas)
            && later.failed_count < now.failed_count
            && keeps_replicas
        {
            return edges.push_with(|actions| {
                for set in state.revisions() {
                    (0..count_deferred(set).ready).for_each(|_| actions.push(Action::Ready(set)));
                }
            });
        }
        let add = &mut |action| edges.push([action]);
        if later.surge_replicas != now.surge_replicas {
            for set in state.revisions() {
                collect_drain_actions(state, set, add);
            }
        }
        if !keeps_replicas || later.failed_count != now.failed_count {
            // The availability bound cannot tighten while a deleting Machine is available or a
            // status overreports availability, so the actions that end these states come first.
            let mut sets = state.revisions();
            let starting = sets.clone().filter(|&set| count_deferred(set).ready > 0);
            let deleting = sets.find(|&set| count_deferred(set).unavailable > 0);
            let overreporting = starting.clone().find(|&set| is_overreporting(state, set));
            match (deleting, overreporting) {
                (Some(set), _) => add(Action::MarkUnavailable(set)),
                (_, Some(set)) => add(Action::Ready(set)),
                _ => starting.map(Action::Ready).for_each(add),
            }
        }
    }
}
