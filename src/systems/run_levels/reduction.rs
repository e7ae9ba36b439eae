//! Partial-order reduction: one eager schedule, plus schedules that target a violation or livelock.
//!
//! The system is monotonic: events are never undone, and a met condition stays met. All fair
//! schedules therefore reach the same events, and an event can be delayed past any event that does
//! not depend on it. The soundness argument is in `docs/systems/run-levels.md`.

use super::directed_search::{EventSet, ScheduleGoal};
use super::rules::TaskEvent;
use super::state::{Action, State};
use super::{ORDER_KEPT, RunLevels};
use crate::model::{Progress, PropertyEvent, ReducedEdges, System};

/// After this many directed schedules without a violation, the full search is used.
const MAX_ATTEMPTS: usize = 64;

pub(super) type Schedule = Vec<Action>;

impl RunLevels {
    pub(super) fn collect_schedule_edges(&self, state: &State, edges: &mut ReducedEdges<Action>) {
        // Directed schedules come first, because they give shorter counterexamples.
        if self.is_initial_state(state) {
            for schedule in self.directed_schedules.iter().flatten() {
                edges.push(schedule.iter().copied());
            }
        }
        let [eager, overdue] =
            [false, true].map(|exceed| self.run_eager_sync(&mut state.clone(), exceed));
        // The end of a sync is a separate edge, so that a sync without progress forms a cycle.
        if !eager.is_empty() {
            edges.push(eager.iter().copied());
        } else if self.is_syncing(state) {
            edges.push([Action::EndSync]);
        }
        if !overdue.is_empty() && overdue != eager {
            edges.push(overdue);
        }
    }

    /// Returns `None` if the soundness argument does not cover this configuration.
    pub(super) fn find_directed_schedules(&self) -> Option<Vec<Schedule>> {
        if !self.fail_unvisited && self.planner.external().is_some() {
            return None;
        }
        let mut schedules = Vec::new();
        if !self.fail_unvisited && self.environment.deadlines > 0 {
            schedules.push(vec![Action::Deadline]);
        }
        if !self.has_plan {
            return Some(schedules);
        }
        let prefixes: Vec<_> = [Vec::new()].into_iter().chain(schedules.clone()).collect();
        schedules.extend(self.find_livelock_schedule()?);
        schedules.extend(self.find_order_violation(prefixes)?);
        Some(schedules)
    }

    /// Finds a schedule after which an overdue Deployment fails every sync before its dependency is
    /// applied. Returns `Some(None)` if none exists, and `None` if the search is inconclusive.
    fn find_livelock_schedule(&self) -> Option<Option<Schedule>> {
        let is_done = |state: &State| self.progress(state) == Progress::Done;
        let events = self.workloads.iter().copied().map(TaskEvent::RolledOut);
        let mut conditions = events.flat_map(|event| self.rules.iter_conditions(event));
        if conditions.next().is_none() {
            return Some(None);
        }
        if !self.fail_unvisited {
            return None;
        }
        let worst = self.compute_worst_case_fixpoint();
        let compute_best = || self.compute_eager_fixpoint(self.create_initial_state(), false);
        if is_done(&worst) || !is_done(&compute_best()) {
            return Some(None);
        }
        let is_livelocked = |state: &State, action: Action, _: &[PropertyEvent]| {
            action.ends_sync() && !is_done(&self.compute_eager_fixpoint(state.clone(), true))
        };
        let attempt = |task| {
            let condition = self.find_unmet_condition(&worst, TaskEvent::RolledOut(task))?;
            let target = ScheduleGoal {
                prioritized: Some(&self.collect_causes(task, self.initial_mode)),
                delayed: self.find_pending_event(&worst, condition.events.as_ref()?),
                exceed_deadlines: true,
            };
            self.build_schedule(self.create_initial_state(), target, is_livelocked)
        };
        let mut rollouts = self.iter_active_rollouts(&worst).take(MAX_ATTEMPTS);
        rollouts.find_map(attempt).map(Some)
    }

    /// Returns the fixpoint of syncs in which every Deployment that backs off fails its task node.
    fn compute_worst_case_fixpoint(&self) -> State {
        let mut state = self.create_initial_state();
        let mut previous_sync = state.clone();
        loop {
            while let Some(action) = self.choose_action(&state, ScheduleGoal::new_eager(true)) {
                self.step(&mut state, action, &mut ());
                if let Action::Apply(task) = action
                    && self.can_exceed_deadline(&state, task)
                {
                    let cursor = &mut state.cursors[self.graph.node_by_task[task]];
                    (cursor.visited, cursor.failed) = (cursor.visited - 1, true);
                }
            }
            self.end_sync(&mut state, &mut ());
            if std::mem::replace(&mut previous_sync, state.clone()) == state {
                return state;
            }
        }
    }

    /// Finds a schedule that starts with one of `prefixes` and violates `order-kept`. Returns
    /// `Some(None)` if none exists, and `None` if the search is inconclusive.
    pub(super) fn find_order_violation(&self, prefixes: Vec<Schedule>) -> Option<Option<Schedule>> {
        if self.rules.orderings.is_empty() {
            return Some(None);
        }
        let violates_order = |_: &State, _, events: &[PropertyEvent]| {
            events.iter().any(|event| event.property == ORDER_KEPT)
        };
        let mut is_inconclusive = false;
        for prefix in prefixes {
            let mut state = self.create_initial_state();
            for &action in &prefix {
                self.step(&mut state, action, &mut ());
            }
            for (required, delayed) in self.iter_races(&state).take(MAX_ATTEMPTS) {
                is_inconclusive = true;
                let target = ScheduleGoal {
                    prioritized: Some(&required),
                    delayed: Some(delayed),
                    exceed_deadlines: false,
                };
                if let Some(steps) = self.build_schedule(state.clone(), target, violates_order) {
                    return Some(Some([prefix, steps].concat()));
                }
            }
        }
        (!is_inconclusive).then_some(None)
    }

    /// Yields candidate ordering violations: the causes of a task in `then`, and an event in
    /// `first` that is not among those causes.
    fn iter_races(&self, state: &State) -> impl Iterator<Item = (EventSet, TaskEvent)> {
        let mode = self.get_mode(state);
        let end = self.compute_eager_fixpoint(state.clone(), false);
        (0..self.payload.tasks.len()).filter_map(move |task| {
            let orders = &self.rules.constraints[task].ordering_indices;
            // A task cannot violate a constraint that its predecessor in the same node satisfied.
            let follows = task > self.graph.get_node(task).tasks.start
                && self.rules.constraints[task - 1].ordering_indices == *orders;
            if orders.is_empty() || follows || !self.has_happened(&end, TaskEvent::Applied(task)) {
                return None;
            }
            let causes = self.collect_causes(task, mode);
            let events = orders.iter().flat_map(|&o| &self.rules.orderings[o].events);
            // Delay a rollout if possible, because it can span any number of syncs. Break ties by
            // the highest task index, which blocks the fewest other tasks.
            let independent = events.filter(|&&event| !causes.contains(event));
            let delayed = *independent
                .max_by_key(|&&event| (EventSet::to_kind_index(event), event.task()))?;
            Some((causes, delayed))
        })
    }
}
