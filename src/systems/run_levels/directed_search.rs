//! Builds individual schedules directed at a goal, using only `System::step`.

use std::mem::replace;

use super::RunLevels;
use super::planner::SyncMode;
use super::rules::TaskEvent;
use super::state::{Action, State};
use crate::model::{PropertyEvent, System};

pub struct EventSet(Vec<[bool; 2]>);

impl EventSet {
    pub fn to_kind_index(event: TaskEvent) -> usize {
        matches!(event, TaskEvent::RolledOut(_)).into()
    }

    pub fn contains(&self, event: TaskEvent) -> bool {
        self.0[event.task()][Self::to_kind_index(event)]
    }

    fn insert(&mut self, event: TaskEvent) -> bool {
        !replace(&mut self.0[event.task()][Self::to_kind_index(event)], true)
    }
}

#[derive(Clone, Copy, Default)]
pub struct ScheduleGoal<'a> {
    /// Events to schedule as early as possible. `None` means all events.
    pub prioritized: Option<&'a EventSet>,
    /// An event that is never scheduled.
    pub delayed: Option<TaskEvent>,
    /// Whether every Deployment that can exceed its progress deadline does.
    pub exceed_deadlines: bool,
}

impl ScheduleGoal<'_> {
    pub fn new_eager(exceed_deadlines: bool) -> Self {
        Self {
            exceed_deadlines,
            ..Self::default()
        }
    }

    fn is_prioritized(self, event: TaskEvent) -> bool {
        self.prioritized.is_none_or(|events| events.contains(event))
    }
}

impl RunLevels {
    /// Returns `Applied(task)` and the events that precede it on every schedule.
    pub(super) fn collect_causes(&self, task: usize, mode: SyncMode) -> EventSet {
        use TaskEvent::{Applied, RolledOut};
        let mut causes = EventSet(vec![[false; 2]; self.payload.tasks.len()]);
        let mut worklist = vec![Applied(task)];
        while let Some(event) = worklist.pop() {
            if !causes.insert(event) {
                continue;
            }
            worklist.extend(self.rules.iter_prerequisites(event));
            let node = self.graph.get_node(event.task());
            match event {
                RolledOut(task) => worklist.push(Applied(task)),
                Applied(task) if task > node.tasks.start => worklist.push(Applied(task - 1)),
                Applied(_) => {
                    let last = |&node: &usize| Applied(self.graph.nodes[node].tasks.end - 1);
                    worklist.extend(node.get_predecessors(mode).iter().map(last));
                }
            }
        }
        causes
    }

    /// Steps toward `target` until `is_goal` holds. Returns `None` if a sync makes no progress.
    pub(super) fn build_schedule(
        &self,
        mut state: State,
        target: ScheduleGoal,
        is_goal: impl Fn(&State, Action, &[PropertyEvent]) -> bool,
    ) -> Option<Vec<Action>> {
        let (mut steps, mut previous_sync) = (Vec::new(), state.clone());
        loop {
            let enabled_task = self.iter_enabled_tasks(&state).next();
            let action = match (self.choose_action(&state, target), enabled_task) {
                (Some(action), _) => action,
                (None, None) => Action::EndSync,
                (None, Some(task)) if state.failures_left > 0 => Action::Fail(task),
                (None, Some(_)) if state.deadlines_left > 0 => Action::Deadline,
                (None, Some(_)) => return None,
            };
            let mut events: Vec<PropertyEvent> = Vec::new();
            self.step(&mut state, action, &mut events);
            steps.push(action);
            if is_goal(&state, action, &events) {
                return Some(steps);
            }
            let mut is_repeated = || replace(&mut previous_sync, state.clone()) == state;
            if action.ends_sync() && (is_repeated() || self.is_quiescent(&state)) {
                return None;
            }
        }
    }

    /// Takes every enabled step up to the end of the sync, without faults.
    pub(super) fn run_eager_sync(&self, state: &mut State, exceed_deadlines: bool) -> Vec<Action> {
        let target = ScheduleGoal::new_eager(exceed_deadlines);
        let next = || {
            self.choose_action(state, target)
                .inspect(|&action| self.step(state, action, &mut ()))
        };
        std::iter::from_fn(next).collect()
    }

    /// Repeats eager syncs until `state` stops changing. The result contains the events that some
    /// schedule reaches or, with `exceed_deadlines`, that every schedule reaches.
    pub(super) fn compute_eager_fixpoint(&self, mut state: State, exceed_deadlines: bool) -> State {
        loop {
            let before = state.clone();
            self.run_eager_sync(&mut state, exceed_deadlines);
            self.end_sync(&mut state, &mut ());
            if state == before {
                return state;
            }
        }
    }

    /// Returns the next action within a sync, if `target` allows one. The ranking avoids tasks with
    /// unmet dependencies; it is a heuristic and does not affect soundness.
    pub(super) fn choose_action(&self, state: &State, target: ScheduleGoal) -> Option<Action> {
        let is_prioritized = |&task: &usize| target.is_prioritized(TaskEvent::RolledOut(task));
        if let Some(task) = self.iter_unblocked_rollouts(state).find(is_prioritized) {
            return Some(Action::RollOut(task));
        }
        if !self.is_syncing(state) {
            return None;
        }
        let rank = |task: usize| {
            let (event, node) = (TaskEvent::Applied(task), self.graph.node_by_task[task]);
            let succeeds = !self.is_blocked(state, event);
            if succeeds && target.delayed == Some(event) {
                return None;
            }
            let has_worker = self.has_worker(state, node);
            let rank = match (target.is_prioritized(event), succeeds, has_worker) {
                (true, true, true) => 0,
                (true, true, false) if self.can_run_unblocked(state, task, target) => 0,
                (true, true, false) => 1,
                (false, _, true) => 2,
                (true, false, true) => 3,
                (_, _, false) => 4,
            };
            Some((rank, task))
        };
        let mut best = None;
        for candidate in self.iter_enabled_tasks(state).filter_map(rank) {
            best = Some(candidate.min(best.unwrap_or(candidate)));
            if candidate.0 == 0 {
                break;
            }
        }
        let (_, task) = best?;
        match target.exceed_deadlines && self.can_exceed_deadline(state, task) {
            true => Some(Action::ProgressDeadlineExceeded(task)),
            false => Some(Action::Apply(task)),
        }
    }

    /// Whether the prioritized events of the node that starts with `task` wait for no other node.
    fn can_run_unblocked(&self, state: &State, task: usize, target: ScheduleGoal) -> bool {
        let tasks = &self.graph.get_node(task).tasks;
        let to_events = |task| [TaskEvent::Applied(task), TaskEvent::RolledOut(task)];
        let events = tasks.clone().flat_map(to_events);
        let prioritized = events.filter(|&event| target.is_prioritized(event));
        let mut prerequisites = prioritized.flat_map(|event| self.rules.iter_prerequisites(event));
        prerequisites.all(|event| tasks.contains(&event.task()) || self.has_happened(state, event))
    }
}
